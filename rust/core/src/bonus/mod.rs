//! Exploration bonuses. Each kind is one file, and `learner::rewarded` adds them to any learner.
//!
//! None reads the state after a termination, since a loop run by hand need not supply one.

mod capacity;
mod count;
mod counter;
mod empowerment;
mod forward;
mod icm;
mod scale;
mod sim_hash;
mod view;

pub(crate) use counter::Counter;
pub use empowerment::empowerment;

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::envs::{Ending, Outcome, State};
use crate::files::Source;
use crate::random::{Rng, Role, normal, stream};
use crate::schedules::{Clock, Schedule};
use crate::{Error, Result, files};
use count::Count;
use empowerment::Learned;
use forward::Prediction;
use icm::Icm;
use scale::{Repeats, RewardScale};
use sim_hash::SimHash;
use view::View;

/// The cells along each side of the map of visits to continuous states.
pub const MAP_SIDE: usize = 40;

/// Bonuses that add together, fitted to an environment.
#[derive(Deserialize)]
pub struct Spec {
    terms: Vec<Term>,
    actions: Actions,
    /// For each coordinate of a continuous action, its middle and one over its reach.
    #[serde(default)]
    action_axes: Vec<(f64, f64)>,
    map: Map,
    /// Present where the weights are relative to rewards whose size is not known in advance.
    #[serde(default)]
    repeats: Option<Repeats>,
}

impl Spec {
    /// The most memory that one run's bonuses need.
    pub fn bytes(&self) -> f64 {
        let (actions, dimensions) = (self.actions.count as f64, self.actions.dimensions as f64);
        let terms = self.terms.iter().map(|Term { view, kind, .. }| {
            let size = view.size() as f64;
            match *kind {
                Kind::Count { .. } => 16.0 * size * (1.0 + actions),
                Kind::SimHash { bits, slots } => {
                    4.0 * slots as f64 + 8.0 * (bits + 8) as f64 * (size + 1.0)
                }
                Kind::Prediction { .. } => 8.0 * size * (size + dimensions + 1.0) * actions,
                Kind::Icm(settings) => settings.bytes(size, actions + dimensions),
                Kind::Learned { .. } => 24.0 * size * (1.0 + 4.0 * actions),
                Kind::Given(_) | Kind::Constant(_) => 0.0,
            }
        });
        8.0 * self.map.cells as f64 + terms.sum::<f64>()
    }

    /// About the most seconds that a step takes, where it solves for a learned model's empowerment.
    pub fn slowest_step(&self) -> f64 {
        let sequences = |horizon| (self.actions.count as f64).powi(horizon as i32);
        let terms = self.terms.iter().map(|term| match term.kind {
            Kind::Learned { horizon } => 2e-7 * sequences(horizon) * term.view.size() as f64,
            _ => 0.0,
        });
        terms.sum()
    }
}

#[derive(Deserialize)]
struct Term {
    beta: Schedule,
    view: View,
    kind: Kind,
}

#[derive(Deserialize)]
enum Kind {
    Count { pairs: bool },
    SimHash { bits: usize, slots: usize },
    Prediction { rate: f64 },
    Icm(icm::Settings),
    Learned { horizon: usize },
    Given(Vec<f64>),
    Constant(f64),
}

/// What a term has learned.
#[derive(Clone, Serialize, Deserialize)]
enum Memory {
    Count(Count),
    SimHash(Box<SimHash>),
    Prediction(Box<Prediction>),
    Icm(Box<Icm>),
    Learned(Box<Learned>),
    Nothing,
}

/// Either `count` choices and no dimensions, or one choice of a point.
#[derive(Clone, Copy, Deserialize)]
struct Actions {
    count: usize,
    dimensions: usize,
}

#[derive(Clone, Copy)]
pub struct Action<'a> {
    pub index: usize,
    /// Empty where actions are finite.
    pub point: &'a [f64],
}

/// Where visits are counted: by finite state, or on a grid over the first two coordinates.
#[derive(Deserialize)]
struct Map {
    cells: usize,
    /// For each coordinate, its low end and the cells to a unit.
    axes: Vec<(f64, f64)>,
}

impl Map {
    #[inline(always)]
    fn cell(&self, state: State) -> usize {
        self.axes.iter().zip(state.point).fold(state.index, |cell, ((low, scale), x)| {
            cell * MAP_SIDE + (((x - low) * scale) as u32 as usize).min(MAP_SIDE - 1)
        })
    }
}

