//! Vectors stored as bytes, and their dot products with probes.

use ndarray::{Array1, Array2, ArrayView2, s};

use crate::error::ensure;
use crate::frames::{check_values, spans, zeros};
use crate::simd::{Lanes, MOST_LANES, dispatch, vectors};
use crate::{Error, Frames, Isa, Result, parallel};

/// The gallery rows in one task: few enough to stay in cache while every probe passes.
const BLOCK: usize = 48;

/// Rounds each row to bytes. Row `i` is about `bytes[i] * scales[i]`.
pub fn quantize(rows: Frames) -> (Array2<i8>, Array1<f32>) {
    let mut bytes = Vec::with_capacity(rows.values().len());
    let scales = rows.rows().map(|row| {
        let largest = f64::from(row.iter().fold(0f32, |largest, value| largest.max(value.abs())));
        let factor = if largest > 0.0 { 127.0 / largest } else { 0.0 };
        bytes.extend(
            row.iter().map(|&value| (f64::from(value) * factor + 0.5f64.copysign(value.into())) as i8),
        );
        (largest / 127.0) as f32
    });
    let scales = scales.collect();
    (Array2::from_shape_vec((rows.len(), rows.dims()), bytes).expect("the same shape"), scales)
}

/// The dot product of each probe with each row of `bytes` times its scale, (probes, rows).
pub fn score(isa: Isa, bytes: ArrayView2<i8>, scales: &[f32], probes: Frames) -> Result<Array2<f32>> {
    let (rows, dims) = bytes.dim();
    ensure!(scales.len() == rows, "there must be {rows} scales, not {}", scales.len());
    check_values("scales", scales)?;
    probes.expect_dims(dims)?;
    let bytes = bytes.to_slice().ok_or_else(|| Error::Argument("the gallery must be row-major".into()))?;
    let stride = dims.next_multiple_of(MOST_LANES);
    let padded = probes.padded(stride);
    let padded: Vec<&[f32]> = padded.chunks_exact(stride).collect();
    let mut scores = zeros(probes.len(), rows)?;
    parallel::reduce(
        spans(0..rows, BLOCK),
        // Fetching and widening a byte costs about four multiply-adds.
        BLOCK * dims * (probes.len() + 4),
        |span| {
            let rows: Vec<&[i8]> = bytes[span.start * dims..span.end * dims].chunks_exact(dims).collect();
            let mut dots = Array2::zeros((padded.len(), rows.len()));
            dispatch!(isa, |simd| block(simd, &rows, &padded, &mut dots));
            dots *= &ndarray::aview1(&scales[span.clone()]);
            Ok((span, dots))
        },
        |(span, dots)| scores.slice_mut(s![.., span]).assign(&dots),
    )?;
    Ok(scores)
}

#[inline(always)]
fn block<S: Lanes>(simd: S, rows: &[&[i8]], probes: &[&[f32]], dots: &mut Array2<f32>) {
    let grouped = probes.len() / 4 * 4;
    for first in (0..grouped).step_by(4) {
        if S::TILE_ROWS >= 12 {
            sweep::<S, 6, 4>(simd, rows, probes, first, dots);
        } else {
            sweep::<S, 3, 4>(simd, rows, probes, first, dots);
        }
    }
    if probes.len() - grouped >= 2 {
        sweep::<S, 4, 2>(simd, rows, probes, grouped, dots);
    }
    if probes.len() % 2 == 1 {
        sweep::<S, 6, 1>(simd, rows, probes, probes.len() - 1, dots);
    }
}

/// Scores `P` probes from `first` on, `R` rows at a time. Every tile sums in the same order.
#[inline(always)]
fn sweep<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    rows: &[&[i8]],
    probes: &[&[f32]],
    first: usize,
    dots: &mut Array2<f32>,
) {
    let (whole, rest) = (rows[0].len() / S::F32_LANES, rows[0].len() % S::F32_LANES);
    let probes: [&[S::f32s]; P] = std::array::from_fn(|p| vectors::<S>(probes[first + p]));
    assert!(
        probes.iter().all(|probe| probe.len() >= whole) && rows.iter().all(|row| row.len() == rows[0].len())
    );
    for top in (0..rows.len()).step_by(R) {
        // A short last tile repeats its last row.
        let tile: [&[i8]; R] = std::array::from_fn(|r| rows[(top + r).min(rows.len() - 1)]);
        let mut sums = [[simd.splat_f32s(0.0); R]; P];
        let mut widened = [simd.splat_f32s(0.0); R];
        for k in 0..whole {
            for r in 0..R {
                // SAFETY: every row was asserted to be as long as the first, which holds `whole` vectors.
                widened[r] =
                    widen::<S>(unsafe { tile[r].get_unchecked(k * S::F32_LANES..(k + 1) * S::F32_LANES) });
            }
            for p in 0..P {
                // SAFETY: every probe was asserted to hold `whole` vectors.
                let probe = unsafe { *probes[p].get_unchecked(k) };
                for r in 0..R {
                    sums[p][r] = simd.mul_add_e_f32s(widened[r], probe, sums[p][r]);
                }
            }
        }
        if rest > 0 {
            for r in 0..R {
                let mut last = [0; MOST_LANES];
                last[..rest].copy_from_slice(&tile[r][whole * S::F32_LANES..]);
                for p in 0..P {
                    sums[p][r] = simd.mul_add_e_f32s(widen::<S>(&last), probes[p][whole], sums[p][r]);
                }
            }
        }
        for p in 0..P {
            for r in 0..R {
                dots[[first + p, (top + r).min(rows.len() - 1)]] = simd.reduce_sum_f32s(sums[p][r]);
            }
        }
    }
}

/// The first vector's worth of `bytes`, as floats.
#[inline(always)]
fn widen<S: Lanes>(bytes: &[i8]) -> S::f32s {
    let mut lanes = [0.0; MOST_LANES];
    for i in 0..S::F32_LANES {
        lanes[i] = f32::from(bytes[i]);
    }
    vectors::<S>(&lanes)[0]
}
