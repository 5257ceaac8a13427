//! A user's rule for updating weights on features.

use super::Cells;
use crate::Result;
use crate::random::Rng;

/// One end of a step. After an ending, the next state's numbers are all 0.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub state: usize,
    pub action: usize,
    /// The features, in a row for each action if they depend on that.
    pub x: &'a [f64],
    /// The places in a row where `x` may not be 0, each once.
    pub active: &'a [u32],
    /// The value of each action, which is -inf where it is masked.
    pub values: &'a [f64],
}

/// What a rule on features is told.
pub struct FeatureStep<'a> {
    pub here: Sight<'a>,
    pub next: Sight<'a>,
    /// The length of a row of `x`.
    pub width: usize,
    /// Where the rule's own memory begins among the cells. The weights begin at 0.
    pub memory: usize,
    pub terminated: bool,
    pub truncated: bool,
    pub time: u64,
    pub reward: f64,
    pub alpha: f64,
    pub gamma: f64,
}

pub trait FeatureRuleHook: Send + Sync {
    /// Changes the cells in place, and may return a prediction error.
    fn update(&self, cells: &Cells, step: &FeatureStep, rng: &mut Rng) -> Result<Option<f64>>;
}

impl Cells {
    /// The cells as plain numbers, which vector instructions can load.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn floats(&self) -> &[f64] {
        // SAFETY: an `AtomicU64` has the layout of an `f64`. A rule writes to its run's cells only
        // inside `update`, across which no caller keeps this slice.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}
