//! Feeds an agent: encodes states, keeps the clock, and watches for divergence.

use std::any::{Any, TypeId};
use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Grouper, Learner};
use crate::agents::{Agent, QLearning, Step};
use crate::context::Context;
use crate::divergence::{SUSPICIOUS, check_error};
use crate::envs::{Ending, Env, Finite, Outcome, State, WIDTH};
use crate::files::{Part, Source};
use crate::group::{Group, Kind, Lane};
use crate::play::{LoopState, Player, play};
use crate::policies::Policy;
use crate::schedules::Clock;
use crate::values::{Point, Row, Snapshot, Table, Values};
use crate::{Result, files, rare};

#[derive(Clone)]
pub struct Driver<V: Values, A> {
    encoder: <V::Point as Point>::Encoder,
    live: Live<V, A>,
}

/// The part that changes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "A: Part")]
struct Live<V: Values, A> {
    agent: A,
    cx: Context<V>,
    here: V::Point,
    next: V::Point,
    /// The action already picked for `here`, by an agent that picks first.
    picked: Option<usize>,
    /// The size past which an error is suspicious.
    alarm: f64,
    /// Whether any state has masked an action. A table keeps track of that itself.
    #[serde(default)]
    masked: bool,
}

impl<V: Values, A: Agent<V>> Driver<V, A> {
    pub fn new(
        agent: A,
        encoder: <V::Point as Point>::Encoder,
        cx: Context<V>,
        scale: f64,
    ) -> Self {
        let ((here, next), alarm) = (Default::default(), SUSPICIOUS * scale);
        Self { encoder, live: Live { agent, cx, here, next, picked: None, alarm, masked: false } }
    }

    #[inline(always)]
    fn encode_next(&mut self, state: State) {
        let Live { agent, here, next, masked, .. } = &mut self.live;
        next.encode(&self.encoder, state, here);
        if !state.allowed.is_empty() {
            if !V::TABULAR && !*masked {
                *masked = state.allowed.contains(&false);
            }
            agent.stores().into_iter().for_each(|store| store.restrict(next, state.allowed));
        }
    }

    #[inline(always)]
    fn learn(
        &mut self,
        action: usize,
        outcome: Outcome,
        planned: Option<usize>,
        reports: bool,
    ) -> Result<f64> {
        let Outcome { reward, ending, .. } = outcome;
        let goes_on = ending != Ending::Terminated;
        self.live.here.finish(&self.encoder)?;
        if goes_on {
            self.encode_next(outcome.next);
            self.live.next.finish(&self.encoder)?;
        }
        let Live { agent, cx, here, next, picked, alarm, .. } = &mut self.live;
        cx.count_visit(here.index(), action);
        let mut next_action = 0;
        if A::PICKS_FIRST && goes_on {
            next_action = match planned {
                Some(action) => action,
                None => pick(agent, next, cx)?,
            };
            *picked = Some(next_action);
        }
        let stable = (V::TABULAR && A::STABLE_ON_TABLES) || A::DETECTS_DIVERGENCE;
        let ends = ending != Ending::Continues;
        let step = Step {
            point: &*here,
            action,
            reward,
            next: goes_on.then_some(&*next),
            next_action,
            ends,
            needs_error: reports || !stable,
        };
        let error = agent.learn(step, cx)?;
        cx.clock.steps += 1;
        if ends {
            cx.clock.episodes += 1;
        }
        if goes_on {
            here.become_next(next);
        }
        if stable || error.abs() <= *alarm {
            return Ok(error);
        }
        rare();
        check_error(alarm, error, reward, cx.clock.steps).map(|()| error)
    }

