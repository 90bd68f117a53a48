//! Vectors stored as bytes, and their dot products with probes.

use std::ops::Range;
use std::sync::Mutex;

use ndarray::{Array1, Array2, ArrayView2};

use crate::error::{ensure, within};
use crate::frames::{check_values, flat, spans, zeros};
use crate::highest::Highest;
use crate::simd::{Buffer, CACHE_LINE, Lanes, MOST_LANES, dispatch, prefetch};
use crate::summary::peak;
use crate::{Error, Frames, Isa, Result, parallel};

/// The bytes in one task: few enough to stay in cache while every probe passes.
const TASK_BYTES: usize = 1 << 19;
/// How many bytes ahead of each row in hand the memory is asked for.
const AHEAD: usize = 2048;
/// The probes that pass over the rows together.
const GROUP: usize = 4;
/// This many products, each of a byte and a 16-bit number, fit an `i32`.
const PRODUCTS: usize = 512;
const UNPOISONED: &str = "a panic ends the call";

/// Some rows of a gallery, as [`quantize`] gives them: their bytes and their scales.
pub type Part<'a> = (ArrayView2<'a, i8>, &'a [f32]);

/// Rounds `row` to whole numbers up to `limit` in size, and returns them with the scale that restores it.
fn rounded(row: &[f32], limit: f64) -> (impl Iterator<Item = i32>, f32) {
    let largest = f64::from(peak(row));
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

/// The dot product of each probe with each row of `parts` times its scale, (probes, rows).
///
/// Probes are rounded to 16 bits. Sums of whole numbers are twice as quick, and the same on every CPU.
pub fn score(isa: Isa, parts: &[Part], probes: Frames) -> Result<Array2<f32>> {
    let rows = length(parts);
    let mut scores = zeros(probes.len(), rows)?;
    let lines: Vec<_> = flat(&mut scores).chunks_mut(rows.max(1)).map(Mutex::new).collect();
    each_score(isa, parts, probes, |probe, first, scores| {
        lines[probe].lock().expect(UNPOISONED)[first..][..scores.len()].copy_from_slice(scores);
    })?;
    Ok(scores)
}

/// For each probe, the `count` rows whose [`score`] plus their offset is highest, in that order: their places, and
/// their scores without the offsets. Both are (probes, count).
pub fn search(
    isa: Isa,
    parts: &[Part],
    offsets: &[f32],
    probes: Frames,
    count: usize,
) -> Result<(Array2<i64>, Array2<f32>)> {
    let rows = length(parts);
    ensure!(offsets.len() == rows, "there must be {rows} offsets, not {}", offsets.len());
    dispatch!(isa, |_simd| check_values("offsets", offsets))?;
    within("count", count, 1..=rows)?;
    let mut scores = zeros(probes.len(), count)?;
    let highest: Vec<_> = (0..probes.len()).map(|_| Mutex::new(Highest::new(count))).collect();
    each_score(isa, parts, probes, |probe, first, scores| {
        let mut highest = highest[probe].lock().expect(UNPOISONED);
        dispatch!(isa, |_simd| highest.offer(first, scores, &offsets[first..]));
    })?;
    let mut places = Array2::zeros(scores.dim());
    for (probe, highest) in highest.into_iter().enumerate() {
        for (rank, entry) in highest.into_inner().expect(UNPOISONED).sorted().into_iter().enumerate() {
            (places[[probe, rank]], scores[[probe, rank]]) = (entry.place as i64, entry.score);
        }
    }
    Ok((places, scores))
}

fn length(parts: &[Part]) -> usize {
    parts.iter().map(|(bytes, _)| bytes.nrows()).sum()
}

/// Calls `take(probe, first, scores)` with each probe's scores for each span of rows, from any thread.
fn each_score(
    isa: Isa,
    parts: &[Part],
    probes: Frames,
    take: impl Fn(usize, usize, &[f32]) + Sync,
) -> Result<()> {
    let dims = probes.dims();
    let most = TASK_BYTES.div_ceil(dims).next_multiple_of(16);
    let (mut tasks, mut start) = (Vec::new(), 0);
    for &(bytes, scales) in parts {
        let rows = bytes.nrows();
        ensure!(scales.len() == rows, "there must be {rows} scales, not {}", scales.len());
        probes.expect_dims(bytes.ncols())?;
        let bytes =
            bytes.to_slice().ok_or_else(|| Error::Argument("the gallery must be row-major".into()))?;
        let task = |span: Range<usize>| {
            (start + span.start, &bytes[span.start * dims..span.end * dims], &scales[span])
        };
        tasks.extend(spans(0..rows, most).map(task));
        start += rows;
    }
    let stride = dims.next_multiple_of(2 * MOST_LANES);
    let mut padded = Buffer::<i16>::zeros(probes.len() * stride);
    let round = |(probe, padded): (&[f32], &mut [i16])| {
        let (whole, scale) = rounded(probe, i16::MAX.into());
        padded.iter_mut().zip(whole).for_each(|(to, from)| *to = from as i16);
        scale
    };
    let probe_scales: Vec<f32> = probes.rows().zip(padded.chunks_exact_mut(stride)).map(round).collect();
    let probes: Vec<&[i16]> = padded.chunks_exact(stride).map(|probe| &probe[..dims]).collect();
    // Fetching and widening a byte costs about two multiply-adds.
    let cost = start / tasks.len().max(1) * dims * (probes.len() + 2);
    parallel::for_each(tasks.into_iter(), cost, |(first, bytes, scales)| {
        dispatch!(isa, |_simd| check_values("scales", scales))?;
        let mut dots = vec![0.0; probes.len().min(GROUP) * scales.len()];
        for span in spans(0..probes.len(), GROUP) {
            dispatch!(isa, |simd| group(simd, bytes, &probes[span.clone()], span.start == 0, &mut dots));
            for (probe, dots) in span.zip(dots.chunks_exact_mut(scales.len())) {
                let own = probe_scales[probe];
                dots.iter_mut().zip(scales).for_each(|(dot, scale)| *dot = *dot * own * scale);
                take(probe, first, dots);
            }
        }
        Ok(())
    })
}

/// Fills `dots` (probes, rows) for up to [`GROUP`] probes. The rows are `cold` if they are not in the cache yet.
#[inline(always)]
fn group<S: Lanes>(simd: S, bytes: &[i8], probes: &[&[i16]], cold: bool, dots: &mut [f32]) {
    match <[_; GROUP]>::try_from(probes) {
        Ok(probes) if S::TILE_ROWS >= 12 => sweep::<S, 4, GROUP>(simd, bytes, probes, cold, dots),
        Ok(probes) => sweep::<S, 2, GROUP>(simd, bytes, probes, cold, dots),
        Err(_) => {
            for (&probe, dots) in probes.iter().zip(dots.chunks_exact_mut(bytes.len() / probes[0].len())) {
                sweep::<S, 4, 1>(simd, bytes, [probe], cold, dots);
            }
        }
    }
}

/// Scores `P` probes. Memory serves `R` streams of rows that lie apart faster than it does one.
#[inline(always)]
fn sweep<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    bytes: &[i8],
    probes: [&[i16]; P],
    cold: bool,
    dots: &mut [f32],
) {
    let dims = probes[0].len();
    let rows = bytes.len() / dims;
    assert!(probes.iter().all(|probe| probe.len() == dims) && dots.len() >= P * rows);
    let stream = rows / R;
    for top in 0..stream {
        let mut tile = [&bytes[..0]; R];
        for r in 0..R {
            // SAFETY: the row is below `R * stream`, which is at most `rows`.
            tile[r] = unsafe { bytes.get_unchecked((top + r * stream) * dims..).get_unchecked(..dims) };
        }
        let found = products(simd, tile, probes, cold);
        for p in 0..P {
            for r in 0..R {
                // SAFETY: the same row, and `dots` was asserted to hold `rows` for each probe.
                unsafe { *dots.get_unchecked_mut(p * rows + top + r * stream) = found[p][r] };
            }
        }
    }
    for row in R * stream..rows {
        let found = products(simd, [&bytes[row * dims..][..dims]], probes, cold);
        for p in 0..P {
            dots[p * rows + row] = found[p][0];
        }
    }
}

