//! Trials that go out from the start to where the gap is widest, and back the bounds up on return.
//!
//! A fixed number of trials go out together, a step at a time. Threads share the visits of one step,
//! which only read the bounds, so the result is the same on any number of threads.

use std::hash::{Hash, Hasher};
use std::mem::take;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::guesses::Guesses;
use super::lower::{AlphaVector, AlphaVectors, Best, LowerBound};
use super::model::{Belief, Pomdp, Scratch, mass};
use super::node::{Bounds, Edge, Kind, Move, Visit};
use super::upper::{UpperBound, greatest};
use crate::job::Job;
use crate::random::{self, Rng, Role};
use crate::{Result, memory, require};

const TRIALS: usize = 16;
/// A trial ends where the discounted gap is within this share of the gap at the start.
const TARGET: f64 = 0.4;
/// The default tolerance, as a share of the size of the bounds.
const RELATIVE_TOLERANCE: f64 = 1e-7;
/// Beliefs whose probabilities differ only in so many last bits share a point.
const IGNORED_BITS: u32 = 10;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The gap to stop at.
    pub tol: Option<f64>,
    pub seconds: f64,
    pub began: Instant,
}

impl Limits {
    fn seconds_left(&self) -> f64 {
        self.seconds - self.began.elapsed().as_secs_f64()
    }
}

pub struct Plan {
    pub lower: f64,
    pub upper: f64,
    /// Whether the gap is within the tolerance.
    pub converged: bool,
    pub backups: u64,
    pub policy: AlphaVectors,
}

pub struct Search<'a> {
    bounds: Bounds<'a>,
    /// By point, of which the first is the start.
    edges: Vec<Vec<Vec<Edge>>>,
    /// Points by a hash of their belief. A collision makes an edge useless, but not wrong.
    points: FxHashMap<u64, u32>,
    scratch: Vec<Scratch>,
    rng: Rng,
    limits: Limits,
    rounds: u32,
    backups: u64,
    /// The number of vectors made at which to prune them.
    prune_at: usize,
    /// About the memory in use, and how much of it is known to fit.
    bytes: f64,
    room: f64,
}

/// The work at one point in one step.
#[derive(Default)]
struct Stop {
    point: u32,
    edges: Vec<Vec<Edge>>,
    /// The trials that go on from here, with their random draws. There are none on the way back.
    trials: Vec<(Kind, [f64; 2])>,
    moves: Vec<(Kind, Move)>,
    found: Option<(Vec<f64>, Best, Option<AlphaVector>)>,
}

impl<'a> Search<'a> {
    pub fn new(pomdp: Pomdp<'a>, guesses: &Guesses, limits: Limits, job: &Job) -> Result<Self> {
        let bytes = pomdp.states() as f64 * (40.0 * pomdp.actions as f64 + 500.0)
            + (24 * TRIALS * pomdp.observations) as f64;
        memory::ensure(bytes, "solving this model", "use a smaller one")?;
        let (blocks, start) = (Blocks::of(&pomdp, job)?, pomdp.first_belief());
        let support = blocks.members.iter().map(Vec::len).fold(start.len(), usize::max);
        let rounding = pomdp.rounding(support);
        let lower = LowerBound::new(&pomdp, &blocks, &guesses.blind, rounding);
        let upper = UpperBound::new(&pomdp, &blocks, &guesses.optimal, rounding);
        let mut search = Self {
            prune_at: 2 * lower.made(),
            bounds: Bounds { pomdp, blocks, lower, upper, best: Vec::new(), rounding },
            edges: Vec::new(),
            points: FxHashMap::default(),
            scratch: (0..TRIALS).map(|_| pomdp.scratch()).collect(),
            rng: random::stream(0, 0, Role::Policy),
            limits,
            rounds: 0,
            backups: 0,
            bytes: 0.0,
            room: 0.0,
        };
        let floor = search.least_gap();
        require!(
            limits.tol.is_none_or(|tol| tol >= floor),
            "cannot prove so small a tol, because rounding alone may be larger: use tol={:.0e}",
            1.5 * floor
        );
        search.point(start);
        search.step(&[(0, None)], 0.0, f64::NEG_INFINITY, job)?;
        Ok(search)
    }

    /// Narrows the gap until a limit is met. The bounds stay true if it fails.
    pub fn run(&mut self, job: &Job) -> Result<()> {
        let limits = self.limits;
        let in_first_quarter = || limits.seconds_left() >= 0.75 * limits.seconds;
        if !self.has_converged() {
            self.bounds.upper.inform(&self.bounds.pomdp, &in_first_quarter, job)?;
            self.bounds.upper.set(0, self.bounds.upper.points[0].q.clone(), &self.bounds.blocks);
        }
        while !self.has_converged() && limits.seconds_left() > 0.0 {
            self.run_trials(job)?;
            self.bounds.upper.update_corners(&self.bounds.blocks);
            if self.bounds.lower.made() >= self.prune_at {
                self.prune(job)?;
            }
        }
        Ok(())
    }

