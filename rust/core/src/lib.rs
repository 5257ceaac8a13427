//! The engine of tdzero. It knows nothing of Python: descriptions come in, arrays go out.

pub mod bandit;
pub mod error;
pub mod job;
pub mod memory;
pub mod model;
pub mod plan;
pub mod random;
pub mod schedule;
pub mod simd;
pub mod window;

pub use error::{Error, Result};
