//! Vector exponential and logarithm.

use super::Lanes;

/// Posteriors are held above 2^-60 of the largest, because denormal numbers are slow.
const LEAST_EXPONENT: f32 = -60.0;
const MANTISSA_BITS: u32 = 23;
/// Adding this rounds a small number to an integer, which lands in the low bits of the mantissa.
const ROUNDER: f32 = (3 << (MANTISSA_BITS - 1)) as f32;

/// Evaluates a polynomial, whose highest coefficient comes first, at each of `x`.
#[inline(always)]
fn horner<S: Lanes, const N: usize>(simd: S, x: [S::f32s; N], coefficients: &[f32]) -> [S::f32s; N] {
    let mut sums = [simd.splat_f32s(coefficients[0]); N];
    for &coefficient in &coefficients[1..] {
        for i in 0..N {
            sums[i] = simd.mul_add_e_f32s(sums[i], x[i], simd.splat_f32s(coefficient));
        }
    }
    sums
}

/// 2^x for x <= 0, to a relative error of 4e-6: less than the rounding in a log-density.
///
/// It takes several vectors, step by step, because one alone is a long chain of dependent instructions.
#[inline(always)]
pub(crate) fn exp2<S: Lanes, const N: usize>(simd: S, mut x: [S::f32s; N]) -> [S::f32s; N] {
    let (rounder, mut rounded) = (simd.splat_f32s(ROUNDER), x);
    for i in 0..N {
        x[i] = simd.max_f32s(x[i], simd.splat_f32s(LEAST_EXPONENT));
    }
    for i in 0..N {
        rounded[i] = simd.add_f32s(x[i], rounder);
    }
    for i in 0..N {
        x[i] = simd.sub_f32s(x[i], simd.sub_f32s(rounded[i], rounder));
    }
    let mut powers = horner(simd, x, &[0.009_582_853, 0.055_906_426, 0.240_240_99, 0.693_124_2, 1.0]);
    for i in 0..N {
        let exponent =
            simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded[i]), simd.splat_u32s(MANTISSA_BITS));
        powers[i] = simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(powers[i]), exponent));
    }
    powers
}

/// The natural logarithm of a positive, normal number, to about the precision of `f32`.
#[inline(always)]
pub(crate) fn ln<S: Lanes>(simd: S, x: S::f32s) -> S::f32s {
    // Split x into 2^e m, with m between sqrt(1/2) and sqrt(2).
    let least = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let bits = simd.add_u32s(simd.transmute_u32s_f32s(x), simd.splat_u32s(1f32.to_bits() - least));
    let biased = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(MANTISSA_BITS));
    let biased = simd.transmute_f32s_u32s(simd.or_u32s(biased, simd.splat_u32s(ROUNDER.to_bits())));
    let e = simd.sub_f32s(biased, simd.splat_f32s(ROUNDER + 127.0));
    let mantissa = simd.and_u32s(bits, simd.splat_u32s((1 << MANTISSA_BITS) - 1));
    let m = simd.transmute_f32s_u32s(simd.add_u32s(mantissa, simd.splat_u32s(least)));
    // ln m = 2 atanh s, whose series is short because |s| < 0.172.
    let one = simd.splat_f32s(1.0);
    let s = simd.div_f32s(simd.sub_f32s(m, one), simd.add_f32s(m, one));
    let [series] = horner(simd, [simd.mul_f32s(s, s)], &[2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    simd.mul_add_e_f32s(e, simd.splat_f32s(std::f32::consts::LN_2), simd.mul_f32s(s, series))
}
