//! The loop compiled together with a count bonus, and with the learner of the task's own values.

use std::mem::take;

use super::{Learner, PlainQLearner};
use crate::Result;
use crate::agents::QLearning;
use crate::bonus::Counter;
use crate::envs::{Ending, Finite, Outcome, State};
use crate::play::{LoopState, Player, play_inline};
use crate::schedules::Clock;
use crate::values::larger;

/// Learns the task's own values from the steps of the exploring learner.
pub trait TaskLearner {
    fn start_at(&mut self, state: State);

    fn learn(&mut self, state: usize, action: usize, outcome: &Outcome) -> Result<()>;
}

impl TaskLearner for &mut (dyn Learner + '_) {
    fn start_at(&mut self, state: State) {
        self.begin(state);
    }

    fn learn(&mut self, _: usize, action: usize, outcome: &Outcome) -> Result<()> {
        self.follow(action)?;
        self.observe(action, outcome)
    }
}

/// Q-learning on bare rows. Nothing picks from them, so keeping their best actions would not pay.
struct BareRows<'a, const ACTIONS: usize> {
    rows: &'a mut [[f64; ACTIONS]],
    alpha: f64,
    gamma: f64,
}

impl<const ACTIONS: usize> TaskLearner for BareRows<'_, ACTIONS> {
    #[inline(always)]
    fn start_at(&mut self, _: State) {}

    #[inline(always)]
    fn learn(&mut self, state: usize, action: usize, outcome: &Outcome) -> Result<()> {
        let mut target = outcome.reward;
        if outcome.ending != Ending::Terminated {
            let row = &self.rows[outcome.next.index];
            target += self.gamma * row[1..].iter().copied().fold(row[0], larger);
        }
        let value = &mut self.rows[state][action];
        *value += self.alpha * (target - *value);
        Ok(())
    }
}

impl Counter {
    /// Plays with both learners compiled into the loop, if there are few actions and no masks. The
    /// task's table is then left in need of `refresh`.
    pub fn play_plain(
        &mut self,
        (player, task): (&mut PlainQLearner, &mut PlainQLearner),
        env: &mut Finite,
        loop_state: &mut LoopState,
        until: Clock,
    ) -> Option<Result<()>> {
        let QLearning { settings, q } = task.agent();
        let (alpha, gamma) = (settings.alpha.start(), settings.gamma);
        let (values, actions) = q.unmasked_values()?;
        macro_rules! play_by_length {
            ($($length:literal)+) => {
                match actions {
                    $($length => {
                        let rows = values.as_chunks_mut::<$length>().0;
                        self.play(player, BareRows { rows, alpha, gamma }, env, loop_state, until)
                    })+
                    _ => return None,
                }
            };
        }
        let played = play_by_length!(2 3 4 5 6);
        task.skip_to(self.count.here, player.clock());
        Some(played)
    }

    #[inline(never)]
    pub fn play<P: Player + ?Sized>(
        &mut self,
        player: &mut P,
        task: impl TaskLearner,
        env: &mut Finite,
        loop_state: &mut LoopState,
        until: Clock,
    ) -> Result<()> {
        // A local counter can stay in registers.
        let mut counting = Counting { counter: take(self), player, task };
        let played = play_inline(env, &mut counting, loop_state, until);
        *self = counting.counter;
        played
    }
}

struct Counting<'a, P: ?Sized, T> {
    counter: Counter,
    player: &'a mut P,
    task: T,
}

impl<P: Player + ?Sized, T: TaskLearner> Player for Counting<'_, P, T> {
    #[inline(always)]
    fn begin(&mut self, state: State) {
        self.counter.count.begin(state.index);
        self.player.begin(state);
        self.task.start_at(state);
    }

    #[inline(always)]
    fn act(&mut self) -> Result<usize> {
        self.player.act()
    }

    #[inline(always)]
    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        let Counter { beta, count, visits, paid } = &mut self.counter;
        visits[count.here] += 1;
        self.task.learn(count.here, action, &outcome)?;
        let next = (outcome.ending != Ending::Terminated).then_some(outcome.next.index);
        let bonus = *beta * count.pay(action, next);
        *paid += bonus;
        self.player.observe(action, &Outcome { reward: outcome.reward + bonus, ..outcome })
    }
}
