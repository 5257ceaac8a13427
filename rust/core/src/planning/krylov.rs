//! BiCGSTAB on `(I − γP) x = rhs`, preconditioned by a Gauss–Seidel sweep each way.
//!
//! A shared chain has no such sweep. Instead the constant vector, which is the slowest to converge
//! where nothing ends, is solved for outright.

use super::chain::Chain;
use super::process::{inner, largest};
use super::shared::RoughProduct;
use super::sweep::greater;
use crate::job::Job;
use crate::simd::{self, LANES};
use crate::{Result, dispatch};

/// The sweeps that one iteration costs.
pub const SWEEPS: usize = 8;
/// Up to this discount, a shared chain is well enough conditioned for single precision.
const ROUGH_GAMMA: f64 = 0.9999;

/// Its last iterate, which may be no better than zero: the method can break down.
pub fn bicgstab(
    chain: &Chain,
    gamma: f64,
    rhs: &[f64],
    target: f64,
    iterations: usize,
    job: &Job,
) -> Result<Vec<f64>> {
    let mut rough = chain.shared().filter(|_| gamma <= ROUGH_GAMMA).and_then(RoughProduct::new);
    let resolution = if rough.is_some() { RoughProduct::RESOLUTION } else { 0.0 };
    let mut step = |from: &[f64], direction: &mut [f64], image: &mut [f64]| {
        if let Some(shared) = chain.shared() {
            let deflates = gamma < 1.0 && shared.is_everywhere();
            let reach = if deflates { gamma / (1.0 - gamma) } else { 0.0 };
            let offset = reach * sum(from) / from.len() as f64;
            direction.iter_mut().zip(from).for_each(|(direction, from)| *direction = from + offset);
            if let Some(rough) = &mut rough {
                return rough.subtract((gamma, (1.0 - gamma) * offset), from, image, job);
            }
            let (direction, image) = (&direction[..from.len()], &mut image[..from.len()]);
            return shared.apply(gamma, direction, job, move |state, moved| {
                image[state] = direction[state] - moved
            });
        }
        direction.fill(0.0);
        chain.relax(gamma, |state| from[state], direction, false, job)?;
        chain.relax(gamma, |state| from[state], direction, true, job)?;
        chain
            .apply(direction, image, job, |state, moved| direction[state] - gamma * moved)
            .map(drop)
    };
    // At unit size, inner products neither overflow nor vanish.
    let size = largest(rhs);
    let mut rest: Vec<f64> = rhs.iter().map(|rhs| rhs / size).collect();
    // A shadow residual without zeros avoids the breakdown that a sparse `rhs` can cause.
    let shadow: Vec<f64> = (1..=rhs.len())
        .map(|at| at as f64 * 0.618_033_988_75)
        .map(|x| x - (x as i64) as f64)
        .collect();
    let [mut x, mut p, mut v, mut z, mut t] = [(); 5].map(|()| vec![0.0; rhs.len()]);
    let (mut rho, mut alpha, mut omega) = (1.0, 1.0, 1.0);
    let mut advance = |length: f64, direction: &[f64], image: &[f64], rest: &mut [f64]| {
        if !length.is_finite() {
            return true;
        }
        let floor = f64::EPSILON * add_scaled(&mut x, length, direction);
        add_scaled(rest, -length, image) <= (target / size).max(floor).max(resolution)
    };
    for _ in 0..iterations {
        let before = std::mem::replace(&mut rho, inner(&shadow, &rest));
        let beta = rho / before * alpha / omega;
        p.iter_mut().zip(&rest).zip(&v).for_each(|((p, r), v)| *p = r + beta * (*p - omega * v));
        step(&p, &mut z, &mut v)?;
        alpha = rho / inner(&shadow, &v);
        if advance(alpha, &z, &v, &mut rest) {
            break;
        }
        step(&rest, &mut z, &mut t)?;
        omega = inner(&t, &rest) / inner(&t, &t);
        if advance(omega, &z, &t, &mut rest) {
            break;
        }
    }
    x.iter_mut().for_each(|x| *x *= size);
    Ok(x)
}

/// Adds `factor · term` to `sum`, and returns the largest magnitude in that.
fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) -> f64 {
    dispatch!(simd::level(), _simd => {
        let ((sums, sum_tail), (terms, tail)) = (sum.as_chunks_mut::<LANES>(), term.as_chunks::<LANES>());
        let mut most = [0.0; LANES];
        for (sums, terms) in sums.iter_mut().zip(terms) {
            for lane in 0..LANES {
                sums[lane] += factor * terms[lane];
                most[lane] = greater(sums[lane].abs(), most[lane]);
            }
        }
        sum_tail.iter_mut().zip(tail).for_each(|(sum, term)| *sum += factor * term);
        most.into_iter().fold(largest(sum_tail), greater)
    })
}

fn sum(terms: &[f64]) -> f64 {
    let ((blocks, tail), mut sums) = (terms.as_chunks::<LANES>(), [0.0; LANES]);
    for block in blocks {
        for lane in 0..LANES {
            sums[lane] += block[lane];
        }
    }
    sums.iter().chain(tail).sum()
}
