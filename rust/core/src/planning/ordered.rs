//! Solving strongly connected components in order, each given the values of those it leads to.
//!
//! A state that is a component by itself takes one backup. Any other component becomes a process
//! of its own. An error in the values that a component leads to moves its own by no more than that,
//! so the bounds add up along a path.

use super::components::{Condensation, MASKED, SHALLOW, Successors};
use super::graph::NONE;
use super::part::{LARGE, Part};
use super::process::Process;
use super::sweep::greater;
use super::task::{Settings, Solution, Task};
use crate::job::Job;
use crate::models::Pacer;
use crate::{Result, require};

/// Covers whatever underflows in a sum.
const UNDERFLOW: f64 = 1e-300;

pub struct Ordered<'a> {
    process: &'a Process<'a>,
    successors: Successors,
    components: Condensation,
}

/// A component of one state, or a run of components that is solved as one part.
enum Step {
    Alone(usize),
    Together(Vec<u32>),
}

impl<'a> Ordered<'a> {
    /// The process may have masked pairs. A state that has no others is worth 0.
    pub fn new(process: &'a Process<'a>, job: &Job) -> Result<Self> {
        let successors = Successors::new(process, job)?;
        Ok(Self { process, components: successors.condense(job)?, successors })
    }

    /// The same order for the same transitions with some pairs masked, unless a new one may be
    /// much finer.
    pub fn over<'b>(self, process: &'b Process<'b>) -> Option<Ordered<'b>> {
        let Self { mut successors, components, .. } = self;
        successors.is_free.fill(false);
        let largest = components.iter().map(<[_]>::len).max();
        (largest < Some(process.states() / 16)).then_some(Ordered {
            process,
            successors,
            components,
        })
    }

    /// Whether there is nothing to split, and no use in renumbering.
    pub fn is_pointless(&self) -> bool {
        let mut live = self.components.iter().filter(|members| self.is_live(members[0] as usize));
        let (first, None) = (live.next().unwrap_or_default(), live.next()) else { return false };
        // With exits all over, no state is likely to be far from one.
        let exits = first.iter().filter(|&&state| self.is_exit(state as usize));
        first.len() < LARGE || SHALLOW * exits.count() > first.len()
    }

    /// By state: whether it lies in a component that has no way out. `None` if such a one pays.
    pub fn ends(&self) -> Option<Vec<bool>> {
        let (process, mut ends) = (self.process, vec![false; self.process.states()]);
        for members in self.components.iter() {
            if !members.iter().any(|&state| self.is_exit(state as usize)) {
                for state in members.iter().map(|&state| state as usize) {
                    ends[state] = true;
                    if process.reward[process.pairs(state)].iter().any(|&reward| reward != 0.0) {
                        return None;
                    }
                }
            }
        }
        Some(ends)
    }

    /// The bound holds if that of `solve_part` does. At γ = 1 every state must be able to end.
    pub fn solve(
        &self,
        task: Task,
        solve_part: impl Fn(&Process, Task) -> Result<Solution>,
    ) -> Result<Solution> {
        let mut whole = Solution::zeros(self.process.states());
        let outcome = self.fill(&mut whole, task, solve_part);
        if let (Err(_), Some(init)) = (&outcome, task.init) {
            for (state, value) in whole.values.iter_mut().enumerate() {
                // The components that were not reached are still at 0.
                if *value == 0.0 && self.is_live(state) {
                    *value = init[state];
                }
            }
        }
        task.keep_unless(outcome, whole)
    }

    fn fill(
        &self,
        whole: &mut Solution,
        task: Task,
        solve_part: impl Fn(&Process, Task) -> Result<Solution>,
    ) -> Result<()> {
        let (process, states, gamma) = (self.process, self.process.states(), task.settings.gamma);
        let mut errors = vec![0.0; states];
        let (mut places, mut pacer) = (Vec::new(), Pacer::new(task.job));
        let parts = || self.steps().filter(|step| matches!(step, Step::Together(_))).count();
        let share = task.settings.tol.map_or(1.0, |_| 0.5 / parts().max(1) as f64);
        for step in self.steps() {
            let mut members = match step {
                Step::Alone(state) if gamma == 1.0 && self.inherit(state, whole, &mut errors) => {
                    pacer.count(self.successors.of(state).len())?;
                    continue;
                }
                Step::Alone(state) => {
                    self.settle(state, task.settings, whole, &mut errors)?;
                    pacer.count(process.pairs(state).len() * process.traits.longest)?;
                    continue;
                }
                Step::Together(members) if members.is_empty() => continue,
                Step::Together(members) => members,
            };
            places.resize(states, NONE);
            if members.len() >= LARGE {
                self.arrange(&mut members, &mut places, task.job)?;
            }
            // The members' own values and errors are still 0.
            let (mut size, mut inherited) = (0.0, 0.0);
            for &to in members.iter().flat_map(|&state| self.successors.of(state as usize)) {
                size = greater(whole.values[to as usize].abs(), size);
                inherited = greater(errors[to as usize], inherited);
            }
            let outside = |state: usize| gamma * whole.values[state];
            let part = Part::new(process, members, outside, &mut places, task.job)?;
            let init = task.init.map(|init| part.lower(init));
            let solve = |task: Task| {
                let settings = Settings { keeps_unfinished: false, ..task.settings };
                solve_part(&part.process, Task { settings, init: init.as_deref(), ..task })
            };
            let (solved, kept) = task.with_kept(|task| task.within_share(share, solve));
            if let Some(kept) = kept {
                part.lift(&kept, whole);
                whole.iterations = whole.iterations.max(kept.iterations);
            }
            let solved = solved?;
            part.lift(&solved, whole);
            let error = inherited + process.rounding(size, size) + solved.bound;
            part.members().for_each(|state| errors[state] = error * (1.0 + 4.0 * f64::EPSILON));
            whole.iterations = whole.iterations.max(solved.iterations);
        }
        whole.bound = errors.into_iter().fold(0.0, greater) + f64::MIN_POSITIVE;
        whole.iterations = whole.iterations.max(1);
        Ok(())
    }

