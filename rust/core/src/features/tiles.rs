//! Tile coding: several grids over a box, each shifted by a fraction of a tile.

use std::convert::identity;

use serde::Deserialize;

use super::{Features, Form, Sparse};

#[derive(Deserialize)]
pub struct Spec {
    low: Vec<f64>,
    high: Vec<f64>,
    /// Tiles across the box in each dimension. A shifted grid needs one more to cover it.
    tiles: Vec<u32>,
    tilings: u32,
    /// The number of features to hash the tiles into, if they are too many to number.
    hashed: Option<u32>,
}

/// So many tilings are worked out together, in vector registers.
const BLOCK: usize = 8;

/// One dimension of one block of tilings.
struct Axis {
    low: f64,
    high: f64,
    /// Steps in a unit of the coordinate, where a step is a tile's width over `tilings`.
    density: f64,
    /// How far apart the numbers of neighbouring tiles are.
    stride: u32,
    /// For each tiling, the last step within a tile that its shift does not carry into the next.
    limits: [i32; BLOCK],
}

struct Block {
    /// The number of each tiling's first tile, or what its hash starts from.
    origins: [u32; BLOCK],
    axes: Vec<Axis>,
}

struct Tiles {
    blocks: Vec<Block>,
    tilings: u32,
    /// Just under `2^64 / tilings`, to divide by multiplying.
    reciprocal: u64,
    hashed: Option<u32>,
}

impl Spec {
    pub fn build(self) -> Features {
        let (tilings, hashed) = (self.tilings, self.hashed);
        let count = hashed.unwrap_or_else(|| tilings * self.numbers_from(0)) as usize;
        let blocks = (0..tilings).step_by(BLOCK).map(|first| self.block(first)).collect();
        let tiles = Tiles { blocks, tilings, reciprocal: u64::MAX / u64::from(tilings), hashed };
        Features { dimensions: self.low.len(), count, form: Form::Sparse(Box::new(tiles)) }
    }

    /// The numbers that one tiling takes up in this dimension and the later ones.
    fn numbers_from(&self, dimension: usize) -> u32 {
        match self.hashed {
            Some(_) => 1,
            None => self.tiles[dimension..].iter().map(|tiles| tiles + 1).product(),
        }
    }

    /// Lanes past the last tiling repeat it.
    fn block(&self, first: u32) -> Block {
        let Self { low, high, tiles, tilings, .. } = self;
        let own: [u32; BLOCK] = std::array::from_fn(|lane| (first + lane as u32).min(tilings - 1));
        // Odd multiples (1, 3, 5, ...) keep the shifts off the diagonal. One that shares a factor
        // with `tilings` would give several tilings the same shift.
        let (count, odd) = (u64::from(*tilings), (1..).step_by(2));
        let factors = Vec::from_iter((2..=count).filter(|&factor| count.is_multiple_of(factor)));
        let distinct =
            |multiple: &u64| !factors.iter().any(|&factor| multiple.is_multiple_of(factor));
        let multiples = Vec::from_iter(odd.filter(distinct).take(low.len()));
        let shift = |d: usize, tiling| multiples[d] * u64::from(tiling) % count;
        let axis = |d: usize| Axis {
            low: low[d],
            high: high[d],
            density: f64::from(tiles[d] * tilings) / (high[d] - low[d]),
            stride: self.numbers_from(d + 1),
            limits: own.map(|tiling| (tilings - 1) as i32 - shift(d, tiling) as i32),
        };
        let origins = own.map(|tiling| tiling * self.numbers_from(0));
        Block { origins, axes: (0..low.len()).map(axis).collect() }
    }
}

impl Tiles {
    #[inline(always)]
    fn divide(&self, steps: u32) -> u32 {
        if self.tilings as usize == BLOCK {
            return steps / BLOCK as u32;
        }
        ((u128::from(u64::from(steps) + 1) * u128::from(self.reciprocal)) >> 64) as u32
    }

    /// The tiles of one block. `mix` is applied to each before a dimension is added to it.
    #[inline(always)]
    fn locate(&self, block: &Block, point: &[f64], mix: impl Fn(u32) -> u32) -> [u32; BLOCK] {
        let mut tiles = block.origins;
        for (axis, &x) in block.axes.iter().zip(point) {
            // The cast clamps from below.
            let x = if x > axis.high { axis.high } else { x };
            let steps = ((x - axis.low) * axis.density) as u32;
            let whole = self.divide(steps);
            let (part, passed) = ((steps - whole * self.tilings) as i32, whole * axis.stride);
            for (tile, &limit) in tiles.iter_mut().zip(&axis.limits) {
                let carried = axis.stride & u32::from(part > limit).wrapping_neg();
                *tile = mix(*tile).wrapping_add(passed).wrapping_add(carried);
            }
        }
        tiles
    }

    #[inline(never)]
    fn activate_blocks(&self, point: &[f64], active: &mut Vec<u32>) {
        let end = active.len() + self.tilings as usize;
        for block in &self.blocks {
            active.extend(match self.hashed {
                None => self.locate(block, point, identity),
                Some(count) => self
                    .locate(block, point, scramble)
                    .map(|tile| ((u64::from(scramble(tile)) * u64::from(count)) >> 32) as u32),
            });
        }
        active.truncate(end);
    }
}

impl Sparse for Tiles {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        // The default tiles are one whole block, which needs no loop.
        if self.tilings as usize == BLOCK && self.hashed.is_none() {
            active.extend(self.locate(&self.blocks[0], point, identity));
        } else {
            self.activate_blocks(point, active);
        }
    }
}

/// A bijection on 32 bits in which every input bit moves every output bit.
#[inline(always)]
fn scramble(word: u32) -> u32 {
    let word = word.wrapping_add(0x9E37_79B9);
    let word = (word ^ (word >> 16)).wrapping_mul(0x85EB_CA6B);
    let word = (word ^ (word >> 13)).wrapping_mul(0xC2B2_AE35);
    word ^ (word >> 16)
}
