//! Where a rule's weights lie, and the features of a point laid out to match them.

use serde::{Deserialize, Serialize};

use crate::custom::Cells;
use crate::simd::LANES;
use crate::values::{Encoded, Point, Recent, Terms, Weights};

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
    /// The identity of the point that it holds, which serves two steps.
    pub point: Option<u64>,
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

    /// Has a slot of `recent` hold the values at a point, as a rule sees them.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn weigh<const SCANS: bool>(
        &self,
        cells: &Cells,
        point: &Encoded,
        (recent, slot): (&mut Recent, usize),
    ) {
        // SAFETY: only the run's own rule writes to its cells, and that is not called meanwhile.
        let weights = unsafe { cells.floats() };
        recent.weigh::<_, SCANS>(&Laid { layout: self, own: self.own(), weights, slot }, point);
        if !point.allowed.is_empty() {
            recent.mask(slot, &point.allowed);
        }
    }

    /// `Sight::x` and `Sight::active` of a point, or of none after an ending.
    #[inline(always)]
    pub fn features<'a>(
        &self,
        point: Option<&'a Encoded>,
        spread: &'a mut Spread,
    ) -> (&'a [f64], &'a [u32]) {
        let identity = point.map(Point::identity);
        match point.map(Point::terms) {
            Some(Terms::Dense(x)) => {
                if spread.active.len() < self.own() {
                    self.list_all(spread);
                }
                return (&x[..self.own()], &spread.active);
            }
            Some(_) if spread.point == identity => {}
            Some(Terms::Binary(on)) if spread.switch_to(on) => {}
            _ => self.spread(point, spread),
        }
        spread.point = identity;
        (&spread.x, &spread.active)
    }

    #[inline(never)]
    fn list_all(&self, spread: &mut Spread) {
        spread.active = Vec::from_iter(0..self.own() as u32);
    }

    /// It clears only what the last point set, so the cost is that of the features that are on.
    #[inline(never)]
    fn spread(&self, point: Option<&Encoded>, Spread { x, active, .. }: &mut Spread) {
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
        match point.map(Point::terms) {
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

impl Spread {
    /// The usual case of `Layout::spread`: as many binary features as before, none of them twice.
    /// Otherwise it returns `false`, and `active` still covers all that is not 0.
    #[inline(never)]
    fn switch_to(&mut self, on: &[u32]) -> bool {
        let (x, active) = (&mut self.x[..], &mut self.active[..]);
        if active.len() != on.len() || x.is_empty() {
            return false;
        }
        Terms::Binary(active).for_each_binary(|place| x[place] = 0.0);
        match (<&mut [u32; LANES]>::try_from(&mut *active), on.first_chunk()) {
            (Ok(block), Some(on)) => *block = *on,
            _ => active.copy_from_slice(on),
        }
        let mut earlier = 0;
        Terms::Binary(on).for_each_binary(|place| {
            earlier |= std::mem::replace(&mut x[place], 1.0).to_bits();
        });
        earlier == 0
    }
}

/// A rule's weights, and the slot that is to hold their values.
struct Laid<'a> {
    layout: &'a Layout,
    own: usize,
    weights: &'a [f64],
    slot: usize,
}

impl Weights for Laid<'_> {
    #[inline(always)]
    fn actions(&self) -> usize {
        self.layout.actions
    }

    #[inline(always)]
    fn slot(&self, _: &Encoded) -> usize {
        self.slot % 2
    }

    #[inline(always)]
    fn columns(&self, _: usize) -> (&[f64], usize) {
        (self.weights, self.own)
    }

    #[inline(always)]
    fn shared(&self, length: usize) -> &[f64] {
        &self.weights[..length]
    }

    #[inline(always)]
    fn weight(&self, feature: usize, action: usize) -> f64 {
        self.weights[self.layout.places[feature] as usize + action * self.own]
    }

    #[inline(always)]
    fn column(&self, action: usize) -> impl Fn(usize) -> f64 {
        let column = &self.weights[action * self.own..];
        move |feature| column[feature]
    }

    #[inline(always)]
    fn rows<const A: usize>(&self) -> impl Fn(usize) -> [f64; A] {
        let (mut columns, mut rest) = ([self.weights; A], self.weights);
        for column in &mut columns {
            (*column, rest) = rest.split_at(self.own);
        }
        #[inline(always)]
        move |feature| {
            let mut row = [0.0; A];
            for action in 0..A {
                row[action] = columns[action][feature];
            }
            row
        }
    }
}
