//! One value for each state and action.

use std::sync::Arc;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::{Argmax, Masks, Point, Row, Snapshot, Terms, Values, larger};
use crate::envs::State;
use crate::with_length;

/// Keeps each row's argmax beside it, so that a greedy choice, a maximum and most corrections cost
/// the same however many actions there are.
#[derive(Clone, Deserialize)]
#[serde(try_from = "SavedTable")]
pub struct Table<const PLAIN: bool = false> {
    states: usize,
    actions: usize,
    /// Empty where only the masks are kept.
    values: Vec<f64>,
    /// Empty until `refresh`, which a run that only plays in groups never needs.
    argmaxes: Vec<Argmax>,
    /// Whether the rows may have changed since the argmaxes were found, or since they were all alike.
    stale: bool,
    /// What each state allowed when last seen, or empty while nothing has been masked.
    allowed: Arc<[bool]>,
    /// How many masks each state has shown, up to 2. Empty where they were given at the start.
    masks_seen: Vec<u8>,
}

/// A table without its cache.
#[derive(Deserialize)]
struct SavedTable {
    actions: usize,
    #[serde(deserialize_with = "crate::files::exact")]
    values: Vec<f64>,
    allowed: Arc<[bool]>,
    #[serde(default)]
    masks_seen: Vec<u8>,
}

impl<const PLAIN: bool> Serialize for Table<PLAIN> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("Table", 4)?;
        fields.serialize_field("actions", &self.actions)?;
        // The number of values is all that tells the number of states.
        let zeros = vec![0.0; self.states * self.actions - self.values.len()];
        fields.serialize_field("values", if zeros.is_empty() { &self.values } else { &zeros })?;
        fields.serialize_field("allowed", &self.allowed)?;
        fields.serialize_field("masks_seen", &self.masks_seen)?;
        fields.end()
    }
}

impl<const PLAIN: bool> TryFrom<SavedTable> for Table<PLAIN> {
    type Error = &'static str;

    fn try_from(saved: SavedTable) -> Result<Self, Self::Error> {
        let SavedTable { actions, values, allowed, masks_seen } = saved;
        let has_rows = !values.is_empty() && values.len().checked_rem(actions) == Some(0);
        if !has_rows || ![0, values.len()].contains(&allowed.len()) {
            return Err("a table's sizes do not match");
        }
        let mut table = Self { masks_seen, ..Self::new(values, allowed, actions) };
        table.refresh();
        Ok(table)
    }
}

impl<const PLAIN: bool> Table<PLAIN> {
    /// The same value everywhere, and nothing masked.
    pub fn level(states: usize, actions: usize, value: f64) -> Self {
        Self { stale: false, ..Self::new(vec![value; states * actions], Arc::default(), actions) }
    }

    pub fn new(values: Vec<f64>, allowed: Arc<[bool]>, actions: usize) -> Self {
        let (states, argmaxes) = (values.len() / actions, Vec::new());
        Self { states, actions, values, argmaxes, stale: true, allowed, masks_seen: Vec::new() }
    }

    /// `lend`, with the length of a row, if no action is masked.
    pub fn unmasked_values(&mut self) -> Option<(&mut [f64], usize)> {
        self.stale |= self.allowed.is_empty();
        self.allowed.is_empty().then_some((&mut self.values, self.actions))
    }

    #[inline(always)]
    fn parts(&mut self) -> (&mut [f64], Masks<'_>) {
        let Self { states, actions, values, allowed, masks_seen: seen, .. } = self;
        (values, Masks { allowed, seen, states: *states, actions: *actions })
    }

    pub fn bytes(states: usize, actions: usize) -> f64 {
        states as f64 * (9.0 * actions as f64 + size_of::<Argmax>() as f64)
    }

    #[inline(always)]
    fn rescan(&mut self, state: usize) {
        let row = state * self.actions..(state + 1) * self.actions;
        let allowed = if self.allowed.is_empty() { &[] } else { &self.allowed[row.clone()] };
        self.argmaxes[state].rescan(&self.values[row], allowed);
    }

    #[inline(never)]
    fn find_argmaxes(&mut self) {
        self.argmaxes.resize(self.states, Argmax::of(&self.values[..self.actions], &[]));
        if std::mem::take(&mut self.stale) {
            (0..self.states).for_each(|state| self.rescan(state));
        }
    }

    #[inline(never)]
    fn adopt(&mut self, state: usize, allowed: &[bool]) {
        if self.parts().1.adopt(state, allowed) && !self.values.is_empty() {
            self.rescan(state);
        }
    }
}

impl Point for usize {
    type Encoder = ();

    #[inline(always)]
    fn encode(&mut self, (): &(), state: State, _previous: &Self) {
        *self = state.index;
    }

    #[inline(always)]
    fn become_next(&mut self, next: &mut Self) {
        *self = *next;
    }

    #[inline(always)]
    fn index(&self) -> usize {
        *self
    }

    #[inline(always)]
    fn of_row(row: usize) -> Self {
        row
    }

