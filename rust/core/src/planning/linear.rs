//! Solving `(I − γP) x = rhs`: by iteration, until that has cost as much as factorising would.

use super::chain::Chain;
use super::lu::{Factors, Pattern};
use super::process::largest;
use super::{krylov, ordering};
use crate::job::Job;
use crate::{Error, Result, require};

const FIRST_ITERATIONS: usize = 20;
/// Finding an ordering can cost about as much as so many iterations.
const ITERATIONS_BEFORE_ORDERING: usize = 50;
const MAX_ITERATIONS: usize = 1 << 17;
/// A shared chain gets so many iterations, and so many more for each outcome of a state, before
/// its rows are listed.
const SHARED_ITERATIONS: [usize; 2] = [100, 10];
/// The limit on the multiplications of one factorisation.
const MAX_WORK: f64 = 1e12;

/// Remembers what worked, since one policy's chain is much like the next one's.
#[derive(Default)]
pub struct LinearSolver {
    /// Whether to factorise whatever it costs.
    pub direct: bool,
    factors: Option<Factors>,
    /// The place of each state in a fill-reducing order, once the given order has proved poor.
    places: Option<Vec<u32>>,
    /// What factorising may cost without trying iteration first, once a solve has been tried.
    allowance: Option<f64>,
    /// Whether iteration has proved too slow on a shared chain, and that chain's rows.
    lists_rows: bool,
    listed: Option<Box<Chain>>,
}

impl LinearSolver {
    /// Call this whenever the chain or γ changes.
    pub(super) fn forget(&mut self) {
        (self.factors, self.listed) = (None, None);
    }

    /// An `x` whose residual is within `target`, or as small as rounding lets it be.
    pub fn solve(
        &mut self,
        chain: &Chain,
        gamma: f64,
        rhs: &[f64],
        target: f64,
        job: &Job,
    ) -> Result<Vec<f64>> {
        require!(rhs.len() == chain.states(), "the right-hand side has the wrong length");
        if chain.shared().is_some() {
            return self.solve_shared(chain, gamma, rhs, target, job);
        }
        if self.factors.is_none() {
            let allowance = self.allowance.unwrap_or(30.0 * chain.size() as f64 + 1e5);
            self.factorise(chain, gamma, allowance, job)?;
        }
        if self.factors.is_none() && self.direct {
            self.places = Some(ordering::fill_reducing(chain, job)?);
            self.factorise(chain, gamma, MAX_WORK, job)?;
            require!(
                self.factors.is_some(),
                "a direct solve of this model fills in, and needs over {MAX_WORK:e} \
                 multiplications: use method='auto'"
            );
        }
        let (mut x, mut rest) = (vec![0.0; rhs.len()], rhs.to_vec());
        let (mut budget, mut spent, mut ordered) = (FIRST_ITERATIONS, 0, false);
        loop {
            if let Some(factors) = &self.factors {
                return factors.solve(rhs, job);
            }
            if is_solved(&x, &rest, target) {
                return Ok(x);
            }
            require!(
                spent < MAX_ITERATIONS,
                "this model's linear system is too large to factorise, and iteration does not \
                 converge on it: lower gamma"
            );
            if spent >= ITERATIONS_BEFORE_ORDERING {
                if !std::mem::replace(&mut ordered, true) {
                    self.places = Some(ordering::fill_reducing(chain, job)?);
                }
                let paid = ((spent + budget) * krylov::SWEEPS) as f64 * chain.size() as f64;
                match self.factorise(chain, gamma, paid.min(MAX_WORK), job) {
                    Ok(true) => continue,
                    Ok(false) | Err(Error::Memory(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            if !improve(chain, gamma, rhs, (&mut x, &mut rest), target, budget, job)? {
                // Slower, but it always converges.
                for sweep in 0..budget * krylov::SWEEPS {
                    chain.relax(gamma, |state| rhs[state], &mut x, sweep % 2 == 1, job)?;
                }
                residual(chain, gamma, rhs, (&x, &mut rest), job)?;
            }
            spent += budget;
            budget *= 2;
        }
    }

    fn solve_shared(
        &mut self,
        chain: &Chain,
        gamma: f64,
        rhs: &[f64],
        target: f64,
        job: &Job,
    ) -> Result<Vec<f64>> {
        if !(self.lists_rows || self.direct) {
            let length = chain.size() / rhs.len();
            let budget = SHARED_ITERATIONS[0] + SHARED_ITERATIONS[1] * length;
            let is_solved = |x: &[f64], rest: &[f64]| {
                is_solved(x, rest, target.max(length as f64 * f64::EPSILON * largest(x)))
            };
            let (mut x, mut rest) = (vec![0.0; rhs.len()], rhs.to_vec());
            // The method can break down, or lose track of its residual. A restart mends both.
            for _ in 0..5 {
                let is_done = is_solved(&x, &rest);
                if !is_done
                    && !improve(chain, gamma, rhs, (&mut x, &mut rest), target, budget, job)?
                {
                    break;
                }
                if is_done || is_solved(&x, &rest) {
                    return Ok(x);
                }
            }
            self.lists_rows = true;
        }
        let listed = match self.listed.take() {
            Some(listed) => listed,
            None => Box::new(chain.listed(job)?),
        };
        // A step by way of an afterstate is discounted twice.
        let gamma = if listed.states() > rhs.len() { gamma.sqrt() } else { gamma };
        let mut padded = rhs.to_vec();
        padded.resize(listed.states(), 0.0);
        let mut x = self.solve(&listed, gamma, &padded, target / 2.0, job)?;
        x.truncate(rhs.len());
        self.listed = Some(listed);
        Ok(x)
    }

    /// Factorises, unless that would take more than `most` multiplications.
    fn factorise(&mut self, chain: &Chain, gamma: f64, most: f64, job: &Job) -> Result<bool> {
        self.allowance = Some(0.0);
        if most > 0.0 {
            let pattern = Pattern::new(chain, self.places.as_deref(), job)?;
            if let Some(plan) = pattern.analyse(most, job)? {
                let work = plan.work;
                self.factors = Some(pattern.factorise(plan, chain, gamma, job)?);
                self.allowance = Some(most.min(MAX_WORK).max(1.5 * work));
            }
        }
        Ok(self.factors.is_some())
    }
}

fn is_solved(x: &[f64], rest: &[f64], target: f64) -> bool {
    largest(rest) <= target.max(16.0 * f64::EPSILON * largest(x))
}

/// Writes the residual of `x` in `rest`, and returns its size.
fn residual(
    chain: &Chain,
    gamma: f64,
    rhs: &[f64],
    (x, rest): (&[f64], &mut [f64]),
    job: &Job,
) -> Result<f64> {
    chain.apply(x, rest, job, |state, moved| rhs[state] + gamma * moved - x[state])?;
    Ok(largest(rest))
}

/// Tries BiCGSTAB, and says whether it improved `x`. Only then is `rest` still its residual.
fn improve(
    chain: &Chain,
    gamma: f64,
    rhs: &[f64],
    (x, rest): (&mut Vec<f64>, &mut Vec<f64>),
    target: f64,
    budget: usize,
    job: &Job,
) -> Result<bool> {
    let before = largest(rest);
    let mut tried = krylov::bicgstab(chain, gamma, rest, target / 2.0, budget, job)?;
    tried.iter_mut().zip(&*x).for_each(|(tried, x)| *tried += x);
    let is_better = residual(chain, gamma, rhs, (&tried, rest), job)? < before;
    if is_better {
        *x = tried;
    }
    Ok(is_better)
}
