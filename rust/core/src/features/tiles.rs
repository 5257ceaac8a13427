//! Tile coding: several grids over a box, each shifted by a fraction of a tile.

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

struct Axis {
    low: f64,
    high: f64,
    /// Steps in a unit of the coordinate, where a step is a tile's width over `tilings`.
    density: f64,
    cells: u32,
}

struct Tiles {
    axes: Vec<Axis>,
    tilings: u32,

    /// For each dimension and tiling, the shift in steps.
    shifts: Vec<u32>,
    hashed: Option<u32>,
}

impl Spec {
    pub fn build(self) -> Features {
        let Self { low, high, tiles, tilings, hashed } = self;
        let dimensions = low.len();
        let axes = Vec::from_iter((0..dimensions).map(|d| Axis {
            low: low[d],
            high: high[d],
            density: f64::from(tiles[d] * tilings) / (high[d] - low[d]),
            cells: tiles[d] + 1,
        }));
        // Odd multiples (1, 3, 5, ...) keep the shifts off the diagonal.
        let shift =
            |d: u64, tiling: u32| ((2 * d + 1) * u64::from(tiling) % u64::from(tilings)) as u32;
        let shifts = (0..dimensions as u64).flat_map(|d| (0..tilings).map(move |t| shift(d, t)));
        let numbered = || axes.iter().map(|axis| axis.cells as usize).product::<usize>();
        let count = hashed.map_or_else(|| tilings as usize * numbered(), |count| count as usize);
        let tiles = Tiles { axes, tilings, shifts: shifts.collect(), hashed };
        Features { dimensions, count, form: Form::Sparse(Box::new(tiles)) }
    }
}

impl Sparse for Tiles {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        let first = active.len();
        active.extend(0..self.tilings);
        let tiles = &mut active[first..];
        let shifts = self.shifts.chunks_exact(tiles.len());
        for ((axis, &x), shifts) in self.axes.iter().zip(point).zip(shifts) {
            let steps = ((x.max(axis.low).min(axis.high) - axis.low) * axis.density) as u32;
            let (whole, part) = (steps / self.tilings, steps % self.tilings);
            let cell = |shift: u32| whole + u32::from(part + shift >= self.tilings);
            if self.hashed.is_none() {
                for (tile, &shift) in tiles.iter_mut().zip(shifts) {
                    *tile = *tile * axis.cells + cell(shift);
                }
            } else {
                for (tile, &shift) in tiles.iter_mut().zip(shifts) {
                    *tile = scramble(*tile).wrapping_add(cell(shift));
                }
            }
        }
        if let Some(count) = self.hashed {
            for tile in tiles {
                *tile = ((u64::from(scramble(*tile)) * u64::from(count)) >> 32) as u32;
            }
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
