//! A Gymnasium environment, stepped in Python.

use std::sync::Arc;

use numpy::{
    AllowTypeChange, Element, PyArrayDyn, PyArrayLikeDyn, PyArrayMethods, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList};
use serde::Deserialize;
use tdzero_core::envs::{ActionBox, Ending, Env, LARGEST_REWARD, Outcome, State};
use tdzero_core::random::{Rng, below};
use tdzero_core::{Result, files};

use crate::action_array::action_array;
use crate::call::carry;

const MAX_VIEWED_DIMENSIONS: usize = 32;

#[derive(Clone, Deserialize)]
pub struct Spaces {
    observations: Observations,
    first_action: i64,
    actions: usize,
    /// Present where actions are continuous, and then the two above are not read.
    #[serde(default)]
    action_box: Option<Arc<ActionBox>>,
    /// Whether states restrict their actions.
    masked: bool,
    #[serde(default)]
    info_mask: InfoMask,
    /// A limit besides any that the environment keeps itself.
    time_limit: Option<u64>,
}

/// What to do about `info["action_mask"]`.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum InfoMask {
    #[default]
    Ignore,
    Obey,
    /// None was found before the run began, and it is too late to obey one.
    Refuse,
}

/// `reset`, `step`, and the `action_masks` to obey if there is one.
pub struct Methods {
    reset: Py<PyAny>,
    step: Py<PyAny>,
    action_masks: Option<Py<PyAny>>,
}

impl FromPyObject<'_, '_> for Methods {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Self> {
        let method = |position: usize| given.get_item(position).map(Bound::unbind);
        let action_masks = if given.len()? > 2 { Some(method(2)?) } else { None };
        Ok(Self { reset: method(0)?, step: method(1)?, action_masks })
    }
}

#[derive(Clone, Deserialize)]
enum Observations {
    /// One whole number: its first value, and how many it has.
    Discrete(i64, usize),
    /// Several, which index a table with the last running fastest.
    Digits(Vec<(i64, usize)>),
    Box(usize),
    /// Anything else, which only Python can read.
    Other,
}

pub struct Gymnasium {
    spaces: Spaces,
    methods: Arc<Methods>,
    present: Option<Arc<Py<PyList>>>,
    seeded: bool,
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
    /// The entries of the mask that is being read.
    entries: Vec<f64>,
}

type Any<'py> = Bound<'py, PyAny>;

impl Gymnasium {
    pub fn new(spaces: Spaces, methods: Arc<Methods>, present: Option<Arc<Py<PyList>>>) -> Self {
        Self {
            spaces,
            methods,
            present,
            seeded: false,
            index: 0,
            point: Vec::new(),
            allowed: Vec::new(),
            entries: Vec::new(),
        }
    }

    fn call_reset(&mut self, py: Python, rng: &mut Rng) -> PyResult<()> {
        // Seeded once, as Gymnasium asks: later episodes go on with the same generator.
        let seed = (!self.seeded).then(|| below(rng, u32::MAX as usize));
        let returned =
            self.methods.reset.bind(py).call((), Some(&[("seed", seed)].into_py_dict(py)?))?;
        self.seeded = true;
        let (observation, info): (Any, Any) =
            returned.extract().map_err(|_| misshapen("reset", "(observation, info)", &returned))?;
        self.see(&observation)?;
        self.see_masks(&info, Ending::Continues)
    }

