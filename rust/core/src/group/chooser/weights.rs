//! A policy's weights: sampling from them, and taking means by them.

use std::f64::consts::LOG2_E;

use super::{Block, Chooser, Source};
use crate::custom::PolicyRows;
use crate::envs::{Column, WIDTH};
use crate::group::{Contexts, LaneSet, Room, Rows, States, block_of, flags_of, store};
use crate::lanes::{exp2, set_bits};
use crate::policies::Policy;
use crate::random::{Rng, draw_block, uniforms};
use crate::simd::{Bytes, LANES, Select, Simd, SimdBase, SimdMask, f64x8, i64x8, mask64x8};
use crate::{dispatch_vectors, with_layout};

/// The rows that a user's policy is shown, and its answer.
#[derive(Default)]
pub(super) struct HookRows {
    values: Vec<f64>,
    counts: Vec<u64>,
    steps: Vec<u64>,
    weights: Vec<f64>,
}

/// 1 in the lanes that a mask has set, and otherwise 0.
#[inline(always)]
fn ones<S: Simd>(simd: S, mask: mask64x8<S>) -> f64x8<S> {
    mask.select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0))
}

#[inline(always)]
fn total<S: Simd>(simd: S, row: &[Block]) -> f64x8<S> {
    let mut total = row[0].get(simd);
    for weights in &row[1..] {
        total += weights.get(simd);
    }
    total
}

#[inline(always)]
fn weigh_epsilon_greedy<S: Simd>(row: &mut [Block], top: f64x8<S>, epsilon: f64x8<S>) {
    let (simd, zero) = (top.simd, f64x8::splat(top.simd, 0.0));
    let (mut allowed, mut best) = (zero, zero);
    for values in row.iter() {
        allowed += ones(simd, values.get(simd).simd_gt(f64::NEG_INFINITY));
        best += ones(simd, values.get(simd).simd_eq(top));
    }
    let (exploring, greedy) = (epsilon / allowed, (zero + 1.0 - epsilon) / best);
    for values in row {
        let share = exploring + greedy * ones(simd, values.get(simd).simd_eq(top));
        values.set(values.get(simd).simd_gt(f64::NEG_INFINITY).select(share, zero));
    }
}

#[inline(always)]
fn weigh_softmax<S: Simd>(row: &mut [Block], top: f64x8<S>, tau: f64x8<S>) {
    let (simd, scale) = (top.simd, f64x8::splat(top.simd, LOG2_E) / tau);
    let greedy = scale.simd_eq(f64::INFINITY);
    if !greedy.any_true() {
        for values in row {
            values.set(exp2((values.get(simd) - top) * scale));
        }
        return;
    }
    let mut best = f64x8::splat(simd, 0.0);
    for values in row.iter() {
        best += ones(simd, values.get(simd).simd_eq(top));
    }
    for values in row {
        let share = ones(simd, values.get(simd).simd_eq(top)) / best;
        values.set(greedy.select(share, exp2((values.get(simd) - top) * scale)));
    }
}

impl Chooser {
    /// Turns the rows that were read into weights.
    #[inline(never)]
    pub(super) fn weigh(&mut self, lanes: LaneSet, states: States, cx: &Contexts) -> bool {
        if self.policy == Policy::Custom {
            return self.weigh_by_hook(lanes, states, cx);
        }
        self.setting.at_states(states.indices, cx);
        let Self { policy, setting, rows, top, actions, .. } = self;
        dispatch_vectors!(|simd| for block in lanes.blocks() {
            let row = &mut rows[block * *actions..][..*actions];
            let (top, setting) = (block_of(simd, top, block), block_of(simd, &setting.now, block));
            match policy {
                Policy::EpsilonGreedy { .. } => weigh_epsilon_greedy(row, top, setting),
                Policy::Softmax { .. } => weigh_softmax(row, top, setting),
                Policy::Ucb { .. } => {
                    for bounds in row {
                        bounds.set(ones(simd, bounds.get(simd).simd_eq(top)));
                    }
                }
                Policy::Proportional => {
                    for weights in row {
                        weights.set(weights.get(simd).max(0.0));
                    }
                }
                Policy::FirstBest | Policy::Custom => unreachable!("these have no group"),
            }
        });
        true
    }

    /// The hook is shown only the allowed actions. Where those are all, one call serves every lane.
    fn weigh_by_hook(&mut self, lanes: LaneSet, states: States, cx: &Contexts) -> bool {
        let Some(hook) = cx.hooks.policy.as_deref() else { return false };
        let Self { rows, actions, custom: HookRows { values, counts, steps, weights }, .. } = self;
        let row_of = |lane: usize| lane / LANES * *actions..(lane / LANES + 1) * *actions;
        let visits = |lane: usize| {
            cx.visits.as_ref().map_or(&[][..], |visits| visits.in_state(lane, states.indices[lane]))
        };
        weights.resize(WIDTH * *actions, 0.0);
        if let Some(allowed) = states.allowed {
            for lane in lanes {
                let (row, shown) = (&mut rows[row_of(lane)], set_bits(allowed[lane]));
                values.clear();
                values.extend(shown.clone().map(|action| row[action].0[lane % LANES]));
                counts.clear();
                counts.extend(shown.clone().filter_map(|action| visits(lane).get(action)));
                let given = &mut weights[..values.len()];
                if hook.weigh(values, counts, cx.steps(lane), given).is_err() {
                    return false;
                }
                row.iter_mut().for_each(|block| block.0[lane % LANES] = 0.0);
                shown.zip(given).for_each(|(action, given)| row[action].0[lane % LANES] = *given);
            }
            return true;
        }
        counts.clear();
        if cx.visits.is_some() {
            lanes.for_each(|lane| counts.extend_from_slice(visits(lane)));
        }
        steps.clear();
        steps.extend(lanes.map(|lane| cx.steps(lane)));
        let rows = &mut rows[..cx.count.div_ceil(LANES) * *actions];
        values.resize(rows.len() * LANES, 0.0);
        values.as_chunks_mut().0.iter_mut().zip(&*rows).for_each(|(shown, row)| *shown = row.0);
        let shown = PolicyRows { lanes: lanes.bits(), actions: *actions, values, counts, steps };
        if !hook.weigh_all(&shown, &mut weights[..values.len()]) {
            return false;
        }
        rows.iter_mut().zip(weights.as_chunks().0).for_each(|(row, given)| row.0 = *given);
        true
    }

