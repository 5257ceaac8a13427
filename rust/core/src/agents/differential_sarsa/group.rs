//! Differential SARSA in a group. A lane sits out an update by having step sizes of 0.

use super::{DifferentialSarsa, Rates, update};
use crate::agents::parts::Touched;
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::group::{Chooser, Contexts, GroupAgent, LaneSet, Layout, Setting, Source, States};
use crate::group::{Room, Steps, Tables, block_of, column_of, store};
use crate::values::{Masks, Point, Values};

/// What each agent gets back: its average reward, its last ending, and whether it continues.
type Lent<'a, P> = (&'a mut f64, &'a mut Option<(P, usize, f64)>, &'a mut bool);

pub struct DifferentialGroup<'a, P: Point> {
    learner: Learner<'a>,
    lent: Vec<Lent<'a, P>>,
}

#[repr(C, align(64))]
struct Learner<'a> {
    alpha: Setting,
    beta: Setting,
    policy: Chooser,
    q: Tables<'a>,
    average_rewards: Column<f64>,
    endings: (Column<usize>, Column<usize>, Column<f64>),
    /// The lanes whose last step ended an episode, which waits for the first pair of a new one.
    waiting: LaneSet,
    continuing: LaneSet,
}

impl<'a, P: Point> DifferentialGroup<'a, P> {
    pub fn new<V: Values<Point = P>>(
        agents: Vec<&'a mut DifferentialSarsa<V>>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Self {
        let settings = Vec::from_iter(agents.iter().map(|agent| agent.settings.clone()));
        let (q, lent): (Vec<_>, Vec<Lent<P>>) = agents
            .into_iter()
            .map(|DifferentialSarsa { q, average_reward, ending, continues, .. }| {
                (q.lend(masks), (average_reward, ending, continues))
            })
            .unzip();
        let mut endings = ([0; WIDTH], [0; WIDTH], [0.0; WIDTH]);
        for (lane, (_, ending, _)) in lent.iter().enumerate() {
            if let Some((point, action, reward)) = ending {
                (endings.0[lane], endings.1[lane]) = (point.index(), *action);
                endings.2[lane] = *reward;
            }
        }
        let actions = masks[0].actions();
        let learner = Learner {
            alpha: Setting::new(settings.iter().map(|settings| settings.alpha)),
            beta: Setting::new(settings.iter().map(|settings| settings.beta)),
            policy: Chooser::new(settings.iter().map(|settings| settings.policy), actions),
            q: Tables::new(q, Layout::packed(actions)),
            average_rewards: column_of(lent.iter().map(|lent| *lent.0)),
            waiting: LaneSet::of(lent.iter().map(|lent| lent.1.is_some())),
            endings,
            continuing: LaneSet::of(lent.iter().map(|lent| *lent.2)),
        };
        Self { learner, lent }
    }
}

impl<P: Point> Drop for DifferentialGroup<'_, P> {
    fn drop(&mut self) {
        let Learner { average_rewards, waiting, endings, continuing, .. } = &self.learner;
        for (lane, (average_reward, ending, continues)) in self.lent.iter_mut().enumerate() {
            (**average_reward, **continues) = (average_rewards[lane], continuing.contains(lane));
            let waits = waiting.contains(lane);
            **ending =
                waits.then(|| (P::of_row(endings.0[lane]), endings.1[lane], endings.2[lane]));
        }
    }
}

impl<P: Point> GroupAgent for DifferentialGroup<'_, P> {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        self.learner.policy.pick(at, Source::Table(&self.learner.q), cx, actions)
    }

    fn fetch(&self, lanes: LaneSet, states: &Column<usize>) {
        self.learner.q.fetch(lanes, states);
    }

    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool {
        self.learner.learn(steps, cx);
        true
    }
}

impl Learner<'_> {
    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) {
        if !self.waiting.is_empty() {
            let (indices, actions, rewards) = &{ self.endings };
            let (here, terminated) = (States { indices, allowed: None }, &[0; WIDTH]);
            let (next, next_actions) = (steps.here, steps.actions);
            let endings =
                Steps { here, actions, rewards, next, next_actions, terminated, ..*steps };
            self.update(self.waiting, &endings, cx);
        }
        let going_on = cx.lanes.without(steps.endings.terminated);
        self.update(going_on, steps, cx);
        self.endings = (*steps.here.indices, *steps.actions, *steps.rewards);
        self.waiting = steps.endings.terminated;
        self.continuing = going_on.without(steps.endings.truncated);
    }

    /// Finds the error of every lane, and updates those that are `moving`.
    #[inline(never)]
    fn update(&mut self, moving: LaneSet, steps: &Steps, cx: &mut Contexts) {
        let Self { alpha, beta, q, average_rewards, .. } = self;
        alpha.at_pairs(steps.here.indices, steps.actions, cx);
        beta.at_pairs(steps.here.indices, steps.actions, cx);
        dispatch_vectors!(|simd| {
            let next = (q.layout(), steps.next);
            let rooms = [&mut Room::default(), &mut Room::default(), &mut Room::default()];
            let mut touched = Touched::new(simd, q, (cx.lanes, rooms), steps);
            for block in cx.lanes.blocks() {
                let alpha = moving.keep(block_of(simd, &alpha.now, block), block);
                let beta = moving.keep(block_of(simd, &beta.now, block), block);
                let mut q = touched.block(simd, block, next);
                let (reward, mut average) = (q.rewards(), block_of(simd, average_rewards, block));
                store(
                    update(&mut q, &mut average, reward, Rates { alpha, beta }),
                    &mut cx.errors,
                    block,
                );
                store(average, average_rewards, block);
            }
        });
    }
}
