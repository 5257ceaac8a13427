//! Statistics that let go of old rewards, for arms that drift.

use serde::{Deserialize, Serialize};

use super::summary::Summary;
use super::table::{Arm, Table};
use crate::lanes::Lanes;

/// A count fades no further, which keeps clear of subnormal numbers.
const FAINTEST: f64 = 1e-100;

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Forgetting {
    /// Every pull multiplies the weight of all earlier rewards by this, which is below 1.
    Discount(f64),
    /// Only so many of the latest pulls count.
    Window(u64),
}

impl Forgetting {
    /// The total weight of so many pulls.
    pub fn remembered(self, pulls: u64) -> f64 {
        match self {
            Self::Discount(gamma) => (1.0 - libm::pow(gamma, pulls as f64)) / (1.0 - gamma),
            Self::Window(size) => pulls.min(size) as f64,
        }
    }
}

/// An arm's number, its reward and the credit for it.
type Entry<F> = [F; 3];

/// A window is a queue made of two stacks. So no reward is ever subtracted, and one that has left
/// leaves no rounding error behind.
#[derive(Clone)]
pub struct Memory<F> {
    forgetting: Forgetting,
    newer: Table<F, 4>,
    older: Table<F, 4>,
    arrivals: Vec<Entry<F>>,
    /// The oldest is last. Beside each is its arm's row of `older` once it has left.
    departures: Vec<(Entry<F>, [F; 4])>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedMemory {
    discounted: Vec<[f64; 4]>,
    older: Vec<Entry<f64>>,
    newer: Vec<Entry<f64>>,
}

impl<F: Lanes> Memory<F> {
    #[inline(always)]
    pub fn new(zero: F, forgetting: Forgetting, arms: usize) -> Self {
        let (newer, older) = (Table::filled(arms, [zero; 4]), Table::filled(arms, [zero; 4]));
        Self { forgetting, newer, older, arrivals: Vec::new(), departures: Vec::new() }
    }

    #[inline(always)]
    pub fn summary(&self, arm: usize) -> Summary<F> {
        Summary::of(self.older.rows[arm]).join(Summary::of(self.newer.rows[arm]))
    }

    #[inline(never)]
    pub fn learn(&mut self, arm: F, reward: F, credit: F) {
        arm.vectorized(
            #[inline(always)]
            || {
                match self.forgetting {
                    Forgetting::Discount(gamma) => self.fade(arm.all(gamma)),
                    Forgetting::Window(size) => {
                        if (self.arrivals.len() + self.departures.len()) as u64 >= size {
                            self.drop_oldest();
                        }
                        self.arrivals.push([arm, reward, credit]);
                    }
                }
                add(&mut self.newer, [arm, reward, credit]);
            },
        );
    }

    #[inline(always)]
    fn fade(&mut self, gamma: F) {
        for [count, _, squares, credit] in &mut self.newer.rows {
            let factor = F::either(count.above(gamma.all(FAINTEST)), gamma, gamma.all(1.0));
            (*count, *squares, *credit) = (*count * factor, *squares * factor, *credit * factor);
        }
    }

    #[inline(always)]
    fn drop_oldest(&mut self) {
        if self.departures.is_empty() {
            self.turn_over();
        }
        if let Some(([arm, ..], rest)) = self.departures.pop() {
            self.older.set(&Arm::new(arm), rest);
        }
    }

    #[inline(always)]
    fn turn_over(&mut self) {
        while let Some(entry) = self.arrivals.pop() {
            self.departures.push((entry, add(&mut self.older, entry)));
            self.newer.set(&Arm::new(entry[0]), [entry[0].all(0.0); 4]);
        }
    }
}

/// Returns the row as it was.
#[inline(always)]
fn add<F: Lanes>(table: &mut Table<F, 4>, [arm, reward, credit]: Entry<F>) -> [F; 4] {
    let arm = Arm::new(arm);
    let before = table.get(&arm);
    table.set(&arm, Summary::of(before).with(reward, credit).row());
    before
}

impl Memory<f64> {
    pub fn grow(&mut self, arms: usize) {
        self.newer.rows.resize(arms, [0.0; 4]);
        self.older.rows.resize(arms, [0.0; 4]);
    }

    pub fn save(&self, arms: usize) -> SavedMemory {
        let kept = if matches!(self.forgetting, Forgetting::Discount(_)) { arms } else { 0 };
        SavedMemory {
            discounted: self.newer.rows[..kept].to_vec(),
            older: self.departures.iter().rev().map(|(entry, _)| *entry).collect(),
            newer: self.arrivals.clone(),
        }
    }

    /// None if what was saved does not fit so many arms.
    pub fn load(forgetting: Forgetting, arms: usize, saved: SavedMemory) -> Option<Self> {
        let mut memory = Self::new(0.0, forgetting, arms);
        let Forgetting::Window(size) = forgetting else {
            memory.newer.rows = saved.discounted;
            let sound = memory.newer.rows.iter().all(|&row| Summary::of(row).is_sound());
            return (sound && memory.newer.rows.len() == arms).then_some(memory);
        };
        let known = |[arm, reward, credit]: &Entry<f64>| {
            (0.0..arms as f64).contains(arm) && arm.fract() == 0.0 && (reward + credit).is_finite()
        };
        let length = (saved.older.len() + saved.newer.len()) as u64;
        if length > size || !saved.older.iter().chain(&saved.newer).all(known) {
            return None;
        }
        memory.arrivals = saved.older;
        memory.turn_over();
        for [arm, reward, credit] in saved.newer {
            memory.learn(arm, reward, credit);
        }
        Some(memory)
    }
}
