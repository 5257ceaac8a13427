//! Learning from a log.

mod softmaxes;

use super::{Learner, OnlineLearner, PollInterval};
use crate::Result;
use crate::custom::set_log_row;
use crate::envs::{Ending, Outcome, State};
use crate::job::Job;
use softmaxes::Softmaxes;

/// A column of states. Whatever is not needed is empty.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub indices: &'a [i64],
    pub points: &'a [f64],
    pub allowed: &'a [bool],
}

/// Columns with one entry, or one row, a transition.
#[derive(Clone, Copy)]
pub struct Transitions<'a> {
    pub states: States<'a>,
    pub next_states: States<'a>,
    pub actions: &'a [i64],
    /// NaN where there is nothing to learn, as in a trial without feedback.
    pub rewards: &'a [f64],
    pub terminated: &'a [bool],
    pub truncated: &'a [bool],
    /// The row that continues each row's episode, or -1.
    pub following: &'a [i64],
}

impl<'a> States<'a> {
    fn are_indices_alone(&self) -> bool {
        self.points.is_empty() && self.allowed.is_empty()
    }

    /// Reads the state of any of so many `rows`.
    #[inline(always)]
    fn reader<const INDICES_ALONE: bool>(self, rows: usize) -> impl Fn(usize) -> State<'a> {
        let Self { indices, points, allowed } = self;
        let (dimensions, actions) = (points.len() / rows.max(1), allowed.len() / rows.max(1));
        move |row| match INDICES_ALONE {
            true => State { index: indices[row] as usize, point: &[], allowed: &[] },
            false => State {
                index: indices.get(row).map_or(0, |&index| index as usize),
                point: &points[row * dimensions..][..dimensions],
                allowed: &allowed[row * actions..][..actions],
            },
        }
    }
}

/// What one thread keeps from group to group.
pub struct Replayer {
    interval: PollInterval,
    /// The rows since the last check for Ctrl-C.
    unreported: u64,
    softmaxes: Softmaxes,
    /// The row that is being learned from, which after an error is the one that failed.
    pub row: usize,
}

impl Replayer {
    pub fn new(actions: usize) -> Self {
        let (interval, softmaxes) = (PollInterval::start(), Softmaxes::new(actions));
        Self { interval, unreported: 0, softmaxes, row: 0 }
    }

    /// Feeds the given rows to a learner. For each it writes the probability that the learner would
    /// have taken the logged action, its logarithm, and the prediction error.
    pub fn feed(
        &mut self,
        job: &Job,
        live: &mut OnlineLearner,
        log: Transitions,
        mut rows: &[i64],
        mut out: &mut [[f64; 3]],
    ) -> Result<()> {
        while !rows.is_empty() {
            let due = self.interval.steps(&*live.learner).saturating_sub(self.unreported).max(1);
            let count = rows.len().min(self.softmaxes.capacity()).min(due as usize);
            let (some, later) = std::mem::take(&mut out).split_at_mut(count);
            let learned = if log.states.are_indices_alone() && log.next_states.are_indices_alone() {
                self.learn::<true>(live, log, &rows[..count], some)
            } else {
                self.learn::<false>(live, log, &rows[..count], some)
            };
            self.softmaxes.finish(some);
            learned?;
            (rows, out) = (&rows[count..], later);
            self.unreported += count as u64;
            if count as u64 == due {
                self.report(job)?;
                self.interval.adapt();
            }
        }
        Ok(())
    }

    /// Counts the rows so far as done, and checks for Ctrl-C.
    pub fn report(&mut self, job: &Job) -> Result<()> {
        job.tick(std::mem::take(&mut self.unreported))
    }

    /// Most logs have neither points nor masks, and looking for those would take half their time.
    fn learn<const INDICES_ALONE: bool>(
        &mut self,
        live: &mut OnlineLearner,
        log: Transitions,
        rows: &[i64],
        out: &mut [[f64; 3]],
    ) -> Result<()> {
        let length = log.actions.len();
        let state_of = log.states.reader::<INDICES_ALONE>(length);
        let next_state_of = log.next_states.reader::<INDICES_ALONE>(length);
        let mut defers = true;
        for (&row, out) in rows.iter().zip(out) {
            let row = row as usize;
            self.row = row;
            set_log_row(row);
            let (state, action) = (state_of(row), log.actions[row] as usize);
            if INDICES_ALONE { live.visit_unmasked(state.index) } else { live.visit(state) }?;
            let learner = &mut *live.learner;
            defers = defers && learner.softmax().is_some_and(|x| self.softmaxes.note(x, action));
            let [probability, logarithm] =
                if defers { [0.0; 2] } else { probability_of(learner, action)? };
            let ending = Ending::new(log.terminated[row], log.truncated[row]);
            let outcome = Outcome { next: next_state_of(row), reward: log.rewards[row], ending };
            let next_action =
                usize::try_from(log.following[row]).ok().map(|next| log.actions[next] as usize);
            let error = if outcome.reward.is_nan() {
                f64::NAN
            } else if INDICES_ALONE {
                live.observe_unmasked(action, outcome, next_action)?
            } else {
                live.observe_here(action, outcome, next_action)?
            };
            *out = [probability, logarithm, error];
            self.softmaxes.count += usize::from(defers);
        }
        Ok(())
    }
}

/// The probability of an action in the present state, and its logarithm.
#[inline(never)]
fn probability_of(learner: &mut dyn Learner, action: usize) -> Result<[f64; 2]> {
    let probability = learner.probabilities(None)?[action];
    match probability {
        f64::MIN_POSITIVE.. => Ok([probability, probability.ln()]),
        _ => Ok([probability, learner.log_probability(action)?]),
    }
}
