//! The upper bound: bounds on each action's value at some beliefs, and convexity in between.
//!
//! If a belief is a sum of points and of corners, which are states known for sure, then an action's
//! value there is at most the same sum of its values at those. Any such sum gives a bound, so a
//! good one is only looked for greedily.

use super::blocks::Blocks;
use super::model::{Belief, Pomdp, Scratch};
use crate::Result;
use crate::job::Job;
use crate::planning::sweep::lesser;

/// The most points in one sum.
pub const MAX_COMPONENTS: usize = 8;
/// A further point must add this share to what the others gain.
const LEAST_GAIN: f64 = 0.02;
/// The multiplications to spend on the fast informed bound, which the search goes on to refine.
const INFORMED_WORK: f64 = 2e9;
/// The fewest corners that one task backs up.
const SHARE: usize = 32;

/// Points with their weights. Their sum nowhere exceeds the belief, and corners make up the rest.
pub type Mixture = Vec<(u32, f64)>;

pub struct Point {
    pub belief: Belief,
    /// By action.
    pub q: Vec<f64>,
    /// By action, how far `q` lies below what the corners give.
    gains: Vec<f64>,
    /// Its place among its block's summaries. A start that spans several blocks has none.
    slot: Option<usize>,
}

/// Enough of a point to rule it out, for most beliefs, without reading it.
struct Summary {
    point: u32,
    /// Its two likeliest states, and the reciprocals of their probabilities.
    states: [u32; 2],
    reciprocals: [f64; 2],
    /// How far its value lies below what the corners' values give.
    gain: f64,
}

pub struct UpperBound {
    actions: usize,
    /// (states, actions).
    corners: Vec<f64>,
    /// The largest in each row of `corners`.
    pub corner_values: Vec<f64>,
    pub points: Vec<Point>,
    /// Each point's states, likeliest first, with the reciprocals of their probabilities.
    reciprocals: Vec<Belief>,
    /// By block.
    summaries: Vec<Vec<Summary>>,
    /// Points at corners, whose bounds `corners` has yet to take over.
    pending: Vec<u32>,
    rounding: f64,
}

impl UpperBound {
    /// `guess` is about the optimal value of each state, if states could be seen.
    pub fn new(pomdp: &Pomdp, blocks: &Blocks, guess: &[f64], rounding: f64) -> Self {
        let (states, actions) = (pomdp.states(), pomdp.actions);
        let backup = |pair| pomdp.backup(pair / actions, pair % actions, guess) + rounding;
        let mut corners: Vec<f64> = (0..states * actions).map(backup).collect();
        let shortfalls = corners.chunks(actions).zip(guess).map(|(q, guess)| greatest(q) - guess);
        let shift = shortfalls.fold(0.0, f64::max) / (1.0 - pomdp.gamma) + rounding;
        corners.iter_mut().for_each(|q| *q += shift);
        Self {
            actions,
            corner_values: corners.chunks(actions).map(greatest).collect(),
            corners,
            points: Vec::new(),
            reciprocals: Vec::new(),
            summaries: blocks.members.iter().map(|_| Vec::new()).collect(),
            pending: Vec::new(),
            rounding,
        }
    }

