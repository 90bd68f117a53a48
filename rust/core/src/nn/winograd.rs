//! Winograd's F(4, 3) along time: four steps of a convolution with three taps, from six products in place of twelve.
//!
//! Rows are mixed into six, each of those is convolved along the row alone, and the results are mixed back.

use super::direct::{Direct, Padded};
use super::weights::{Arithmetic, Target};
use super::{Finish, Shape};
use crate::simd::{Buffer, dispatch};
use crate::{Frames, Isa, Result};

/// The polynomials are taken at 0, at these on both sides of it, and at infinity. The usual 1 and 2 lose more digits.
const A: f32 = 0.625;
const B: f32 = 1.5;
/// The groups of four steps that go through at once: a whole number of tiles, which stay in the second-level cache.
const GROUPS: usize = 12;

pub(super) struct Winograd {
    isa: Isa,
    products: Vec<Direct>,
}

/// Memory that is kept from call to call.
#[derive(Default)]
pub(super) struct Mixed {
    inputs: Buffer,
    products: Buffer,
    /// Never written.
    zeros: Buffer,
}

impl Winograd {
    pub fn suits(shape: &Shape) -> bool {
        // With one column to a product, mixing takes as long as it saves.
        shape.taps == [-1, 0, 1] && shape.stride == 1 && shape.margin > 0
    }

    pub fn new(
        isa: Isa,
        weights: Frames,
        bias: &[f32],
        shape: &Shape,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let taps: Vec<&[f32]> = weights.values().chunks_exact(weights.values().len() / 3).collect();
        let at =
            |x: f32, other: f32| [1.0, x, x * x].map(|power| power / (2.0 * x * x * (x * x - other * other)));
        let mixes =
            [[1.0 / (A * A * B * B), 0.0, 0.0], at(A, B), at(-A, B), at(B, A), at(-B, A), [0.0, 0.0, 1.0]];
        let products = mixes.iter().enumerate().map(|(index, mix)| {
            let mixed: Vec<f32> = (0..taps[0].len())
                .map(|i| mix[0] * taps[0][i] + mix[1] * taps[1][i] + mix[2] * taps[2][i])
                .collect();
            // These shares of the bias, by `unmix`, give each of the four steps all of it.
            let (even, odd) = (0.5 / (A * A), 0.5 / A);
            let share = [1.0 - 2.0 * even, even + odd, even - odd, 0.0, 0.0, 1.0 - A * A][index];
            let bias: Vec<f32> = bias.iter().map(|bias| share * bias).collect();
            let shape = Shape { taps: vec![0], ..shape.clone() };
            Direct::new(isa, Frames::trusted(&mixed, weights.dims()), &bias, shape, arithmetic)
        });
        Ok(Self { isa, products: products.collect::<Result<_>>()? })
    }

    /// Fills `target`, whose rows have `width` values, from `input`.
    pub fn apply(&self, input: Frames, target: Target, width: usize, mixed: &mut Mixed, padded: &mut Padded) {
        let zeros = &*mixed.zeros.reuse(input.dims().max(width));
        for (index, results) in target.values.chunks_mut(4 * GROUPS * width).enumerate() {
            let (first, groups) = (4 * GROUPS * index, results.len().div_ceil(4 * width));
            let (inputs, products) =
                (mixed.inputs.reuse(6 * groups * input.dims()), mixed.products.reuse(6 * groups * width));
            for group in 0..groups {
                let rows = std::array::from_fn(|i| match (first + 4 * group + i).checked_sub(1) {
                    Some(step) if step < input.len() => input.row(step),
                    _ => zeros,
                });
                let mut parts = inputs.chunks_exact_mut(input.dims()).skip(group).step_by(groups);
                let [a, b, c, d, e, f] = std::array::from_fn(|_| parts.next().expect("there are six"));
                dispatch!(self.isa, |_simd| mix(rows, a, b, c, d, e, f));
            }
            let parts =
                inputs.chunks_exact(groups * input.dims()).zip(products.chunks_exact_mut(groups * width));
            for (product, (rows, values)) in self.products.iter().zip(parts) {
                let target = Target { values, skip: &[], finish: Finish::new(false, false) };
                product.apply(Frames::trusted(rows, input.dims()), target, width, padded);
            }
            for (step, result) in results.chunks_exact_mut(width).enumerate() {
                let rows = std::array::from_fn(|i| &products[(i * groups + step / 4) * width..][..width]);
                let (skip, finish) = match target.skip.get((first + step) * width..) {
                    Some(skip) if !skip.is_empty() => (skip, target.finish),
                    _ => (zeros, Finish { after: f32::NEG_INFINITY, ..target.finish }),
                };
                dispatch!(self.isa, |_simd| unmix(step % 4, rows, skip, finish, result));
            }
        }
    }
}

/// The results are apart, so that the compiler knows that they do not overlap.
#[inline(always)]
fn mix(
    rows: [&[f32]; 6],
    zero: &mut [f32],
    plus_a: &mut [f32],
    minus_a: &mut [f32],
    plus_b: &mut [f32],
    minus_b: &mut [f32],
    infinity: &mut [f32],
) {
    let n = zero.len();
    let (r0, r1, r2) = (&rows[0][..n], &rows[1][..n], &rows[2][..n]);
    let (r3, r4, r5) = (&rows[3][..n], &rows[4][..n], &rows[5][..n]);
    let (plus_a, minus_a, plus_b) = (&mut plus_a[..n], &mut minus_a[..n], &mut plus_b[..n]);
    let (minus_b, infinity) = (&mut minus_b[..n], &mut infinity[..n]);
    for i in 0..n {
        zero[i] = A * A * B * B * r0[i] - (A * A + B * B) * r2[i] + r4[i];
        infinity[i] = A * A * B * B * r1[i] - (A * A + B * B) * r3[i] + r5[i];
        let (even, odd) = (r4[i] - B * B * r2[i], A * (r3[i] - B * B * r1[i]));
        (plus_a[i], minus_a[i]) = (even + odd, even - odd);
        let (even, odd) = (r4[i] - A * A * r2[i], B * (r3[i] - A * A * r1[i]));
        (plus_b[i], minus_b[i]) = (even + odd, even - odd);
    }
}

/// That `step` of the four, from their six products.
#[inline(always)]
fn unmix(step: usize, products: [&[f32]; 6], skip: &[f32], finish: Finish, result: &mut [f32]) {
    let n = result.len();
    let (plus_a, minus_a, plus_b) = (&products[1][..n], &products[2][..n], &products[3][..n]);
    let (minus_b, end, skip) = (&products[4][..n], &products[if step == 0 { 0 } else { 5 }][..n], &skip[..n]);
    let (a, b) = ([1.0, A, A * A, A * A * A][step], [1.0, B, B * B, B * B * B][step]);
    let (sign, of_end) = ([1.0, -1.0, 1.0, -1.0][step], [1.0, 0.0, 0.0, 1.0][step]);
    let at_least = |value: f32, least: f32| if value > least { value } else { least };
    for i in 0..n {
        let sum = a * (plus_a[i] + sign * minus_a[i]) + b * (plus_b[i] + sign * minus_b[i]) + of_end * end[i];
        result[i] = at_least(at_least(sum, finish.before) + skip[i], finish.after);
    }
}
