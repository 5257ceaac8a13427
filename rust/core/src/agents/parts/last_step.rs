//! Telling a user's rule that its episode was left.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::agents::{Agent, Step};
use crate::context::Context;
use crate::custom::Cells;
use crate::random::Rng;
use crate::schedules::Clock;
use crate::values::Values;

/// A step, with what the rule held before it. A rule hears of an episode's end only through its
/// steps, so where a user's loop leaves one, its last step is undone and made again as truncated.
#[derive(Clone, Serialize, Deserialize)]
pub struct LastStep<P, T> {
    pub point: P,
    pub before: T,
    action: usize,
    reward: f64,
    next_action: usize,
    rng: Rng,
    clock: Clock,
}

impl<P, T> LastStep<P, T> {
    /// There is none if the episode ends here, or the rule would do the same either way.
    #[inline(always)]
    pub fn of<V: Values>(
        step: &Step<V::Point>,
        cx: &Context<V>,
        before: impl FnOnce() -> (P, T),
    ) -> Option<Box<Self>> {
        (cx.hooks.keeps_last_step && !step.ends).then(|| {
            let &Step { action, reward, next_action, .. } = step;
            let ((point, before), rng, clock) = (before(), cx.learning_rng.clone(), cx.clock);
            Box::new(Self { point, before, action, reward, next_action, rng, clock })
        })
    }

    /// Has `learn` take the step again, once `before` has been put back.
    pub fn truncate<V: Values>(
        &self,
        (point, next): (&V::Point, &V::Point),
        cx: &mut Context<V>,
        learn: impl FnOnce(Step<V::Point>, &mut Context<V>) -> Result<f64>,
    ) -> Result<()> {
        let &Self { action, reward, next_action, .. } = self;
        let next = Some(next);
        let step =
            Step { point, action, reward, next, next_action, ends: true, needs_error: false };
        let now = std::mem::replace(&mut cx.clock, self.clock);
        cx.learning_rng = self.rng.clone();
        let learned = learn(step, cx);
        cx.clock = now;
        learned.map(drop)
    }
}

/// Ends the episode that a training run has left `under_way`, where no step was kept to undo.
///
/// Two copies of the rule take a step that stays at `point`: one goes on, and one is truncated. What
/// the truncation changes in the memory, which starts at `first`, is taken over. The values
/// stay as they are.
#[cold]
pub fn cut_short<V: Values, A: Agent<V>>(
    rule: &mut A,
    under_way: bool,
    (cells, first): (fn(&A) -> &Cells, usize),
    point: &V::Point,
    cx: &Context<V>,
) -> Result<()> {
    if !(under_way && cx.hooks.hears_of_leaving) {
        return Ok(());
    }
    let memory_after = |ends: bool| {
        let (mut copy, mut cx, next) = (rule.clone(), cx.clone(), Some(point));
        cx.hooks.keeps_last_step = false;
        let action = copy.choice(point).1.argmax.best.first as usize;
        let (reward, next_action) = (0.0, action);
        let step = Step { point, action, reward, next, next_action, ends, needs_error: false };
        copy.learn(step, &mut cx).map(|_| cells(&copy).tail(first))
    };
    let outcomes = memory_after(false)?.into_iter().zip(memory_after(true)?);
    for (slot, (continued, truncated)) in (first..).zip(outcomes) {
        if truncated.to_bits() != continued.to_bits() {
            cells(rule).set(slot, truncated);
        }
    }
    Ok(())
}
