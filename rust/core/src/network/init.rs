//! The first weights of a network.

use rand_distr::{Distribution, StandardNormal};

use super::matrix::{Matrix, Scratch, Store, multiply};
use super::{Poll, weight_count};
use crate::Result;
use crate::random::{Rng, uniform};

/// Each weight and bias is uniform within one over the root of its layer's inputs.
pub fn uniform_weights(sizes: &[usize], rng: &mut Rng) -> Vec<f64> {
    let reaches = sizes.windows(2).flat_map(|pair| {
        std::iter::repeat_n(1.0 / (pair[0] as f64).sqrt(), (pair[0] + 1) * pair[1])
    });
    Vec::from_iter(reaches.map(|reach| reach * (2.0 * uniform(rng) - 1.0)))
}

/// Each layer is a random orthogonal matrix times √2, or the last times `last_gain`. Biases are 0.
pub fn orthogonal_weights(
    sizes: &[usize],
    last_gain: f32,
    rng: &mut Rng,
    poll: Poll,
) -> Result<Vec<f32>> {
    let mut weights = Vec::with_capacity(weight_count(sizes));
    for depth in 1..sizes.len() {
        let (inputs, units) = (sizes[depth - 1], sizes[depth]);
        let gain = if depth + 1 == sizes.len() { last_gain } else { std::f32::consts::SQRT_2 };
        let rows = orthonormal_rows(inputs.min(units), inputs.max(units), rng, poll)?;
        let (input_step, unit_step) = if inputs <= units { (units, 1) } else { (1, inputs) };
        for input in 0..inputs {
            weights
                .extend((0..units).map(|unit| gain * rows[input * input_step + unit * unit_step]));
        }
        weights.resize(weights.len() + units, 0.0);
    }
    Ok(weights)
}

/// Gram–Schmidt on normal draws. One pass loses accuracy in float32, and a second restores it.
fn orthonormal_rows(count: usize, length: usize, rng: &mut Rng, poll: Poll) -> Result<Vec<f32>> {
    let (mut rows, mut scratch) = (vec![0.0; count * length], Scratch::default());
    let mut shares = vec![0.0; count];
    for done in 0..count {
        poll()?;
        let (earlier, row) = rows[..(done + 1) * length].split_at_mut(done * length);
        row.fill_with(|| StandardNormal.sample(rng));
        for _ in 0..2 * done.min(1) {
            let (earlier, shares) = (Matrix::new(earlier, done, length), &mut shares[..done]);
            let drawn = Matrix::new(row, 1, length);
            multiply(shares, Store::PLAIN, drawn, earlier.transposed(), &mut scratch);
            let shares = Matrix::new(shares, 1, done);
            multiply(row, Store::Add { scale: -1.0 }, shares, earlier, &mut scratch);
        }
        let norm = super::norm(row).max(1e-30) as f32;
        row.iter_mut().for_each(|entry| *entry /= norm);
    }
    Ok(rows)
}
