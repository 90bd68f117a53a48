//! Linear prediction by autocorrelation and Levinson-Durbin.
//!
//! This runs in `f64`: band-limited speech has an autocorrelation matrix too ill-conditioned for `f32`.

use crate::simd::{Buffer, Lanes};

/// The lags, and the samples, in one register tile of the autocorrelation.
const LAGS: usize = 8;
const STEPS: usize = 4;
/// White noise at this share of a frame's energy keeps the recursion stable on pure tones.
const NOISE_SHARE: f64 = 1e-13;

/// The memory for predicting one vector of frames.
pub(super) struct Predictor {
    length: usize,
    order: usize,
    /// A frame, then zeros for the lags to run into.
    signal: Buffer<f64>,
    lags: Buffer<f64>,
    coefficients: Buffer<f64>,
    cepstra: Buffer<f64>,
}

impl Predictor {
    /// With no `cepstra`, the coefficients themselves are the result.
    pub fn new<S: Lanes>(length: usize, order: usize, cepstra: usize) -> Self {
        let lags = (order + 1).next_multiple_of(LAGS);
        let vectors = |count| Buffer::zeros(count * S::F64_LANES);
        let signal = vectors(length.next_multiple_of(STEPS) + lags);
        Self {
            length,
            order,
            signal,
            lags: vectors(lags),
            coefficients: vectors(order),
            cepstra: vectors(cepstra),
        }
    }

    /// Reads `frames` (sample, lane) and writes `result` (coefficient, lane).
    #[inline(always)]
    pub fn predict<S: Lanes>(&mut self, simd: S, frames: &[f32], result: &mut [f32]) {
        for first in (0..S::F32_LANES).step_by(S::F64_LANES) {
            let samples = frames.chunks_exact(S::F32_LANES).take(self.length);
            for (wide, narrow) in S::as_mut_simd_f64s(&mut self.signal).0.iter_mut().zip(samples) {
                let mut lanes = [0.0; 8];
                for i in 0..S::F64_LANES {
                    lanes[i] = f64::from(narrow[first + i]);
                }
                *wide = whole(simd, S::as_simd_f64s(&lanes).0[0]);
            }
            let lags = S::as_mut_simd_f64s(&mut self.lags).0;
            let coefficients = S::as_mut_simd_f64s(&mut self.coefficients).0;
            autocorrelate(simd, S::as_simd_f64s(&self.signal).0, self.length, lags);
            levinson(simd, &lags[..=self.order], coefficients);
            to_cepstra(simd, coefficients, S::as_mut_simd_f64s(&mut self.cepstra).0);
            let values = if self.cepstra.is_empty() { &self.coefficients } else { &self.cepstra };
            for (narrow, &wide) in result.chunks_exact_mut(S::F32_LANES).zip(S::as_simd_f64s(values).0) {
                let wide = [whole(simd, wide)];
                let wide: &[f64] = bytemuck::cast_slice(&wide);
                for i in 0..S::F64_LANES {
                    narrow[first + i] = wide[i] as f32;
                }
            }
        }
    }
}

/// Adds zero. Without a vector operation in it, a loop that converts lanes is vectorised across its iterations,
/// with the slow gathers and scatters of AVX-512.
#[inline(always)]
fn whole<S: Lanes>(simd: S, vector: S::f64s) -> S::f64s {
    simd.add_f64s(vector, simd.splat_f64s(0.0))
}

#[inline(always)]
fn autocorrelate<S: Lanes>(simd: S, signal: &[S::f64s], length: usize, lags: &mut [S::f64s]) {
    for (group, lags) in lags.as_chunks_mut().0.iter_mut().enumerate() {
        let mut sums = [simd.splat_f64s(0.0); LAGS];
        for n in (0..length).step_by(STEPS) {
            let (now, later) = (&signal[n..][..STEPS], &signal[n + group * LAGS..][..STEPS + LAGS - 1]);
            for step in 0..STEPS {
                for lag in 0..LAGS {
                    sums[lag] = simd.mul_add_e_f64s(now[step], later[step + lag], sums[lag]);
                }
            }
        }
        *lags = sums;
    }
}

/// Solves for the `a` that predict x[n] as the sum of a[i] x[n - 1 - i]. Silence gives zeros.
#[inline(always)]
fn levinson<S: Lanes>(simd: S, lags: &[S::f64s], a: &mut [S::f64s]) {
    let least = simd.mul_add_e_f64s(lags[0], simd.splat_f64s(NOISE_SHARE), simd.splat_f64s(1e-200));
    let mut error = simd.add_f64s(lags[0], least);
    for m in 0..a.len() {
        let mut residual = lags[m + 1];
        for i in 0..m {
            residual = simd.negate_mul_add_e_f64s(a[i], lags[m - i], residual);
        }
        // Only rounding can take a reflection coefficient beyond one.
        let reflection = simd.max_f64s(simd.div_f64s(residual, error), simd.splat_f64s(-1.0));
        let reflection = simd.min_f64s(reflection, simd.splat_f64s(1.0));
        for i in 0..m.div_ceil(2) {
            let (low, high) = (a[i], a[m - 1 - i]);
            a[i] = simd.negate_mul_add_e_f64s(reflection, high, low);
            a[m - 1 - i] = simd.negate_mul_add_e_f64s(reflection, low, high);
        }
        a[m] = reflection;
        error = simd.max_f64s(simd.negate_mul_add_e_f64s(reflection, residual, error), least);
    }
}

/// The cepstrum of the all-pole model, from c1 on: c[n] = a[n] + the sum over k < n of (k / n) c[k] a[n - k].
#[inline(always)]
fn to_cepstra<S: Lanes>(simd: S, a: &[S::f64s], cepstra: &mut [S::f64s]) {
    for n in 1..=cepstra.len() {
        let mut sum = simd.splat_f64s(0.0);
        for k in n.saturating_sub(a.len()).max(1)..n {
            sum = simd.mul_add_e_f64s(
                simd.mul_f64s(simd.splat_f64s(k as f64), cepstra[k - 1]),
                a[n - k - 1],
                sum,
            );
        }
        let own = if n <= a.len() { a[n - 1] } else { simd.splat_f64s(0.0) };
        cepstra[n - 1] = simd.mul_add_e_f64s(sum, simd.splat_f64s((n as f64).recip()), own);
    }
}
