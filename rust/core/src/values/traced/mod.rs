//! Weights with eligibility traces, at a cost per step that does not grow with the traces.
//!
//! Every trace fades by the same factor and every weight moves by the same multiple of its trace,
//! so both are kept as one number: a trace is `fading * mark`, and a weight is
//! `base + owed * mark`. Before rounding can grow, `flush` applies what is owed to the marked rows.

mod cells;

use serde::{Deserialize, Serialize};

use super::argmax::BestActions;
use super::{Argmax, Point, Row, Terms, Values, larger};
use crate::simd::LANES;
use crate::with_length;
use cells::add_pairs;

/// The range of `fading`, whose width is the precision that waiting may lose.
const FADING: std::ops::Range<f64> = 1e-4..4.0;
/// A trace below this share of the largest mark is dropped.
const NEGLIGIBLE: f64 = 1e-14;

/// Up to this many columns are summed in registers.
const SHORT: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Traced {
    rows: usize,
    columns: usize,
    /// The padded length of dense features, which have a run of bases and a run of marks for each
    /// column. It is 0 for other features, which have a base and a mark for each row and column.
    stride: usize,
    cells: Vec<f64>,
    fading: f64,
    owed: f64,
    largest_mark: f64,
    /// The first `count` are the rows of binary features that may have a trace.
    marked: Vec<u32>,
    count: usize,
    is_marked: Vec<bool>,
    #[serde(skip)]
    row: Vec<f64>,
    #[serde(skip)]
    argmax: Argmax,
    /// The best actions that each row of a table had when it was last read.
    #[serde(skip)]
    guesses: Vec<BestActions>,
}

