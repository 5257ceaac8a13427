//! What a solver is asked for, and what it returns.

use std::sync::OnceLock;

use serde::Deserialize;

use super::history::History;
use super::process::Process;
use crate::job::Job;
use crate::models::Names;
use crate::{Error, Result, require};

/// The default tolerance, as a share of the scale of a value.
pub const RELATIVE_TOLERANCE: f64 = 1e-10;
/// Where rounding forbids the default tolerance, it widens up to this share.
const WIDEST_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Auto,
    #[serde(alias = "iterative")]
    ValueIteration,
    ModifiedPolicyIteration,
    PolicyIteration,
    /// Policy iteration that always factorises.
    Direct,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Settings {
    pub gamma: f64,
    pub horizon: Option<usize>,
    pub average: bool,
    pub minimize: bool,
    pub method: Method,
    pub tol: Option<f64>,
    pub max_iterations: u64,
    /// Whether to keep the values of every backup.
    #[serde(default)]
    pub history: bool,
    /// Whether running out of iterations gives an `unfinished` solution, and not an error.
    #[serde(skip)]
    pub(super) keeps_unfinished: bool,
    /// In a search for a correction, an error that is small enough whatever the values.
    #[serde(skip)]
    pub(super) enough: Option<f64>,
    /// Whether the rewards are the chances of arriving at a goal, and so only endings pay.
    #[serde(skip)]
    pub(super) is_reach: bool,
    /// Whether a fixed policy is being evaluated.
    #[serde(skip)]
    pub(super) is_evaluation: bool,
}

/// With a horizon, `values` and `choices` hold a row of states for each step, and `values` one more.
#[derive(Default)]
pub struct Solution {
    pub values: Vec<f64>,
    /// An action for each state, and 0 for a terminal one. Within this module, which of the
    /// state's pairs it takes.
    pub choices: Vec<u32>,
    pub bound: f64,
    pub gain: Option<f64>,
    /// Each state's gain, where those may differ. `gain` is then their mean over the start.
    pub gains: Vec<f64>,
    pub iterations: u64,
    /// Whether iterations ran out, or the job was stopped, before the bound met the tolerance. The
    /// bound holds all the same.
    pub unfinished: bool,
    pub history: History,
}

impl Solution {
    pub(super) fn zeros(states: usize) -> Self {
        Self { values: vec![0.0; states], choices: vec![0; states], ..Self::default() }
    }

    /// The values, and each row of the history.
    pub(super) fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let states = self.values.len().max(1);
        self.values.chunks_mut(states).chain(self.history.values.chunks_mut(states))
    }
}

/// One call of a solver, with the labels for its errors and the job for its progress.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: Settings,
    /// The values after the last step of a horizon.
    pub last: Option<&'a [f64]>,
    /// Finite values to start from.
    pub init: Option<&'a [f64]>,
    /// By state: whether it is a goal, if the chance of arriving is wanted and not the rewards.
    pub goals: Option<&'a [bool]>,
    /// Where a search that is stopped leaves its values.
    pub so_far: Option<&'a OnceLock<Solution>>,
    pub names: &'a dyn Names,
    pub job: &'a Job<'a>,
}

/// `None` in place of a refusal, for a search that the caller can do without.
pub fn unless_invalid<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Invalid(_)) => Ok(None),
        other => other.map(Some),
    }
}

impl<'a> Task<'a> {
    pub fn new(settings: Settings, names: &'a dyn Names, job: &'a Job<'a>) -> Self {
        Self { settings, last: None, init: None, goals: None, so_far: None, names, job }
    }

    /// For a search of other values than those that the user's start and history are about.
    pub(super) fn afresh(self) -> Self {
        let settings = Settings { history: false, ..self.settings };
        Self { settings, init: None, so_far: None, ..self }
    }

    /// Solves to a share of the tolerance, or by default where that is refused: the share may be
    /// past proving where the whole is not. The caller checks the bound of the whole.
    pub(super) fn within_share(
        self,
        share: f64,
        solve: impl Fn(Self) -> Result<Solution>,
    ) -> Result<Solution> {
        let within = |tol| solve(Self { settings: Settings { tol, ..self.settings }, ..self });
        let first = self.settings.tol.map(|tol| unless_invalid(within(Some(share * tol))));
        first.transpose()?.flatten().map_or_else(|| within(None), Ok)
    }

    /// For a secondary search, which the user's method and tolerance are not meant for.
    pub(super) fn auxiliary(self) -> Self {
        let (method, max_iterations) = (Method::Auto, self.settings.max_iterations.max(10_000));
        let settings = Settings {
            method,
            max_iterations,
            tol: None,
            keeps_unfinished: false,
            ..self.settings
        };
        Self { settings, ..self }.afresh()
    }
}

impl Settings {
    /// Refuses another backup after so many.
    pub(super) fn check_iterations(&self, done: u64) -> Result<()> {
        require!(done < self.max_iterations, "{}", self.out_of_iterations());
        Ok(())
    }

    pub fn out_of_iterations(&self) -> String {
        format!(
            "no bound within the tolerance after max_iterations={}: raise it{}",
            self.max_iterations,
            if self.method == Method::Auto { "" } else { ", or use method='auto'" }
        )
    }

    /// Whether a search that has made so many backups should return what it has.
    pub(super) fn is_spent(&self, done: u64) -> bool {
        self.keeps_unfinished && done >= self.max_iterations
    }

    /// Whether going on for ever at no reward is as good as ending: it avoids a goal too.
    pub(super) fn may_stay(&self) -> bool {
        self.is_reach && self.minimize
    }

    /// Whether the model may be split and renumbered. A history is of the whole.
    pub(super) fn may_reorder(&self, process: &Process) -> bool {
        self.method == Method::Auto && !self.history && !process.is_shared()
    }

    pub(super) fn is_episodic(&self) -> bool {
        self.gamma == 1.0 && !self.average
    }

    /// The tolerance for values of this `size`, if rounding lets `reachable` be proved.
    pub(super) fn tolerance(&self, process: &Process, size: f64, reachable: f64) -> f64 {
        // Rewards that cancel within a step add to the scale, though not to the values.
        let widest = WIDEST_TOLERANCE * size.max(process.traits.cancelled);
        let default = || reachable.clamp(RELATIVE_TOLERANCE * size, widest);
        self.tol.unwrap_or_else(|| default().max(self.enough.unwrap_or(0.0)))
    }

    /// The refusal of a tolerance that rounding forbids.
    pub(super) fn unprovable(&self, reachable: f64) -> Error {
        let wanted = self.tol.map_or("a useful bound".into(), |tol| format!("tol={tol:e}"));
        // One digit, rounded up.
        let unit = 10f64.powf(reachable.log10().floor());
        let reachable = (reachable / unit).ceil() * unit;
        Error::Invalid(format!(
            "cannot prove {wanted}, because rounding alone may be larger: use tol={reachable:.0e}"
        ))
    }
}
