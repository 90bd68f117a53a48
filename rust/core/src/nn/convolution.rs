//! A dense layer slid over time and along each row.

use std::sync::Arc;

use super::dense::{Dense, LEVELS, Operand, Target, round};
use crate::Result;
use crate::error::ensure;
use crate::simd::{Buffer, Factors, dispatch};
use crate::summary::peak_and_mean;

/// The input values that one block of steps reads: few enough to stay in the second-level cache.
const BLOCK_VALUES: usize = 40_000;
/// A whole number of tiles on every instruction set.
const TILE_ROWS: usize = 12;

/// Which inputs make one column of one output step. Whatever lies outside the input is zero.
#[derive(Clone)]
pub struct Shape {
    /// The steps that are read, side by side, relative to `stride` times the output's.
    pub taps: Vec<isize>,
    pub stride: usize,
    /// The values from one output column's inputs to the next one's.
    pub hop: usize,
    /// The zeros on either side of each input row.
    pub margin: usize,
}

/// The least value of a layer's result before any skip connection is added to it, and after.
#[derive(Clone, Copy)]
pub struct Finish {
    pub(super) before: f32,
    pub(super) after: f32,
}

impl Finish {
    pub fn new(relu: bool, relu_after_skip: bool) -> Self {
        let least = |relu| if relu { 0.0 } else { f32::NEG_INFINITY };
        Self { before: least(relu), after: least(relu_after_skip) }
    }
}

pub struct Convolution {
    dense: Arc<Dense>,
    pub(super) shape: Shape,
}

impl Convolution {
    pub fn new(dense: Arc<Dense>, shape: Shape) -> Result<Self> {
        let Shape { taps, stride, hop, margin } = &shape;
        ensure!(
            !taps.is_empty()
                && dense.inputs.is_multiple_of(taps.len())
                && taps.iter().all(|tap| tap.abs() <= 1024),
            "each tap must have as many inputs, and lie within 1024 steps"
        );
        ensure!(
            (1..=64).contains(stride) && *hop > 0 && *margin <= dense.inputs,
            "the stride, hop or margin is wrong"
        );
        let even = [dense.inputs / taps.len(), *hop, *margin].iter().all(|size| size.is_multiple_of(2));
        ensure!(even || !dense.is_rounded(), "a rounded layer must read its inputs in pairs");
        Ok(Self { dense, shape })
    }

    /// The values in a row of the output, for `width` in one of the input; none if that is too few.
    pub(super) fn width(&self, width: usize) -> Option<usize> {
        let beyond =
            (width + 2 * self.shape.margin).checked_sub(self.dense.inputs / self.shape.taps.len())?;
        Some((beyond / self.shape.hop + 1) * self.dense.outputs)
    }

    /// Fills `target` from `input`, whose rows have `width` values. `padded` is scratch.
    pub(super) fn apply(&self, input: &[f32], width: usize, target: Target, padded: &mut Buffer) {
        let Shape { taps, stride, hop, margin } = &self.shape;
        let (earliest, latest) = (taps.iter().min().unwrap_or(&0), taps.iter().max().unwrap_or(&0));
        let per_word = if self.dense.is_rounded() { 2 } else { 1 };
        let pitch = (width + 2 * margin).div_ceil(per_word);
        let offsets: Vec<usize> = taps.iter().map(|tap| tap.abs_diff(*earliest) * pitch).collect();
        let steps = target.values.len() / target.stride;
        let block = steps.div_ceil((input.len() / BLOCK_VALUES).max(1)).max(1).next_multiple_of(TILE_ROWS);

        for (index, values) in target.values.chunks_mut(block * target.stride).enumerate() {
            let rows = values.len() / target.stride;
            let first = (index * block * stride).cast_signed() + earliest;
            let padded = padded.reuse(((rows - 1) * stride + latest.abs_diff(*earliest) + 1) * pitch);
            let unit = dispatch!(self.dense.isa, |_simd| self.gather(input, width, first, pitch, padded));
            let skip = target.skip.get(index * block * target.stride..).unwrap_or_default();
            for panel in 0..self.dense.panel_count() {
                for (column, start) in (0..target.stride).step_by(self.dense.outputs).enumerate() {
                    let factors = Factors::rows(&padded[column * hop / per_word..], stride * pitch);
                    let (values, skip) = (&mut values[start..], skip.get(start..).unwrap_or_default());
                    let mut target = Target { values, skip, stride: target.stride, finish: target.finish };
                    self.dense.multiply(panel, Operand { factors, taps: &offsets, rows, unit }, &mut target);
                }
            }
        }
    }

    /// Copies the steps from `first` on between their zeros, rounded if the weights are. Returns what 1 stands for.
    #[inline(always)]
    fn gather(&self, input: &[f32], width: usize, first: isize, pitch: usize, padded: &mut [f32]) -> f32 {
        let steps = (input.len() / width).cast_signed();
        let (from, to) =
            (first.clamp(0, steps), (first + (padded.len() / pitch).cast_signed()).clamp(0, steps));
        let inside = &input[from.cast_unsigned() * width..to.cast_unsigned() * width];
        padded.fill(0.0);
        let rows = padded.chunks_exact_mut(pitch).skip(from.abs_diff(first)).zip(inside.chunks_exact(width));
        if !self.dense.is_rounded() {
            for (padded, row) in rows {
                padded[self.shape.margin..][..width].copy_from_slice(row);
            }
            return 1.0;
        }
        let unit = peak_and_mean(self.dense.isa, inside).0.max(1e-30) / LEVELS;
        let factor = 1.0 / unit;
        for (padded, row) in rows {
            for (whole, value) in
                bytemuck::cast_slice_mut::<_, i16>(padded)[self.shape.margin..].iter_mut().zip(row)
            {
                *whole = round(value * factor);
            }
        }
        unit
    }
}