/// The dot product of each probe with each row, all of one length.
#[inline(always)]
fn products<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    rows: [&[i8]; R],
    probes: [&[i16]; P],
    cold: bool,
) -> [[f32; R]; P] {
    let (dims, step) = (probes[0].len(), 2 * S::F32_LANES);
    let (steps, mut dots) = (dims / step, [[0.0; R]; P]);
    if dims <= PRODUCTS && dims.is_multiple_of(step) && (R * P).is_multiple_of(4) {
        let sums = run_sums(simd, rows, probes, 0..steps, cold);
        let (fours, dots_of_four) = (sums.as_flattened().as_chunks().0, dots.as_flattened_mut());
        for i in 0..R * P / 4 {
            let totals = short_totals(simd, fours[i]);
            for j in 0..4 {
                dots_of_four[4 * i + j] = totals[j] as f32;
            }
        }
        return dots;
    }
    let mut totals = [[0i64; R]; P];
    for run in spans(0..steps, PRODUCTS / 2) {
        let sums = run_sums(simd, rows, probes, run, cold);
        for p in 0..P {
            for r in 0..R {
                totals[p][r] += lane_total::<S>(sums[p][r]);
            }
        }
    }
    for p in 0..P {
        for r in 0..R {
            let rest = rows[r].iter().zip(probes[p]).skip(steps * step);
            let rest: i32 = rest.map(|(&byte, &factor)| i32::from(byte) * i32::from(factor)).sum();
            dots[p][r] = (totals[p][r] + i64::from(rest)) as f32;
        }
    }
    dots
}

