//! Walker's alias method: one draw picks among any number of outcomes.

use crate::models::Outcome;
use crate::simd::{Bytes, Select, Simd, SimdBase, f64x8, mask64x8, u64x8};
use crate::words::Places;

/// A next state, with the top bit set if the episode ends there.
#[derive(Clone, Copy, Default)]
pub struct Arrival(u32);

impl Arrival {
    pub fn new(outcome: &Outcome) -> Self {
        Self(outcome.next as u32 | u32::from(outcome.terminated) << 31)
    }

    #[inline(always)]
    pub fn state(self) -> usize {
        (self.0 & (u32::MAX >> 1)) as usize
    }

    #[inline(always)]
    pub fn terminated(self) -> bool {
        self.0 >> 31 == 1
    }

    /// The states of eight arrivals, given by their low bits, and 1 where they terminate.
    #[inline(always)]
    pub fn unpack<S: Simd>(bits: u64x8<S>) -> (u64x8<S>, u64x8<S>) {
        (bits & u64::from(u32::MAX >> 1), (bits >> 31) & 1)
    }
}

/// The only outcome of a state-action pair: its arrival, and the bits of its reward.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct Sure([u64; 2]);

impl Sure {
    pub fn new(outcome: &Outcome, reward: f64) -> Self {
        Self([Arrival::new(outcome).0.into(), reward.to_bits()])
    }

    #[inline(always)]
    pub fn get(&self) -> (Arrival, f64) {
        (Arrival(self.0[0] as u32), f64::from_bits(self.0[1]))
    }

    /// `get` for eight. The arrivals are for `Arrival::unpack`.
    #[inline(always)]
    pub fn get_block<S: Simd, const N: usize>(
        simd: S,
        places: &Places<N>,
        block: (&[Self], usize),
    ) -> (u64x8<S>, f64x8<S>) {
        let (arrivals, rewards) = places.read_two(simd, block, |sure| &sure.0);
        (arrivals, rewards.bitcast())
    }
}

/// An equal share of the probability, split between two outcomes.
///
/// Draws below the first word take the first outcome. The other word has its arrival, and above that
/// the bits in which the second's differs. Given both arrivals, the compiler would choose between
/// them with a second, dependent load.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct Column([u64; 2]);

impl Column {
    fn new(threshold: u64, outcomes: &[Outcome; 2]) -> Self {
        let [first, second] = outcomes.map(|outcome| u64::from(Arrival::new(&outcome).0));
        Self([threshold, first | (first ^ second) << 32])
    }

    /// The arrival, and whether it is the second.
    #[inline(always)]
    pub fn draw(&self, fraction: u64) -> (Arrival, bool) {
        let [threshold, both] = self.0;
        let aliased = fraction >= threshold;
        (Arrival((both ^ std::hint::select_unpredictable(aliased, both >> 32, 0)) as u32), aliased)
    }

    /// `draw` from eight columns. The arrivals are for `Arrival::unpack`.
    #[inline(always)]
    pub fn draw_block<S: Simd, const N: usize>(
        places: &Places<N>,
        block: (&[Self], usize),
        fractions: u64x8<S>,
    ) -> (u64x8<S>, mask64x8<S>) {
        let simd = fractions.simd;
        let (thresholds, both) = places.read_two(simd, block, |column| &column.0);
        let aliased = fractions.simd_ge(thresholds);
        (both ^ aliased.select(both >> 32, u64x8::splat(simd, 0)), aliased)
    }
}

/// Splits 64 random bits into a column in `0..width` and a fraction of that column.
#[inline(always)]
pub fn split(bits: u64, width: usize) -> (usize, u64) {
    let product = u128::from(bits) * width as u128;
    ((product >> 64) as usize, product as u64)
}

/// Builds alias tables, reusing its memory from one to the next.
#[derive(Default)]
pub struct Builder {
    outcomes: Vec<Outcome>,
    short: Vec<usize>,
    tall: Vec<usize>,
    columns: Vec<(Column, [f64; 2])>,
}

impl Builder {
    /// Spreads at least one outcome over at least as many columns, each with its two rewards.
    pub fn build(
        &mut self,
        width: usize,
        given: impl Iterator<Item = Outcome>,
    ) -> &[(Column, [f64; 2])] {
        let Self { outcomes, short, tall, columns } = self;
        columns.resize(width, Default::default());
        outcomes.clear();
        outcomes.extend(given);
        outcomes.resize(columns.len(), Outcome { probability: 0.0, ..outcomes[0] });
        for (position, outcome) in outcomes.iter_mut().enumerate() {
            outcome.probability *= columns.len() as f64;
            if outcome.probability < 1.0 { short.push(position) } else { tall.push(position) }
        }
        // Whatever is left over at the end fills its own column, up to rounding.
        while let Some(own) = short.pop().or_else(|| tall.pop()) {
            let height = outcomes[own].probability;
            let alias = if height < 1.0 { tall.last().copied().unwrap_or(own) } else { own };
            let pair = [outcomes[own], outcomes[alias]];
            let column = Column::new((height * 2f64.powi(64)) as u64, &pair);
            columns[own] = (column, pair.map(|outcome| outcome.reward));
            if alias != own {
                outcomes[alias].probability -= 1.0 - height;
                if outcomes[alias].probability < 1.0 {
                    short.extend(tall.pop());
                }
            }
        }
        columns
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_columns_add_up_to_the_probabilities(
            weights in prop::collection::vec(1e-9..1.0f64, 1..20),
            padding in 0..5usize,
        ) {
            let total: f64 = weights.iter().sum();
            let outcome = |(next, weight): (usize, &f64)| {
                Outcome { probability: weight / total, next, reward: next as f64, terminated: false }
            };
            let mut builder = Builder::default();
            let columns = builder.build(weights.len() + padding, weights.iter().enumerate().map(outcome));
            let mut mass = vec![0.0; weights.len()];
            for (column, rewards) in columns {
                let own = column.0[0] as f64 / 2f64.powi(64);
                for (side, share) in [own, 1.0 - own].into_iter().enumerate() {
                    let next = Arrival((column.0[1] ^ (side as u64 * (column.0[1] >> 32))) as u32).state();
                    prop_assert_eq!(rewards[side], next as f64);
                    mass[next] += share / columns.len() as f64;
                }
            }
            prop_assert!(mass.iter().zip(&weights).all(|(m, w)| (m - w / total).abs() < 1e-14));
        }
    }
}