impl Traced {
    /// Weights on the same features as `like`, with a row for each.
    pub fn new(like: &impl Values, columns: usize, weight: impl Fn(usize, usize) -> f64) -> Self {
        let rows = like.rows();
        let stride = if like.is_dense() { rows.next_multiple_of(LANES) } else { 0 };
        let mut traced = Self {
            rows,
            columns,
            stride,
            cells: vec![0.0; 2 * rows.max(stride) * columns],
            fading: 1.0,
            owed: 0.0,
            largest_mark: 0.0,
            marked: vec![0; rows + 1],
            count: 0,
            is_marked: vec![false; rows],
            row: Vec::new(),
            argmax: Argmax::default(),
            guesses: Vec::new(),
        };
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |c| (row, c))) {
            let [base, _] = traced.slots(row, column);
            traced.cells[base] = weight(row, column);
        }
        traced
    }

    /// A copy of the first columns of a store.
    pub fn copy_of(values: &impl Values, columns: usize) -> Self {
        let weights = values.snapshot().weights;
        let width = weights.len() / values.rows();
        Self::new(values, columns, |row, column| weights[row * width + column])
    }

    /// Adds rows to a table, up to `rows` in all, with each column's `weight` and no traces.
    pub fn grow(&mut self, rows: usize, weight: impl Fn(usize) -> f64) {
        let row = Vec::from_iter((0..self.columns).flat_map(|column| [weight(column), 0.0]));
        self.cells.extend(row.repeat(rows - self.rows));
        self.marked.resize(rows + 1, 0);
        self.is_marked.resize(rows, false);
        self.rows = rows;
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Each weight of a table, followed by its trace. They are the weights themselves only where
    /// nothing has ever been marked.
    pub fn cells(&self) -> &[f64] {
        &self.cells
    }

    pub fn cells_mut(&mut self) -> &mut [f64] {
        &mut self.cells
    }

    pub fn weights(&self) -> Vec<f64> {
        let slots = (0..self.rows).flat_map(|r| (0..self.columns).map(move |c| self.slots(r, c)));
        slots.map(|[base, mark]| self.cells[base] + self.owed * self.cells[mark]).collect()
    }

    #[inline(always)]
    pub fn value(&self, point: &impl Point, column: usize) -> f64 {
        let [base, mark] = self.read(point.terms(), column);
        base + self.owed * mark
    }

    /// The values of the first columns, one for each action. `allowed` is as for `Row::new`.
    #[inline(always)]
    pub fn row<'a>(
        &'a mut self,
        point: &impl Point,
        actions: usize,
        allowed: &'a [bool],
    ) -> Row<'a> {
        match point.terms() {
            Terms::One(row) => self.read_table_row(row, actions, allowed),
            terms => self.read_row(terms, actions, allowed),
        }
        Row::new(&self.row, allowed, &self.argmax)
    }

    /// A value of the row that was last read, and its highest allowed one.
    #[inline(always)]
    pub fn last_read(&self, column: usize) -> (f64, f64) {
        (self.row[column], self.argmax.top)
    }

    /// The inner product of a column's traces and the point's features.
    #[inline(always)]
    pub fn eligibility(&self, point: &impl Point, column: usize) -> f64 {
        self.fading * self.read(point.terms(), column)[1]
    }

    /// Adds `change` times the point's features to a column's weights.
    #[inline(always)]
    pub fn correct(&mut self, point: &impl Point, column: usize, change: f64) {
        self.add(point.terms(), column, [change * point.gain(), 0.0]);
    }

    /// `correct` for every column, each by its own multiple of `error`.
    #[inline(always)]
    pub fn correct_all(&mut self, point: &impl Point, amounts: &[f64], error: f64) {
        let Terms::One(row) = point.terms() else {
            return (0..self.columns).for_each(|i| self.correct(point, i, error * amounts[i]));
        };
        let cells = &mut self.cells.as_chunks_mut::<2>().0[row * self.columns..][..self.columns];
        cells.iter_mut().zip(amounts).for_each(|([base, _], amount)| *base += error * amount);
    }

    /// Adds `amount` times the point's features to a column's traces.
    #[inline(always)]
    pub fn mark(&mut self, point: &impl Point, column: usize, amount: f64) {
        let amount = amount * point.gain();
        let mark = amount / self.fading;
        self.add(point.terms(), column, [-self.owed * mark, mark]);
        self.enlist(point.terms(), amount);
    }

    /// `mark` for every column, each by its own amount.
    #[inline(never)]
    pub fn mark_all(&mut self, point: &impl Point, amounts: &[f64]) {
        let (terms, gain) = (point.terms(), point.gain());
        if !terms.is_binary() || self.columns > SHORT {
            for (column, amount) in amounts.iter().enumerate() {
                let amount = amount * gain;
                self.add(terms, column, [-self.owed, 1.0].map(|x| x * (amount / self.fading)));
            }
        } else {
            let (cells, owed, scale) =
                (self.cells.as_chunks_mut::<2>().0, self.owed, 1.0 / self.fading);
            with_length!(self.columns, columns => {
                let mut changes = [[0.0; 2]; SHORT];
                for (change, amount) in changes.iter_mut().zip(&amounts[..columns]) {
                    *change = [-owed * (amount * scale), amount * scale];
                }
                terms.for_each_binary(#[inline(always)] |row| {
                    add_pairs(&mut cells[row * columns..(row + 1) * columns], &changes);
                });
            });
        }
        let largest = amounts.iter().fold(0.0, |most, amount| larger(most, amount.abs()));
        self.enlist(terms, largest * gain);
    }

    /// Sets a column's traces to `amount` on the binary features that are on.
    #[inline(always)]
    pub fn replace(&mut self, point: &impl Point, column: usize, amount: f64) {
        let (cells, columns, owed) = (self.cells.as_chunks_mut().0, self.columns, self.owed);
        let mark = amount / self.fading;
        self.largest_mark = larger(self.largest_mark, amount.abs());
        let (marked, is_marked, mut count) =
            (&mut self.marked[..], &mut self.is_marked[..], self.count);
        point.terms().for_each_binary(
            #[inline(always)]
            |row| {
                let cell = &mut cells[row * columns + column];
                *cell = [cell[0] + owed * (cell[1] - mark), mark];
                list(row, marked, is_marked, &mut count);
            },
        );
        self.count = count;
    }

    /// Adds `error` times its trace to every weight.
    #[inline]
    pub fn reinforce(&mut self, error: f64) {
        self.owed += error * self.fading;
    }

    /// The true online update toward `target`, and its error. `former` is what the value was before
    /// the last update, and has no effect while there are no traces.
    pub fn follow_online(
        &mut self,
        (point, column): (&impl Point, usize),
        alpha: f64,
        target: f64,
        former: f64,
    ) -> f64 {
        let value = self.value(point, column);
        let former = if self.largest_mark == 0.0 { value } else { former };
        self.mark(point, column, alpha * (1.0 - self.eligibility(point, column)));
        self.reinforce(target - former);
        self.correct(point, column, alpha * (former - value));
        target - value
    }

    /// Multiplies every trace by `factor`.
    #[inline]
    pub fn fade(&mut self, factor: f64) {
        self.fading *= factor;
        if !FADING.contains(&self.fading) {
            self.flush();
        }
    }

    /// Lists the rows that are new.
    #[inline(always)]
    fn enlist(&mut self, terms: Terms, amount: f64) {
        self.largest_mark = larger(self.largest_mark, amount.abs());
        let (marked, is_marked, mut count) =
            (&mut self.marked[..], &mut self.is_marked[..], self.count);
        terms.for_each_binary(
            #[inline(always)]
            |row| list(row, marked, is_marked, &mut count),
        );
        if let Terms::Mixed(mixed) = terms {
            for &row in mixed.listed.iter().chain(&mixed.shared) {
                list(row as usize, marked, is_marked, &mut count);
            }
        }
        self.count = count;
    }

    #[inline(never)]
    fn flush(&mut self) {
        let (fading, owed, floor) = (self.fading, self.owed, NEGLIGIBLE * self.largest_mark);
        if self.stride > 0 {
            for column in self.cells.chunks_mut(2 * self.stride) {
                let (bases, marks) = column.split_at_mut(self.stride);
                for (base, mark) in bases.iter_mut().zip(marks) {
                    [*base, *mark] = flushed([*base, *mark], owed, fading, floor);
                }
            }
        }
        let (cells, marked, mut kept) =
            (self.cells.as_chunks_mut::<2>().0, &mut self.marked[..], 0);
        if fading == 0.0 {
            with_length!(self.columns, columns => for &row in &marked[..self.count] {
                for cell in &mut cells[row as usize * columns..][..columns] {
                    *cell = [cell[0] + owed * cell[1], 0.0];
                }
                self.is_marked[row as usize] = false;
            });
            (self.count, self.largest_mark) = (0, 0.0);
        }
        with_length!(self.columns, columns => for place in 0..self.count {
            let (row, mut lives) = (marked[place], false);
            for cell in &mut cells[row as usize * columns..][..columns] {
                *cell = flushed(*cell, owed, fading, floor);
                lives |= cell[1] != 0.0;
            }
            (marked[kept], self.is_marked[row as usize]) = (row, lives);
            kept += usize::from(lives);
        });
        (self.count, self.fading, self.owed) = (kept, 1.0, 0.0);
    }
}

/// Lists a row if it is new, with no branch on whether it is.
#[inline(always)]
fn list(row: usize, marked: &mut [u32], is_marked: &mut [bool], count: &mut usize) {
    marked[*count] = row as u32;
    *count += usize::from(!std::mem::replace(&mut is_marked[row], true));
}

/// A base and a mark, once nothing is owed and nothing has faded.
#[inline(always)]
fn flushed([base, mark]: [f64; 2], owed: f64, fading: f64, floor: f64) -> [f64; 2] {
    let lives = 0u64.wrapping_sub(u64::from((fading * mark).abs() > floor));
    [base + owed * mark, f64::from_bits((fading * mark).to_bits() & lives)]
}
