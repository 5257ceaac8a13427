//! The values of one state's actions.

use super::Argmax;

/// A view of one row. It slices only on demand, as most choices need nothing but the argmax.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub argmax: &'a Argmax,
    pub actions: usize,
    pub(super) first: usize,
    pub(super) values: &'a [f64],
    pub(super) allowed: &'a [bool],
}

impl<'a> Row<'a> {
    /// `argmax` is `Argmax::of(values, allowed)`.
    #[inline(always)]
    pub fn new(values: &'a [f64], allowed: &'a [bool], argmax: &'a Argmax) -> Self {
        Self { argmax, actions: values.len(), first: 0, values, allowed }
    }

    /// Calls rarely used code with a copy. Passing the row itself would force it out of registers
    /// at every step.
    #[inline(always)]
    pub fn with_copy<T>(&self, work: impl FnOnce(Row<'a>) -> T) -> T {
        work(Row::new(self.values(), self.flags(), self.argmax))
    }

    /// Whether each action is allowed, or nothing where nothing restricts the row.
    #[inline(always)]
    pub fn flags(&self) -> &'a [bool] {
        if self.allows_all() { &[] } else { &self.allowed[self.first..][..self.actions] }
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

    pub fn best_actions(self) -> impl Iterator<Item = usize> + Clone {
        self.allowed_actions().filter(move |&action| self.values()[action] == self.argmax.top)
    }
}
