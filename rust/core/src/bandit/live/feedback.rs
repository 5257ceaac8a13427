//! Learning from rewards, one at a time or many at once.

use std::ops::Range;
use std::sync::Arc;

use super::Live;
use super::questions::in_row;
use crate::bandit::ridge;
use crate::bandit::rules::{Pull, RuleSpec};
use crate::bandit::summary::Summary;
use crate::bandit::table::Arm;
use crate::lanes::Lanes;
use crate::random::{self, Role};
use crate::simd::{self, LANES, Simd, SimdBase, f64x8};
use crate::{Result, dispatch, require};

/// Numbers read in a few milliseconds.
const EFFORT_PER_PIECE: usize = 1 << 20;

/// A column for each part of the feedback.
pub struct Feedback<'a> {
    pub arms: &'a [i64],
    pub rewards: &'a [f64],
    /// One row after another.
    pub contexts: &'a [f64],
    /// The probability that each choice had.
    pub chances: Option<&'a [f64]>,
}

impl Feedback<'_> {
    fn context(&self, row: usize, features: usize) -> &[f64] {
        &self.contexts[row * features..][..features]
    }

    fn chance(&self, row: usize) -> Option<f64> {
        self.chances.map(|chances| chances[row])
    }
}

impl Live {
    #[inline(always)]
    fn check(&self, arm: usize, reward: f64, context: &[f64], chance: Option<f64>) -> Result<()> {
        require!(arm < self.totals.len(), "there is no arm number {arm}");
        require!(reward.abs() <= 1e100, "reward must be finite and within ±1e100, not {reward:?}");
        if let Some(advice) = &self.settings.unit_rewards {
            require!(
                (0.0..=1.0).contains(&reward),
                "reward must be in [0, 1], not {reward:?}: {advice}"
            );
        }
        if let Some(chance) = chance {
            require!(
                chance > 0.0 && chance <= 1.0,
                "probability must be in (0, 1], not {chance:?}"
            );
        }
        self.settings.check_context(context)
    }

    pub fn update(
        &mut self,
        arm: usize,
        reward: f64,
        context: &[f64],
        chance: Option<f64>,
    ) -> Result<()> {
        self.check(arm, reward, context, chance)?;
        self.learn(arm, reward, context, chance);
        if self.memory.is_some() {
            self.recall();
        }
        Ok(())
    }

    /// A rule that forgets must recall its statistics afterward.
    #[inline(always)]
    fn learn(&mut self, arm: usize, reward: f64, context: &[f64], chance: Option<f64>) {
        let credit = self.credit(reward, self.model.pulls);
        self.totals[arm] = self.totals[arm].with(reward, credit);
        self.own.summaries[arm] = self.own.summaries[arm].with(reward, credit);
        let (model, sight) = (Arc::make_mut(&mut self.model), &mut self.desk.sight);
        if let Some((features, penalty)) = self.settings.rule.regression() {
            sight.context.copy_from_slice(context);
            ridge::absorb_one(self.own.factor(arm, features, penalty), sight.row_with(reward), 1.0);
        }
        if let Some(memory) = &mut self.memory {
            memory.learn(arm as f64, reward, credit);
        } else {
            let (arm, earlier) = (&Arm::new(arm as f64), model.pulls);
            model.learned.update(Pull { arm, reward: credit, earlier, chance }, sight);
        }
        model.pulls += 1;
    }

    #[inline(always)]
    fn credit(&self, reward: f64, earlier: u64) -> f64 {
        // Only a reward between 0 and 1 can be left to chance.
        if self.settings.unit_rewards.is_none() || reward * (1.0 - reward) == 0.0 {
            return reward;
        }
        let luck = || random::uniform(&mut random::stream(self.seed, earlier, Role::Learning));
        self.model.learned.credit(reward, &luck)
    }

    /// Checks every row. Returns how many of them [`Live::learn_rows`] takes in a few milliseconds.
    pub fn check_rows(&self, feedback: &Feedback) -> Result<usize> {
        let (rows, features) = (feedback.arms.len(), self.settings.features());
        require!(
            feedback.rewards.len() == rows
                && feedback.contexts.len() == rows * features
                && feedback.chances.is_none_or(|chances| chances.len() == rows),
            "every column must have an entry for each of the {rows} rows"
        );
        for (row, (&arm, &reward)) in feedback.arms.iter().zip(feedback.rewards).enumerate() {
            self.check(arm as usize, reward, feedback.context(row, features), feedback.chance(row))
                .map_err(|error| in_row(row, &error))?;
        }
        let looks_at_all =
            self.memory.is_some() || matches!(self.settings.rule, RuleSpec::Preferences(_));
        let effort = if looks_at_all { self.capacity } else { ridge::size(features) / 32 };
        Ok((EFFORT_PER_PIECE / (effort + 4)).max(1))
    }

