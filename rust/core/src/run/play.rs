//! The one loop.

use serde::{Deserialize, Serialize};

use super::Tally;
use crate::Result;
use crate::env::{Ending, Env};
use crate::learner::Player;
use crate::random::Rng;
use crate::schedule::Clock;

/// What the loop itself keeps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Course {
    pub env_rng: Rng,
    pub tally: Tally,
}

/// Plays until either count of `until` is reached.
#[inline(never)]
pub fn play<E: Env + ?Sized, P: Player + ?Sized>(
    env: &mut E,
    player: &mut P,
    Course { env_rng, tally }: &mut Course,
    until: Clock,
) -> Result<()> {
    while tally.steps < until.steps && tally.episodes < until.episodes {
        if tally.age() == 0 {
            player.begin(env.reset(env_rng)?);
        }
        while tally.steps < until.steps {
            let action = player.act()?;
            let outcome = env.step(action, env_rng)?;
            tally.count_step(outcome.reward);
            player.observe(action, outcome)?;
            if outcome.ending != Ending::Continues {
                tally.count_episode(outcome.ending);
                break;
            }
        }
    }
    Ok(())
}
