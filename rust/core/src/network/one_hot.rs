//! A first layer whose inputs are one-hot, and so pick one row of its weights.

use crate::{dispatch, simd};

/// With fewer inputs, the whole product is as quick.
const MIN_INPUTS: usize = 16;

/// Lists the input that is on in each row, or nothing unless every row is one-hot.
pub fn find(inputs: &[f32], width: usize, hot: &mut Vec<usize>) {
    hot.clear();
    if width < MIN_INPUTS {
        return;
    }
    dispatch!(simd::level(), _simd => for row in inputs.chunks_exact(width) {
        let (mut count, mut index) = (0u32, 0u32);
        for (position, &input) in row.iter().enumerate() {
            count += u32::from(input != 0.0);
            index |= if input != 0.0 { position as u32 } else { 0 };
        }
        if count != 1 || row[index as usize] != 1.0 {
            return hot.clear();
        }
        hot.push(index as usize);
    });
}

/// Writes what the product would give, to the bit.
pub fn forward(out: &mut [f32], hot: &[usize], matrix: &[f32], biases: &[f32], rectified: bool) {
    let (units, floor) = (biases.len(), if rectified { 0.0 } else { f32::NEG_INFINITY });
    dispatch!(simd::level(), _simd => for (row, input) in out.chunks_exact_mut(units).zip(hot) {
        for ((out, weight), bias) in row.iter_mut().zip(&matrix[input * units..]).zip(biases) {
            *out = if weight + bias < floor { floor } else { weight + bias };
        }
    });
}

/// Adds `scale` times each row of `gradients` to the row of `matrix` that its input picks.
pub fn add_gradient(matrix: &mut [f32], hot: &[usize], gradients: &[f32], scale: f32) {
    let units = gradients.len() / hot.len();
    dispatch!(simd::level(), _simd => for (row, input) in gradients.chunks_exact(units).zip(hot) {
        matrix[input * units..].iter_mut().zip(row).for_each(|(sum, term)| *sum += scale * term);
    });
}
