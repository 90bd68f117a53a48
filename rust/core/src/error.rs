//! What can go wrong in a kernel.

use std::fmt;

/// Why a kernel gave no result.
#[derive(Debug)]
pub enum Error {
    /// An argument has a wrong shape or value.
    Argument(String),
    /// The hook of [`crate::parallel::on_poll`] asked to stop, for this reason.
    Interrupted(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(message) => f.write_str(message),
            Self::Interrupted(reason) => write!(f, "interrupted: {reason}"),
        }
    }
}

impl std::error::Error for Error {}

/// Returns [`Error::Argument`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Argument(format!($($message)+))),
        }
    };
}
pub(crate) use ensure;

/// Checks that the option `name` lies in `range`, which NaN never does.
pub(crate) fn within<T: PartialOrd + fmt::Debug>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    ensure!(
        range.contains(&value),
        "{name} must be from {:?} to {:?}, not {value:?}",
        range.start(),
        range.end()
    );
    Ok(())
}
