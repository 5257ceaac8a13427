//! Reachability and end components, which depend only on which transitions are possible.

use super::components::Condensation;
use super::process::Process;
use crate::job::Job;
use crate::models::Pacer;
use crate::{Result, memory, require};

pub const NONE: u32 = u32::MAX;

/// For each state, the pairs that can lead to it, each with the state that it belongs to.
struct Sources {
    starts: Vec<usize>,
    links: Vec<(u32, u32)>,
}

impl Sources {
    fn new(process: &Process, usable: &[bool], job: &Job) -> Result<Self> {
        let states = process.states();
        require!(usable.len() < NONE as usize, "this model has too many pairs");
        let each_link = |visit: &mut dyn FnMut(usize, (u32, u32))| {
            let mut pacer = Pacer::new(job);
            let pairs = (0..states).flat_map(|s| process.pairs(s).map(move |pair| (s, pair)));
            pairs.filter(|&(_, pair)| usable[pair]).try_for_each(|(state, pair)| {
                let next = process.row(pair).0;
                next.iter().for_each(|&to| visit(to as usize, (state as u32, pair as u32)));
                pacer.count(next.len())
            })
        };
        let mut starts = vec![0; states + 2];
        each_link(&mut |to, _| starts[to + 2] += 1)?;
        (2..states + 2).for_each(|state| starts[state] += starts[state - 1]);
        memory::ensure(8.0 * starts[states + 1] as f64, "this model's graph", "use a smaller one")?;
        let mut links = vec![(0, 0); starts[states + 1]];
        each_link(&mut |to, link| {
            links[starts[to + 1]] = link;
            starts[to + 1] += 1;
        })?;
        Ok(Self { starts, links })
    }

    fn of(&self, state: usize) -> &[(u32, u32)] {
        &self.links[self.starts[state]..self.starts[state + 1]]
    }
}

/// A flag for each pair, from its state and itself.
pub fn flags(process: &Process, flag: impl Fn(usize, usize) -> bool) -> Vec<bool> {
    let mut flags = vec![false; process.reward.len()];
    for state in 0..process.states() {
        process.pairs(state).for_each(|pair| flags[pair] = flag(state, pair));
    }
    flags
}

/// The fewest `usable` pairs by which each state can reach an ending or a goal, or `NONE`.
pub fn distances(
    process: &Process,
    usable: &[bool],
    is_goal: impl Fn(usize) -> bool,
    job: &Job,
) -> Result<Vec<u32>> {
    let (sources, mut pacer) = (Sources::new(process, usable, job)?, Pacer::new(job));
    let mut distances = vec![NONE; process.states()];
    let mut queue: Vec<usize> = (0..process.states()).filter(|&state| is_goal(state)).collect();
    queue.iter().for_each(|&goal| distances[goal] = 0);
    for (state, distance) in distances.iter_mut().enumerate() {
        let ends = |pair| usable[pair] && process.ending(pair) > 0.0;
        if *distance == NONE && process.pairs(state).any(ends) {
            *distance = 1;
            queue.push(state);
        }
    }
    let mut head = 0;
    while let Some(&state) = queue.get(head) {
        head += 1;
        for &(source, _) in sources.of(state) {
            if distances[source as usize] == NONE {
                distances[source as usize] = distances[state] + 1;
                queue.push(source as usize);
            }
        }
        pacer.count(sources.of(state).len())?;
    }
    Ok(distances)
}

/// The fewest steps in which these choices can end from each state, or `NONE`.
pub fn distances_under(process: &Process, choices: &[u32], job: &Job) -> Result<Vec<u32>> {
    let chosen = flags(process, |state, pair| process.chosen(state, choices[state]) == Some(pair));
    distances(process, &chosen, |state| process.pairs(state).is_empty(), job)
}

/// The choice of a state that is likeliest to shorten its distance.
pub fn approach(process: &Process, usable: &[bool], distances: &[u32], state: usize) -> u32 {
    let (pairs, mut best) = (process.pairs(state), (-1.0, 0));
    for (choice, pair) in pairs.enumerate().filter(|&(_, pair)| usable[pair]) {
        let (next, probability) = process.row(pair);
        let nearer = next
            .iter()
            .zip(probability)
            .filter(|(to, _)| distances[**to as usize] < distances[state]);
        let probability = nearer.fold(process.ending(pair), |sum, (_, p)| sum + p);
        if probability > best.0 {
            best = (probability, choice as u32);
        }
    }
    best.1
}

/// Choices that head for an ending where one can be reached, and whether that is everywhere.
pub fn toward_end(process: &Process, job: &Job) -> Result<(Vec<u32>, bool)> {
    let every = vec![true; process.reward.len()];
    let distances = distances(process, &every, |state| process.pairs(state).is_empty(), job)?;
    let choices = (0..process.states()).map(|state| approach(process, &every, &distances, state));
    Ok((choices.collect(), !distances.contains(&NONE)))
}

