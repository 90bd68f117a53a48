//! A convolution's weights, packed as floats or as 16-bit whole numbers, and their product with its inputs.

use super::Finish;
use crate::error::ensure;
use crate::frames::check_values;
use crate::simd::{Buffer, Lanes, MOST_LANES, Panels, dispatch, load, store, tile, vectors};
use crate::{Frames, Isa, Result};

/// The largest size of an input that is rounded. It leaves inputs and weights about as many levels each.
pub(super) const LEVELS: f32 = 8191.0;
const LARGEST_TILE: usize = 8 * 3 * MOST_LANES;

/// How a layer multiplies. Both kinds of whole numbers give the same bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Float,
    /// Pairs of 16-bit numbers, which leave about three digits exact.
    Whole,
    /// The same, with one instruction to multiply and add.
    Vnni,
}

impl Arithmetic {
    /// Those that `isa` has on this CPU, fastest first.
    pub fn available(isa: Isa) -> &'static [Self] {
        match dispatch!(isa, |simd| (quick_whole(simd), simd.has_vnni())) {
            (true, true) => &[Self::Vnni, Self::Whole, Self::Float],
            (true, false) => &[Self::Whole, Self::Float],
            (false, _) => &[Self::Float],
        }
    }
}

fn quick_whole<S: Lanes>(_: S) -> bool {
    S::QUICK_WHOLE
}

pub(super) struct Weights {
    isa: Isa,
    arithmetic: Arithmetic,
    outputs: usize,
    /// The vectors across a panel: three where that wastes fewer lanes and there are registers enough.
    across: usize,
    panels: Panels,
    /// What restores each output.
    scales: Buffer,
}

/// Where each output's inputs are: equal runs, which begin `taps` after `step * pitch + column * hop` of `values`.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub values: &'a [f32],
    pub taps: &'a [usize],
    pub pitch: usize,
    pub columns: usize,
    pub hop: usize,
    /// What 1 stands for.
    pub unit: f32,
}

/// Where results go, one column after another. Unless `skip` is empty, it is added to them.
pub(super) struct Target<'a> {
    pub values: &'a mut [f32],
    pub skip: &'a [f32],
    pub finish: Finish,
}

impl Weights {
    /// For whole numbers, `weights` (inputs, outputs) must have an even number of rows.
    pub fn new(isa: Isa, weights: Frames, bias: &[f32], arithmetic: Arithmetic) -> Result<Self> {
        let (inputs, outputs) = (weights.len(), weights.dims());
        ensure!(Arithmetic::available(isa).contains(&arithmetic), "this CPU has no such arithmetic");
        ensure!(bias.len() == outputs, "bias must have {outputs} values, not {}", bias.len());
        check_values("bias", bias)?;
        let lanes = isa.width() / 2;
        let three = isa.tile_rows() >= 12 && outputs.is_multiple_of(3 * lanes);
        let across = if three { 3 } else { 2 };
        let mut scales = Buffer::zeros(outputs.next_multiple_of(across * lanes));
        let panels = if arithmetic == Arithmetic::Float {
            scales.fill(1.0);
            Panels::of_matrix(across * lanes, weights, bias)
        } else {
            let whole = rounded(weights, &mut scales[..outputs]);
            Panels::of_width(across * lanes, inputs / 2, outputs, 0.0, |output, column| {
                for (pair, rows) in column.iter_mut().zip(whole.chunks_exact(2 * outputs)) {
                    *pair = bytemuck::cast([rows[output], rows[outputs + output]]);
                }
                bias[output]
            })
        };
        Ok(Self { isa, arithmetic, outputs, across, panels, scales })
    }

    pub fn multiply(&self, operand: Operand, mut target: Target) {
        macro_rules! by {
            (|$simd:ident, $a:ident, $b:ident, $sums:ident| $multiply_add:expr) => {
                dispatch!(self.isa, |$simd| self.in_tiles(
                    $simd,
                    operand,
                    &mut target,
                    #[inline(always)]
                    |$a, $b, $sums| $multiply_add
                ))
            };
        }
        match self.arithmetic {
            Arithmetic::Float => by!(|simd, a, b, sums| pulp::Simd::mul_add_e_f32s(simd, a, b, sums)),
            Arithmetic::Whole => by!(|simd, a, b, sums| simd.whole_multiply_add(a, b, sums)),
            // SAFETY: `new` saw that the CPU has it.
            Arithmetic::Vnni => by!(|simd, a, b, sums| unsafe { simd.vnni_multiply_add(a, b, sums) }),
        }
    }

    #[inline(always)]
    fn in_tiles<S: Lanes>(
        &self,
        simd: S,
        operand: Operand,
        target: &mut Target,
        multiply_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy,
    ) {
        if const { S::TILE_ROWS < 12 } {
            self.sweep::<S, 6, 2>(simd, operand, target, multiply_add);
        } else if self.across == 3 {
            self.sweep::<S, 8, 3>(simd, operand, target, multiply_add);
        } else {
            self.sweep::<S, 8, 2>(simd, operand, target, multiply_add);
        }
    }

