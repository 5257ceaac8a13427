//! Advancing several runs at once, as a group wherever they can be one.

use super::Run;
use crate::Error;
use crate::envs::WIDTH;
use crate::group::Kind;
use crate::play::{EpisodeStats, play_group};
use crate::schedules::Clock;

/// Equal for runs that can be in one group.
#[derive(PartialEq)]
struct Likeness {
    learner: Kind,
    env: (usize, Option<u64>),
    least_lanes: usize,
}

impl Run {
    fn likeness(&mut self) -> Option<Likeness> {
        let on_model = self.env.as_finite().is_some();
        let env = self.env.shared().filter(|_| self.state.log.is_none())?;
        let learner = self.learner.kind()?;
        let least_lanes = learner.least_lanes(on_model)?;
        let fits = !(learner.needs_fixed_masks && env.reports_allowed());
        fits.then(|| Likeness {
            learner,
            env: (env.identity(), self.env.time_limit()),
            least_lanes,
        })
    }

    /// How many of so many runs like this one each of the threads should play at once.
    pub fn group_size(&mut self, runs: usize, threads: usize) -> usize {
        let size = runs.div_ceil(threads * runs.div_ceil(threads * WIDTH).max(1));
        if self.likeness().is_some_and(|likeness| size >= likeness.least_lanes) { size } else { 1 }
    }
}

/// A run that has not reached its pause, and its position among the others.
struct Member<'a> {
    position: usize,
    run: &'a mut Run,
    pause: Clock,
    likeness: Option<Likeness>,
}

/// `Run::advance` for each of at most `WIDTH` runs. An error stops only its own run, and is added
/// to `failures` with that run's position.
pub fn advance_all(
    runs: Vec<(usize, &mut Run)>,
    (steps, cap): (u64, u64),
    failures: &mut Vec<(usize, Error)>,
) {
    let mut waiting = Vec::from_iter(runs.into_iter().map(|(position, run)| {
        let (pause, likeness) = (run.state.prepare(steps), run.likeness());
        Member { position, run, pause, likeness }
    }));
    loop {
        waiting.retain(|Member { position, run, pause, .. }| {
            run.state.loop_state.stats.clock().is_before(*pause)
                && failures.iter().all(|failed| failed.0 != *position)
        });
        let Some(first) = waiting.first() else { return };
        let least = first.likeness.as_ref().map(|likeness| likeness.least_lanes);
        let mut alike = 1;
        for other in 1..waiting.len() {
            if waiting[other].likeness == waiting[0].likeness {
                waiting.swap(alike, other);
                alike += 1;
            }
        }
        if least.is_some_and(|least| alike >= least) {
            play_together(&mut waiting[..alike], cap, failures);
        } else {
            for Member { position, run, pause, .. } in waiting.drain(..alike) {
                failures.extend(run.advance_to(pause, cap).err().map(|error| (position, error)));
            }
        }
    }
}

/// Plays until one of the runs pauses or fails.
fn play_together(members: &mut [Member], cap: u64, failures: &mut Vec<(usize, Error)>) {
    let kind = members[0].likeness.as_ref().expect("only such runs are grouped").learner;
    let mut until = Vec::with_capacity(members.len());
    let (mut learners, mut loop_states, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    let mut shared = None;
    for Member { position, run, pause, .. } in members.iter_mut() {
        let Run { env, learner, state } = &mut **run;
        let (cap, curve) = (state.cap(cap), &mut state.curve);
        match super::next_stop(&state.loop_state.stats, curve, *pause, cap) {
            Ok(stop) => until.push(stop),
            Err(error) => return failures.push((*position, error)),
        }
        shared = shared.or(env.shared().map(|shared| (shared, env.time_limit())));
        learners.push(&mut **learner);
        loop_states.push(&mut state.loop_state);
        rest.push((curve, *pause, cap));
    }
    let env = shared.expect("only such runs are grouped");
    let group = learners[0].grouper()(learners, &kind, env.0.reports_allowed());
    let mut reached = |lane: usize, stats: &EpisodeStats| {
        let (curve, pause, cap) = &mut rest[lane];
        curve.note(stats);
        let goes_on = stats.clock().is_before(*pause);
        goes_on.then(|| super::next_stop(stats, curve, *pause, *cap).ok())?
    };
    let played = play_group(env, group, &mut loop_states, &until, &mut reached);

    for (member, &state) in members.iter_mut().zip(&played.states) {
        member.run.env.skip_to(state, played.steps);
    }
    for (lane, error) in played.failures {
        members[lane].run.state.broken = true;
        failures.push((members[lane].position, error));
    }
    for Member { position, run, .. } in members.iter_mut().filter(|_| played.undone) {
        failures.extend(run.advance(1, cap).err().map(|error| (*position, error)));
    }
}
