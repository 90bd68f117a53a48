//! The checked matrix that kernels read, and the allocation of those they write.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2};

use crate::error::ensure;
use crate::simd::{Buffer, Lanes, pairs_mut, transpose};
use crate::{Error, Result, parallel};

/// Sums of squares of values up to this size stay far inside the range of `f32`.
pub(crate) const LARGEST: f32 = 1e12;

/// Checks that every value is finite and small enough to square.
pub(crate) fn check_values(name: &str, values: &[f32]) -> Result<()> {
    // Without an early exit the loop vectorises.
    let fine = values.iter().fold(true, |fine, value| fine & (value.abs() <= LARGEST));
    ensure!(fine, "{name} must be finite and at most {LARGEST:e} in size");
    Ok(())
}

/// A matrix of zeros, or an error where a plain allocation would abort the process.
pub(crate) fn zeros(rows: usize, columns: usize) -> Result<Array2<f32>> {
    rows.checked_mul(columns)
        .and_then(|size| bytemuck::allocation::try_zeroed_vec(size).ok())
        .and_then(|values| Array2::from_shape_vec((rows, columns), values).ok())
        .ok_or_else(|| Error::Argument(format!("a result of {rows} x {columns} does not fit in memory")))
}

/// The values of a matrix that this crate allocated.
pub(crate) fn flat(matrix: &mut Array2<f32>) -> &mut [f32] {
    matrix.as_slice_mut().expect("owned matrices are row-major")
}

/// The sum in `f64`, in interleaved parts so that it vectorises.
pub(crate) fn total(values: &[f32]) -> f64 {
    let (whole, rest) = values.as_chunks::<8>();
    let parts =
        whole.iter().fold([0.0; 8], |sums, values| std::array::from_fn(|i| sums[i] + f64::from(values[i])));
    parts.into_iter().chain(rest.iter().copied().map(f64::from)).sum()
}

/// Consecutive ranges of at most `size` that cover `range`.
pub(crate) fn spans(range: Range<usize>, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// A row-major matrix with at least one column, whose values are finite and safe to square.
#[derive(Clone, Copy)]
pub struct Frames<'a> {
    values: &'a [f32],
    dims: usize,
}

impl<'a> Frames<'a> {
    /// Checks `matrix`, which errors call `name`.
    pub fn new(name: &str, matrix: ArrayView2<'a, f32>) -> Result<Self> {
        let dims = matrix.ncols();
        ensure!(dims > 0, "{name} must have at least one column");
        let values = matrix.to_slice().ok_or_else(|| Error::Argument(format!("{name} must be row-major")))?;
        check_values(name, values)?;
        Ok(Self { values, dims })
    }

    /// Rows that were derived from checked ones.
    pub(crate) fn trusted(values: &'a [f32], dims: usize) -> Self {
        Self { values, dims }
    }

    pub fn len(self) -> usize {
        self.values.len() / self.dims
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    pub fn dims(self) -> usize {
        self.dims
    }

    pub(crate) fn values(self) -> &'a [f32] {
        self.values
    }

    #[inline]
    pub(crate) fn row(self, index: usize) -> &'a [f32] {
        &self.values[index * self.dims..][..self.dims]
    }

    pub(crate) fn rows(self) -> std::slice::ChunksExact<'a, f32> {
        self.values.chunks_exact(self.dims)
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        Self { values: &self.values[rows.start * self.dims..rows.end * self.dims], dims: self.dims }
    }

    /// Consecutive pieces of at most `rows` rows.
    pub(crate) fn chunks(self, rows: usize) -> impl ExactSizeIterator<Item = Self> {
        self.values.chunks(rows * self.dims).map(move |values| Self { values, dims: self.dims })
    }

    /// A copy of these rows.
    pub(crate) fn select(self, rows: impl IntoIterator<Item = usize>) -> Vec<f32> {
        let rows = rows.into_iter();
        let mut values = Vec::with_capacity(rows.size_hint().0 * self.dims);
        rows.for_each(|row| values.extend_from_slice(self.row(row)));
        values
    }

    /// A copy whose rows are padded with zeros to `stride` values.
    pub(crate) fn padded(self, stride: usize) -> Buffer {
        let mut padded = Buffer::zeros(self.len() * stride);
        padded
            .chunks_exact_mut(stride)
            .zip(self.rows())
            .for_each(|(to, from)| to[..self.dims].copy_from_slice(from));
        padded
    }

    pub(crate) fn expect_dims(self, dims: usize) -> Result<()> {
        ensure!(self.dims == dims, "expected rows of {dims} dimensions, not {}", self.dims);
        Ok(())
    }

    /// The weighted mean of the rows.
    pub(crate) fn mean(self, weights: impl Iterator<Item = f32>) -> Vec<f32> {
        let (mut sums, mut total) = (vec![0.0; self.dims], 0.0);
        for (row, weight) in self.rows().zip(weights.map(f64::from)) {
            total += weight;
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += weight * f64::from(value));
        }
        sums.iter().map(|sum| (sum / total) as f32).collect()
    }
}

/// Writes up to [`Lanes::WIDTH`] frames, less `centre`, across the lanes of the first rows of `panel`.
/// The lanes of missing frames hold finite values of no meaning.
#[inline(always)]
pub(crate) fn centred_panel<S: Lanes>(simd: S, frames: Frames, centre: &[f32], panel: &mut [f32]) {
    transpose(simd, (frames.values, frames.dims), (panel, S::WIDTH), frames.len(), frames.dims);
    for (row, &centre) in pairs_mut::<S>(panel).iter_mut().zip(centre) {
        for vector in row {
            *vector = simd.sub_f32s(*vector, simd.splat_f32s(centre));
        }
    }
}

/// The mean over `frames` of `score(model, frames, scores)`, for each model; `cost` is that of one frame and model.
pub(crate) fn mean_scores<M: Sync>(
    models: &[M],
    frames: Frames,
    cost: usize,
    score: impl Fn(&M, Frames, &mut [f32]) -> Result<()> + Sync,
) -> Result<Array1<f32>> {
    const PIECE: usize = 2048;
    ensure!(!frames.is_empty(), "there are no frames to score");
    let pieces = frames.len().div_ceil(PIECE);
    let mut totals = Array1::<f64>::zeros(models.len());
    let work = |task: usize| {
        let (model, first) = (task / pieces, task % pieces * PIECE);
        let piece = frames.slice(first..frames.len().min(first + PIECE));
        let mut scores = vec![0.0; piece.len()];
        score(&models[model], piece, &mut scores)?;
        Ok((model, total(&scores)))
    };
    let cost = cost * frames.len().min(PIECE);
    parallel::reduce(0..models.len() * pieces, cost, work, |(model, sum)| totals[model] += sum)?;
    Ok(totals.mapv(|total| (total / frames.len() as f64) as f32))
}
