//! Settings that change as learning goes on.

mod recent;

use serde::{Deserialize, Serialize};

use crate::lanes::Lanes;

/// How far learning has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    /// Steps finished.
    pub steps: u64,
    /// Episodes finished.
    pub episodes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Steps,
    Episodes,
}

impl Clock {
    #[inline(always)]
    pub fn read(&self, unit: Unit) -> u64 {
        match unit {
            Unit::Steps => self.steps,
            Unit::Episodes => self.episodes,
        }
    }

    /// Whether neither count of `other` has been reached.
    #[inline(always)]
    pub fn is_before(&self, other: Self) -> bool {
        self.steps < other.steps && self.episodes < other.episodes
    }

    pub fn at_most(self, unit: Unit, count: u64) -> Self {
        match unit {
            Unit::Steps => Self { steps: self.steps.min(count), ..self },
            Unit::Episodes => Self { episodes: self.episodes.min(count), ..self },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u8)]
pub enum Schedule {
    Constant(f64),
    LinearDecay { start: f64, end: f64, length: f64, unit: Unit },
    ExponentialDecay { start: f64, end: f64, rate: f64, unit: Unit },
    VisitDecay { start: f64, end: f64, power: f64 },
}

/// How a schedule falls, whatever its numbers. The last three fall with visits.
#[derive(Clone, Copy, PartialEq)]
pub enum Decay {
    Linear(Unit),
    Exponential(Unit),
    Inverse,
    InverseRoot,
    InversePower,
}

impl Decay {
    /// What it counts, unless that is visits.
    #[inline(always)]
    pub fn unit(self) -> Option<Unit> {
        if let Self::Linear(unit) | Self::Exponential(unit) = self { Some(unit) } else { None }
    }

    /// The value at a count, given `Schedule::terms`.
    #[inline(always)]
    pub fn after<F: Lanes>(self, count: F, terms: [F; 3], power: impl Fn(F, F) -> F) -> F {
        let [start, end, pace] = terms;
        end + match self {
            Self::Linear(_) => {
                (start - end) * (count.all(1.0) - count / pace).larger(count.all(0.0))
            }
            Self::Exponential(_) => (start - end) * power(pace, count),
            Self::Inverse => (start - end) / count,
            Self::InverseRoot => (start - end) / count.root(),
            Self::InversePower => (start - end) * power(count, pace * -1.0),
        }
    }
}

impl Schedule {
    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    /// The value now. `visits` counts the present visit too, so it is at least 1.
    #[inline(always)]
    pub fn at(&self, clock: &Clock, visits: impl FnOnce() -> u64) -> f64 {
        if let Self::Constant(value) = *self { value } else { self.varying(clock, visits) }
    }

    /// The first value. Every kind keeps it in the same place, so reading it takes no test.
    #[inline(always)]
    pub fn start(&self) -> f64 {
        let (Self::Constant(start)
        | Self::LinearDecay { start, .. }
        | Self::ExponentialDecay { start, .. }
        | Self::VisitDecay { start, .. }) = *self;
        start
    }

    /// Out of line, so that a constant pays for one test, not for a jump table or a division.
    #[inline(never)]
    fn varying(&self, clock: &Clock, visits: impl FnOnce() -> u64) -> f64 {
        let Some(decay) = self.decay() else { return self.start() };
        let count = decay.unit().map_or_else(visits, |unit| clock.read(unit));
        match decay {
            Decay::Exponential(_) | Decay::InversePower => {
                recent::after(decay, count, self.terms())
            }
            _ => decay.after(count as f64, self.terms(), |_, _| unreachable!("it takes no power")),
        }
    }

    #[inline(always)]
    pub fn decay(&self) -> Option<Decay> {
        Some(match *self {
            Self::Constant(_) => return None,
            Self::LinearDecay { unit, .. } => Decay::Linear(unit),
            Self::ExponentialDecay { unit, .. } => Decay::Exponential(unit),
            Self::VisitDecay { power: 1.0, .. } => Decay::Inverse,
            Self::VisitDecay { power: 0.5, .. } => Decay::InverseRoot,
            Self::VisitDecay { .. } => Decay::InversePower,
        })
    }

    /// Its start, its end, and its length, rate or power.
    #[inline(always)]
    pub fn terms(&self) -> [f64; 3] {
        match *self {
            Self::Constant(value) => [value, value, 0.0],
            Self::LinearDecay { start, end, length: pace, .. }
            | Self::ExponentialDecay { start, end, rate: pace, .. }
            | Self::VisitDecay { start, end, power: pace } => [start, end, pace],
        }
    }

    pub fn counts_visits(&self) -> bool {
        matches!(self, Self::VisitDecay { .. })
    }
}
