//! The factors of UCB's bonus, worked out ahead so that no choice waits for a root or a logarithm.

use crate::elementary::ln;
use crate::lanes::Lanes;
use crate::{dispatch, rare, simd};

/// Empty until UCB first asks.
#[derive(Clone, Default)]
pub struct UcbCache {
    /// By pair: 1 / √visits, or 0 before the first.
    widths: Vec<f64>,
    /// By state: its visits, and √ln of that number and of the next.
    reaches: Vec<[f64; 3]>,
}

impl UcbCache {
    /// √ln of a state's visits, and the width of each action.
    #[inline(always)]
    pub fn of(&mut self, state: usize, actions: usize, visits: &[u64]) -> (f64, &[f64]) {
        if self.widths.is_empty() {
            rare();
            self.fill(actions, visits);
        }
        (self.reaches[state][1], &self.widths[state * actions..][..actions])
    }

    /// Updates the cache with a pair's new visit count.
    #[inline(always)]
    pub fn record_visit(&mut self, state: usize, pair: usize, visits: u64) {
        if let Some([total, now, next]) = self.reaches.get_mut(state) {
            self.widths[pair] = width_after(visits);
            *total += 1.0;
            (*now, *next) = (*next, reach_after(*total + 1.0));
        }
    }

    /// The widths and the reaches, for a group to keep up to date.
    pub fn lend(&mut self, actions: usize, visits: &[u64]) -> (&mut [f64], &mut [f64]) {
        if self.widths.is_empty() {
            self.fill(actions, visits);
        }
        (&mut self.widths, self.reaches.as_flattened_mut())
    }

    /// Invalidates the cache. Call it after changing visit counts directly.
    pub fn invalidate(&mut self) {
        self.widths.clear();
        self.reaches.clear();
    }

    #[inline(never)]
    fn fill(&mut self, actions: usize, visits: &[u64]) {
        self.widths.extend(visits.iter().map(|&visits| width_after(visits)));
        let totals = visits.chunks(actions).map(|row| row.iter().sum::<u64>() as f64);
        self.reaches
            .extend(totals.map(|total| [total, reach_after(total), reach_after(total + 1.0)]));
    }
}

#[inline(always)]
pub fn width<F: Lanes>(visits: F) -> F {
    visits.all(1.0) / visits.root()
}

#[inline(always)]
pub fn reach<F: Lanes>(visits: F) -> F {
    ln(visits).root()
}

#[inline(always)]
fn width_after(visits: u64) -> f64 {
    if visits == 0 { 0.0 } else { width(visits as i64 as f64) }
}

#[inline(never)]
fn reach_after(visits: f64) -> f64 {
    // Every state of a fresh table comes here, and needs no logarithm.
    if visits <= 1.0 {
        return 0.0;
    }
    dispatch!(simd::level(), _token => reach(visits))
}
