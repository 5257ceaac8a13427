//! Checking and storing the arrays of a model with shared shocks.

use std::sync::Arc;

use super::{NOWHERE, Shocks};
use crate::job::Job;
use crate::models::matrix::Matrix;
use crate::models::probabilities::{SINGLE_ROUNDING, is_typed, normaliser};
use crate::models::probabilities::{start_distribution, total};
use crate::models::{Frame, LARGEST_REWARD, Model, Names, Pacer, Traits, Transitions};
use crate::{Error, Result, dispatch, memory, require, simd};

/// The reward of an action that is not allowed.
const MASKED: f64 = f64::NEG_INFINITY;

#[derive(Clone, Copy)]
pub struct Arrays<'a> {
    pub ys: usize,
    /// By state and action.
    pub rewards: &'a [f64],
    /// If sparse, the columns of each row are distinct and in order.
    pub q: Matrix<'a>,
    pub q_rows: usize,
    pub moves: &'a [i64],
    pub moves_shape: [usize; 3],
    /// By state.
    pub rows: &'a [i64],
    pub terminal: &'a [bool],
}

/// Nothing of a terminal state is read, nor the move of an action that is not allowed.
pub fn build(frame: Frame, arrays: Arrays, job: &Job) -> Result<Model> {
    let Frame { states, actions, names, .. } = frame;
    let Arrays { ys, rewards, moves_shape, terminal, .. } = arrays;
    require!(arrays.fit(states, actions), "the arrays of this model do not match");
    let entries = match arrays.q {
        Matrix::Dense(values) | Matrix::Sparse { values, .. } => values.len(),
    };
    let bytes = 8 * rewards.len() + 4 * arrays.moves.len() + 12 * entries + 40 * states;
    memory::ensure(bytes as f64, "this model", "use fewer states or actions")?;

    let start = start_distribution(frame, terminal)?;
    let xs = states / ys;
    let in_range = |&x: &i64| if (0..xs as i64).contains(&x) { x as u32 } else { NOWHERE };
    let mut shocks = Shocks {
        xs,
        ys,
        moves: arrays.moves.iter().map(in_range).collect(),
        moves_shape,
        terminal: if terminal.contains(&true) { terminal.to_vec() } else { Vec::new() },
        action_lists: (0..actions as u32).collect(),
        ..Shocks::default()
    };
    let mut pacer = Pacer::new(job);
    let is_used = shocks.read_rows(arrays, names)?;
    shocks.read_q(arrays.q, &is_used, &mut pacer)?;
    let (first_pair, pair_reward) = shocks.read_rewards(arrays, names, &mut pacer)?;
    let traits = shocks.check_moves(arrays, &first_pair, names, &mut pacer)?;
    let shocks = Some(Arc::new(shocks));
    let transitions = Transitions { actions, start, first_pair, shocks, ..Transitions::default() };
    Ok(Model { transitions: Arc::new(transitions), pair_reward, reward: Vec::new(), traits })
}

impl Arrays<'_> {
    fn fit(self, states: usize, actions: usize) -> bool {
        let (ys, [by_x, by_y, by_action]) = (self.ys, self.moves_shape);
        [states, actions, ys, self.q_rows].iter().all(|size| (1..=i32::MAX as usize).contains(size))
            && states.is_multiple_of(ys)
            && self.rewards.len() == states * actions
            && self.q.fits(self.q_rows, ys)
            && [1, states / ys].contains(&by_x)
            && [1, ys].contains(&by_y)
            && by_action == actions
            && self.moves.len() == by_x * by_y * actions
            && [self.rows.len(), self.terminal.len()] == [states; 2]
    }
}