/// The pairs after which some policy surely ends, given the end components of all the pairs.
///
/// A component, or a state outside them, is a dead end once all its ways out risk another.
pub fn safe_pairs(process: &Process, components: &Components, job: &Job) -> Result<Vec<bool>> {
    let (home, inside) = (|state| components.home(state), &components.inside);
    let mut safe = vec![true; inside.len()];
    let (sources, mut pacer) = (Sources::new(process, &safe, job)?, Pacer::new(job));
    let mut members: Vec<usize> = (0..process.states()).collect();
    members.sort_unstable_by_key(|&state| home(state));
    let mut exits = vec![0; members.len()];
    for &state in &members {
        exits[home(state)] += process.pairs(state).filter(|&pair| !inside[pair]).count();
    }
    let is_closed = |&state: &usize| components.of[state] == state as u32 && exits[state] == 0;
    let mut dead: Vec<usize> = (0..members.len()).filter(is_closed).collect();
    while let Some(lost) = dead.pop() {
        let first = members.partition_point(|&state| home(state) < lost);
        for &member in members[first..].iter().take_while(|&&state| home(state) == lost) {
            for &(source, pair) in sources.of(member) {
                if std::mem::take(&mut safe[pair as usize]) && !inside[pair as usize] {
                    let source = home(source as usize);
                    exits[source] -= 1;
                    dead.extend((exits[source] == 0).then_some(source));
                }
            }
            pacer.count(sources.of(member).len())?;
        }
    }
    Ok(safe)
}

/// Those of the `usable` pairs that never force a later step to be one of the others.
pub fn sustainable(process: &Process, mut usable: Vec<bool>, job: &Job) -> Result<Vec<bool>> {
    let (sources, mut pacer) = (Sources::new(process, &usable, job)?, Pacer::new(job));
    let count = |state| process.pairs(state).filter(|&pair| usable[pair]).count();
    let mut left: Vec<usize> = (0..process.states()).map(count).collect();
    let mut stuck: Vec<usize> = (0..left.len()).filter(|&state| left[state] == 0).collect();
    while let Some(state) = stuck.pop() {
        for &(source, pair) in sources.of(state) {
            if std::mem::take(&mut usable[pair as usize]) {
                left[source as usize] -= 1;
                stuck.extend((left[source as usize] == 0).then_some(source as usize));
            }
        }
        pacer.count(sources.of(state).len())?;
    }
    Ok(usable)
}

/// The largest sets of states in which some policy can stay for ever, and visit them all.
pub struct Components {
    /// By state: one member that stands for its component, or `NONE`.
    pub of: Vec<u32>,
    /// By pair: whether it belongs to a component, and so never leaves it.
    pub inside: Vec<bool>,
}

impl Components {
    pub fn are_several(&self) -> bool {
        let mut members = self.of.iter().filter(|&&of| of != NONE);
        members.next().is_some_and(|first| members.any(|of| of != first))
    }

    /// The state that stands for this one's component, or itself if it is in none.
    pub fn home(&self, state: usize) -> usize {
        if self.of[state] == NONE { state } else { self.of[state] as usize }
    }
}

/// The end components that use only the pairs for which `usable(state, pair)` holds.
pub fn end_components(
    process: &Process,
    usable: impl Fn(usize, usize) -> bool,
    job: &Job,
) -> Result<Components> {
    let states = process.states();
    let mut inside = flags(process, |s, pair| usable(s, pair) && process.ending(pair) == 0.0);
    if !inside.contains(&true) {
        return Ok(Components { of: vec![NONE; states], inside });
    }
    let (sources, mut pacer) = (Sources::new(process, &inside, job)?, Pacer::new(job));
    let moves = |state: usize, pair| process.row(pair).0.iter().any(|&to| to as usize != state);
    let mut exits: Vec<usize> = (0..states)
        .map(|state| process.pairs(state).filter(|&p| inside[p] && moves(state, p)).count())
        .collect();
    let mut stuck: Vec<usize> = (0..states).filter(|&state| exits[state] == 0).collect();
    loop {
        // A state left without pairs is in no component. Dropping pairs into it now keeps a long
        // chain from costing a pass for each state.
        while let Some(state) = stuck.pop() {
            for &(source, pair) in sources.of(state) {
                let source = source as usize;
                if source != state && std::mem::take(&mut inside[pair as usize]) {
                    exits[source] -= 1;
                    stuck.extend((exits[source] == 0).then_some(source));
                }
            }
            pacer.count(sources.of(state).len())?;
        }
        let target = |&(source, pair): &(u32, u32)| inside[pair as usize].then_some(source);
        let mut of =
            Condensation::new(states, 0..states, |state| sources.of(state), target, job)?.roots;
        let mut settled = true;
        for state in 0..states {
            for pair in process.pairs(state) {
                let next = process.row(pair).0;
                if inside[pair] && next.iter().any(|&to| of[to as usize] != of[state]) {
                    (inside[pair], settled) = (false, false);
                    exits[state] -= 1;
                    stuck.extend((exits[state] == 0).then_some(state));
                }
                pacer.count(next.len())?;
            }
        }
        if settled {
            let outside = (0..states).filter(|&s| !process.pairs(s).any(|pair| inside[pair]));
            outside.for_each(|state| of[state] = NONE);
            return Ok(Components { of, inside });
        }
    }
}

/// For each state of a chain in compressed rows, one member of its class of states that reach each
/// other, or `NONE` if the `start` never leads there.
pub fn classes(starts: &[i64], next: &[u32], start: &[f64], job: &Job) -> Result<Vec<u32>> {
    require!(starts.len() == start.len() + 1, "the matrix is not well formed");
    let origins = (0..start.len()).filter(|&state| start[state] > 0.0);
    let row = |state: usize| &next[starts[state] as usize..starts[state + 1] as usize];
    Ok(Condensation::new(start.len(), origins, row, |&to| Some(to), job)?.roots)
}
