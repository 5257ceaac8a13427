//! `1 / √n`, where n counts the arrivals at a state, or the uses of a state-action pair.

use serde::{Deserialize, Serialize};

use crate::rare;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Count {
    cells: usize,
    actions: usize,
    pairs: bool,
    pub here: usize,
    /// By cell, and then by pair: the number of the next visit, and what it will pay. That is
    /// worked out a visit ahead, so that no update waits for a root.
    counts: Vec<[f64; 2]>,
}

impl Count {
    pub fn new(cells: usize, actions: usize, pairs: bool) -> Self {
        Self { cells, actions, pairs, here: 0, counts: vec![[1.0; 2]; cells * (1 + actions)] }
    }

    /// Makes room for `cells` in all.
    pub fn grow(&mut self, cells: usize) {
        let added = std::iter::repeat_n([1.0; 2], cells - self.cells);
        self.counts.splice(self.cells..self.cells, added);
        self.counts.resize(cells * (1 + self.actions), [1.0; 2]);
        self.cells = cells;
    }

    #[inline(always)]
    pub fn begin(&mut self, cell: usize) {
        self.here = cell;
    }

    /// A step that ends the task arrives nowhere, and so is counted by its pair.
    #[inline(always)]
    pub fn pay(&mut self, action: usize, next: Option<usize>) -> f64 {
        let counted = match next {
            Some(cell) if !self.pairs => cell,
            _ => {
                // Keeps this a branch, so that counting states does none of its arithmetic.
                rare();
                self.cells + self.here * self.actions + action
            }
        };
        let [number, pay] = &mut self.counts[counted];
        self.here = next.unwrap_or(0);
        *number += 1.0;
        std::mem::replace(pay, number.sqrt() * (1.0 / *number))
    }
}
