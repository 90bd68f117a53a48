//! The densely connected time-delay blocks of CAM++, whose layers are masked by what they hear of the whole input.

use std::cell::RefCell;
use std::sync::Arc;

use ndarray::Array2;

use super::convolution::Scratch;
use super::{Convolution, Dense};
use crate::error::ensure;
use crate::frames::{check_values, flat, zeros};
use crate::simd::{Buffer, dispatch};
use crate::{Error, Frames, Isa, Result, parallel};

/// A batch norm, a rectifier and then a convolution.
pub struct Normed {
    pub scale: Vec<f32>,
    pub offset: Vec<f32>,
    pub convolution: Arc<Convolution>,
}

/// Adds `local` of `bottleneck` of all the values so far to them, times a mask between 0 and 1.
pub struct MaskedLayer {
    pub bottleneck: Normed,
    pub local: Arc<Convolution>,
    /// From the bottleneck's mean over all steps plus that over one segment, rectified and then to the mask's logits.
    pub squeeze: Arc<Dense>,
    pub excite: Arc<Dense>,
}

pub struct MaskedBlock {
    isa: Isa,
    layers: Vec<MaskedLayer>,
    /// From all the values to the block's result.
    transit: Normed,
    /// The steps that share a mask.
    segment: usize,
    outputs: usize,
}

thread_local! {
    static SCRATCH: RefCell<([Buffer; 4], Scratch)> = RefCell::default();
}

/// The values in a row of its output, if it keeps the steps and takes rows of `width`.
fn width_after(layer: &Convolution, width: usize) -> Option<usize> {
    layer.width(width).filter(|_| layer.shape.stride == 1)
}

impl Normed {
    fn outputs(&self) -> Option<usize> {
        check_values("scale", &self.scale).and(check_values("offset", &self.offset)).ok()?;
        width_after(&self.convolution, self.scale.len()).filter(|_| self.scale.len() == self.offset.len())
    }

    /// It reads the first values of each of `rows`.
    fn apply(&self, isa: Isa, rows: Frames, results: &mut [f32], normed: &mut Buffer, scratch: &mut Scratch) {
        let normed = normed.reuse(rows.len() * self.scale.len());
        dispatch!(isa, |_simd| {
            for (normed, row) in normed.chunks_exact_mut(self.scale.len()).zip(rows.rows()) {
                for ((to, from), (scale, offset)) in
                    normed.iter_mut().zip(row).zip(self.scale.iter().zip(&self.offset))
                {
                    let value = from * scale + offset;
                    *to = if value > 0.0 { value } else { 0.0 };
                }
            }
        });
        self.convolution.apply(Frames::trusted(normed, self.scale.len()), (&[], false), results, scratch);
    }
}

impl MaskedLayer {
    /// The values that it adds to rows of `width`, if its parts fit.
    fn growth(&self, width: usize) -> Option<usize> {
        let narrow = self.bottleneck.outputs()?;
        let sizes =
            (self.bottleneck.scale.len(), self.squeeze.inputs, self.excite.inputs, self.excite.outputs);
        width_after(&self.local, narrow)
            .filter(|&added| sizes == (width, narrow, self.squeeze.outputs, added))
    }

    /// A row for each `segment` steps of the bottleneck.
    fn masks(&self, isa: Isa, narrow: Frames, segment: usize) -> Result<Array2<f32>> {
        let (mut context, mut overall) =
            (zeros(narrow.len().div_ceil(segment), narrow.dims())?, vec![0.0; narrow.dims()]);
        dispatch!(isa, |_simd| {
            for (mean, steps) in
                flat(&mut context).chunks_exact_mut(narrow.dims()).zip(narrow.chunks(segment))
            {
                for row in steps.rows() {
                    mean.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
                for (overall, mean) in overall.iter_mut().zip(mean) {
                    (*overall, *mean) = (*overall + *mean / narrow.len() as f32, *mean / steps.len() as f32);
                }
            }
        });
        context += &ndarray::aview1(&overall);
        let mut squeezed = self.squeeze.apply(Frames::trusted(flat(&mut context), narrow.dims()), true)?;
        let logits = self.excite.apply(Frames::trusted(flat(&mut squeezed), self.excite.inputs), false)?;
        Ok(logits.mapv_into(|logit| 1.0 / (1.0 + (-logit).exp())))
    }
}

impl MaskedBlock {
    pub fn new(isa: Isa, layers: Vec<MaskedLayer>, transit: Normed, segment: usize) -> Result<Self> {
        ensure!(!layers.is_empty() && segment > 0, "a block must have a layer, and a segment a step");
        let inputs = layers[0].bottleneck.scale.len();
        let width = layers.iter().try_fold(inputs, |width, layer| Some(width + layer.growth(width)?));
        let outputs = transit.outputs().filter(|_| width == Some(transit.scale.len()));
        let outputs =
            outputs.ok_or_else(|| Error::Argument("the block's layers do not fit together".into()))?;
        Ok(Self { isa, layers, transit, segment, outputs })
    }

    pub fn apply(&self, rows: Frames) -> Result<Array2<f32>> {
        rows.expect_dims(self.layers[0].bottleneck.scale.len())?;
        let (mut result, widest) = (zeros(rows.len(), self.outputs)?, self.transit.scale.len());
        // Taken out, since Python may call in again while it is asked whether to go on.
        let (mut buffers, mut scratch) = SCRATCH.take();
        let [all, normed, narrow, added] = &mut buffers;
        let all = all.reuse(rows.len() * widest);
        for (to, from) in all.chunks_exact_mut(widest).zip(rows.rows()) {
            to[..from.len()].copy_from_slice(from);
        }
        for layer in &self.layers {
            let (width, growth) = (layer.bottleneck.scale.len(), layer.excite.outputs);
            let (narrow, added) =
                (narrow.reuse(rows.len() * layer.squeeze.inputs), added.reuse(rows.len() * growth));
            layer.bottleneck.apply(self.isa, Frames::trusted(all, widest), narrow, normed, &mut scratch);
            let narrow = Frames::trusted(narrow, layer.squeeze.inputs);
            layer.local.apply(narrow, (&[], false), added, &mut scratch);
            let mut masks = layer.masks(self.isa, narrow, self.segment)?;
            let masks = Frames::trusted(flat(&mut masks), growth);
            for (step, (row, added)) in
                all.chunks_exact_mut(widest).zip(added.chunks_exact(growth)).enumerate()
            {
                for ((to, value), mask) in
                    row[width..].iter_mut().zip(added).zip(masks.row(step / self.segment))
                {
                    *to = value * mask;
                }
            }
            parallel::poll()?;
        }
        self.transit.apply(self.isa, Frames::trusted(all, widest), flat(&mut result), normed, &mut scratch);
        SCRATCH.set((buffers, scratch));
        Ok(result)
    }
}