    #[inline(always)]
    fn terms(&self) -> Terms<'_> {
        Terms::One(*self)
    }
}

impl<const PLAIN: bool> Values for Table<PLAIN> {
    type Point = usize;
    const TABULAR: bool = true;
    const PLAIN: bool = PLAIN;

    #[inline(always)]
    fn value(&mut self, &state: &usize, action: usize) -> f64 {
        self.values[state * self.actions + action]
    }

    #[inline(always)]
    fn row(&mut self, &state: &usize) -> Row<'_> {
        let Self { actions, values, argmaxes, allowed, .. } = self;
        Row {
            argmax: &argmaxes[state],
            actions: *actions,
            first: state * *actions,
            values,
            allowed,
        }
    }

    #[inline(always)]
    fn correct(&mut self, &state: &usize, action: usize, change: f64) {
        let value = &mut self.values[state * self.actions + action];
        let (old, new) = (*value, *value + change);
        *value = new;
        let argmax = &mut self.argmaxes[state];
        // An action that has since been masked may equal the top without being a best action.
        if old >= argmax.top {
            if new > argmax.second_best && (PLAIN || action == argmax.best.first as usize) {
                argmax.top = new;
                return;
            } else if new == old {
                return;
            }
        } else if new < argmax.top {
            argmax.second_best = larger(argmax.second_best, new);
            return;
        }
        self.rescan(state);
    }

    #[inline(always)]
    fn correct_row(&mut self, &state: &usize, actions: usize, change: impl Fn(usize) -> f64) {
        with_length!(actions, actions => {
            let row = &mut self.values[state * actions..][..actions];
            (0..actions).for_each(|action| row[action] += change(action));
            if self.allowed.is_empty() {
                return self.argmaxes[state].rescan_inline(row, &[]);
            }
        });
        self.rescan(state);
    }

    #[inline(always)]
    fn restrict(&mut self, &state: &usize, allowed: &[bool]) {
        if !PLAIN {
            self.adopt(state, allowed);
        }
    }

    #[inline(always)]
    fn allowed(&self, &state: &usize) -> &[bool] {
        if self.allowed.is_empty() {
            &[]
        } else {
            &self.allowed[state * self.actions..][..self.actions]
        }
    }

    #[inline(always)]
    fn has_shown_mask(&self, &state: &usize) -> bool {
        self.masks_seen.get(state).is_some_and(|&seen| seen > 0)
    }

    fn lend<'a>(&'a mut self, masks: &mut Vec<Masks<'a>>) -> &'a mut [f64] {
        self.stale = true;
        let (values, own) = self.parts();
        masks.push(own);
        values
    }

    #[inline]
    fn refresh(&mut self) {
        if (self.stale || self.argmaxes.is_empty()) && !self.values.is_empty() {
            self.find_argmaxes();
        }
    }

    fn into_masks(self) -> Self {
        Self { values: Vec::new(), argmaxes: Vec::new(), ..self }
    }

    fn rows(&self) -> usize {
        self.states
    }

    fn grow(&mut self, rows: usize, value: f64) {
        if !self.values.is_empty() {
            self.refresh();
            self.values.resize(rows * self.actions, value);
            self.argmaxes.resize(rows, Argmax::of(&vec![value; self.actions], &[]));
        }
        self.states = rows;
        if !self.allowed.is_empty() {
            let added = std::iter::repeat_n(true, rows * self.actions - self.allowed.len());
            self.allowed = self.allowed.iter().copied().chain(added).collect();
        }
        if !self.masks_seen.is_empty() {
            self.masks_seen.resize(rows, 0);
        }
    }

    fn snapshot(&self) -> Snapshot {
        let mut allowed = self.allowed.to_vec();
        if allowed.contains(&false) || self.masks_seen.contains(&2) {
            let rows = allowed.chunks_mut(self.actions).zip(&self.masks_seen);
            rows.filter(|&(_, &seen)| seen != 1).for_each(|(row, _)| row.fill(false));
        }
        Snapshot::new(self.values.clone(), allowed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Whole-number changes make ties, and the masks change under the table.
        #[test]
        fn the_kept_lead_equals_a_fresh_scan(
            edits in prop::collection::vec((0..5usize, -2..3i32, prop::option::of(1..32u8)), 0..60)
        ) {
            let mut table: Table = Table::level(1, 5, 0.0);
            table.refresh();
            for (action, change, mask) in edits {
                if let Some(mask) = mask {
                    table.restrict(&0, &[0, 1, 2, 3, 4].map(|bit| mask >> bit & 1 == 1));
                }
                table.correct(&0, action, f64::from(change));
                let row = table.row(&0);
                let top = row.allowed_actions().map(|a| row.values()[a]).fold(f64::MIN, f64::max);
                prop_assert_eq!(row.argmax.top, top);
                let best = Vec::from_iter(row.best_actions().map(|action| action as u32));
                prop_assert_eq!(row.argmax.best.count as usize, best.len());
                prop_assert_eq!(row.argmax.best.first, best[0]);
            }
        }
    }
}
