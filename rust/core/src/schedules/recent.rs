//! The recent values of schedules that take a power, which is slower than all the rest of a step.
//!
//! Counts go up by one, so a vector works out eight values at once and the next seven are looked up.

use std::cell::RefCell;

use super::Decay;
use crate::dispatch;
use crate::elementary::powers;
use crate::simd::{self, LANES, SimdBase, f64x8};

/// About as many as the state-action pairs that a run on a small table keeps coming back to.
const ENTRIES: usize = 512;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The schedule, and the block of eight counts.
    key: Option<(Decay, [u64; 3], u64)>,
    values: [f64; LANES],
}

thread_local! {
    static RECENT: RefCell<Vec<Entry>> = RefCell::new(vec![Entry::default(); ENTRIES]);
}

/// What `Decay::after` gives, to the bit.
#[inline(never)]
pub fn after(decay: Decay, count: u64, terms: [f64; 3]) -> f64 {
    let (block, bits) = (count / LANES as u64, terms.map(f64::to_bits));
    // Two schedules of one agent may read the same count, and must not push each other out.
    let mixed = bits[0] ^ bits[1].rotate_left(21) ^ bits[2].rotate_left(42);
    let place = (block + (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48)) as usize % ENTRIES;
    RECENT.with_borrow_mut(|recent| {
        let (entry, key) = (&mut recent[place], Some((decay, bits, block)));
        if entry.key != key {
            *entry = Entry { key, values: work_out(decay, block * LANES as u64, terms) };
        }
        entry.values[count as usize % LANES]
    })
}

#[inline(never)]
#[expect(clippy::redundant_closure, reason = "only a closure can be marked to be inlined")]
fn work_out(decay: Decay, first: u64, [start, end, pace]: [f64; 3]) -> [f64; LANES] {
    dispatch!(simd::level(), simd => {
        let counts = f64x8::load_array(simd, [0., 1., 2., 3., 4., 5., 6., 7.]) + first as f64;
        let terms = [f64x8::splat(simd, start), f64x8::splat(simd, end), f64x8::splat(simd, pace)];
        decay.after(counts, terms, #[inline(always)] |x, y| powers(x, y)).to_array()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedules::Unit;

    #[test]
    fn a_value_does_not_depend_on_what_was_asked_before() {
        let counts = (1..20_000).chain((1..20_000).map(|count| count * 7919 % 20_000 + 1));
        for (count, pace) in counts.flat_map(|count| [(count, 0.999), (count, 0.99)]) {
            let by_visits = after(Decay::InversePower, count, [1.0, 0.0, pace]);
            let by_steps = after(Decay::Exponential(Unit::Steps), count, [1.0, 0.0, pace]);
            assert!((by_visits * (count as f64).powf(pace) - 1.0).abs() < 1e-11);
            assert!((by_steps / pace.powf(count as f64) - 1.0).abs() < 1e-11);
        }
    }
}