    /// Small components are gathered, with whatever lies between them, to share a search's overhead.
    fn steps(&self) -> impl Iterator<Item = Step> {
        let mut rest = self.components.iter();
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let mut members = match rest.next()? {
                    &[state] => return Some(Step::Alone(state as usize)),
                    members => members.to_vec(),
                };
                let (mut ahead, mut kept) = (rest.clone(), members.len());
                while let Some(more) =
                    ahead.next().filter(|more| members.len() + more.len() < LARGE)
                {
                    members.extend(more);
                    if more.len() > 1 {
                        (rest, kept) = (ahead.clone(), members.len());
                    }
                }
                members.truncate(kept);
                members.retain(|&state| self.is_live(state as usize));
                Some(Step::Together(members))
            },
        )
    }

    /// Puts one component in the order in which values spread: from its exits, or its best reward.
    fn arrange(&self, members: &mut [u32], places: &mut [u32], job: &Job) -> Result<()> {
        members.sort_unstable();
        let mut origins: Vec<u32> =
            members.iter().copied().filter(|&state| self.is_exit(state as usize)).collect();
        if origins.is_empty() {
            let rewards = |state: u32| &self.process.reward[self.process.pairs(state as usize)];
            let best = |state: u32| rewards(state).iter().copied().fold(MASKED, greater);
            origins.extend(members.iter().max_by(|&&a, &&b| best(a).total_cmp(&best(b))));
        }
        self.successors.put_nearest_first(members, &origins, places, job)
    }

    fn pairs(&self, state: usize) -> impl Iterator<Item = usize> {
        self.process.pairs(state).filter(|&pair| self.process.reward[pair] != MASKED)
    }

    fn is_live(&self, state: usize) -> bool {
        self.pairs(state).next().is_some()
    }

    /// Whether one step can end, or leave the state's component.
    fn is_exit(&self, state: usize) -> bool {
        let roots = &self.components.roots;
        self.successors.of(state).iter().any(|&to| roots[to as usize] != roots[state])
            || self.pairs(state).any(|pair| self.process.ending(pair) > 0.0)
    }

    /// Gives a state that only moves on for free the value of its successors, if they share one.
    /// That is so of most states where the value is a chance.
    #[inline(always)]
    fn inherit(&self, state: usize, whole: &mut Solution, errors: &mut [f64]) -> bool {
        let (true, [first, others @ ..]) =
            (self.successors.is_free[state], self.successors.of(state))
        else {
            return false;
        };
        let (value, mut error) = (whole.values[*first as usize], errors[*first as usize]);
        for &to in others {
            if whole.values[to as usize] != value {
                return false;
            }
            error = greater(errors[to as usize], error);
        }
        (whole.values[state], errors[state]) = (value, error);
        true
    }

    /// Backs up a state whose only loop is to itself, and bounds the error of its value.
    #[inline(always)]
    fn settle(
        &self,
        state: usize,
        settings: Settings,
        Solution { values, choices, .. }: &mut Solution,
        errors: &mut [f64],
    ) -> Result<()> {
        let (process, gamma) = (self.process, settings.gamma);
        // As in `Process::rounding`, with the sum that is divided by counted as well.
        let share =
            f64::EPSILON * (4 * process.traits.longest + 2 * process.reward_terms + 8) as f64;
        let cancelled = 2.0 * f64::EPSILON * process.reward_terms as f64 * process.traits.cancelled;
        let (mut best, mut best_error, mut highest) = (MASKED, 0.0, MASKED);
        let first = process.pairs(state).start;
        for pair in self.pairs(state) {
            let ((next, probability), reward) = (process.row(pair), process.reward[pair]);
            let (mut stay, mut leaves) = (0.0, 0.0);
            let (mut later, mut size, mut error) = (0.0, reward.abs(), 0.0);
            for (&to, &p) in next.iter().zip(probability) {
                if to as usize == state {
                    stay += p;
                } else {
                    let term = p * values[to as usize];
                    (leaves, later, size) = (leaves + p, later + term, size + term.abs());
                    error += p * errors[to as usize];
                }
            }
            // 1 − γ · stay, without the subtraction that would lose a small chance of leaving.
            leaves += process.ending(pair) + (1.0 - gamma) * stay;
            if leaves == 0.0 {
                require!(reward <= 0.0, "a loop gains");
                if !settings.may_stay() {
                    continue;
                }
                leaves = 1.0;
            }
            let over_leaves = |x: f64| if leaves == 1.0 { x } else { x / leaves };
            let value = over_leaves(reward + gamma * later);
            let lost = if stay > 0.0 && size > 0.0 { cancelled + UNDERFLOW } else { cancelled };
            let error = over_leaves(error + share * (size + error) + lost);
            highest = greater(value + error, highest);
            if value > best {
                (best, best_error, choices[state]) = (value, error, (pair - first) as u32);
            }
        }
        if highest != MASKED {
            require!(highest.is_finite(), "a value overflows");
            // Adding an error to its value may have rounded it away.
            let above = highest - best + 2.0 * f64::EPSILON * best.abs();
            (values[state], errors[state]) = (best, greater(above, best_error));
        }
        Ok(())
    }
}
