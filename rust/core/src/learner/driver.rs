//! Feeds an agent: encodes states, keeps the clock, and watches for divergence.

use serde::{Deserialize, Serialize};

use super::{Learner, Player};
use crate::agent::{Agent, Step};
use crate::context::Context;
use crate::env::{Ending, Env, Finite, Outcome, State};
use crate::run::{Course, play};
use crate::schedule::Clock;
use crate::value::{Point, Snapshot, Values, larger};
use crate::{Error, Result, saving};

/// No sound update errs by this many times the largest reward or starting value.
const IMPLAUSIBLE: f64 = 1e10;

#[derive(Clone)]
pub struct Driver<V: Values, A> {
    encoder: <V::Point as Point>::Encoder,
    live: Live<V::Point, A>,
}

/// The part that changes.
#[derive(Clone, Serialize, Deserialize)]
struct Live<P, A> {
    agent: A,
    cx: Context,
    here: P,
    next: P,
    /// How many states have been encoded.
    encoded: u64,
    /// The action already picked for `here`, by an agent that picks first.
    picked: Option<usize>,
    /// The size of the largest reward or starting value so far.
    scale: f64,
}

impl<V: Values, A: Agent<V>> Driver<V, A> {
    pub fn new(agent: A, encoder: <V::Point as Point>::Encoder, cx: Context, scale: f64) -> Self {
        let (here, next) = Default::default();
        Self { encoder, live: Live { agent, cx, here, next, encoded: 0, picked: None, scale } }
    }

    #[inline(always)]
    fn encode_next(&mut self, state: State) {
        let Live { agent, next, encoded, .. } = &mut self.live;
        *encoded += 1;
        next.encode(&self.encoder, state, *encoded);
        if !state.allowed.is_empty() {
            agent.stores().into_iter().for_each(|store| store.restrict(next, state.allowed));
        }
    }
}

impl<V: Values, A: Agent<V>> Player for Driver<V, A> {
    #[inline(always)]
    fn begin(&mut self, state: State) {
        self.encode_next(state);
        std::mem::swap(&mut self.live.here, &mut self.live.next);
        self.live.picked = None;
    }

    #[inline(always)]
    fn act(&mut self) -> Result<usize> {
        let Live { agent, cx, here, picked, .. } = &mut self.live;
        match picked {
            Some(action) if A::PICKS_FIRST => Ok(*action),
            _ => agent.act(here, cx),
        }
    }

    #[inline(always)]
    fn observe(&mut self, action: usize, outcome: Outcome) -> Result<f64> {
        let Outcome { reward, ending, .. } = outcome;
        let goes_on = ending != Ending::Terminated;
        if goes_on {
            self.encode_next(outcome.next);
        }
        let Live { agent, cx, here, next, picked, scale, .. } = &mut self.live;
        cx.count_visit(here.index(), action);
        let mut next_action = 0;
        if A::PICKS_FIRST && goes_on {
            next_action = agent.act(next, cx)?;
            *picked = Some(next_action);
        }
        let ends = ending != Ending::Continues;
        let step = Step {
            point: &*here,
            action,
            reward,
            next: goes_on.then_some(&*next),
            next_action,
            ends,
        };
        let error = agent.learn(step, cx)?;
        cx.clock.steps += 1;
        cx.clock.episodes += u64::from(ends);
        std::mem::swap(here, next);
        *scale = larger(*scale, reward.abs());
        if error.abs() <= IMPLAUSIBLE * *scale { Ok(error) } else { Err(Error::Diverged) }
    }
}

impl<V: Values, A: Agent<V>> Learner for Driver<V, A> {
    fn snapshot(&self) -> Snapshot {
        self.live.agent.snapshot()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(self.clone())
    }

    fn save(&self) -> Vec<u8> {
        saving::to_bytes(&self.live)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.live = saving::from_bytes(saved)?;
        Ok(())
    }

    fn play_finite(&mut self, env: &mut Finite, course: &mut Course, until: Clock) -> Result<()> {
        if V::QUICK {
            play(env, self, course, until)
        } else {
            play::<dyn Env, dyn Player>(env, self, course, until)
        }
    }
}
