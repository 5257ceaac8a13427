//! Values that are a weighted sum of features.

mod batch;
mod encoded;

pub use encoded::{Encoded, Encoder};

use aligned_vec::AVec;
use serde::{Deserialize, Serialize};

use super::{Point, Recent, Row, Snapshot, Terms, Values, Weights, kernels};
use crate::dispatch;
use crate::features::{Features, Mixed};
use crate::simd::{self, LANES};

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Linear {
    stored: Stored,
    #[serde(skip)]
    recent: Recent,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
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
}

impl Stored {
    #[inline(always)]
    fn place(&self, feature: usize, action: usize) -> usize {
        if self.stride == 0 {
            feature * self.actions + action
        } else {
            action * self.stride + feature
        }
    }
}

impl Weights for Stored {
    #[inline(always)]
    fn actions(&self) -> usize {
        self.actions
    }

    #[inline(always)]
    fn slot(&self, point: &Encoded) -> usize {
        point.identity() as usize % 2
    }

    #[inline(always)]
    fn columns(&self, length: usize) -> (&[f64], usize) {
        (&self.weights, length)
    }

    #[inline(always)]
    fn shared(&self, length: usize) -> &[f64] {
        &self.shared_weights[..length]
    }

    #[inline(always)]
    fn weight(&self, feature: usize, action: usize) -> f64 {
        self.weights[feature * self.actions + action]
    }

    #[inline(always)]
    fn column(&self, action: usize) -> impl Fn(usize) -> f64 {
        move |feature| self.weight(feature, action)
    }

    #[inline(always)]
    fn rows<const A: usize>(&self) -> impl Fn(usize) -> [f64; A] {
        let rows = self.weights.as_chunks::<A>().0;
        #[inline(always)]
        move |feature| rows[feature]
    }
}

impl Linear {
    pub fn new(features: &Features, actions: usize, weights: &[f64]) -> Self {
        let padded = features.count.next_multiple_of(LANES);
        let shared = features.shared().to_vec();
        let mut shared_weights =
            Vec::from_iter(shared.iter().map(|&i| weights[i as usize * actions]));
        shared_weights.resize(shared.len().next_multiple_of(LANES), 0.0);
        let mut stored = Stored {
            features: features.count,
            actions,
            stride: if features.is_dense() { padded } else { 0 },
            weights: AVec::from_iter(0, std::iter::repeat_n(0.0, padded * actions)),
            shared,
            shared_weights,
        };
        for (position, &weight) in weights.iter().enumerate() {
            let place = stored.place(position / actions, position % actions);
            stored.weights[place] = weight;
        }
        Self { stored, recent: Recent::default() }
    }

    pub fn bytes(features: usize, actions: usize) -> f64 {
        8.0 * (features + LANES) as f64 * (actions + 2) as f64
    }

    #[inline(always)]
    fn correct_dense(weights: &mut [f64], features: &[f64], change: f64) {
        dispatch!(simd::level(), simd => kernels::add_scaled(simd, weights, features, change));
    }

    #[inline(never)]
    fn correct_listed(&mut self, mixed: &Mixed, action: usize, change: f64) {
        let (weights, actions) = (&mut self.stored.weights[..], self.stored.actions);
        mixed.of_state().for_each(|(row, x)| weights[row * actions + action] += change * x);
    }
}

impl Values for Linear {
    type Point = Encoded;
    const TABULAR: bool = false;

    #[inline(always)]
    fn value(&mut self, point: &Encoded, action: usize) -> f64 {
        let slot = self.stored.slot(point);
        if !self.recent.holds(slot, point) {
            self.max(point);
        }
        self.recent.values(slot)[action]
    }

    #[inline(always)]
    fn max(&mut self, point: &Encoded) -> f64 {
        self.recent.weigh::<_, false>(&self.stored, point)
    }

    #[inline(always)]
    fn row<'a>(&'a mut self, point: &'a Encoded) -> Row<'a> {
        self.recent.weigh::<_, true>(&self.stored, point);
        self.recent.row(self.stored.slot(point), point)
    }

    #[inline]
    fn correct(&mut self, point: &Encoded, action: usize, change: f64) {
        self.recent.note_change(action);
        match point.terms() {
            Terms::Dense(features) => {
                let weights = &mut self.stored.weights[action * features.len()..];
                Self::correct_dense(weights, features, change * point.gain());
            }
            Terms::Mixed(mixed) => {
                let change = change * point.gain();
                if !mixed.listed.is_empty() {
                    self.correct_listed(mixed, action, change);
                }
                if !mixed.shared.is_empty() {
                    self.recent.invalidate();
                    Self::correct_dense(&mut self.stored.shared_weights, mixed.row(action), change);
                }
            }
            terms => {
                let (weights, actions) = (&mut self.stored.weights[action..], self.stored.actions);
                terms.for_each_binary(|row| weights[row * actions] += change);
            }
        }
    }

    #[inline(always)]
    fn allowed<'a>(&'a self, point: &'a Encoded) -> &'a [bool] {
        &point.allowed
    }

    fn rows(&self) -> usize {
        self.stored.features
    }

    fn is_dense(&self) -> bool {
        self.stored.stride > 0
    }

    fn snapshot(&self) -> Snapshot {
        let stored @ Stored { features, actions, .. } = &self.stored;
        let places = (0..*features).flat_map(|f| (0..*actions).map(move |a| stored.place(f, a)));
        let mut weights = Vec::from_iter(places.map(|place| stored.weights[place]));
        for (&feature, &weight) in stored.shared.iter().zip(&stored.shared_weights) {
            weights[feature as usize * actions..][..*actions].fill(weight);
        }
        Snapshot::new(weights, Vec::new())
    }
}
