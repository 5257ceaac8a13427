//! One saved state inside another, as a MessagePack byte string that starts with its length.

use std::io::{self, SeekFrom, Write};

use super::{Source, damaged, unwritten};
use crate::Result;

/// A longer state is written twice, first to measure it, rather than held in memory.
const MAX_HELD_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Measure {
    length: usize,
    held: Vec<u8>,
}

impl Write for Measure {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len();
        if self.length <= MAX_HELD_BYTES {
            self.held.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn write_nested(
    mut out: &mut dyn Write,
    inner: &dyn Fn(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut measure = Measure::default();
    inner(&mut measure)?;
    let too_long = |_| unwritten("one run's values pass the format's limit of 4 GB");
    let length = u32::try_from(measure.length).map_err(too_long)?;
    rmp::encode::write_bin_len(&mut out, length).map_err(unwritten)?;
    if measure.length > MAX_HELD_BYTES {
        return inner(out);
    }
    out.write_all(&measure.held).map_err(unwritten)
}

/// Leaves `source` past the byte string, however much of it `inner` reads.
pub fn read_nested(
    mut source: &mut dyn Source,
    inner: impl FnOnce(&mut dyn Source) -> Result<()>,
) -> Result<()> {
    let length = rmp::decode::read_bin_len(&mut source).map_err(damaged)?;
    let end = source.stream_position().map_err(damaged)? + u64::from(length);
    inner(source)?;
    source.seek(SeekFrom::Start(end)).map(drop).map_err(damaged)
}
