//! A matrix product with packed weights, in floats or in 16-bit whole numbers. Every layer is made of it.

use ndarray::Array2;

use super::Finish;
use crate::error::ensure;
use crate::frames::{check_values, flat, zeros};
use crate::simd::{Buffer, Factors, Lanes, Pair, Panels, dispatch, pairs, product_by};
use crate::{Frames, Isa, Result, parallel};

/// The rows that share one pass over the weights: a whole number of tiles.
const BLOCK: usize = 132;
/// The largest size of an input that is rounded. It leaves inputs and weights about as many levels each.
pub(super) const LEVELS: f32 = 8191.0;

/// `rows @ weights + bias`.
pub struct Dense {
    pub(super) isa: Isa,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    panels: Panels,
    /// What restores each output, where the weights are pairs of whole numbers.
    scales: Option<Buffer>,
}

/// The rows to multiply. `unit` is what 1 stands for, if they are whole numbers.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub factors: Factors<'a>,
    pub taps: &'a [usize],
    pub rows: usize,
    pub unit: f32,
}

/// Where a product's results go: `values[r * stride..]` is row `r`, to which the same of `skip` may be added.
pub(super) struct Target<'a> {
    pub values: &'a mut [f32],
    pub skip: &'a [f32],
    pub stride: usize,
    pub finish: Finish,
}

impl Dense {
    /// With `rounded`, it uses whole numbers where they are quicker. That suits only a [`super::Convolution`].
    pub fn new(isa: Isa, weights: Frames, bias: &[f32], rounded: bool) -> Result<Self> {
        let (inputs, outputs) = (weights.len(), weights.dims());
        ensure!(inputs > 0, "weights must have at least one row");
        ensure!(bias.len() == outputs, "bias must have {outputs} values, not {}", bias.len());
        check_values("bias", bias)?;
        if !(rounded && isa.quick_whole() && inputs.is_multiple_of(2)) {
            let panels = Panels::new(isa, inputs, outputs, 0.0, |output, column| {
                column.iter_mut().zip(weights.rows()).for_each(|(weight, row)| *weight = row[output]);
                bias[output]
            });
            return Ok(Self { isa, inputs, outputs, panels, scales: None });
        }
        let (mut largest, mut total) = (vec![0f32; outputs], vec![0f32; outputs]);
        for row in weights.rows() {
            for ((largest, total), weight) in largest.iter_mut().zip(&mut total).zip(row) {
                (*largest, *total) = (largest.max(weight.abs()), *total + weight.abs());
            }
        }
        // No sum can overflow, even if every weight is rounded up and every input is at its largest.
        let room = (i32::MAX as f32 / LEVELS * 0.999 - inputs as f32).max(1.0);
        let mut scales = Buffer::zeros(outputs.next_multiple_of(isa.width()));
        let panels = Panels::new(isa, inputs / 2, outputs, 0.0, |output, column| {
            scales[output] = (largest[output] / f32::from(i16::MAX)).max(total[output] / room).max(1e-30);
            let factor = 1.0 / scales[output];
            let whole: &mut [i16] = bytemuck::cast_slice_mut(column);
            whole
                .iter_mut()
                .zip(weights.rows())
                .for_each(|(weight, row)| *weight = round(row[output] * factor));
            bias[output]
        });
        Ok(Self { isa, inputs, outputs, panels, scales: Some(scales) })
    }

    pub(super) fn is_rounded(&self) -> bool {
        self.scales.is_some()
    }

    /// Each row's result depends on no other row. With `relu`, negative results become zero.
    pub fn apply(&self, rows: Frames, relu: bool) -> Result<Array2<f32>> {
        apply_each(std::slice::from_ref(self), rows, relu)
    }

    /// Multiplies by one panel of the weights.
    pub(super) fn multiply(&self, index: usize, operand: Operand, target: &mut Target) {
        dispatch!(self.isa, |simd| self.panel(simd, index, operand, target));
    }

