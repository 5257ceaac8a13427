//! A user's rule for updating weights on features.

use super::{Cells, Span};
use crate::Result;
use crate::random::Rng;

/// One end of a step. After an ending, the next state's numbers are all 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sight<'a> {
    pub state: usize,
    pub action: usize,
    /// The features, in a row for each action if they depend on that.
    pub x: Span<'a, f64>,
    /// The places in a row where `x` may not be 0, each once.
    pub active: Span<'a, u32>,
    /// The value of each action, which is -inf where it is masked.
    pub values: Span<'a, f64>,
}

/// What a rule on features is told. Compiled code reads it in place, a word for each field.
#[repr(C)]
pub struct FeatureStep<'a> {
    pub here: Sight<'a>,
    pub next: Sight<'a>,
    /// The length of a row of `x`.
    pub width: usize,
    /// Where the rule's own memory begins among the cells. The weights begin at 0.
    pub memory: usize,
    pub terminated: u64,
    pub truncated: u64,
    pub time: u64,
    pub reward: f64,
    pub alpha: f64,
    pub gamma: f64,
}

pub trait FeatureRuleHook: Send + Sync {
    /// Changes the cells in place, and returns a prediction error, or NaN for none.
    fn update(&self, cells: &Cells, step: &FeatureStep, rng: &mut Rng) -> Result<f64>;
}

impl Cells {
    /// The cells as plain numbers, which vector instructions can load.
    ///
    /// # Safety
    /// Nothing may write to the cells while the slice lives: neither `set` nor a rule.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub unsafe fn floats(&self) -> &[f64] {
        // SAFETY: an `AtomicU64` has the layout of an `f64`, and the caller keeps writers away.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}
