//! The byte form of a run's state: MessagePack with named fields, which later versions can read.
//!
//! A run is written and read as a stream, so that it never has to fit in memory twice. The names of
//! serialised fields are part of the format: to rename one in the code, give it `serde(rename)`.

mod nested;
mod outline;

use std::fmt::{self, Display};
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};
pub use nested::{read_nested, write_nested};
use outline::Outline;

pub const DAMAGED: &str = "the saved state is damaged";

/// What a run is made of: it can be copied, moved between threads and saved.
pub trait Part: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}
impl<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static> Part for T {}

pub trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub fn damaged(cause: impl Display) -> Error {
    Error::Invalid(format!("{DAMAGED}: {cause}"))
}

pub fn unwritten(cause: impl Display) -> Error {
    Error::Invalid(format!("the state could not be written: {cause}"))
}

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    let mut buffered = BufWriter::new(out);
    rmp_serde::encode::write_named(&mut buffered, value).map_err(unwritten)?;
    buffered.flush().map_err(unwritten)
}

/// Reads one value, and leaves `source` just past it.
pub fn read<T: DeserializeOwned>(source: &mut dyn Source) -> Result<T> {
    let mut buffered = BufReader::new(source);
    let value = rmp_serde::from_read(&mut buffered).map_err(damaged)?;
    let unread = buffered.buffer().len() as i64;
    buffered.into_inner().seek_relative(-unread).map_err(damaged)?;
    Ok(value)
}

/// All that `work` writes.
pub fn collect(work: impl FnOnce(&mut dyn Write) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    work(&mut bytes).expect("writing plain data to memory cannot fail");
    bytes
}

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    collect(|out| write(out, value))
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(damaged)
}

/// Replaces a fresh value with a saved one of the same sizes. Altered data can then at worst fail
/// a bounds check.
pub fn restore<T>(fresh: &mut T, source: &mut dyn Source) -> Result<()>
where
    T: Serialize + DeserializeOwned,
{
    let expected: Outline = from_bytes(&to_bytes(fresh))?;
    let start = source.stream_position().map_err(damaged)?;
    expected.admit(&read(source)?, "layout", false)?;
    source.seek(SeekFrom::Start(start)).map_err(damaged)?;
    *fresh = read(source)?;
    Ok(())
}

/// For `serde(deserialize_with)`: allocates a long list once, where serde would double its way up.
pub fn exact<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    deserializer.deserialize_seq(Exact(PhantomData))
}

struct Exact<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Exact<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        list.try_reserve_exact(items.size_hint().unwrap_or(0)).map_err(de::Error::custom)?;
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        Ok(list)
    }
}
