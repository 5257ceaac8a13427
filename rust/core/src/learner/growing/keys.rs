//! Numbers states that are rows of words, in the order in which they appear.

use crate::with_length;

const FIRST_SLOTS: usize = 64;

/// A hash table with linear probing. A key lies in its slot, so that a look-up reads one cache
/// line where a map of boxed keys would read three.
#[derive(Clone)]
pub struct Keys {
    width: usize,
    count: usize,
    /// One less than the number of slots, which is a power of two.
    mask: usize,
    /// Each slot is a number plus 1, or 0 if it is free, and then a key.
    slots: Vec<u64>,
}

impl Keys {
    /// `words` holds the first keys, one after another.
    pub fn new(width: usize, words: &[u64]) -> Self {
        let count = words.len() / width.max(1);
        let slots = (2 * count + 1).next_power_of_two().max(FIRST_SLOTS);
        let mut keys =
            Self { width, count: 0, mask: slots - 1, slots: vec![0; slots * (1 + width)] };
        words.chunks_exact(width.max(1)).for_each(|key| keys.place(key.iter().copied()));
        keys
    }

    /// The most memory that it needs for each key.
    pub fn bytes_per_key(width: usize) -> f64 {
        40.0 * (1 + width) as f64
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of a key, whose words come as the bits of floats.
    #[inline]
    pub fn find(&self, key: &[f64]) -> Option<usize> {
        with_length!(self.width, width => {
            let words = || key[..width].iter().map(|word| word.to_bits());
            let mut at = hash(words());
            loop {
                let slot = &self.slots[(at & self.mask) * (1 + width)..][..1 + width];
                let number = (slot[0] as usize).checked_sub(1)?;
                let differences = words().zip(&slot[1..]).fold(0, |bits, (a, b)| bits | (a ^ b));
                if differences == 0 {
                    return Some(number);
                }
                at = at.wrapping_add(1);
            }
        })
    }

    /// Gives the next number to a key that `find` has missed.
    pub fn add(&mut self, key: &[f64]) {
        self.place(key.iter().map(|word| word.to_bits()));
        if 2 * self.count > self.mask {
            *self = Self::new(self.width, &self.words());
        }
    }

    /// The keys, one after another in the order of their numbers.
    pub fn words(&self) -> Vec<u64> {
        let mut words = vec![0; self.count * self.width];
        for slot in self.slots.chunks(1 + self.width).filter(|slot| slot[0] > 0) {
            words[(slot[0] as usize - 1) * self.width..][..self.width].copy_from_slice(&slot[1..]);
        }
        words
    }

    fn place(&mut self, key: impl Iterator<Item = u64> + Clone) {
        let (stride, mut at) = (1 + self.width, hash(key.clone()) & self.mask);
        while self.slots[at * stride] > 0 {
            at = (at + 1) & self.mask;
        }
        self.count += 1;
        let words = std::iter::once(self.count as u64).chain(key);
        self.slots[at * stride..][..stride].iter_mut().zip(words).for_each(|(to, word)| *to = word);
    }
}

/// Folding each product's halves together mixes in high bits too, where floats differ.
#[inline(always)]
fn hash(words: impl Iterator<Item = u64>) -> usize {
    let mix = |word: u64| {
        let product = u128::from(word) * 0x9E37_79B9_7F4A_7C15;
        (product >> 64) as u64 ^ product as u64
    };
    mix(words.fold(0x2545_F491_4F6C_DD1D, |hash, word| mix(hash ^ word))) as usize
}
