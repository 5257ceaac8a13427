//! The byte form of a run's state: MessagePack with named fields, which later versions can read.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("writing plain data to memory cannot fail")
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::Invalid(format!("the saved state is damaged: {error}")))
}