/// One run's bonuses.
#[derive(Clone)]
pub struct Bonuses {
    spec: Arc<Spec>,
    live: Live,
    /// The last continuous action, brought to within about 1 of zero.
    scaled_action: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Live {
    memories: Vec<Memory>,
    rng: Rng,
    clock: Clock,
    /// The present cell of the map.
    here: usize,
    visits: Vec<u64>,
    paid: f64,
    #[serde(default)]
    scale: RewardScale,
}

impl Bonuses {
    pub fn new(spec: &Arc<Spec>, seed: u64, run: u64) -> Self {
        let (mut rng, actions) = (stream(seed, run, Role::Bonus), spec.actions);
        let memories = Vec::from_iter(spec.terms.iter().map(|Term { view, kind, .. }| {
            let (size, rng) = (view.size(), &mut rng);
            match *kind {
                Kind::Count { pairs } => Memory::Count(Count::new(size, actions.count, pairs)),
                Kind::SimHash { bits, slots } => {
                    Memory::SimHash(SimHash::new(size, bits, slots, rng).into())
                }
                Kind::Prediction { rate } => {
                    Memory::Prediction(Prediction::new(size, actions, rate).into())
                }
                Kind::Icm(settings) => Memory::Icm(Icm::new(size, actions, settings, rng).into()),
                Kind::Learned { horizon } => {
                    Memory::Learned(Learned::new(size, actions.count, horizon).into())
                }
                Kind::Given(_) | Kind::Constant(_) => Memory::Nothing,
            }
        }));
        let (clock, visits) = (Clock::default(), vec![0; spec.map.cells]);
        let live = Live {
            memories,
            rng,
            clock,
            here: 0,
            visits,
            paid: 0.0,
            scale: RewardScale::default(),
        };
        Self { spec: spec.clone(), live, scaled_action: Vec::new() }
    }

    /// Makes room for so many finite states in all. Of the kinds that learn, only counts can.
    pub fn grow(&mut self, states: usize) {
        self.live.visits.resize(states, 0);
        for memory in &mut self.live.memories {
            match memory {
                Memory::Count(count) => count.grow(states),
                Memory::Nothing => {}
                _ => unreachable!("only counts grow"),
            }
        }
    }

    /// What a reward of 1 from `add_to` is in the task's own units.
    #[inline]
    pub fn unit(&self) -> f64 {
        self.live.scale.unit()
    }

    /// `pay`, added to the step's own reward.
    ///
    /// Relative weights divide that reward rather than multiply the bonus. What was learned before
    /// the first reward showed the scale then stays right.
    #[inline]
    pub fn add_to(&mut self, action: Action, outcome: &Outcome) -> Result<f64> {
        let &Outcome { next, mut reward, ending } = outcome;
        if let Some(repeats) = self.spec.repeats {
            self.live.scale.observe(reward, ending != Ending::Terminated, repeats);
            reward /= self.unit();
        }
        Ok(reward + self.pay(action, next, ending)?)
    }

    /// Starts an episode.
    pub fn begin(&mut self, state: State) {
        let Live { memories, rng, here, .. } = &mut self.live;
        *here = self.spec.map.cell(state);
        for (Term { view, .. }, memory) in self.spec.terms.iter().zip(memories) {
            match memory {
                Memory::Count(count) => count.begin(view.cell(state)),
                Memory::SimHash(hash) => hash.begin(view, state, rng),
                Memory::Prediction(model) => model.begin(view, state, rng),
                Memory::Icm(model) => model.begin(view, state, rng),
                Memory::Learned(model) => model.begin(view.cell(state)),
                Memory::Nothing => {}
            }
        }
    }

    /// Learns from a step, and returns the sum of each bonus times its weight.
    pub fn pay(&mut self, action: Action, next: State, ending: Ending) -> Result<f64> {
        let unit = self.unit();
        if !action.point.is_empty() {
            let axes = action.point.iter().zip(&self.spec.action_axes);
            self.scaled_action.clear();
            self.scaled_action.extend(axes.map(|(x, (middle, scale))| (x - middle) * scale));
        }
        let action = Action { index: action.index, point: &self.scaled_action };
        let Live { memories, rng, clock, here, visits, paid, .. } = &mut self.live;
        let reached = (ending != Ending::Terminated).then_some(next);
        let mut sum = 0.0;
        for (Term { beta, view, kind }, memory) in self.spec.terms.iter().zip(memories) {
            let cell = || reached.map(|state| view.cell(state));
            let bonus = match (memory, kind) {
                (Memory::Count(count), _) => count.pay(action.index, cell()),
                (Memory::SimHash(hash), _) => hash.pay(view, action.index, reached, rng),
                (Memory::Prediction(model), _) => {
                    reached.map_or(0.0, |state| model.pay(view, action, state, rng))
                }
                (Memory::Icm(model), _) => {
                    reached.map_or(0.0, |state| model.pay(view, action, state, rng))
                }
                (Memory::Learned(model), _) => model.pay(action.index, cell())?,
                (_, Kind::Given(values)) => cell().map_or(0.0, |cell| values[cell]),
                (_, &Kind::Constant(value)) => value,
                (Memory::Nothing, _) => 0.0,
            };
            sum += beta.at(clock, || visits[*here] + 1) * bonus;
        }
        if !sum.is_finite() {
            let cause = "a bonus's model diverged: lower its learning_rate, or scale its features";
            return Err(Error::Invalid(cause.to_owned()));
        }
        visits[*here] += 1;
        *here = reached.map_or(0, |state| self.spec.map.cell(state));
        *paid += sum * unit;
        clock.steps += 1;
        clock.episodes += u64::from(ending != Ending::Continues);
        Ok(sum)
    }

    /// The sum of all that `pay` has returned, in the task's units.
    pub fn paid(&self) -> f64 {
        self.live.paid
    }

    /// The steps taken from each cell of the map.
    pub fn visits(&self) -> &[u64] {
        &self.live.visits
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        files::write(out, &self.live)
    }

    pub fn read(&mut self, source: &mut dyn Source) -> Result<()> {
        files::restore(&mut self.live, source)
    }
}
