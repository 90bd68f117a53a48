//! A matrix product with packed weights.

use ndarray::Array2;

use crate::error::ensure;
use crate::frames::{check_values, flat, spans, zeros};
use crate::simd::{Buffer, Factors, Lanes, Panels, dispatch, pairs, pairs_mut, product};
use crate::{Frames, Isa, Result, parallel};

/// The inputs summed in one pass: that much of a weight panel stays in the first-level cache.
const DEPTH: usize = 192;
/// The rows that share one pass over the weights: a whole number of tiles.
const BLOCK: usize = 132;

/// `rows @ weights + bias`, where each row's result depends on no other row.
pub struct Dense {
    isa: Isa,
    inputs: usize,
    outputs: usize,
    panels: Panels,
}

impl Dense {
    pub fn new(isa: Isa, weights: Frames, bias: &[f32]) -> Result<Self> {
        let (inputs, outputs) = (weights.len(), weights.dims());
        ensure!(inputs > 0, "weights must have at least one row");
        ensure!(bias.len() == outputs, "bias must have {outputs} values, not {}", bias.len());
        check_values("bias", bias)?;
        let panels = Panels::new(isa, inputs, outputs, 0.0, |output, column| {
            column.iter_mut().zip(weights.rows()).for_each(|(weight, row)| *weight = row[output]);
            bias[output]
        });
        Ok(Self { isa, inputs, outputs, panels })
    }

    /// The inputs and the outputs.
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.inputs, self.outputs)
    }

    /// With `relu`, negative results become zero.
    pub fn apply(&self, rows: Frames, relu: bool) -> Result<Array2<f32>> {
        rows.expect_dims(self.inputs)?;
        let least = if relu { 0.0 } else { f32::NEG_INFINITY };
        let mut result = zeros(rows.len(), self.outputs)?;
        let tasks = rows.chunks(BLOCK).zip(flat(&mut result).chunks_mut(BLOCK * self.outputs));
        parallel::for_each(tasks, BLOCK * self.inputs * self.outputs, |(rows, result)| {
            self.fill(rows, least, result);
            Ok(())
        })?;
        Ok(result)
    }

    fn fill(&self, rows: Frames, least: f32, result: &mut [f32]) {
        dispatch!(self.isa, |simd| self.block(simd, rows, least, result));
    }

    #[inline(always)]
    fn block<S: Lanes>(&self, simd: S, rows: Frames, least: f32, result: &mut [f32]) {
        let count = rows.len();
        let mut sums = Buffer::zeros(self.panels.count::<S>() * count * S::WIDTH);
        for (index, sums) in pairs_mut::<S>(&mut sums).chunks_exact_mut(count).enumerate() {
            sums.fill(pairs::<S>(self.panels.get::<S>(index).bias)[0]);
        }
        for inputs in spans(0..self.inputs, DEPTH) {
            for (index, sums) in pairs_mut::<S>(&mut sums).chunks_exact_mut(count).enumerate() {
                product(
                    simd,
                    Factors::rows(&rows.values()[inputs.start..], self.inputs),
                    count,
                    &pairs::<S>(self.panels.get::<S>(index).weights)[inputs.clone()],
                    sums,
                    #[inline(always)]
                    |sums, first, tile| tile.copy_from_slice(&sums[first..][..tile.len()]),
                    #[inline(always)]
                    |sums, first, tile| sums[first..][..tile.len()].copy_from_slice(tile),
                );
            }
        }
        let (sums, least) = (pairs::<S>(&sums), simd.splat_f32s(least));
        for (r, row) in result.chunks_exact_mut(self.outputs).enumerate() {
            let (whole, rest) = S::as_mut_simd_f32s(row);
            for (v, vector) in whole.iter_mut().enumerate() {
                *vector = simd.max_f32s(sums[v / 2 * count + r][v % 2], least);
            }
            if !rest.is_empty() {
                let v = whole.len();
                let last = [simd.max_f32s(sums[v / 2 * count + r][v % 2], least)];
                rest.copy_from_slice(&bytemuck::cast_slice(&last)[..rest.len()]);
            }
        }
    }
}

/// Applies each of `layers` to its own equal share of `rows`, and stacks the results in the same order.
pub fn apply_each(layers: &[Dense], rows: Frames) -> Result<Array2<f32>> {
    ensure!(
        !layers.is_empty() && rows.len().is_multiple_of(layers.len()),
        "each layer must get as many rows"
    );
    let ((inputs, outputs), share) = (layers[0].shape(), (rows.len() / layers.len()).max(1));
    ensure!(layers.iter().all(|layer| layer.shape() == (inputs, outputs)), "the layers must be of one shape");
    rows.expect_dims(inputs)?;
    let mut result = zeros(rows.len(), outputs)?;
    let tasks = layers.iter().zip(rows.chunks(share).zip(flat(&mut result).chunks_mut(share * outputs)));
    parallel::for_each(tasks, share * inputs * outputs, |(layer, (rows, result))| {
        for (rows, result) in rows.chunks(BLOCK).zip(result.chunks_mut(BLOCK * outputs)) {
            layer.fill(rows, f32::NEG_INFINITY, result);
        }
        Ok(())
    })?;
    Ok(result)
}
