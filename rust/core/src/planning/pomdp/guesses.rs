//! Values of the same model with its state in view, from which the first bounds are made.

use crate::Result;
use crate::models::Model;
use crate::planning::{TabularPolicy, Task, evaluate, solve};

/// They are not trusted: poor ones only make the first bounds wider.
pub struct Guesses {
    pub(super) optimal: Vec<f64>,
    /// Those of repeating each action for ever, as (actions, states).
    pub(super) blind: Vec<f64>,
}

impl Guesses {
    pub fn of(observed: &Model, task: Task) -> Result<Self> {
        let mut blind = Vec::new();
        for action in 0..observed.actions() as u32 {
            let actions = vec![action; observed.states()];
            blind.extend(evaluate(observed, TabularPolicy::Actions(&actions), task)?.values);
            // A solve that is stopped still returns values.
            task.job.tick(0)?;
        }
        Ok(Self { optimal: solve(observed, task)?.values, blind })
    }
}
