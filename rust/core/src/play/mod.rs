//! The one loop: an environment steps, and a player acts and observes.

mod action_kind;
mod group;
mod stats;

pub(crate) use action_kind::{ActionKind, Continuous, Discrete};
pub use group::play_group;
pub use stats::{EpisodeStats, Measure};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::envs::{Ending, Env, Outcome, State};
use crate::random::Rng;
use crate::schedules::Clock;

/// Picks actions and observes their outcomes. It is all that the loop needs.
pub trait Player {
    /// Starts an episode.
    fn begin(&mut self, state: State);

    /// Picks an action for the present state.
    fn act(&mut self) -> Result<usize>;

    /// Learns from an action taken in the present state, and moves on to the next.
    fn observe(&mut self, action: usize, outcome: &Outcome) -> Result<()>;

    /// `act`, where actions are continuous. What it writes may lie outside their bounds.
    fn act_continuous(&mut self, _action: &mut [f64]) -> Result<()> {
        unreachable!("its actions are discrete")
    }

    /// `observe`, with the action as the environment got it. Returns the prediction error.
    fn observe_continuous(&mut self, _action: &[f64], _outcome: &Outcome) -> Result<f64> {
        unreachable!("its actions are discrete")
    }
}

/// What the loop itself keeps.
#[derive(Clone, Serialize, Deserialize)]
pub struct LoopState {
    pub env_rng: Rng,
    #[serde(rename = "tally")]
    pub stats: EpisodeStats,
}

/// Plays until either count of `until` is reached.
#[inline(never)]
pub fn play<E: Env + ?Sized, P: Player + ?Sized>(
    env: &mut E,
    player: &mut P,
    loop_state: &mut LoopState,
    until: Clock,
) -> Result<()> {
    play_inline(env, player, loop_state, until)
}

/// The same, for a caller whose player is a local, and so can stay in registers.
#[inline(always)]
pub fn play_inline<E: Env + ?Sized, P: Player + ?Sized>(
    env: &mut E,
    player: &mut P,
    loop_state: &mut LoopState,
    until: Clock,
) -> Result<()> {
    play_kind(Discrete, env, player, loop_state, until)
}

/// `play`, in an environment that has an `action_box`.
#[inline(never)]
pub fn play_continuous(
    env: &mut dyn Env,
    player: &mut dyn Player,
    loop_state: &mut LoopState,
    until: Clock,
) -> Result<()> {
    play_kind(Continuous::default(), env, player, loop_state, until)
}

#[inline(always)]
fn play_kind<E: Env + ?Sized, P: Player + ?Sized>(
    kind: impl ActionKind<E, P>,
    env: &mut E,
    player: &mut P,
    loop_state: &mut LoopState,
    until: Clock,
) -> Result<()> {
    // A local copy can stay in registers, where the original would be written at every step.
    let LoopState { mut env_rng, mut stats } = loop_state.clone();
    let played = play_on(kind, env, player, &mut env_rng, &mut stats, until);
    *loop_state = LoopState { env_rng, stats };
    played
}

#[inline(always)]
fn play_on<E: Env + ?Sized, P: Player + ?Sized>(
    mut kind: impl ActionKind<E, P>,
    env: &mut E,
    player: &mut P,
    rng: &mut Rng,
    stats: &mut EpisodeStats,
    until: Clock,
) -> Result<()> {
    let time_limit = env.time_limit().unwrap_or(u64::MAX);
    while stats.steps < until.steps && stats.episodes < until.episodes {
        if stats.age() == 0 {
            player.begin(env.reset(rng)?);
        }
        let time_out = stats.steps.saturating_add(time_limit.saturating_sub(stats.age()));
        let stop = time_out.min(until.steps);
        loop {
            let action = kind.act(env, player)?;
            // Read in place: a copy would load in wide words what was just stored in narrow ones.
            // Moving the error out leaves nothing to drop, which would keep it out of registers.
            let stepped = kind.step(env, action, rng);
            let outcome = match stepped {
                Ok(ref outcome) => outcome,
                Err(error) => return Err(error),
            };
            stats.count_step(outcome.reward);
            // The usual step has a call of its own, compiled knowing that the episode goes on.
            if outcome.ending == Ending::Continues && stats.steps < stop {
                kind.observe(player, action, outcome)?;
                continue;
            }
            let ending = match outcome.ending {
                Ending::Continues if stats.steps >= time_out => Ending::Truncated,
                ending => ending,
            };
            kind.observe(player, action, &Outcome { ending, ..*outcome })?;
            if ending != Ending::Continues {
                stats.count_episode(ending);
            }
            break;
        }
    }
    Ok(())
}
