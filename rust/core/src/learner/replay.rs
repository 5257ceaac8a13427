//! Learning from a log.

use super::{Guided, Pace};
use crate::Result;
use crate::env::{Ending, Outcome, State};
use crate::job::Job;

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
    pub rewards: &'a [f64],
    pub terminated: &'a [bool],
    pub truncated: &'a [bool],
    /// The row that continues each row's episode, or -1.
    pub following: &'a [i64],
}

impl<'a> States<'a> {
    fn at(&self, row: usize, rows: usize) -> State<'a> {
        fn part<T>(column: &[T], row: usize, rows: usize) -> &[T] {
            if column.is_empty() {
                column
            } else {
                &column[row * (column.len() / rows)..][..column.len() / rows]
            }
        }
        let index = self.indices.get(row).map_or(0, |&index| index as usize);
        State { index, point: part(self.points, row, rows), allowed: part(self.allowed, row, rows) }
    }
}

/// Feeds the given rows to a learner. For each it writes the chance that the learner would have
/// taken the logged action, its logarithm, and the prediction error. `at` is left on the row that
/// failed.
pub fn replay(
    job: &Job,
    live: &mut Guided,
    log: Transitions,
    rows: &[i64],
    out: &mut [[f64; 3]],
    (pace, at): (&mut Pace, &mut usize),
) -> Result<()> {
    let length = log.actions.len();
    let (mut made, mut lap) = (0, pace.steps(&*live.learner));
    for (&row, out) in rows.iter().zip(out) {
        let row = row as usize;
        *at = row;
        let (state, action) = (log.states.at(row, length), log.actions[row] as usize);
        live.visit(state);
        let probability = live.learner.probabilities(None)?[action];
        let logarithm = match probability {
            f64::MIN_POSITIVE.. => probability.ln(),
            _ => live.learner.log_probability(action)?,
        };
        let ending = Ending::new(log.terminated[row], log.truncated[row]);
        let outcome =
            Outcome { next: log.next_states.at(row, length), reward: log.rewards[row], ending };
        let next_action =
            usize::try_from(log.following[row]).ok().map(|next| log.actions[next] as usize);
        *out = [probability, logarithm, live.observe(state, action, outcome, next_action)?];
        made += 1;
        if made == lap {
            job.tick(made)?;
            pace.lap();
            (made, lap) = (0, pace.steps(&*live.learner));
        }
    }
    pace.skip();
    job.tick(made)
}
