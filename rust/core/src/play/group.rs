//! The loop for a group of runs: every stage of a step is made for all lanes before the next.

use super::{EpisodeStats, LoopState};
use crate::envs::{Column, Ending, Moves, SharedEnv};
use crate::group::{Endings, Group, LaneSet, block_of, column_of, store};
use crate::schedules::Clock;
use crate::simd::Simd;
use crate::words::{indices_of, store_indices};
use crate::{Error, dispatch_vectors, rare};

/// Told that a lane has reached its `until`. Gives the next, or `None` to stop the group.
pub type Reached<'a> = &'a mut dyn FnMut(usize, &EpisodeStats) -> Option<Clock>;

pub struct Played {
    /// The steps that each lane has made, and where they have led.
    pub steps: u64,
    pub states: Column<usize>,
    /// Whether a step was undone, for each run to make alone.
    pub undone: bool,
    /// The lanes that an error stopped midway through the last step.
    pub failures: Vec<(usize, Error)>,
}

/// Plays until `reached` says to stop, or something fails.
pub fn play_group(
    (env, time_limit): (&dyn SharedEnv, Option<u64>),
    mut group: Group,
    loop_states: &mut [&mut LoopState],
    until: &[Clock],
    reached: Reached,
) -> Played {
    let time_limit = time_limit.unwrap_or(u64::MAX);
    let stats = || loop_states.iter().map(|state| state.stats);
    let mut moves = Moves::new(loop_states.len());
    moves.states = group.states();
    moves.rngs = column_of(loop_states.iter().map(|state| state.env_rng.clone()));
    let mut progress = Progress {
        open_rewards: column_of(stats().map(|stats| stats.open_reward)),
        time_outs: column_of(stats().map(|stats| time_limit.saturating_sub(stats.age()).max(1))),
        first_steps: column_of(stats().map(|stats| stats.steps)),
        until: column_of(until.iter().copied()),
        stats: column_of(stats()),
        starting: LaneSet::of(stats().map(|stats| stats.age() == 0)),
        lanes: LaneSet::first(moves.count),
        time_limit,
        elapsed: 0,
        next_time_out: 0,
        next_stop: 0,
        stopped: false,
    };
    let undone =
        dispatch_vectors!(|simd| !progress.play(simd, env, &mut group, &mut moves, reached));
    for (lane, state) in loop_states.iter_mut().enumerate() {
        **state = LoopState { env_rng: moves.rngs[lane].clone(), stats: *progress.stats_of(lane) };
    }
    let failures = std::mem::take(group.failures());
    group.finish(&moves.states);
    Played { steps: progress.elapsed, states: moves.states, undone, failures }
}

/// How far each lane has come. Times count the steps since the group was formed.
#[repr(C, align(64))]
struct Progress {
    open_rewards: Column<f64>,
    /// When each episode is truncated.
    time_outs: Column<u64>,
    first_steps: Column<u64>,
    until: Column<Clock>,
    /// Their steps and open rewards are brought up to date only by `stats_of`.
    stats: Column<EpisodeStats>,
    /// None is before this.
    next_time_out: u64,
    starting: LaneSet,
    lanes: LaneSet,
    time_limit: u64,
    elapsed: u64,
    /// No lane reaches the steps of its `until` before this.
    next_stop: u64,
    stopped: bool,
}

impl Progress {
    /// Returns `false` if it had to undo a step.
    #[inline(always)]
    fn play<S: Simd>(
        &mut self,
        simd: S,
        env: &dyn SharedEnv,
        group: &mut Group,
        moves: &mut Moves,
        reached: Reached,
    ) -> bool {
        let may_fail = env.may_fail() || group.may_fail();
        let mut earlier_rngs = moves.rngs.clone();
        while !self.stopped {
            if may_fail {
                self.lanes.copy(&moves.rngs, &mut earlier_rngs);
                group.start_step();
            }
            let Some(endings) = self.step(simd, env, group, moves) else {
                rare();
                moves.rngs = earlier_rngs;
                group.undo_step();
                return false;
            };
            self.elapsed += 1;
            for block in self.lanes.blocks() {
                let open = block_of(simd, &self.open_rewards, block);
                store(open + block_of(simd, &moves.rewards, block), &mut self.open_rewards, block);
                store_indices(indices_of(simd, &moves.next, block), &mut moves.states, block);
            }
            self.starting = endings.terminated | endings.truncated;
            if !group.failures().is_empty() {
                rare();
                let failed = |lane| group.failures().iter().any(|failure| failure.0 == lane);
                self.starting = self.starting.without(LaneSet::of((0..moves.count).map(failed)));
                self.stopped = true;
            }
            for lane in self.starting {
                let ending = Ending::new(endings.terminated.contains(lane), true);
                self.end_episode(lane, ending, reached);
                group.end_episode(lane);
            }
            if self.elapsed >= self.next_stop {
                self.find_stops(reached);
            }
        }
        true
    }

    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        env: &dyn SharedEnv,
        group: &mut Group,
        moves: &mut Moves,
    ) -> Option<Endings> {
        moves.time = self.first_steps[0] + self.elapsed;
        (self.starting.is_empty() || env.reset_all(self.starting.bits(), moves)).then_some(())?;
        group.begin(self.starting, moves);
        (group.act(moves) && env.step(moves)).then_some(())?;
        let terminated = self.lanes.with(simd, &moves.terminated, 1);
        let mut timed_out = LaneSet::default();
        if self.elapsed + 1 >= self.next_time_out {
            timed_out = self.lanes.with(simd, &self.time_outs, self.elapsed + 1);
            let later = self.lanes.without(timed_out).map(|lane| self.time_outs[lane]);
            self.next_time_out =
                later.fold((self.elapsed + 1).saturating_add(self.time_limit), u64::min);
        }
        let endings = Endings { terminated, truncated: timed_out.without(terminated) };
        group.observe(simd, moves, endings).then_some(endings)
    }

    #[inline(always)]
    fn stats_of(&mut self, lane: usize) -> &mut EpisodeStats {
        let stats = &mut self.stats[lane];
        stats.steps = self.first_steps[lane] + self.elapsed;
        stats.open_reward = self.open_rewards[lane];
        stats
    }

    #[inline(always)]
    fn end_episode(&mut self, lane: usize, ending: Ending, reached: Reached) {
        self.stats_of(lane).count_episode(ending);
        self.open_rewards[lane] = 0.0;
        self.time_outs[lane] = self.elapsed.saturating_add(self.time_limit);
        if self.stats[lane].episodes >= self.until[lane].episodes {
            self.report(lane, reached);
        }
    }

    #[inline(never)]
    fn find_stops(&mut self, reached: Reached) {
        self.next_stop = u64::MAX;
        for lane in self.lanes {
            if self.first_steps[lane] + self.elapsed >= self.until[lane].steps {
                self.report(lane, reached);
            }
            self.next_stop = self.next_stop.min(self.until[lane].steps - self.first_steps[lane]);
        }
    }

    #[inline(always)]
    fn report(&mut self, lane: usize, reached: Reached) {
        let until = reached(lane, self.stats_of(lane));
        self.stopped |= until.is_none();
        self.until[lane] = until.unwrap_or(Clock { steps: u64::MAX, episodes: u64::MAX });
        self.next_stop = self.next_stop.min(self.until[lane].steps - self.first_steps[lane]);
    }
}