    /// A tile is `ROWS` columns of the output, which run on from one step into the next, by `ACROSS` vectors.
    #[inline(always)]
    fn sweep<S: Lanes, const ROWS: usize, const ACROSS: usize>(
        &self,
        simd: S,
        Operand { values, taps, pitch, columns, hop, unit }: Operand,
        target: &mut Target,
        multiply_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy,
    ) {
        let (lanes, width, rows) = (S::F32_LANES, ACROSS * S::F32_LANES, target.values.len() / self.outputs);
        let run = self.panels.depth() / taps.len();
        let last = rows.div_ceil(columns).saturating_sub(1) * pitch + (columns - 1) * hop;
        assert!(taps.iter().all(|tap| last + tap + run <= values.len()));
        let (before, after) = (simd.splat_f32s(target.finish.before), simd.splat_f32s(target.finish.after));
        let (mut spare, mut spare_skip) = ([0.0; LARGEST_TILE], [0.0; LARGEST_TILE]);

        for first_output in (0..self.outputs).step_by(width) {
            let panel = self.panels.at(width, first_output / width);
            let weights: &[[S::f32s; ACROSS]] = vectors::<S>(panel.weights).as_chunks().0;
            let bias = &vectors::<S>(panel.bias)[..ACROSS];
            let scales = &vectors::<S>(&self.scales[first_output..])[..ACROSS];
            let (mut step, mut column) = (0, 0);
            for top in (0..rows).step_by(ROWS) {
                let mut starts = [0; ROWS];
                for start in &mut starts {
                    *start = (step + column * hop).min(last);
                    (step, column) =
                        if column + 1 < columns { (step, column + 1) } else { (step + pitch, 0) };
                }
                let mut sums = [[simd.splat_f32s(0.0); ACROSS]; ROWS];
                for (&tap, weights) in taps.iter().zip(weights.chunks_exact(run)) {
                    // SAFETY: no start is beyond `last`, after which each tap was asserted to have its run.
                    unsafe { tile(simd, (&values[tap..], starts, 1), weights, &mut sums, multiply_add) };
                }

                // A tile that hangs over an edge of the target is finished in spare room.
                let (height, kept) = (ROWS.min(rows - top), width.min(self.outputs - first_output));
                let (start, inside) = (top * self.outputs + first_output, (height, kept) == (ROWS, width));
                let (stride, results, skip) = if inside {
                    (self.outputs, &mut target.values[start..], target.skip.get(start..).unwrap_or_default())
                } else {
                    let skip = target.skip.get(start..).unwrap_or_default();
                    copy_rows((skip, self.outputs), (&mut spare_skip, width), height, kept);
                    (width, &mut spare[..], &spare_skip[..])
                };
                let span = (ROWS - 1) * stride + width;
                let (results, skip) =
                    (&mut results[..span], skip.get(..span).filter(|_| !target.skip.is_empty()));
                for v in 0..ACROSS {
                    let scale = simd.mul_f32s(scales[v], simd.splat_f32s(unit));
                    for r in 0..ROWS {
                        let whole = self.arithmetic != Arithmetic::Float;
                        let sum = if whole { simd.whole_to_float(sums[r][v]) } else { sums[r][v] };
                        let mut value = simd.max_f32s(simd.mul_add_e_f32s(sum, scale, bias[v]), before);
                        let place = r * stride + v * lanes;
                        if let Some(skip) = skip {
                            // SAFETY: the last vector of the last row ends at `span`.
                            let skipped = load(unsafe { skip.get_unchecked(place..place + lanes) });
                            value = simd.max_f32s(simd.add_f32s(value, skipped), after);
                        }
                        // SAFETY: as above.
                        store(unsafe { results.get_unchecked_mut(place..place + lanes) }, value);
                    }
                }
                if !inside {
                    copy_rows((&spare, width), (&mut target.values[start..], self.outputs), height, kept);
                }
            }
        }
    }
}

/// `kept` values of up to `height` rows, between matrices that are given with their strides.
#[inline(never)]
fn copy_rows(from: (&[f32], usize), to: (&mut [f32], usize), height: usize, kept: usize) {
    for (from, to) in from.0.chunks(from.1).zip(to.0.chunks_mut(to.1)).take(height) {
        to[..kept].copy_from_slice(&from[..kept]);
    }
}

/// `weights` as whole numbers, with what restores each column in `scales`.
fn rounded(weights: Frames, scales: &mut [f32]) -> Vec<i16> {
    let (mut largest, mut total) = (vec![0f32; scales.len()], vec![0f32; scales.len()]);
    for row in weights.rows() {
        for ((largest, total), weight) in largest.iter_mut().zip(&mut total).zip(row) {
            (*largest, *total) = (largest.max(weight.abs()), *total + weight.abs());
        }
    }
    // No sum can overflow, even if every weight is rounded up and every input is at its largest.
    let room = (i32::MAX as f32 / LEVELS * 0.999 - weights.len() as f32).max(1.0);
    for ((scale, largest), total) in scales.iter_mut().zip(largest).zip(total) {
        *scale = (largest / f32::from(i16::MAX)).max(total / room).max(1e-30);
    }
    let mut whole = Vec::with_capacity(weights.values().len());
    for row in weights.rows() {
        whole.extend(row.iter().zip(&*scales).map(|(weight, scale)| round(weight / scale)));
    }
    whole
}

/// The nearest whole number, by an addition that leaves it in the low bits, which vectorises.
#[inline(always)]
pub(super) fn round(value: f32) -> i16 {
    (value + (3 << 22) as f32).to_bits() as i16
}
