//! A user's `reset` and `step`.

mod group;

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use serde::{Deserialize, Serialize};
use tdzero_core::envs::{ActionBox, Ending, Env, LARGEST_REWARD, Outcome, SharedEnv, State};
use tdzero_core::random::Rng;
use tdzero_core::{Result, files, require};

use super::calls::{Move, RESET};
use super::compiled::{Compiled, Trial};
use super::failed_only_compiled;
use super::stream::Generator;
use crate::action_array::{PyActionBox, action_array};
use crate::call::carry;
use crate::reading::{Names, plain_number, plain_point};

/// The next state's index, point and allowed flags, the reward, and whether it terminated.
type Moved = (i64, Vec<f64>, Vec<bool>, f64, bool);

/// The action's index or `RESET`, and its coordinates if it is continuous.
type Taken<'a> = (i64, &'a [f64]);

/// An index, or a list of coordinates.
fn plain_action<'py>(py: Python<'py>, taken: Taken) -> PyResult<Bound<'py, PyAny>> {
    match taken {
        (index, []) => index.into_bound_py_any(py),
        (_, coordinates) => coordinates.into_bound_py_any(py),
    }
}

/// Both versions check everything that the user's code returns.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Functions {
    /// `plain(action, index, point, steps, rng)` gives `(index, point, allowed, reward, terminated)`.
    /// A last argument tells it what a `direct` call has already returned or raised.
    plain: Py<PyAny>,
    direct: Option<Direct>,
    compiled: Option<Compiled<Move>>,
    dimensions: usize,
    /// The number of actions if states restrict them, and otherwise 0.
    flags: usize,
    #[pyo3(default)]
    action_box: Option<PyActionBox>,
    time_limit: Option<u64>,
}

/// The user's `step` itself. The usual things that it returns are read without going back to Python.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Direct {
    step: Py<PyAny>,
    actions: Actions,
    states: Option<Names>,
    /// `state(index, point)` makes a continuous state in the user's form.
    state: Py<PyAny>,
}

#[derive(FromPyObject)]
enum Actions {
    Listed(Names),
    Continuous(PyActionBox),
}

impl Direct {
    fn call<'py>(
        &self,
        place: &Place,
        (index, coordinates): Taken,
        rng: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = rng.py();
        let state = match &self.states {
            Some(states) => states.label(py, place.index as usize)?,
            None => self.state.bind(py).call1((0, &place.point))?,
        };
        let action = match &self.actions {
            Actions::Listed(actions) => actions.label(py, index as usize)?,
            Actions::Continuous(actions) => action_array(py, &actions.bounds, coordinates)?,
        };
        self.step.bind(py).call1((state, action, rng))
    }

    /// The reward and the ending. `place` moves only if all is in order, by way of `spare`.
    fn accept(
        &self,
        returned: &Bound<PyAny>,
        place: &mut Place,
        spare: &mut Vec<f64>,
    ) -> Option<(f64, bool)> {
        let parts = returned.cast_exact::<PyTuple>().ok().filter(|parts| parts.len() == 3)?;
        let part = |position| parts.get_borrowed_item(position).ok();
        let reward = plain_number(&*part(1)?).filter(|reward| reward.abs() <= LARGEST_REWARD)?;
        let terminated = part(2)?.extract().ok()?;
        if let Some(states) = &self.states {
            place.index = states.find(&*part(0)?)? as i64;
        } else {
            spare.resize(place.point.len(), 0.0);
            plain_point(&*part(0)?, spare)?;
            std::mem::swap(spare, &mut place.point);
        }
        Some((reward, terminated))
    }
}

impl Functions {
    pub fn calls_python(&self) -> bool {
        self.compiled.is_none()
    }

    /// Compares the compiled functions with the plain ones on one move, which it does not make.
    #[cold]
    fn check(
        &self,
        compiled: &Compiled<Move>,
        place: &Place,
        action: Taken,
        rng: &Rng,
    ) -> Result<()> {
        compiled.check(place.steps, |py| self.trial(py, compiled, (place, action, rng)))
    }

    fn trial<'py>(
        &self,
        py: Python<'py>,
        compiled: &Compiled<Move>,
        (Place { index, point, steps }, action, rng): (&Place, Taken, &Rng),
    ) -> PyResult<Option<Trial<'py>>> {
        let outcome = |(index, point, allowed, reward, terminated): Moved, rng: &mut Rng| {
            let allowed = if terminated { Vec::new() } else { allowed };
            (index, point, allowed, reward, terminated, rng.rand()).into_bound_py_any(py)
        };
        let (mut to_index, mut to_point) = (*index, point.clone());
        let (mut allowed, mut our_rng, mut plain_rng) =
            (vec![false; self.flags], rng.clone(), rng.clone());
        let copy = (action.0, &mut action.1.to_vec()[..]);
        let action = &plain_action(py, action)?;
        let moved =
            compiled.move_one(copy, (&mut to_index, &mut to_point), &mut allowed, &mut our_rng);
        let Some((reward, terminated)) = moved else { return Ok(None) };
        let call =
            |rng: &Py<PyAny>| self.plain.call1(py, (action, *index, point, *steps, rng, py.None()));
        let plain = Generator::new(py)?.lend(&mut plain_rng, call)?.extract(py)?;
        Ok(Some([
            (action, *index, point).into_bound_py_any(py)?,
            outcome((to_index, to_point, allowed, reward, terminated), &mut our_rng)?,
            outcome(plain, &mut plain_rng)?,
        ]))
    }
}

