//! Neural networks that are local in time: the speech gate's and the speaker network, from the same layers.
//!
//! A layer reads and writes a row for each step of time. A row is columns, such as frequencies, of channels each.

mod convolution;
pub mod dense;
mod network;
pub mod speaker;
pub mod time_delay;

pub use convolution::{Convolution, Finish, Shape};
pub use dense::Dense;
pub use network::{Block, Layer, Network};
