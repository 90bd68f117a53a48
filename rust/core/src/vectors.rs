//! Vectors stored as bytes, and their dot products with probes.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::error::ensure;
use crate::frames::{check_values, spans, zeros};
use crate::simd::{Buffer, CACHE_LINE, Lanes, MOST_LANES, dispatch, prefetch};
use crate::{Error, Frames, Isa, Result, parallel};

/// The gallery rows in one task: few enough to stay in cache while every probe passes.
const BLOCK: usize = 48;
/// This many sums of two products, each of a byte and a 16-bit number, fit an `i32`.
const RUN: usize = 256;

/// Rounds `row` to whole numbers up to `limit` in size, and returns them with the scale that restores it.
fn rounded(row: &[f32], limit: f64) -> (impl Iterator<Item = i32>, f32) {
    // The bits of sizes order as the sizes do, and their maximum vectorises.
    let largest =
        f64::from(f32::from_bits(row.iter().fold(0, |largest, value| largest.max(value.abs().to_bits()))));
    let factor = if largest > 0.0 { limit / largest } else { 0.0 };
    // Adding this leaves the nearest whole number in the low bits.
    let rounder = (3u64 << 51) as f64;
    (
        row.iter().map(move |&value| (f64::from(value) * factor + rounder).to_bits() as i32),
        (largest / limit) as f32,
    )
}

/// Rounds each row to bytes. Row `i` is about `bytes[i] * scales[i]`.
pub fn quantize(rows: Frames) -> (Array2<i8>, Array1<f32>) {
    let mut bytes = Vec::with_capacity(rows.values().len());
    let scales = rows.rows().map(|row| {
        let (whole, scale) = rounded(row, i8::MAX.into());
        bytes.extend(whole.map(|value| value as i8));
        scale
    });
    let scales = scales.collect();
    (Array2::from_shape_vec((rows.len(), rows.dims()), bytes).expect("the same shape"), scales)
}

/// The dot product of each probe with each row of `bytes` times its scale, (probes, rows).
///
/// Probes are rounded to 16 bits. Sums of whole numbers are twice as quick, and the same on every CPU.
pub fn score(isa: Isa, bytes: ArrayView2<i8>, scales: &[f32], probes: Frames) -> Result<Array2<f32>> {
    let (rows, dims) = bytes.dim();
    ensure!(scales.len() == rows, "there must be {rows} scales, not {}", scales.len());
    check_values("scales", scales)?;
    probes.expect_dims(dims)?;
    let bytes = bytes.to_slice().ok_or_else(|| Error::Argument("the gallery must be row-major".into()))?;
    let stride = dims.next_multiple_of(2 * MOST_LANES);
    let mut padded = Buffer::<i16>::zeros(probes.len() * stride);
    let round = |(probe, padded): (&[f32], &mut [i16])| {
        let (whole, scale) = rounded(probe, i16::MAX.into());
        padded.iter_mut().zip(whole).for_each(|(to, from)| *to = from as i16);
        scale
    };
    let probe_scales: Vec<f32> = probes.rows().zip(padded.chunks_exact_mut(stride)).map(round).collect();
    let probes: Vec<&[i16]> = padded.chunks_exact(stride).collect();
    let mut scores = zeros(probes.len(), rows)?;
    parallel::reduce(
        spans(0..rows, BLOCK),
        // Fetching and widening a byte costs about two multiply-adds.
        BLOCK * dims * (probes.len() + 2),
        |span| {
            let rows: Vec<&[i8]> = bytes[span.start * dims..span.end * dims].chunks_exact(dims).collect();
            let mut dots = Array2::zeros((probes.len(), rows.len()));
            dispatch!(isa, |simd| block(simd, &rows, &probes, &mut dots));
            dots *= &ndarray::aview1(&probe_scales).insert_axis(Axis(1));
            dots *= &ndarray::aview1(&scales[span.clone()]);
            Ok((span, dots))
        },
        |(span, dots)| scores.slice_mut(s![.., span]).assign(&dots),
    )?;
    Ok(scores)
}

#[inline(always)]
fn block<S: Lanes>(simd: S, rows: &[&[i8]], probes: &[&[i16]], dots: &mut Array2<f32>) {
    let grouped = probes.len() / 4 * 4;
    for first in (0..grouped).step_by(4) {
        if S::TILE_ROWS >= 12 {
            sweep::<S, 4, 4>(simd, rows, probes, first, dots);
        } else {
            sweep::<S, 2, 4>(simd, rows, probes, first, dots);
        }
    }
    for first in grouped..probes.len() {
        sweep::<S, 4, 1>(simd, rows, probes, first, dots);
    }
}

/// Scores `P` probes from `first` on, `R` rows at a time.
#[inline(always)]
fn sweep<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    rows: &[&[i8]],
    probes: &[&[i16]],
    first: usize,
    dots: &mut Array2<f32>,
) {
    let (dims, step) = (rows[0].len(), 2 * S::F32_LANES);
    let probes: [&[i16]; P] = std::array::from_fn(|p| probes[first + p]);
    for top in (0..rows.len()).step_by(R) {
        // A short last tile repeats its last row.
        let tile: [&[i8]; R] = std::array::from_fn(|r| rows[(top + r).min(rows.len() - 1)]);
        let mut totals = [[0i64; R]; P];
        for run in spans(0..dims / step, RUN) {
            let sums = run_sums(simd, tile, probes, run, first == 0);
            for p in 0..P {
                for r in 0..R {
                    totals[p][r] += lane_total::<S>(sums[p][r]);
                }
            }
        }
        for p in 0..P {
            for r in 0..R {
                let rest = tile[r].iter().zip(probes[p]).skip(dims / step * step);
                let rest: i32 = rest.map(|(&byte, &factor)| i32::from(byte) * i32::from(factor)).sum();
                dots[[first + p, (top + r).min(rows.len() - 1)]] = (totals[p][r] + i64::from(rest)) as f32;
            }
        }
    }
}

/// The sums, lane by lane, of a `run` of steps along `rows`. With `cold`, the rows behind these are fetched too:
/// rows that are read side by side are too short for the CPU to see coming.
#[inline(always)]
fn run_sums<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    rows: [&[i8]; R],
    probes: [&[i16]; P],
    run: Range<usize>,
    cold: bool,
) -> [[S::i32s; R]; P] {
    let step = 2 * S::F32_LANES;
    assert!(
        rows.iter().map(|row| row.len()).chain(probes.map(<[i16]>::len)).all(|len| len >= run.end * step)
    );
    let mut sums = [[simd.splat_i32s(0); R]; P];
    for k in run {
        for line in (0..R * step).step_by(CACHE_LINE).filter(|_| cold) {
            prefetch(rows[0].as_ptr().wrapping_add(R * (rows[0].len() + k * step) + line));
        }
        let part = k * step..(k + 1) * step;
        for r in 0..R {
            for p in 0..P {
                // SAFETY: the part is within the run, which every row and probe was asserted to hold.
                let (bytes, factors) =
                    unsafe { (rows[r].get_unchecked(part.clone()), probes[p].get_unchecked(part.clone())) };
                sums[p][r] = simd.add_i32s(sums[p][r], simd.pair_products(bytes, factors));
            }
        }
    }
    sums
}

#[inline(always)]
fn lane_total<S: Lanes>(sums: S::i32s) -> i64 {
    // One vector at a time: the compiler would otherwise sum across several, with slow gathers.
    let sums = std::hint::black_box([sums]);
    bytemuck::cast_slice::<_, i32>(&sums).iter().copied().map(i64::from).sum()
}
