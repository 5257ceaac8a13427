//! The order of a sweep: row by row of Q, in tasks of about equal cost.

use std::ops::Range;

use crate::models::shocks::Shocks;
use crate::simd::LANES;

/// The cost of a task, in units of one multiplication of vectors or one move.
const TASK_COST: usize = 1 << 15;
/// A row is split between tasks only where taking it twice adds less than this part to the work.
const SPLIT_RATIO: usize = 16;

/// States that draw from one row.
pub struct Group {
    pub row: u32,
    /// Their places in [`Shocks::order`].
    pub places: Range<u32>,
    /// Whether they move to so many x that it is quicker to take all, in vectors.
    pub takes_all: bool,
}

#[derive(Default)]
pub struct Schedule {
    pub groups: Vec<Group>,
    /// The groups of each task.
    pub tasks: Vec<Range<usize>>,
    pub any_takes_all: bool,
    pub is_everywhere: bool,
    pub outcome_count: usize,
}

impl Schedule {
    /// For states that each make `moves(state)` moves.
    pub fn new(shocks: &Shocks, moves: impl Fn(usize) -> usize) -> Self {
        let mut schedule = Self { is_everywhere: true, ..Self::default() };
        let vectors = shocks.xs.div_ceil(LANES);
        let (mut place, mut task_cost, mut first_group) = (0, 0, 0);
        while let Some(&leader) = shocks.order.get(place) {
            let (row, first, mut count) = (shocks.rows[leader as usize], place, 0);
            let length = shocks.row(row).0.len();
            let most = TASK_COST.max(SPLIT_RATIO * vectors * length);
            for &state in &shocks.order[first..] {
                if shocks.rows[state as usize] != row || count + place - first >= most {
                    break;
                }
                let own = moves(state as usize);
                schedule.is_everywhere &= own > 0;
                (count, place) = (count + own, place + 1);
            }
            let takes_all = count > vectors;
            schedule.groups.push(Group { row, places: first as u32..place as u32, takes_all });
            schedule.any_takes_all |= takes_all;
            schedule.outcome_count += count * length;
            task_cost += length * count.min(vectors) + count + place - first;
            if task_cost >= TASK_COST || place == shocks.order.len() {
                schedule.tasks.push(first_group..schedule.groups.len());
                (task_cost, first_group) = (0, schedule.groups.len());
            }
        }
        schedule
    }
}
