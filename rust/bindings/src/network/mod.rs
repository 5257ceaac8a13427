//! Networks: `tdzero._core.network`. Arrays are flat, with a row for each sample.
//!
//! All but `random_weights` are there to compare the kernels and PPO's update with the reference.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use serde::Deserialize;
use tdzero_core::files::{from_bytes, to_bytes};
use tdzero_core::network::ppo::{Head, Model, Rollout, Settings, Transition};
use tdzero_core::network::{Activation, Network, Pass, uniform_weights};
use tdzero_core::random::{Role, stream};

use crate::call::{from_spec, guarded, long_call, raise};

type Singles<'py> = Bound<'py, PyArray1<f32>>;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(gradients, module)?)?;
    module.add_function(wrap_pyfunction!(ppo_model, module)?)?;
    module.add_function(wrap_pyfunction!(ppo_update, module)?)?;
    module.add_function(wrap_pyfunction!(random_weights, module)?)
}

#[pyfunction]
fn random_weights(py: Python<'_>, sizes: Vec<usize>, seed: u64) -> Bound<'_, PyArray1<f64>> {
    PyArray1::from_vec(py, uniform_weights(&sizes, &mut stream(seed, 0, Role::Learning)))
}

/// The outputs, and the gradients of `sum(by_output * outputs)` by the weights and by the inputs.
#[pyfunction]
fn gradients<'py>(
    sizes: Vec<usize>,
    tanh: bool,
    weights: PyReadonlyArray1<'py, f32>,
    inputs: PyReadonlyArray1<f32>,
    by_output: PyReadonlyArray1<f32>,
) -> PyResult<[Singles<'py>; 3]> {
    let (py, activation) = (weights.py(), if tanh { Activation::Tanh } else { Activation::Relu });
    let (weights, inputs) = (weights.as_slice()?, inputs.as_slice()?);
    let by_output = by_output.as_slice()?;
    guarded(|| {
        let (network, mut pass) = (Network::new(&sizes, weights, activation), Pass::default());
        let outputs = network.forward(inputs, &mut pass).to_vec();
        pass.output_gradients().1.copy_from_slice(by_output);
        network.backward(&mut pass);
        let mut by_weight = vec![0.0; weights.len()];
        pass.add_gradient(&mut by_weight, 1.0);
        let by_input = network.input_gradients(&mut pass).to_vec();
        [outputs, by_weight, by_input].map(|values| PyArray1::from_vec(py, values))
    })
}

/// A new model, as it is saved.
#[pyfunction]
fn ppo_model(
    inputs: usize,
    hidden: Vec<usize>,
    head: &Bound<PyAny>,
    seed: u64,
) -> PyResult<Vec<u8>> {
    let (py, head): (_, Head) = (head.py(), from_spec(head)?);
    let mut rng = stream(seed, 0, Role::Learning);
    let new = long_call(py, 1, None, |job| {
        Model::new(inputs, &hidden, head, 0.0, &mut rng, &|| job.tick(0))
    });
    Ok(to_bytes(&new?.map_err(raise)?))
}

#[derive(Deserialize)]
struct Step {
    copy: usize,
    observation: Vec<f32>,
    allowed: Vec<bool>,
    action: Vec<f32>,
    log_probability: f32,
    reward: f32,
    next_observation: Vec<f32>,
    terminated: bool,
    truncated: bool,
}

/// A saved model after one update, and that update's statistics, packed alike.
#[pyfunction]
fn ppo_update(
    model: &[u8],
    steps: &Bound<PyAny>,
    settings: &Bound<PyAny>,
    seed: u64,
    threads: usize,
) -> PyResult<(Vec<u8>, Vec<u8>)> {
    let (py, mut model) = (steps.py(), from_bytes::<Model>(model).map_err(raise)?);
    let (steps, settings): (Vec<Step>, Settings) = (from_spec(steps)?, from_spec(settings)?);
    let statistics = long_call(py, threads, None, |job| {
        let copies = steps.iter().map(|step| step.copy + 1).max().unwrap_or(0);
        let mut rollout = Rollout::new(copies, model.actor().sizes()[0], model.actor().head());
        for step in &steps {
            let Step { copy, log_probability, reward, terminated, truncated, .. } = *step;
            let Step { observation, allowed, action, next_observation, .. } = step;
            let transition = Transition {
                observation,
                allowed,
                action,
                log_probability,
                reward,
                next_observation,
                terminated,
                truncated,
            };
            rollout.push(copy, transition);
        }
        let mut rng = stream(seed, 0, Role::Learning);
        model.update(&rollout, &settings, &mut rng, threads > 1, &|| job.tick(0))
    });
    let statistics = statistics?.map_err(raise)?;
    Ok((to_bytes(&model), to_bytes(&statistics)))
}
