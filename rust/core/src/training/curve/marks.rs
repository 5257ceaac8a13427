//! A run's totals at the end of each window, packed without loss.
//!
//! A mark is a byte with a bit for each of its eight numbers, and then the change in each one whose
//! bit is set. The others are as they were at the mark before, except that the curve's own unit has
//! moved on by one window. Files hold these bytes, so their meaning must never change.

use crate::play::EpisodeStats;
use crate::schedules::Unit;

/// The first numbers are counts, and the rest are the bits of floats.
const COUNTS: usize = 4;
/// The flags, then counts of 10 bytes and floats of 9.
const LONGEST_MARK: usize = 1 + 10 * COUNTS + 9 * (8 - COUNTS);

type Numbers = [u64; 8];

/// How far apart the marks are.
#[derive(Clone, Copy)]
pub struct Spacing {
    pub unit: Unit,
    pub width: u64,
}

impl Spacing {
    #[inline(always)]
    fn predict(self, mut last: Numbers) -> Numbers {
        let steps = if self.unit == Unit::Steps { self.width } else { 0 };
        last[0] = last[0].wrapping_add(steps);
        last[1] = last[1].wrapping_add(self.width - steps);
        last
    }
}

#[derive(Clone, Default)]
pub struct Marks {
    bytes: Vec<u8>,
    count: u64,
    last: Numbers,
}

impl Marks {
    /// `None` if the bytes end in the middle of a mark.
    pub fn from_bytes(bytes: Vec<u8>, spacing: Spacing) -> Option<Self> {
        let (mut rest, mut count, mut last) = (&bytes[..], 0, Numbers::default());
        while !rest.is_empty() {
            (last, count) = (unpack(&mut rest, spacing.predict(last))?, count + 1);
        }
        Some(Self { bytes, count, last })
    }

    pub fn pack(marks: impl Iterator<Item = EpisodeStats>, spacing: Spacing) -> Self {
        let mut packed = Self::default();
        marks.for_each(|stats| packed.push(&stats, spacing));
        packed
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn push(&mut self, stats: &EpisodeStats, spacing: Spacing) {
        let (expected, now) = (spacing.predict(self.last), numbers(stats));
        (self.last, self.count) = (now, self.count + 1);
        let (mut mark, mut length) = ([0; LONGEST_MARK], 1);
        for i in 0..8 {
            if now[i] == expected[i] {
                continue;
            }
            mark[0] |= 1 << i;
            length += if i < COUNTS {
                pack_count(now[i].wrapping_sub(expected[i]), &mut mark[length..])
            } else {
                pack_bits(now[i] ^ expected[i], &mut mark[length..])
            };
        }
        self.bytes.extend_from_slice(&mark[..length]);
    }

    pub fn iter(&self, spacing: Spacing) -> impl Iterator<Item = EpisodeStats> {
        let (mut rest, mut last) = (&self.bytes[..], Numbers::default());
        std::iter::from_fn(move || {
            last = unpack(&mut rest, spacing.predict(last))?;
            Some(stats(last))
        })
    }

    pub fn shrink_to_fit(&mut self) {
        if self.bytes.capacity() > self.bytes.len() + LONGEST_MARK {
            self.bytes.shrink_to_fit();
        }
    }
}

#[inline(always)]
fn numbers(stats: &EpisodeStats) -> Numbers {
    let EpisodeStats { steps, episodes, terminations, ended_steps, .. } = *stats;
    let [sum, error] = stats.ended_reward.map(f64::to_bits);
    let [open, bonus] = [stats.open_reward, stats.bonus].map(f64::to_bits);
    [steps, episodes, terminations, ended_steps, sum, error, open, bonus]
}

#[inline(always)]
fn stats(numbers: Numbers) -> EpisodeStats {
    let [steps, episodes, terminations, ended_steps, floats @ ..] = numbers;
    let [sum, error, open_reward, bonus] = floats.map(f64::from_bits);
    let ended_reward = [sum, error];
    EpisodeStats { steps, episodes, terminations, ended_steps, ended_reward, open_reward, bonus }
}

/// Seven bits to a byte, lowest first, with the top bit set where more follow.
#[inline(always)]
fn pack_count(mut count: u64, out: &mut [u8]) -> usize {
    let mut length = 0;
    while count >= 0x80 {
        out[length] = count as u8 | 0x80;
        (count, length) = (count >> 7, length + 1);
    }
    out[length] = count as u8;
    length + 1
}

/// Leaves out the zero bytes at both ends, after a byte that says where the others lie. Near floats
/// share their high bytes, and round ones have zeros for their low bytes.
#[inline(always)]
fn pack_bits(bits: u64, out: &mut [u8]) -> usize {
    let skipped = bits.trailing_zeros() / 8;
    let kept = 8 - skipped - bits.leading_zeros() / 8;
    out[0] = (skipped << 3 | (kept - 1)) as u8;
    out[1..9].copy_from_slice(&(bits >> (8 * skipped)).to_le_bytes());
    1 + kept as usize
}

#[inline(always)]
fn unpack(rest: &mut &[u8], mut numbers: Numbers) -> Option<Numbers> {
    let flags = *rest.split_off_first()?;
    for (i, number) in numbers.iter_mut().enumerate() {
        if flags >> i & 1 == 0 {
            continue;
        }
        *number = if i < COUNTS {
            number.wrapping_add(unpack_count(rest)?)
        } else {
            *number ^ unpack_bits(rest)?
        };
    }
    Some(numbers)
}

#[inline(always)]
fn unpack_count(rest: &mut &[u8]) -> Option<u64> {
    let mut count = 0;
    for shift in (0..64).step_by(7) {
        let byte = *rest.split_off_first()?;
        count |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(count);
        }
    }
    None
}

#[inline(always)]
fn unpack_bits(rest: &mut &[u8]) -> Option<u64> {
    let place = usize::from(*rest.split_off_first()?);
    let kept = rest.split_off(..=place & 7)?;
    let bits = kept.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bits.checked_shl(8 * (place >> 3) as u32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_marks_come_back_with_the_same_bits(
            drawn in prop::collection::vec(any::<[(u64, u8, u8); 8]>(), 0..20), width in 1..300u64
        ) {
            let sparse = |(bits, low, high): (u64, u8, u8)| bits << (low % 64) >> (high % 64);
            let given = Vec::from_iter(drawn.iter().map(|mark| mark.map(sparse)));
            let spacing = Spacing { unit: Unit::Steps, width };
            let packed = Marks::pack(given.iter().map(|&mark| stats(mark)), spacing);
            let loaded = Marks::from_bytes(packed.bytes().to_vec(), spacing).unwrap();
            prop_assert_eq!((loaded.count, loaded.last), (packed.count, packed.last));
            prop_assert_eq!(Vec::from_iter(loaded.iter(spacing).map(|mark| numbers(&mark))), given);
        }
    }
}
