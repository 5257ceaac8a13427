//! A bandit that makes real decisions.
//!
//! Arms are numbered in the order that they came. A removed arm keeps its number and statistics, so
//! late feedback always has a place to go.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::forgetting::{Forgetting, Memory};
use super::rules::{RuleSpec, Time};
use super::summary::Summary;
use crate::{Result, memory, require};

mod desk;
mod feedback;
mod learned;
mod questions;
mod shares;

pub use feedback::Feedback;
pub use questions::{Answers, Question, View};
pub use shares::{Saved, Share};

use desk::Desk;
use learned::{Learned, Start};
use shares::Tallies;

/// The caller has checked each setting.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub rule: RuleSpec,
    pub forgetting: Option<Forgetting>,
    /// If rewards must be in [0, 1], the advice for one that is not.
    pub unit_rewards: Option<String>,
}

/// All that a choice reads.
#[derive(Clone)]
struct Model {
    learned: Box<dyn Learned>,
    forgetting: Option<Forgetting>,
    pulls: u64,
    /// In rising order.
    offered: Vec<usize>,
}

impl Model {
    #[inline(always)]
    fn time(&self) -> Time {
        Time::after(self.pulls, self.forgetting)
    }
}

pub struct Live {
    settings: Settings,
    /// Shared with the views that are in use, and copied if it must change meanwhile.
    model: Arc<Model>,
    /// The arms that the model has room for.
    capacity: usize,
    /// For each arm, every reward that any copy has seen.
    totals: Vec<Summary<f64>>,
    memory: Option<Memory<f64>>,
    /// This copy's name, what it has learned itself, and what each other copy has.
    name: String,
    own: Tallies,
    others: BTreeMap<String, Share>,
    /// Decision `i` draws from the stream of this seed and `i`.
    seed: u64,
    decisions: u64,
    desk: Desk,
}

impl Live {
    pub fn new(settings: Settings, arms: usize, seed: u64, name: String) -> Result<Self> {
        require!(arms > 0, "a bandit needs at least one arm");
        ensure_room(&settings, arms)?;
        let (forgetting, features) = (settings.forgetting, settings.features());
        let learned = settings.rule.apply(Start(arms))?;
        Ok(Self {
            model: Arc::new(Model { learned, forgetting, pulls: 0, offered: (0..arms).collect() }),
            capacity: arms,
            totals: vec![Summary::default(); arms],
            memory: forgetting.map(|forgetting| Memory::new(0.0, forgetting, arms)),
            name,
            own: Tallies::new(arms),
            others: BTreeMap::new(),
            seed,
            decisions: 0,
            desk: Desk::new(features),
            settings,
        })
    }

    pub fn offered(&self) -> &[usize] {
        &self.model.offered
    }

    pub fn totals(&self) -> &[Summary<f64>] {
        &self.totals
    }

    /// One arm of all those on offer. It is what [`Live::view`] would give, without the set-up.
    pub fn choose(&mut self, context: &[f64]) -> Result<usize> {
        require!(!self.settings.rule.is_custom(), "a custom policy chooses only through a view");
        self.settings.check_context(context)?;
        let (model, desk) = (&*self.model, &mut self.desk);
        let manner = desk.assess(model, context, &model.offered);
        desk.restart(self.seed, self.decisions, crate::random::Role::Policy);
        self.decisions += 1;
        Ok(model.offered[desk.pick(model, manner)])
    }

    /// Adds an arm, and returns its number.
    pub fn add(&mut self) -> Result<usize> {
        let arm = self.totals.len();
        if arm == self.capacity {
            let capacity = arm + arm / 2 + 1;
            ensure_room(&self.settings, capacity)?;
            self.grow(capacity);
        }
        self.totals.push(Summary::default());
        self.own.grow(arm + 1);
        self.offer(arm, true)?;
        Ok(arm)
    }

    /// Puts an arm on offer or takes it off. Returns whether that changed anything.
    pub fn offer(&mut self, arm: usize, offered: bool) -> Result<bool> {
        require!(arm < self.totals.len(), "there is no arm number {arm}");
        let model = Arc::make_mut(&mut self.model);
        match (model.offered.binary_search(&arm), offered) {
            (Err(place), true) => model.offered.insert(place, arm),
            (Ok(place), false) => {
                require!(model.offered.len() > 1, "the last arm cannot go: add another first");
                model.offered.remove(place);
            }
            _ => return Ok(false),
        }
        model.learned.offer(arm, offered);
        Ok(true)
    }

    fn grow(&mut self, capacity: usize) {
        let arms = self.totals.len();
        let carried = self.learned().carried(arms).to_vec();
        *self.learned() = self.model.learned.restarted(capacity);
        self.capacity = capacity;
        if let Some(memory) = &mut self.memory {
            memory.grow(capacity);
        }
        self.recall();
        self.learned().carried(arms).copy_from_slice(&carried);
        (arms..capacity).for_each(|spare| self.learned().offer(spare, false));
    }

    fn learned(&mut self) -> &mut Box<dyn Learned> {
        &mut Arc::make_mut(&mut self.model).learned
    }

    /// Brings the rule in line with the statistics.
    fn recall(&mut self) {
        let learned = &mut Arc::make_mut(&mut self.model).learned;
        for (arm, &total) in self.totals.iter().enumerate() {
            learned.recall(arm, self.memory.as_ref().map_or(total, |memory| memory.summary(arm)));
        }
    }

    /// A linear rule's fitted weights, one arm after another.
    pub fn weights(&mut self) -> Vec<f64> {
        let (features, arms) = (self.settings.features(), self.totals.len());
        if features == 0 {
            return Vec::new();
        }
        let factors = self.learned().carried(arms).chunks(super::ridge::size(features));
        factors.flat_map(|factor| super::ridge::weights(factor, features)).collect()
    }
}

fn ensure_room(settings: &Settings, arms: usize) -> Result<()> {
    let bytes = arms as f64 * (256.0 + 24.0 * settings.rule.effort() as f64);
    memory::ensure(bytes, "this bandit", "lower the arms or the features")
}

impl Settings {
    /// The largest size of a feature, which leaves room for the products of a regression.
    const LARGEST_FEATURE: f64 = 1e50;

    #[inline(always)]
    fn features(&self) -> usize {
        self.rule.regression().map_or(0, |(features, _)| features)
    }

    #[inline(always)]
    fn check_context(&self, context: &[f64]) -> Result<()> {
        if context.is_empty() && self.features() == 0 {
            Ok(())
        } else {
            self.check_features(context)
        }
    }

    fn check_features(&self, context: &[f64]) -> Result<()> {
        let (wanted, given) = (self.features(), context.len());
        require!(
            given == wanted || wanted > 0,
            "this rule takes no context; td.bandits.LinUCB does"
        );
        require!(given == wanted, "context must have {wanted} features, not {given}");
        let fits = |feature: &f64| feature.abs() <= Self::LARGEST_FEATURE;
        if !context.iter().fold(true, |all, feature| all & fits(feature)) {
            let place = context.iter().take_while(|feature| fits(feature)).count();
            let feature = context[place];
            require!(
                false,
                "context must be finite and within ±1e50, but feature {place} is {feature:?}"
            );
        }
        Ok(())
    }
}