    #[inline(always)]
    fn panel<S: Lanes>(&self, simd: S, index: usize, operand: Operand, target: &mut Target) {
        let (Operand { rows, unit, .. }, factors) = (operand, (operand.factors, operand.taps));
        let (panel, first_output) = (self.panels.get::<S>(index), index * S::WIDTH);
        let (bias, weights) = (pairs::<S>(panel.bias)[0], pairs::<S>(panel.weights));
        let width = S::WIDTH.min(self.outputs - first_output);
        match &self.scales {
            Some(scales) if S::QUICK_WHOLE => {
                let ([low, high], unit) = (pairs::<S>(scales)[index], simd.splat_f32s(unit));
                let scale = [simd.mul_f32s(low, unit), simd.mul_f32s(high, unit)];
                product_by::<S, _, true>(
                    simd,
                    factors,
                    rows,
                    weights,
                    target,
                    #[inline(always)]
                    |_, _, _| {},
                    #[inline(always)]
                    |target, first, tile| {
                        for (r, &[low, high]) in tile.iter().enumerate() {
                            let low = simd.mul_add_e_f32s(simd.whole_to_float(low), scale[0], bias[0]);
                            let high = simd.mul_add_e_f32s(simd.whole_to_float(high), scale[1], bias[1]);
                            target.put(simd, first + r, first_output, width, [low, high]);
                        }
                    },
                );
            }
            _ => product_by::<S, _, false>(
                simd,
                factors,
                rows,
                weights,
                target,
                #[inline(always)]
                |_, _, tile| tile.fill(bias),
                #[inline(always)]
                |target, first, tile| {
                    for (r, &sums) in tile.iter().enumerate() {
                        target.put(simd, first + r, first_output, width, sums);
                    }
                },
            ),
        }
    }

    pub(super) fn panel_count(&self) -> usize {
        self.outputs.div_ceil(self.isa.width())
    }
}

impl Target<'_> {
    #[inline(always)]
    fn put<S: Lanes>(&mut self, simd: S, row: usize, first: usize, width: usize, sums: Pair<S>) {
        let start = row * self.stride + first;
        let Finish { before, after } = self.finish;
        let (before, after) = (simd.splat_f32s(before), simd.splat_f32s(after));
        let mut sums = [simd.max_f32s(sums[0], before), simd.max_f32s(sums[1], before)];
        if !self.skip.is_empty() {
            let mut skip = [simd.splat_f32s(0.0); 2];
            copy::<S>(bytemuck::cast_slice_mut(&mut skip), &self.skip[start..], width);
            sums = [0, 1].map(
                #[inline(always)]
                |half| simd.max_f32s(simd.add_f32s(sums[half], skip[half]), after),
            );
        }
        copy::<S>(&mut self.values[start..], bytemuck::cast_slice(&sums), width);
    }
}

/// A whole panel's width is known when this is compiled, so that it takes two instructions and no call.
#[inline(always)]
fn copy<S: Lanes>(to: &mut [f32], from: &[f32], width: usize) {
    if width == S::WIDTH {
        to[..S::WIDTH].copy_from_slice(&from[..S::WIDTH]);
    } else {
        copy_part(&mut to[..width], &from[..width]);
    }
}

#[inline(never)]
fn copy_part(to: &mut [f32], from: &[f32]) {
    to.copy_from_slice(from);
}

/// The nearest whole number, by an addition that leaves it in the low bits, which vectorises.
#[inline(always)]
pub(super) fn round(value: f32) -> i16 {
    (value + (3 << 22) as f32).to_bits() as i16
}

/// Applies each of `layers` to its own equal share of `rows`, and stacks the results in the same order.
pub fn apply_each(layers: &[Dense], rows: Frames, relu: bool) -> Result<Array2<f32>> {
    ensure!(
        !layers.is_empty() && rows.len().is_multiple_of(layers.len()),
        "each layer must get as many rows"
    );
    let (inputs, outputs, share) = (layers[0].inputs, layers[0].outputs, (rows.len() / layers.len()).max(1));
    ensure!(
        layers.iter().all(|layer| (layer.inputs, layer.outputs) == (inputs, outputs) && !layer.is_rounded()),
        "the layers must be of one shape, and not rounded"
    );
    rows.expect_dims(inputs)?;
    let mut result = zeros(rows.len(), outputs)?;
    let shares = layers.iter().zip(rows.chunks(share).zip(flat(&mut result).chunks_mut(share * outputs)));
    let tasks: Vec<_> = shares
        .flat_map(|(layer, (rows, result))| {
            rows.chunks(BLOCK).zip(result.chunks_mut(BLOCK * outputs)).map(move |block| (layer, block))
        })
        .collect();
    parallel::for_each(tasks.into_iter(), share.min(BLOCK) * inputs * outputs, |(layer, (rows, values))| {
        let mut target = Target { values, skip: &[], stride: outputs, finish: Finish::new(relu, false) };
        let operand = Operand {
            factors: Factors::rows(rows.values(), inputs),
            taps: &[0],
            rows: rows.len(),
            unit: 1.0,
        };
        (0..layer.panel_count()).for_each(|index| layer.multiply(index, operand, &mut target));
        Ok(())
    })?;
    Ok(result)
}
