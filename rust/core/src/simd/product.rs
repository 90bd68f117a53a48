//! The one matrix product behind densities, statistics, distances and dense layers.

use super::{Buffer, Isa, Lanes};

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
        mut fill: impl FnMut(usize, &mut [f32]) -> f32,
    ) -> Self {
        let width = isa.width();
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
        let size = S::WIDTH * (self.depth + 1);
        let (bias, weights) = self.values[index * size..][..size].split_at(S::WIDTH);
        Panel { bias, weights }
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
    product_by::<S, T, false>(simd, (a, &[0]), rows, b, state, start, finish);
}

/// [`product`] where a row of `a` is several equal runs, which begin `taps` values after its start.
///
/// With `WHOLE`, values and sums are the bits that [`Lanes::whole_multiply_add`] takes.
#[inline(always)]
pub(crate) fn product_by<S: Lanes, T: ?Sized, const WHOLE: bool>(
    simd: S,
    (a, taps): (Factors, &[usize]),
    rows: usize,
    b: &[Pair<S>],
    state: &mut T,
    start: impl Fn(&T, usize, &mut [Pair<S>]),
    finish: impl Fn(&mut T, usize, &[Pair<S>]),
) {
    let run = b.len() / taps.len();
    let within = |tap: &usize| tap + (run - 1) * a.step + (rows - 1) * a.row < a.values.len();
    assert!(rows == 0 || run == 0 || taps.iter().all(within));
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
                        for (index, &tap) in taps.iter().enumerate() {
                            let b = &b[index * run..][..run];
                            // SAFETY: first + height <= rows, and `a` was asserted to hold `rows` such runs.
                            unsafe { tile::<S, $height, WHOLE>(simd, a, first * a.row + tap, b, &mut sums) };
                        }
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

/// # Safety
/// `a` must hold `ROWS` rows from the value `first` on, to the depth of `b`.
#[inline(always)]
unsafe fn tile<S: Lanes, const ROWS: usize, const WHOLE: bool>(
    simd: S,
    a: Factors,
    first: usize,
    b: &[Pair<S>],
    sums: &mut [Pair<S>; ROWS],
) {
    for (k, &[left, right]) in b.iter().enumerate() {
        for r in 0..ROWS {
            // SAFETY: k and r are in the ranges that the caller vouches for.
            let factor =
                simd.splat_f32s(unsafe { *a.values.as_ptr().add(first).add(k * a.step).add(r * a.row) });
            let [low, high] = sums[r];
            sums[r] = if WHOLE {
                [simd.whole_multiply_add(factor, left, low), simd.whole_multiply_add(factor, right, high)]
            } else {
                [simd.mul_add_e_f32s(factor, left, low), simd.mul_add_e_f32s(factor, right, high)]
            };
        }
    }
}
