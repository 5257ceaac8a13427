//! Continuous environments, each given by its equations. Each is one file and one line of `Spec`.

use serde::Deserialize;

use super::acrobot::Acrobot;
use super::cart_pole::CartPole;
use super::continuous_walk::ContinuousWalk;
use super::mountain_car::MountainCar;
use super::sparse_car::SparseCar;
use super::swing_up::SwingUp;
use super::{Ending, Env, Outcome, State};
use crate::files::Part;
use crate::random::{Rng, uniform};
use crate::{Result, files};

pub trait Dynamics: Part {
    type Internal: Part + Default;
    type Seen: AsRef<[f64]> + Default + Send + Sync;

    fn reset(&self, rng: &mut Rng) -> Self::Internal;

    /// Moves the state, and returns the reward and whether the task is over.
    fn step(&self, state: &mut Self::Internal, action: usize, rng: &mut Rng) -> (f64, bool);

    fn observe(&self, state: &Self::Internal) -> Self::Seen;
}

/// Gymnasium shows states in single precision.
pub fn single(x: f64) -> f64 {
    f64::from(x as f32)
}

/// Independent uniform draws within `reach` of zero.
pub fn around_zero<const N: usize>(reach: f64, rng: &mut Rng) -> [f64; N] {
    std::array::from_fn(|_| -reach + 2.0 * reach * uniform(rng))
}

#[derive(Deserialize)]
pub enum Spec {
    Acrobot(Acrobot),
    CartPole(CartPole),
    ContinuousWalk(ContinuousWalk),
    MountainCar(MountainCar),
    SparseCar(SparseCar),
    SwingUp(SwingUp),
}

impl Spec {
    pub fn start(&self, time_limit: Option<u64>) -> Box<dyn Env> {
        match self {
            Self::Acrobot(dynamics) => Moving::boxed(dynamics, time_limit),
            Self::CartPole(dynamics) => Moving::boxed(dynamics, time_limit),
            Self::ContinuousWalk(dynamics) => Moving::boxed(dynamics, time_limit),
            Self::MountainCar(dynamics) => Moving::boxed(dynamics, time_limit),
            Self::SparseCar(dynamics) => Moving::boxed(dynamics, time_limit),
            Self::SwingUp(dynamics) => Moving::boxed(dynamics, time_limit),
        }
    }
}

#[repr(align(128))]
struct Moving<D: Dynamics> {
    dynamics: D,
    state: D::Internal,
    seen: D::Seen,
    time_limit: Option<u64>,
}

impl<D: Dynamics> Moving<D> {
    fn boxed(dynamics: &D, time_limit: Option<u64>) -> Box<dyn Env> {
        let (state, seen) = Default::default();
        Box::new(Self { dynamics: dynamics.clone(), state, seen, time_limit })
    }

    fn look(&mut self) -> State<'_> {
        self.seen = self.dynamics.observe(&self.state);
        State { point: self.seen.as_ref(), ..State::default() }
    }
}

impl<D: Dynamics> Env for Moving<D> {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.state = self.dynamics.reset(rng);
        Ok(self.look())
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let (reward, terminated) = self.dynamics.step(&mut self.state, action, rng);
        let ending = Ending::new(terminated, false);
        Ok(Outcome { next: self.look(), reward, ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.time_limit
    }

    fn save(&self) -> Vec<u8> {
        files::to_bytes(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = files::from_bytes(saved)?;
        Ok(())
    }
}
