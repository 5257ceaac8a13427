//! `act` and `observe`. They read labels themselves, since a Python layer would triple their time.

use numpy::PyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tdzero_core::env::{Ending, LARGEST_REWARD, Outcome, State};
use tdzero_core::learner::Guided;

use super::gymnasium::read_point;
use super::start::Start;
use crate::call::{guarded, raise};
use crate::exclusive::Exclusive;
use crate::reading::Names;

type Any<'py> = Bound<'py, PyAny>;

/// A state as it was last read from Python.
#[derive(Default)]
struct Seen {
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
    /// The action last picked there.
    action: usize,
}

impl Seen {
    fn state(&self) -> State<'_> {
        State { index: self.index, point: &self.point, allowed: &self.allowed }
    }
}

struct Reader {
    states: Option<Names>,
    dimensions: usize,
    actions: Names,
}

impl Reader {
    #[inline]
    fn read(
        &self,
        names: [&str; 2],
        state: &Any,
        allowed: Option<&Any>,
        seen: &mut Seen,
    ) -> PyResult<()> {
        if let Some(states) = &self.states {
            seen.index = states.position_at(seen.index, state)?;
        } else if !read_point(state, self.dimensions, &mut seen.point) {
            let message =
                format!("{} must be {} finite numbers, not {state:?}", names[0], self.dimensions);
            return Err(PyValueError::new_err(message));
        }
        self.actions.read_flags(names[1], allowed, &mut seen.allowed)
    }
}

#[pyclass(frozen, subclass, module = "tdzero._core.learn")]
pub struct LiveLearner {
    /// With room for a step's two states.
    live: Exclusive<(Guided, [Seen; 2])>,
    reader: Reader,
}

const HERE: [&str; 2] = ["state", "allowed"];

#[pymethods]
impl LiveLearner {
    /// `usual` is what each finite state allows when a call does not say, or empty.
    #[new]
    fn new(
        start: &Start,
        seed: u64,
        states: Option<Names>,
        dimensions: usize,
        actions: Any,
        usual: Vec<bool>,
    ) -> PyResult<Self> {
        let live = Guided::new(start.learner(seed, 0), actions.len()?, usual);
        Ok(Self {
            live: Exclusive::new((live, Default::default())),
            reader: Reader { states, dimensions, actions: actions.extract()? },
        })
    }

