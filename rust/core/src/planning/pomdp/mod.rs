//! Discounted problems whose state is hidden, by point-based search between two bounds.
//!
//! The optimal value is convex in the belief, and scales with it, so beliefs need not sum to 1.
//! Every operation rounds its result outward by `Pomdp::rounding`. So both bounds are proofs at
//! every moment, whatever the search chooses to do.

mod blocks;
mod guesses;
mod lower;
mod model;
mod node;
mod search;
mod upper;

pub use guesses::Guesses;
pub use lower::AlphaVectors;
pub use model::{Pomdp, SparseRows};
pub use search::{Limits, Plan, Search};
