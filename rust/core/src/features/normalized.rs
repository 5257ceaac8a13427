//! Radial basis functions that are divided by their sum.

use super::centers::{self, Centers};
use super::expanded::Expanded;
use super::rbf::UNIT;
use super::{Dense, Features, Form, load, store};
use crate::dispatch;
use crate::lanes::exp2;
use crate::simd::{LANES, Level, Simd, SimdBase, f64x8};

struct Normalized {
    centers: Centers,
    expanded: Option<Expanded>,
}

pub fn build(spec: &centers::Spec) -> Features {
    let (centers, expanded) = (Centers::new(spec, UNIT), Expanded::new(spec, UNIT));
    spec.features(Form::Dense(Box::new(Normalized { centers, expanded })))
}

/// Turns minus the squared distances into shares. It measures from the nearest centre, so that far
/// from all of them it is not 0 / 0.
#[inline(always)]
fn normalize<S: Simd>(simd: S, row: &mut [f64]) {
    let (whole, rest) = row.as_chunks_mut::<LANES>();
    let last = load(simd, rest, f64::NEG_INFINITY);
    let mut nearest = last;
    for &near in whole.iter() {
        nearest = nearest.max(near);
    }
    let (nearest, mut sums) = (nearest.reduce_max(), f64x8::splat(simd, 0.0));
    for out in whole {
        let bumps = exp2(f64x8::load_array(simd, *out) - nearest);
        (*out, sums) = (bumps.to_array(), sums + bumps);
    }
    if !rest.is_empty() {
        let bumps = exp2(last - nearest);
        store(bumps, rest);
        sums += bumps;
    }
    let share = 1.0 / sums.reduce_sum();
    row.iter_mut().for_each(|bump| *bump *= share);
}

impl Dense for Normalized {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        let Centers { dimensions, count, .. } = self.centers;
        dispatch!(level, simd => {
            let finish = {
                #[inline(always)]
                |rows: &mut [f64]| for row in rows.chunks_mut(count) {
                    normalize(simd, row);
                }
            };
            if let Some(expanded) = &self.expanded {
                return expanded.fill(simd, points, out, true, #[inline(always)] |rows, _| finish(rows));
            }
            for (point, row) in points.chunks(dimensions).zip(out.chunks_mut(count)) {
                self.centers.measure(simd, point, row);
                finish(row);
            }
        });
    }
}
