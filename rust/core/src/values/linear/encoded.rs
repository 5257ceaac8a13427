//! A state's features, as linear values read them.

use std::ops::Deref;
use std::sync::Arc;

use aligned_vec::AVec;
use serde::{Deserialize, Serialize};

use crate::envs::State;
use crate::features::{Failed, Features, Form, Joined, Mixed};
use crate::simd::{self, LANES};
use crate::values::{Point, Terms, kernels, larger};
use crate::{Result, dispatch};

/// Features that have been all but 0 so far would otherwise get weights of any size.
const MIN_DIVISOR: f64 = 1e-12;

#[derive(Clone)]
pub struct Encoder {
    pub features: Arc<Features>,
    /// Where each finite state lies, one row a state. Empty for continuous states.
    pub coordinates: Arc<[f64]>,
}

/// It is boxed, so that moving on to the next point swaps only two pointers.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Encoded(Box<Contents>);

impl Deref for Encoded {
    type Target = Contents;

    #[inline(always)]
    fn deref(&self) -> &Contents {
        &self.0
    }
}

/// A state's features, `dense`, `active` or `mixed`, with the actions that it allows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contents {
    /// Every feature's value, then zeros up to a whole number of vectors.
    pub dense: AVec<f64>,
    /// The features that are 1. One that is listed twice is 2.
    pub active: Vec<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mixed: Option<Box<Mixed>>,
    /// Empty where every action is allowed.
    pub allowed: Vec<bool>,
    index: usize,
    /// Names the point in the stores' caches.
    serial: u64,
    /// The largest squared norm of the run's features so far, or 0 where steps are not divided by it.
    #[serde(default)]
    divisor: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failed: Option<Box<Failed>>,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            dense: AVec::new(0),
            active: Vec::new(),
            mixed: None,
            allowed: Vec::new(),
            index: 0,
            serial: 0,
            divisor: 0.0,
            failed: None,
        }
    }
}

impl Contents {
    /// With its padding.
    #[inline(always)]
    fn dense_row(&mut self, count: usize) -> &mut [f64] {
        if self.dense.len() < count {
            self.allocate(count);
        }
        &mut self.dense
    }

    #[cold]
    fn allocate(&mut self, count: usize) {
        self.dense.resize(count.next_multiple_of(LANES), 0.0);
    }

    /// The state comes in registers: a copy would load in wide words what was just stored in narrow
    /// ones, and so wait for every earlier instruction.
    #[inline(never)]
    fn encode(&mut self, Encoder { features, coordinates }: &Encoder, index: usize, point: &[f64]) {
        let state = State { index, point, allowed: &[] };
        match &features.form {
            Form::Dense(dense) => {
                let point = features.locate(state, coordinates);
                dense.fill(
                    simd::level(),
                    point,
                    &mut self.dense_row(features.count)[..features.count],
                );
            }
            Form::Sparse(sparse) => {
                self.active.clear();
                sparse.activate(features.locate(state, coordinates), &mut self.active);
            }
            Form::Joined(joined) => match self.join(joined, features.count, state) {
                Ok(()) if self.failed.is_none() => {}
                outcome => self.note_failure(outcome, index, point),
            },
        }
    }

    #[cold]
    fn note_failure(&mut self, outcome: Result<()>, index: usize, point: &[f64]) {
        self.failed = Failed::of(outcome, State { index, point, allowed: &[] });
    }

    #[inline(never)]
    fn restrict(&mut self, allowed: &[bool]) {
        allowed.clone_into(&mut self.allowed);
    }

    #[inline(always)]
    fn join(&mut self, joined: &Joined, count: usize, state: State) -> Result<()> {
        if joined.is_dense {
            joined.fill(state, self.serial, self.dense_row(count))?;
        } else {
            joined.mix(state, self.serial, self.mixed.get_or_insert_default())?;
        }
        if joined.normalizes {
            self.divisor = larger(larger(self.divisor, MIN_DIVISOR), self.squared_norm());
        }
        Ok(())
    }

    /// That of the action whose features are largest.
    #[inline(always)]
    fn squared_norm(&self) -> f64 {
        dispatch!(simd::level(), simd => {
            let Some(mixed) = &self.mixed else { return kernels::dot(simd, &self.dense, &self.dense) };
            let mut largest = 0.0;
            for action in 0..mixed.actions {
                largest = larger(largest, kernels::dot(simd, mixed.row(action), mixed.row(action)));
            }
            mixed.values.iter().fold(largest, |sum, x| sum + x * x)
        })
    }

    #[cold]
    fn retry(&mut self, features: &Features) -> Result<()> {
        if let (Some(failed), Form::Joined(joined)) = (self.failed.clone(), &features.form) {
            failed.retry(|state| self.join(joined, features.count, state))?;
        }
        self.failed = None;
        Ok(())
    }
}

impl Point for Encoded {
    type Encoder = Encoder;

    #[inline(always)]
    fn encode(&mut self, encoder: &Encoder, state: State, previous: &Self) {
        let own = &mut *self.0;
        (own.index, own.serial) = (state.index, own.serial.max(previous.serial) + 1);
        own.divisor = previous.divisor;
        own.encode(encoder, state.index, state.point);
        if !(state.allowed.is_empty() && own.allowed.is_empty()) {
            own.restrict(state.allowed);
        }
    }

    #[inline(always)]
    fn finish(&mut self, encoder: &Encoder) -> Result<()> {
        if self.failed.is_none() { Ok(()) } else { self.0.retry(&encoder.features) }
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        if self.divisor == 0.0 { 1.0 } else { 1.0 / self.divisor }
    }

    fn copy_from(&mut self, other: &Self) {
        let own = &mut *self.0;
        own.dense.clear();
        own.dense.extend_from_slice(&other.dense);
        own.active.clone_from(&other.active);
        own.mixed.clone_from(&other.mixed);
        own.allowed.clone_from(&other.allowed);
        (own.index, own.serial, own.divisor) = (other.index, other.serial, other.divisor);
    }

    #[inline(always)]
    fn encoded(&self) -> &Self {
        self
    }

    #[inline(always)]
    fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    fn identity(&self) -> u64 {
        self.serial
    }

    #[inline(always)]
    fn terms(&self) -> Terms<'_> {
        match &self.mixed {
            Some(mixed) => Terms::Mixed(mixed),
            None if self.dense.is_empty() => Terms::Binary(&self.active),
            None => Terms::Dense(&self.dense),
        }
    }
}
