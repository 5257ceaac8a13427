//! From states to the inputs of a network.

use serde::{Deserialize, Serialize};

use super::scaling::Scaling;
use crate::Result;
use crate::envs::State;
use crate::features::Form;
use crate::values::Encoder;

/// A state that outlives the step that led to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Observation {
    /// Its point, or a finite state's index.
    pub row: Vec<f64>,
    /// Empty where every action is allowed.
    pub allowed: Vec<bool>,
}

impl Observation {
    #[inline]
    pub fn set(&mut self, state: State) {
        match state.point {
            [] => self.row[0] = state.index as f64,
            point => self.row.copy_from_slice(point),
        }
        state.allowed.clone_into(&mut self.allowed);
    }
}

/// A state's features if there are any. Otherwise a point is scaled, and a finite state is one-hot.
#[derive(Clone)]
pub struct Inputs {
    pub size: usize,
    /// The coordinates of a state, or 0 where states are finite.
    pub dimensions: usize,
    pub encoder: Option<Encoder>,
}

/// The inputs of a batch of states.
#[derive(Clone, Default)]
pub struct Batch {
    pub inputs: Vec<f32>,
    features: Vec<f64>,
    /// Counts the states, which decides when a user's compiled features are checked.
    serial: u64,
}

impl Inputs {
    /// How many coordinates have running moments.
    pub fn scaled(&self) -> usize {
        if self.encoder.is_some() { 0 } else { self.dimensions }
    }

    pub fn blank(&self) -> Observation {
        Observation { row: vec![0.0; self.dimensions.max(1)], allowed: Vec::new() }
    }

    #[inline]
    pub fn state<'a>(&self, row: &'a [f64]) -> State<'a> {
        match self.dimensions {
            0 => State { index: row[0] as usize, ..State::default() },
            _ => State { point: row, ..State::default() },
        }
    }

    /// Appends the inputs of the state whose `Observation::row` this is.
    #[inline]
    pub fn push(&self, row: &[f64], scaling: &Scaling, batch: &mut Batch) -> Result<()> {
        let (first, state) = (batch.inputs.len(), self.state(row));
        batch.inputs.resize(first + self.size, 0.0);
        let out = &mut batch.inputs[first..];
        match &self.encoder {
            None if self.dimensions == 0 => out[state.index] = 1.0,
            None => scaling.apply(row, out),
            Some(Encoder { features, coordinates }) => {
                batch.features.resize(self.size, 0.0);
                batch.serial += 1;
                match &features.form {
                    Form::Joined(joined) => {
                        joined.fill(state, batch.serial, &mut batch.features)?
                    }
                    _ => features
                        .fill_finite(features.locate(state, coordinates), &mut batch.features),
                }
                scaling.apply(&batch.features, out);
            }
        }
        Ok(())
    }
}
