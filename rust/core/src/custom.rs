//! Functions that the user supplies: a policy, and a rule for updating a table.

mod feature_rule;
mod span;
mod steps;

pub use feature_rule::{FeatureRuleHook, FeatureStep, Sight};
pub use span::Span;
pub use steps::{RuleStep, RuleSteps};

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::envs::{Column, WIDTH};
use crate::random::Rng;
use crate::simd::LANES;
use crate::values::Row;
use crate::{Error, Result};

/// They hold code, so a saved run leaves them out and is given them again.
#[derive(Clone, Default)]
pub struct Hooks {
    pub policy: Option<Arc<dyn PolicyHook>>,
    pub rule: Option<Arc<dyn RuleHook>>,
    pub feature_rule: Option<Arc<dyn FeatureRuleHook>>,
    /// Whether the rule must be told when an episode is left.
    pub hears_of_leaving: bool,
    /// Whether that may happen after any step, as in a user's loop: see `LastStep`.
    pub keeps_last_step: bool,
}

pub trait PolicyHook: Send + Sync {
    /// Writes a finite weight of at least 0 for each of `values`, not all of them 0. `counts` is
    /// as long as `values`, or empty where visits are not counted.
    fn weigh(&self, values: &[f64], counts: &[u64], step: u64, weights: &mut [f64]) -> Result<()>;

    /// Whether it runs without Python, so that runs gain by sharing a call.
    fn is_compiled(&self) -> bool {
        false
    }

    /// `weigh` for a group of runs. Returns `false` if any of them fails, and `weigh` then reports why.
    fn weigh_all(&self, _rows: &PolicyRows, _weights: &mut [f64]) -> bool {
        false
    }
}

/// What a policy is shown in some lanes of a group. Their weights lie as the values do.
pub struct PolicyRows<'a> {
    /// A bit for each lane.
    pub lanes: u64,
    pub actions: usize,
    /// For each eight lanes, a vector for each action.
    pub values: &'a [f64],
    /// A row for each of `lanes` in turn, or none.
    pub counts: &'a [u64],
    pub steps: &'a [u64],
}

impl PolicyRows<'_> {
    /// Where a lane's values lie.
    pub fn places(&self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.actions)
            .map(move |action| (lane / LANES * self.actions + action) * LANES + lane % LANES)
    }
}

/// Shows the hook only the allowed actions, so that it cannot pick another. `weights` comes zeroed.
pub fn weigh_allowed(
    hook: &dyn PolicyHook,
    row: Row,
    counts: &[u64],
    step: u64,
    weights: &mut [f64],
) -> Result<()> {
    if row.allows_all() {
        return hook.weigh(row.values(), counts, step, &mut weights[..row.actions]);
    }
    let values = Vec::from_iter(row.allowed_actions().map(|action| row.values()[action]));
    let counts =
        Vec::from_iter(row.allowed_actions().filter_map(|action| counts.get(action).copied()));
    let mut given = vec![0.0; values.len()];
    hook.weigh(&values, &counts, step, &mut given)?;
    row.allowed_actions().zip(given).for_each(|(action, weight)| weights[action] = weight);
    Ok(())
}

pub trait RuleHook: Send + Sync {
    /// Changes the cells in place, and may return a prediction error.
    fn update(&self, cells: &Cells, step: &RuleStep, rng: &mut Rng) -> Result<Option<f64>>;

    /// Whether it runs without Python, so that runs gain by sharing a call.
    fn is_compiled(&self) -> bool;

    /// `update` for each run of a group. Those that fail are added to `failures`.
    fn update_all(
        &self,
        steps: (&[&Cells], &RuleSteps<WIDTH>),
        rngs: &mut Column<Rng>,
        errors: &mut Column<f64>,
        failures: &mut Vec<(usize, Error)>,
    );
}

thread_local! {
    static LOG_ROW: Cell<usize> = const { Cell::new(0) };
}

/// Notes which row of a log this thread is replaying, for a rule that reads its other columns.
#[inline]
pub fn set_log_row(row: usize) {
    LOG_ROW.set(row);
}

#[inline]
pub fn log_row() -> usize {
    LOG_ROW.get()
}

/// Floats that user code writes to. It may keep a view of them, so they are shared and atomic.
#[derive(Serialize, Deserialize)]
#[serde(from = "Vec<f64>", into = "Vec<f64>")]
pub struct Cells(pub Arc<[AtomicU64]>);

impl Cells {
    #[inline]
    pub fn get(&self, position: usize) -> f64 {
        f64::from_bits(self.0[position].load(Relaxed))
    }

    #[inline]
    pub fn set(&self, position: usize, value: f64) {
        self.0[position].store(value.to_bits(), Relaxed);
    }

    /// A copy of the cells from this position on.
    pub fn tail(&self, first: usize) -> Vec<f64> {
        self.0[first..].iter().map(|cell| f64::from_bits(cell.load(Relaxed))).collect()
    }
}

impl Clone for Cells {
    fn clone(&self) -> Self {
        self.tail(0).into()
    }
}

impl From<Vec<f64>> for Cells {
    fn from(values: Vec<f64>) -> Self {
        Self(values.iter().map(|value| AtomicU64::new(value.to_bits())).collect())
    }
}

impl From<Cells> for Vec<f64> {
    fn from(cells: Cells) -> Self {
        cells.tail(0)
    }
}
