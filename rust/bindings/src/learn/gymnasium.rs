//! A Gymnasium environment, stepped in Python.

use numpy::{
    AllowTypeChange, Element, PyArrayDyn, PyArrayLikeDyn, PyArrayMethods, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use serde::Deserialize;
use tdzero_core::env::{Ending, Env, LARGEST_REWARD, Outcome, State};
use tdzero_core::random::{Rng, below};
use tdzero_core::{Result, saving};

use crate::call::carry;

const MOST_VIEWED_DIMENSIONS: usize = 32;

#[derive(Clone, Deserialize)]
pub struct Spaces {
    observations: Observations,
    first_action: i64,
    actions: usize,
    /// Whether to obey `info["action_mask"]`.
    masked: bool,
    /// A limit besides any that the environment keeps itself.
    time_limit: Option<u64>,
}

#[derive(Clone, Deserialize)]
enum Observations {
    /// One whole number: its first value, and how many it has.
    Discrete(i64, usize),
    /// Several, which index a table with the last running fastest.
    Digits(Vec<(i64, usize)>),
    Box(usize),
}

pub struct Gymnasium {
    spaces: Spaces,
    reset: Py<PyAny>,
    step: Py<PyAny>,
    seeded: bool,
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
}

type Any<'py> = Bound<'py, PyAny>;

impl Gymnasium {
    pub fn new(spaces: Spaces, reset: Py<PyAny>, step: Py<PyAny>) -> Self {
        Self {
            spaces,
            reset,
            step,
            seeded: false,
            index: 0,
            point: Vec::new(),
            allowed: Vec::new(),
        }
    }

    fn call_reset(&mut self, py: Python, rng: &mut Rng) -> PyResult<()> {
        // Seeded once, as Gymnasium asks: later episodes go on with the same generator.
        let seed = (!self.seeded).then(|| below(rng, u32::MAX as usize));
        let returned = self.reset.bind(py).call((), Some(&[("seed", seed)].into_py_dict(py)?))?;
        self.seeded = true;
        let (observation, info): (Any, Any) =
            returned.extract().map_err(|_| misshapen("reset", "(observation, info)", &returned))?;
        self.see(&observation)?;
        self.see_mask(&info, true)
    }

    fn call_step(&mut self, py: Python, action: usize) -> PyResult<(f64, Ending)> {
        let returned = self.step.bind(py).call1((self.spaces.first_action + action as i64,))?;
        let parts = "(observation, reward, terminated, truncated, info)";
        let (observation, reward, terminated, truncated, info): (Any, f64, Any, Any, Any) =
            returned.extract().map_err(|_| misshapen("step", parts, &returned))?;
        if reward.is_nan() || reward.abs() > LARGEST_REWARD {
            let message = format!("a reward must be within ±1e100, but step returned {reward:e}");
            return Err(PyValueError::new_err(message));
        }
        let ending = Ending::new(terminated.is_truthy()?, truncated.is_truthy()?);
        self.see(&observation)?;
        self.see_mask(&info, ending != Ending::Terminated)?;
        Ok((reward, ending))
    }

    fn see(&mut self, observation: &Any) -> PyResult<()> {
        let fits = match &self.spaces.observations {
            &Observations::Discrete(first, count) => {
                digit(observation, (first, count)).map(|index| self.index = index).is_some()
            }
            Observations::Digits(digits) => {
                index_of(observation, digits).map(|index| self.index = index).is_some()
            }
            &Observations::Box(dimensions) => read_point(observation, dimensions, &mut self.point),
        };
        if fits {
            return Ok(());
        }
        let message = format!(
            "the observation {observation:?} is not finite, or does not fit the observation_space"
        );
        Err(PyValueError::new_err(message))
    }

    fn see_mask(&mut self, info: &Any, needed: bool) -> PyResult<()> {
        self.allowed.clear();
        if !(self.spaces.masked && needed) {
            return Ok(());
        }
        let absent = |_| PyValueError::new_err("action_mask=True, but info has no 'action_mask'");
        let mask = info.get_item(pyo3::intern!(info.py(), "action_mask")).map_err(absent)?;
        if let Ok(bytes) = mask.cast::<PyArrayDyn<i8>>() {
            read_flat(bytes, self.spaces.actions, &mut self.allowed, |flag| flag != 0)?;
        } else {
            let flags: PyArrayLikeDyn<bool, AllowTypeChange> = mask.extract()?;
            read_flat(&flags, self.spaces.actions, &mut self.allowed, |flag| flag)?;
        }
        if self.allowed.len() == self.spaces.actions && self.allowed.contains(&true) {
            return Ok(());
        }
        let message =
            format!("the action_mask {mask:?} must have a flag for each action, and allow one");
        Err(PyValueError::new_err(message))
    }

    fn state(&self) -> State<'_> {
        State { index: self.index, point: &self.point, allowed: &self.allowed }
    }
}