/// The sums, lane by lane, of a `run` of steps along `rows`. With `cold`, what lies behind them is fetched too.
#[inline(always)]
fn run_sums<S: Lanes, const R: usize, const P: usize>(
    simd: S,
    rows: [&[i8]; R],
    probes: [&[i16]; P],
    run: Range<usize>,
    cold: bool,
) -> [[S::i32s; R]; P] {
    let step = 2 * S::F32_LANES;
    for r in 0..R {
        assert!(rows[r].len() >= run.end * step);
    }
    for p in 0..P {
        assert!(probes[p].len() >= run.end * step);
    }
    let mut sums = [[simd.splat_i32s(0); R]; P];
    for k in run {
        if cold && (k * step).is_multiple_of(CACHE_LINE) {
            for r in 0..R {
                prefetch(rows[r].as_ptr().wrapping_add(k * step + AHEAD));
            }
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

/// The sum of the lanes of each, where that fits 32 bits.
#[inline(always)]
fn short_totals<S: Lanes>(simd: S, sums: [S::i32s; 4]) -> [i32; 4] {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.avx2() {
        use bytemuck::{Zeroable, cast, cast_slice};

        // Four at once take half the shuffles, and the compiler would reach for slow gathers.
        let (avx2, mut eights) = (simd.avx2, [Zeroable::zeroed(); 4]);
        for i in 0..4 {
            for &half in cast_slice::<_, [i32; 8]>(&sums[i..=i]) {
                eights[i] = avx2._mm256_add_epi32(eights[i], cast(half));
            }
        }
        let pairs =
            [avx2._mm256_hadd_epi32(eights[0], eights[1]), avx2._mm256_hadd_epi32(eights[2], eights[3])];
        let [low, high] = cast(avx2._mm256_hadd_epi32(pairs[0], pairs[1]));
        return cast(simd.sse2._mm_add_epi32(low, high));
    }
    let _ = simd;
    sums.map(|one| bytemuck::cast_slice::<_, i32>(&[one]).iter().sum())
}

#[inline(always)]
fn lane_total<S: Lanes>(sums: S::i32s) -> i64 {
    /// A vector that straddled two pages of the stack would take twice as long as all else.
    #[repr(align(64))]
    struct Aligned<V>([V; 1]);

    // One vector at a time: the compiler would otherwise sum across several, with slow gathers.
    let sums = Aligned([sums]);
    bytemuck::cast_slice::<_, i32>(&std::hint::black_box(&sums).0).iter().copied().map(i64::from).sum()
}
