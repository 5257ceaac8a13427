//! The loop of a run with several copies of its environment. In a round each copy makes one step.
//!
//! Steps are counted one at a time, so a run can pause anywhere, even in the middle of a round.

use serde::{Deserialize, Serialize};

use super::log::Recording;
use super::{Run, RunState};
use crate::bonus::Bonuses;
use crate::envs::{ActionBox, Copies, Ending, Env};
use crate::files::DAMAGED;
use crate::job::Job;
use crate::learner::Learner;
use crate::play::{ActionKind, Continuous, Discrete, EpisodeStats, LoopState, Player};
use crate::random::Rng;
use crate::schedules::Clock;
use crate::{Error, Result, require};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rounds {
    /// Each copy's latest.
    episodes: Vec<Episode>,
    /// The copy that steps next.
    turn: usize,
    /// How many episodes have begun.
    begun: u64,
    /// Whether the learner must update before the next round.
    pub update_is_due: bool,
    /// The number of the episode of each recorded step.
    pub recorded: Vec<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Episode {
    stage: Stage,
    number: u64,
    length: u64,
    reward: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Stage {
    #[default]
    Over,
    /// It is over, and a vector environment needs one more step to reset the copy.
    Resetting,
    Playing,
}

impl Rounds {
    /// The steps of the oldest episode under way.
    pub fn age(&self) -> u64 {
        self.episodes.iter().map(|episode| episode.length).max().unwrap_or(0)
    }

    /// Begins the episodes that can begin, and has a vector environment make the round's steps.
    fn begin(
        &mut self,
        copies: &mut Copies,
        learner: &mut dyn Learner,
        rng: &mut Rng,
    ) -> Result<()> {
        for (copy, (episode, env)) in self.episodes.iter_mut().zip(&mut copies.envs).enumerate() {
            if episode.stage == Stage::Over {
                learner.select(copy);
                learner.begin(env.reset(rng)?);
                (episode.stage, episode.number) = (Stage::Playing, self.begun);
                self.begun += 1;
            }
        }
        let Some(vector) = &copies.vector else { return Ok(()) };
        let bounds = copies.envs[0].action_box();
        let width = bounds.map_or(1, ActionBox::size);
        let mut actions = vec![0.0; width * self.episodes.len()];
        for (copy, (episode, row)) in
            self.episodes.iter().zip(actions.chunks_mut(width)).enumerate()
        {
            if episode.stage == Stage::Playing {
                learner.select(copy);
                match bounds {
                    Some(_) => learner.act_continuous(row)?,
                    None => row[0] = learner.act()? as f64,
                }
            }
            bounds.map_or(Ok(()), |bounds| bounds.clip(row))?;
        }
        vector.step(&actions)
    }

    /// The sum is made afresh, so that the rounding errors of `Episode::end` do not add up.
    fn open_reward(&self) -> f64 {
        self.episodes.iter().map(|episode| episode.reward).sum()
    }
}

impl Episode {
    /// Adds it to totals whose open steps and rewards are those of all copies together.
    fn end(&mut self, ending: Ending, stats: &mut EpisodeStats) {
        let (others, ended_steps) =
            (stats.open_reward - self.reward, stats.ended_steps + self.length);
        stats.open_reward = self.reward;
        stats.count_episode(ending);
        (stats.open_reward, stats.ended_steps) = (others, ended_steps);
        *self = Self::default();
    }
}

impl Run {
    /// Readies a new run, if its learner needs that.
    pub fn initialise(&mut self, job: &Job) -> Result<()> {
        self.learner.batched().map_or(Ok(()), |learner| learner.initialise(job))
    }

    /// Plays until `pause`, or until an update is due.
    pub(super) fn play_rounds(&mut self, pause: Clock, cap: u64) -> Result<()> {
        let Self { env, learner, state } = self;
        let RunState {
            loop_state: LoopState { env_rng, stats }, curve, log, rounds, broken, ..
        } = state;
        let limit = env.time_limit().unwrap_or(u64::MAX);
        let mut continuous = env.action_box().map(|_| Continuous::default());
        let copies = env.as_copies().expect("only copies are played in rounds");
        let (rounds, count) = (rounds.get_or_insert_default(), copies.envs.len());
        if rounds.episodes.is_empty() {
            rounds.episodes = vec![Episode::default(); count];
        }
        require!(rounds.episodes.len() == count, "{DAMAGED}: it has another number of copies");
        let resets_later =
            copies.vector.as_ref().is_some_and(|vector| vector.resets_in_next_step());
        while stats.clock().is_before(pause) && !rounds.update_is_due {
            if rounds.episodes[rounds.turn].length >= cap {
                return Err(Error::Endless);
            }
            // An error leaves this set.
            *broken = true;
            if rounds.turn == 0 {
                rounds.begin(copies, &mut **learner, env_rng)?;
            }
            let (episode, env) = (&mut rounds.episodes[rounds.turn], &mut copies.envs[rounds.turn]);
            if episode.stage == Stage::Playing {
                let (here, mut recording) = (learner.select(rounds.turn), None);
                log.iter_mut().for_each(|log| log.move_to(here));
                let player: &mut dyn Player = match log {
                    Some(log) => recording.insert(Recording { player: &mut **learner, log }),
                    None => &mut **learner,
                };
                let is_last = episode.length + 1 >= limit;
                let (reward, ending) = match &mut continuous {
                    Some(kind) => step(kind, &mut **env, player, env_rng, is_last)?,
                    None => step(&mut Discrete, &mut **env, player, env_rng, is_last)?,
                };
                rounds.recorded.extend(log.as_ref().map(|_| episode.number));
                (episode.length, episode.reward) = (episode.length + 1, episode.reward + reward);
                stats.count_step(reward);
                if ending != Ending::Continues {
                    episode.end(ending, stats);
                    episode.stage = if resets_later { Stage::Resetting } else { Stage::Over };
                }
                stats.bonus = learner.bonuses().map_or(0.0, Bonuses::paid);
            } else {
                episode.stage = Stage::Over;
            }
            rounds.turn += 1;
            if rounds.turn == count {
                (rounds.turn, stats.open_reward) = (0, rounds.open_reward());
                rounds.update_is_due = learner.batched().is_some_and(|learner| learner.is_full());
            }
            curve.note(stats);
            *broken = false;
        }
        Ok(())
    }

    /// Makes the update that is due, if any. One that is interrupted stays due.
    pub(super) fn update(&mut self, job: &Job, parallel: bool) -> Result<()> {
        let Some(rounds) = self.state.rounds.as_mut().filter(|rounds| rounds.update_is_due) else {
            return Ok(());
        };
        self.learner.batched().map_or(Ok(()), |learner| learner.update(job, parallel))?;
        rounds.update_is_due = false;
        Ok(())
    }

    /// Ends the episode of every copy, as a time limit would.
    pub fn leave_rounds(&mut self) -> Result<()> {
        let RunState { loop_state: LoopState { stats, .. }, curve, rounds, .. } = &mut self.state;
        let Some(rounds) = rounds else { return Ok(()) };
        for (copy, episode) in rounds.episodes.iter_mut().enumerate() {
            self.learner.select(copy);
            self.learner.leave()?;
            if episode.length > 0 {
                episode.end(Ending::Truncated, stats);
                curve.note(stats);
            }
            episode.stage = Stage::Over;
        }
        rounds.turn = 0;
        Ok(())
    }
}

/// Returns the reward and the ending. `is_last` says that the time limit allows no further step.
fn step<E: Env + ?Sized, P: Player + ?Sized>(
    kind: &mut impl ActionKind<E, P>,
    env: &mut E,
    player: &mut P,
    rng: &mut Rng,
    is_last: bool,
) -> Result<(f64, Ending)> {
    let action = kind.act(env, player)?;
    let mut outcome = kind.step(env, action, rng)?;
    if is_last && outcome.ending == Ending::Continues {
        outcome.ending = Ending::Truncated;
    }
    kind.observe(player, action, &outcome)?;
    Ok((outcome.reward, outcome.ending))
}