fn misshapen(method: &str, parts: &str, returned: &Any) -> PyErr {
    PyTypeError::new_err(format!("{method} must return {parts}, not {returned:?}"))
}

fn digit(value: &Any, (first, count): (i64, usize)) -> Option<usize> {
    let offset = value.extract::<i64>().ok()?.checked_sub(first)?;
    usize::try_from(offset).ok().filter(|&offset| offset < count)
}

fn index_of(observation: &Any, digits: &[(i64, usize)]) -> Option<usize> {
    let (mut parts, mut index) = (observation.try_iter().ok()?, 0);
    for &range in digits {
        index = index * range.1 + digit(&parts.next()?.ok()?, range)?;
    }
    parts.next().is_none().then_some(index)
}

/// Whether `given` is so many finite numbers, which are then in `point`.
pub fn read_point(given: &Any, dimensions: usize, point: &mut Vec<f64>) -> bool {
    // Most observations are float32, and NumPy's own cast would cost a new array each step.
    let read = match given.cast::<PyArrayDyn<f32>>() {
        Ok(singles) => read_flat(singles, dimensions, point, f64::from),
        Err(_) => given
            .extract::<PyArrayLikeDyn<f64, AllowTypeChange>>()
            .and_then(|doubles| read_flat(&doubles, dimensions, point, |x| x)),
    };
    read.is_ok() && point.len() == dimensions && point.iter().all(|x| x.is_finite())
}

/// Leaves `items` empty unless the array has `length` of them: a view may stand for terabytes.
fn read_flat<T: Element + Copy, U>(
    array: &Bound<PyArrayDyn<T>>,
    length: usize,
    items: &mut Vec<U>,
    convert: impl Fn(T) -> U,
) -> PyResult<()> {
    items.clear();
    if array.len() != length {
        return Ok(());
    }
    // A view would misread a field of packed records, whose stride is no whole number of items.
    if !array.is_aligned() || array.ndim() > MOST_VIEWED_DIMENSIONS {
        return read_flat(array.call_method0("flatten")?.cast()?, length, items, convert);
    }
    items.extend(array.try_readonly()?.as_array().iter().map(|&item| convert(item)));
    Ok(())
}

impl Env for Gymnasium {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        Python::attach(|py| self.call_reset(py, rng)).map_err(carry)?;
        Ok(self.state())
    }

    fn step(&mut self, action: usize, _: &mut Rng) -> Result<Outcome<'_>> {
        let (reward, ending) = Python::attach(|py| self.call_step(py, action)).map_err(carry)?;
        Ok(Outcome { next: self.state(), reward, ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.spaces.time_limit
    }

    /// The environment's own state is Python's to copy.
    fn save(&self) -> Vec<u8> {
        saving::to_bytes(&self.seeded)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.seeded = saving::from_bytes(saved)?;
        Ok(())
    }
}
