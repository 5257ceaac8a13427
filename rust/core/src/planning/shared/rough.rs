//! A policy's `P · values` in single precision, for an iteration whose result is refined later.

use fearless_simd::f32x16;

use super::{Moves, Shared};
use crate::job::Job;
use crate::simd::{self, Simd, SimdBase, SimdFloat};
use crate::{Result, dispatch};

const LANES: usize = 16;
/// The vectors of x that one task takes.
const PANEL: usize = 4;
/// Fewer multiplications are over before another thread would wake.
const WORTH_THREADS: usize = 1 << 22;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Vector([f32; LANES]);

pub struct RoughProduct {
    ys: usize,
    /// Q as compressed rows, without the entries that are too small to matter.
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
    /// By panel, then by y, then by x.
    values: Vec<Vector>,
    /// By panel, then by row, then by x.
    expected: Vec<Vector>,
    /// By state: the lane of `expected` that it reads.
    places: Vec<u32>,
}

impl RoughProduct {
    /// The share of a residual below which it makes no headway.
    pub const RESOLUTION: f64 = 1e-6;

    /// `None` unless the policy is not random, never ends, and uses much of every row's result.
    pub fn new(shared: &Shared) -> Option<Self> {
        let (Moves::Sure(to), shocks) = (&*shared.moves, &*shared.shocks) else { return None };
        let (xs, ys, rows) = (shocks.xs, shocks.ys, shocks.starts.len() - 1);
        let vectors = xs.div_ceil(LANES);
        let fits = xs >= LANES && rows <= 2 * ys && rows * vectors * LANES < u32::MAX as usize;
        if !(fits && shocks.terminal.is_empty() && shared.is_everywhere()) {
            return None;
        }
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for (next, probability) in (0..rows as u32).map(|row| shocks.row(row)) {
            let least = f64::from(f32::EPSILON) / next.len() as f64;
            let kept = next.iter().zip(probability).filter(|&(_, &p)| p > least);
            entries.extend(kept.map(|(&y, &p)| (y, p as f32)));
            starts.push(entries.len());
        }
        let mut places = Vec::with_capacity(to.len());
        for (&x, &row) in to.iter().zip(&shocks.rows) {
            let first = x as usize / (PANEL * LANES) * PANEL;
            let before = first * rows + row as usize * PANEL.min(vectors - first);
            places.push((before * LANES + x as usize % (PANEL * LANES)) as u32);
        }
        let zeros = |count: usize| vec![Vector([0.0; LANES]); count * vectors];
        Some(Self { ys, starts, entries, values: zeros(ys), expected: zeros(rows), places })
    }

    /// Sets `out = values − γ · P · values + offset`.
    pub fn subtract(
        &mut self,
        (gamma, offset): (f64, f64),
        values: &[f64],
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (ys, starts, entries) = (self.ys, &self.starts[..], &self.entries[..]);
        let panels = self.values.chunks_mut(PANEL * ys).zip(values.chunks(PANEL * LANES * ys));
        let mut tasks = panels.zip(self.expected.chunks_mut(PANEL * (starts.len() - 1)));
        let work = |((panel, values), expected): ((&mut [Vector], &[f64]), &mut [Vector])| {
            let width = panel.len() / ys;
            for (x, values) in values.chunks(ys).enumerate() {
                for (y, &value) in values.iter().enumerate() {
                    panel[y * width + x / LANES].0[x % LANES] = value as f32;
                }
            }
            dispatch!(simd::level(), simd => match width {
                1 => weigh::<_, 1>(simd, starts, entries, panel, expected),
                2 => weigh::<_, 2>(simd, starts, entries, panel, expected),
                3 => weigh::<_, 3>(simd, starts, entries, panel, expected),
                _ => weigh::<_, PANEL>(simd, starts, entries, panel, expected),
            });
            job.tick(0)
        };
        if entries.len() * (values.len() / ys) < WORTH_THREADS {
            tasks.try_for_each(work)?;
        } else {
            job.for_each(tasks, work)?;
        }
        let (expected, places) = (&self.expected[..], &self.places[..out.len()]);
        for state in 0..out.len() {
            let place = places[state] as usize;
            let moved = f64::from(expected[place / LANES].0[place % LANES]);
            out[state] = values[state] - gamma * moved + offset;
        }
        Ok(())
    }
}

#[inline(always)]
fn weigh<S: Simd, const N: usize>(
    simd: S,
    starts: &[usize],
    entries: &[(u32, f32)],
    panel: &[Vector],
    expected: &mut [Vector],
) {
    let by_y = panel.as_chunks::<N>().0;
    for (row, out) in expected.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        let mut sums = [f32x16::splat(simd, 0.0); N];
        for &(y, p) in &entries[starts[row]..starts[row + 1]] {
            let (values, p) = (&by_y[y as usize], f32x16::splat(simd, p));
            for at in 0..N {
                sums[at] = f32x16::load_array_ref(simd, &values[at].0).mul_add_precise(p, sums[at]);
            }
        }
        for at in 0..N {
            sums[at].store_slice(&mut out[at].0);
        }
    }
}
