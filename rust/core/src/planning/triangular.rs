//! Solving `(I − γP) x = rhs` where most states have one move, or lie on no cycle.
//!
//! The former are eliminated. What is left is block triangular by its strongly connected
//! components, so only those need factors.

use super::chain::Chain;
use super::components::Condensation;
use super::contraction::Contraction;
use super::lu::{Factors, Pattern};
use super::ordering;
use crate::Result;
use crate::job::Job;
use crate::models::Pacer;

/// A component with more states than this is reordered before it is factorised.
const SMALL: usize = 48;

pub enum Triangular {
    /// With the factors of the rest, and γ.
    Contracted(Box<(Contraction, Triangular)>, f64),
    Blocks(Blocks),
}

pub struct Blocks {
    components: Condensation,
    /// For each component of several states in turn: those in order, and their factors.
    blocks: Vec<(Vec<u32>, Factors)>,
    gamma: f64,
}

/// The multiplications for which factorising this chain counts as cheap.
pub fn cheap_work(chain: &Chain) -> f64 {
    30.0 * chain.size() as f64 + 1e5
}

impl Triangular {
    /// `None` if cycles with branches hold most of the states, or their factors would be dear.
    pub fn new(chain: &Chain, gamma: f64, job: &Job) -> Result<Option<Self>> {
        Self::within(chain, gamma, (chain.states() / 2, cheap_work(chain)), job)
    }

    fn within(chain: &Chain, gamma: f64, limits: (usize, f64), job: &Job) -> Result<Option<Self>> {
        let Some(contraction) = Contraction::new(chain, gamma, job)? else {
            return Ok(Blocks::new(chain, gamma, limits, job)?.map(Self::Blocks));
        };
        let rest = Self::within(&contraction.rest, 1.0, limits, job)?;
        Ok(rest.map(|rest| Self::Contracted(Box::new((contraction, rest)), gamma)))
    }

    /// Whether the chain surely ends, given the states in which it can.
    pub fn surely_ends(&self, chain: &Chain, can_end: &[bool]) -> bool {
        match self {
            Self::Blocks(blocks) => blocks.surely_ends(chain, can_end),
            Self::Contracted(both, _) => {
                both.1.surely_ends(&both.0.rest, &both.0.meets(chain, can_end))
            }
        }
    }

    pub fn solve(&self, chain: &Chain, rhs: &[f64], job: &Job) -> Result<Vec<f64>> {
        match self {
            Self::Blocks(blocks) => blocks.solve(chain, rhs, job),
            Self::Contracted(both, gamma) => {
                both.0.solve(chain, *gamma, rhs, |rhs| both.1.solve(&both.0.rest, rhs, job))
            }
        }
    }
}

impl Blocks {
    /// `None` if cycles hold more than the `most` states, or need more than so much `work`.
    fn new(
        chain: &Chain,
        gamma: f64,
        (most, mut work): (usize, f64),
        job: &Job,
    ) -> Result<Option<Self>> {
        let (states, links) = (chain.states(), |state| chain.row(state).0);
        let components = Condensation::new(states, 0..states, links, |&to| Some(to), job)?;
        let cycles = || components.iter().filter(|members| members.len() > 1);
        if cycles().map(<[_]>::len).sum::<usize>() > most {
            return Ok(None);
        }
        let (mut blocks, mut places) = (Vec::new(), vec![0; states]);
        for members in cycles() {
            let mut members = members.to_vec();
            members.sort_unstable();
            (0..).zip(&members).for_each(|(place, &state)| places[state as usize] = place);
            let (mut starts, mut next, mut probability) = (vec![0], Vec::new(), Vec::new());
            for state in members.iter().map(|&state| state as usize) {
                let (from, probabilities) = chain.row(state);
                for (&to, &p) in from.iter().zip(probabilities) {
                    if components.roots[to as usize] == components.roots[state] {
                        next.push(places[to as usize]);
                        probability.push(p);
                    }
                }
                starts.push(next.len());
            }
            let mut block = Chain::new(starts, next, probability)?;
            block.stay = members.iter().map(|&state| chain.stay[state as usize]).collect();
            let order = (members.len() > SMALL).then(|| ordering::fill_reducing(&block, job));
            let pattern = Pattern::new(&block, order.transpose()?.as_deref(), job)?;
            let Some(plan) = pattern.analyse(work, job)? else { return Ok(None) };
            work -= plan.work;
            blocks.push((members, pattern.factorise(plan, &block, gamma, job)?));
        }
        Ok(Some(Self { components, blocks, gamma }))
    }

    /// Whether every component can be left, given the states in which the chain can end.
    fn surely_ends(&self, chain: &Chain, can_end: &[bool]) -> bool {
        let roots = &self.components.roots;
        let leaves = |state: usize| {
            chain.row(state).0.iter().any(|&to| roots[to as usize] != roots[state])
                || can_end[state]
        };
        self.components.iter().all(|members| members.iter().any(|&state| leaves(state as usize)))
    }

    fn solve(&self, chain: &Chain, rhs: &[f64], job: &Job) -> Result<Vec<f64>> {
        let (mut x, mut blocks, mut pacer) =
            (vec![0.0; rhs.len()], self.blocks.iter(), Pacer::new(job));
        // The component in hand is still 0, so this reads only those that it leads to.
        let known = |state: usize, x: &[f64]| {
            let (next, probability) = chain.row(state);
            let terms = next.iter().zip(probability).map(|(&to, p)| p * x[to as usize]);
            rhs[state] + self.gamma * terms.fold(0.0, |sum, term| sum + term)
        };
        for members in self.components.iter() {
            if let &[state] = members {
                let state = state as usize;
                x[state] = known(state, &x) / (1.0 - self.gamma * chain.stay[state]);
                pacer.count(chain.row(state).0.len())?;
            } else {
                let (members, factors) = blocks.next().expect("each cycle has its factors");
                let rhs: Vec<f64> =
                    members.iter().map(|&state| known(state as usize, &x)).collect();
                for (&state, value) in members.iter().zip(factors.solve(&rhs, job)?) {
                    x[state as usize] = value;
                }
            }
        }
        Ok(x)
    }
}
