//! Reading and writing the bases and marks of a point, for each form of features.

use super::{SHORT, Traced};
use crate::features::Mixed;
use crate::simd;
use crate::values::{Terms, kernels};
use crate::{dispatch, rare, with_length};

impl Traced {
    /// A table's rows share nothing, so each keeps its own best actions as the guess for next time.
    #[inline(never)]
    pub(super) fn read_table_row(&mut self, row: usize, actions: usize, allowed: &[bool]) {
        if row >= self.guesses.len() || self.row.len() != actions {
            rare();
            self.guesses.resize(self.rows, Default::default());
            self.row.resize(actions, 0.0);
        }
        let (cells, owed) = (&self.cells.as_chunks::<2>().0[row * self.columns..], self.owed);
        let guess = self.guesses[row];
        with_length!(actions, actions => {
            let (cells, values) = (&cells[..actions], &mut self.row[..actions]);
            let [base, mark] = cells[guess.first as usize];
            let (top, mut rivals) = (base + owed * mark, 0);
            for (value, [base, mark]) in values.iter_mut().zip(cells) {
                *value = base + owed * mark;
                rivals += usize::from(*value >= top);
            }
            if guess.count == 1 && allowed.is_empty() && rivals == 1 {
                (self.argmax.best, self.argmax.top) = (guess, top);
                return;
            }
        });
        self.argmax.rescan(&self.row, allowed);
        self.guesses[row] = self.argmax.best;
    }

    #[inline(never)]
    pub(super) fn read_row(&mut self, terms: Terms, actions: usize, allowed: &[bool]) {
        self.row.resize(actions, 0.0);
        if !terms.is_binary() || actions > SHORT {
            for column in 0..actions {
                let [base, mark] = self.read(terms, column);
                self.row[column] = base + self.owed * mark;
            }
            return self.argmax.rescan(&self.row, allowed);
        }
        let (cells, columns, owed) = (self.cells.as_chunks::<2>().0, self.columns, self.owed);
        with_length!(actions, actions => {
            let mut sums = [[0.0; 2]; SHORT];
            let mut add = {
                #[inline(always)]
                |first: usize| add_pairs(&mut sums, &cells[first..first + actions])
            };
            // A width that is known saves a multiplication and a check for each row.
            if columns == actions {
                terms.for_each_binary(#[inline(always)] |row| add(row * actions));
            } else {
                terms.for_each_binary(#[inline(always)] |row| add(row * columns));
            }
            let values = sums.map(|[base, mark]| base + owed * mark);
            self.row[..actions].copy_from_slice(&values[..actions]);
            // Successive points share most of their features, so the last best actions are a good guess.
            self.argmax.confirm(&values[..actions], allowed);
        });
    }

    /// Where a base and its mark lie.
    #[inline(always)]
    pub(super) fn slots(&self, row: usize, column: usize) -> [usize; 2] {
        match self.stride {
            0 => [0, 1].map(|part| 2 * (row * self.columns + column) + part),
            stride => [0, 1].map(|part| (2 * column + part) * stride + row),
        }
    }

    #[inline(always)]
    pub(super) fn read(&self, terms: Terms, column: usize) -> [f64; 2] {
        let cells = self.cells.as_chunks::<2>().0;
        match terms {
            Terms::One(row) => cells[row * self.columns + column],
            Terms::Binary(_) => {
                let (mut sums, columns) = ([0.0; 2], self.columns);
                terms.for_each_binary(
                    #[inline(always)]
                    |row| {
                        let [base, mark] = cells[row * columns + column];
                        sums = [sums[0] + base, sums[1] + mark];
                    },
                );
                sums
            }
            Terms::Dense(features) => self.read_dense(features, column),
            Terms::Mixed(mixed) => self.read_mixed(mixed, column),
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, terms: Terms, column: usize, [base, mark]: [f64; 2]) {
        match terms {
            Terms::Dense(features) => return self.add_dense(features, column, [base, mark]),
            Terms::Mixed(mixed) => return self.add_mixed(mixed, column, [base, mark]),
            _ => {}
        }
        let (cells, columns) = (self.cells.as_chunks_mut().0, self.columns);
        terms.for_each_binary(
            #[inline(always)]
            |row| {
                let cell = &mut cells[row * columns + column];
                *cell = [cell[0] + base, cell[1] + mark];
            },
        );
    }

    #[inline(never)]
    fn read_mixed(&self, mixed: &Mixed, column: usize) -> [f64; 2] {
        let (cells, columns) = (self.cells.as_chunks::<2>().0, self.columns);
        let terms = mixed.of_state().chain(mixed.of_action(mixed.action_of(column, columns)));
        terms.fold([0.0; 2], |sums, (row, x)| {
            let [base, mark] = cells[row * columns + column];
            [sums[0] + x * base, sums[1] + x * mark]
        })
    }

    /// A weight that the actions share is kept in each of their columns.
    #[inline(never)]
    fn add_mixed(&mut self, mixed: &Mixed, column: usize, [base, mark]: [f64; 2]) {
        let (cells, columns) = (self.cells.as_chunks_mut::<2>().0, self.columns);
        let add = |cell: &mut [f64; 2], x: f64| *cell = [cell[0] + x * base, cell[1] + x * mark];
        mixed.of_state().for_each(|(row, x)| add(&mut cells[row * columns + column], x));
        let action = mixed.action_of(column, columns);
        let sharing = if action.is_some() { 0..mixed.actions } else { column..column + 1 };
        for (row, x) in mixed.of_action(action) {
            cells[row * columns..][sharing.clone()].iter_mut().for_each(|cell| add(cell, x));
        }
    }

    #[inline(never)]
    fn read_dense(&self, features: &[f64], column: usize) -> [f64; 2] {
        let mut sums = [0.0; 2];
        let runs = self.cells[2 * column * self.stride..].chunks(self.stride);
        dispatch!(simd::level(), simd => for (sum, run) in sums.iter_mut().zip(runs) {
            *sum = kernels::dot(simd, run, features);
        });
        sums
    }

    #[inline(never)]
    fn add_dense(&mut self, features: &[f64], column: usize, scales: [f64; 2]) {
        let runs = self.cells[2 * column * self.stride..].chunks_mut(self.stride);
        dispatch!(simd::level(), simd => for (scale, run) in scales.into_iter().zip(runs) {
            if scale != 0.0 {
                kernels::add_scaled(simd, run, features, scale);
            }
        });
    }
}

#[inline(always)]
pub(super) fn add_pairs(sums: &mut [[f64; 2]], pairs: &[[f64; 2]]) {
    for column in 0..sums.len().min(pairs.len()) {
        sums[column] = [sums[column][0] + pairs[column][0], sums[column][1] + pairs[column][1]];
    }
}
