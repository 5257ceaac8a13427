//! Reading a column of allowed actions. Python looks at whatever cells are left.

use std::collections::HashMap;

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};

use super::cells::entries;
use crate::reading::{Names, fill_mask};

type Any<'py> = Bound<'py, PyAny>;

const CACHE_BITS: u32 = 12;
const CELLS_PER_SIGNAL_CHECK: usize = 4096;

/// Fills the row of `flags` of each `unread` cell that is plain, and marks the cell as read.
#[pyfunction]
pub fn read_plain_masks(
    labels: &Any,
    cells: &Bound<PyList>,
    mut flags: PyReadwriteArray1<bool>,
    mut unread: PyReadwriteArray1<bool>,
) -> PyResult<()> {
    let mut reader = Reader::new(labels)?;
    let rows = flags.as_slice_mut()?.chunks_mut(labels.len()?).zip(unread.as_slice_mut()?);
    for (number, ((row, unread), cell)) in rows.zip(cells).enumerate() {
        *unread = *unread && reader.read(&cell, row).is_none();
        if number % CELLS_PER_SIGNAL_CHECK == 0 {
            cells.py().check_signals()?;
        }
    }
    Ok(())
}

struct Reader<'py> {
    names: Names,
    /// The positions of recent entries. Most lists share their entries, so few need a look-up.
    by_address: Vec<Option<(Any<'py>, usize)>>,
    /// The positions of the labels as Python prints them.
    by_text: HashMap<String, usize>,
}

impl<'py> Reader<'py> {
    fn new(labels: &Any<'py>) -> PyResult<Self> {
        let mut by_text = HashMap::new();
        for (position, label) in labels.try_iter()?.enumerate() {
            let label = label?;
            if is_int_or_str(&label) {
                by_text.insert(label.repr()?.extract()?, position);
            }
        }
        Ok(Self { names: labels.extract()?, by_address: vec![None; 1 << CACHE_BITS], by_text })
    }

    fn read(&mut self, cell: &Any<'py>, flags: &mut [bool]) -> Option<()> {
        let quick = if let Ok(list) = cell.cast_exact::<PyList>() {
            let position = |index| match self.cached(address_of_item(list, index)) {
                None => self.position(&list.get_item(index).ok()?),
                found => found,
            };
            fill_positions((0..list.len()).map(position), flags)
        } else if let Ok(tuple) = cell.cast_exact::<PyTuple>() {
            fill_positions(tuple.iter_borrowed().map(|label| self.position(&label)), flags)
        } else if let Ok(text) = cell.cast_exact::<PyString>() {
            self.read_text(cell.py(), text.to_str().ok()?, flags)
        } else if let Some(bits) = entries::<i8>(cell) {
            fill_mask(bits.into_iter().map(|bit| Some(bit.into())), flags)
        } else if let Some(labels) = entries::<i64>(cell) {
            fill_positions(labels.iter().map(|&x| self.position(&PyInt::new(cell.py(), x))), flags)
        } else {
            entries::<bool>(cell)
                .and_then(|bits| fill_mask(bits.into_iter().map(|bit| Some(bit.into())), flags))
        };
        quick.or_else(|| self.names.plain_flags(cell, flags))
    }

    #[inline(always)]
    fn cached(&self, address: usize) -> Option<usize> {
        let (known, position) = self.by_address[slot(address)].as_ref()?;
        (known.as_ptr().addr() == address).then_some(*position)
    }

    #[inline(always)]
    fn position(&mut self, label: &Any<'py>) -> Option<usize> {
        let address = label.as_ptr().addr();
        self.cached(address).or_else(|| {
            let position = is_int_or_str(label).then(|| self.names.find(label))??;
            self.by_address[slot(address)] = Some((label.clone(), position));
            Some(position)
        })
    }

    /// Reads a list, tuple or array that a CSV file has made text of.
    fn read_text(&mut self, py: Python<'py>, text: &str, flags: &mut [bool]) -> Option<()> {
        let inner = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        // Without a comma, parentheses make no tuple.
        let inner = inner('[', ']').or_else(|| inner('(', ')').filter(|x| x.contains(',')))?;
        let separator = if inner.contains(',') { ',' } else { ' ' };
        let entries = || inner.split(separator).map(str::trim_ascii).filter(|x| !x.is_empty());
        let position = |entry: &str| match entry.parse::<i64>() {
            Ok(number) => self.position(&PyInt::new(py, number)),
            Err(_) => self.by_text.get(entry).copied(),
        };
        fill_positions(entries().map(position), flags).or_else(|| {
            // With one or two labels, the entries may be labels.
            (flags.len() > 2).then_some(())?;
            let bits = Vec::from_iter(entries().map(|entry| match entry {
                "0" | "False" => Some(0),
                "1" | "True" => Some(1),
                _ => None,
            }));
            fill_mask(bits.into_iter(), flags)
        })
    }
}

fn is_int_or_str(label: &Any) -> bool {
    label.is_exact_instance_of::<PyInt>() || label.is_exact_instance_of::<PyString>()
}

/// Fills `flags` from one or more distinct positions.
#[inline]
fn fill_positions(
    positions: impl Iterator<Item = Option<usize>>,
    flags: &mut [bool],
) -> Option<()> {
    flags.fill(false);
    let mut any = None;
    for position in positions {
        any = (!std::mem::replace(flags.get_mut(position?)?, true)).then_some(());
        any?;
    }
    any
}

fn slot(address: usize) -> usize {
    ((address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - CACHE_BITS)) as usize
}

/// One call into Python, where a safe iterator makes four.
#[expect(unsafe_code, reason = "it halves the time to read lists")]
#[inline(always)]
pub(super) fn address_of_item(list: &Bound<PyList>, index: usize) -> usize {
    // SAFETY: the list is alive, Python checks the index, and the pointer is never followed.
    unsafe { pyo3::ffi::PyList_GetItem(list.as_ptr(), index.cast_signed()) }.addr()
}
