//! Long-run average reward. Whatever the values, the best gain from every state lies between the
//! least and the greatest change that one backup makes.

use super::process::Process;
use super::search::{FEW_ROUNDS, PATIENCE, Search, Stage};
use super::sweep::Bellman;
use super::task::{Solution, Task};
use super::{graph, refinement};
use crate::{Error, Result};

/// The round in which a model that is still unsolved is checked for parts that do not communicate.
const CHECK: u64 = 30;
/// A guess at how many steps' rewards a relative value holds.
const STEPS: f64 = 4096.0;

pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    refuse_endings(process, task)?;
    let (first, correct) = (search(process, task)?, |p: &Process, _: &[u32], t: Task| search(p, t));
    let Some(mut refined) = refinement::refine(process, &first, STEPS, task, correct)? else {
        return Ok(first);
    };
    let (residual, rounding) = Bellman::check(process, 1.0, &mut refined, task.job)?;
    let gain = refined.gain.expect("an average solution has a gain");
    let width = (residual.high - gain).max(gain - residual.low);
    refined.bound = (width + rounding) * (1.0 + 4.0 * f64::EPSILON);
    Ok(Solution { history: first.history, ..refined })
}

fn search(process: &Process, task: Task) -> Result<Solution> {
    let settings = task.settings;
    let mut search = Search::new(process, task);
    let (mut waited, mut apart) = (0, None);
    loop {
        let residual = search.back_up()?;
        let rounding = search.rounding(&residual);
        let (gain, bound) =
            ((residual.low + residual.high) / 2.0, residual.span() / 2.0 + rounding);
        let rewards = (0..process.states()).filter_map(|s| process.chosen(s, search.choices[s]));
        let size = rewards.fold(0.0, |size, pair| process.reward[pair].abs().max(size));
        let tolerance = settings.tolerance(process, size, 3.0 * rounding);
        if bound <= tolerance || settings.is_spent(search.rounds) {
            let unfinished = bound > tolerance;
            return Ok(Solution { gain: Some(gain), unfinished, ..search.finish(bound) });
        }
        waited += u32::from(bound <= 3.0 * rounding);
        if search.rounds == CHECK {
            apart = separate_states(process, task)?;
            if apart.is_some() {
                // Their gains may yet be equal, which a few exact rounds will show.
                search.enter(Stage::Solves);
                search.accelerated_rounds = FEW_ROUNDS;
            }
        }
        if let Some((one, other)) = apart.filter(|_| search.rounds >= 2 * CHECK) {
            return Err(Error::Invalid(format!(
                "the average reward depends on where one starts: states {} and {} can each recur \
                 for ever, but do not both lead to the other; use gamma= below 1",
                task.names.state(one),
                task.names.state(other)
            )));
        }
        if waited > PATIENCE && search.rounds > 2 * CHECK {
            return Err(settings.unprovable(bound.max(3.0 * rounding)));
        }
        search.advance(&residual, (tolerance - rounding).max(rounding / 4.0))?;
    }
}

fn refuse_endings(process: &Process, task: Task) -> Result<()> {
    let ends = |&state: &usize| process.pairs(state).any(|pair| process.ending(pair) > 0.0);
    match (0..process.states()).take_while(|_| process.traits.can_end).find(ends) {
        None => Ok(()),
        Some(state) => Err(Error::Invalid(format!(
            "average=True needs a task that never ends, but an episode can end from state {}: \
             use gamma=1, or let that outcome lead back to the start",
            task.names.state(state)
        ))),
    }
}

/// Two states in different end components, unless the model is weakly communicating.
fn separate_states(process: &Process, task: Task) -> Result<Option<(usize, usize)>> {
    let components = graph::end_components(process, |_, _| true, task.job)?;
    let mut members = components.of.iter().enumerate().filter(|&(_, &of)| of != graph::NONE);
    let Some((one, first)) = members.next() else { return Ok(None) };
    Ok(members.find(|&(_, of)| of != first).map(|(other, _)| (one, other)))
}
