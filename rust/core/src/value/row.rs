//! The values of one state's actions, and which of them lead.

use std::hint::select_unpredictable as select;

use serde::{Deserialize, Serialize};

/// The best allowed actions of a row.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lead {
    /// The highest allowed value.
    pub top: f64,
    /// At least every other allowed value, and infinite in a tie. While the one leader stays
    /// above it, a table need not look at the rest of the row.
    pub rival: f64,
    /// The first and the last action that has the value `top`.
    pub ends: [u32; 2],
    /// How many allowed actions have the value `top`.
    pub ties: u32,
}

impl Lead {
    /// An empty `allowed` allows every action.
    #[inline(always)]
    pub fn of(values: &[f64], allowed: &[bool]) -> Self {
        if allowed.is_empty() {
            Self::among(values.iter().copied())
        } else {
            Self::among(
                values.iter().zip(allowed).map(|(&v, &ok)| select(ok, v, f64::NEG_INFINITY)),
            )
        }
    }

    /// Has no branch on a value, since no predictor can learn which action is ahead.
    #[inline(always)]
    fn among(values: impl Iterator<Item = f64>) -> Self {
        let (mut top, mut second) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        let (mut first, mut last, mut ties) = (0, 0, 0);
        for (action, value) in (0..).zip(values) {
            let (above, level) = (value > top, value >= top);
            first = select(above, action, first);
            last = select(level, action, last);
            ties = select(above, 0, ties) + u32::from(level);
            second = larger(second, if value < top { value } else { top });
            top = larger(top, value);
        }
        let rival = [second, f64::INFINITY][usize::from(ties > 1)];
        Self { top, rival, ends: [first, last], ties }
    }
}

/// One instruction, where `f64::max` spends several more on NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// A view of one row. It slices only on demand, as most choices need nothing but the lead.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub lead: &'a Lead,
    pub actions: usize,
    pub(super) first: usize,
    pub(super) values: &'a [f64],
    pub(super) allowed: &'a [bool],
}

impl<'a> Row<'a> {
    /// `lead` is `Lead::of(values, allowed)`.
    #[inline(always)]
    pub fn new(values: &'a [f64], allowed: &'a [bool], lead: &'a Lead) -> Self {
        Self { lead, actions: values.len(), first: 0, values, allowed }
    }

    #[inline(always)]
    pub fn values(&self) -> &'a [f64] {
        &self.values[self.first..][..self.actions]
    }

    #[inline(always)]
    pub fn allows(&self, action: usize) -> bool {
        self.allows_all() || self.allowed[self.first + action]
    }

    /// Whether nothing restricts the row. A mask that happens to allow everything is not noticed.
    #[inline(always)]
    pub fn allows_all(&self) -> bool {
        self.allowed.is_empty()
    }

    pub fn allowed_actions(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.actions).filter(move |&action| self.allows(action))
    }

    pub fn leaders(self) -> impl Iterator<Item = usize> + Clone {
        self.allowed_actions().filter(move |&action| self.values()[action] == self.lead.top)
    }
}