    fn group<'a>(
        learners: Vec<&'a mut dyn Learner>,
        kind: &Kind,
        masks_reported: bool,
    ) -> Group<'a> {
        let (agents, lanes) = learners.into_iter().map(Self::lend).unzip();
        let mut masks = Vec::with_capacity(WIDTH);
        Group::new(A::group(agents, &mut masks), lanes, masks, kind, masks_reported)
    }

    fn lend(learner: &mut dyn Learner) -> (&mut A, Lane<'_>) {
        let own: &mut Self = (learner as &mut dyn Any).downcast_mut().expect("of one kind");
        let Live { agent, cx, here, picked, alarm, .. } = &mut own.live;
        let lane = Lane {
            visits: cx.counts_visits().then_some((&mut cx.visits[..], &mut cx.ucb_cache)),
            clock: &mut cx.clock,
            policy_rng: &mut cx.policy_rng,
            learning_rng: &mut cx.learning_rng,
            hooks: &cx.hooks,
            state: (here as &mut dyn Any).downcast_mut().expect("a table's point is its row"),
            picked,
            alarm,
        };
        (agent, lane)
    }
}

/// ε-greedy Q-learning on a table, with constant settings.
pub type PlainQLearner = Driver<Table<true>, QLearning<Table<true>>>;

impl PlainQLearner {
    pub fn agent(&mut self) -> &mut QLearning<Table<true>> {
        &mut self.live.agent
    }

    /// Sets the state and the clock after its table was updated directly, by `count_loop`.
    pub fn skip_to(&mut self, state: usize, clock: Clock) {
        (self.live.here, self.live.cx.clock) = (state, clock);
    }
}

fn address<T: ?Sized>(hook: &Option<Arc<T>>) -> usize {
    hook.as_ref().map_or(0, |hook| Arc::as_ptr(hook).addr())
}

#[inline(always)]
fn pick<V: Values>(
    agent: &mut impl Agent<V>,
    point: &V::Point,
    cx: &mut Context<V>,
) -> Result<usize> {
    let (policy, row) = agent.choice(point);
    policy.pick(row, point.index(), cx)
}

impl<V: Values, A: Agent<V>> Player for Driver<V, A> {
    #[inline(always)]
    fn begin(&mut self, state: State) {
        self.encode_next(state);
        self.live.here.become_next(&mut self.live.next);
        self.live.picked = None;
        self.live.agent.begin();
    }

    #[inline(always)]
    fn act(&mut self) -> Result<usize> {
        let Live { agent, cx, here, picked, .. } = &mut self.live;
        here.finish(&self.encoder)?;
        match picked {
            Some(action) if A::PICKS_FIRST => Ok(*action),
            _ => pick(agent, here, cx),
        }
    }

    #[inline(always)]
    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        self.learn(action, outcome, None, false).map(drop)
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        if const { !A::CONTINUOUS } {
            unreachable!("its actions are discrete")
        }
        let Live { agent, cx, here, .. } = &mut self.live;
        here.finish(&self.encoder)?;
        agent.draw(here, cx, action);
        Ok(())
    }

    fn observe_continuous(&mut self, action: &[f64], outcome: &Outcome) -> Result<f64> {
        if const { A::CONTINUOUS } {
            self.live.agent.note_action(action);
            self.learn(0, *outcome, None, true)
        } else {
            unreachable!("its actions are discrete")
        }
    }
}

impl<V: Values, A: Agent<V>> Learner for Driver<V, A> {
    fn update_mask(&mut self, state: State) {
        self.encode_next(state);
        self.live.here.become_next(&mut self.live.next);
        self.live.picked.take_if(|&mut action| state.allowed.get(action) == Some(&false));
    }

    fn leave(&mut self) -> Result<()> {
        self.refresh();
        let Live { agent, cx, here, picked, .. } = &mut self.live;
        agent.leave(here, *picked, cx)
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        // A user's loop never drives a plain run, so this compiles no second copy of its update.
        assert!(!V::PLAIN);
        self.learn(action, outcome, next_action, true)
    }

