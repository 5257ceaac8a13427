//! What is done at one belief: backing up its bounds, and choosing where to look next.

use super::blocks::Blocks;
use super::lower::{AlphaVector, Best, LowerBound};
use super::model::{Belief, Pomdp, Scratch, Successor, mass};
use super::upper::{Mixture, UpperBound, greatest};
use crate::planning::sweep::first_best;

/// A mixture is looked for afresh once its block's points have grown by this factor.
const GROWTH: f64 = 1.25;

/// The bounds at the belief that an action and an observation lead to, times its probability.
pub struct Edge {
    pub lower: Best,
    upper: f64,
    mixture: Mixture,
    /// The number of points from which to look for another mixture.
    due: usize,
    /// The point that was made for this belief, with its weight.
    pub point: Option<(u32, f64)>,
}

/// All that a visit reads. It changes only between one round of visits and the next.
pub struct Bounds<'a> {
    pub pomdp: Pomdp<'a>,
    pub blocks: Blocks,
    pub lower: LowerBound,
    pub upper: UpperBound,
    /// The lower bound at each of the upper bound's points.
    pub best: Vec<Best>,
    pub rounding: f64,
}

/// How a trial chooses its way.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// By the actions of the upper bound. These trials alone would close the gap in the end.
    Optimistic,
    /// Likewise, but it may move to a point or a corner that a belief's upper bound rests on.
    Interpolating,
    /// By the actions of the lower bound.
    Greedy,
}

/// Where a trial goes.
pub enum Move {
    Point(u32),
    Corner(u32),
    /// To the belief itself at the end of an action's edge.
    Along {
        action: usize,
        edge: usize,
        belief: Belief,
    },
}

/// One belief while a thread works on it.
pub struct Visit<'a> {
    bounds: &'a Bounds<'a>,
    belief: &'a [(u32, f64)],
    scratch: &'a mut Scratch,
    /// By action, and then by observation.
    edges: &'a mut Vec<Vec<Edge>>,
    /// Laid out like `edges`, but empty for an action that is proved no better than `best`.
    successors: Vec<Vec<Successor>>,
    pub q: Vec<f64>,
    pub best: Best,
    is_within_one: bool,
}

impl<'a> Visit<'a> {
    /// Starts by backing up the upper bound, from the mixtures that the edges have.
    pub fn new(
        bounds: &'a Bounds<'a>,
        point: u32,
        edges: &'a mut Vec<Vec<Edge>>,
        scratch: &'a mut Scratch,
    ) -> Self {
        let Bounds { pomdp, blocks, .. } = bounds;
        let (mut best, point) = (bounds.best[point as usize], &bounds.upper.points[point as usize]);
        let (belief, q) = (&point.belief[..], point.q.clone());
        let is_within_one = blocks.is_within_one(belief);
        if is_within_one {
            bounds.lower.improve(&mut best, belief, blocks);
        }
        edges.resize_with(pomdp.actions, Vec::new);
        let successors = Vec::with_capacity(pomdp.actions);
        let mut visit = Self { bounds, belief, scratch, edges, successors, q, best, is_within_one };
        for action in 0..pomdp.actions {
            if visit.q[action] <= best.value {
                visit.successors.push(Vec::new());
                continue;
            }
            visit.successors.push(pomdp.successors(belief, action, visit.scratch));
            let edge = || Edge {
                lower: Best::NONE,
                upper: f64::INFINITY,
                mixture: Mixture::new(),
                due: 0,
                point: None,
            };
            let (edges, count) = (&mut visit.edges[action], visit.successors[action].len());
            edges.reserve_exact(count - edges.len());
            edges.resize_with(count, edge);
            visit.back_up_upper(action, false);
        }
        visit
    }

    /// With `searches`, stale mixtures are looked for afresh.
    fn back_up_upper(&mut self, action: usize, searches: bool) {
        let Bounds { pomdp, blocks, upper, rounding, .. } = self.bounds;
        if self.successors[action].is_empty() {
            return;
        }
        let (mut q, mut later) = (vec![0.0; pomdp.actions], 0.0);
        for (edge, next) in self.edges[action].iter_mut().zip(&self.successors[action]) {
            let (belief, count) = (&next.belief[..], upper.count_near(&next.belief, blocks));
            if !searches {
                edge.upper = edge.upper.min(upper.value(belief, &edge.mixture, &mut q));
                if let Some(point) = edge.point {
                    edge.upper = edge.upper.min(upper.value(belief, &[point], &mut q));
                }
            } else if count >= edge.due {
                edge.due = (GROWTH * count as f64) as usize + 1;
                let mixture = upper.mixture(belief, blocks, self.scratch);
                let value = upper.value(belief, &mixture, &mut q);
                if value < edge.upper {
                    (edge.upper, edge.mixture) = (value, mixture);
                }
            }
            later += edge.upper;
        }
        let value = pomdp.reward(self.belief, action) + pomdp.gamma * later;
        self.q[action] = self.q[action].min(value + rounding);
    }

