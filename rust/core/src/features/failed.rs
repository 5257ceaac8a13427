//! A state at which a user's features failed.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::envs::State;
use crate::{Error, Result};

/// Encoding cannot fail, so the error waits here until the point is read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failed {
    index: usize,
    point: Vec<f64>,
    #[serde(skip)]
    error: Arc<Mutex<Option<Error>>>,
}

impl Failed {
    #[inline(always)]
    pub fn of(outcome: Result<()>, state: State) -> Option<Box<Self>> {
        outcome.err().map(|error| Self::new(error, state))
    }

    #[cold]
    fn new(error: Error, State { index, point, .. }: State) -> Box<Self> {
        Box::new(Self { index, point: point.to_vec(), error: Arc::new(Mutex::new(Some(error))) })
    }

    /// Gives the error the first time. After that it has the state encoded again.
    #[cold]
    pub fn retry(&self, encode: impl FnOnce(State) -> Result<()>) -> Result<()> {
        let error = self.error.lock().expect("no lock holder panics").take();
        let state = State { index: self.index, point: &self.point, allowed: &[] };
        error.map_or_else(|| encode(state), Err)
    }
}