    pub fn into_plan(self) -> Plan {
        let Bounds { lower, blocks, best, .. } = &self.bounds;
        let held = self.edges[0].iter().flatten().map(|edge| edge.lower.vector);
        let policy = lower.policy(held.chain([best[0].vector]), blocks);
        let ((lower, upper), converged) = (self.interval(), self.has_converged());
        if self.bytes > 1e7 {
            // Freeing a long search takes longer than Ctrl-C may. With no thread, it is done here.
            let parts = (self.edges, self.bounds.lower, self.bounds.upper);
            drop(std::thread::Builder::new().spawn(move || drop(parts)));
        }
        Plan { lower, upper, converged, backups: self.backups, policy }
    }

    fn interval(&self) -> (f64, f64) {
        let Bounds { upper, best, rounding, .. } = &self.bounds;
        (best[0].value - rounding, greatest(&upper.points[0].q) + rounding)
    }

    /// The gap that rounding, and points that beliefs share, may leave for good.
    fn least_gap(&self) -> f64 {
        let Bounds { pomdp, rounding, .. } = &self.bounds;
        let shared = f64::from(4 << IGNORED_BITS) * f64::EPSILON * pomdp.scale();
        2.0 * (6.0 * rounding + shared) / (1.0 - pomdp.gamma)
    }

    fn has_converged(&self) -> bool {
        let (lower, upper) = self.interval();
        let default = self.least_gap().max(RELATIVE_TOLERANCE * lower.abs().min(upper.abs()));
        upper - lower <= self.limits.tol.unwrap_or(default)
    }

    fn run_trials(&mut self, job: &Job) -> Result<()> {
        let (lower, upper) = self.interval();
        let (mut allowed, pomdp) = (TARGET * (upper - lower), self.bounds.pomdp);
        let unlikely = self.unlikely(upper - lower);
        let kinds = [Kind::Interpolating, Kind::Interpolating, Kind::Optimistic, Kind::Greedy];
        let mut trials: Vec<_> = kinds.iter().cycle().take(TRIALS).map(|&k| (0, Some(k))).collect();
        self.rounds += 1;
        // Half of the time is kept for the way back.
        let (mut path, turn) = (Vec::new(), self.limits.seconds_left() / 2.0);
        while !trials.is_empty() && self.limits.seconds_left() >= turn {
            self.ensure_room()?;
            allowed /= pomdp.gamma;
            path.push(trials.iter().map(|&(point, _)| (point, None)).collect::<Vec<_>>());
            let stops = self.step(&trials, allowed, 0.0, job)?;
            trials.clear();
            for (from, kind, step) in stops {
                trials.push((self.follow(from, step, unlikely), Some(kind)));
            }
        }
        for points in path.iter().rev() {
            self.step(points, 0.0, 0.0, job)?;
        }
        Ok(())
    }

    /// The probability that a new point may leave out, which lets it serve far more beliefs.
    ///
    /// At first that may cost more than the gap, though it seldom does. It falls with the rounds,
    /// so that it cannot keep the gap open, and by powers of 8, so that points are seldom remade.
    fn unlikely(&self, gap: f64) -> f64 {
        let (pomdp, boldness) = (&self.bounds.pomdp, 1600.0 / f64::from(16 + self.rounds));
        let probability = boldness * gap * (1.0 - pomdp.gamma) / pomdp.scale();
        8f64.powf(probability.log(8.0).floor().min(-1.0))
    }

    /// Visits points while more than `until` seconds are left. A trial of some kind moves on from
    /// its point, and one of none backs it up. Returns the moves, each with where it is from.
    fn step(
        &mut self,
        trials: &[(u32, Option<Kind>)],
        allowed: f64,
        until: f64,
        job: &Job,
    ) -> Result<Vec<(u32, Kind, Move)>> {
        let mut stops: Vec<Stop> = Vec::new();
        for &(point, kind) in trials {
            let at = stops.iter().position(|stop| stop.point == point).unwrap_or_else(|| {
                let edges = take(&mut self.edges[point as usize]);
                stops.push(Stop { point, edges, ..Stop::default() });
                stops.len() - 1
            });
            let draws = [(); 2].map(|()| random::uniform(&mut self.rng));
            stops[at].trials.extend(kind.map(|kind| (kind, draws)));
        }
        let (bounds, limits) = (&self.bounds, self.limits);
        let outcome = job.for_each(stops.iter_mut().zip(&mut self.scratch), |(stop, scratch)| {
            if limits.seconds_left() <= until {
                return Ok(());
            }
            let mut visit = Visit::new(bounds, stop.point, &mut stop.edges, scratch);
            for &(kind, draws) in &stop.trials {
                stop.moves.extend(visit.choose(kind, allowed, draws).map(|step| (kind, step)));
            }
            let vector = if stop.trials.is_empty() { visit.back_up_lower() } else { None };
            stop.found = Some((visit.q, visit.best, vector));
            job.tick(u64::from(stop.trials.is_empty()))
        });
        let mut moves = Vec::new();
        for Stop { point, edges, trials, moves: own, found } in stops {
            self.edges[point as usize] = edges;
            moves.extend(own.into_iter().map(|(kind, step)| (point, kind, step)));
            if let Some((q, best, vector)) = found {
                self.record(point, q, best, vector);
                self.backups += u64::from(trials.is_empty());
            }
        }
        outcome.map(|()| moves)
    }