impl Shocks {
    /// Sorts the states by their rows, and says which rows are used.
    fn read_rows(&mut self, arrays: Arrays, names: &dyn Names) -> Result<Vec<bool>> {
        let (count, mut ends) = (arrays.q_rows, vec![0u32; arrays.q_rows]);
        let mut is_used = vec![false; count];
        self.rows.reserve_exact(arrays.rows.len());
        for (state, &row) in arrays.rows.iter().enumerate() {
            let row = if self.is_terminal(state) { 0 } else { row };
            require!(
                (0..count as i64).contains(&row),
                "rows gives state {} row {row} of Q, whose rows are 0 to {}",
                names.state(state),
                count - 1
            );
            is_used[row as usize] |= !self.is_terminal(state);
            ends[row as usize] += 1;
            self.rows.push(row as u32);
        }
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        (self.order, self.places) = (vec![0; self.rows.len()], vec![0; self.rows.len()]);
        for (state, &row) in self.rows.iter().enumerate() {
            let place = &mut ends[row as usize];
            (self.order[*place as usize], self.places[state]) = (state as u32, *place);
            *place += 1;
        }
        Ok(is_used)
    }

    fn read_q(&mut self, q: Matrix, is_used: &[bool], pacer: &mut Pacer) -> Result<()> {
        self.starts.push(0);
        for (row, &is_used) in is_used.iter().enumerate() {
            if is_used {
                let (columns, values) = q.row(row, self.ys);
                self.push_row(row, columns, values)?;
                pacer.count(values.len())?;
            }
            self.starts.push(self.next.len());
        }
        self.next.shrink_to_fit();
        self.probability.shrink_to_fit();
        Ok(())
    }

    fn push_row(&mut self, row: usize, columns: Option<&[i32]>, values: &[f64]) -> Result<()> {
        let first = self.next.len();
        for (at, &p) in values.iter().enumerate() {
            // `1 - p - q` can round to just under zero.
            if !(-SINGLE_ROUNDING..=0.0).contains(&p) {
                let y = columns.map_or(at as u32, |columns| columns[at] as u32);
                require!(p > 0.0 && p.is_finite(), "Q[{row}, {y}] is {p}, which is not in [0, 1]");
                let is_next = (y as usize) < self.ys && self.next[first..].last() < Some(&y);
                require!(is_next, "Q is not a well-formed matrix");
                self.next.push(y);
                self.probability.push(p);
            }
        }
        let entries = &mut self.probability[first..];
        let (sum, terms) = (total(entries, |&p| p), entries.len());
        let typed = || is_typed(sum, terms, entries.iter().copied()).then_some(sum);
        let refusal = || Error::Invalid(format!("row {row} of Q sums to {sum}, not 1"));
        let scale = normaliser(sum, terms).or_else(typed).ok_or_else(refusal)?;
        if scale != 1.0 {
            entries.iter_mut().for_each(|p| *p /= scale);
        }
        Ok(())
    }

    /// The first pair of each state and one more, and the reward of each pair.
    fn read_rewards(
        &mut self,
        arrays: Arrays,
        names: &dyn Names,
        pacer: &mut Pacer,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let (states, level) = (self.rows.len(), simd::level());
        let mut first_pair = Vec::with_capacity(states + 1);
        // Pages that are never written cost nothing, which is cheaper than counting first.
        let mut kept = Vec::with_capacity(arrays.rewards.len());
        self.first_action.reserve_exact(states);
        for (state, rewards) in arrays.rewards.chunks(self.moves_shape[2]).enumerate() {
            first_pair.push(kept.len());
            let first = if self.is_terminal(state) {
                0
            } else if let Some(first) = dispatch!(level, _simd => copy_range(rewards, &mut kept)) {
                first
            } else {
                self.list_actions(state, rewards, &mut kept, names)?
            };
            self.first_action.push(first);
            pacer.count(rewards.len())?;
        }
        first_pair.push(kept.len());
        kept.shrink_to_fit();
        Ok((first_pair, kept))
    }

