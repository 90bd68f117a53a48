//! A few numbers that sum up many.

use ndarray::Array2;

use crate::error::{ensure, within};
use crate::frames::{LARGEST, total};
use crate::simd::{Lanes, dispatch};
use crate::{Isa, Result};

/// Short enough for `f32` to sum well.
const RUN: usize = 1024;

/// The largest size of `values`, or 0. The bits of sizes order as the sizes do, with NaN above them all.
#[inline(always)]
pub(crate) fn peak(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())))
}

/// The largest size of `samples`, and their mean; both 0 for none. If any is not finite, neither is the size.
pub fn peak_and_mean(isa: Isa, samples: &[f32]) -> (f32, f64) {
    #[inline(always)]
    fn pass<S: Lanes>(simd: S, samples: &[f32]) -> (u32, f64) {
        let (mut largest, mut sum) = (0, 0.0);
        for run in samples.chunks(RUN) {
            largest = peak(run).to_bits().max(largest);
            let (vectors, _) = S::as_simd_f32s(run);
            let (fours, _) = vectors.as_chunks::<4>();
            let mut sums = [simd.splat_f32s(0.0); 4];
            for four in fours {
                for i in 0..4 {
                    sums[i] = simd.add_f32s(sums[i], four[i]);
                }
            }
            sum += total(bytemuck::cast_slice(&sums)) + total(&run[4 * S::F32_LANES * fours.len()..]);
        }
        (largest, sum)
    }
    let (peak, sum) = dispatch!(isa, |simd| pass(simd, samples));
    (f32::from_bits(peak), sum / samples.len().max(1) as f64)
}

/// The mean and the standard deviation of the `count` highest in each row of `scores`: (2, rows).
pub fn top_moments(scores: ndarray::ArrayView2<f64>, count: usize) -> Result<Array2<f64>> {
    within("count", count, 1..=scores.ncols())?;
    ensure!(
        scores.iter().all(|score| score.abs() <= LARGEST.into()),
        "scores must be finite and at most {LARGEST:e} in size"
    );
    let mut moments = Array2::zeros((2, scores.nrows()));
    for (r, row) in scores.rows().into_iter().enumerate() {
        let mut row = row.to_vec();
        row.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a));
        let top = ndarray::aview1(&row[..count]);
        let mean = top.sum() / count as f64;
        moments[[0, r]] = mean;
        moments[[1, r]] = (top.fold(0.0, |sum, score| sum + (score - mean).powi(2)) / count as f64).sqrt();
    }
    Ok(moments)
}
