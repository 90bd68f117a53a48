//! The one matrix product behind densities, statistics, distances and dense layers.

use super::{Buffer, Isa, Lanes};
use crate::Frames;

/// One row of a panel.
pub(crate) type Pair<S> = [<S as pulp::Simd>::f32s; 2];

/// The operand of [`product`] whose values are broadcast: `values[r * row + k * step]` is in row `r` at depth `k`.
#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    values: &'a [f32],
    row: usize,
    step: usize,
}

impl<'a> Factors<'a> {
    /// Rows that start `stride` values apart.
    #[inline(always)]
    pub fn rows(values: &'a [f32], stride: usize) -> Self {
        Self { values, row: stride, step: 1 }
    }

    /// The columns of a matrix whose rows start `stride` values apart.
    #[inline(always)]
    pub fn columns(values: &'a [f32], stride: usize) -> Self {
        Self { values, row: 1, step: stride }
    }
}

/// A `depth` x `columns` matrix with a bias per column, cut into zero-padded panels of [`Lanes::WIDTH`] columns.
pub(crate) struct Panels {
    /// Each panel is its biases and then its `depth` rows.
    values: Buffer,
    depth: usize,
}

/// One of the [`Panels`]. It can be either operand of [`product`].
pub(crate) struct Panel<'a> {
    pub bias: &'a [f32],
    pub weights: &'a [f32],
}

impl Panels {
    /// `fill(column, weights)` writes one column and returns its bias. Padding has a bias of `padding`.
    pub fn new(
        isa: Isa,
        depth: usize,
        columns: usize,
        padding: f32,
        fill: impl FnMut(usize, &mut [f32]) -> f32,
    ) -> Self {
        Self::of_width(isa.width(), depth, columns, padding, fill)
    }

    /// `weights` (depth, columns) as they are, in panels of `width`.
    pub fn of_matrix(width: usize, weights: Frames, bias: &[f32]) -> Self {
        Self::of_width(width, weights.len(), weights.dims(), 0.0, |index, column| {
            column.iter_mut().zip(weights.rows()).for_each(|(weight, row)| *weight = row[index]);
            bias[index]
        })
    }

    /// [`Panels::new`], for panels of any whole number of vectors.
    pub fn of_width(
        width: usize,
        depth: usize,
        columns: usize,
        padding: f32,
        mut fill: impl FnMut(usize, &mut [f32]) -> f32,
    ) -> Self {
        let mut values = Buffer::zeros(columns.next_multiple_of(width) * (depth + 1));
        let mut weights = vec![0.0; depth];
        for (index, panel) in values.chunks_exact_mut(width * (depth + 1)).enumerate() {
            panel[..width].fill(padding);
            for lane in 0..width.min(columns - index * width) {
                panel[lane] = fill(index * width + lane, &mut weights);
                panel[width..]
                    .chunks_exact_mut(width)
                    .zip(&weights)
                    .for_each(|(row, &weight)| row[lane] = weight);
            }
        }
        Self { values, depth }
    }

    /// Scores a panel of `frames` against the first `columns`, plus any `offset`. `visit` takes each tile of scores,
    /// with its first column.
    #[inline(always)]
    pub fn score<S: Lanes, T>(
        &self,
        simd: S,
        frames: &[Pair<S>],
        columns: usize,
        offset: Option<Pair<S>>,
        state: &mut T,
        visit: impl Fn(&mut T, usize, &[Pair<S>]),
    ) {
        for index in 0..columns.div_ceil(S::WIDTH) {
            let panel = self.get::<S>(index);
            product(
                simd,
                Factors::columns(panel.weights, S::WIDTH),
                S::WIDTH.min(columns - index * S::WIDTH),
                frames,
                state,
                #[inline(always)]
                |_, first, tile| {
                    let bias = &panel.bias[first..][..tile.len()];
                    for r in 0..tile.len() {
                        let bias = simd.splat_f32s(bias[r]);
                        tile[r] = match offset {
                            Some(offset) => [simd.add_f32s(bias, offset[0]), simd.add_f32s(bias, offset[1])],
                            None => [bias; 2],
                        };
                    }
                },
                #[inline(always)]
                |state, first, tile| {
                    visit(state, index * S::WIDTH + first, tile);
                },
            );
        }
    }

    #[inline(always)]
    pub fn get<S: Lanes>(&self, index: usize) -> Panel<'_> {
        self.at(S::WIDTH, index)
    }

    /// `width` is the one that they were made with.
    #[inline(always)]
    pub fn at(&self, width: usize, index: usize) -> Panel<'_> {
        let size = width * (self.depth + 1);
        let (bias, weights) = self.values[index * size..][..size].split_at(width);
        Panel { bias, weights }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }
}

/// For each `r < rows`, adds up row `r` of `a` times `b` over their depth `k`, a tile of rows at a time.
///
/// `start(state, first row, sums)` gives a tile its initial values, and `finish` takes its results. Each sum
/// runs over `k` in order whatever tile it falls in, so a row's result depends on no other row.
#[inline(always)]
pub(crate) fn product<S: Lanes, T: ?Sized>(
    simd: S,
    a: Factors,
    rows: usize,
    b: &[Pair<S>],
    state: &mut T,
    start: impl Fn(&T, usize, &mut [Pair<S>]),
    finish: impl Fn(&mut T, usize, &[Pair<S>]),
) {
    assert!(rows == 0 || b.is_empty() || (b.len() - 1) * a.step + (rows - 1) * a.row < a.values.len());
    let mut first = 0;
    while first < rows {
        // A short tile cannot hide the latency of its multiply-adds, so the last two share their rows evenly.
        let left = rows - first;
        let height = match left {
            _ if left <= S::TILE_ROWS => left,
            _ if left < 2 * S::TILE_ROWS => left.div_ceil(2),
            _ => S::TILE_ROWS,
        };
        macro_rules! tiles {
            ($($height:literal)+) => {
                match height {
                    $($height if const { $height <= S::TILE_ROWS } => {
                        let mut sums = [[simd.splat_f32s(0.0); 2]; $height];
                        start(state, first, &mut sums);
                        let mut starts = [0; $height];
                        for r in 0..$height {
                            starts[r] = (first + r) * a.row;
                        }
                        // SAFETY: first + height <= rows, and `a` was asserted to hold that many.
                        unsafe {
                            tile(simd, (a.values, starts, a.step), b, &mut sums, #[inline(always)] |a, b, sums| {
                                simd.mul_add_e_f32s(a, b, sums)
                            })
                        };
                        finish(state, first, &sums);
                    })+
                    _ => unreachable!(),
                }
            };
        }
        tiles!(1 2 3 4 5 6 7 8 9 10 11 12);
        first += height;
    }
}

/// Adds to `sums[r]` the value `starts[r] + k * step` of `values` times `b[k]`, for each `k`.
///
/// # Safety
/// `values` must hold all of those.
#[inline(always)]
pub(crate) unsafe fn tile<S: Lanes, const ROWS: usize, const ACROSS: usize>(
    simd: S,
    (values, starts, step): (&[f32], [usize; ROWS], usize),
    b: &[[S::f32s; ACROSS]],
    sums: &mut [[S::f32s; ACROSS]; ROWS],
    multiply_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s,
) {
    for (k, &row) in b.iter().enumerate() {
        for r in 0..ROWS {
            // SAFETY: k and r are in the ranges that the caller vouches for.
            let factor = simd.splat_f32s(unsafe { *values.as_ptr().add(starts[r]).add(k * step) });
            for v in 0..ACROSS {
                sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
            }
        }
    }
}
