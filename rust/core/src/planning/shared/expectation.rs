//! The expected value after a move to each x, for one row of Q at a time.

use std::borrow::Cow;

use aligned_vec::{AVec, avec};

use super::Shared;
use super::schedule::Group;
use crate::job::Job;
use crate::models::shocks::Shocks;
use crate::planning::process::dot;
use crate::simd::{self, LANES, Simd, SimdBase, SimdFloat, f64x8};
use crate::{Result, dispatch};

/// The vectors of x that are summed at once: enough to keep the multipliers busy.
const PANEL: usize = 4;
/// The rows that read a panel of values while it is in the nearest cache.
const ROWS_AT_ONCE: usize = 8;

type Vector = [f64; LANES];

/// `γ · Σ Q[row, y] · values[x, y]`, by x.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    All(&'a [f64]),
    OnDemand { row: (&'a [u32], &'a [f64]), values: &'a [f64], ys: usize, gamma: f64 },
}

impl Expected<'_> {
    #[inline(always)]
    pub fn at(self, x: u32) -> f64 {
        match self {
            Self::All(all) => all[x as usize],
            Self::OnDemand { row: (next, probability), values, ys, gamma } => {
                gamma * dot(next, probability, &values[x as usize * ys..][..ys], true)
            }
        }
    }
}

impl Shared {
    /// Visits, on threads, each group of states with what it expects, and with its part of `out`,
    /// which goes by [`Shocks::order`].
    pub(super) fn sweep<T: Send>(
        &self,
        gamma: f64,
        values: &[f64],
        mut out: &mut [T],
        job: &Job,
        visit: impl Fn(&[u32], Expected, &mut [T]) + Sync,
    ) -> Result<()> {
        let (shocks, schedule) = (&*self.shocks, &*self.schedule);
        let tasks = schedule.tasks.iter().map(|task| {
            let groups = &schedule.groups[task.clone()];
            let count = groups[groups.len() - 1].places.end - groups[0].places.start;
            (groups, out.split_off_mut(..count as usize).expect("the lengths add up"))
        });
        let values = Values::new(self, gamma, values);
        job.for_each(tasks, |(groups, mut out)| {
            values.expect(groups, &mut |group, expected| {
                let states = &shocks.order[group.places.start as usize..group.places.end as usize];
                let out = out.split_off_mut(..states.len()).expect("the lengths add up");
                visit(states, expected, out);
            });
            job.tick(0)
        })
    }
}

/// The values that a sweep reads, with zero in terminal states.
struct Values<'a> {
    shocks: &'a Shocks,
    gamma: f64,
    by_state: Cow<'a, [f64]>,
    /// Panels of up to `PANEL` vectors of x, each with those vectors for one y after another.
    /// At γ = 0, one row of zeros.
    panels: AVec<Vector>,
}

impl<'a> Values<'a> {
    fn new(shared: &'a Shared, gamma: f64, values: &'a [f64]) -> Self {
        let shocks = &*shared.shocks;
        let mut by_state = Cow::from(values);
        if !shocks.terminal.is_empty() {
            let entries = by_state.to_mut().iter_mut().zip(&shocks.terminal);
            entries.for_each(|(value, &ends)| *value = if ends { 0.0 } else { *value });
        }
        let panels = if gamma == 0.0 {
            avec![[0.0; LANES]; shocks.xs.div_ceil(LANES)]
        } else if shared.schedule.any_takes_all {
            transposed(&by_state, shocks.ys)
        } else {
            avec![]
        };
        Self { shocks, gamma, by_state, panels }
    }

    fn expect(&self, groups: &[Group], visit: &mut dyn FnMut(&Group, Expected)) {
        let (shocks, gamma, mut table) = (self.shocks, self.gamma, Vec::new());
        if gamma == 0.0 {
            let zeros = Expected::All(self.panels.as_flattened());
            return groups.iter().for_each(|group| visit(group, zeros));
        }
        let (vectors, level) = (shocks.xs.div_ceil(LANES), simd::level());
        for block in groups.chunks(ROWS_AT_ONCE) {
            let count = block.iter().filter(|group| group.takes_all).count();
            if count > 0 {
                table.resize(count * vectors, [0.0; LANES]);
                dispatch!(level, simd => self.fill(simd, block, &mut table));
            }
            let mut filled = table.chunks(vectors);
            for group in block {
                let expected = if group.takes_all {
                    Expected::All(filled.next().expect("each has a row").as_flattened())
                } else {
                    let (row, values) = (shocks.row(group.row), &*self.by_state);
                    Expected::OnDemand { row, values, ys: shocks.ys, gamma }
                };
                visit(group, expected);
            }
        }
    }

    /// Writes a row of `table` for each group that takes every x.
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, groups: &[Group], table: &mut [Vector]) {
        let (ys, vectors) = (self.shocks.ys, self.shocks.xs.div_ceil(LANES));
        for (first, panel) in (0..).step_by(PANEL).zip(self.panels.chunks(PANEL * ys)) {
            let mut place = first;
            for group in groups {
                if group.takes_all {
                    let (row, out) = (self.shocks.row(group.row), &mut table[place..]);
                    match vectors - first {
                        1 => weigh::<S, 1>(simd, row, self.gamma, panel, out),
                        2 => weigh::<S, 2>(simd, row, self.gamma, panel, out),
                        3 => weigh::<S, 3>(simd, row, self.gamma, panel, out),
                        _ => weigh::<S, PANEL>(simd, row, self.gamma, panel, out),
                    }
                    place += vectors;
                }
            }
        }
    }
}

#[inline(always)]
fn weigh<S: Simd, const N: usize>(
    simd: S,
    (next, probability): (&[u32], &[f64]),
    gamma: f64,
    panel: &[Vector],
    out: &mut [Vector],
) {
    let (by_y, mut sums) = (panel.as_chunks::<N>().0, [f64x8::splat(simd, 0.0); N]);
    for (&y, &p) in next.iter().zip(probability) {
        let (values, p) = (&by_y[y as usize], f64x8::splat(simd, p));
        for at in 0..N {
            sums[at] = f64x8::load_array_ref(simd, &values[at]).mul_add_precise(p, sums[at]);
        }
    }
    for at in 0..N {
        (sums[at] * gamma).store_slice(&mut out[at]);
    }
}

fn transposed(values: &[f64], ys: usize) -> AVec<Vector> {
    let mut panels = avec![[0.0; LANES]; (values.len() / ys).div_ceil(LANES) * ys];
    for (panel, values) in panels.chunks_mut(PANEL * ys).zip(values.chunks(PANEL * LANES * ys)) {
        let width = panel.len() / ys;
        for (at, values) in values.chunks(LANES * ys).enumerate() {
            // Lanes beyond the last x repeat it, and nothing reads what they give.
            let last = values.len() / ys - 1;
            let row = |x: usize| &values[x.min(last) * ys..][..ys];
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            let (e, f, g, h) = (row(4), row(5), row(6), row(7));
            for y in 0..ys {
                panel[y * width + at] = [a[y], b[y], c[y], d[y], e[y], f[y], g[y], h[y]];
            }
        }
    }
    panels
}