    /// Adds a state's allowed actions one by one. Returns where their list starts.
    fn list_actions(
        &mut self,
        state: usize,
        rewards: &[f64],
        kept: &mut Vec<f64>,
        names: &dyn Names,
    ) -> Result<usize> {
        let first = self.action_lists.len();
        for (action, &reward) in rewards.iter().enumerate().filter(|&(_, &r)| r != MASKED) {
            require!(
                reward.abs() <= LARGEST_REWARD,
                "R gives state {}, action {} the reward {reward:e}, but it must be within ±1e100, \
                 or -inf to rule the action out, even where R holds costs",
                names.state(state),
                names.action(action)
            );
            self.action_lists.push(action as u32);
            kept.push(reward);
        }
        require!(
            self.action_lists.len() > first,
            "state {} allows no action, since all its rewards in R are -inf: allow one, or list \
             the state in terminal",
            names.state(state)
        );
        // Neighbours often allow the same actions, and then share one list.
        let (earlier, list) = self.action_lists.split_at(first);
        if !earlier.ends_with(list) {
            return Ok(first);
        }
        let shared = first - list.len();
        self.action_lists.truncate(first);
        Ok(shared)
    }

    fn check_moves(
        &mut self,
        arrays: Arrays,
        first_pair: &[usize],
        names: &dyn Names,
        pacer: &mut Pacer,
    ) -> Result<Traits> {
        let width = self.moves_shape[2];
        // Most lines of moves serve many states, and settle the matter for them all.
        let survey = |line: &[u32]| (!line.contains(&NOWHERE), is_range(line.iter().copied()));
        let lines: Vec<(bool, bool)> = self.moves.chunks(width).map(survey).collect();
        let has_end: Vec<bool> = self.terminal.chunks(self.ys).map(|y| y.contains(&true)).collect();
        let (mut traits, mut outcomes) = (Traits::default(), 0);
        let mut first_move = vec![NOWHERE; self.rows.len()];
        for (state, span) in first_pair.windows(2).enumerate().filter(|(_, it)| it[0] < it[1]) {
            let (actions, line) =
                (self.actions(state, span[1] - span[0]), self.line_of_moves(state));
            let (table, (is_valid, rises)) = (&self.moves[line * width..][..width], lines[line]);
            let moves = || actions.iter().map(|&action| table[action as usize]);
            if !is_valid && let Some(choice) = moves().position(|x| x == NOWHERE) {
                let action = actions[choice] as usize;
                return Err(Error::Invalid(format!(
                    "in state {}, action {} moves to x = {}, but x is 0 to {}: change moves, which \
                     by default is the action's position, or rule the action out with -inf in R",
                    names.state(state),
                    names.action(action),
                    arrays.moves[line * width + action],
                    self.xs - 1
                )));
            }
            if (rises && self.first_action[state] < width) || is_range(moves()) {
                first_move[state] = table[actions[0] as usize];
            }
            let (row, mut read) = (self.rows[state], actions.len());
            let length = self.row(row).0.len();
            if !has_end.is_empty() && !traits.can_end {
                traits.can_end = moves().any(|x| has_end[x as usize] && self.can_end(row, x));
                read *= length;
            }
            traits.longest = traits.longest.max(length);
            outcomes += actions.len() * length;
            pacer.count(read)?;
        }
        (self.first_move, self.outcome_count) = (first_move, outcomes);
        Ok(traits)
    }
}

/// If the allowed actions have no gaps and good rewards, copies those and gives the first action.
#[inline(always)]
fn copy_range(rewards: &[f64], kept: &mut Vec<f64>) -> Option<usize> {
    let first = rewards.iter().position(|&reward| reward != MASKED)?;
    let mut count = 0;
    for &reward in &rewards[first..] {
        count += usize::from(reward != MASKED);
    }
    // The copy is what gets checked, since another thread may change the original.
    let (before, mut is_good) = (kept.len(), count > 0);
    kept.extend_from_slice(&rewards[first..first + count]);
    for reward in &kept[before..] {
        is_good &= reward.abs() <= LARGEST_REWARD;
    }
    if !is_good {
        kept.truncate(before);
    }
    is_good.then_some(first)
}

/// Whether each is one more than the one before.
fn is_range(moves: impl Iterator<Item = u32>) -> bool {
    moves.is_sorted_by(|&a, &b| a.checked_add(1) == Some(b))
}
