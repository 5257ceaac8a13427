//! The best allowed actions of a row.

use crate::elementary::{larger, smaller};
use crate::rare;

/// Rows up to this long are scanned by unrolled code, and their ties are looked up.
pub const SHORT: usize = 8;
/// Stands in `picks` where a draw must be made some slower way.
pub const NO_PICK: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub struct Argmax {
    /// The highest allowed value.
    pub top: f64,
    pub best: BestActions,
    /// At least every other allowed value, and infinite in a tie. While the one best action stays
    /// above it, a table need not look at the rest of the row.
    pub second_best: f64,
}

/// The allowed actions that have the highest value.
#[derive(Clone, Copy, Debug, Default)]
pub struct BestActions {
    pub first: u32,
    pub count: u32,
    /// Each best action equally often, so that a tie is broken by a load and not by a branch.
    picks: [u8; SHORT],
}

impl BestActions {
    /// A best action chosen by random bits, each with the same probability, or now and then none.
    #[inline(always)]
    pub fn pick(&self, bits: u64) -> Option<usize> {
        let pick = self.picks[bits as usize % SHORT];
        (pick != NO_PICK).then_some(usize::from(pick))
    }

    const fn of_mask(mask: u8) -> Self {
        let count = mask.count_ones() as usize;
        let (mut picks, mut slot, mut left) = ([NO_PICK; SHORT], 0, mask);
        while count > 0 && slot < SHORT / count * count {
            picks[slot] = left.trailing_zeros() as u8;
            left &= left - 1;
            left = if left == 0 { mask } else { left };
            slot += 1;
        }
        Self { first: mask.trailing_zeros() % 8, count: count as u32, picks }
    }
}

static BEST_BY_MASK: [BestActions; 256] = {
    let (mut table, mut mask) = ([BestActions::of_mask(0); 256], 0);
    while mask < 256 {
        table[mask] = BestActions::of_mask(mask as u8);
        mask += 1;
    }
    table
};

/// `BestActions::pick` for a set of actions, given as bits. It may give `NO_PICK`.
#[inline(always)]
pub const fn pick_among(actions: u8, bits: u64) -> u8 {
    BEST_BY_MASK[actions as usize].picks[bits as usize % SHORT]
}

/// The least that `second_best` may be. As a comparison, this would compile to a branch.
static MIN_SECOND_BEST: [f64; SHORT + 1] = {
    let mut table = [f64::INFINITY; SHORT + 1];
    table[1] = f64::NEG_INFINITY;
    table
};

impl Argmax {
    /// An empty `allowed` allows every action.
    #[inline(always)]
    pub fn of(values: &[f64], allowed: &[bool]) -> Self {
        let mut argmax = Self::default();
        argmax.rescan(values, allowed);
        argmax
    }

    /// No scan branches on a value, since no predictor can learn which action is ahead.
    #[inline(never)]
    pub fn rescan(&mut self, values: &[f64], allowed: &[bool]) {
        self.rescan_inline(values, allowed);
    }

    /// For a caller that knows the length, and has the values in registers.
    #[inline(always)]
    pub fn rescan_inline(&mut self, values: &[f64], allowed: &[bool]) {
        self.scan::<false>(values, allowed);
    }

    /// The same, where the best actions are likely to be those of the last scan. The processor then picks
    /// an action on that guess, and goes on while the values are still being worked out.
    #[inline(always)]
    pub fn confirm(&mut self, values: &[f64], allowed: &[bool]) {
        self.scan::<true>(values, allowed);
    }

    #[inline(always)]
    fn scan<const GUESSES: bool>(&mut self, values: &[f64], allowed: &[bool]) {
        match values.len() {
            2 => self.scan_short::<2, GUESSES>(values, allowed),
            3 => self.scan_short::<3, GUESSES>(values, allowed),
            4 => self.scan_short::<4, GUESSES>(values, allowed),
            5 => self.scan_short::<5, GUESSES>(values, allowed),
            6 => self.scan_short::<6, GUESSES>(values, allowed),
            7 => self.scan_short::<7, GUESSES>(values, allowed),
            SHORT => self.scan_short::<SHORT, GUESSES>(values, allowed),
            _ => self.scan_long(values, allowed),
        }
    }

