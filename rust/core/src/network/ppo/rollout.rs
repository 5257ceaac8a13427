//! The steps that one update learns from, and their advantages.

use super::Head;
use crate::network::flushed;

pub struct Transition<'a> {
    pub observation: &'a [f32],
    /// Empty where every action is allowed.
    pub allowed: &'a [bool],
    /// As `Actor::sample` gave it, before any clipping.
    pub action: &'a [f32],
    pub log_probability: f32,
    pub reward: f32,
    /// From before any reset. It is not read if the episode terminated.
    pub next_observation: &'a [f32],
    pub terminated: bool,
    pub truncated: bool,
}

/// Where a step led.
#[derive(Clone, Copy)]
enum Successor {
    Terminal,
    /// The observation of a later step.
    Step(usize),
    /// A row of `last_observations`, whose value stands for all that would have followed.
    Last(usize),
}

/// Steps of several copies of an environment, with a row for each in the order that they came.
#[derive(Clone)]
pub struct Rollout {
    inputs: usize,
    head: Head,
    pub(super) observations: Vec<f32>,
    pub(super) actions: Vec<f32>,
    pub(super) log_probabilities: Vec<f32>,
    /// Empty until a step has a mask.
    allowed: Vec<bool>,
    rewards: Vec<f32>,
    successors: Vec<Successor>,
    /// Where each copy is, and then where each time limit struck.
    pub(super) last_observations: Vec<f32>,
    /// Each copy's latest step, if its episode goes on.
    latest: Vec<Option<usize>>,
}

impl Rollout {
    pub fn new(copies: usize, inputs: usize, head: Head) -> Self {
        Self {
            inputs,
            head,
            observations: Vec::new(),
            actions: Vec::new(),
            log_probabilities: Vec::new(),
            allowed: Vec::new(),
            rewards: Vec::new(),
            successors: Vec::new(),
            last_observations: vec![0.0; copies * inputs],
            latest: vec![None; copies],
        }
    }

    pub fn len(&self) -> usize {
        self.rewards.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rewards.is_empty()
    }

    /// Adds the next step of a copy. Copies may come in any order, and need not keep pace.
    pub fn push(&mut self, copy: usize, transition: Transition) {
        let Transition { observation, allowed, action, next_observation, .. } = transition;
        assert!(observation.len() == self.inputs && action.len() == self.head.action_width());
        let step = self.len();
        self.observations.extend(observation.iter().map(|&x| flushed(x)));
        self.actions.extend_from_slice(action);
        self.log_probabilities.push(transition.log_probability);
        self.rewards.push(transition.reward);
        if !(allowed.is_empty() && self.allowed.is_empty()) {
            self.allowed.resize((step + 1) * self.head.outputs(), true);
            self.allowed[step * self.head.outputs()..][..allowed.len()].copy_from_slice(allowed);
        }
        if let Some(before) = self.latest[copy].take() {
            self.successors[before] = Successor::Step(step);
        }
        self.successors.push(if transition.terminated {
            Successor::Terminal
        } else if transition.truncated {
            self.last_observations.extend_from_slice(next_observation);
            Successor::Last(self.last_observations.len() / self.inputs - 1)
        } else {
            let row = &mut self.last_observations[copy * self.inputs..][..self.inputs];
            row.copy_from_slice(next_observation);
            self.latest[copy] = Some(step);
            Successor::Last(copy)
        });
    }

    pub(super) fn has_masks(&self) -> bool {
        !self.allowed.is_empty()
    }

    /// For a rollout that has masks.
    #[inline(always)]
    pub(super) fn allowed(&self, step: usize) -> &[bool] {
        &self.allowed[step * self.head.outputs()..][..self.head.outputs()]
    }

    /// Generalised advantage estimates, from the values of `observations` and `last_observations`.
    pub(super) fn advantages(&self, values: [&[f32]; 2], gamma: f64, lam: f64) -> Vec<f32> {
        let ([values, last_values], mut advantages) = (values, vec![0.0; self.len()]);
        for step in (0..self.len()).rev() {
            let future = match self.successors[step] {
                Successor::Terminal => 0.0,
                Successor::Last(row) => f64::from(last_values[row]),
                Successor::Step(next) => {
                    f64::from(values[next]) + lam * f64::from(advantages[next])
                }
            };
            let advantage =
                f64::from(self.rewards[step]) + gamma * future - f64::from(values[step]);
            advantages[step] = flushed(advantage as f32);
        }
        advantages
    }
}
