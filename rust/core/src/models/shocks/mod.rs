//! Transitions whose chance is shared: each distribution is stored once, for all who draw from it.
//!
//! A state is a pair (x, y), numbered `x · ys + y`. An action moves surely to the next x, and the
//! next y is drawn from the state's row of a matrix Q.

mod builder;

pub use builder::{Arrays, build};

/// In place of an x.
pub(crate) const NOWHERE: u32 = u32::MAX;

#[derive(Debug, Default, PartialEq)]
pub struct Shocks {
    pub xs: usize,
    pub ys: usize,
    /// Q as compressed rows, with positive entries in order. A row that no state uses is empty.
    pub starts: Vec<usize>,
    pub next: Vec<u32>,
    pub probability: Vec<f64>,
    /// By state: its row of Q.
    pub rows: Vec<u32>,
    /// The next x, by x, y and action. Either of the first two axes may have one entry for all.
    pub moves: Vec<u32>,
    pub moves_shape: [usize; 3],
    /// By state, or empty if none is.
    pub(crate) terminal: Vec<bool>,
    /// Every action in order, and then the allowed ones of each state that has gaps among them.
    action_lists: Vec<u32>,
    /// By state: where its actions start in `action_lists`.
    first_action: Vec<usize>,
    /// By state: its first pair's move if each later one goes an x further, or else `NOWHERE`.
    pub(crate) first_move: Vec<u32>,
    /// The states in the order of their rows, and the place of each state in that order.
    pub(crate) order: Vec<u32>,
    pub(crate) places: Vec<u32>,
    /// What a plain matrix would hold.
    pub(super) outcome_count: usize,
}

impl Shocks {
    /// The values of y in a row of Q, and their probabilities.
    #[inline(always)]
    pub(crate) fn row(&self, row: u32) -> (&[u32], &[f64]) {
        let span = self.starts[row as usize]..self.starts[row as usize + 1];
        (&self.next[span.clone()], &self.probability[span])
    }

    /// The actions of a state that has `count` pairs.
    #[inline(always)]
    pub(crate) fn actions(&self, state: usize, count: usize) -> &[u32] {
        &self.action_lists[self.first_action[state]..][..count]
    }

    /// A state's next x by action. Only those of allowed actions mean anything.
    #[inline(always)]
    pub(crate) fn moves(&self, state: usize) -> &[u32] {
        let width = self.moves_shape[2];
        &self.moves[self.line_of_moves(state) * width..][..width]
    }

    #[inline(always)]
    fn line_of_moves(&self, state: usize) -> usize {
        match self.moves_shape {
            [1, 1, _] => 0,
            [1, ..] => state % self.ys,
            [_, 1, _] => state / self.ys,
            _ => state,
        }
    }

    /// The next x of a state's pair, counted among its own.
    #[inline(always)]
    pub(crate) fn move_of(&self, state: usize, choice: usize) -> u32 {
        match self.first_move[state] {
            NOWHERE => self.moves(state)[self.actions(state, choice + 1)[choice] as usize],
            first => first + choice as u32,
        }
    }

    /// The next states, and their probabilities, of a draw from a row after a move to `x`.
    pub(crate) fn arrivals(&self, row: u32, x: u32) -> impl Iterator<Item = (usize, f64)> {
        let ((next, probability), first) = (self.row(row), x as usize * self.ys);
        next.iter().zip(probability).map(move |(&y, &p)| (first + y as usize, p))
    }

    #[inline(always)]
    pub(crate) fn is_terminal(&self, state: usize) -> bool {
        self.terminal.get(state) == Some(&true)
    }

    /// Whether a draw from a row, after a move to `x`, can reach a terminal state.
    pub(crate) fn can_end(&self, row: u32, x: u32) -> bool {
        !self.terminal.is_empty() && self.arrivals(row, x).any(|(to, _)| self.terminal[to])
    }

    pub(super) fn bytes(&self) -> usize {
        let lists = self.moves.len() + self.action_lists.len();
        24 * self.rows.len() + 8 * self.starts.len() + 12 * self.next.len() + 4 * lists
    }
}
