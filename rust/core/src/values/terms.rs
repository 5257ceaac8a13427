//! A point's features, whatever their form.

use crate::features::Mixed;

#[derive(Clone, Copy)]
pub enum Terms<'a> {
    /// The row of a table.
    One(usize),
    /// The features that are 1.
    Binary(&'a [u32]),
    /// Every feature's value, then zeros up to a whole number of vectors.
    Dense(&'a [f64]),
    Mixed(&'a Mixed),
}

impl Terms<'_> {
    #[inline(always)]
    pub fn is_binary(self) -> bool {
        matches!(self, Self::One(_) | Self::Binary(_))
    }

    /// Visits the features that are on, where they are binary.
    #[inline(always)]
    pub fn for_each_binary(self, mut visit: impl FnMut(usize)) {
        match self {
            Self::One(row) => visit(row),
            Self::Binary(rows) => {
                // Copying a block first keeps its loads from waiting on the stores of `visit`.
                let (blocks, rest) = rows.as_chunks::<8>();
                for &block in blocks {
                    for row in block {
                        visit(row as usize);
                    }
                }
                for &row in rest {
                    visit(row as usize);
                }
            }
            Self::Dense(_) | Self::Mixed(_) => {}
        }
    }

    /// Visits each feature that may not be 0, with its value: once for each action, if it depends
    /// on that.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        self.for_each_binary(|row| visit(row, 1.0));
        if let Self::Dense(values) = self {
            values.iter().enumerate().filter(|(_, x)| **x != 0.0).for_each(|(i, &x)| visit(i, x));
        }
        if let Self::Mixed(mixed) = self {
            let shared = (0..mixed.actions).flat_map(|action| mixed.of_action(Some(action)));
            mixed.of_state().chain(shared).for_each(|(row, x)| visit(row, x));
        }
    }

    /// Visits the terms of one column's value, by their weights' positions among rows of `columns`.
    /// A weight that the actions share is that of the first column.
    #[inline(always)]
    pub fn for_each_weight(self, column: usize, columns: usize, mut visit: impl FnMut(usize, f64)) {
        let Self::Mixed(mixed) = self else {
            return self.for_each(|row, x| visit(row * columns + column, x));
        };
        mixed.of_state().for_each(|(row, x)| visit(row * columns + column, x));
        mixed.of_action(mixed.action_of(column, columns)).for_each(|(i, x)| visit(i * columns, x));
    }
}
