//! How an action gets from the player to the environment, and back with its outcome.

use super::Player;
use crate::Result;
use crate::envs::{Env, Outcome};
use crate::random::Rng;

pub trait ActionKind<E: ?Sized, P: ?Sized> {
    type Action: Copy;

    fn act(&mut self, env: &E, player: &mut P) -> Result<Self::Action>;

    fn step<'a>(&self, env: &'a mut E, action: Self::Action, rng: &mut Rng) -> Result<Outcome<'a>>;

    fn observe(&self, player: &mut P, action: Self::Action, outcome: &Outcome) -> Result<()>;
}

pub struct Discrete;

impl<E: Env + ?Sized, P: Player + ?Sized> ActionKind<E, P> for Discrete {
    type Action = usize;

    #[inline(always)]
    fn act(&mut self, _: &E, player: &mut P) -> Result<usize> {
        player.act()
    }

    #[inline(always)]
    fn step<'a>(&self, env: &'a mut E, action: usize, rng: &mut Rng) -> Result<Outcome<'a>> {
        env.step(action, rng)
    }

    #[inline(always)]
    fn observe(&self, player: &mut P, action: usize, outcome: &Outcome) -> Result<()> {
        player.observe(action, outcome)
    }
}

/// Holds the present action, which it keeps within the environment's bounds.
#[derive(Default)]
pub struct Continuous(Vec<f64>);

impl<E: Env + ?Sized, P: Player + ?Sized> ActionKind<E, P> for Continuous {
    type Action = ();

    #[inline(always)]
    fn act(&mut self, env: &E, player: &mut P) -> Result<()> {
        let bounds = env.action_box().expect("its actions are continuous");
        self.0.resize(bounds.size(), 0.0);
        player.act_continuous(&mut self.0)?;
        bounds.clip(&mut self.0)
    }

    #[inline(always)]
    fn step<'a>(&self, env: &'a mut E, (): (), rng: &mut Rng) -> Result<Outcome<'a>> {
        env.step_continuous(&self.0, rng)
    }

    #[inline(always)]
    fn observe(&self, player: &mut P, (): (), outcome: &Outcome) -> Result<()> {
        player.observe_continuous(&self.0, outcome).map(drop)
    }
}
