//! A residual time-delay network over log-mel frames, as the speech gate has.

use std::sync::Arc;

use ndarray::Array2;

use crate::dense::Dense;
use crate::dsp::running_max;
use crate::error::ensure;
use crate::frames::{flat, zeros};
use crate::{Frames, Result};

const PEAK_FRAMES: usize = 50;
/// In nepers of power: 61 dB.
const RANGE: f32 = 14.0;
const LARGEST_MOVE: f32 = 4.0;
/// A step covers two frames, and also reads the one on either side.
const STEP_FRAMES: usize = 4;

/// A row for every two frames of log-mel `bands`, that does not depend on their level.
///
/// Each frame is measured against the loudest band of the last fifty, and says how that peak moved.
pub fn inputs(bands: Frames) -> Result<Array2<f32>> {
    let mut peaks: Vec<f32> = bands.rows().map(|row| row.iter().copied().fold(f32::MIN, f32::max)).collect();
    running_max(&mut peaks, 0, PEAK_FRAMES);
    let mut result = zeros(bands.len().div_ceil(2), STEP_FRAMES * (bands.dims() + 1))?;
    for (slot, out) in flat(&mut result).chunks_exact_mut(bands.dims() + 1).enumerate() {
        let t = (2 * (slot / STEP_FRAMES) + slot % STEP_FRAMES).clamp(1, bands.len()) - 1;
        for (out, band) in out.iter_mut().zip(bands.row(t)) {
            *out = (band - peaks[t]).max(-RANGE) * (4.0 / RANGE) + 2.0;
        }
        out[bands.dims()] = (peaks[t] - peaks[t.saturating_sub(1)]).clamp(-LARGEST_MOVE, LARGEST_MOVE);
    }
    Ok(result)
}

/// A rectified layer, then rectified layers that each add to the sum so far, then a linear one.
pub struct Network {
    layers: Vec<Arc<Dense>>,
    /// For each middle layer, the steps that it reads side by side, relative to its own. Those outside are zero.
    taps: Vec<Vec<isize>>,
}

impl Network {
    pub fn new(layers: Vec<Arc<Dense>>, taps: Vec<Vec<isize>>) -> Result<Self> {
        ensure!(layers.len() == taps.len() + 2, "each layer but the first and the last must have taps");
        let width = layers[0].shape().1;
        ensure!(
            layers[1..].iter().zip(&taps).all(|(layer, taps)| layer.shape() == (taps.len() * width, width))
                && layers[taps.len() + 1].shape().0 == width,
            "the layers must each take {width} inputs for a tap, and all but the last give as many"
        );
        Ok(Self { layers, taps })
    }

    pub fn apply(&self, inputs: Frames) -> Result<Array2<f32>> {
        let mut hidden = self.layers[0].apply(inputs, true)?;
        let (width, mut spliced) = (hidden.ncols(), vec![]);
        for (layer, taps) in self.layers[1..].iter().zip(&self.taps) {
            let steps = Frames::trusted(flat(&mut hidden), width);
            spliced.clear();
            spliced.reserve(taps.len() * steps.values().len());
            for step in 0..steps.len() {
                for &tap in taps {
                    match step.checked_add_signed(tap).filter(|&read| read < steps.len()) {
                        Some(read) => spliced.extend_from_slice(steps.row(read)),
                        None => spliced.resize(spliced.len() + width, 0.0),
                    }
                }
            }
            hidden += &layer.apply(Frames::trusted(&spliced, taps.len() * width), true)?;
        }
        self.layers[self.taps.len() + 1].apply(Frames::trusted(flat(&mut hidden), width), false)
    }
}
