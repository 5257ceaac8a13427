//! A policy that is given, not learned.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::group::Layout;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Argmax, Point, Row, Traced, Values};

const UNIFORM: Policy = Policy::EpsilonGreedy { epsilon: Schedule::Constant(1.0) };

#[derive(Deserialize)]
pub enum Spec {
    Uniform,
    /// A row of probabilities for each finite state.
    Probabilities(Arc<[f64]>),
    /// A rule on values that are linear in the agent's own features.
    Rule {
        policy: Policy,
        weights: Vec<f64>,
    },
}

impl Spec {
    pub fn is_uniform(&self) -> bool {
        matches!(self, Self::Uniform)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FixedPolicy {
    #[serde(rename = "chances")]
    probabilities: Arc<[f64]>,
    rule: Option<(Policy, Traced)>,
    #[serde(rename = "actions", alias = "equal")]
    uniform: UniformRow,
}

/// A row of equal values. Only its length is saved.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "SavedRow", into = "usize")]
struct UniformRow {
    values: Vec<f64>,
    argmax: Argmax,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SavedRow {
    Length(usize),
    /// As format 1 has it.
    Values(Vec<f64>),
}

impl From<SavedRow> for UniformRow {
    fn from(saved: SavedRow) -> Self {
        let values = match saved {
            SavedRow::Length(length) => vec![1.0; length],
            SavedRow::Values(values) => values,
        };
        Self { argmax: Argmax::of(&values, &[]), values }
    }
}

impl From<UniformRow> for usize {
    fn from(row: UniformRow) -> Self {
        row.values.len()
    }
}

impl FixedPolicy {
    pub fn new(spec: &Spec, like: &impl Values, actions: usize) -> Self {
        let row = SavedRow::Length(actions).into();
        let uniform = Self { probabilities: Arc::default(), rule: None, uniform: row };
        match spec {
            Spec::Uniform => uniform,
            Spec::Probabilities(probabilities) => {
                Self { probabilities: probabilities.clone(), ..uniform }
            }
            Spec::Rule { policy, weights } => {
                let values = Traced::new(like, actions, |row, a| weights[row * actions + a]);
                Self { rule: Some((*policy, values)), ..uniform }
            }
        }
    }

    /// How it picks from its rows.
    pub fn rule(&self) -> Policy {
        match &self.rule {
            Some((policy, _)) => *policy,
            None if self.probabilities.is_empty() => UNIFORM,
            None => Policy::Proportional,
        }
    }

    /// Its rows on a table, unless it is uniform.
    pub fn table(&self) -> Option<(&[f64], Layout)> {
        let actions = self.uniform.values.len();
        match &self.rule {
            Some((_, values)) => Some((values.cells(), Layout::traced(actions))),
            None if self.probabilities.is_empty() => None,
            None => Some((&self.probabilities, Layout::packed(actions))),
        }
    }

    /// Which of its three forms it has, if a group can follow it on so many states.
    pub fn group_form(&self, states: usize) -> Option<usize> {
        let Some((table, layout)) = self.table() else { return Some(0) };
        let is_stateless =
            !matches!(self.rule(), Policy::Ucb { .. } | Policy::Custom | Policy::FirstBest);
        (is_stateless && table.len() == states * layout.row_length()).then_some(layout.spacing)
    }

    #[inline(always)]
    pub fn uniform_choice<'a>(&'a self, allowed: &'a [bool]) -> (&'a Policy, Row<'a>) {
        (&UNIFORM, Row::new(&self.uniform.values, allowed, &self.uniform.argmax))
    }

    #[inline(always)]
    pub fn choice<'a>(
        &'a mut self,
        point: &impl Point,
        allowed: &'a [bool],
    ) -> (&'a Policy, Row<'a>) {
        if self.rule.is_none() && self.probabilities.is_empty() {
            return self.uniform_choice(allowed);
        }
        if let Some((policy, values)) = &mut self.rule {
            return (policy, values.row(point, self.uniform.values.len(), allowed));
        }
        let first = point.index() * self.uniform.values.len();
        let probabilities = self.probabilities.get(first..first + self.uniform.values.len());
        (
            &Policy::Proportional,
            Row::new(probabilities.unwrap_or(&self.uniform.values), allowed, &self.uniform.argmax),
        )
    }
}
