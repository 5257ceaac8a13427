//! `act` and `observe`. They read labels themselves, since a Python layer would triple their time.

mod continuous;

use numpy::PyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tdzero_core::Error;
use tdzero_core::envs::{Ending, LARGEST_REWARD, Outcome, State};
use tdzero_core::learner::OnlineLearner;

use super::gymnasium::read_point;
use super::learner_factory::LearnerFactory;
use crate::action_array::PyActionBox;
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
    /// Present where actions are continuous, and then `actions` is not read.
    action_box: Option<PyActionBox>,
    /// Gives a state's mask, for a learner that came from a simulator.
    mask_function: Option<Py<PyAny>>,
}

/// Takes back the numbers that a call has given to new states, unless the call goes through.
struct NewStates<'a, 'py>(Option<(&'a Names, Python<'py>, usize)>);

impl NewStates<'_, '_> {
    #[inline]
    fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for NewStates<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((states, py, known)) = self.0 {
            // At worst a state stays that nothing has been learned of.
            let _ = states.shrink(py, known);
        }
    }
}

impl Reader {
    #[inline]
    fn new_states<'py>(&self, py: Python<'py>) -> NewStates<'_, 'py> {
        NewStates(self.states.as_ref().and_then(|states| Some((states, py, states.grown(py)?))))
    }

    /// Fills in the mask of a state that came with none, unless the learner `knows` it.
    #[inline]
    fn ask(&self, state: &Any, seen: &mut Seen, knows: impl Fn(State) -> bool) -> PyResult<()> {
        if let Some(function) = &self.mask_function
            && seen.allowed.is_empty()
            && !knows(seen.state())
        {
            let flags: Vec<bool> = function.bind(state.py()).call1((state,))?.extract()?;
            // A terminal state allows nothing, but must still get an answer.
            let terminal = !flags.contains(&true);
            seen.allowed.extend(flags.iter().map(|&flag| flag || terminal));
        }
        Ok(())
    }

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

#[pyclass(frozen, subclass, module = "tdzero._core.training")]
pub struct LiveLearner {
    /// With room for a step's two states.
    live: Exclusive<(OnlineLearner, [Seen; 2])>,
    reader: Reader,
}

const HERE: [&str; 2] = ["state", "allowed"];

#[pymethods]
impl LiveLearner {
    /// `spaces` has the finite states, the dimensions of continuous ones, and the actions. `masks` is
    /// as for `OnlineLearner::new`.
    #[new]
    #[pyo3(signature = (start, seed, spaces, constant_table, masks, mask_function, action_box=None))]
    fn new(
        start: &LearnerFactory,
        seed: u64,
        spaces: (Option<Names>, usize, Any),
        constant_table: bool,
        masks: Vec<bool>,
        mask_function: Option<Py<PyAny>>,
        action_box: Option<PyActionBox>,
    ) -> PyResult<Self> {
        let (states, dimensions, actions) = spaces;
        let mut live = OnlineLearner::new(start.learner(seed, 0), actions.len()?, masks);
        live.constant_table = constant_table;
        Ok(Self {
            live: Exclusive::new((live, Default::default())),
            reader: Reader {
                states,
                dimensions,
                actions: actions.extract()?,
                action_box,
                mask_function,
            },
        })
    }

