//! A compiled rule in a group, which one call updates.

use std::sync::atomic::AtomicU64;

use super::{Growth, UserRule};
use crate::custom::{Cells, RuleSteps, Span};
use crate::envs::Column;
use crate::group::{Chooser, Contexts, GroupAgent, LaneSet, Layout, Room, Rows, Setting, Source};
use crate::group::{States, Steps, block_of, column_of, flags_of};
use crate::simd::{SimdBase, SimdMask, mask64x8};
use crate::values::{Masks, Values};
use crate::{dispatch_vectors, with_layout};

#[repr(C, align(64))]
pub struct RuleGroup<'a> {
    /// Each lane's `Growth::limit`.
    limits: Column<f64>,
    gammas: Column<f64>,
    alpha: Setting,
    policy: Chooser,
    values: Rows<'a>,
    shape: [usize; 3],
    cells: Vec<&'a Cells>,
    spans: Vec<Span<'a, AtomicU64>>,
    /// Each lane's growth and parked values.
    checks: Vec<(&'a mut Growth, &'a [Option<f64>])>,
    /// The lanes whose last step has ended an episode, and each run's own flag for the opposite.
    ended: LaneSet,
    under_way: Vec<&'a mut bool>,
}

impl Drop for RuleGroup<'_> {
    fn drop(&mut self) {
        for (lane, under_way) in self.under_way.iter_mut().enumerate() {
            **under_way = !self.ended.contains(lane);
        }
    }
}

impl<'a> RuleGroup<'a> {
    #[allow(unsafe_code)]
    pub fn new<V: Values, const PICKS_FIRST: bool>(
        agents: Vec<&'a mut UserRule<V, PICKS_FIRST>>,
        lent: &mut Vec<Masks<'a>>,
    ) -> Self {
        let (layout, shape) = (Layout::packed(agents[0].actions), agents[0].shape());
        let (mut settings, mut tables, mut checks, mut flags) = (vec![], vec![], vec![], vec![]);
        for UserRule { settings: own, cells, parked, masks, growth, under_way, .. } in agents {
            settings.push(&*own);
            masks.lend(lent);
            tables.push(&*cells);
            checks.push((growth, &parked[..]));
            flags.push(under_way);
        }
        let values = tables.iter().map(|&cells| &cells.0[..shape[1] * shape[2]]);
        Self {
            limits: column_of(checks.iter().map(|check| check.0.limit)),
            gammas: column_of(settings.iter().map(|own| own.gamma)),
            alpha: Setting::new(settings.iter().map(|own| own.alpha)),
            policy: Chooser::new(settings.iter().map(|own| own.policy), layout.actions),
            // SAFETY: only the compiled rule writes to the cells, on this thread, in `learn`.
            values: unsafe { Rows::of_cells(values, layout) },
            shape,
            spans: tables.iter().map(|&cells| Span::from(&cells.0[..])).collect(),
            cells: tables,
            checks,
            ended: LaneSet::of(flags.iter().map(|under_way| !**under_way)),
            under_way: flags,
        }
    }

    /// The lanes in which every allowed value of a state is within the limit.
    #[inline(never)]
    fn calm(&self, lanes: LaneSet, states: States) -> LaneSet {
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let rows = self.values.rows(simd, (lanes, room), states.indices);
            with_layout!((self.values.layout(), states), |known| flags_of(
                lanes,
                #[inline(always)]
                |block| {
                    let (limits, mut calm) =
                        (block_of(simd, &self.limits, block), mask64x8::splat(simd, true));
                    rows.for_each_as(
                        known.0,
                        simd,
                        block,
                        #[inline(always)]
                        |action, values| {
                            calm &= known.1.masked(values.abs(), block, action).simd_le(limits);
                        },
                    );
                    calm
                }
            ))
        })
    }
}

impl GroupAgent for RuleGroup<'_> {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        self.policy.pick(at, Source::Table(&self.values), cx, actions)
    }

    fn fetch(&self, lanes: LaneSet, states: &Column<usize>) {
        self.values.fetch(lanes, states);
    }

    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool {
        let Some(hook) = cx.hooks.rule.as_deref() else { return false };
        self.alpha.at_latest(cx);
        self.ended = steps.endings.terminated | steps.endings.truncated;
        let told = RuleSteps {
            cells: self.spans[..].into(),
            shape: self.shape,
            states: steps.here.indices,
            actions: steps.actions,
            next_states: steps.next.indices,
            next_actions: steps.next_actions,
            rewards: steps.rewards,
            alphas: &self.alpha.now,
            gammas: &self.gammas,
            first_times: &cx.first_steps,
            elapsed: cx.elapsed,
            terminated: steps.endings.terminated.bits(),
            truncated: steps.endings.truncated.bits(),
        };
        let rngs = &mut cx.learning_rngs;
        hook.update_all((&self.cells, &told), rngs, &mut cx.errors, &mut cx.failures);
        for lane in cx.lanes.without(self.calm(self.calm(cx.lanes, steps.here), steps.next)) {
            if cx.failures.iter().all(|failed| failed.0 != lane) {
                let (growth, parked) = &mut self.checks[lane];
                let checked = growth.check(self.cells[lane], parked, &told.of_lane(lane));
                cx.failures.extend(checked.err().map(|error| (lane, error)));
                self.limits[lane] = growth.limit;
            }
        }
        true
    }
}