    fn call_step<'py>(
        &mut self,
        py: Python<'py>,
        action: impl IntoPyObject<'py>,
    ) -> PyResult<(f64, Ending)> {
        let returned = self.methods.step.bind(py).call1((action,))?;
        let parts = "(observation, reward, terminated, truncated, info)";
        let (observation, reward, terminated, truncated, info): (Any, Any, Any, Any, Any) =
            returned.extract().map_err(|_| misshapen("step", parts, &returned))?;
        // Arithmetic on a `Box` action leaves an array of one number.
        let reward: f64 = (reward.extract().or_else(|_| reward.call_method0("item")?.extract()))
            .map_err(|_: PyErr| misshapen("step", "a number as the reward", &reward))?;
        if reward.is_nan() || reward.abs() > LARGEST_REWARD {
            let message = format!("a reward must be within ±1e100, but step returned {reward:e}");
            return Err(PyValueError::new_err(message));
        }
        let ending = Ending::new(terminated.is_truthy()?, truncated.is_truthy()?);
        self.see(&observation)?;
        self.see_masks(&info, ending)?;
        Ok((reward, ending))
    }

    fn see(&mut self, observation: &Any) -> PyResult<()> {
        if let Some(present) = &self.present {
            return present.bind(observation.py()).set_item(0, observation);
        }
        let fits = match &self.spaces.observations {
            &Observations::Discrete(first, count) => {
                digit(observation, (first, count)).map(|index| self.index = index).is_some()
            }
            Observations::Digits(digits) => {
                index_of(observation, digits).map(|index| self.index = index).is_some()
            }
            &Observations::Box(dimensions) => read_point(observation, dimensions, &mut self.point),
            Observations::Other => false,
        };
        if fits {
            return Ok(());
        }
        let message = format!(
            "the observation {observation:?} is not finite, or does not fit the observation_space"
        );
        Err(PyValueError::new_err(message))
    }

    /// An action is allowed unless a published mask leaves it out.
    fn see_masks(&mut self, info: &Any, ending: Ending) -> PyResult<()> {
        self.allowed.clear();
        if ending == Ending::Terminated {
            return Ok(());
        }
        let (py, mut published) = (info.py(), None);
        if self.spaces.info_mask != InfoMask::Ignore {
            let key = pyo3::intern!(py, "action_mask");
            published = match info.cast::<PyDict>() {
                Ok(info) => info.get_item(key)?,
                Err(_) => info.get_item(key).ok(),
            }
            .filter(|mask| !mask.is_none());
        }
        if published.is_some() && self.spaces.info_mask == InfoMask::Refuse {
            return Err(PyValueError::new_err(
                "info has an 'action_mask' here, but had none at the start: publish one from \
                 reset too, or pass action_mask=False to ignore it",
            ));
        }
        if !self.spaces.masked {
            return Ok(());
        }
        self.allowed.resize(self.spaces.actions, true);
        if let Some(mask) = published {
            self.restrict("info['action_mask']", &mask)?;
        }
        if let Some(method) = &self.methods.action_masks {
            self.restrict("action_masks()", &method.bind(py).call0()?)?;
        }
        if self.allowed.contains(&true) {
            return Ok(());
        }
        // Many environments allow nothing once an episode is over, even if only by its time limit.
        self.allowed.clear();
        if ending == Ending::Truncated {
            return Ok(());
        }
        Err(PyValueError::new_err(
            "the action mask allows nothing, although the episode goes on: end the episode there, \
             or pass action_mask=False to ignore the mask",
        ))
    }

    fn restrict(&mut self, name: &str, mask: &Any) -> PyResult<()> {
        let (actions, entries) = (self.spaces.actions, &mut self.entries);
        let read = if let Ok(bytes) = mask.cast::<PyArrayDyn<i8>>() {
            read_flat(bytes, actions, entries, f64::from).is_ok()
        } else if let Ok(flags) = mask.cast::<PyArrayDyn<bool>>() {
            read_flat(flags, actions, entries, f64::from).is_ok()
        } else {
            read_point(mask, actions, entries)
        };
        if !read || entries.len() != actions || entries.iter().any(|&x| x != 0.0 && x != 1.0) {
            return Err(PyValueError::new_err(format!(
                "{name} must have a 0 or 1 for each of the {actions} actions, not be {mask:?}; \
                 action_mask=False ignores it"
            )));
        }
        self.allowed.iter_mut().zip(entries).for_each(|(flag, entry)| *flag &= *entry == 1.0);
        Ok(())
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
    if !array.is_aligned() || array.ndim() > MAX_VIEWED_DIMENSIONS {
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
        let action = self.spaces.first_action + action as i64;
        let (reward, ending) = Python::attach(|py| self.call_step(py, action)).map_err(carry)?;
        Ok(Outcome { next: self.state(), reward, ending })
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.spaces.action_box.as_deref()
    }

    fn step_continuous(&mut self, action: &[f64], _: &mut Rng) -> Result<Outcome<'_>> {
        let bounds = self.spaces.action_box.clone().expect("its actions are continuous");
        let step = |py: Python| self.call_step(py, action_array(py, &bounds, action)?);
        let (reward, ending) = Python::attach(step).map_err(carry)?;
        Ok(Outcome { next: self.state(), reward, ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.spaces.time_limit
    }

    /// The environment's own state is Python's to copy.
    fn save(&self) -> Vec<u8> {
        files::to_bytes(&self.seeded)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.seeded = files::from_bytes(saved)?;
        Ok(())
    }
}
