//! An episodic model as a task that never ends.

use super::process::{Process, ProcessBuilder};
use super::shared::{Shared, afterstates};
use crate::Result;
use crate::job::Job;
use crate::models::{Model, Pacer};

/// Every ending leads to the start. States that no policy reaches are left without pairs.
pub fn process(model: &Model, reached: &[bool], job: &Job) -> Result<Process<'static>> {
    let Some(shocks) = &model.shocks else {
        return restarted(&Process::of(model), model, reached, job);
    };
    let (mut first_pair, mut rewards) = (vec![0], Vec::new());
    for (state, &reached) in reached.iter().enumerate() {
        rewards.extend(if reached { &model.expected_rewards()[model.pairs(state)] } else { &[] });
        first_pair.push(rewards.len());
    }
    let shared = Shared::of_model(shocks, &first_pair);
    let source = Process::sharing(shared, first_pair, rewards, model.traits);
    if !model.traits.can_end {
        return Ok(source);
    }
    let mut plain = afterstates::plain(&source, job)?;
    if plain.states() > model.states() {
        afterstates::double_rewards(&mut plain);
    }
    restarted(&plain, model, &vec![true; plain.states()], job)
}

fn restarted(
    source: &Process,
    model: &Model,
    reached: &[bool],
    job: &Job,
) -> Result<Process<'static>> {
    let start: Vec<_> =
        (0..).zip(model.start()).filter(|&(_, &probability)| probability > 0.0).collect();
    let endings = (0..source.reward.len()).filter(|&pair| source.ending(pair) > 0.0).count();
    let size = endings.saturating_mul(start.len()).saturating_add(source.outcome_count());
    let (mut builder, mut pacer) = (ProcessBuilder::new(source, size)?, Pacer::new(job));
    for (state, &reached) in reached.iter().enumerate() {
        for pair in source.pairs(state).filter(|_| reached) {
            let ((next, probability), ending) = (source.row(pair), source.ending(pair));
            builder.row.extend(next.iter().copied().zip(probability.iter().copied()));
            if ending > 0.0 {
                builder
                    .row
                    .extend(start.iter().map(|&(to, probability)| (to, ending * probability)));
            }
            pacer.count(builder.row.len())?;
            builder.end_pair(source.reward[pair], 0.0);
        }
        builder.end_state();
    }
    let mut process = builder.finish();
    if endings > 0 {
        process.traits.longest += source.traits.longest + start.len() + 1;
    }
    Ok(process)
}