    /// Counts the running sums that a draw reaches. Fails where all weights are 0.
    #[inline(never)]
    pub(super) fn sample(
        &mut self,
        lanes: LaneSet,
        rngs: &mut Column<Rng>,
        actions: &mut Column<usize>,
    ) -> bool {
        let sound = dispatch_vectors!(|simd| flags_of(
            lanes,
            #[inline(always)]
            |block| {
                let row = &self.rows[block * self.actions..][..self.actions];
                let draws = uniforms(draw_block(simd, rngs, block, lanes.members(simd, block)));
                let total = total(simd, row);
                let just_below: f64x8<_> = (total.bitcast::<i64x8<_>>() - 1).bitcast();
                let mark = (total * draws).min(just_below);
                let (mut running, mut passed) = (f64x8::splat(simd, 0.0), i64x8::splat(simd, 0));
                for weights in &row[..self.actions - 1] {
                    running += weights.get(simd);
                    passed -= running.simd_le(mark).to_vector();
                }
                lanes.assign(passed.bitcast(), actions, block);
                total.simd_gt(0.0)
            }
        ));
        self.accepts(lanes, sound)
    }

    /// Works out the probability of every action, for `probability` and `mean` to read.
    #[inline(never)]
    pub fn find_probabilities(
        &mut self,
        (lanes, states): (LaneSet, States),
        source: Source,
        cx: &Contexts,
    ) -> bool {
        self.read(lanes, states, source, cx);
        self.weigh(lanes, states, cx) && {
            let sound = dispatch_vectors!(|simd| flags_of(
                lanes,
                #[inline(always)]
                |block| {
                    let row = &mut self.rows[block * self.actions..][..self.actions];
                    let total = total(simd, row);
                    for weights in row {
                        weights.set(weights.get(simd) / total);
                    }
                    total.simd_gt(0.0)
                }
            ));
            self.accepts(lanes, sound)
        }
    }

    /// Given weights must be positive somewhere. Those worked out here are, until values diverge.
    fn accepts(&self, lanes: LaneSet, sound: LaneSet) -> bool {
        sound == lanes || !matches!(self.policy, Policy::Proportional | Policy::Custom)
    }

    #[inline(always)]
    pub fn probability(&self, lane: usize, action: usize) -> f64 {
        self.rows[lane / LANES * self.actions + action].0[lane % LANES]
    }

    #[inline(never)]
    pub fn mean(&self, (lanes, states): (LaneSet, States), table: &Rows, means: &mut Column<f64>) {
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let rows = table.rows(simd, (lanes, room), states.indices);
            for block in lanes.blocks() {
                let (row, mut mean) = (&self.rows[block * self.actions..], f64x8::splat(simd, 0.0));
                rows.for_each(
                    simd,
                    block,
                    #[inline(always)]
                    |action, values| {
                        mean += row[action].get(simd) * values;
                    },
                );
                store(mean, means, block);
            }
        });
    }

    /// What `expected_value` gives one run: the mean of a table under the policy on it.
    #[inline(never)]
    pub fn expected_values(
        &mut self,
        (lanes, states): (LaneSet, States),
        table: &Rows,
        cx: &Contexts,
        means: &mut Column<f64>,
    ) -> bool {
        if !matches!(self.policy, Policy::EpsilonGreedy { .. }) {
            let found = self.find_probabilities((lanes, states), Source::Table(table), cx);
            self.mean((lanes, states), table, means);
            return found;
        }
        self.setting.at_states(states.indices, cx);
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let rows = table.rows(simd, (lanes, room), states.indices);
            with_layout!((table.layout(), states), |known| for block in lanes.blocks() {
                let ((layout, states), zero) = (known, f64x8::splat(simd, 0.0));
                let (mut top, mut sum, mut count) = (zero + f64::NEG_INFINITY, zero, zero);
                rows.for_each_as(
                    layout,
                    simd,
                    block,
                    #[inline(always)]
                    |action, values| {
                        if states.allowed.is_none() {
                            return (top, sum, count) =
                                (top.max(values), sum + values, count + 1.0);
                        }
                        let values = states.masked(values, block, action);
                        let allowed = values.simd_gt(f64::NEG_INFINITY);
                        (top, sum) = (top.max(values), sum + allowed.select(values, zero));
                        count += ones(simd, allowed);
                    },
                );
                let epsilon = block_of(simd, &self.setting.now, block);
                store((zero + 1.0 - epsilon) * top + epsilon / count * sum, means, block);
            });
        });
        true
    }
}