    /// Return an action for a state: a label, or an array within the bounds.
    ///
    /// Args:
    ///     state: A label, or a point.
    ///     allowed: The actions to pick from, as labels or a mask. By default they are those that
    ///         the state last allowed, or all.
    #[pyo3(signature = (state, allowed=None))]
    fn act<'py>(&self, state: &Any<'py>, allowed: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        if let Some(action_box) = &self.reader.action_box {
            continuous::refuse_mask("allowed", allowed)?;
            return self.act_continuous(action_box, state);
        }
        let (live, [here, _]) = &mut *self.live.lock(state.py())?;
        let new_states = self.reader.new_states(state.py());
        self.reader.read(HERE, state, allowed, here)?;
        self.reader.ask(state, here, |state| live.remembers(state))?;
        let action =
            guarded(|| live.act(here.state()))?.map_err(|e| explained(state.py(), e, live))?;
        new_states.keep();
        here.action = action;
        self.reader.actions.label(state.py(), action)
    }

    /// Return the probability that `act` would give each action. Asking changes nothing.
    ///
    /// Args:
    ///     state: A label, or a point.
    ///     allowed: As for `act`.
    #[pyo3(signature = (state, allowed=None))]
    fn probabilities<'py>(
        &self,
        state: &Any<'py>,
        allowed: Option<&Any<'py>>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        if self.reader.action_box.is_some() {
            return Err(PyTypeError::new_err(
                "continuous actions have no probabilities: ask policy.mean and policy.std",
            ));
        }
        let (live, [here, _]) = &mut *self.live.lock(state.py())?;
        let _new_states = self.reader.new_states(state.py());
        self.reader.read(HERE, state, allowed, here)?;
        self.reader.ask(state, here, |state| live.remembers(state))?;
        let probabilities = guarded(|| live.probabilities_at(here.state()))?.map_err(raise)?;
        Ok(PyArray1::from_vec(state.py(), probabilities))
    }

    /// Learn from a step, and return the prediction error.
    ///
    /// Args:
    ///     state: Where the step began.
    ///     action: The action that was taken. A continuous one is clipped to its bounds.
    ///     reward: What it paid.
    ///     next_state: Where it led. It is not read if `terminated`.
    ///     terminated: Whether the task is over, so that the target is the reward alone.
    ///     truncated: Whether time ran out. The episode ends, but the target looks ahead.
    ///     next_allowed: The actions that `next_state` allows, as labels or a mask. If they are
    ///         left out and cannot be known, the step waits for `act(next_state, allowed)`, and
    ///         the error returned is NaN.
    ///     next_action: The action that will be taken in `next_state`, if that is not the
    ///         learner's to choose.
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
        let ending = Ending::new(flag("terminated", terminated)?, flag("truncated", truncated)?);
        let reward = checked_reward(reward)?;
        if let Some(action_box) = &self.reader.action_box {
            continuous::refuse_mask("next_allowed", next_allowed)?;
            return self.observe_continuous(
                action_box,
                [state, action, next_state],
                reward,
                ending,
            );
        }
        let (live, [here, next]) = &mut *self.live.lock(state.py())?;
        let reader = &self.reader;
        let new_states = reader.new_states(state.py());
        let taken = reader.actions.position_at(here.action, action)?;
        reader.read(HERE, state, None, here)?;
        reader.ask(state, here, |state| live.remembers(state))?;
        if !guarded(|| live.allows(here.state(), taken))? {
            return Err(not_allowed(state, action));
        }
        let (mut arrival, mut planned) = (here.state(), None);
        if ending != Ending::Terminated {
            reader.read(["next_state", "next_allowed"], next_state, next_allowed, next)?;
            reader.ask(next_state, next, |state| live.has_fixed_mask(state))?;
            arrival = next.state();
            if let Some(next_action) = next_action {
                let position = *planned.insert(reader.actions.position(next_action)?);
                if !guarded(|| live.allows_next(arrival, position))? {
                    return Err(not_allowed(next_state, next_action));
                }
            }
        }
        new_states.keep();
        let outcome = Outcome { next: arrival, reward, ending };
        let learned = guarded(|| live.observe_or_wait(here.state(), taken, outcome, planned))?;
        // The next call will probably start there.
        here.index = next.index;
        learned.map_err(|error| explained(state.py(), error, live))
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

    fn _masks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let (live, _) = &*self.live.lock(py)?;
        Ok(PyArray1::from_vec(py, guarded(|| live.masks())?))
    }

    fn _require_masks(&self, py: Python) -> PyResult<()> {
        self.live.lock(py)?.0.require_masks();
        Ok(())
    }

    fn _exploring_snapshot<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let (live, _) = &*self.live.lock(py)?;
        super::runs::snapshot_arrays(py, guarded(|| live.learner.exploring_snapshot())?)
    }

    fn _save(&self, py: Python) -> PyResult<Vec<u8>> {
        Ok(self.live.lock(py)?.0.save())
    }

    fn _load(&self, py: Python, saved: &[u8]) -> PyResult<()> {
        self.live.lock(py)?.0.load(saved).map_err(raise)
    }

    /// Takes over the state of a run's learner, and tells it that its episode is left if it `leaves`.
    fn _adopt(&self, py: Python, saved: &[u8], leaves: bool) -> PyResult<()> {
        let learner = &mut self.live.lock(py)?.0.learner;
        learner
            .load(saved)
            .and_then(|()| if leaves { learner.leave() } else { Ok(()) })
            .map_err(raise)
    }
}

/// The exception for an error in learning. That of a divergence names the step.
fn explained(py: Python, error: Error, live: &OnlineLearner) -> PyErr {
    let exception = raise(error);
    let arguments = (exception.value(py).clone(), 0, live.learner.clock().steps);
    let errors = py.import("tdzero.errors");
    let noted = errors.and_then(|errors| errors.call_method1("explain_divergence", arguments));
    noted.err().unwrap_or(exception)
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
