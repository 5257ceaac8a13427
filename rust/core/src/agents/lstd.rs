//! Least-squares TD(λ): sums the equations `A w = b` that TD(λ) settles on, for Python to solve.

mod rows;

use serde::{Deserialize, Serialize};

use super::parts::{PolicyValues, PredictionSettings};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::simd::LANES;
use crate::values::{Point, Row, Snapshot, Terms, Values};
use rows::{Line, Waiting};

/// A smaller trace is dropped, so that a step costs what is eligible.
const NEGLIGIBLE: f64 = 1e-30;

#[derive(Deserialize)]
pub struct Settings {
    task: PredictionSettings,
    lam: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lstd<V> {
    task: PolicyValues<V>,
    lam: f64,
    traces: Vec<f64>,
    /// The weights whose trace is not 0, unless the features are dense.
    eligible: Vec<usize>,
    /// A row for each weight: that of `A`, then its entry of `b`, then zeros to fill a line.
    equations: Vec<Line>,
    #[serde(default)]
    waiting: Waiting,
    /// What one step adds to a row for each unit of trace, by position.
    #[serde(skip)]
    terms: Vec<(usize, f64)>,
    /// The same as a whole row, where they fill much of one.
    #[serde(skip)]
    gathered: Vec<f64>,
}

impl<V: Values> Agent<V> for Lstd<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        let weights = shape.rows * settings.task.columns(shape.actions);
        settings.task.bytes(shape) + 8.0 * ((weights + 4 + rows::STEPS) as f64).powi(2)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let task = PolicyValues::new(&settings.task, values, cx);
        let size = task.masks.rows() * task.columns;
        let (traces, equations) = (vec![0.0; size], vec![Line::default(); size * lines(size)]);
        Self {
            task,
            lam: settings.lam,
            traces,
            eligible: Vec::new(),
            equations,
            waiting: Waiting::default(),
            terms: Vec::new(),
            gathered: Vec::new(),
        }
    }

    fn begin(&mut self) {
        self.fade(0.0);
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let seen = self.task.weigh(&step, cx)?;
        self.fade(self.task.gamma * self.lam * seen.ratio);
        if self.task.masks.is_dense() {
            self.add_dense(&step, (seen.column, seen.weight), cx)?;
        } else {
            self.add_sparse(&step, (seen.column, seen.weight), cx)?;
        }
        Ok(seen.error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.task.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        let (old, new) = (self.traces.len(), rows * self.task.columns);
        self.task.grow(rows, value);
        if new == old {
            return;
        }
        std::mem::take(&mut self.waiting).add_to(&mut self.equations, 0, old);
        let mut grown = vec![Line::default(); new * lines(new)];
        for (from, to) in self.equations.chunks(lines(old)).zip(grown.chunks_mut(lines(new))) {
            to[..from.len()].copy_from_slice(from);
            // The entry of `b` stays last.
            to[new / LANES].0[new % LANES] = std::mem::take(&mut to[old / LANES].0[old % LANES]);
        }
        self.equations = grown;
        self.traces.resize(new, 0.0);
    }

    fn snapshot(&self) -> Snapshot {
        let size = self.traces.len();
        let mut equations = Vec::with_capacity(size * (size + 1));
        for (number, row) in self.equations.chunks(lines(size)).enumerate() {
            let mut row = row.to_vec();
            self.waiting.add_to(&mut row, number, size);
            equations.extend(row.iter().flat_map(|line| line.0).take(size + 1));
        }
        self.task.snapshot().with("equations", equations)
    }
}

/// The lines of a row of the equations, for so many weights.
fn lines(size: usize) -> usize {
    (size + 1).div_ceil(LANES)
}

impl<V: Values> Lstd<V> {
    fn fade(&mut self, factor: f64) {
        let faded =
            |trace: f64| if (factor * trace).abs() < NEGLIGIBLE { 0.0 } else { factor * trace };
        if self.task.masks.is_dense() {
            return self.traces.iter_mut().for_each(|trace| *trace = faded(*trace));
        }
        self.eligible.retain(|&weight| {
            self.traces[weight] = faded(self.traces[weight]);
            self.traces[weight] != 0.0
        });
    }

    /// `weight` is the importance ratio of the step, which starts from `column`.
    fn add_dense(
        &mut self,
        step: &Step<V::Point>,
        (column, weight): (usize, f64),
        cx: &mut Context<V>,
    ) -> Result<()> {
        let Self { task, traces, equations, waiting, gathered, .. } = self;
        let (size, columns, gamma) = (traces.len(), task.columns, task.gamma);
        let add = |sums: &mut [f64], point: &V::Point, scale: f64| {
            let Terms::Dense(features) = point.terms() else { unreachable!("they are dense") };
            // With no step to take, the loop runs on vectors.
            if columns == 1 {
                return sums.iter_mut().zip(features).for_each(|(sum, x)| *sum += scale * x);
            }
            sums.iter_mut().step_by(columns).zip(features).for_each(|(sum, x)| *sum += scale * x);
        };
        gathered.clear();
        gathered.resize(lines(size) * LANES, 0.0);
        add(&mut traces[column..], step.point, weight);
        add(&mut gathered[column..size], step.point, 1.0);
        if let Some(next) = step.next {
            for (column, share) in task.shares(next, cx)?.iter().enumerate() {
                add(&mut gathered[column..size], next, -gamma * share);
            }
        }
        gathered[size] = step.reward;
        waiting.push(traces, gathered, equations);
        Ok(())
    }

    fn add_sparse(
        &mut self,
        step: &Step<V::Point>,
        (column, weight): (usize, f64),
        cx: &mut Context<V>,
    ) -> Result<()> {
        let Self { task, traces, eligible, equations, waiting, terms, gathered, .. } = self;
        let (size, columns, gamma) = (traces.len(), task.columns, task.gamma);
        terms.clear();
        step.point.terms().for_each_weight(column, columns, |at, x| terms.push((at, x)));
        for &(at, x) in terms.iter().filter(|(_, x)| weight * x != 0.0) {
            if traces[at] == 0.0 {
                eligible.push(at);
            }
            traces[at] += weight * x;
        }
        if let Some(next) = step.next {
            for (column, share) in
                task.shares(next, cx)?.iter().enumerate().filter(|(_, share)| **share > 0.0)
            {
                let add = |at, x| terms.push((at, -gamma * share * x));
                next.terms().for_each_weight(column, columns, add);
            }
        }
        terms.push((size, step.reward));
        if 8 * terms.len() > size {
            gathered.clear();
            gathered.resize(lines(size) * LANES, 0.0);
            terms.iter().for_each(|&(position, term)| gathered[position] += term);
            waiting.push(traces, gathered, equations);
            return Ok(());
        }
        for &at in eligible.iter() {
            let row = &mut equations[at * lines(size)..][..lines(size)];
            for &(position, term) in terms.iter() {
                row[position / LANES].0[position % LANES] += traces[at] * term;
            }
        }
        Ok(())
    }
}
