//! A group of agents that act on the values they learn, a step at a time.

use super::{Backup, Block, Control, Touched, Update};
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::group::{Chooser, Contexts, GroupAgent, LaneSet, Layout, Setting, Source, States};
use crate::group::{Room, Steps, Tables, block_of, column_of, store};
use crate::simd::{Simd, f64x8};
use crate::values::{Masks, Values};

/// The `Control` of every lane.
#[repr(C, align(64))]
pub struct Controls {
    pub alpha: Setting,
    gamma: Column<f64>,
    pub policy: Chooser,
    pub next_means: Column<f64>,
    next_maxima: Column<f64>,
}

impl Controls {
    pub fn new(settings: &[Control], actions: usize) -> Self {
        Self {
            alpha: Setting::new(settings.iter().map(|control| control.alpha)),
            gamma: column_of(settings.iter().map(|control| control.gamma)),
            policy: Chooser::new(settings.iter().map(|control| control.policy), actions),
            next_means: [0.0; WIDTH],
            next_maxima: [0.0; WIDTH],
        }
    }

    #[inline(always)]
    pub fn backup<S: Simd>(&self, q: &Block<S>) -> Backup<f64x8<S>> {
        let Block { simd, block, .. } = *q;
        Backup {
            reward: q.rewards(),
            gamma: block_of(simd, &self.gamma, block),
            alpha: block_of(simd, &self.alpha.now, block),
            next_mean: q.unless_over(block_of(simd, &self.next_means, block)),
        }
    }

    /// Makes the update in every lane, with the step sizes and means as they stand.
    #[inline(never)]
    pub fn apply<U: Update>(&mut self, tables: &mut Tables, steps: &Steps, cx: &mut Contexts) {
        dispatch_vectors!(|simd| {
            let (layout, lanes) = (tables.layout(), cx.lanes);
            let rooms = [&mut Room::default(), &mut Room::default(), &mut Room::default()];
            let mut touched = Touched::new(simd, tables, (lanes, rooms), steps);
            if U::SCANS {
                touched.find_maxima(simd, (lanes, layout), &mut self.next_maxima);
                touched.maxima = Some(&self.next_maxima);
            }
            for block in lanes.blocks() {
                let mut q = touched.block(simd, block, (layout, steps.next));
                let backup = self.backup(&q);
                store(U::apply(&mut q, backup), &mut cx.errors, block);
            }
        });
    }
}

pub struct ControlGroup<'a> {
    settings: Controls,
    q: Tables<'a>,
    /// `Controls::apply` for the agent's update, which is all that is compiled for each agent.
    apply: fn(&mut Controls, &mut Tables, &Steps, &mut Contexts),
    averages: bool,
}

impl<'a> ControlGroup<'a> {
    pub fn of<U: Update, V: Values>(
        agents: impl Iterator<Item = (&'a Control, &'a mut V)>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        let (settings, q): (Vec<_>, Vec<_>) =
            agents.map(|(settings, q)| (settings.clone(), q.lend(masks))).unzip();
        let actions = masks[0].actions();
        Box::new(Self {
            settings: Controls::new(&settings, actions),
            q: Tables::new(q, Layout::packed(actions)),
            apply: Controls::apply::<U>,
            averages: U::AVERAGES,
        })
    }
}

impl GroupAgent for ControlGroup<'_> {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        self.settings.policy.pick(at, Source::Table(&self.q), cx, actions)
    }

    fn fetch(&self, lanes: LaneSet, states: &Column<usize>) {
        self.q.fetch(lanes, states);
    }

    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool {
        let Controls { alpha, policy, next_means, .. } = &mut self.settings;
        let next = (cx.lanes.without(steps.endings.terminated), steps.next);
        if self.averages && !policy.expected_values(next, &self.q, cx, next_means) {
            return false;
        }
        alpha.at_latest(cx);
        (self.apply)(&mut self.settings, &mut self.q, steps, cx);
        true
    }
}
