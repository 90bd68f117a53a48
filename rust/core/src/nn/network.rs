//! Blocks of layers with skip connections, run over any length of input in bounded memory.

use std::cell::RefCell;
use std::mem::swap;
use std::sync::Arc;

use ndarray::Array2;

use super::Convolution;
use super::convolution::Scratch;
use crate::error::ensure;
use crate::frames::{flat, zeros};
use crate::simd::{Buffer, dispatch};
use crate::{Error, Frames, Isa, Result, parallel};

/// The most input rows that go through at once, besides those that they see on either side.
const CHUNK: usize = 1536;
/// Fewer go where that wastes little: so many times the rows seen on one side, and no fewer than the second.
const CHUNK_REACHES: usize = 20;
const LEAST_CHUNK: usize = 256;

pub enum Layer {
    Convolution(Arc<Convolution>),
    /// Each value of a row filtered over time by its own weights, which have a row for each step around it.
    Filter(Isa, Array2<f32>),
}

pub struct Block {
    pub layers: Vec<Layer>,
    /// Whether the block's input is added to its result: through `shortcut`, if there is one.
    pub residual: bool,
    pub shortcut: Option<Layer>,
    /// Whether that sum's negative values become zero.
    pub relu: bool,
}

pub struct Network {
    blocks: Vec<Block>,
    inputs: usize,
    pub(super) outputs: usize,
    /// The input rows for each output step.
    pub(super) stride: usize,
    /// The input rows that a step sees on either side, as a multiple of `stride`.
    reach: usize,
}

/// Some rows, in memory that is kept from call to call.
#[derive(Default)]
struct Rows {
    buffer: Buffer,
    steps: usize,
    width: usize,
}

impl Rows {
    fn reshape(&mut self, steps: usize, width: usize) -> &mut [f32] {
        (self.steps, self.width) = (steps, width);
        self.buffer.reuse(steps * width)
    }

    fn values(&self) -> &[f32] {
        &self.buffer[..self.steps * self.width]
    }
}

thread_local! {
    /// Fresh memory would cost a page fault for every thousand values.
    static SCRATCH: RefCell<([Rows; 4], Scratch)> = RefCell::default();
}

impl Layer {
    /// The values in an output row, the stride and the reach, for input rows of `width`.
    fn measure(&self, width: usize) -> Result<(usize, usize, usize)> {
        let measured = match self {
            Self::Convolution(layer) => {
                let reach = layer.shape.taps.iter().map(|tap| tap.unsigned_abs()).max().unwrap_or(0);
                layer.width(width).map(|width| (width, layer.shape.stride, reach))
            }
            Self::Filter(_, weights) => (weights.ncols() == width).then_some((width, 1, weights.nrows() / 2)),
        };
        measured.ok_or_else(|| {
            Error::Argument(format!("a layer cannot take the rows of {width} that it is given"))
        })
    }

    fn apply(
        &self,
        input: &Rows,
        skip: &[f32],
        relu_after_skip: bool,
        output: &mut Rows,
        scratch: &mut Scratch,
    ) {
        let (width, stride, _) = self.measure(input.width).expect("checked when the network was made");
        let values = output.reshape(input.steps.div_ceil(stride), width);
        match self {
            Self::Convolution(layer) => {
                layer.apply(
                    Frames::trusted(input.values(), input.width),
                    (skip, relu_after_skip),
                    values,
                    scratch,
                );
            }
            Self::Filter(isa, weights) => dispatch!(*isa, |_simd| filter(input, weights, values)),
        }
    }
}

#[inline(always)]
fn filter(input: &Rows, weights: &Array2<f32>, output: &mut [f32]) {
    let taps = weights.as_slice().expect("owned matrices are row-major");
    for (step, sums) in output.chunks_exact_mut(input.width).enumerate() {
        sums.fill(0.0);
        let before = weights.nrows() / 2;
        let rows = input.values()[step.saturating_sub(before) * input.width..].chunks_exact(input.width);
        for (row, weights) in rows.zip(taps.chunks_exact(input.width).skip(before.saturating_sub(step))) {
            for ((sum, value), weight) in sums.iter_mut().zip(row).zip(weights) {
                *sum += value * weight;
            }
        }
    }
}

impl Network {
    /// `inputs` is the number of values in a row.
    pub fn new(blocks: Vec<Block>, inputs: usize) -> Result<Self> {
        ensure!(inputs > 0, "a network must have inputs");
        let (mut width, mut stride, mut reach) = (inputs, 1usize, 0);
        for block in &blocks {
            let (skipped, skip_stride, skip_reach) =
                block.shortcut.as_ref().map_or(Ok((width, 1, 0)), |one| one.measure(width))?;
            let expected = (skipped, stride * skip_stride);
            reach += skip_reach * stride;
            for layer in &block.layers {
                let (next, own_stride, own_reach) = layer.measure(width)?;
                (width, reach, stride) = (next, reach + own_reach * stride, stride * own_stride);
                ensure!(stride <= CHUNK, "a network's strides must multiply to at most {CHUNK}");
            }
            ensure!(
                matches!(block.layers.last(), Some(Layer::Convolution(..)))
                    && (!block.residual || expected == (width, stride)),
                "a block must end in a convolution, and be of the shape of what is added to it"
            );
        }
        Ok(Self { blocks, inputs, outputs: width, stride, reach: reach.next_multiple_of(stride) })
    }

    /// A row for every `stride` of `rows`.
    pub fn apply(&self, rows: Frames) -> Result<Array2<f32>> {
        rows.expect_dims(self.inputs)?;
        let mut result = zeros(rows.len().div_ceil(self.stride), self.outputs)?;
        let most = (CHUNK_REACHES * self.reach).clamp(LEAST_CHUNK, CHUNK);
        let chunk = result.nrows().div_ceil(rows.len().div_ceil(most).max(1)).max(1);
        let tasks = flat(&mut result).chunks_mut(chunk * self.outputs).enumerate();
        parallel::for_each(tasks, chunk * self.outputs * 4096, |(index, result)| {
            let (start, end) = (index * chunk * self.stride, (index + 1) * chunk * self.stride);
            let seen = start.saturating_sub(self.reach)..rows.len().min(end + self.reach);
            let skipped = (start - seen.start) / self.stride * self.outputs;
            SCRATCH.with_borrow_mut(|(buffers, scratch)| {
                buffers[0].reshape(seen.len(), self.inputs).copy_from_slice(rows.slice(seen).values());
                self.blocks.iter().for_each(|block| block.apply(buffers, scratch));
                result.copy_from_slice(&buffers[0].values()[skipped..][..result.len()]);
            });
            Ok(())
        })?;
        Ok(result)
    }
}

impl Block {
    /// The first of the rows is the input, and then the result.
    fn apply(&self, [input, skipped, inner, output]: &mut [Rows; 4], scratch: &mut Scratch) {
        if let Some(shortcut) = &self.shortcut {
            shortcut.apply(input, &[], false, skipped, scratch);
        }
        let skip = if self.shortcut.is_some() { skipped.values() } else { input.values() };
        for (index, layer) in self.layers.iter().enumerate() {
            let skip = if self.residual && index + 1 == self.layers.len() { skip } else { &[] };
            layer.apply(if index == 0 { input } else { inner }, skip, self.relu, output, scratch);
            swap(inner, output);
        }
        swap(input, inner);
    }
}
