//! Saving, copying and merging.
//!
//! Each copy of a bandit has a name that no other has had, and adds only to the share of that name.
//! Of two versions of a share the one with more pulls therefore holds the other, and a merge keeps
//! it. So merges may come in any order, and any number of times.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Live;
use crate::bandit::forgetting::{Memory, SavedMemory};
use crate::bandit::ridge;
use crate::bandit::summary::Summary;
use crate::{Result, require};

/// What one copy has learned, for the arms that it has heard of.
pub type Share = Vec<Part>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    arm: usize,
    rewards: Summary<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    factor: Vec<f64>,
}

fn pulls(share: &Share) -> f64 {
    share.iter().map(|part| part.rewards.count).sum()
}

/// A share that is still growing.
pub struct Tallies {
    pub summaries: Vec<Summary<f64>>,
    factors: Vec<Vec<f64>>,
}

impl Tallies {
    pub fn new(arms: usize) -> Self {
        Self { summaries: vec![Summary::default(); arms], factors: vec![Vec::new(); arms] }
    }

    pub fn grow(&mut self, arms: usize) {
        self.summaries.resize(arms, Summary::default());
        self.factors.resize(arms, Vec::new());
    }

    pub fn factor(&mut self, arm: usize, features: usize, penalty: f64) -> &mut [f64] {
        if self.factors[arm].is_empty() {
            self.factors[arm] = ridge::blank(penalty, features);
        }
        &mut self.factors[arm]
    }

    fn share(&self) -> Share {
        let parts = self.summaries.iter().zip(&self.factors).enumerate();
        let heard = parts.filter(|(_, (rewards, _))| rewards.count > 0.0);
        heard
            .map(|(arm, (&rewards, factor))| Part { arm, rewards, factor: factor.clone() })
            .collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// In decimal, since many readers of JSON round large numbers.
    seed: String,
    decisions: u64,
    offered: Vec<usize>,
    totals: Vec<Summary<f64>>,
    carried: Vec<f64>,
    memory: Option<SavedMemory>,
    shares: BTreeMap<String, Share>,
}

impl Saved {
    pub fn arms(&self) -> usize {
        self.totals.len()
    }
}

const DAMAGED: &str = "the saved bandit is damaged";

impl Live {
    /// Goes on under another name and seed, as a copy that no longer speaks for its original.
    pub fn branch(&mut self, seed: u64, name: String) {
        self.others = self.shares();
        (self.own, self.seed, self.name) = (Tallies::new(self.totals.len()), seed, name);
    }

    /// Empty where the statistics do not add up.
    pub fn shares(&self) -> BTreeMap<String, Share> {
        let (mut shares, own) = (self.others.clone(), self.own.share());
        if self.adds_up() && !own.is_empty() {
            shares.insert(self.name.clone(), own);
        }
        shares
    }

    /// With `compact`, all shares are saved as one of that name.
    pub fn save(&mut self, compact: Option<String>) -> Saved {
        let (arms, mut shares) = (self.totals.len(), self.shares());
        if let Some(name) = compact.filter(|_| !shares.is_empty()) {
            shares = BTreeMap::from([(name, self.sum(&shares).share())]);
        }
        Saved {
            seed: self.seed.to_string(),
            decisions: self.decisions,
            offered: self.offered().to_vec(),
            totals: self.totals.clone(),
            carried: self.learned().carried(arms).to_vec(),
            memory: self.memory.as_ref().map(|memory| memory.save(arms)),
            shares,
        }
    }

    /// Fills a new bandit that has as many arms. Unless it `resumes`, it keeps its own stream.
    pub fn load(mut self, saved: Saved, resumes: bool) -> Result<Self> {
        let (arms, features) = (self.totals.len(), self.settings.features());
        let Saved { seed, decisions, offered, totals, carried, memory, shares } = saved;
        let (seed, pulls) =
            (seed.parse().ok(), totals.iter().map(|total| total.count).sum::<f64>());
        let sound = totals.len() == arms
            && totals.iter().all(Summary::is_sound)
            && seed.is_some()
            && pulls.max(decisions as f64) < 1e18
            && offered.is_sorted_by(|a, b| a < b)
            && offered.last().is_some_and(|&last| last < arms)
            && carried.len() == self.learned().carried(arms).len()
            && carried.iter().all(|number| number.is_finite())
            && (features == 0
                || carried
                    .chunks(ridge::size(features))
                    .all(|factor| ridge::is_sound(factor, features)));
        require!(sound, "{DAMAGED}: its statistics do not fit its arms and its rule");
        self.check_shares(&shares, arms)?;
        if let Some(forgetting) = self.settings.forgetting {
            self.memory = memory.and_then(|saved| Memory::load(forgetting, arms, saved));
            require!(self.memory.is_some(), "{DAMAGED}: its recent rewards do not fit its rule");
        }
        if let Some(seed) = seed.filter(|_| resumes) {
            (self.seed, self.decisions) = (seed, decisions);
        }
        (self.totals, self.others) = (totals, shares);
        self.recall();
        let model = Arc::make_mut(&mut self.model);
        model.learned.carried(arms).copy_from_slice(&carried);
        (model.offered, model.pulls) = (offered, pulls as u64);
        Ok(self)
    }

    fn check_shares(&self, shares: &BTreeMap<String, Share>, arms: usize) -> Result<()> {
        let features = self.settings.features();
        let sound = |part: &Part| {
            part.arm < arms && part.rewards.is_sound() && ridge::is_sound(&part.factor, features)
        };
        require!(shares.values().flatten().all(sound), "{DAMAGED}: a share does not fit its arms");
        Ok(())
    }

    /// Takes in the shares of another copy, whose arm `i` is this one's arm `numbers[i]`.
    pub fn merge(&mut self, shares: BTreeMap<String, Share>, numbers: &[usize]) -> Result<()> {
        let arms = self.totals.len();
        require!(self.adds_up(), "this rule's statistics do not add up");
        require!(numbers.iter().all(|&arm| arm < arms), "the other bandit has an unknown arm");
        self.check_shares(&shares, numbers.len())?;
        let mut changed = false;
        for (name, mut share) in shares {
            if name != self.name && pulls(&share) > self.others.get(&name).map_or(0.0, pulls) {
                share.iter_mut().for_each(|part| part.arm = numbers[part.arm]);
                self.others.insert(name, share);
                changed = true;
            }
        }
        if !changed {
            return Ok(());
        }
        let Tallies { summaries, factors } = self.sum(&self.shares());
        self.totals = summaries;
        self.recall();
        let model = Arc::make_mut(&mut self.model);
        model.pulls = self.totals.iter().map(|total| total.count).sum::<f64>() as u64;
        if let Some((features, penalty)) = self.settings.rule.regression() {
            let totals = model.learned.carried(arms).chunks_mut(ridge::size(features));
            for (total, factor) in totals.zip(factors).filter(|(_, factor)| !factor.is_empty()) {
                total.copy_from_slice(&ridge::prior(penalty, features));
                ridge::fold(total, &factor, features);
            }
        }
        Ok(())
    }

    /// In the order of the names, so that copies with the same shares agree to the bit.
    fn sum(&self, shares: &BTreeMap<String, Share>) -> Tallies {
        let mut sum = Tallies::new(self.totals.len());
        for part in shares.values().flatten() {
            sum.summaries[part.arm] = sum.summaries[part.arm].join(part.rewards);
            if let Some((features, penalty)) = self.settings.rule.regression() {
                ridge::fold(sum.factor(part.arm, features, penalty), &part.factor, features);
            }
        }
        sum
    }
}
