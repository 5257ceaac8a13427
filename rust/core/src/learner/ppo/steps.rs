//! The steps since the last update, unscaled, so that the update can use the latest scaling.

use serde::{Deserialize, Serialize};

use super::inputs::{Batch, Inputs, Observation};
use super::scaling::Scaling;
use crate::Result;
use crate::envs::Ending;
use crate::job::Job;
use crate::network::ppo::{Rollout, Transition};

/// So many inputs are made between two checks for Ctrl-C, or else `MAX_UNPOLLED_STEPS` steps'.
const INPUTS_PER_POLL: usize = 1 << 18;
const MAX_UNPOLLED_STEPS: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Step {
    pub copy: usize,
    pub log_probability: f32,
    pub reward: f64,
    pub terminated: bool,
    pub truncated: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Steps {
    steps: Vec<Step>,
    /// Two rows a step: its state and the next.
    states: Vec<f64>,
    /// As they were drawn, before any clipping.
    samples: Vec<f32>,
    /// A flag for each action at each step, up to the last step that had a mask.
    allowed: Vec<bool>,
}

impl Step {
    pub fn new(copy: usize, log_probability: f32, reward: f64, ending: Ending) -> Self {
        let (terminated, truncated) = (ending == Ending::Terminated, ending == Ending::Truncated);
        Self { copy, log_probability, reward, terminated, truncated }
    }
}

impl Steps {
    /// The memory of a step, with room for its vectors to double.
    pub fn bytes_per_step(row: usize, actions: usize) -> f64 {
        2.0 * (size_of::<Step>() + 16 * row + 5 * actions) as f64
    }

    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// Adds a step from `here`. `arrive` must follow.
    #[inline]
    pub fn depart(&mut self, here: &Observation, sample: &[f32], step: Step) {
        if !here.allowed.is_empty() {
            self.allowed.resize(self.steps.len() * here.allowed.len(), true);
            self.allowed.extend_from_slice(&here.allowed);
        }
        self.steps.push(step);
        self.states.extend_from_slice(&here.row);
        self.samples.extend_from_slice(sample);
    }

    #[inline]
    pub fn arrive(&mut self, next: &Observation) {
        self.states.extend_from_slice(&next.row);
    }

    /// Makes a copy's latest step the last of its episode.
    pub fn truncate(&mut self, copy: usize) {
        if let Some(step) = self.steps.iter_mut().rfind(|step| step.copy == copy) {
            step.truncated = !step.terminated;
        }
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.states.clear();
        self.samples.clear();
        self.allowed.clear();
    }

    /// Pushes them all, with rewards in units of `unit`. A mask has `actions` flags.
    pub fn fill(
        &self,
        rollout: &mut Rollout,
        (inputs, scaling, batch): (&Inputs, &Scaling, &mut Batch),
        (unit, actions): (f64, usize),
        job: &Job,
    ) -> Result<()> {
        let states = self.states.chunks(self.states.len() / self.count());
        let samples = self.samples.chunks(self.samples.len() / self.count());
        let mut masks = self.allowed.chunks(actions);
        let unpolled = (INPUTS_PER_POLL / inputs.size).clamp(1, MAX_UNPOLLED_STEPS);
        for (position, ((step, states), action)) in
            self.steps.iter().zip(states).zip(samples).enumerate()
        {
            if position % unpolled == 0 {
                job.tick(0)?;
            }
            batch.inputs.clear();
            states.chunks(states.len() / 2).try_for_each(|row| inputs.push(row, scaling, batch))?;
            let (observation, next_observation) = batch.inputs.split_at(inputs.size);
            let Step { copy, log_probability, reward, terminated, truncated } = *step;
            let transition = Transition {
                observation,
                allowed: masks.next().unwrap_or_default(),
                action,
                log_probability,
                reward: (reward / unit) as f32,
                next_observation,
                terminated,
                truncated,
            };
            rollout.push(copy, transition);
        }
        Ok(())
    }
}
