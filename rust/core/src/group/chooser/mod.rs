//! The `Policy` of every lane. It makes the draws of `Policy::pick`, and rounds as that does.

mod greedy;
mod weights;

use super::{Contexts, LaneSet, Room, Rows, Setting, States, block_of, store};
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::policies::Policy;
use crate::simd::{Bytes, LANES, Select, Simd, SimdBase, SimdMask, f64x8, i64x8, u64x8};
use greedy::is_quicker_singly;

/// Where the rows that a policy picks from are.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Table(&'a Rows<'a>),
    Mean(&'a Rows<'a>, &'a Rows<'a>),
    /// Every value is 1, and the policy always explores.
    Uniform,
}

/// One action's numbers in a block of lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block([f64; LANES]);

impl Block {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, numbers: f64x8<S>) {
        numbers.store_array(&mut self.0);
    }
}

#[repr(C, align(64))]
pub struct Chooser {
    /// ε, τ or UCB's weight.
    setting: Setting,
    /// The highest number of each row, and a bit for each action that has it.
    top: Column<f64>,
    best: Column<u64>,
    /// Each lane's place in the table of picks, which its pick may then replace.
    draws: Column<u64>,
    /// That of the first lane. The others differ only in `setting`.
    policy: Policy,
    actions: usize,
    /// A row for each block: its values, minus infinity where masked, and later its weights.
    rows: Vec<Block>,
    custom: weights::HookRows,
}

impl Chooser {
    pub fn new(policies: impl Iterator<Item = Policy> + Clone, actions: usize) -> Self {
        let policy = policies.clone().next().expect("a group has a lane");
        let setting = Setting::new(policies.map(|policy| policy.setting()));
        Self {
            policy,
            setting,
            actions,
            rows: vec![Block::default(); WIDTH / LANES * actions],
            top: [0.0; WIDTH],
            best: [0; WIDTH],
            draws: [0; WIDTH],
            custom: weights::HookRows::default(),
        }
    }

    /// Returns `false` if the policy fails in one of the lanes.
    #[inline(never)]
    pub fn pick(
        &mut self,
        (lanes, states): (LaneSet, States),
        source: Source,
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        if let Source::Uniform = source {
            self.pick_uniformly(lanes, states.allowed, &mut cx.policy_rngs, actions);
            return true;
        }
        match self.policy {
            Policy::EpsilonGreedy { .. } => {
                self.setting.at_states(states.indices, cx);
                let table = if let Source::Table(table) = source { Some(table) } else { None };
                if let Some(table) = table.filter(|table| is_quicker_singly(lanes, states, table)) {
                    self.pick_singly((lanes, states), table, &mut cx.policy_rngs, actions);
                    return true;
                }
                if table.is_none() {
                    self.read(lanes, states, source, cx);
                }
                self.pick_greedily((lanes, states), table, cx, actions);
                true
            }
            Policy::Ucb { .. } => {
                self.read(lanes, states, source, cx);
                let unmasked = States { allowed: None, ..states };
                self.pick_greedily((lanes, unmasked), None, cx, actions);
                true
            }
            _ => {
                self.read(lanes, states, source, cx);
                self.weigh(lanes, states, cx) && self.sample(lanes, &mut cx.policy_rngs, actions)
            }
        }
    }