    /// Sweeps toward the fast informed bound, before there are points: the agent learns each state
    /// one step late.
    pub fn inform(
        &mut self,
        pomdp: &Pomdp,
        goes_on: &(impl Fn() -> bool + Sync),
        job: &Job,
    ) -> Result<()> {
        let (actions, gamma) = (self.actions, pomdp.gamma);
        let emitted = pomdp.seen.entries.len() as f64 / self.corners.len() as f64;
        let work = pomdp.transitions.entries.len() as f64 * emitted * (actions + 8) as f64;
        let share = SHARE.max(pomdp.states() / 256);
        let mut lowered = 0.0;
        for _ in 0..(INFORMED_WORK / (work + 200.0 * self.corners.len() as f64)) as usize {
            let mut backed = self.corners.clone();
            job.for_each(backed.chunks_mut(share * actions).enumerate(), |(part, backed)| {
                let (mut scratch, mut q) = (pomdp.scratch(), vec![0.0; actions]);
                for (pair, backed) in (part * share * actions..).zip(backed) {
                    let corner = [((pair / actions) as u32, 1.0)];
                    let successors = pomdp.successors(&corner, pair % actions, &mut scratch);
                    let values =
                        successors.iter().map(|next| self.value(&next.belief, &[], &mut q));
                    let value = pomdp.rewards[pair] + gamma * values.sum::<f64>();
                    *backed = backed.min(value + self.rounding);
                }
                job.tick(0)
            })?;
            let changes = self.corners.iter().zip(&backed).map(|(old, new)| old - new);
            let change = changes.fold(0.0, f64::max);
            self.corner_values = backed.chunks(actions).map(greatest).collect();
            (self.corners, lowered) = (backed, lowered + change);
            if change * gamma <= 0.01 * (1.0 - gamma) * lowered + self.rounding || !goes_on() {
                break;
            }
        }
        Ok(())
    }

    /// Writes each action's bound from the corners alone.
    fn at_corners(&self, belief: &[(u32, f64)], q: &mut [f64]) {
        q.fill(0.0);
        for &(state, p) in belief {
            let corner = &self.corners[state as usize * self.actions..][..q.len()];
            q.iter_mut().zip(corner).for_each(|(q, corner)| *q += p * corner);
        }
    }

    /// The bound that a mixture gives, but for rounding. `q` is room for a number for each action.
    pub fn value(&self, belief: &[(u32, f64)], mixture: &[(u32, f64)], q: &mut [f64]) -> f64 {
        self.at_corners(belief, q);
        for &(point, weight) in mixture {
            let gains = &self.points[point as usize].gains;
            q.iter_mut().zip(gains).for_each(|(q, gain)| *q -= weight * gain);
        }
        greatest(q)
    }

    /// The number of points in a belief's block.
    pub fn count_near(&self, belief: &[(u32, f64)], blocks: &Blocks) -> usize {
        self.summaries[blocks.holding(belief)].len()
    }

    /// A good mixture for a belief: again and again, the point that gains most on what is left.
    pub fn mixture(
        &self,
        belief: &[(u32, f64)],
        blocks: &Blocks,
        scratch: &mut Scratch,
    ) -> Mixture {
        let (rest, summaries) =
            (&mut scratch.by_state[..], &self.summaries[blocks.holding(belief)]);
        belief.iter().for_each(|&(state, p)| rest[state as usize] = p);
        // Each point with the most that it can still gain, which only ever falls.
        let most = |summary: &Summary, rest: &[f64]| {
            let weight = |i: usize| rest[summary.states[i] as usize] * summary.reciprocals[i];
            summary.gain * lesser(weight(0), weight(1))
        };
        let mut candidates: Vec<_> = summaries.iter().map(|s| (most(s, rest), s)).collect();
        let (mut mixture, mut gained) = (Mixture::new(), 0.0);
        while mixture.len() < MAX_COMPONENTS {
            let (mut best, mut chosen) = (LEAST_GAIN * gained, None);
            for (bound, summary) in candidates.iter_mut().rev() {
                if *bound <= best {
                    continue;
                }
                *bound = lesser(*bound, most(summary, rest));
                if *bound > best {
                    let weight = self.weight(summary.point, rest, best / summary.gain);
                    *bound = weight * summary.gain;
                    if weight > best / summary.gain {
                        (best, chosen) = (*bound, Some((summary.point, weight)));
                    }
                }
            }
            let Some((point, weight)) = chosen else { break };
            self.subtract(point, weight, rest);
            mixture.push((point, weight));
            gained += best;
        }
        belief.iter().for_each(|&(state, _)| rest[state as usize] = 0.0);
        mixture
    }

