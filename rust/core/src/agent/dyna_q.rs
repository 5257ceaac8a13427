//! Dyna-Q: after each step of Q-learning, more of them on steps drawn from a learned model.
//! Dyna-Q+ adds a bonus for the time since a pair was last tried.

use serde::{Deserialize, Serialize};

use super::parts::{Control, Experience};
use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::policy::Policy;
use crate::random::below;
use crate::value::{Point, Row, Snapshot, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    planning_steps: u64,
    kappa: f64,
    memory: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DynaQ<V> {
    settings: Settings,
    q: V,
    model: Vec<Experience>,
    /// The states acted in, each with the number of its actions that planning may draw.
    seen: Vec<(u32, u32)>,
    /// Where each state stands in `seen`.
    places: Vec<Option<u32>>,
    /// A row for each state, which starts with those actions.
    drawable: Vec<u32>,
    /// The step at which each pair was last tried.
    last_tried: Vec<u64>,
}

impl<V: Values> Agent<V> for DynaQ<V> {
    type Settings = Settings;
    const STABLE_ON_TABLES: bool = true;
    const TAKES_FEATURES: bool = false;

    fn new(settings: &Settings, q: V, cx: &mut Context<V>) -> Self {
        let (states, pairs) = (q.rows(), q.rows() * cx.actions);
        Self {
            settings: settings.clone(),
            q,
            model: Vec::from_iter((0..pairs).map(|pair| Experience::untried(pair / cx.actions))),
            seen: Vec::new(),
            places: vec![None; states],
            drawable: vec![0; pairs],
            last_tried: vec![0; pairs],
        }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.control.policy, self.q.row(point))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        self.remember(&step, cx);
        let Self { settings: Settings { control, planning_steps, kappa, .. }, q, .. } = self;
        let target = step.reward + control.gamma * step.next.map_or(0.0, |next| q.max(next));
        let error = control.pull(q, (step.point, step.action), target, cx);
        let mut rng = cx.learning_rng.clone();
        for _ in 0..*planning_steps {
            let (state, choices) = self.seen[below(&mut rng, self.seen.len())];
            let first = state as usize * cx.actions;
            let action = self.drawable[first + below(&mut rng, choices as usize)] as usize;
            let mut target = self.model[first + action].sample(&mut rng).target(control.gamma, q);
            if *kappa > 0.0 {
                target +=
                    *kappa * ((cx.clock.steps - self.last_tried[first + action]) as f64).sqrt();
            }
            control.pull(q, (&Point::of_row(state as usize), action), target, cx);
        }
        cx.learning_rng = rng;
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }
}

impl<V: Values> DynaQ<V> {
    fn remember(&mut self, step: &Step<V::Point>, cx: &Context<V>) {
        let (state, first) = (step.point.index(), step.point.index() * cx.actions);
        if self.model[first + step.action].total == 0.0 {
            let place = *self.places[state].get_or_insert_with(|| {
                self.seen.push((state as u32, 0));
                self.seen.len() as u32 - 1
            });
            let (choices, row) = (&mut self.seen[place as usize].1, self.q.row(step.point));
            // Dyna-Q+ also plans with the actions that it has never tried.
            let untried =
                row.allowed_actions().filter(|_| self.settings.kappa > 0.0 && *choices == 0);
            let mut added = Vec::from_iter(untried);
            if added.is_empty()
                && !self.drawable[first..][..*choices as usize].contains(&(step.action as u32))
            {
                added.push(step.action);
            }
            for action in added {
                self.drawable[first + *choices as usize] = action as u32;
                *choices += 1;
            }
        }
        self.model[first + step.action].record(step, self.settings.memory);
        self.last_tried[first + step.action] = cx.clock.steps;
    }
}
