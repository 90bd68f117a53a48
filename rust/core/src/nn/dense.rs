//! A matrix product with packed weights.

use ndarray::Array2;

use crate::error::ensure;
use crate::frames::{check_values, flat, zeros};
use crate::simd::{Factors, Lanes, Panels, dispatch, pairs, product};
use crate::{Frames, Isa, Result, parallel};

/// The rows that share one pass over the weights: a whole number of tiles.
const BLOCK: usize = 132;

/// `rows @ weights + bias`.
pub struct Dense {
    pub(super) isa: Isa,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    panels: Panels,
}

impl Dense {
    pub fn new(isa: Isa, weights: Frames, bias: &[f32]) -> Result<Self> {
        let (inputs, outputs) = (weights.len(), weights.dims());
        ensure!(inputs > 0, "weights must have at least one row");
        ensure!(bias.len() == outputs, "bias must have {outputs} values, not {}", bias.len());
        check_values("bias", bias)?;
        Ok(Self { isa, inputs, outputs, panels: Panels::of_matrix(isa.width(), weights, bias) })
    }

    /// Each row's result depends on no other row. With `relu`, negative results become zero.
    pub fn apply(&self, rows: Frames, relu: bool) -> Result<Array2<f32>> {
        apply_each(std::slice::from_ref(self), rows, relu)
    }

    #[inline(always)]
    fn multiply<S: Lanes>(&self, simd: S, rows: Frames, relu: bool, results: &mut [f32]) {
        let least = simd.splat_f32s(if relu { 0.0 } else { f32::NEG_INFINITY });
        for first_output in (0..self.outputs).step_by(S::WIDTH) {
            let panel = self.panels.get::<S>(first_output / S::WIDTH);
            let (bias, width) = (pairs::<S>(panel.bias)[0], S::WIDTH.min(self.outputs - first_output));
            product(
                simd,
                Factors::rows(rows.values(), self.inputs),
                rows.len(),
                pairs::<S>(panel.weights),
                results,
                #[inline(always)]
                |_, _, tile| tile.fill(bias),
                #[inline(always)]
                |results, first, tile| {
                    for (r, &[low, high]) in tile.iter().enumerate() {
                        let sums = [simd.max_f32s(low, least), simd.max_f32s(high, least)];
                        let to = &mut results[(first + r) * self.outputs + first_output..];
                        copy::<S>(to, bytemuck::cast_slice(&sums), width);
                    }
                },
            );
        }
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

/// Applies each of `layers` to its own equal share of `rows`, and stacks the results in the same order.
pub fn apply_each(layers: &[Dense], rows: Frames, relu: bool) -> Result<Array2<f32>> {
    ensure!(
        !layers.is_empty() && rows.len().is_multiple_of(layers.len()),
        "each layer must get as many rows"
    );
    let (inputs, outputs, share) = (layers[0].inputs, layers[0].outputs, (rows.len() / layers.len()).max(1));
    ensure!(
        layers.iter().all(|layer| (layer.inputs, layer.outputs) == (inputs, outputs)),
        "the layers must be of one shape"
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
        dispatch!(layer.isa, |simd| layer.multiply(simd, rows, relu, values));
        Ok(())
    })?;
    Ok(result)
}