    /// Fills `rows` and `top`, and `best` where the policy picks from that. Under UCB they are of
    /// the upper bounds.
    #[inline(never)]
    fn read(&mut self, lanes: LaneSet, states: States, source: Source, cx: &Contexts) {
        let Self { policy, setting, rows, top, best, actions, .. } = self;
        let (actions, is_ucb) = (*actions, matches!(policy, Policy::Ucb { .. }));
        let ucb = cx.visits.as_ref().and_then(|visits| visits.ucb.as_ref()).filter(|_| is_ucb);
        dispatch_vectors!(|simd| {
            let at = (lanes, states.indices);
            match source {
                Source::Table(table) | Source::Mean(table, _) => {
                    merge(
                        simd,
                        rows,
                        table,
                        at,
                        #[inline(always)]
                        |_, values, _| values,
                    );
                }
                Source::Uniform => rows.fill(Block([1.0; LANES])),
            }
            if let Source::Mean(_, second) = source {
                merge(
                    simd,
                    rows,
                    second,
                    at,
                    #[inline(always)]
                    |first, second, _| (first + second) * 0.5,
                );
            }
            if let Some((widths, reaches)) = ucb {
                let room = &mut Room::default();
                let reaches = reaches.rows(simd, (lanes, room), states.indices);
                let mut scales = [0.0; WIDTH];
                for block in lanes.blocks() {
                    store(
                        block_of(simd, &setting.now, block) * reaches.get(simd, block, 1),
                        &mut scales,
                        block,
                    );
                }
                merge(
                    simd,
                    rows,
                    widths,
                    at,
                    #[inline(always)]
                    |values, widths, block| {
                        let reach = block_of(simd, &scales, block);
                        widths
                            .simd_gt(0.0)
                            .select(values + widths * reach, f64x8::splat(simd, f64::INFINITY))
                    },
                );
            }
            for block in lanes.blocks() {
                let row = &mut rows[block * actions..][..actions];
                if let Some(allowed) = states.allowed {
                    for (action, values) in row.iter_mut().enumerate() {
                        values.set(masked(values.get(simd), allowed, block, action));
                    }
                }
                let mut highest = row[0].get(simd);
                for values in &row[1..] {
                    highest = highest.max(values.get(simd));
                }
                store(highest, top, block);
                if is_ucb || matches!(policy, Policy::EpsilonGreedy { .. }) {
                    best_of(row, highest).store_array(&mut best.as_chunks_mut().0[block]);
                }
            }
        });
    }
}

/// Combines `rows` with those of a table. `combine` is also told the block.
#[inline(always)]
fn merge<S: Simd>(
    simd: S,
    rows: &mut [Block],
    table: &Rows,
    (lanes, states): (LaneSet, &Column<usize>),
    combine: impl Fn(f64x8<S>, f64x8<S>, usize) -> f64x8<S>,
) {
    let room = &mut Room::default();
    let (located, actions) = (table.rows(simd, (lanes, room), states), table.actions());
    for block in lanes.blocks() {
        let row = &mut rows[block * actions..][..actions];
        located.for_each(
            simd,
            block,
            #[inline(always)]
            |action, values| {
                let combined = combine(row[action].get(simd), values, block);
                row[action].set(combined);
            },
        );
    }
}

/// Minus infinity in the lanes of a block that do not allow the action.
#[inline(always)]
fn masked<S: Simd>(
    values: f64x8<S>,
    allowed: &Column<u64>,
    block: usize,
    action: usize,
) -> f64x8<S> {
    let allowed = u64x8::load_array_ref(values.simd, &allowed.as_chunks().0[block]);
    (allowed & (1 << action))
        .simd_eq(0)
        .select(f64x8::splat(values.simd, f64::NEG_INFINITY), values)
}

#[inline(always)]
fn best_of<S: Simd>(row: &[Block], top: f64x8<S>) -> u64x8<S> {
    // A mask is -1 where it is set.
    let mut bits = i64x8::splat(top.simd, 0);
    for values in row.iter().rev() {
        bits = bits + bits - values.get(top.simd).simd_ge(top).to_vector();
    }
    bits.bitcast()
}

impl States<'_> {
    /// The values of an action in a block, with minus infinity where it is masked.
    #[inline(always)]
    pub fn masked<S: Simd>(&self, values: f64x8<S>, block: usize, action: usize) -> f64x8<S> {
        match self.allowed {
            Some(allowed) => masked(values, allowed, block, action),
            None => values,
        }
    }
}
