//! Whole numbers in eight lanes: products, and looking them up in a table.

use crate::simd::{Bytes, LANES, Simd, SimdBase, SimdCombine, u32x16, u64x2, u64x8};

const LOW: u64 = u32::MAX as u64;

/// The product of the low 32 bits of each, which is one instruction.
#[inline(always)]
fn low_product<S: Simd>(a: u64x8<S>, b: u64x8<S>) -> u64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let crate::simd::Level::Avx2(avx2) = a.simd.level() {
        use fearless_simd::{SimdCombine, SimdInto, SimdSplit, u64x4};
        // The library's own product takes three multiplications here.
        fearless_simd::kernel!(
            #[inline(always)]
            fn half(
                avx2: Avx2,
                a: u64x4<fearless_simd::Avx2>,
                b: u64x4<fearless_simd::Avx2>,
            ) -> u64x4<fearless_simd::Avx2> {
                std::arch::x86_64::_mm256_mul_epu32(a.into(), b.into()).simd_into(avx2)
            }
        );
        let left = u64x8::load_array(avx2, a.to_array()).split();
        let right = u64x8::load_array(avx2, b.to_array()).split();
        let product = half(avx2, left.0, right.0).combine(half(avx2, left.1, right.1));
        return u64x8::load_array(a.simd, product.to_array());
    }
    (a & LOW) * (b & LOW)
}

/// The product of numbers so small that it has 32 bits.
#[inline(always)]
pub fn small_product<S: Simd>(a: u64x8<S>, b: u64) -> u64x8<S> {
    (a.bitcast::<u32x16<S>>() * u32x16::splat(a.simd, b as u32)).bitcast()
}

/// The high and the low 64 bits of a product.
#[inline(always)]
pub fn wide_product<S: Simd>(a: u64x8<S>, b: u64x8<S>) -> (u64x8<S>, u64x8<S>) {
    let lowest = low_product(a, b);
    let first = low_product(a >> 32, b) + (lowest >> 32);
    let second = low_product(a, b >> 32) + (first & LOW);
    let high = low_product(a >> 32, b >> 32) + (first >> 32) + (second >> 32);
    (high, (second << 32) | (lowest & LOW))
}

/// `wide_product` with a factor of 32 bits.
#[inline(always)]
pub fn scaled<S: Simd>(a: u64x8<S>, factor: u32) -> (u64x8<S>, u64x8<S>) {
    let factor = u64x8::splat(a.simd, factor.into());
    let lowest = low_product(a, factor);
    let upper = low_product(a >> 32, factor) + (lowest >> 32);
    (upper >> 32, (upper << 32) | (lowest & LOW))
}

/// Leaves numbers up to `last`, which has at most 32 bits, and brings any other down to that range.
#[inline(always)]
pub fn at_most<S: Simd>(numbers: u64x8<S>, last: u64x8<S>) -> u64x8<S> {
    numbers.bitcast::<u32x16<S>>().min(last.bitcast::<u32x16<S>>()).bitcast()
}

/// `N` places in tables of one length, which has at most 32 bits. A place past the end stands for
/// some other, which spares a bounds check for each.
#[repr(C, align(64))]
pub struct Places<const N: usize> {
    places: [u64; N],
    last: u32,
}

impl<const N: usize> Places<N> {
    #[inline(always)]
    pub fn new(length: usize) -> Self {
        let last = u32::try_from(length.wrapping_sub(1)).expect("a table's length is in range");
        Self { places: [0; N], last }
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, block: usize, places: u64x8<S>) {
        let places = at_most(places, u64x8::splat(places.simd, self.last.into()));
        places.store_array(&mut self.places.as_chunks_mut().0[block]);
    }

    /// A word from each of a block's entries in a table.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn read<S: Simd, T>(
        &self,
        simd: S,
        (table, block): (&[T], usize),
        word: impl Fn(&T) -> u64,
    ) -> u64x8<S> {
        assert!((self.last as usize) < table.len());
        // SAFETY: each place is at most `last`.
        let entry = |&place: &u64| word(unsafe { table.get_unchecked(place as usize) });
        words_of(simd, &self.places.as_chunks().0[block], entry)
    }

    /// Two neighbouring words from each, which are loaded at once and then transposed.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn read_two<S: Simd, T>(
        &self,
        simd: S,
        (table, block): (&[T], usize),
        words: impl Fn(&T) -> &[u64; 2],
    ) -> (u64x8<S>, u64x8<S>) {
        assert!((self.last as usize) < table.len());
        let places = &self.places.as_chunks::<LANES>().0[block];
        let two = {
            #[inline(always)]
            |lane: usize| {
                // SAFETY: each place is at most `last`.
                let entry = unsafe { table.get_unchecked(places[lane] as usize) };
                u64x2::load_array_ref(simd, words(entry))
            }
        };
        let low = two(0).combine(two(1)).combine(two(2).combine(two(3)));
        low.deinterleave(two(4).combine(two(5)).combine(two(6).combine(two(7))))
    }
}

/// A word from each of eight entries.
#[inline(always)]
fn words_of<S: Simd, T>(simd: S, entries: &[T; LANES], word: impl Fn(&T) -> u64) -> u64x8<S> {
    let mut words = [0; LANES];
    for lane in 0..LANES {
        words[lane] = word(&entries[lane]);
    }
    u64x8::load_array(simd, words)
}

/// A block of a column of indices.
#[inline(always)]
pub fn indices_of<S: Simd>(simd: S, column: &[usize], block: usize) -> u64x8<S> {
    words_of(simd, &column.as_chunks().0[block], |&index| index as u64)
}

#[inline(always)]
pub fn store_indices<S: Simd>(indices: u64x8<S>, column: &mut [usize], block: usize) {
    let (indices, places) = (indices.to_array(), &mut column.as_chunks_mut::<LANES>().0[block]);
    for lane in 0..LANES {
        places[lane] = indices[lane] as usize;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dispatch;
    use crate::simd::levels;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn products_are_exact_at_every_level(a: [u64; LANES], b: [u64; LANES], factor: u32) {
            let exact = |a: u64, b: u64| {
                let product = u128::from(a) * u128::from(b);
                ((product >> 64) as u64, product as u64)
            };
            for level in levels() {
                let [wide, narrow] = dispatch!(level, simd => {
                    let (a, b) = (u64x8::load_array(simd, a), u64x8::load_array(simd, b));
                    [wide_product(a, b), scaled(a, factor)].map(|(high, low)| (high.to_array(), low.to_array()))
                });
                for lane in 0..LANES {
                    prop_assert_eq!((wide.0[lane], wide.1[lane]), exact(a[lane], b[lane]));
                    prop_assert_eq!((narrow.0[lane], narrow.1[lane]), exact(a[lane], factor.into()));
                }
            }
        }
    }
}
