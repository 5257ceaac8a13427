//! Strongly connected components, and the order that a model's graph gives its states.

use super::graph::NONE;
use super::process::Process;
use crate::job::Job;
use crate::models::Pacer;
use crate::{Result, memory};

/// The reward that marks a pair as absent, which spares a copy of the others' rows.
pub const MASKED: f64 = f64::NEG_INFINITY;
/// With fewer layers than this, values spread quickly in any order.
pub const SHALLOW: usize = 12;

/// The classes of states that reach each other. Each comes after all those that it leads to.
pub struct Condensation {
    /// By state: one member of its component, or `NONE` if it was never reached.
    pub roots: Vec<u32>,
    order: Vec<u32>,
    starts: Vec<u32>,
}

impl Condensation {
    /// Tarjan's algorithm, without recursion, on the states that the `origins` reach. A link
    /// without a `target` is not followed.
    pub fn new<'a, Link: 'a>(
        states: usize,
        origins: impl Iterator<Item = usize>,
        links: impl Fn(usize) -> &'a [Link],
        target: impl Fn(&Link) -> Option<u32>,
        job: &Job,
    ) -> Result<Self> {
        /// The `low` of a state that has its root, which is above that of any open one.
        const CLOSED: u32 = NONE - 1;
        let (mut roots, mut low) = (vec![NONE; states], vec![NONE; states]);
        let (mut order, mut starts) = (Vec::with_capacity(states), Vec::with_capacity(states + 1));
        let (mut path, mut open, mut count, mut pacer) =
            (Vec::new(), Vec::new(), 0, Pacer::new(job));
        for origin in origins {
            if low[origin] != NONE {
                continue;
            }
            let (mut state, mut read, mut found) = (origin, 0, count);
            (low[state], count) = (count, count + 1);
            'path: loop {
                let (all, mut least) = (links(state), low[state]);
                pacer.count(0)?;
                while let Some(link) = all.get(read) {
                    read += 1;
                    let Some(other) = target(link).map(|other| other as usize) else { continue };
                    if low[other] == NONE {
                        low[state] = least;
                        path.push((state as u32, found, read));
                        (state, read, found) = (other, 0, count);
                        (low[state], count) = (count, count + 1);
                        continue 'path;
                    }
                    least = least.min(low[other]);
                }
                pacer.count(all.len())?;
                if least == found {
                    starts.push(order.len() as u32);
                    order.push(state as u32);
                    (roots[state], low[state]) = (state as u32, CLOSED);
                    while let Some(member) = open.pop_if(|&mut at| low[at as usize] >= found) {
                        order.push(member);
                        (roots[member as usize], low[member as usize]) = (state as u32, CLOSED);
                    }
                } else {
                    low[state] = least;
                    open.push(state as u32);
                }
                let Some((parent, its_found, its_read)) = path.pop() else { break };
                (state, found, read) = (parent as usize, its_found, its_read);
                low[state] = low[state].min(least);
            }
        }
        starts.push(order.len() as u32);
        Ok(Self { roots, order, starts })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.starts.windows(2).map(|span| &self.order[span[0] as usize..span[1] as usize])
    }
}

/// For each state, the other states that one step can lead to, once each.
pub struct Successors {
    starts: Vec<usize>,
    next: Vec<u32>,
    /// By state: whether every pair pays exactly nothing, and surely moves to another state.
    pub is_free: Vec<bool>,
}

impl Successors {
    pub fn new(process: &Process, job: &Job) -> Result<Self> {
        let (states, mut pacer) = (process.states(), Pacer::new(job));
        let most = process.outcome_count().min(states.saturating_mul(states));
        let bytes = 8.0 * most as f64 + 60.0 * states as f64;
        memory::ensure(bytes, "this model's graph", "use a smaller one")?;
        let (mut starts, mut next) = (Vec::with_capacity(states + 1), vec![0; most + 1]);
        let (mut listed_by, mut count, rewards) = (vec![NONE; states], 0, &*process.reward);
        let mut is_free = vec![process.traits.cancelled == 0.0; states];
        for (state, is_free) in is_free.iter_mut().enumerate() {
            starts.push(count);
            listed_by[state] = state as u32;
            for pair in process.pairs(state) {
                *is_free = *is_free && rewards[pair] == 0.0 && process.ending(pair) == 0.0;
                let row = if rewards[pair] == MASKED { &[] } else { process.row(pair).0 };
                for &to in row {
                    *is_free &= to as usize != state;
                    next[count] = to;
                    let earlier = std::mem::replace(&mut listed_by[to as usize], state as u32);
                    count += usize::from(earlier != state as u32);
                }
                pacer.count(row.len())?;
            }
        }
        starts.push(count);
        Ok(Self { starts, next, is_free })
    }

    #[inline(always)]
    pub fn of(&self, state: usize) -> &[u32] {
        &self.next[self.starts[state]..self.starts[state + 1]]
    }

    pub fn condense(&self, job: &Job) -> Result<Condensation> {
        // Models tend to lead from earlier states to later ones, so this keeps the search shallow.
        let states = self.starts.len() - 1;
        Condensation::new(states, (0..states).rev(), |state| self.of(state), |&to| Some(to), job)
    }

    /// Orders `members` by the fewest steps to one of the `origins` among them, unless all are
    /// near. `places` is scratch, and is `NONE` throughout before and after.
    pub fn put_nearest_first(
        &self,
        members: &mut [u32],
        origins: &[u32],
        places: &mut [u32],
        job: &Job,
    ) -> Result<()> {
        let (size, mut pacer) = (members.len(), Pacer::new(job));
        (0..).zip(&*members).for_each(|(place, &state)| places[state as usize] = place);
        let within = |state: u32| {
            let next = self.of(state as usize).iter().map(|&to| places[to as usize]);
            next.filter(|&to| to != NONE).map(|to| to as usize)
        };
        let mut starts = vec![0; size + 2];
        for &state in &*members {
            within(state).for_each(|to| starts[to + 2] += 1);
            pacer.count(self.of(state as usize).len())?;
        }
        (2..size + 2).for_each(|place| starts[place] += starts[place - 1]);
        let mut sources = vec![0u32; starts[size + 1]];
        for (place, &state) in (0..).zip(&*members) {
            for to in within(state) {
                sources[starts[to + 1]] = place;
                starts[to + 1] += 1;
            }
            pacer.count(self.of(state as usize).len())?;
        }
        let mut queue: Vec<u32> = origins.iter().map(|&state| places[state as usize]).collect();
        members.iter().for_each(|&state| places[state as usize] = NONE);
        let mut seen = vec![false; size];
        queue.iter().for_each(|&place| seen[place as usize] = true);
        let (mut head, mut layers) = (0, 0);
        while head < queue.len() {
            for at in std::mem::replace(&mut head, queue.len())..head {
                let place = queue[at] as usize;
                for &source in &sources[starts[place]..starts[place + 1]] {
                    if !std::mem::replace(&mut seen[source as usize], true) {
                        queue.push(source);
                    }
                }
                pacer.count(starts[place + 1] - starts[place])?;
            }
            layers += 1;
        }
        if layers >= SHALLOW {
            queue.extend((0..size as u32).filter(|&place| !seen[place as usize]));
            queue.iter_mut().for_each(|place| *place = members[*place as usize]);
            members.copy_from_slice(&queue);
        }
        Ok(())
    }
}
