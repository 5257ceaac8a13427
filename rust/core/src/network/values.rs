//! Action values that are the outputs of a network.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Network, Pass, QNetwork};
use crate::Result;
use crate::envs::State;
use crate::features::{Failed, Form};
use crate::values::{Argmax, Encoder, Point, Row, Snapshot, Terms, Values};

/// How a state becomes a network's inputs.
#[derive(Clone)]
pub enum Inputs {
    Features(Encoder),
    /// One input for each finite state. `allowed` has a row for each, or is empty.
    OneHot {
        allowed: Arc<[bool]>,
        actions: usize,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Seen {
    /// The inputs, or for one-hot inputs the number of the one that is on.
    pub code: Vec<f64>,
    /// Empty where every action is allowed.
    pub allowed: Vec<bool>,
    serial: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failed: Option<Box<Failed>>,
}

impl Seen {
    fn fill(&mut self, Encoder { features, coordinates }: &Encoder, state: State) -> Result<()> {
        self.code.resize(features.count, 0.0);
        if let Form::Joined(joined) = &features.form {
            return joined.fill(state, self.serial, &mut self.code);
        }
        features.fill_finite(features.locate(state, coordinates), &mut self.code);
        Ok(())
    }
}

impl Point for Seen {
    type Encoder = Inputs;

    fn encode(&mut self, inputs: &Inputs, state: State, previous: &Self) {
        let mut flags = state.allowed;
        match inputs {
            Inputs::Features(encoder) => self.failed = Failed::of(self.fill(encoder, state), state),
            Inputs::OneHot { allowed, actions } => {
                self.code.resize(1, 0.0);
                self.code[0] = state.index as f64;
                if flags.is_empty() && !allowed.is_empty() {
                    flags = &allowed[state.index * actions..][..*actions];
                }
            }
        }
        flags.clone_into(&mut self.allowed);
        self.serial = self.serial.max(previous.serial) + 1;
    }

    fn finish(&mut self, inputs: &Inputs) -> Result<()> {
        if let (Some(failed), Inputs::Features(encoder)) = (self.failed.clone(), inputs) {
            failed.retry(|state| self.fill(encoder, state))?;
            self.failed = None;
        }
        Ok(())
    }

    fn index(&self) -> usize {
        0
    }

    fn terms(&self) -> Terms<'_> {
        unreachable!("only linear values are a sum of terms")
    }
}

/// A row of outputs for each point whose code begins at one of the `starts` of `codes`.
pub fn outputs_of<'a>(
    network: &Network,
    one_hot: bool,
    codes: &[f64],
    starts: &[usize],
    pass: &'a mut Pass,
) -> &'a [f32] {
    match one_hot {
        true => network.forward_one_hot(starts.iter().map(|&start| codes[start] as usize), pass),
        false => network.forward_rows(codes, starts, pass),
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkValues {
    network: QNetwork,
    pub one_hot: bool,
    /// The last point that was read, if the weights are as they were then.
    #[serde(skip)]
    serial: Option<u64>,
    #[serde(skip)]
    pass: Pass,
    #[serde(skip)]
    values: Vec<f64>,
    #[serde(skip)]
    argmax: Argmax,
}

impl NetworkValues {
    pub fn new(network: QNetwork, one_hot: bool) -> Self {
        let (pass, values, argmax) = Default::default();
        Self { network, one_hot, serial: None, pass, values, argmax }
    }

    pub fn network(&self) -> &QNetwork {
        &self.network
    }

    pub fn network_mut(&mut self) -> &mut QNetwork {
        self.serial = None;
        &mut self.network
    }

    fn read(&mut self, point: &Seen) {
        if self.serial.replace(point.serial) != Some(point.serial) {
            let (network, scale) = (&self.network.network, self.network.scale());
            let outputs = outputs_of(network, self.one_hot, &point.code, &[0], &mut self.pass);
            self.values.clear();
            self.values.extend(outputs.iter().map(|&output| scale * f64::from(output)));
            self.argmax.rescan(&self.values, &point.allowed);
        }
    }
}

impl Values for NetworkValues {
    type Point = Seen;
    const TABULAR: bool = false;

    fn value(&mut self, point: &Seen, action: usize) -> f64 {
        self.row(point).values()[action]
    }

    fn row<'a>(&'a mut self, point: &'a Seen) -> Row<'a> {
        self.read(point);
        Row::new(&self.values, &point.allowed, &self.argmax)
    }

    fn correct(&mut self, _: &Seen, _: usize, _: f64) {
        unreachable!("a network learns from batches")
    }

    fn allowed<'a>(&'a self, point: &'a Seen) -> &'a [bool] {
        &point.allowed
    }

    fn rows(&self) -> usize {
        self.network.network.sizes()[0]
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.network.weights(), Vec::new())
    }
}
