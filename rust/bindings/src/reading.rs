//! Quick ways to read the usual labels and points. Python looks at whatever else is given.

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

type Any<'py> = Bound<'py, PyAny>;

/// A Python `Labels`.
pub struct Names {
    labels: Py<PyAny>,
    /// The labels themselves, unless they are a range or still grow.
    listed: Vec<Py<PyAny>>,
    /// The labels of a `Numbering`, whose `position` adds those that are new.
    growing: Option<Py<PyList>>,
    /// How many labels a `Numbering` may have, and otherwise 0.
    limit: usize,
    /// Their positions, unless they are a range.
    positions: Option<Py<PyDict>>,
    /// How many there are if they count from 0, and otherwise 0.
    counted: usize,
    length: usize,
    has_booleans: bool,
}

impl FromPyObject<'_, '_> for Names {
    type Error = PyErr;

    fn extract(labels: Borrowed<PyAny>) -> PyResult<Self> {
        let positions: Option<Py<PyDict>> = labels.getattr("_positions")?.extract()?;
        let length = labels.len()?;
        let all = labels.getattr("_labels")?;
        let growing = all.cast_exact::<PyList>().ok().map(|list| list.clone().unbind());
        let limit = if growing.is_some() { labels.getattr("limit")?.extract()? } else { 0 };
        let listed: Vec<Py<PyAny>> =
            if positions.is_some() && growing.is_none() { all.extract()? } else { vec![] };
        let counts = positions.is_none()
            && all.get_item(0)?.eq(0)?
            && all.get_item(length - 1)?.eq(length - 1)?;
        let counted = if counts { length } else { 0 };
        let has_booleans =
            listed.iter().any(|label| label.bind(labels.py()).is_instance_of::<PyBool>());
        let labels = labels.to_owned().unbind();
        Ok(Self { labels, listed, growing, limit, positions, counted, length, has_booleans })
    }
}

impl Names {
    #[inline]
    pub fn label<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Any<'py>> {
        match self.listed.get(position) {
            Some(label) => Ok(label.bind(py).clone()),
            None if position < self.counted => Ok(PyInt::new(py, position).into_any()),
            None => match &self.growing {
                Some(labels) => labels.bind(py).get_item(position),
                None => self.labels.bind(py).get_item(position),
            },
        }
    }

    /// How many labels there are so far, if they grow.
    #[inline]
    pub fn grown(&self, py: Python) -> Option<usize> {
        self.growing.as_ref().map(|labels| labels.bind(py).len())
    }

    /// Forgets the labels that have come since there were only so many.
    pub fn shrink(&self, py: Python, length: usize) -> PyResult<()> {
        if self.grown(py) > Some(length) {
            self.labels.call_method1(py, "shrink", (length,))?;
        }
        Ok(())
    }

    /// Where a label stands, if that is plain to see. A `Numbering` may gain it.
    #[inline]
    pub fn find(&self, label: &Any) -> Option<usize> {
        match &self.positions {
            Some(positions) => match positions.bind(label.py()).get_item(label).ok()? {
                Some(position) => position.extract().ok(),
                None => self.add(positions.bind(label.py()), label),
            },
            None => label.extract().ok().filter(|&index| index < self.counted),
        }
    }

    /// Numbers a new label that needs no checks. Python checks the memory as the count doubles.
    #[inline(never)]
    fn add(&self, positions: &Bound<PyDict>, label: &Any) -> Option<usize> {
        let labels = self.growing.as_ref()?.bind(label.py());
        let count = labels.len();
        (count < self.limit && !count.is_power_of_two() && is_plain_label(label, 0))
            .then_some(())?;
        labels.append(label).and_then(|()| positions.set_item(label, count)).ok()?;
        Some(count)
    }

    #[inline]
    pub fn position(&self, label: &Any) -> PyResult<usize> {
        let ask = || self.labels.bind(label.py()).call_method1("position", (label,))?.extract();
        self.find(label).map_or_else(ask, Ok)
    }

    /// The same, for a label that is probably the very object at `guess`.
    #[inline]
    pub fn position_at(&self, guess: usize, label: &Any) -> PyResult<usize> {
        match self.listed.get(guess) {
            Some(listed) if listed.is(label) => Ok(guess),
            _ => self.position(label),
        }
    }

    /// What `Labels.flags` gives, or nothing if nothing was chosen.
    #[inline]
    pub fn read_flags(
        &self,
        name: &str,
        chosen: Option<&Any>,
        flags: &mut Vec<bool>,
    ) -> PyResult<()> {
        flags.clear();
        if let Some(chosen) = chosen {
            flags.resize(self.length, false);
            if self.plain_flags(chosen, flags).is_none() {
                let labels = self.labels.bind(chosen.py());
                *flags = labels.call_method1("flags", (name, chosen))?.extract()?;
            }
        }
        Ok(())
    }

    /// Fills `flags` from a list, tuple or array that is plainly a mask, or plainly distinct labels.
    pub fn plain_flags(&self, chosen: &Any, flags: &mut [bool]) -> Option<()> {
        if let Ok(list) = chosen.cast_exact::<PyList>() {
            self.flags_of_objects(|| list.iter(), flags)
        } else if let Ok(tuple) = chosen.cast_exact::<PyTuple>() {
            self.flags_of_objects(|| tuple.iter(), flags)
        } else if let Ok(array) = chosen.cast::<PyArray1<i8>>() {
            mask_of_array(array, flags)
        } else if let Ok(array) = chosen.cast::<PyArray1<bool>>() {
            mask_of_array(array, flags)
        } else {
            let array = chosen.cast::<PyArray1<i64>>().ok()?.try_readonly().ok()?;
            let numbers = array.as_slice().ok()?;
            self.flags_of_objects(
                || numbers.iter().map(|&x| PyInt::new(chosen.py(), x).into_any()),
                flags,
            )
        }
    }

    fn flags_of_objects<'py, I: ExactSizeIterator<Item = Any<'py>>>(
        &self,
        entries: impl Fn() -> I,
        flags: &mut [bool],
    ) -> Option<()> {
        let bit = |entry: Any| match entry.cast_exact::<PyBool>() {
            Ok(flag) => (!self.has_booleans).then(|| i64::from(flag.is_true())),
            // With one or two labels, zeros and ones may be labels.
            Err(_) if self.length > 2 => entry.cast_exact::<PyInt>().ok()?.extract().ok(),
            Err(_) => None,
        };
        fill_mask(entries().map(bit), flags).or_else(|| {
            flags.fill(false);
            (entries().len() > 0).then_some(())?;
            entries().try_for_each(|label| {
                (label.is_exact_instance_of::<PyInt>() || label.is_exact_instance_of::<PyString>())
                    .then_some(())?;
                let repeated = std::mem::replace(flags.get_mut(self.find(&label)?)?, true);
                (!repeated).then_some(())
            })
        })
    }
}

