//! Telling a user's rule that its episode was left.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::agents::Step;
use crate::context::Context;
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
        (cx.hooks.hears_of_leaving && !step.ends).then(|| {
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
