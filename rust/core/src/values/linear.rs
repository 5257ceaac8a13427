//! Values that are a weighted sum of features.

mod batch;
mod encoded;

pub use encoded::{Encoded, Encoder};

use std::ops::Range;

use aligned_vec::AVec;
use serde::{Deserialize, Serialize};

use super::{Argmax, Point, Row, Snapshot, Terms, Values, kernels};
use crate::dispatch;
use crate::features::{Features, Mixed};
use crate::simd::{self, LANES};

#[derive(Clone, Serialize, Deserialize)]
pub struct Linear {
    features: usize,
    actions: usize,
    /// The padded length of dense features, whose weights lie action by action. It is 0 for other
    /// features, whose weights lie feature by feature.
    stride: usize,
    weights: AVec<f64>,
    /// The features that depend on the action. Their places in `weights` are not used.
    #[serde(default)]
    shared: Vec<u32>,
    /// The one weight of each of those, then zeros up to a whole number of vectors.
    #[serde(default)]
    shared_weights: Vec<f64>,
    /// The values at the last two points. A step reads each point twice, and the correction in
    /// between moves only one action.
    #[serde(skip)]
    recent: [Recent; 2],
}

#[derive(Clone, Default)]
struct Recent {
    serial: Option<u64>,
    values: Vec<f64>,
    argmax: Argmax,
    /// Covers the actions corrected since `values` was computed.
    stale: Range<usize>,
}

impl Recent {
    /// Successive points are near each other, so the last best actions are a good guess.
    #[inline(never)]
    fn confirm(&mut self, allowed: &[bool]) {
        self.argmax.confirm(&self.values, allowed);
    }
}

impl Linear {
    pub fn new(features: &Features, actions: usize, weights: &[f64]) -> Self {
        let padded = features.count.next_multiple_of(LANES);
        let shared = features.shared().to_vec();
        let mut shared_weights =
            Vec::from_iter(shared.iter().map(|&i| weights[i as usize * actions]));
        shared_weights.resize(shared.len().next_multiple_of(LANES), 0.0);
        let mut linear = Self {
            features: features.count,
            actions,
            stride: if features.is_dense() { padded } else { 0 },
            weights: AVec::from_iter(0, std::iter::repeat_n(0.0, padded * actions)),
            shared,
            shared_weights,
            recent: Default::default(),
        };
        for (position, &weight) in weights.iter().enumerate() {
            let slot = linear.slot(position / actions, position % actions);
            linear.weights[slot] = weight;
        }
        linear
    }

    pub fn bytes(features: usize, actions: usize) -> f64 {
        8.0 * (features + LANES) as f64 * (actions + 2) as f64
    }

    #[inline]
    fn slot(&self, feature: usize, action: usize) -> usize {
        if self.stride == 0 {
            feature * self.actions + action
        } else {
            action * self.stride + feature
        }
    }

    /// Brings the cached values of a point up to date.
    #[inline(always)]
    fn sampler(&mut self, point: &Encoded) -> &mut Recent {
        let slot = point.identity() as usize % 2;
        let recent = &mut self.recent[slot];
        if recent.serial != Some(point.identity()) {
            recent.serial = Some(point.identity());
            recent.values.resize(self.actions, 0.0);
            recent.stale = 0..self.actions;
        }
        if !recent.stale.is_empty() {
            self.refresh(point, slot);
        }
        &mut self.recent[slot]
    }

    #[inline]
    fn refresh(&mut self, point: &Encoded, slot: usize) {
        let recent = &mut self.recent[slot];
        let stale = std::mem::take(&mut recent.stale);
        let (weights, stride, actions) = (&self.weights[..], self.stride, self.actions);
        let values = &mut recent.values[..];
        match point.terms() {
            Terms::Dense(features) => {
                let (weights, values) = (&weights[stale.start * stride..], &mut values[stale]);
                dispatch!(simd::level(), simd => kernels::dots(simd, (weights, stride), features, values));
            }
            Terms::Mixed(mixed) => {
                let (shared, length) = (&self.shared_weights[..], self.shared_weights.len());
                let (rows, out) =
                    (&mixed.by_action[stale.start * length..], &mut values[stale.clone()]);
                dispatch!(simd::level(), simd => kernels::dots(simd, (rows, length), shared, out));
                for action in if mixed.listed.is_empty() { 0..0 } else { stale } {
                    values[action] += mixed.weigh(|row| weights[row * actions + action]);
                }
            }
            terms => {
                for action in stale {
                    let mut sum = 0.0;
                    terms.for_each_binary(|row| sum += weights[row * actions + action]);
                    values[action] = sum;
                }
            }
        }
    }

    #[inline(never)]
    fn correct_mixed(&mut self, mixed: &Mixed, action: usize, change: f64) {
        let (weights, actions) = (&mut self.weights[..], self.actions);
        mixed.of_state().for_each(|(row, x)| weights[row * actions + action] += change * x);
        if !mixed.shared.is_empty() {
            let (weights, features) = (&mut self.shared_weights[..], mixed.row(action));
            dispatch!(simd::level(), simd => kernels::add_scaled(simd, weights, features, change));
            self.recent.iter_mut().for_each(|recent| recent.stale = 0..actions);
        }
    }
}

impl Values for Linear {
    type Point = Encoded;
    const TABULAR: bool = false;

    #[inline(always)]
    fn value(&mut self, point: &Encoded, action: usize) -> f64 {
        self.sampler(point).values[action]
    }

    #[inline(always)]
    fn row<'a>(&'a mut self, point: &'a Encoded) -> Row<'a> {
        let recent = self.sampler(point);
        recent.confirm(&point.allowed);
        Row::new(&recent.values, &point.allowed, &recent.argmax)
    }

    #[inline]
    fn correct(&mut self, point: &Encoded, action: usize, change: f64) {
        match point.terms() {
            Terms::Dense(features) => {
                let weights = &mut self.weights[action * self.stride..][..self.stride];
                let change = change * point.gain();
                dispatch!(simd::level(), simd => kernels::add_scaled(simd, weights, features, change));
            }
            Terms::Mixed(mixed) => self.correct_mixed(mixed, action, change * point.gain()),
            terms => {
                let (weights, actions) = (&mut self.weights[..], self.actions);
                terms.for_each_binary(|row| weights[row * actions + action] += change);
            }
        }
        for Recent { stale, .. } in &mut self.recent {
            let start = if stale.end == 0 { action } else { stale.start.min(action) };
            *stale = start..stale.end.max(action + 1);
        }
    }

    #[inline(always)]
    fn allowed<'a>(&'a self, point: &'a Encoded) -> &'a [bool] {
        &point.allowed
    }

    fn rows(&self) -> usize {
        self.features
    }

    fn is_dense(&self) -> bool {
        self.stride > 0
    }

    fn snapshot(&self) -> Snapshot {
        let slots =
            (0..self.features).flat_map(|f| (0..self.actions).map(move |a| self.slot(f, a)));
        let mut weights = Vec::from_iter(slots.map(|slot| self.weights[slot]));
        for (&feature, &weight) in self.shared.iter().zip(&self.shared_weights) {
            weights[feature as usize * self.actions..][..self.actions].fill(weight);
        }
        Snapshot::new(weights, Vec::new())
    }
}
