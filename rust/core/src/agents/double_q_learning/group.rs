//! Double Q-learning in a group.

use super::{DoubleQLearning, count_update, update};
use crate::agents::parts::{Controls, Touched};
use crate::envs::{Column, WIDTH};
use crate::group::{Contexts, GroupAgent, LaneSet, Layout, Room, Source, States, Steps, Tables};
use crate::random::draw_block;
use crate::simd::{SimdBase, SimdMask, mask64x8};
use crate::values::{Masks, Values};
use crate::words::{indices_of, store_indices};
use crate::{dispatch_vectors, with_layout};

#[repr(C, align(64))]
pub struct DoubleGroup<'a> {
    settings: Controls,
    /// In each lane, the estimate that was last drawn to move, and the other.
    moved: Tables<'a>,
    evaluator: Tables<'a>,
    drawn: Column<usize>,
    updates: Vec<&'a mut Vec<[u64; 2]>>,
}

impl<'a> DoubleGroup<'a> {
    pub fn new<V: Values>(
        agents: Vec<&'a mut DoubleQLearning<V>>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Self {
        let settings = Vec::from_iter(agents.iter().map(|agent| agent.settings.clone()));
        let ((firsts, seconds), updates): ((Vec<_>, Vec<_>), Vec<_>) = agents
            .into_iter()
            .map(|DoubleQLearning { estimates: [first, second], updates, .. }| {
                ((first.lend(masks), second.lend(masks)), updates)
            })
            .unzip();
        let layout = Layout::packed(masks[0].actions());
        Self {
            settings: Controls::new(&settings, layout.actions),
            moved: Tables::new(firsts, layout),
            evaluator: Tables::new(seconds, layout),
            drawn: [0; WIDTH],
            updates,
        }
    }
}

impl GroupAgent for DoubleGroup<'_> {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        self.settings.policy.pick(at, Source::Mean(&self.moved, &self.evaluator), cx, actions)
    }

    fn fetch(&self, lanes: LaneSet, states: &Column<usize>) {
        self.moved.fetch(lanes, states);
        self.evaluator.fetch(lanes, states);
    }

    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool {
        let Self { settings, moved, evaluator, drawn, updates } = self;
        dispatch_vectors!(|simd| for block in cx.lanes.blocks() {
            let now =
                draw_block(simd, &mut cx.learning_rngs, block, mask64x8::splat(simd, true)) >> 63;
            moved.swap(simd, evaluator, block, !now.simd_eq(indices_of(simd, drawn, block)));
            store_indices(now, drawn, block);
        });
        settings.alpha.at(cx, |counts| {
            for lane in cx.lanes {
                let pair = steps.here.indices[lane] * moved.actions() + steps.actions[lane];
                let count = count_update(updates[lane], cx.visits().all(lane), pair, drawn[lane]);
                counts[lane] = count as i64 as f64;
            }
        });
        dispatch_vectors!(|simd| {
            let layout = moved.layout();
            let rooms = [&mut Room::default(), &mut Room::default(), &mut Room::default()];
            let mut moved = Touched::new(simd, moved, (cx.lanes, rooms), steps);
            let rooms = [&mut Room::default(), &mut Room::default(), &mut Room::default()];
            let mut evaluator = Touched::new(simd, evaluator, (cx.lanes, rooms), steps);
            with_layout!((layout, steps.next), |next| for block in cx.lanes.blocks() {
                let mut moved = moved.block(simd, block, next);
                let backup = settings.backup(&moved);
                update(&mut moved, &mut evaluator.block(simd, block, next), backup);
            });
        });
        true
    }
}
