//! A point's features where they are neither all dense nor all binary, or depend on the action.

use serde::{Deserialize, Serialize};

use crate::simd::LANES;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mixed {
    /// The features of the state alone that may not be 0. Each has a weight for every action.
    pub listed: Vec<u32>,
    pub values: Vec<f64>,
    /// The features of the state and action. Each has one weight, which all actions share.
    pub shared: Vec<u32>,
    /// Their values, with a row for each action that zeros fill up to a whole number of vectors.
    pub by_action: Vec<f64>,
    pub actions: usize,
}

impl Mixed {
    #[inline(always)]
    pub fn of_state(&self) -> impl Iterator<Item = (usize, f64)> {
        self.listed.iter().zip(&self.values).map(|(&feature, &x)| (feature as usize, x))
    }

    /// The sum of the features of the state, each times its weight.
    #[inline(always)]
    pub fn weigh(&self, weight: impl Fn(usize) -> f64) -> f64 {
        let (values, mut sum) = (&self.values[..self.listed.len()], 0.0);
        for (place, &feature) in self.listed.iter().enumerate() {
            sum += values[place] * weight(feature as usize);
        }
        sum
    }

    /// The length of a row of `by_action`.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        (self.shared.len() + LANES - 1) & !(LANES - 1)
    }

    #[inline(always)]
    pub fn row(&self, action: usize) -> &[f64] {
        &self.by_action[action * self.stride()..][..self.stride()]
    }

    /// The action of a column among so many. Any other column holds the values of states.
    #[inline(always)]
    pub fn action_of(&self, column: usize, columns: usize) -> Option<usize> {
        (column < self.actions && self.actions <= columns).then_some(column)
    }

    /// The shared features of an action. Those of a state are their mean over the actions.
    #[inline(always)]
    pub fn of_action(&self, action: Option<usize>) -> impl Iterator<Item = (usize, f64)> {
        self.shared.iter().enumerate().map(move |(place, &feature)| {
            let x = |action: usize| self.row(action)[place];
            let mean = || (0..self.actions).map(x).sum::<f64>() / self.actions as f64;
            (feature as usize, action.map_or_else(mean, x))
        })
    }
}