    #[inline(always)]
    fn scan_short<const ACTIONS: usize, const GUESSES: bool>(
        &mut self,
        values: &[f64],
        allowed: &[bool],
    ) {
        let mut row: [f64; ACTIONS] = std::array::from_fn(|action| values[action]);
        if !allowed.is_empty() {
            row = std::array::from_fn(|action| masked(row[action], allowed[action]));
        }
        let first_two = (larger(row[0], row[1]), smaller(row[0], row[1]));
        let (top, second) = row[2..].iter().fold(first_two, |two, &value| top_two(two, value));
        let mask = row.iter().rev().fold(0u8, |mask, &value| 2 * mask + u8::from(value >= top));
        let best = &BEST_BY_MASK[usize::from(mask)];
        if !GUESSES {
            self.best = *best;
        } else if self.best.picks != best.picks || self.best.count != best.count {
            rare();
            self.best = *best;
        }
        self.top = top;
        self.second_best = larger(second, MIN_SECOND_BEST[(self.best.count as usize).min(SHORT)]);
    }

    #[inline(never)]
    fn scan_long(&mut self, values: &[f64], allowed: &[bool]) {
        *self = match allowed {
            [] => Self::of_long(values.len(), |action| values[action]),
            _ => Self::of_long(values.len(), |action| masked(values[action], allowed[action])),
        };
    }

    /// Two passes, each with several independent lanes for the compiler to vectorise.
    #[inline(always)]
    fn of_long(actions: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut lanes = [(f64::NEG_INFINITY, f64::NEG_INFINITY); 4];
        for block in 0..actions / 4 {
            lanes = std::array::from_fn(|lane| top_two(lanes[lane], value(4 * block + lane)));
        }
        let rest = (actions / 4 * 4..actions).map(&value);
        let others = lanes[1..].iter().flat_map(|&(top, second)| [top, second]);
        let (top, second) = rest.chain(others).fold(lanes[0], top_two);
        let first = (0..actions).position(|action| value(action) >= top).unwrap_or(0);
        let count =
            if second < top { 1 } else { (first..actions).filter(|&a| value(a) >= top).count() };
        let pick = u8::try_from(first).ok().filter(|_| count == 1).unwrap_or(NO_PICK);
        let best = BestActions { first: first as u32, count: count as u32, picks: [pick; SHORT] };
        Self { top, second_best: larger(second, MIN_SECOND_BEST[count.min(SHORT)]), best }
    }
}

#[inline(always)]
fn top_two((top, second): (f64, f64), value: f64) -> (f64, f64) {
    (larger(top, value), larger(second, smaller(top, value)))
}

/// Minus infinity unless allowed. A choice between floats would compile to a branch.
#[inline(always)]
pub fn masked(value: f64, allowed: bool) -> f64 {
    static CAPS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
    smaller(value, CAPS[usize::from(allowed)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_scan_finds_the_leaders_and_picks_them_equally(
            row in prop::collection::vec((0..6u8, any::<bool>()), 1..20),
            masks: bool,
        ) {
            let values = Vec::from_iter(row.iter().map(|&(value, _)| f64::from(value)));
            let allowed = Vec::from_iter(row.iter().enumerate().map(|(a, &(_, ok))| ok || a == 0 || !masks));
            let argmax = Argmax::of(&values, if masks { &allowed } else { &[] });
            for mut guess in [argmax, Argmax::default(), Argmax::of(&values, &[])] {
                guess.confirm(&values, if masks { &allowed } else { &[] });
                prop_assert_eq!(format!("{guess:?}"), format!("{argmax:?}"));
            }
            let mut ranked = Vec::from_iter((0..row.len()).filter(|&action| allowed[action]));
            ranked.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
            let count = ranked.iter().filter(|&&action| values[action] == argmax.top).count();
            prop_assert_eq!(argmax.top, values[ranked[0]]);
            prop_assert_eq!((argmax.best.first as usize, argmax.best.count as usize), (ranked[0], count));
            let second = ranked.get(1).map_or(f64::NEG_INFINITY, |&action| values[action]);
            prop_assert_eq!(argmax.second_best, if count > 1 { f64::INFINITY } else { second });
            let picks = Vec::from_iter((0..8).filter_map(|bits| argmax.best.pick(bits)));
            for best_action in &ranked[..count] {
                prop_assert_eq!(picks.iter().filter(|&pick| pick == best_action).count() * count, picks.len());
            }
        }
    }
}
