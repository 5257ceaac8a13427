//! Eliminating the states of a chain that move to only one other, which adds no entries.

use super::chain::Chain;
use super::graph::NONE;
use super::process::dot;
use crate::Result;
use crate::job::Job;
use crate::models::Pacer;

/// Each eliminated state's value is a multiple of one kept state's, plus what it gains on the way.
pub struct Contraction {
    /// The chain of the kept states, with its discount folded in.
    pub rest: Chain,
    kept: Vec<u32>,
    /// Each eliminated state, after the one that it moves to.
    links: Vec<Link>,
    /// By state: the place of that kept state, and the multiple.
    roots: Vec<(u32, f64)>,
}

struct Link {
    state: u32,
    to: u32,
    /// The expected steps before it moves, and the discounted chance that it does.
    steps: f64,
    onward: f64,
}

impl Contraction {
    /// `None` if too few states would go.
    pub fn new(chain: &Chain, gamma: f64, job: &Job) -> Result<Option<Self>> {
        const ON_PATH: u32 = NONE - 1;
        let (states, mut pacer) = (chain.states(), Pacer::new(job));
        let only_move = |state: usize| match chain.row(state) {
            (&[to], &[p]) if to as usize != state => Some((to, p)),
            (&[own, to], &[_, p]) | (&[to, own], &[p, _]) if own as usize == state && to != own => {
                Some((to, p))
            }
            _ => None,
        };
        if 4 * (0..states).filter(|&state| only_move(state).is_some()).count() < states.max(1) {
            return Ok(None);
        }
        let (mut kept, mut links, mut path) = (Vec::new(), Vec::with_capacity(states), Vec::new());
        let mut roots = vec![(NONE, 1.0); states];
        for mut state in 0..states {
            while roots[state].0 == NONE
                && let Some((to, p)) = only_move(state)
            {
                roots[state].0 = ON_PATH;
                path.push((state as u32, to, p));
                state = to as usize;
            }
            // The path has met a state with several moves, or closed a cycle.
            if roots[state].0 >= ON_PATH {
                roots[state].0 = kept.len() as u32;
                kept.push(state as u32);
            }
            pacer.count(path.len())?;
            while let Some((state, to, p)) = path.pop() {
                if roots[state as usize].0 == ON_PATH {
                    let stay = chain.stay[state as usize];
                    let steps = if stay == 0.0 { 1.0 } else { 1.0 / (1.0 - gamma * stay) };
                    let ((root, multiple), onward) = (roots[to as usize], gamma * p * steps);
                    roots[state as usize] = (root, onward * multiple);
                    links.push(Link { state, to, steps, onward });
                }
            }
        }
        let (mut starts, mut next, mut probability) = (vec![0], Vec::new(), Vec::new());
        let (mut stays, mut row) = (Vec::with_capacity(kept.len()), Vec::new());
        for (place, &state) in (0..).zip(&kept) {
            let (from, probabilities) = chain.row(state as usize);
            let mut stay = gamma * chain.stay[state as usize];
            for (&to, p) in from.iter().zip(probabilities) {
                match roots[to as usize] {
                    (root, multiple) if root == place => stay += gamma * p * multiple,
                    (root, multiple) => row.push((root, gamma * p * multiple)),
                }
            }
            row.sort_unstable_by_key(|&(root, _)| root);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                next.push(same[0].0);
                probability.push(same.iter().map(|&(_, p)| p).sum());
            }
            row.clear();
            starts.push(next.len());
            stays.push(stay);
            pacer.count(from.len())?;
        }
        let mut rest = Chain::new(starts, next, probability)?;
        rest.stay = stays;
        Ok(Some(Self { rest, kept, links, roots }))
    }

    /// For each kept state, whether it meets a marked state before it meets another kept one.
    pub fn meets(&self, chain: &Chain, marked: &[bool]) -> Vec<bool> {
        let mut meets = vec![false; marked.len()];
        for link in &self.links {
            meets[link.state as usize] = marked[link.state as usize] | meets[link.to as usize];
        }
        let leads = |state: usize| chain.row(state).0.iter().any(|&to| meets[to as usize]);
        self.kept.iter().map(|&state| marked[state as usize] || leads(state as usize)).collect()
    }

    /// The `x` of `x = rhs + γ · P · x`, given a way to solve the same for `rest`, undiscounted.
    pub fn solve(
        &self,
        chain: &Chain,
        gamma: f64,
        rhs: &[f64],
        solve_rest: impl FnOnce(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut x = vec![0.0; rhs.len()];
        for &Link { state, to, steps, onward } in &self.links {
            x[state as usize] = steps * rhs[state as usize] + onward * x[to as usize];
        }
        let gained = |&state: &u32| {
            let (next, probability) = chain.row(state as usize);
            rhs[state as usize] + gamma * dot(next, probability, &x, false)
        };
        let solved = solve_rest(&self.kept.iter().map(gained).collect::<Vec<_>>())?;
        for (x, &(root, multiple)) in x.iter_mut().zip(&self.roots) {
            *x += multiple * solved[root as usize];
        }
        Ok(x)
    }
}