    /// Pick an action for a state, from among the actions in `allowed` if that is given.
    #[pyo3(signature = (state, allowed=None))]
    fn act<'py>(&self, state: &Any<'py>, allowed: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        let (live, [here, _]) = &mut *self.live.lock(state.py())?;
        self.reader.read(HERE, state, allowed, here)?;
        let action = guarded(|| {
            live.visit(here.state());
            live.learner.act()
        })?
        .map_err(raise)?;
        here.action = action;
        self.reader.actions.label(state.py(), action)
    }

    /// The chance that `act` would give each action. Asking changes nothing that is learned.
    #[pyo3(signature = (state, allowed=None))]
    fn probabilities<'py>(
        &self,
        state: &Any<'py>,
        allowed: Option<&Any<'py>>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (live, [here, _]) = &mut *self.live.lock(state.py())?;
        self.reader.read(HERE, state, allowed, here)?;
        let chances = guarded(|| live.probabilities_at(here.state()))?.map_err(raise)?;
        Ok(PyArray1::from_vec(state.py(), chances))
    }

    /// Learn from a step, and return the prediction error.
    ///
    /// `terminated` says that the task is over, and then `next_state` is not read. `truncated` says
    /// that time ran out. `next_allowed` lists the actions that `next_state` allows. `next_action`
    /// is the action that will be taken there, if that is not the learner's to choose.
    #[pyo3(signature = (state, action, reward, next_state, terminated=None, truncated=None, *, next_allowed=None, next_action=None))]
    #[pyo3(
        text_signature = "($self, state, action, reward, next_state, terminated=False, truncated=False, *, next_allowed=None, next_action=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are the Python signature")]
    fn observe(
        &self,
        state: &Any,
        action: &Any,
        reward: &Any,
        next_state: &Any,
        terminated: Option<&Any>,
        truncated: Option<&Any>,
        next_allowed: Option<&Any>,
        next_action: Option<&Any>,
    ) -> PyResult<f64> {
        let (live, [here, next]) = &mut *self.live.lock(state.py())?;
        let reader = &self.reader;
        let ending = Ending::new(flag("terminated", terminated)?, flag("truncated", truncated)?);
        let (reward, taken) =
            (checked_reward(reward)?, reader.actions.position_at(here.action, action)?);
        reader.read(HERE, state, None, here)?;
        if !guarded(|| live.allows(here.state(), taken))? {
            return Err(not_allowed(state, action));
        }
        let (mut arrival, mut planned) = (here.state(), None);
        if ending != Ending::Terminated {
            reader.read(["next_state", "next_allowed"], next_state, next_allowed, next)?;
            arrival = next.state();
            if let Some(next_action) = next_action {
                let position = *planned.insert(reader.actions.position(next_action)?);
                if !guarded(|| live.allows_next(arrival, position))? {
                    return Err(not_allowed(next_state, next_action));
                }
            }
        }
        let outcome = Outcome { next: arrival, reward, ending };
        let learned = guarded(|| live.observe(here.state(), taken, outcome, planned))?;
        // The next call will probably start there.
        here.index = next.index;
        learned.map_err(|error| {
            let (py, exception) = (state.py(), raise(error));
            let explain = |batch: Bound<PyModule>| {
                batch
                    .call_method1(
                        "explain_divergence",
                        (exception.value(py), 0, live.learner.clock().steps),
                    )
                    .map(drop)
            };
            py.import("tdzero.errors").and_then(explain).err().unwrap_or(exception)
        })
    }

    /// The steps that it has learned from.
    #[getter]
    fn steps(&self, py: Python) -> PyResult<u64> {
        Ok(self.live.lock(py)?.0.learner.clock().steps)
    }

    /// The episodes whose end it has seen.
    #[getter]
    fn episodes(&self, py: Python) -> PyResult<u64> {
        Ok(self.live.lock(py)?.0.learner.clock().episodes)
    }

    fn _snapshot<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let (live, _) = &*self.live.lock(py)?;
        super::runs::snapshot_arrays(py, guarded(|| live.learner.snapshot())?)
    }

    fn _save(&self, py: Python) -> PyResult<Vec<u8>> {
        Ok(self.live.lock(py)?.0.save())
    }

    fn _load(&self, py: Python, saved: &[u8]) -> PyResult<()> {
        self.live.lock(py)?.0.load(saved).map_err(raise)
    }

    /// Takes over the state of a run's learner.
    fn _adopt(&self, py: Python, saved: &[u8]) -> PyResult<()> {
        self.live.lock(py)?.0.learner.load(saved).map_err(raise)
    }
}

#[inline]
fn flag(name: &str, given: Option<&Any>) -> PyResult<bool> {
    let Some(given) = given else { return Ok(false) };
    given.extract().or_else(|_| match given.extract() {
        Ok(number @ (0u8 | 1)) => Ok(number == 1),
        _ => Err(PyTypeError::new_err(format!("{name} must be True or False, not {given:?}"))),
    })
}

#[inline]
fn checked_reward(given: &Any) -> PyResult<f64> {
    match given.extract::<f64>() {
        Ok(reward) if reward.abs() <= LARGEST_REWARD => Ok(reward),
        Ok(_) => Err(PyValueError::new_err(format!("reward must be within ±1e100, not {given:?}"))),
        Err(_) => Err(PyTypeError::new_err(format!("reward must be a number, not {given:?}"))),
    }
}

fn not_allowed(state: &Any, action: &Any) -> PyErr {
    PyValueError::new_err(format!("state {state:?} does not allow action {action:?}"))
}
