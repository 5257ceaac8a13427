//! Models from a matrix with a row for each state and action, and a column for each next state.

use super::Pacer;
use super::{Builder, Frame, Model, Outcome};
use crate::job::Job;
use crate::{Result, memory, require};

#[derive(Clone, Copy)]
pub enum Matrix<'a> {
    /// In row-major order.
    Dense(&'a [f64]),
    /// Compressed rows: row `i` has the entries from `starts[i]` up to `starts[i + 1]`.
    Sparse { starts: &'a [i64], columns: &'a [i32], values: &'a [f64] },
}

#[derive(Clone, Copy)]
pub enum Rewards<'a> {
    ByPair(&'a [f64]),
    /// If sparse, the columns of each row are distinct and in order.
    ByTransition(Matrix<'a>),
}

impl Rewards<'_> {
    pub(super) fn fit(self, states: usize, actions: usize) -> bool {
        let rows = states.saturating_mul(actions);
        match self {
            Self::ByPair(rewards) => rewards.len() == rows,
            Self::ByTransition(matrix) => matrix.fits(rows, states),
        }
    }
}

/// The rows of terminal states, and of pairs that are not `allowed`, are never read.
pub fn build(
    frame: Frame,
    transitions: Matrix,
    rewards: Rewards,
    terminal: &[bool],
    allowed: Option<&[bool]>,
    job: &Job,
) -> Result<Model> {
    let Frame { states, actions, .. } = frame;
    let rows = states.saturating_mul(actions);
    require!(transitions.fits(rows, states), "P is not a well-formed {rows} × {states} matrix");
    require!(rewards.fit(states, actions), "R is not well formed, or does not match P");
    require!(
        terminal.len() == states && allowed.is_none_or(|allowed| allowed.len() == rows),
        "terminal and allowed must match P"
    );
    let pairs = || {
        let live = (0..states).filter(|&state| !terminal[state]);
        live.flat_map(|state| (0..actions).map(move |a| (state, a, state * actions + a)))
            .filter(|&(.., row)| allowed.is_none_or(|allowed| allowed[row]))
    };

    let mut pacer = Pacer::new(job);
    let (mut pair_count, mut outcome_count) = (0, 0);
    for (.., row) in pairs() {
        let (columns, values) = transitions.row(row, states);
        pacer.count(values.len())?;
        pair_count += 1;
        outcome_count +=
            columns.map_or_else(|| values.iter().filter(|&&p| p != 0.0).count(), <[_]>::len);
    }

    let mut builder = Builder::new(frame, terminal, pair_count, outcome_count, job)?;
    let mut outcomes = Vec::new();
    for (state, action, row) in pairs() {
        let (columns, values) = transitions.row(row, states);
        pacer.count(values.len())?;
        if let Rewards::ByPair(rewards) = rewards
            && builder.push_unchanged((state, action), (columns, values), rewards[row])?
        {
            continue;
        }
        for (at, &probability) in values.iter().enumerate().filter(|&(_, &p)| p != 0.0) {
            let next = columns.map_or(at, |columns| columns[at] as usize);
            let reward = match rewards {
                Rewards::ByPair(rewards) => rewards[row],
                Rewards::ByTransition(matrix) => matrix.entry(row, next, states),
            };
            outcomes.push(Outcome { probability, next, reward, terminated: false });
        }
        builder.push(state, action, &mut outcomes)?;
    }
    builder.finish()
}

/// A model's matrix as compressed rows: the values, their columns, and where each row starts.
///
/// An outcome that terminates in a state that is not terminal is left out, since no value follows.
pub fn compressed(model: &Model, job: &Job) -> Result<(Vec<f64>, Vec<i32>, Vec<i64>)> {
    let (rows, count) = (model.states() * model.actions(), model.outcome_count());
    let bytes = 12.0 * count as f64 + 12.0 * rows as f64;
    memory::ensure(bytes, "the matrix P", "read one pair at a time, with outcomes()")?;
    let (mut values, mut columns) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let (mut starts, mut row) = (Vec::with_capacity(rows + 1), Vec::new());
    let mut pacer = Pacer::new(job);
    for state in 0..model.states() {
        for (pair, &action) in model.pairs(state).zip(model.actions_of(state)) {
            starts.resize(state * model.actions() + action as usize + 1, values.len() as i64);
            let is_kept = |it: &Outcome| !it.terminated || model.pairs(it.next).is_empty();
            row.clear();
            row.extend(model.outcomes(pair).filter(is_kept).map(|it| (it.next, it.probability)));
            row.sort_by_key(|&(next, _)| next);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                columns.push(same[0].0 as i32);
                values.push(same.iter().map(|&(_, probability)| probability).sum());
            }
            pacer.count(row.len())?;
        }
    }
    starts.resize(rows + 1, values.len() as i64);
    Ok((values, columns, starts))
}

impl<'a> Matrix<'a> {
    pub(super) fn fits(self, rows: usize, width: usize) -> bool {
        match self {
            Self::Dense(values) => Some(values.len()) == rows.checked_mul(width),
            Self::Sparse { starts, columns, values } => {
                starts.len().checked_sub(1) == Some(rows)
                    && starts[0] >= 0
                    && starts.is_sorted()
                    && starts[rows] as usize <= columns.len().min(values.len())
            }
        }
    }

    /// The columns of a row, unless it has them all, and their values.
    #[inline]
    pub(super) fn row(self, row: usize, width: usize) -> (Option<&'a [i32]>, &'a [f64]) {
        match self {
            Self::Dense(values) => (None, &values[row * width..][..width]),
            Self::Sparse { starts, columns, values } => {
                let span = starts[row] as usize..starts[row + 1] as usize;
                // Another thread may have changed `starts` since they were checked.
                let entries = columns.get(span.clone()).zip(values.get(span));
                let (columns, values) = entries.unwrap_or_default();
                (Some(columns), values)
            }
        }
    }

    pub(super) fn entry(self, row: usize, column: usize, width: usize) -> f64 {
        let (columns, values) = self.row(row, width);
        let at = columns.map_or(Some(column), |all| all.binary_search(&(column as i32)).ok());
        at.and_then(|at| values.get(at)).copied().unwrap_or(0.0)
    }
}
