//! What the speech gate's time-delay network reads.

use ndarray::Array2;

use crate::dsp::running_max;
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
