//! Neural networks: the speech gate's and the speaker networks, from the same layers.
//!
//! A layer reads and writes a row for each step of time. A row is columns, such as frequencies, of channels each.

mod convolution;
pub mod dense;
mod direct;
pub mod masked;
mod network;
pub mod speaker;
pub mod time_delay;
mod weights;
mod winograd;

use convolution::Finish;
pub use convolution::{Convolution, Shape};
pub use dense::Dense;
pub use network::{Block, Layer, Network};
pub use weights::Arithmetic;