/// Whether it is an integer, a boolean or a text, or is made of those by a few levels of tuples.
fn is_plain_label(label: &Any, depth: usize) -> bool {
    match label.cast_exact::<PyTuple>() {
        Ok(parts) => depth < 4 && parts.iter().all(|part| is_plain_label(&part, depth + 1)),
        Err(_) => {
            label.is_exact_instance_of::<PyInt>()
                || label.is_exact_instance_of::<PyString>()
                || label.is_exact_instance_of::<PyBool>()
        }
    }
}

fn mask_of_array<T: Element + Copy + Into<i64>>(
    array: &Bound<PyArray1<T>>,
    flags: &mut [bool],
) -> Option<()> {
    fill_mask(array.try_readonly().ok()?.as_slice().ok()?.iter().map(|&x| Some(x.into())), flags)
}

/// Fills `flags` from just so many zeros and ones, not all zeros.
pub fn fill_mask(
    bits: impl ExactSizeIterator<Item = Option<i64>>,
    flags: &mut [bool],
) -> Option<()> {
    (bits.len() == flags.len()).then_some(())?;
    for (flag, bit) in flags.iter_mut().zip(bits) {
        *flag = bit.filter(|bit| matches!(bit, 0 | 1))? == 1;
    }
    flags.contains(&true).then_some(())
}

/// A number whose reading runs no Python code.
#[inline(always)]
pub fn plain_number(value: &Any) -> Option<f64> {
    if let Ok(flag) = value.cast_exact::<PyBool>() {
        Some(f64::from(u8::from(flag.is_true())))
    } else if value.is_exact_instance_of::<PyInt>() {
        value.extract::<i64>().ok().map(|whole| whole as f64)
    } else {
        value.cast::<PyFloat>().ok().map(|float| float.value())
    }
}

/// Fills `point` from a number, or a flat tuple, list or array of just so many finite numbers.
pub fn plain_point(given: &Any, point: &mut [f64]) -> Option<()> {
    fn fill(point: &mut [f64], numbers: impl ExactSizeIterator<Item = Option<f64>>) -> Option<()> {
        (numbers.len() == point.len()).then_some(())?;
        point.iter_mut().zip(numbers).try_for_each(|(x, number)| {
            *x = number.filter(|number| number.is_finite())?;
            Some(())
        })
    }
    if let Ok(tuple) = given.cast_exact::<PyTuple>() {
        fill(point, tuple.iter().map(|x| plain_number(&x)))
    } else if let Ok(list) = given.cast_exact::<PyList>() {
        fill(point, list.iter().map(|x| plain_number(&x)))
    } else if let Some(number) = plain_number(given) {
        fill(point, [Some(number)].into_iter())
    } else if let Ok(doubles) = given.cast::<PyArray1<f64>>() {
        fill(point, doubles.try_readonly().ok()?.as_slice().ok()?.iter().map(|&x| Some(x)))
    } else {
        let singles = given.cast::<PyArray1<f32>>().ok()?.try_readonly().ok()?;
        fill(point, singles.as_slice().ok()?.iter().map(|&x| Some(x.into())))
    }
}
