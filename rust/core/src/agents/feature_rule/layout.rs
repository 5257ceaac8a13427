//! Where a rule's weights lie, and the features of a point laid out to match them.

use serde::{Deserialize, Serialize};

use crate::custom::Sight;
use crate::dispatch;
use crate::simd::{self, LANES};
use crate::values::{Point, Terms, kernels};

/// First come the weights that all actions share, and then a run of the others for each action.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub actions: usize,
    /// Each feature's weight for the first action.
    places: Vec<u32>,
    shared: usize,
}

/// Holds what `Sight` shows of features that are not plainly dense.
#[derive(Clone, Default)]
pub struct Spread {
    x: Vec<f64>,
    active: Vec<u32>,
}

impl Layout {
    /// `shared` lists the features that depend on the action, in rising order.
    pub fn new(features: usize, actions: usize, shared: &[u32]) -> Self {
        let place = |feature: u32| match shared.binary_search(&feature) {
            Ok(rank) => rank as u32,
            Err(before) => feature + (shared.len() - before) as u32,
        };
        Self { actions, places: (0..features as u32).map(place).collect(), shared: shared.len() }
    }

    /// The features of the state alone.
    #[inline(always)]
    fn own(&self) -> usize {
        self.places.len() - self.shared
    }

    /// Where a rule's memory begins. The zeros before it let a vector read past the last weight.
    #[inline(always)]
    pub fn memory(&self) -> usize {
        self.shared + self.own() * self.actions + LANES
    }

    /// The length of a row of `Sight::x`.
    #[inline(always)]
    pub fn width(&self) -> usize {
        if self.shared == 0 { self.own() } else { self.memory() - LANES }
    }

    /// The place of each entry of a (features, actions) matrix.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.places.iter().flat_map(move |&place| {
            let stride = if (place as usize) < self.shared { 0 } else { self.own() };
            (0..self.actions).map(move |action| place as usize + action * stride)
        })
    }

    /// Writes the value of each action.
    #[inline(always)]
    pub fn weigh(&self, weights: &[f64], terms: Terms, values: &mut [f64]) {
        let own = self.own();
        match terms {
            Terms::Dense(x) => {
                dispatch!(simd::level(), simd => kernels::dots(simd, (weights, own), x, values))
            }
            Terms::Mixed(mixed) => {
                let length = self.shared.next_multiple_of(LANES);
                let (rows, shared) = ((&mixed.by_action[..], length), &weights[..length]);
                dispatch!(simd::level(), simd => kernels::dots(simd, rows, shared, values));
                for (action, value) in values.iter_mut().enumerate() {
                    *value += mixed.weigh(|row| weights[self.places[row] as usize + action * own]);
                }
            }
            binary => {
                for (action, value) in values.iter_mut().enumerate() {
                    let (weights, mut sum) = (&weights[action * own..], 0.0);
                    binary.for_each_binary(|row| sum += weights[row]);
                    *value = sum;
                }
            }
        }
    }

    /// What a rule sees of a point, or of none after an ending.
    #[inline(always)]
    pub fn sight<'a>(&self, point: Option<&'a impl Point>, spread: &'a mut Spread) -> Sight<'a> {
        let sight = Sight { state: 0, action: 0, x: &[], active: &[], values: &[] };
        let terms = point.map(Point::terms);
        if let Some(Terms::Dense(x)) = terms {
            if spread.active.len() < self.own() {
                spread.active = Vec::from_iter(0..self.own() as u32);
            }
            return Sight { x: &x[..self.own()], active: &spread.active, ..sight };
        }
        self.spread(terms, spread);
        Sight { x: &spread.x, active: &spread.active, ..sight }
    }

    /// It clears only what the last point set, so the cost is that of the features that are on.
    fn spread(&self, terms: Option<Terms>, Spread { x, active }: &mut Spread) {
        let (width, own) = (self.width(), self.own());
        let rows = if self.shared == 0 { 1 } else { self.actions };
        x.resize(rows * width, 0.0);
        for row in 0..rows {
            active.iter().for_each(|&place| x[row * width + place as usize] = 0.0);
        }
        active.clear();
        let mut add = |row: &mut [f64], place: usize, value: f64| {
            if row[place] == 0.0 && value != 0.0 {
                active.push(place as u32);
            }
            row[place] += value;
        };
        match terms {
            Some(Terms::Mixed(mixed)) => {
                for (action, row) in x.chunks_mut(width).enumerate() {
                    row[..self.shared].copy_from_slice(&mixed.row(action)[..self.shared]);
                    for (feature, value) in mixed.of_state() {
                        add(row, self.places[feature] as usize + action * own, value);
                    }
                }
                active.extend(0..self.shared as u32);
            }
            Some(binary) => binary.for_each_binary(|feature| add(x, feature, 1.0)),
            None => {}
        }
    }
}