    /// The rows must have been checked.
    pub fn learn_rows(&mut self, feedback: &Feedback, rows: Range<usize>) {
        let features = self.settings.features();
        if self.adds_up() && rows.len() >= 64.max(2 * self.totals.len()) {
            return self.learn_in_bulk(feedback, rows);
        }
        for row in rows {
            let (arm, context) = (feedback.arms[row] as usize, feedback.context(row, features));
            self.learn(arm, feedback.rewards[row], context, feedback.chance(row));
        }
        if self.memory.is_some() {
            self.recall();
        }
    }

    /// Whether the order of the rewards does not matter.
    pub fn adds_up(&self) -> bool {
        self.memory.is_none() && !self.settings.rule.is_sequential()
    }

    /// Sums up each arm's rows, and joins the sums to the statistics.
    fn learn_in_bulk(&mut self, feedback: &Feedback, rows: Range<usize>) {
        let mut sums = vec![Summary::default(); self.totals.len()];
        for (earlier, row) in (self.model.pulls..).zip(rows.clone()) {
            let (sum, reward) = (&mut sums[feedback.arms[row] as usize], feedback.rewards[row]);
            *sum = sum.with(reward, self.credit(reward, earlier));
        }
        for (arm, &sum) in sums.iter().enumerate() {
            self.totals[arm] = self.totals[arm].join(sum);
            self.own.summaries[arm] = self.own.summaries[arm].join(sum);
        }
        self.recall();
        let model = Arc::make_mut(&mut self.model);
        model.pulls += rows.len() as u64;

        let Some((features, penalty)) = self.settings.rule.regression() else { return };
        let mut groups: Vec<_> =
            sums.iter().map(|sum| Vec::with_capacity(sum.count as usize)).collect();
        rows.for_each(|row| groups[feedback.arms[row] as usize].push(row));
        let totals = model.learned.carried(sums.len()).chunks_mut(ridge::size(features));
        for ((arm, group), total) in groups.iter().enumerate().zip(totals) {
            if group.is_empty() {
                continue;
            }
            let own = self.own.factor(arm, features, penalty);
            // Joining the lanes' factors costs about as much as five rows for each feature.
            if group.len() > 4 * features {
                let factor = dispatch!(simd::level(), simd => regress(simd, feedback, group, features, penalty));
                ridge::fold(total, &factor, features);
                ridge::fold(own, &factor, features);
                continue;
            }
            let sight = &mut self.desk.sight;
            for &row in group {
                sight.context.copy_from_slice(feedback.context(row, features));
                ridge::absorb_one(total, sight.row_with(feedback.rewards[row]), 1.0);
                ridge::absorb_one(own, sight.row_with(feedback.rewards[row]), 1.0);
            }
        }
    }
}

/// The factor of some rows, of which each lane takes an eighth.
#[inline(always)]
fn regress<S: Simd>(
    simd: S,
    feedback: &Feedback,
    rows: &[usize],
    features: usize,
    penalty: f64,
) -> Vec<f64> {
    let zero = f64x8::splat(simd, 0.0);
    let (mut factors, mut gathered) =
        (ridge::blank(zero + penalty, features), vec![zero; features + 1]);
    for block in rows.chunks(LANES) {
        gathered.fill(zero);
        for (lane, &row) in block.iter().enumerate() {
            for (held, &feature) in gathered.iter_mut().zip(feedback.context(row, features)) {
                held.lanes_mut()[lane] = feature;
            }
            gathered[features].lanes_mut()[lane] = feedback.rewards[row];
        }
        ridge::absorb(&mut factors, &mut gathered, zero + 1.0);
    }
    let of_lane = |lane: usize| Vec::from_iter(factors.iter().map(|held| held.lanes()[lane]));
    let mut joined = of_lane(0);
    (1..LANES).for_each(|lane| ridge::fold(&mut joined, &of_lane(lane), features));
    joined
}
