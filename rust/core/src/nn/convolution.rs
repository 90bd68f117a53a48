//! A dense layer slid over time and along each row.

use super::direct::{Direct, Padded};
use super::weights::{Arithmetic, Target};
use super::winograd::{Mixed, Winograd};
use crate::error::ensure;
use crate::{Frames, Isa, Result};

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
pub(super) struct Finish {
    pub before: f32,
    pub after: f32,
}

impl Finish {
    pub fn new(relu: bool, relu_after_skip: bool) -> Self {
        let least = |relu| if relu { 0.0 } else { f32::NEG_INFINITY };
        Self { before: least(relu), after: least(relu_after_skip) }
    }
}

enum Method {
    Direct(Direct),
    Winograd(Winograd),
}

pub struct Convolution {
    method: Method,
    pub(super) shape: Shape,
    /// The values that one tap reads.
    run: usize,
    outputs: usize,
    /// Whether negative results become zero.
    relu: bool,
}

/// Memory that convolutions keep from call to call.
#[derive(Default)]
pub(super) struct Scratch(Mixed, Padded);

impl Convolution {
    /// `weights` has a column for each output, and the rows of one tap after those of another.
    pub fn new(
        isa: Isa,
        weights: Frames,
        bias: &[f32],
        shape: Shape,
        relu: bool,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let Shape { taps, stride, hop, margin } = &shape;
        ensure!(
            !weights.is_empty()
                && weights.len().is_multiple_of(taps.len())
                && taps.iter().all(|tap| tap.abs() <= 1024),
            "each tap must have as many inputs, and lie within 1024 steps"
        );
        ensure!(
            (1..=64).contains(stride) && (1..1 << 24).contains(hop) && *margin <= weights.len(),
            "the stride, hop or margin is wrong"
        );
        let method = if Winograd::suits(&shape) {
            Method::Winograd(Winograd::new(isa, weights, bias, &shape, arithmetic)?)
        } else {
            Method::Direct(Direct::new(isa, weights, bias, shape.clone(), arithmetic)?)
        };
        Ok(Self { method, run: weights.len() / taps.len(), outputs: weights.dims(), shape, relu })
    }

    /// The values in a row of the output, for `width` in one of the input; none if that is too few.
    pub(super) fn width(&self, width: usize) -> Option<usize> {
        Some(((width + 2 * self.shape.margin).checked_sub(self.run)? / self.shape.hop + 1) * self.outputs)
    }

    /// Fills `values` from `input`, whose rows must be wide enough. Unless `skip` is empty, it is added.
    pub(super) fn apply(
        &self,
        input: Frames,
        (skip, relu_after_skip): (&[f32], bool),
        values: &mut [f32],
        Scratch(mixed, padded): &mut Scratch,
    ) {
        let width = self.width(input.dims()).expect("checked when the network was made");
        let target = Target { values, skip, finish: Finish::new(self.relu, relu_after_skip) };
        match &self.method {
            Method::Direct(direct) => direct.apply(input, target, width, padded),
            Method::Winograd(winograd) => winograd.apply(input, target, width, mixed, padded),
        }
    }
}
