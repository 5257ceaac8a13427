//! A compiled rule in a group, which one call updates.

use super::{Growth, UserRule};
use crate::custom::{Cells, RuleStep};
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
    alpha: Setting,
    policy: Chooser,
    values: Rows<'a>,
    cells: Vec<Cells>,
    told: Vec<RuleStep>,
    /// Each lane's growth and parked values.
    checks: Vec<(&'a mut Growth, &'a [Option<f64>])>,
}

impl<'a> RuleGroup<'a> {
    #[allow(unsafe_code)]
    pub fn new<V: Values, const PICKS_FIRST: bool>(
        agents: Vec<&'a mut UserRule<V, PICKS_FIRST>>,
        lent: &mut Vec<Masks<'a>>,
    ) -> Self {
        let layout = Layout::packed(agents[0].actions);
        let told = Vec::from_iter(agents.iter().map(|agent| agent.constants()));
        let (mut settings, mut tables, mut checks) = (Vec::new(), Vec::new(), Vec::new());
        for UserRule { settings: own, cells, parked, masks, growth, .. } in agents {
            settings.push(&*own);
            masks.lend(lent);
            tables.push((&*cells, parked.len()));
            checks.push((growth, &parked[..]));
        }
        let values = tables.iter().map(|&(cells, pairs)| &cells.0[..pairs]);
        Self {
            limits: column_of(checks.iter().map(|check| check.0.limit)),
            alpha: Setting::new(settings.iter().map(|own| own.alpha)),
            policy: Chooser::new(settings.iter().map(|own| own.policy), layout.actions),
            // SAFETY: only the compiled rule writes to the cells, on this thread, in `learn`.
            values: unsafe { Rows::of_cells(values, layout) },
            cells: tables.iter().map(|(cells, _)| Cells(cells.0.clone())).collect(),
            told,
            checks,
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
        for (lane, told) in cx.lanes.zip(&mut self.told) {
            let (state, goes_on) = (steps.here.indices[lane], steps.terminated[lane] == 0);
            let either = std::hint::select_unpredictable;
            (told.state, told.action) = (state as u64, steps.actions[lane] as u64);
            told.next_state = either(goes_on, steps.next.indices[lane], state) as u64;
            told.next_action = either(goes_on, steps.next_actions[lane], 0) as u64;
            told.terminated = steps.terminated[lane];
            told.truncated = steps.endings.truncated.contains(lane).into();
            (told.time, told.reward) = (cx.steps(lane), steps.rewards[lane]);
            told.alpha = self.alpha.now[lane];
        }
        let mut first = 0;
        while first < cx.count {
            let rngs = &mut cx.learning_rngs[first..cx.count];
            let updated = hook.update_all(&self.cells[first..], &self.told[first..], rngs);
            let Err((lane, error)) = updated else { break };
            cx.failures.push((first + lane, error));
            first += lane + 1;
        }
        for lane in cx.lanes.without(self.calm(self.calm(cx.lanes, steps.here), steps.next)) {
            if cx.failures.iter().all(|failed| failed.0 != lane) {
                let (growth, parked) = &mut self.checks[lane];
                let checked = growth.check(&self.cells[lane], parked, &self.told[lane]);
                cx.failures.extend(checked.err().map(|error| (lane, error)));
                self.limits[lane] = growth.limit;
            }
        }
        true
    }
}