    fn record(&mut self, point: u32, q: Vec<f64>, mut best: Best, vector: Option<AlphaVector>) {
        let Bounds { blocks, lower, upper, best: bests, .. } = &mut self.bounds;
        if bests[point as usize].value == f64::NEG_INFINITY {
            let edges = self.edges[point as usize].iter().map(Vec::len).sum::<usize>();
            self.bytes += (2 * size_of::<Edge>() * edges) as f64;
        }
        if let Some(vector) = vector {
            let block = blocks.holding(&upper.points[point as usize].belief);
            self.bytes += 16.0 * blocks.members[block].len() as f64;
            best.vector = lower.add(vector, Some(best.vector), blocks);
        }
        bests[point as usize] = best;
        upper.set(point, q, blocks);
    }

    /// The point that a move leads to.
    fn follow(&mut self, from: u32, step: Move, unlikely: f64) -> u32 {
        let (action, edge, belief) = match step {
            Move::Point(point) => return point,
            Move::Corner(state) => return self.point(vec![(state, 1.0)]),
            Move::Along { action, edge, belief } => (action, edge, belief),
        };
        let least = unlikely * mass(&belief) / belief.len() as f64;
        let mut likely: Belief = belief.iter().copied().filter(|&(_, p)| p >= least).collect();
        let total = mass(&likely);
        likely.iter_mut().for_each(|(_, p)| *p /= total);
        let (point, rest) = (self.point(likely), &mut self.scratch[0].by_state);
        belief.iter().for_each(|&(state, p)| rest[state as usize] = p);
        let weight = self.bounds.upper.weight(point, rest, 0.0);
        belief.iter().for_each(|&(state, _)| rest[state as usize] = 0.0);
        self.edges[from as usize][action][edge].point = Some((point, weight));
        point
    }

    /// The point of a belief that sums to 1, which is added if it is new.
    fn point(&mut self, belief: Belief) -> u32 {
        let mut hasher = std::hash::DefaultHasher::new();
        for &(state, p) in &belief {
            // Rounded to the nearest, so that round numbers lie in the middle of their cells.
            (state, (p.to_bits() + (1 << (IGNORED_BITS - 1))) >> IGNORED_BITS).hash(&mut hasher);
        }
        *self.points.entry(hasher.finish()).or_insert_with(|| {
            self.bytes += 32.0 * belief.len() as f64 + 40.0 * self.bounds.pomdp.actions as f64;
            self.bounds.upper.add(belief, &self.bounds.blocks);
            self.bounds.best.push(Best::NONE);
            self.edges.push(Vec::new());
            self.edges.len() as u32 - 1
        })
    }

    /// Keeps trying only the vectors that are best at some point.
    fn prune(&mut self, job: &Job) -> Result<()> {
        let (Bounds { blocks, lower, upper, best, .. }, limits) = (&mut self.bounds, self.limits);
        job.for_each(best.chunks_mut(32).zip(upper.points.chunks(32)), |(bests, points)| {
            for (best, point) in bests.iter_mut().zip(points) {
                if blocks.is_within_one(&point.belief) && limits.seconds_left() > 0.0 {
                    lower.improve(best, &point.belief, blocks);
                }
            }
            job.tick(0)
        })?;
        let held = self.edges.iter().flatten().flatten().map(|edge| edge.lower.vector);
        let kept = lower.prune(best.iter().map(|best| best.vector), held);
        self.prune_at = lower.made() + kept.max(best.len() / 4) + 32;
        Ok(())
    }

    fn ensure_room(&mut self) -> Result<()> {
        if self.bytes > self.room {
            // Half for the search to grow by, and half for the policy that it returns.
            let more = 0.5 * self.bytes;
            memory::ensure(more, "searching on", "give a larger tol, or fewer seconds")?;
            self.room = self.bytes + more / 2.0;
        }
        Ok(())
    }
}
