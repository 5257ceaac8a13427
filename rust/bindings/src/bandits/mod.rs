//! Bandits: `tdzero._core.bandits`.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tdzero_core::bandits::{self, Collector, Simulation};
use tdzero_core::custom::PolicyHook;
use tdzero_core::job::Job;
use tdzero_core::simd;

use crate::call::{attached_call, from_spec, long_call, raise};
use crate::user::UserHooks;

mod live;
mod off_policy;

type Integers<'py> = Bound<'py, PyArray1<i64>>;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<live::Engine>()?;
    module.add_function(wrap_pyfunction!(off_policy::estimate_value, module)?)?;
    module.add_function(wrap_pyfunction!(number_distinct, module)?)?;
    module.add_function(wrap_pyfunction!(simulate, module)?)
}

/// The function of a custom policy, if a description has one, and whether it is plain Python.
fn hook_of(spec: &Bound<PyAny>) -> PyResult<(Option<Arc<dyn PolicyHook>>, bool)> {
    let hooks: UserHooks = spec.get_item("hooks")?.extract()?;
    let in_python = hooks.calls_python();
    Ok((hooks.into_hooks(spec.py())?.policy, in_python))
}

/// Numbers items of `width` bytes. Returns each item's number, and each number's first item.
#[pyfunction]
fn number_distinct<'py>(
    bytes: PyReadonlyArray1<'py, u8>,
    width: usize,
) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let (py, bytes) = (bytes.py(), bytes.as_slice()?);
    let (numbers, firsts) = py.detach(|| bandits::number_distinct(bytes, width));
    Ok((numbers.into_pyarray(py), firsts.into_pyarray(py)))
}

/// Returns flat arrays of the work done, and the exception that cut it short, if any.
#[pyfunction]
fn simulate<'py>(
    spec: &Bound<'py, PyAny>,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<(Bound<'py, PyDict>, Option<PyErr>)> {
    let py = spec.py();
    let simulation: Simulation = from_spec(spec)?;
    let (hook, in_python) = hook_of(spec)?;
    let threads = if in_python { 1 } else { simulation.batches().min(threads as u64) as usize };
    simulation.ensure_memory(threads).map_err(raise)?;
    let collector = Collector::default();
    // An error inside is the job's own, which `long_call` returns.
    let work = |job: &Job| simulation.run(simd::level(), hook.as_deref(), job, &collector);
    let outcome = if in_python {
        attached_call(threads, Some(&progress), work)
    } else {
        long_call(py, threads, Some(&progress), work)
    };

    let results = collector.into_results();
    let moments =
        results.points.as_flattened().iter().flat_map(|curve| [curve.mean, curve.squares]);
    let done = PyDict::new(py);
    done.set_item("steps", results.steps)?;
    done.set_item("width", simulation.width())?;
    done.set_item("moments", Vec::from_iter(moments).into_pyarray(py))?;
    done.set_item("total_reward", results.total_reward.into_pyarray(py))?;
    done.set_item("total_regret", results.total_regret.into_pyarray(py))?;
    done.set_item("arms", results.record.arms.into_pyarray(py))?;
    done.set_item("rewards", results.record.rewards.into_pyarray(py))?;
    done.set_item("contexts", results.record.contexts.into_pyarray(py))?;
    done.set_item("means", results.record.means.into_pyarray(py))?;
    done.set_item("values", results.record.values.into_pyarray(py))?;
    Ok((done, outcome.err()))
}
