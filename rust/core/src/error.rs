//! What can go wrong in the engine.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The message names the cause and the fix.
    #[error("{0}")]
    Invalid(String),
    /// A request that does not fit in memory.
    #[error("{0}")]
    Memory(String),
    /// Learned values passed any plausible size.
    #[error("the learned values diverged")]
    Diverged,
    /// An episode outlasted the cap on its length.
    #[error("an episode did not end")]
    Endless,
    /// Another thread failed or was interrupted; its error is the one to report.
    #[error("stopped")]
    Stopped,
    /// An error from the caller's own code, or an interrupt, passed through unchanged.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// Returns `Error::Invalid` with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}