    /// The action of the highest upper bound, after looking for better mixtures for it.
    pub fn optimistic_action(&mut self) -> usize {
        let mut searched = vec![false; self.q.len()];
        loop {
            let action = first_best(&self.q).1 as usize;
            if std::mem::replace(&mut searched[action], true) {
                return action;
            }
            self.back_up_upper(action, true);
        }
    }

    /// The lower bound on an action's value, but for rounding.
    fn lower_value(&mut self, action: usize) -> f64 {
        let Bounds { pomdp, blocks, lower, .. } = self.bounds;
        if self.successors[action].is_empty() {
            return f64::NEG_INFINITY;
        }
        let mut later = 0.0;
        for (edge, next) in self.edges[action].iter_mut().zip(&self.successors[action]) {
            lower.improve(&mut edge.lower, &next.belief, blocks);
            later += edge.lower.value;
        }
        pomdp.reward(self.belief, action) + pomdp.gamma * later
    }

    /// The action of the highest lower bound, and that bound.
    pub fn greedy_action(&mut self) -> (usize, f64) {
        let mut order: Vec<usize> = (0..self.q.len()).collect();
        order.sort_by(|&a, &b| self.q[b].total_cmp(&self.q[a]));
        let mut greedy = (order[0], f64::NEG_INFINITY);
        for action in order {
            if self.q[action] > greedy.1 {
                let value = self.lower_value(action);
                greedy = if value > greedy.1 { (action, value) } else { greedy };
            }
        }
        greedy
    }

    /// Raises `best` if a backup can, and returns the vector that does so.
    ///
    /// A start that spans several blocks has no vector. The policy backs it up as is done here.
    pub fn back_up_lower(&mut self) -> Option<AlphaVector> {
        let Bounds { pomdp, blocks, lower, rounding, .. } = self.bounds;
        let (action, value) = self.greedy_action();
        // Once for the vector, and once for a policy that compares rounded values.
        let margin = 2.0 * rounding;
        if value - 2.0 * margin <= self.best.value {
            return None;
        }
        self.best.value = value - margin;
        let edges = self.successors[action].iter().zip(&self.edges[action]);
        let chosen = edges.map(|(next, edge)| (next.observation, edge.lower.vector));
        let (pair, later) = ((blocks.holding(self.belief), action), &mut self.scratch.by_state);
        self.is_within_one.then(|| lower.back_up((pomdp, blocks), pair, chosen, margin, later))
    }

    /// Draws an observation by how far its gap exceeds the one that is `allowed`, if any does.
    pub fn choose(&mut self, kind: Kind, allowed: f64, draws: [f64; 2]) -> Option<Move> {
        let action = match kind {
            Kind::Greedy => self.greedy_action().0,
            Kind::Optimistic | Kind::Interpolating => self.optimistic_action(),
        };
        self.lower_value(action);
        let edges = self.edges[action].iter().zip(&self.successors[action]);
        let excesses =
            edges.map(|(edge, next)| edge.upper - edge.lower.value - allowed * mass(&next.belief));
        let edge = draw(&excesses.collect::<Vec<_>>(), draws[0])?;
        let moved = (kind == Kind::Interpolating).then(|| self.component(action, edge, draws[1]));
        let belief = || self.successors[action][edge].belief.clone();
        Some(moved.flatten().unwrap_or_else(|| Move::Along { action, edge, belief: belief() }))
    }

    /// An edge's gap is that of its mixture's points and corners, and what interpolating loses.
    /// Draws one of these by its share, and gives `None` for the last.
    fn component(&mut self, action: usize, edge: usize, uniform: f64) -> Option<Move> {
        let Bounds { lower, upper, best, .. } = self.bounds;
        let (belief, edge) = (&self.successors[action][edge].belief, &self.edges[action][edge]);
        if edge.point.is_some() {
            return None;
        }
        let (rest, mut shares) = (&mut self.scratch.by_state, Vec::new());
        belief.iter().for_each(|&(state, p)| rest[state as usize] = p);
        for &(point, weight) in &edge.mixture {
            upper.subtract(point, weight, rest);
            let gap = greatest(&upper.points[point as usize].q) - best[point as usize].value;
            shares.push(weight * gap);
        }
        for state in belief.iter().map(|&(state, _)| state as usize) {
            let gap = upper.corner_values[state] - lower.corners[state].value;
            shares.push(std::mem::take(&mut rest[state]) * gap);
        }
        shares.push(edge.upper - edge.lower.value - shares.iter().sum::<f64>());
        let drawn = draw(&shares, uniform)?;
        match drawn.checked_sub(edge.mixture.len()) {
            None => Some(Move::Point(edge.mixture[drawn].0)),
            Some(place) => belief.get(place).map(|&(state, _)| Move::Corner(state)),
        }
    }
}

/// An index, drawn in proportion to the weights that are positive.
fn draw(weights: &[f64], uniform: f64) -> Option<usize> {
    let mut left = uniform * weights.iter().map(|weight| weight.max(0.0)).sum::<f64>();
    (0..weights.len()).filter(|&index| weights[index] > 0.0).find(|&index| {
        left -= weights[index];
        left < 0.0
    })
}
