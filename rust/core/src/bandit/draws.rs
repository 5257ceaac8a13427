//! Random numbers for several runs at once, made in blocks.
//!
//! All lanes take their common draws together. What only some lanes need (a tie broken, a rejected
//! sample drawn again) comes from a lane's private stream, so no run depends on its neighbours.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

use rand_core::Rng as _;

use super::lanes::Lanes;
use crate::random::{self, Rng, Role};

const BLOCK: usize = 16;

pub struct Draws<F: Lanes> {
    common: Xoshiro<F>,
    private: Vec<Rng>,
    uniforms: Block<F>,
    normals: Block<F>,
}

struct Block<F> {
    values: [F; BLOCK],
    used: usize,
}

impl<F: Lanes> Draws<F> {
    /// The streams of the runs from `first_run` on, one to a lane.
    #[inline(always)]
    pub fn new(zero: F, seed: u64, first_run: u64, role: Role) -> Self {
        let runs = first_run..first_run + F::COUNT as u64;
        let mut private: Vec<Rng> = runs.map(|run| random::stream(seed, run, role)).collect();
        let mut words = [zero; 4];
        for (lane, rng) in private.iter_mut().enumerate() {
            for word in &mut words {
                word.lanes_mut()[lane] = f64::from_bits(rng.next_u64());
            }
        }
        let common = Xoshiro([words[0].bits(), words[1].bits(), words[2].bits(), words[3].bits()]);
        let spent = || Block { values: [zero; BLOCK], used: BLOCK };
        Self { common, private, uniforms: spent(), normals: spent() }
    }

    #[inline(always)]
    pub fn private(&mut self, lane: usize) -> &mut Rng {
        &mut self.private[lane]
    }

    /// A draw from [0, 1).
    #[inline(always)]
    pub fn uniform(&mut self) -> F {
        if self.uniforms.used >= BLOCK {
            self.refill_uniforms();
        }
        self.uniforms.take()
    }

    /// A draw from the standard normal distribution.
    #[inline(always)]
    pub fn normal(&mut self) -> F {
        if self.normals.used >= BLOCK {
            self.refill_normals();
        }
        self.normals.take()
    }

    #[inline(never)]
    fn refill_uniforms(&mut self) {
        let like = self.uniforms.values[0];
        like.vectorized(
            #[inline(always)]
            || {
                let mut common = self.common;
                for value in &mut self.uniforms.values {
                    *value = one_to_two(like, common.next()) - 1.0;
                }
                (self.common, self.uniforms.used) = (common, 0);
            },
        );
    }

    /// Box and Muller's method, which needs neither a table nor a second try. Short loops let the
    /// processor overlap their long chains of arithmetic.
    #[inline(never)]
    fn refill_normals(&mut self) {
        let like = self.normals.values[0];
        like.vectorized(
            #[inline(always)]
            || {
                let mut common = self.common;
                for value in &mut self.normals.values {
                    *value = F::of_bits(common.next());
                }
                let (radii, turns) = self.normals.values.split_at_mut(BLOCK / 2);
                for radius in radii.iter_mut() {
                    *radius = (ln(like.all(2.0) - one_to_two(like, radius.bits())) * -2.0).root();
                }
                for (radius, turn) in radii.iter_mut().zip(turns) {
                    // The angle covers half the circle, and a spare bit picks the half.
                    let signed = F::of_bits(radius.bits() ^ (turn.bits() >> 11 << 63));
                    let (sine, cosine) = sin_cos((one_to_two(like, turn.bits()) - 1.5) * PI);
                    (*radius, *turn) = (signed * cosine, signed * sine);
                }
                (self.common, self.normals.used) = (common, 0);
            },
        );
    }
}

impl Draws<f64> {
    /// Starts on another stream. One uniform draw is made at once, which is all that most choices need.
    #[inline(always)]
    pub fn restart(&mut self, seed: u64, number: u64, role: Role) {
        let mut rng: Rng = random::stream(seed, number, role);
        self.common = Xoshiro(std::array::from_fn(|_| rng.next_u64()));
        self.uniforms.values[BLOCK - 1] = random::uniform(&mut rng);
        (self.uniforms.used, self.normals.used, self.private[0]) = (BLOCK - 1, BLOCK, rng);
    }
}

