//! One rule with its state, behind a type that does not name the rule.

use crate::bandit::draws::Draws;
use crate::bandit::manner::Manner;
use crate::bandit::rules::{Belief, Pull, Rule, Sight, Time, WithRule};
use crate::bandit::summary::Summary;

/// The methods of [`Rule`], for one lane.
pub trait Learned: Send + Sync {
    fn duplicate(&self) -> Box<dyn Learned>;
    /// The same rule with nothing learned.
    fn restarted(&self, arms: usize) -> Box<dyn Learned>;
    fn assess(
        &self,
        time: Time,
        sight: &mut Sight<f64>,
        arms: &[usize],
        beliefs: &mut Vec<Belief<f64>>,
    ) -> Manner;
    fn score(&self, beliefs: &[Belief<f64>], draws: &mut Draws<f64>, scores: &mut Vec<f64>);
    fn credit(&self, reward: f64, luck: &dyn Fn() -> f64) -> f64;
    fn update(&mut self, pull: Pull<f64>, sight: &mut Sight<f64>);
    fn recall(&mut self, arm: usize, summary: Summary<f64>);
    fn carried(&mut self, arms: usize) -> &mut [f64];
    fn offer(&mut self, arm: usize, offered: bool);
    fn value(&self, sight: &mut Sight<f64>, arm: usize) -> f64;
}

impl Clone for Box<dyn Learned> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}

/// Starts a rule on so many arms.
pub struct Start(pub usize);

impl WithRule for Start {
    type Output = Box<dyn Learned>;

    fn with<R: Rule>(self, rule: &R) -> Box<dyn Learned> {
        Box::new(Pair { rule: rule.clone(), state: rule.start(0.0, self.0) })
    }
}

struct Pair<R: Rule> {
    rule: R,
    state: R::State<f64>,
}

impl<R: Rule> Learned for Pair<R> {
    fn duplicate(&self) -> Box<dyn Learned> {
        Box::new(Self { rule: self.rule.clone(), state: self.state.clone() })
    }

    fn restarted(&self, arms: usize) -> Box<dyn Learned> {
        Start(arms).with(&self.rule)
    }

    fn assess(
        &self,
        time: Time,
        sight: &mut Sight<f64>,
        arms: &[usize],
        beliefs: &mut Vec<Belief<f64>>,
    ) -> Manner {
        let moment = self.rule.moment(time);
        self.rule.survey(&self.state, sight);
        beliefs.clear();
        beliefs.extend(arms.iter().map(|&arm| self.rule.belief(&self.state, moment, sight, arm)));
        self.rule.manner(moment)
    }

    fn score(&self, beliefs: &[Belief<f64>], draws: &mut Draws<f64>, scores: &mut Vec<f64>) {
        scores.clear();
        scores.extend(beliefs.iter().map(|&belief| self.rule.score(belief, draws)));
    }

    fn credit(&self, reward: f64, luck: &dyn Fn() -> f64) -> f64 {
        self.rule.credit(reward, luck)
    }

    fn update(&mut self, pull: Pull<f64>, sight: &mut Sight<f64>) {
        self.rule.update(&mut self.state, pull, sight);
    }

    fn recall(&mut self, arm: usize, summary: Summary<f64>) {
        self.rule.recall(&mut self.state, arm, summary);
    }

    fn carried(&mut self, arms: usize) -> &mut [f64] {
        self.rule.carried(&mut self.state, arms)
    }

    fn offer(&mut self, arm: usize, offered: bool) {
        self.rule.offer(&mut self.state, arm, offered);
    }

    fn value(&self, sight: &mut Sight<f64>, arm: usize) -> f64 {
        self.rule.value(&self.state, sight, arm)
    }
}
