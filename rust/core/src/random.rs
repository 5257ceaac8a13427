//! Random streams, keyed by seed, run and role.

use rand_core::{Rng as _, SeedableRng};
use rand_xoshiro::SplitMix64;
use wyrand::WyRand;

use crate::simd::{LANES, Select, Simd, SimdBase, SimdCvtFloat, f64x8, mask64x8, u64x8};
use crate::words::wide_product;

/// One word of state and one multiplication a draw, where a whole step takes twenty cycles.
pub type Rng = WyRand;

/// What a stream is for. Each role draws apart, so that changing one part leaves the others alone.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Environment = 0,
    Policy = 1,
    Learning = 2,
    Bonus = 3,
    Evaluation = 4,
    Task = 5,
}

/// The stream of one role in one run, for any kind of generator.
pub fn stream<R: SeedableRng>(seed: u64, run: u64, role: Role) -> R {
    let mix = |word: u64| SplitMix64::seed_from_u64(word).next_u64();
    R::from_rng(&mut SplitMix64::seed_from_u64(mix(mix(mix(seed) ^ run) ^ role as u64)))
}

/// A seed for playing a policy, which shares no stream with training on the given one.
pub fn evaluation_seed(seed: u64) -> u64 {
    stream::<Rng>(seed, 0, Role::Evaluation).next_u64()
}

/// A seed for the learner of the task's own values, whose draws must not echo the explorer's.
pub fn task_seed(seed: u64) -> u64 {
    stream::<Rng>(seed, 0, Role::Task).next_u64()
}

/// A draw from [0, 1).
#[inline(always)]
pub fn uniform(rng: &mut Rng) -> f64 {
    (rng.next_u64() >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// A standard normal draw.
pub fn normal(rng: &mut Rng) -> f64 {
    let radius = (-2.0 * libm::log(1.0 - uniform(rng))).sqrt();
    radius * libm::cos(std::f64::consts::TAU * uniform(rng))
}

/// A draw from `0..count`, biased by at most `count / 2^64`.
#[inline(always)]
pub fn below(rng: &mut Rng, count: usize) -> usize {
    ((u128::from(rng.next_u64()) * count as u128) >> 64) as usize
}

/// The next draw of a block of eight streams. Only those in `lanes` move on.
#[inline(always)]
#[allow(unsafe_code)]
pub fn draw_block<S: Simd>(
    simd: S,
    rngs: &mut [Rng],
    block: usize,
    lanes: mask64x8<S>,
) -> u64x8<S> {
    const INCREMENT: u64 = 0x2d35_8dcc_aa6c_78a5;
    const KEY: u64 = 0x8bb8_4b93_962e_acc9;
    const { assert!(size_of::<Rng>() == size_of::<u64>() && align_of::<Rng>() == align_of::<u64>()) };
    let streams = &mut rngs.as_chunks_mut::<LANES>().0[block];
    // SAFETY: a stream is its one word of state, and any word is a state.
    let words = unsafe { &mut *std::ptr::from_mut(streams).cast::<[u64; LANES]>() };
    let steps = lanes.select(u64x8::splat(simd, INCREMENT), u64x8::splat(simd, 0));
    let states = u64x8::load_array_ref(simd, words) + steps;
    states.store_array(words);
    let (high, low) = wide_product(states, states ^ KEY);
    high ^ low
}

/// What `uniform` makes of each draw.
#[inline(always)]
pub fn uniforms<S: Simd>(bits: u64x8<S>) -> f64x8<S> {
    f64x8::float_from(bits >> 11) * (1.0 / (1u64 << 53) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch;
    use crate::simd::{SimdMask, levels};

    #[test]
    fn a_block_draws_what_its_streams_would_at_every_level() {
        for level in levels() {
            let mut alone = Vec::from_iter((0..8).map(|run| stream::<Rng>(1, run, Role::Policy)));
            let mut together = alone.clone();
            for lanes in 0..256 {
                let draws = dispatch!(level, simd => {
                    uniforms(draw_block(simd, &mut together, 0, mask64x8::from_bitmask(simd, lanes))).to_array()
                });
                for lane in (0..LANES).filter(|lane| lanes >> lane & 1 == 1) {
                    assert_eq!(draws[lane], uniform(&mut alone[lane]));
                }
            }
        }
    }
}
