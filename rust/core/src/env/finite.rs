//! Sampling a finite model.

use std::sync::Arc;

use rand_core::Rng as _;

use super::alias::{self, Arrival, Builder, Column};
use super::{Env, Outcome, State, Timer};
use crate::model::{self, Model};
use crate::random::Rng;
use crate::{Result, memory, require, saving};

/// A model laid out for drawing from. Copies share the memory.
#[derive(Clone)]
pub struct Sampler {
    states: usize,
    actions: usize,
    layout: Layout,
    /// The alias tables of the pairs, in order.
    columns: Arc<[Column]>,
    start: Arc<[Column]>,
    /// Empty where every state that can be acted in allows every action.
    allowed: Arc<[bool]>,
}

/// Where a pair's columns are. Each step down costs a draw or a load on every step of a run.
#[derive(Clone)]
#[repr(u8)]
enum Layout {
    /// One sure outcome for each pair.
    Sure,
    /// The same number for each pair.
    Even(usize),
    /// Between these offsets, where padding to one width would waste too much.
    Ragged(Arc<[usize]>),
}

impl Sampler {
    pub fn new(model: &Model) -> Result<Self> {
        let (states, actions) = (model.states(), model.actions());
        let pairs = || (0..states).flat_map(|state| model.pairs(state).map(move |p| (state, p)));
        let widths = || pairs().map(|(_, pair)| model.outcomes(pair).len());
        let (widest, outcomes) = widths().fold((1, 0), |(most, sum), n| (n.max(most), sum + n));
        let slots = states as f64 * actions as f64;
        let even = widest == 1 || slots * widest as f64 <= 2.0 * outcomes as f64 + 1024.0;
        let length = if even { slots * widest as f64 } else { outcomes as f64 };
        let bytes = (length + states as f64) * size_of::<Column>() as f64 + 17.0 * slots;
        memory::ensure(bytes, "sampling this model", "use fewer states or actions")?;

        let slot = |state: usize, pair: usize| state * actions + model.action(pair);
        let layout = match widest {
            1 => Layout::Sure,
            _ if even => Layout::Even(widest),
            _ => {
                let mut offsets = vec![0; states * actions + 1];
                pairs()
                    .for_each(|(s, pair)| offsets[slot(s, pair) + 1] = model.outcomes(pair).len());
                (1..offsets.len()).for_each(|i| offsets[i] += offsets[i - 1]);
                Layout::Ragged(offsets.into())
            }
        };
        let mut builder = Builder::default();
        let mut shared =
            Arc::<[_]>::from_iter(std::iter::repeat_n(Column::default(), length as usize));
        let columns = Arc::get_mut(&mut shared).expect("not yet shared");
        let mut allowed = vec![false; states * actions];
        for (state, pair) in pairs() {
            let (first, width) = layout.span(slot(state, pair));
            builder.fill(&mut columns[first..][..width], model.outcomes(pair));
            allowed[slot(state, pair)] = true;
        }
        if (0..states).all(|state| [0, actions].contains(&model.pairs(state).len())) {
            allowed.clear();
        }

        let starts = model.start().iter().enumerate().filter(|&(_, &chance)| chance > 0.0);
        let mut start = vec![Column::default(); starts.clone().count()];
        let outcome = |(next, &probability)| model::Outcome {
            probability,
            next,
            reward: 0.0,
            terminated: false,
        };
        builder.fill(&mut start, starts.map(outcome));
        Ok(Self {
            states,
            actions,
            layout,
            columns: shared,
            start: start.into(),
            allowed: allowed.into(),
        })
    }

    /// One row a state, or empty where nothing is barred.
    pub fn allowed(&self) -> &[bool] {
        &self.allowed
    }

    #[inline(always)]
    fn draw(&self, state: usize, action: usize, rng: &mut Rng) -> (Arrival, f64) {
        let slot = state * self.actions + action;
        if let Layout::Sure = self.layout {
            return self.columns[slot].sure();
        }
        let (first, width) = self.layout.span(slot);
        let (column, fraction) = alias::split(rng.next_u64(), width);
        self.columns[first + column].draw(fraction)
    }
}

impl Layout {
    /// A pair's first column, and how many it has.
    #[inline(always)]
    fn span(&self, slot: usize) -> (usize, usize) {
        match self {
            Self::Sure => (slot, 1),
            Self::Even(width) => (slot * width, *width),
            Self::Ragged(offsets) => (offsets[slot], offsets[slot + 1] - offsets[slot]),
        }
    }
}

/// One run's place in a finite model.
pub struct Finite {
    sampler: Sampler,
    state: usize,
    timer: Timer,
    /// Whether to tell the agent what each state allows, which a table knows from the start.
    reports_allowed: bool,
}

impl Finite {
    pub fn new(sampler: Sampler, time_limit: Option<u64>, reports_allowed: bool) -> Self {
        let reports_allowed = reports_allowed && !sampler.allowed.is_empty();
        Self { sampler, state: 0, timer: Timer::new(time_limit), reports_allowed }
    }

    #[inline(always)]
    fn seen(&self) -> State<'_> {
        let Sampler { actions, allowed, .. } = &self.sampler;
        let allowed =
            if self.reports_allowed { &allowed[self.state * actions..][..*actions] } else { &[] };
        State { index: self.state, point: &[], allowed }
    }
}

impl Env for Finite {
    #[inline(always)]
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        let (column, fraction) = alias::split(rng.next_u64(), self.sampler.start.len());
        self.state = self.sampler.start[column].draw(fraction).0.state();
        self.timer.age = 0;
        Ok(self.seen())
    }

    #[inline(always)]
    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let (arrival, reward) = self.sampler.draw(self.state, action, rng);
        self.state = arrival.state();
        let ending = self.timer.tick(arrival.terminated());
        Ok(Outcome { next: self.seen(), reward, ending })
    }

    fn save(&self) -> Vec<u8> {
        saving::to_bytes(&(self.state, self.timer.age))
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        (self.state, self.timer.age) = saving::from_bytes(saved)?;
        require!(self.state < self.sampler.states, "the saved run is from another model");
        Ok(())
    }

    fn as_finite(&mut self) -> Option<&mut Finite> {
        Some(self)
    }
}