    /// The largest multiple of a point that fits within `rest`. If that is at most `least`, any
    /// number between the two may be given.
    #[inline(always)]
    pub fn weight(&self, point: u32, rest: &[f64], least: f64) -> f64 {
        let mut weight = f64::INFINITY;
        for some in self.reciprocals[point as usize].chunks(8) {
            let fits = |&(state, reciprocal): &(u32, f64)| rest[state as usize] * reciprocal;
            weight = some.iter().map(fits).fold(weight, lesser);
            if weight <= least {
                break;
            }
        }
        weight
    }

    pub fn subtract(&self, point: u32, weight: f64, rest: &mut [f64]) {
        for &(state, p) in &self.points[point as usize].belief {
            rest[state as usize] = (rest[state as usize] - weight * p).max(0.0);
        }
    }

    /// Adds a belief that sums to 1, with the bounds that the corners give it.
    pub fn add(&mut self, belief: Belief, blocks: &Blocks) {
        let mut q = vec![0.0; self.actions];
        self.at_corners(&belief, &mut q);
        q.iter_mut().for_each(|q| *q += self.rounding);
        let mut reciprocals: Belief = belief.iter().map(|&(s, p)| (s, 1.0 / p)).collect();
        reciprocals.sort_by(|a, b| a.1.total_cmp(&b.1));
        // Only the start can hold a probability too small to have a reciprocal.
        let is_usable = reciprocals.iter().all(|(_, reciprocal)| reciprocal.is_finite());
        let slot = (is_usable && blocks.is_within_one(&belief)).then(|| {
            let two = [reciprocals[0], *reciprocals.get(1).unwrap_or(&reciprocals[0])];
            let summaries = &mut self.summaries[blocks.holding(&belief)];
            summaries.push(Summary {
                point: self.points.len() as u32,
                states: two.map(|(state, _)| state),
                reciprocals: two.map(|(_, reciprocal)| reciprocal),
                gain: 0.0,
            });
            summaries.len() - 1
        });
        self.reciprocals.push(reciprocals);
        self.points.push(Point { belief, q, gains: vec![0.0; self.actions], slot });
    }

    /// Gives a point new bounds.
    pub fn set(&mut self, point: u32, q: Vec<f64>, blocks: &Blocks) {
        self.points[point as usize].q = q;
        self.update_gains(point, blocks);
        if self.points[point as usize].belief.len() == 1 {
            self.pending.push(point);
        }
    }

    fn update_gains(&mut self, point: u32, blocks: &Blocks) {
        let mut gains = std::mem::take(&mut self.points[point as usize].gains);
        self.at_corners(&self.points[point as usize].belief, &mut gains);
        let point = &mut self.points[point as usize];
        gains.iter_mut().zip(&point.q).for_each(|(gain, q)| *gain = (*gain - q).max(0.0));
        point.gains = gains;
        if let Some(slot) = point.slot {
            let plain = point.belief.iter().map(|&(s, p)| p * self.corner_values[s as usize]);
            let gain = plain.sum::<f64>() - greatest(&point.q);
            self.summaries[blocks.holding(&point.belief)][slot].gain = gain.max(0.0);
        }
    }

    /// Lets the corners take over the bounds of the points that lie at them.
    pub fn update_corners(&mut self, blocks: &Blocks) {
        let mut changed = Vec::new();
        for point in self.pending.drain(..).map(|point| &self.points[point as usize]) {
            let state = point.belief[0].0 as usize;
            let corner = &mut self.corners[state * self.actions..][..self.actions];
            if corner.iter().zip(&point.q).any(|(corner, q)| q < corner) {
                corner.iter_mut().zip(&point.q).for_each(|(corner, q)| *corner = corner.min(*q));
                self.corner_values[state] = greatest(corner);
                changed.push(blocks.block[state] as usize);
            }
        }
        changed.sort_unstable();
        changed.dedup();
        for block in changed {
            for slot in 0..self.summaries[block].len() {
                self.update_gains(self.summaries[block][slot].point, blocks);
            }
        }
    }
}

pub fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
