//! Continuous environments, each given by its equations. Each is one file and one line of `Spec`.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Deserialize;

use super::acrobot::Acrobot;
use super::cart_pole::CartPole;
use super::continuous_walk::ContinuousWalk;
use super::gather::SwimmerGather;
use super::mountain_car::{MountainCar, MountainCarContinuous};
use super::pendulum::Pendulum;
use super::sparse_car::SparseCar;
use super::swing_up::SwingUp;
use super::{ActionBox, Ending, Env, Outcome, State};
use crate::files::Part;
use crate::random::{Rng, uniform};
use crate::{Result, files};

/// `A` is the action: an index, or an array of floats that is within its bounds.
pub trait Dynamics<A = usize>: Part {
    type Internal: Part + Default;
    type Seen: AsRef<[f64]> + Default + Send + Sync;

    fn reset(&self, rng: &mut Rng) -> Self::Internal;

    /// Moves the state, and returns the reward and whether the task is over.
    fn step(&self, state: &mut Self::Internal, action: A, rng: &mut Rng) -> (f64, bool);

    fn observe(&self, state: &Self::Internal) -> Self::Seen;
}

/// An action of either kind, as equations take it.
trait Action: Send + Sync + Sized + 'static {
    fn of_index(_index: usize) -> Self {
        unreachable!("its actions are continuous")
    }

    fn of_point(_point: &[f64]) -> Self {
        unreachable!("its actions are discrete")
    }
}

impl Action for usize {
    fn of_index(index: usize) -> Self {
        index
    }
}

impl<const N: usize> Action for [f64; N] {
    fn of_point(point: &[f64]) -> Self {
        point.try_into().expect("its box has this size")
    }
}

/// An action that is a push from -1 to 1.
pub trait Effort {
    /// A discrete action is one of so many evenly spaced pushes.
    fn effort(self, choices: u8) -> f64;
}

impl Effort for usize {
    #[inline(always)]
    fn effort(self, choices: u8) -> f64 {
        self as f64 * (2.0 / f64::from(choices - 1)) - 1.0
    }
}

impl Effort for [f64; 1] {
    fn effort(self, _: u8) -> f64 {
        self[0]
    }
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
    MountainCarContinuous(MountainCarContinuous),
    Pendulum(Pendulum),
    SparseCar(SparseCar),
    SwimmerGather(SwimmerGather),
    SwingUp(SwingUp),
}

impl Spec {
    pub fn start(&self, time_limit: Option<u64>, bounds: Option<Arc<ActionBox>>) -> Box<dyn Env> {
        let limits = (time_limit, bounds);
        match self {
            Self::Acrobot(dynamics) => Moving::boxed(dynamics, limits),
            Self::CartPole(dynamics) => Moving::boxed(dynamics, limits),
            Self::ContinuousWalk(dynamics) => Moving::boxed(dynamics, limits),
            Self::MountainCar(dynamics) => Moving::boxed(dynamics, limits),
            Self::MountainCarContinuous(dynamics) => Moving::boxed(dynamics, limits),
            Self::Pendulum(dynamics) => Moving::boxed(dynamics, limits),
            Self::SparseCar(dynamics) => with_either_action(dynamics, limits),
            Self::SwimmerGather(dynamics) => Moving::boxed(dynamics, limits),
            Self::SwingUp(dynamics) => with_either_action(dynamics, limits),
        }
    }
}

/// The time limit, and the bounds of continuous actions.
type Limits = (Option<u64>, Option<Arc<ActionBox>>);

fn with_either_action<D>(dynamics: &D, limits: Limits) -> Box<dyn Env>
where
    D: Dynamics<usize> + Dynamics<[f64; 1]>,
{
    match limits.1 {
        None => Moving::<D, usize>::boxed(dynamics, limits),
        Some(_) => Moving::<D, [f64; 1]>::boxed(dynamics, limits),
    }
}

#[repr(align(128))]
struct Moving<D: Dynamics<A>, A> {
    dynamics: D,
    state: D::Internal,
    seen: D::Seen,
    time_limit: Option<u64>,
    bounds: Option<Arc<ActionBox>>,
    action: PhantomData<A>,
}

impl<D: Dynamics<A>, A: Action> Moving<D, A> {
    fn boxed(dynamics: &D, (time_limit, bounds): Limits) -> Box<dyn Env> {
        let (state, seen, action) = Default::default();
        Box::new(Self { dynamics: dynamics.clone(), state, seen, time_limit, bounds, action })
    }

    #[inline(always)]
    fn advance(&mut self, action: A, rng: &mut Rng) -> Result<Outcome<'_>> {
        let (reward, terminated) = self.dynamics.step(&mut self.state, action, rng);
        let ending = Ending::new(terminated, false);
        Ok(Outcome { next: self.look(), reward, ending })
    }

    fn look(&mut self) -> State<'_> {
        self.seen = self.dynamics.observe(&self.state);
        State { point: self.seen.as_ref(), ..State::default() }
    }
}

impl<D: Dynamics<A>, A: Action> Env for Moving<D, A> {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.state = self.dynamics.reset(rng);
        Ok(self.look())
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        self.advance(A::of_index(action), rng)
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.bounds.as_deref()
    }

    fn step_continuous(&mut self, action: &[f64], rng: &mut Rng) -> Result<Outcome<'_>> {
        self.advance(A::of_point(action), rng)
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
