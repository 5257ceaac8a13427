//! Ridge regression, kept as the factors `Uᵀ D U` of `ridge · I + XᵀX`.
//!
//! Rows enter by Gentleman's rotations, which need no square root. `D` only ever grows, so there is
//! no factorisation that could fail, however badly the features are scaled.
//!
//! Row `i` of a factor holds `D[i]`, then `U[i]` right of its unit diagonal, then `(U · weights)[i]`.

use crate::lanes::Lanes;

pub fn size(features: usize) -> usize {
    features * (features + 3) / 2
}

/// The factor of no data.
#[inline(always)]
pub fn prior<F: Lanes>(ridge: F, features: usize) -> Vec<F> {
    let mut factor = vec![ridge.all(0.0); size(features)];
    for start in starts(features) {
        factor[start] = ridge;
    }
    factor
}

/// A factor to be folded into another. Its ridge only keeps divisions clear of zero.
#[inline(always)]
pub fn blank<F: Lanes>(ridge: F, features: usize) -> Vec<F> {
    prior(ridge * 1e-30, features)
}

fn starts(features: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
    (0..features).map(move |row| size(features) - size(features - row))
}

/// Takes in `row`, which is a context and then its reward, and is used up.
#[inline(always)]
pub fn absorb<F: Lanes>(mut factor: &mut [F], mut row: &mut [F], mut weight: F) {
    while row.len() > 1 {
        let (line, later) = factor.split_at_mut(row.len());
        let (x, before) = (row[0], line[0]);
        line[0] = before + weight * x * x;
        let reciprocal = x.all(1.0) / line[0];
        let (keep, take) = (before * reciprocal, weight * x * reciprocal);
        (factor, row, weight) = (later, &mut row[1..], weight * keep);
        for (held, new) in line[1..].iter_mut().zip(row.iter_mut()) {
            (*held, *new) = (keep * *held + take * *new, *new - x * *held);
        }
    }
}

/// The fitted reward at a context, and `xᵀ (ridge · I + XᵀX)⁻¹ x`. `row` is the context and then 0.
#[inline(always)]
pub fn predict<F: Lanes>(mut factor: &[F], mut row: &mut [F]) -> (F, F) {
    let zero = row[0].all(0.0);
    let mut variance = zero;
    while row.len() > 1 {
        let (line, later) = factor.split_at(row.len());
        let x = row[0];
        variance = variance + x / line[0] * x;
        (factor, row) = (later, &mut row[1..]);
        for (&held, rest) in line[1..].iter().zip(row.iter_mut()) {
            *rest = *rest - x * held;
        }
    }
    (zero - row[0], variance)
}

/// Adds the data of `other` to `factor`.
pub fn fold(factor: &mut [f64], other: &[f64], features: usize) {
    let mut row = Vec::new();
    for (index, start) in starts(features).enumerate() {
        row.clear();
        row.extend(&other[start..][..features + 1 - index]);
        let weight = std::mem::replace(&mut row[0], 1.0);
        absorb_one(&mut factor[start..], &mut row, weight);
    }
}

#[inline(never)]
pub fn absorb_one(factor: &mut [f64], row: &mut [f64], weight: f64) {
    weight.vectorized(
        #[inline(always)]
        || absorb(factor, row, weight),
    );
}

pub fn weights(factor: &[f64], features: usize) -> Vec<f64> {
    let mut weights = vec![0.0; features];
    for (index, start) in starts(features).enumerate().rev() {
        let line = &factor[start + 1..][..features - index];
        let known: f64 = line.iter().zip(&weights[index + 1..]).map(|(u, w)| u * w).sum();
        weights[index] = line[line.len() - 1] - known;
    }
    weights
}

pub fn is_sound(factor: &[f64], features: usize) -> bool {
    factor.len() == size(features)
        && factor.iter().all(|number| number.is_finite())
        && starts(features).all(|start| factor[start] > 0.0)
}
