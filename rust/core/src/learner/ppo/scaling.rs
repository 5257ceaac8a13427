//! Running moments of observations and returns, which bring a network's numbers near 1.

use serde::{Deserialize, Serialize};

/// No scaled coordinate or reward is larger.
const LARGEST: f64 = 10.0;

/// The mean and variance of each coordinate, by Welford's method. A coordinate that has never
/// changed has a variance of exactly 0.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    means: Vec<f64>,
    /// The sums of squared deviations.
    squares: Vec<f64>,
}

impl Moments {
    pub fn new(dimensions: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; dimensions], squares: vec![0.0; dimensions] }
    }

    #[inline]
    pub fn add(&mut self, point: &[f64]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for ((mean, square), x) in self.means.iter_mut().zip(&mut self.squares).zip(point) {
            let deviation = x - *mean;
            *mean += share * deviation;
            *square += deviation * (x - *mean);
        }
    }

    fn deviations(&self) -> impl Iterator<Item = f64> {
        self.squares.iter().map(|square| (square / self.count.max(1.0)).sqrt())
    }

    /// A coordinate that has not varied is left out, since nothing was learned about it.
    pub fn scaling(&self) -> Scaling {
        let factor = |deviation: f64| if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
        Scaling { means: self.means.clone(), factors: self.deviations().map(factor).collect() }
    }

    /// The count, the means and the sums of squares.
    pub fn to_flat(&self) -> Vec<f64> {
        [&[self.count][..], &self.means, &self.squares].concat()
    }

    pub fn from_flat(flat: &[f64], dimensions: usize) -> Option<Self> {
        let (&count, rest) = flat.split_first().filter(|_| flat.len() == 1 + 2 * dimensions)?;
        let (means, squares) = rest.split_at(dimensions);
        Some(Self { count, means: means.to_vec(), squares: squares.to_vec() })
    }
}

/// What standardises a point. It is empty where inputs are not scaled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scaling {
    pub means: Vec<f64>,
    pub factors: Vec<f64>,
}

impl Scaling {
    #[inline]
    pub fn apply(&self, point: &[f64], out: &mut [f32]) {
        if self.means.is_empty() {
            out.iter_mut().zip(point).for_each(|(out, &x)| *out = x as f32);
        }
        for (((out, x), mean), factor) in
            out.iter_mut().zip(point).zip(&self.means).zip(&self.factors)
        {
            *out = ((x - mean) * factor).clamp(-LARGEST, LARGEST) as f32;
        }
    }
}

/// The size of discounted sums of rewards, which rewards are divided by.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReturnScale {
    sums: Moments,
    largest_reward: f64,
}

impl ReturnScale {
    pub fn new() -> Self {
        Self { sums: Moments::new(1), largest_reward: 0.0 }
    }

    /// Takes a reward, and the discounted sum of its episode's rewards so far.
    #[inline]
    pub fn add(&mut self, reward: f64, sum: f64) {
        self.sums.add(&[sum]);
        self.largest_reward = self.largest_reward.max(reward.abs());
    }

    /// Their standard deviation, unless steady or rare rewards make that too small. Clipping the
    /// scaled rewards instead would change the task.
    pub fn unit(&self) -> f64 {
        let least = self.largest_reward.max(self.sums.means[0].abs()) / LARGEST;
        let unit = self.sums.deviations().fold(least, f64::max);
        if unit > 0.0 { unit } else { 1.0 }
    }

    pub fn to_flat(&self) -> Vec<f64> {
        [vec![self.largest_reward], self.sums.to_flat()].concat()
    }

    pub fn from_flat(flat: &[f64]) -> Option<Self> {
        let (&largest_reward, sums) = flat.split_first()?;
        Some(Self { sums: Moments::from_flat(sums, 1)?, largest_reward })
    }
}
