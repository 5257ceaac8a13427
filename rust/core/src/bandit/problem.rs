//! Simulated arms.

use serde::Deserialize;

use super::draws::Draws;
use super::lanes::Lanes;
use super::table::{Arm, Table};

#[derive(Clone, Debug, Deserialize)]
pub struct Problem {
    /// The mean reward of each arm, before `scatter`.
    pub means: Vec<f64>,
    /// Each run moves each mean by a normal draw of this standard deviation.
    pub scatter: f64,
    pub rewards: Rewards,
}

#[derive(Clone, Debug, Deserialize)]
pub enum Rewards {
    Bernoulli,
    /// Normal, with one standard deviation for all arms.
    Gaussian(f64),
    /// Normal, with a standard deviation for each arm.
    UnevenGaussian(Vec<f64>),
}

/// A problem's arms in each lane's run.
pub struct Arms<F: Lanes> {
    pub means: Table<F, 1>,
    pub best_mean: F,
    draws: Draws<F>,
}

impl Problem {
    #[inline(always)]
    pub fn start<F: Lanes>(&self, zero: F, mut draws: Draws<F>) -> Arms<F> {
        let mut means = Table::filled(self.means.len(), [zero]);
        let mut best_mean = zero.all(f64::NEG_INFINITY);
        for ([mean], &centre) in means.rows.iter_mut().zip(&self.means) {
            *mean = draws.normal() * self.scatter + centre;
            best_mean = best_mean.larger(*mean);
        }
        Arms { means, best_mean, draws }
    }

    /// A reward from the arm, and the arm's mean.
    #[inline(always)]
    pub fn pull<F: Lanes>(&self, arms: &mut Arms<F>, arm: &Arm<F>) -> (F, F) {
        let luck = match self.rewards {
            Rewards::Bernoulli => arms.draws.uniform(),
            _ => arms.draws.normal(),
        };
        let [mean] = arms.means.get(arm);
        let reward = match &self.rewards {
            Rewards::Bernoulli => F::either(mean.above(luck), mean.all(1.0), mean.all(0.0)),
            Rewards::Gaussian(sigma) => mean + luck * *sigma,
            Rewards::UnevenGaussian(sigmas) => {
                let mut sigma = mean;
                for (lane, sigma) in sigma.lanes_mut().iter_mut().enumerate() {
                    *sigma = sigmas[arm.index(lane)];
                }
                mean + luck * sigma
            }
        };
        (reward, mean)
    }
}
