//! A convolution as it is defined: one product over all of its taps.

use super::Shape;
use super::weights::{Arithmetic, LEVELS, Operand, Target, Weights, round};
use crate::simd::{Buffer, dispatch};
use crate::summary::peak;
use crate::{Frames, Isa, Result};

/// The input values that one block of steps reads: few enough to stay in the second-level cache.
const BLOCK_VALUES: usize = 40_000;
/// A whole number of tiles on every instruction set.
const TILE_ROWS: usize = 24;

pub(super) struct Direct {
    isa: Isa,
    weights: Weights,
    shape: Shape,
    outputs: usize,
    /// The inputs in the 32 bits of a float.
    per_word: usize,
}

/// Memory that is kept from call to call.
#[derive(Default)]
pub(super) struct Padded {
    values: Buffer,
    taps: Vec<usize>,
}

impl Direct {
    /// It uses floats, whatever is asked, where inputs do not come in pairs.
    pub fn new(
        isa: Isa,
        weights: Frames,
        bias: &[f32],
        shape: Shape,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let sizes = [weights.len() / shape.taps.len(), shape.hop, shape.margin];
        let paired = arithmetic != Arithmetic::Float && sizes.iter().all(|size| size.is_multiple_of(2));
        let (arithmetic, per_word) = if paired { (arithmetic, 2) } else { (Arithmetic::Float, 1) };
        let outputs = weights.dims();
        Ok(Self { isa, weights: Weights::new(isa, weights, bias, arithmetic)?, shape, outputs, per_word })
    }

    /// Fills `target`, whose rows have `width` values, from `input`.
    pub fn apply(&self, input: Frames, target: Target, width: usize, padded: &mut Padded) {
        let Shape { taps, stride, hop, margin } = &self.shape;
        let (earliest, latest) = (taps.iter().min().unwrap_or(&0), taps.iter().max().unwrap_or(&0));
        let pitch = (input.dims() + 2 * margin).div_ceil(self.per_word);
        padded.taps.clear();
        padded.taps.extend(taps.iter().map(|tap| tap.abs_diff(*earliest) * pitch));
        let (steps, blocks) = (target.values.len() / width, (input.values().len() / BLOCK_VALUES).max(1));
        let block = steps.div_ceil(blocks).max(1).next_multiple_of(TILE_ROWS);

        for (index, results) in target.values.chunks_mut(block * width).enumerate() {
            let first = (index * block * stride).cast_signed() + earliest;
            let rows = (results.len() / width - 1) * stride + latest.abs_diff(*earliest) + 1;
            let values = padded.values.reuse(rows * pitch);
            let unit = dispatch!(self.isa, |_simd| self.gather(input, first, pitch, values));
            let (columns, hop) = (width / self.outputs, hop / self.per_word);
            let operand = Operand { values, taps: &padded.taps, pitch: stride * pitch, columns, hop, unit };
            let skip = target.skip.get(index * block * width..).unwrap_or_default();
            self.weights.multiply(operand, Target { values: results, skip, finish: target.finish });
        }
    }

    /// Copies the steps from `first` on between their zeros, rounded if the weights are. Returns what 1 stands for.
    #[inline(always)]
    fn gather(&self, input: Frames, first: isize, pitch: usize, padded: &mut [f32]) -> f32 {
        let (steps, rows) = (input.len().cast_signed(), padded.len() / pitch);
        let (from, to) = (first.clamp(0, steps), (first + rows.cast_signed()).clamp(0, steps));
        let inside = input.slice(from.cast_unsigned()..to.cast_unsigned());
        let (before, rest) = padded.split_at_mut(from.abs_diff(first).min(rows) * pitch);
        let (padded, after) = rest.split_at_mut(inside.len() * pitch);
        before.fill(0.0);
        after.fill(0.0);
        if self.per_word == 1 {
            self.copy(inside, padded, pitch, |value| value);
            return 1.0;
        }
        let unit = peak(inside.values()).max(1e-30) / LEVELS;
        let factor = 1.0 / unit;
        self.copy(inside, bytemuck::cast_slice_mut(padded), 2 * pitch, |value| round(value * factor));
        unit
    }

    #[inline(always)]
    fn copy<T: Copy + Default>(
        &self,
        rows: Frames,
        padded: &mut [T],
        pitch: usize,
        convert: impl Fn(f32) -> T,
    ) {
        for (padded, row) in padded.chunks_exact_mut(pitch).zip(rows.rows()) {
            let (left, rest) = padded.split_at_mut(self.shape.margin);
            let (middle, right) = rest.split_at_mut(row.len());
            left.fill(T::default());
            for (to, &from) in middle.iter_mut().zip(row) {
                *to = convert(from);
            }
            right.fill(T::default());
        }
    }
}
