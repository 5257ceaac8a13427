//! Checking that saved state has the sizes of a fresh one, before any of it is trusted.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::DAMAGED;
use crate::{Result, require};

/// The fields whose whole numbers say how much to allocate or how long to loop. Learning never
/// changes them.
const SIZES: [&str; 13] = [
    "actions", "capacity", "columns", "features", "horizon", "inputs", "n", "rows", "settings",
    "shared", "sizes", "stride", "width",
];
/// Only so many items of a list are outlined, which covers the layers of any network.
const OUTLINED_ITEMS: usize = 100;

/// The shape of some saved data, without its bulk.
#[derive(PartialEq)]
pub enum Outline {
    Whole(u64),
    List { length: usize, first: Vec<Outline> },
    Fields(Vec<(String, Outline)>),
    Other,
}

impl Outline {
    /// Requires the same `SIZES`, and the same length in each list that starts out filled.
    pub fn admit(&self, saved: &Self, name: &str, is_size: bool) -> Result<()> {
        let fits = match (self, saved) {
            (Self::Other | Self::List { length: 0, .. }, _) => true,
            (Self::Whole(_), _) => !is_size || self == saved,
            (Self::List { length, first }, Self::List { length: found, first: items }) => {
                let mut pairs = first.iter().zip(items);
                pairs.try_for_each(|(ours, theirs)| ours.admit(theirs, name, is_size))?;
                length == found
            }
            (Self::Fields(ours), Self::Fields(theirs)) => {
                for (name, found) in theirs {
                    if let Some((_, expected)) = ours.iter().find(|(known, _)| known == name) {
                        expected.admit(found, name, is_size || SIZES.contains(&name.as_str()))?;
                    }
                }
                // A lone field may name a variant.
                ours.len() != 1 || theirs.iter().all(|(name, _)| *name == ours[0].0)
            }
            _ => false,
        };
        require!(fits, "{DAMAGED}: its `{name}` does not fit the agent and the problem");
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outliner)
    }
}

struct Outliner;

macro_rules! visit_as_other {
    ($($method:ident($($value:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $value)?) -> Result<Outline, E> {
            Ok(Outline::Other)
        }
    )*};
}

impl<'de> Visitor<'de> for Outliner {
    type Value = Outline;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("plain data")
    }

    visit_as_other!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_f64(f64));
    visit_as_other!(visit_str(&str), visit_bytes(&[u8]));

    fn visit_u64<E>(self, number: u64) -> Result<Outline, E> {
        Ok(Outline::Whole(number))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Outline, A::Error> {
        let mut first = Vec::new();
        while first.len() < OUTLINED_ITEMS
            && let Some(item) = items.next_element()?
        {
            first.push(item);
        }
        let mut length = first.len();
        while items.next_element::<IgnoredAny>()?.is_some() {
            length += 1;
        }
        Ok(Outline::List { length, first })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Outline, A::Error> {
        let fields = std::iter::from_fn(|| entries.next_entry().transpose());
        fields.collect::<Result<_, _>>().map(Outline::Fields)
    }
}