impl<F: Lanes> Block<F> {
    #[inline(always)]
    fn take(&mut self) -> F {
        self.used += 1;
        self.values[(self.used - 1) % BLOCK]
    }
}

/// Blackman and Vigna's xoshiro256+ in each lane. Its lowest bits are weak, and go unused.
#[derive(Clone, Copy)]
struct Xoshiro<F: Lanes>([F::Bits; 4]);

impl<F: Lanes> Xoshiro<F> {
    #[inline(always)]
    fn next(&mut self) -> F::Bits {
        let [a, b, c, d] = self.0;
        let (ac, bd) = (a ^ c, b ^ d);
        self.0 = [a ^ bd, b ^ ac, ac ^ (b << 17), (bd << 45) | (bd >> 19)];
        F::add_bits(a, d)
    }
}

/// The top 52 bits as a number in [1, 2).
#[inline(always)]
fn one_to_two<F: Lanes>(like: F, bits: F::Bits) -> F {
    F::of_bits((bits >> 12) | like.all(1.0).bits())
}

/// The logarithm of a positive normal number.
#[inline(always)]
pub fn ln<F: Lanes>(x: F) -> F {
    const WHOLE: f64 = (1u64 << 52) as f64;
    // ln m = 2 (s + s³/3 + s⁵/5 + ...), where s = (m − 1) / (m + 1).
    const SERIES: [f64; 9] =
        [2.0, 2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17.];
    // Split x into 2^exponent · m, with m between √½ and √2.
    let offset = f64::from_bits(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let moved = F::add_bits(x.bits(), x.all(offset).bits());
    let exponent = F::of_bits((moved >> 52) | x.all(WHOLE).bits()) - (WHOLE + 1023.0);
    let m = F::of_bits(F::add_bits(moved << 12 >> 12, x.all(FRAC_1_SQRT_2).bits()));
    let s = (m - 1.0) / (m + 1.0);
    s.fused(polynomial(&SERIES, s * s), exponent * LN_2)
}

/// The sine and cosine of an angle within a quarter turn of 0.
#[inline(always)]
fn sin_cos<F: Lanes>(angle: F) -> (F, F) {
    const fn taylor(first_power: usize) -> [f64; 10] {
        let (mut series, mut term) = ([1.0; 10], 1);
        while term < series.len() {
            let power = first_power + 2 * term;
            series[term] = -series[term - 1] / (power * (power - 1)) as f64;
            term += 1;
        }
        series
    }
    let square = angle * angle;
    (angle * polynomial(&const { taylor(1) }, square), polynomial(&const { taylor(0) }, square))
}

/// The coefficients start at the lowest power.
#[inline(always)]
fn polynomial<F: Lanes, const N: usize>(coefficients: &[f64; N], x: F) -> F {
    let mut sum = x.all(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.fused(x, x.all(coefficients[power]));
    }
    sum
}

#[cfg(test)]
mod tests {
    use rand_core::SeedableRng;
    use rand_xoshiro::Xoshiro256Plus;

    use super::*;

    #[test]
    fn the_generator_is_xoshiro256_plus() {
        let words = [1, u64::MAX, 0x9e37_79b9_7f4a_7c15, 4];
        let seed = words.map(u64::to_le_bytes).concat().try_into().unwrap();
        let (mut ours, mut theirs) = (Xoshiro::<f64>(words), Xoshiro256Plus::from_seed(seed));
        assert!((0..1000).all(|_| ours.next() == theirs.next_u64()));
    }

    #[test]
    fn the_elementary_functions_are_accurate() {
        for share in (1..=100_000).map(|step| f64::from(step) / 1e5) {
            for x in [share, share * 1e-11] {
                assert!((ln(x) - x.ln()).abs() <= 2e-15 * x.ln().abs(), "ln {x}");
            }
            let angle = (share - 0.5) * PI;
            let (sine, cosine) = sin_cos(angle);
            assert!((sine - angle.sin()).hypot(cosine - angle.cos()) < 1e-14, "angle {angle}");
        }
    }
}
