//! Numbering the cells of a column of Python objects, so that Python reads each kind only once.

use std::collections::HashMap;

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString, PyTuple};

use super::masks::address_of_item;

type Integers<'py> = Bound<'py, PyArray1<i64>>;
type Addresses = [usize; 7];

const MAX_DEPTH: u8 = 4;
const CACHE_BITS: u32 = 9;
const CELLS_PER_SIGNAL_CHECK: usize = 1 << 16;

/// Returns each cell's number, and the first cell of each number. Cells of one number are equal and
/// of one type. Equal cells of a rarer type may get different numbers.
#[pyfunction]
pub fn number_cells<'py>(cells: &Bound<'py, PyList>) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let py = cells.py();
    let (mut numbers, mut firsts) = (Vec::with_capacity(cells.len()), Vec::new());
    let (mut seen, mut key) = (HashMap::new(), Vec::new());
    let mut by_address = vec![(Addresses::default(), 0); 1 << CACHE_BITS];
    for (row, cell) in cells.iter().enumerate() {
        if (row + 1) % CELLS_PER_SIGNAL_CHECK == 0 {
            // The main thread can only hear Ctrl-C while no other holds the GIL.
            py.detach(|| ());
            py.check_signals()?;
        }
        let (addresses, slot) = addresses_of(&cell);
        let cached = &mut by_address[slot];
        // One test of all the words, since where they first differ cannot be predicted.
        if cached.0.iter().zip(addresses).fold(0, |bits, (old, new)| bits | (old ^ new)) != 0 {
            key.clear();
            write_key(&cell, MAX_DEPTH, &mut key);
            let number = seen.get(&key).copied().unwrap_or_else(|| {
                let number = firsts.len() as i64;
                firsts.push(row as i64);
                seen.insert(key.clone(), number);
                number
            });
            *cached = (addresses, number);
        }
        numbers.push(cached.1);
    }
    Ok((numbers.into_pyarray(py), firsts.into_pyarray(py)))
}

/// What identifies a cell without reading it, and its slot in the cache. Short lists are usually
/// new objects with shared items, so they go by those.
fn addresses_of(cell: &Bound<PyAny>) -> (Addresses, usize) {
    let mix =
        |hash: u64, address: usize| (hash ^ address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut addresses = Addresses::default();
    addresses[0] = cell.as_ptr().addr();
    let mut hash = mix(0, addresses[0]);
    if let Ok(list) = cell.cast_exact::<PyList>()
        && let length = list.len()
        && length < addresses.len()
    {
        // No object is at the address 1.
        (addresses[0], hash) = (1, 0);
        for (index, address) in addresses[1..=length].iter_mut().enumerate() {
            *address = address_of_item(list, index);
            hash = mix(hash, *address);
        }
    }
    (addresses, (hash >> (u64::BITS - CACHE_BITS)) as usize)
}

/// Appends a tag for the cell's type, and its contents or else its address.
fn write_key(cell: &Bound<PyAny>, depth: u8, key: &mut Vec<u8>) {
    let mut head = |tag: u8, mut number: u64| {
        // Seven bits a byte keep the usual key short, and so quick to hash.
        key.push(tag);
        while number >= 0x80 {
            key.push(number as u8 | 0x80);
            number >>= 7;
        }
        key.push(number as u8);
    };
    if let Some(whole) = cell.cast_exact::<PyInt>().ok().and_then(|x| x.extract::<i64>().ok()) {
        head(b'i', whole as u64);
    } else if let Some(text) = cell.cast_exact::<PyString>().ok().and_then(|x| x.to_str().ok()) {
        head(b's', text.len() as u64);
        key.extend_from_slice(text.as_bytes());
    } else if let (Ok(list), 1..) = (cell.cast_exact::<PyList>(), depth) {
        head(b'l', list.len() as u64);
        list.iter().for_each(|item| write_key(&item, depth - 1, key));
    } else if let (Ok(tuple), 1..) = (cell.cast_exact::<PyTuple>(), depth) {
        head(b't', tuple.len() as u64);
        tuple.iter_borrowed().for_each(|item| write_key(&item, depth - 1, key));
    } else if let Ok(float) = cell.cast_exact::<PyFloat>() {
        head(b'f', float.value().to_bits());
    } else if depth < MAX_DEPTH {
        head(b'@', cell.as_ptr().addr() as u64);
    } else if let Some(mask) = entries::<i8>(cell) {
        head(b'm', mask.len() as u64);
        key.extend(mask.into_iter().map(i8::cast_unsigned));
    } else if let Some(flags) = entries::<bool>(cell) {
        head(b'b', flags.len() as u64);
        key.extend(flags.into_iter().map(u8::from));
    } else if let Some(labels) = entries::<i64>(cell) {
        head(b'a', labels.len() as u64);
        key.extend(labels.into_iter().flat_map(i64::to_ne_bytes));
    } else {
        head(b'@', cell.as_ptr().addr() as u64);
    }
}

/// A copy of a flat array of this type, which for a short one costs less than a checked borrow.
pub fn entries<T: numpy::Element>(cell: &Bound<PyAny>) -> Option<Vec<T>> {
    cell.cast_exact::<PyArray1<T>>().ok()?.to_vec().ok()
}
