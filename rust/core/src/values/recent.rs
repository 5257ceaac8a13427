//! The values of linear weights at the two ends of a step.

use super::{Argmax, Encoded, Point, Row, Terms, kernels, larger, masked};
use crate::dispatch;
use crate::simd::{self, LANES, Simd};

/// With up to so many features on, finding every action's value costs less than looking which changed.
const FEW_BINARY: usize = 16;
/// The same for dense features.
const FEW_DENSE: usize = 3 * LANES;

/// Where a store keeps its weights.
pub trait Weights {
    fn actions(&self) -> usize;

    /// Which of the two rows holds a point's values. The ends of a step take different ones.
    fn slot(&self, point: &Encoded) -> usize;

    /// For dense features of this padded length: a column for each action, and how far apart they lie.
    fn columns(&self, length: usize) -> (&[f64], usize);

    /// Those that all actions share, padded to this length.
    fn shared(&self, length: usize) -> &[f64];

    /// That of a feature of the state, where features are mixed.
    fn weight(&self, feature: usize, action: usize) -> f64;

    /// Gives an action's weight for each binary feature.
    fn column(&self, action: usize) -> impl Fn(usize) -> f64;

    /// Gives a binary feature's weight for each of the `A` actions.
    fn rows<const A: usize>(&self) -> impl Fn(usize) -> [f64; A];
}

/// A step reads each point twice, and the correction in between mostly moves one action.
#[derive(Clone, Default)]
pub struct Recent {
    rows: [Cached; 2],
    /// That of the last row read. Successive points are near each other, so it is a good guess.
    argmax: Argmax,
    /// Rises with each change of the weights: by 1 if only the action `moved` has changed.
    version: u64,
    moved: usize,
}

#[derive(Clone, Default)]
struct Cached {
    /// The identity of the point.
    point: u64,
    version: u64,
    values: Vec<f64>,
}

impl Recent {
    #[inline(always)]
    pub fn note_change(&mut self, action: usize) {
        (self.version, self.moved) = (self.version + 1, action);
    }

    #[inline(always)]
    pub fn invalidate(&mut self) {
        self.version += 2;
    }

    /// Whether a slot has the values of this point under the present weights.
    #[inline(always)]
    pub fn holds(&self, slot: usize, point: &Encoded) -> bool {
        let row = &self.rows[slot];
        row.point == point.identity() && row.version == self.version && !row.values.is_empty()
    }

    /// What `weigh` has last put in a slot.
    #[inline(always)]
    pub fn values(&self, slot: usize) -> &[f64] {
        &self.rows[slot].values
    }

    /// Sets the masked values of a slot to minus infinity.
    pub fn mask(&mut self, slot: usize, allowed: &[bool]) {
        for (value, _) in self.rows[slot].values.iter_mut().zip(allowed).filter(|(_, ok)| !**ok) {
            *value = f64::NEG_INFINITY;
        }
    }

    /// The row of the last `weigh` that `SCANS`.
    #[inline(always)]
    pub fn row<'a>(&'a self, slot: usize, point: &'a Encoded) -> Row<'a> {
        Row::new(self.values(slot), &point.allowed, &self.argmax)
    }

    /// Brings a point's values up to date, and returns the highest that is allowed. If it `SCANS`,
    /// it finds the best actions too.
    #[inline(never)]
    pub fn weigh<W: Weights, const SCANS: bool>(&mut self, weights: &W, point: &Encoded) -> f64 {
        dispatch!(simd::level(), simd => {
            // A slot is empty until its first use.
            let top = match self.rows[weights.slot(point)].values.len() {
                2 => self.weigh_few::<_, 2, SCANS>(simd, weights, point),
                3 => self.weigh_few::<_, 3, SCANS>(simd, weights, point),
                4 => self.weigh_few::<_, 4, SCANS>(simd, weights, point),
                _ => None,
            };
            match top {
                Some(top) => top,
                None => self.weigh_many(weights, point, SCANS),
            }
        })
    }

    /// For few actions and few features, with the values in registers from the sums to the scan.
    #[inline(always)]
    fn weigh_few<S: Simd, const A: usize, const SCANS: bool>(
        &mut self,
        simd: S,
        weights: &impl Weights,
        point: &Encoded,
    ) -> Option<f64> {
        let values: [f64; A] = match point.terms() {
            _ if !point.allowed.is_empty() => return None,
            Terms::Dense(x) if x.len() == LANES => {
                kernels::few_dots(simd, weights.columns(LANES), &x[..LANES])
            }
            Terms::Dense(x) if x.len() <= FEW_DENSE => {
                kernels::few_dots(simd, weights.columns(x.len()), x)
            }
            Terms::Mixed(mixed) if mixed.listed.is_empty() && mixed.stride() == LANES => {
                kernels::few_dots(simd, (&mixed.by_action, LANES), weights.shared(LANES))
            }
            binary @ Terms::Binary(on) if on.len() <= FEW_BINARY => {
                let (row_of, mut sums) = (weights.rows::<A>(), [0.0; A]);
                binary.for_each_binary(
                    #[inline(always)]
                    |feature| {
                        let row = row_of(feature);
                        for action in 0..A {
                            sums[action] += row[action];
                        }
                    },
                );
                sums
            }
            _ => return None,
        };
        let row = &mut self.rows[weights.slot(point)];
        (row.point, row.version) = (point.identity(), self.version);
        row.values[..A].copy_from_slice(&values);
        if SCANS {
            self.argmax.confirm(&values, &[]);
        }
        let mut top = values[0];
        for &value in &values[1..] {
            top = larger(top, value);
        }
        Some(top)
    }

    #[inline(never)]
    fn weigh_many(&mut self, weights: &impl Weights, point: &Encoded, scans: bool) -> f64 {
        let row = &mut self.rows[weights.slot(point)];
        let is_known = row.point == point.identity() && !row.values.is_empty();
        let stale = match self.version - row.version {
            0 if is_known => 0..0,
            1 if is_known => self.moved..self.moved + 1,
            _ => 0..weights.actions(),
        };
        (row.point, row.version) = (point.identity(), self.version);
        row.values.resize(weights.actions(), 0.0);
        let (first, values) = (stale.start, &mut row.values[stale]);
        match point.terms() {
            Terms::Dense(x) => {
                let (columns, stride) = weights.columns(x.len());
                kernels::dots_apart((&columns[first * stride..], stride), x, values);
            }
            Terms::Mixed(mixed) => {
                let stride = mixed.stride();
                let rows = (&mixed.by_action[first * stride..], stride);
                kernels::dots_apart(rows, weights.shared(stride), values);
                for (action, value) in (first..).zip(values).filter(|_| !mixed.listed.is_empty()) {
                    *value += mixed.weigh(|feature| weights.weight(feature, action));
                }
            }
            binary => {
                for (action, value) in (first..).zip(values) {
                    let (weight, mut sum) = (weights.column(action), 0.0);
                    binary.for_each_binary(|feature| sum += weight(feature));
                    *value = sum;
                }
            }
        }
        self.scan(weights.slot(point), &point.allowed, scans)
    }

    #[inline(never)]
    fn scan(&mut self, slot: usize, allowed: &[bool], finds_best: bool) -> f64 {
        let values = &self.rows[slot].values;
        if finds_best {
            self.argmax.confirm(values, allowed);
            return self.argmax.top;
        }
        let value = |action| masked(values[action], allowed.get(action) != Some(&false));
        match allowed {
            [] => values[1..].iter().copied().fold(values[0], larger),
            _ => (1..values.len()).map(value).fold(value(0), larger),
        }
    }
}
