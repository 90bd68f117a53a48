//! Features of framed audio.
//!
//! Consecutive frames lie across the lanes of a vector, so the FFT, filter bank and Levinson's recursion are
//! scalar algorithms with no shuffles, and a frame's result does not depend on its neighbours.

mod deltas;
mod extractor;
mod fft;
mod framing;
mod lpc;
mod mel;
mod noise;
mod running;
mod shaper;

pub use deltas::deltas;
pub use extractor::{Extractor, Feature};
pub use framing::{Framing, Window};
pub use mel::{MelOptions, MelStyle};
pub use noise::NoiseAnalyser;
pub use running::{remove_local_mean, running_max};