    #[inline(always)]
    fn follow(&mut self, action: usize) -> Result<()> {
        if A::MULTI_STEP {
            let Live { agent, cx, here, picked, .. } = &mut self.live;
            here.finish(&self.encoder)?;
            let own = match *picked {
                Some(own) => own,
                None => pick(agent, here, cx)?,
            };
            if own != action {
                agent.leave(here, Some(own), cx)?;
                agent.begin();
            }
        }
        Ok(())
    }

    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        self.refresh();
        if let Some(state) = state {
            self.encode_next(state);
        }
        let Live { agent, cx, here, next, .. } = &mut self.live;
        let point = if state.is_some() { next } else { here };
        point.finish(&self.encoder)?;
        let (policy, row) = agent.choice(point);
        policy.probabilities(row, point.index(), cx)
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        let Live { agent, cx, here, .. } = &mut self.live;
        here.finish(&self.encoder)?;
        let (policy, row) = agent.choice(here);
        policy.log_probability(row, (here.index(), action), cx)
    }

    fn softmax(&mut self) -> Option<(Row<'_>, f64)> {
        self.refresh();
        let Live { agent, cx, here, .. } = &mut self.live;
        // An agent may take what is there for the weights of this choice.
        cx.scratch.clear();
        let (Policy::Softmax { tau }, row) = agent.choice(here) else { return None };
        Some((row, cx.at_state(tau, here.index())))
    }

    fn grow(&mut self, rows: usize, values: &[f64]) {
        assert!(V::TABULAR);
        self.live.agent.grow(rows, values[0]);
        self.live.cx.grow(rows);
    }

    fn max_poll_interval(&self) -> u64 {
        self.live.cx.max_poll_interval
    }

    fn clock(&self) -> Clock {
        self.live.cx.clock
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.live.agent.snapshot();
        if self.live.masked {
            snapshot.allowed = vec![false; self.live.cx.actions];
        }
        snapshot
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(self.clone())
    }

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        files::write(out, &self.live)
    }

    fn read(&mut self, source: &mut dyn Source) -> Result<()> {
        let unsaved = (self.live.cx.hooks.clone(), self.live.cx.max_poll_interval);
        files::restore(&mut self.live, source)?;
        (self.live.cx.hooks, self.live.cx.max_poll_interval) = unsaved;
        Ok(())
    }

    fn kind(&mut self) -> Option<Kind> {
        if const { !(V::TABULAR && A::GROUPS) } {
            return None;
        }
        let Live { agent, cx, .. } = &mut self.live;
        let (own, hooks) = (agent.kind()?, &cx.hooks);
        let store = agent.stores().into_iter().next()?;
        let policy_is_compiled = hooks.policy.as_ref().is_none_or(|hook| hook.is_compiled());
        (policy_is_compiled && hooks.rule.as_ref().is_none_or(|hook| hook.is_compiled())).then(
            || Kind {
                agent: Some(TypeId::of::<Self>()),
                plain: V::PLAIN,
                picks_first: A::PICKS_FIRST,
                may_diverge: !A::STABLE_ON_TABLES,
                states: store.rows(),
                actions: cx.actions,
                masked: !store.allowed(&Point::of_row(0)).is_empty(),
                counts_visits: cx.counts_visits(),
                hooks: [address(&hooks.policy), address(&hooks.rule)],
                ..own
            },
        )
    }

    fn grouper(&self) -> Grouper {
        if const { V::TABULAR && A::GROUPS } { Self::group } else { unreachable!("it has no kind") }
    }

    fn refresh(&mut self) {
        if const { V::TABULAR && A::GROUPS } {
            self.live.agent.stores().into_iter().for_each(V::refresh);
        }
    }

    fn as_plain_q(&mut self) -> Option<&mut PlainQLearner> {
        (self as &mut dyn Any).downcast_mut()
    }

    fn play_finite(
        &mut self,
        env: &mut Finite,
        loop_state: &mut LoopState,
        until: Clock,
    ) -> Result<()> {
        if V::TABULAR {
            play(env, self, loop_state, until)
        } else {
            play::<dyn Env, dyn Player>(env, self, loop_state, until)
        }
    }
}