#[repr(align(128))]
pub struct Simulator {
    functions: Arc<Functions>,
    generator: Option<Generator>,
    place: Place,
    spare: Vec<f64>,
    allowed: Vec<bool>,
    /// The copy of a continuous action that compiled code is given.
    coordinates: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    index: i64,
    point: Vec<f64>,
    steps: u64,
}

impl Simulator {
    pub fn new(functions: Arc<Functions>) -> Self {
        let place = Place { index: 0, point: vec![0.0; functions.dimensions], steps: 0 };
        Self {
            generator: None,
            place,
            spare: Vec::new(),
            allowed: vec![false; functions.flags],
            coordinates: vec![0.0; functions.action_box.as_ref().map_or(0, |x| x.bounds.size())],
            functions,
        }
    }

    #[inline]
    fn advance(&mut self, action: Taken, rng: &mut Rng) -> Result<(f64, bool)> {
        if let Some(compiled) = &self.functions.compiled {
            if compiled.check_is_due(self.place.steps) {
                self.functions.check(compiled, &self.place, action, rng)?;
            }
            let Place { index, point, .. } = &mut self.place;
            let copy = (action.0, &mut self.coordinates[..]);
            if let Some(moved) = compiled.move_one(copy, (index, point), &mut self.allowed, rng) {
                return Ok(moved);
            }
        }
        Python::attach(|py| self.advance_in_python(py, action, rng)).map_err(carry)
    }

    #[inline(never)]
    fn advance_in_python(
        &mut self,
        py: Python,
        action: Taken,
        rng: &mut Rng,
    ) -> PyResult<(f64, bool)> {
        let generator = match &mut self.generator {
            Some(generator) => generator,
            absent => absent.insert(Generator::new(py)?),
        };
        let mut called = None;
        if let Some(direct) = self.functions.direct.as_ref().filter(|_| action.0 != RESET) {
            let returned =
                generator.lend(rng, |rng| direct.call(&self.place, action, rng.bind(py)));
            let accept = |returned| direct.accept(returned, &mut self.place, &mut self.spare);
            if let Some(moved) = returned.as_ref().ok().and_then(accept) {
                return Ok(moved);
            }
            called = Some(match returned {
                Ok(returned) => (Some(returned), None),
                Err(raised) => (None, Some(raised.into_value(py))),
            });
        }
        let (Place { index, point, steps }, action) = (&mut self.place, plain_action(py, action)?);
        let call = |rng: &Py<PyAny>| {
            self.functions.plain.call1(py, (action, *index, &*point, *steps, rng, called))
        };
        let (reward, terminated);
        (*index, *point, self.allowed, reward, terminated) =
            generator.lend(rng, call)?.extract(py)?;
        if self.functions.compiled.is_some() {
            // The compiled function relies on their lengths.
            point.resize(self.functions.dimensions, 0.0);
            self.allowed.resize(self.functions.flags, true);
            return Err(failed_only_compiled("the simulator"));
        }
        Ok((reward, terminated))
    }

    #[inline(always)]
    fn take(&mut self, action: Taken, rng: &mut Rng) -> Result<Outcome<'_>> {
        let (reward, terminated) = self.advance(action, rng)?;
        self.place.steps += 1;
        Ok(Outcome { next: self.state(), reward, ending: Ending::new(terminated, false) })
    }

    fn state(&self) -> State<'_> {
        State { index: self.place.index as usize, point: &self.place.point, allowed: &self.allowed }
    }
}

impl Env for Simulator {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.advance((RESET, &[]), rng)?;
        Ok(self.state())
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        self.take((action as i64, &[]), rng)
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.functions.action_box.as_ref().map(|action_box| &action_box.bounds)
    }

    fn step_continuous(&mut self, action: &[f64], rng: &mut Rng) -> Result<Outcome<'_>> {
        self.coordinates.copy_from_slice(action);
        self.take((0, action), rng)
    }

    fn time_limit(&self) -> Option<u64> {
        self.functions.time_limit
    }

    fn shared(&self) -> Option<&dyn SharedEnv> {
        self.functions.steps_groups().then_some(&*self.functions)
    }

    fn skip_to(&mut self, state: usize, steps_made: u64) {
        self.place.index = state as i64;
        self.place.steps += steps_made;
    }

    fn save(&self) -> Vec<u8> {
        files::to_bytes(&self.place)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        let place: Place = files::from_bytes(saved)?;
        require!(
            place.point.len() == self.place.point.len(),
            "the saved run is from another simulator"
        );
        self.place.point.copy_from_slice(&place.point);
        (self.place.index, self.place.steps) = (place.index, place.steps);
        Ok(())
    }
}
