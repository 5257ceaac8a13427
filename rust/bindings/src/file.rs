//! A binary file of Python's, as a stream that the engine reads or writes.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tdzero_core::Result;
use tdzero_core::files::{self, Source};

use crate::call::{guarded, raise};

/// So many bytes go to or from Python in one call.
const BUFFER_BYTES: usize = 1 << 16;

struct File<'a, 'py> {
    file: &'a Bound<'py, PyAny>,
    position: u64,
    /// What Python raised, Ctrl-C included. It is reported in place of the engine's error.
    exception: Option<PyErr>,
}

impl<'a, 'py> File<'a, 'py> {
    fn call<T>(&mut self, work: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let called = self.file.py().check_signals().and_then(|()| work(self.file));
        called.map_err(|exception| {
            self.exception.get_or_insert(exception);
            io::ErrorKind::Other.into()
        })
    }

    fn using(
        file: &'a Bound<'py, PyAny>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> PyResult<()> {
        let mut file = Self { file, position: 0, exception: None };
        let done = guarded(|| work(&mut file))?;
        file.exception.map_or(done.map_err(raise), Err)
    }
}

impl Write for File<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(BUFFER_BYTES)];
        self.call(|file| file.call_method1("write", (PyBytes::new(file.py(), bytes),)).map(drop))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for File<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (position, wanted) = (self.position, buffer.len().min(BUFFER_BYTES));
        let bytes = self.call(|file| {
            file.call_method1("seek", (position,))?;
            Ok(file.call_method1("read", (wanted,))?.cast_into::<PyBytes>()?)
        })?;
        let count = bytes.as_bytes().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for File<'_, '_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(self.position)
    }
}

pub fn write_to(
    file: &Bound<PyAny>,
    work: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> PyResult<()> {
    File::using(file, |file| {
        let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, file);
        work(&mut buffered)?;
        buffered.flush().map_err(files::unwritten)
    })
}

pub fn read_from(
    file: &Bound<PyAny>,
    work: impl FnOnce(&mut dyn Source) -> Result<()>,
) -> PyResult<()> {
    File::using(file, |file| work(&mut BufReader::with_capacity(BUFFER_BYTES, file)))
}
