//! The choice of instruction set, and the pieces that vector kernels are built from.
//!
//! A kernel is generic over [`Lanes`] and is entered through [`dispatch`]. Everything that it calls with
//! vectors must be `#[inline(always)]`, or it is compiled without the instruction set and is many times slower.

mod buffer;
pub(crate) mod math;
mod product;
mod transpose;
#[cfg(target_arch = "x86_64")]
mod vnni;

pub(crate) use buffer::{Buffer, CACHE_LINE, pairs, pairs_mut, prefetch, vectors, vectors_mut};
pub(crate) use product::{Factors, Pair, Panels, product, tile};
pub(crate) use transpose::transpose;

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;

use crate::{Error, Result};

/// The most `f32` lanes in a vector of any instruction set.
pub(crate) const MOST_LANES: usize = 16;

/// An instruction set that this CPU was found to run.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Scalar,
    /// The lanes and tiles of AVX-512 in plain arithmetic, to test them on any CPU.
    #[cfg(any(test, feature = "portable16"))]
    Portable16,
}

/// Evaluates the body with `$simd` bound to the [`Lanes`] of `$isa`, compiled for that instruction set.
macro_rules! dispatch {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512($simd) => $simd.vectorize($crate::simd::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2($simd) => $simd.vectorize($crate::simd::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon($simd) => $simd.vectorize($crate::simd::once(
                #[inline(always)]
                || $body,
            )),
            $crate::Isa::Scalar => {
                let $simd = pulp::Scalar;
                $body
            }
            #[cfg(any(test, feature = "portable16"))]
            $crate::Isa::Portable16 => {
                let $simd = pulp::Scalar512b;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Makes a closure `FnOnce` itself. Any other kind is called through a shim that is not always inlined.
#[inline(always)]
pub(crate) fn once<T, F: FnOnce() -> T>(closure: F) -> F {
    closure
}

impl Isa {
    /// Every instruction set that this CPU runs, fastest first.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Scalar),
            #[cfg(any(test, feature = "portable16"))]
            Some(Self::Portable16),
        ];
        candidates.into_iter().flatten().collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::available().into_iter().find(|isa| isa.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::available().into_iter().map(Self::name).collect();
            Error::Argument(format!("this CPU runs the instruction sets {}, not {name:?}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Scalar => "scalar",
            #[cfg(any(test, feature = "portable16"))]
            Self::Portable16 => "portable16",
        }
    }

    /// See [`Lanes::TILE_ROWS`].
    pub(crate) fn tile_rows(self) -> usize {
        fn of<S: Lanes>(_: S) -> usize {
            S::TILE_ROWS
        }
        dispatch!(self, |simd| of(simd))
    }

    /// The columns in a panel: see [`Lanes::WIDTH`].
    pub(crate) fn width(self) -> usize {
        fn of<S: Lanes>(_: S) -> usize {
            S::WIDTH
        }
        dispatch!(self, |simd| of(simd))
    }
}

/// What kernels need to know of an instruction set, beyond its arithmetic.
pub(crate) trait Lanes: pulp::Simd {
    /// The most rows in a register tile of two vectors a row: three quarters of the register file.
    const TILE_ROWS: usize;
    /// The columns in a panel, which is two vectors wide.
    const WIDTH: usize = 2 * Self::F32_LANES;
    /// Whether 16-bit whole numbers multiply faster than floats.
    const QUICK_WHOLE: bool = false;

    /// Whether any lane of `a` is above that of `b`.
    #[inline(always)]
    fn any_above(self, a: Self::f32s, b: Self::f32s) -> bool {
        self.reduce_max_f32s(self.sub_f32s(a, b)) > 0.0
    }

    /// The products of two values for each lane, added in pairs. Which of them share a lane is left open.
    #[inline(always)]
    fn pair_products(self, bytes: &[i8], factors: &[i16]) -> Self::i32s {
        let mut sums = [self.splat_i32s(0)];
        let product = |i: usize| i32::from(bytes[i]) * i32::from(factors[i]);
        for (i, sum) in bytemuck::cast_slice_mut::<_, i32>(&mut sums).iter_mut().enumerate() {
            *sum = product(i) + product(i + Self::F32_LANES);
        }
        sums[0]
    }

    /// `sums + a * b`, where each lane of `a` and `b` holds two 16-bit numbers and each of `sums` one of 32 bits.
    #[inline(always)]
    fn whole_multiply_add(self, a: Self::f32s, b: Self::f32s, sums: Self::f32s) -> Self::f32s {
        let (a, b, mut sums) = ([a], [b], [sums]);
        let pairs =
            bytemuck::cast_slice::<_, [i16; 2]>(&a).iter().zip(bytemuck::cast_slice::<_, [i16; 2]>(&b));
        for (sum, (a, b)) in bytemuck::cast_slice_mut::<_, i32>(&mut sums).iter_mut().zip(pairs) {
            *sum += i32::from(a[0]) * i32::from(b[0]) + i32::from(a[1]) * i32::from(b[1]);
        }
        sums[0]
    }

    /// Whether the CPU has one instruction for [`Lanes::whole_multiply_add`].
    fn has_vnni(self) -> bool {
        false
    }

    /// # Safety
    /// The CPU must have it, as [`Lanes::has_vnni`] tells.
    #[inline(always)]
    unsafe fn vnni_multiply_add(self, _a: Self::f32s, _b: Self::f32s, _sums: Self::f32s) -> Self::f32s {
        unreachable!()
    }

    /// The sums of [`Lanes::whole_multiply_add`] as floats.
    #[inline(always)]
    fn whole_to_float(self, sums: Self::f32s) -> Self::f32s {
        let mut lanes = [sums];
        for lane in bytemuck::cast_slice_mut::<_, f32>(&mut lanes) {
            *lane = lane.to_bits() as i32 as f32;
        }
        lanes[0]
    }

    /// AVX2, whose shuffles serve AVX-512 as well.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn avx2(self) -> Option<pulp::x86::V3> {
        None
    }
}

/// The vector that `values` fill.
#[inline(always)]
pub(crate) fn load<T: bytemuck::Pod, V: bytemuck::Pod>(values: &[T]) -> V {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(values))
}

/// Fills `values` from a vector of their size.
#[inline(always)]
pub(crate) fn store<V: bytemuck::Pod>(values: &mut [f32], vector: V) {
    values.copy_from_slice(bytemuck::cast_slice(&[vector]));
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V4 {
    const TILE_ROWS: usize = 12;
    const QUICK_WHOLE: bool = true;

    fn has_vnni(self) -> bool {
        is_x86_feature_detected!("avx512vnni")
    }

    #[inline(always)]
    unsafe fn vnni_multiply_add(self, a: Self::f32s, b: Self::f32s, sums: Self::f32s) -> Self::f32s {
        // SAFETY: the caller has asked `has_vnni`.
        cast(unsafe { vnni::multiply_add_512(cast(a), cast(b), cast(sums)) })
    }

    #[inline(always)]
    fn whole_multiply_add(self, a: Self::f32s, b: Self::f32s, sums: Self::f32s) -> Self::f32s {
        cast(pulp::Simd::add_i32s(
            self,
            cast(sums),
            self.multiply_wrapping_add_adjacent_i16x32(cast(a), cast(b)),
        ))
    }

    #[inline(always)]
    fn whole_to_float(self, sums: Self::f32s) -> Self::f32s {
        self.convert_i32x16_to_f32x16(cast(sums))
    }

    #[inline(always)]
    fn any_above(self, a: Self::f32s, b: Self::f32s) -> bool {
        self.cmp_gt_f32x16(a, b).0 != 0
    }

    #[inline(always)]
    fn pair_products(self, bytes: &[i8], factors: &[i16]) -> Self::i32s {
        let widened = self.avx512bw._mm512_cvtepi8_epi16(load(bytes));
        self.multiply_wrapping_add_adjacent_i16x32(cast(widened), load(factors))
    }

    #[inline(always)]
    fn avx2(self) -> Option<pulp::x86::V3> {
        Some(*self)
    }
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V3 {
    const TILE_ROWS: usize = 6;
    const QUICK_WHOLE: bool = true;

    fn has_vnni(self) -> bool {
        is_x86_feature_detected!("avxvnni")
    }

    #[inline(always)]
    unsafe fn vnni_multiply_add(self, a: Self::f32s, b: Self::f32s, sums: Self::f32s) -> Self::f32s {
        // SAFETY: the caller has asked `has_vnni`.
        cast(unsafe { vnni::multiply_add_256(cast(a), cast(b), cast(sums)) })
    }

    #[inline(always)]
    fn whole_multiply_add(self, a: Self::f32s, b: Self::f32s, sums: Self::f32s) -> Self::f32s {
        cast(pulp::Simd::add_i32s(
            self,
            cast(sums),
            self.multiply_wrapping_add_adjacent_i16x16(cast(a), cast(b)),
        ))
    }

    #[inline(always)]
    fn whole_to_float(self, sums: Self::f32s) -> Self::f32s {
        self.convert_i32x8_to_f32x8(cast(sums))
    }

    #[inline(always)]
    fn any_above(self, a: Self::f32s, b: Self::f32s) -> bool {
        self.avx._mm256_movemask_ps(cast(self.cmp_gt_f32x8(a, b))) != 0
    }

    #[inline(always)]
    fn pair_products(self, bytes: &[i8], factors: &[i16]) -> Self::i32s {
        let widened = self.avx2._mm256_cvtepi8_epi16(load(bytes));
        self.multiply_wrapping_add_adjacent_i16x16(cast(widened), load(factors))
    }

    #[inline(always)]
    fn avx2(self) -> Option<pulp::x86::V3> {
        Some(self)
    }
}

#[cfg(target_arch = "aarch64")]
impl Lanes for pulp::aarch64::Neon {
    const TILE_ROWS: usize = 12;
}

impl Lanes for pulp::Scalar {
    const TILE_ROWS: usize = 6;
}

#[cfg(any(test, feature = "portable16"))]
impl Lanes for pulp::Scalar512b {
    const TILE_ROWS: usize = 12;
    const QUICK_WHOLE: bool = true;
}

/// Does nothing but multiply-adds in registers, and returns how many: timed, it gives one core's peak.
pub fn multiply_adds(isa: Isa, rounds: usize) -> usize {
    #[inline(always)]
    fn spin<S: Lanes>(simd: S, rounds: usize) -> usize {
        let half = simd.splat_f32s(std::hint::black_box(0.5));
        let mut chains = std::hint::black_box([half; 12]);
        for _ in 0..rounds {
            for chain in &mut chains {
                *chain = simd.mul_add_e_f32s(*chain, half, half);
            }
        }
        std::hint::black_box(chains).len() * S::F32_LANES * rounds
    }
    dispatch!(isa, |simd| spin(simd, rounds))
}
