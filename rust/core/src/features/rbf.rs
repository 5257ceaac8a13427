//! Gaussian radial basis functions on any centres: `exp(-sum(((x - c) / sigma)^2) / 2)`.

pub use super::centers::Spec;
use super::centers::{Centers, closeness};
use super::expanded::Expanded;
use super::{Dense, Features, Form, load, store};
use crate::dispatch;
use crate::lanes::exp2;
use crate::simd::{LANES, Level, Simd, SimdBase, f64x8, prefetch};

/// The root of `LOG2_E / 2`. It scales a distance so that the feature is 2 to the minus its square.
pub const UNIT: f64 = 0.8493218002880191;

pub fn build(spec: &Spec) -> Features {
    let dense: Box<dyn Dense> = match Expanded::new(spec, UNIT) {
        Some(expanded) => Box::new(ExpandedRbf(expanded)),
        None => Box::new(Rbf::new(spec)),
    };
    spec.features(Form::Dense(dense))
}

struct ExpandedRbf(Expanded);

impl Dense for ExpandedRbf {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        dispatch!(level, simd => self.0.fill(
            simd,
            points,
            out,
            false,
            #[inline(always)]
            |rows, later| exponentiate(simd, rows, later),
        ));
    }
}

/// Turns minus the squared distances into bumps. The processor overlaps more exponentials in a
/// pass of their own than it does behind the distances. Meanwhile it fetches what is written `later`.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, rows: &mut [f64], later: &[f64]) {
    let (whole, rest) = rows.as_chunks_mut::<LANES>();
    // At a centre, a distance that was expanded may round to just below 0.
    for (number, block) in whole.iter_mut().enumerate() {
        prefetch(later.get(number * LANES));
        *block = exp2(f64x8::load_array(simd, *block).min(0.0)).to_array();
    }
    if !rest.is_empty() {
        store(exp2(load(simd, rest, 0.0).min(0.0)), rest);
    }
}

pub struct Rbf {
    pub count: usize,
    centers: Centers,
}

impl Rbf {
    pub fn new(spec: &Spec) -> Self {
        let centers = Centers::new(spec, UNIT);
        Self { count: centers.count, centers }
    }

    /// The features of one point, where they are few.
    #[inline(always)]
    pub fn fill_row<S: Simd>(&self, simd: S, point: &[f64], out: &mut [f64]) {
        for block in 0..self.count.div_ceil(LANES) {
            store(self.block(simd, block, point), &mut out[block * LANES..]);
        }
    }

    /// The features from `8 * block` on.
    #[inline(always)]
    pub fn block<S: Simd>(&self, simd: S, block: usize, point: &[f64]) -> f64x8<S> {
        exp2(closeness(simd, self.centers.block(block, point), point))
    }

    #[inline(always)]
    fn fill_rows<S: Simd>(&self, simd: S, dimensions: usize, points: &[f64], out: &mut [f64]) {
        let (mut points, mut out) = (points, out);
        while !points.is_empty() {
            let (point, row);
            ((point, points), (row, out)) =
                (points.split_at(dimensions), out.split_at_mut(self.count));
            self.centers.measure(simd, point, row);
            exponentiate(simd, row, &[]);
        }
    }
}

impl Dense for Rbf {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        // A constant lets the compiler unroll the loop over dimensions, which matters when short.
        dispatch!(level, simd => match self.centers.dimensions {
            1 => self.fill_rows(simd, 1, points, out),
            2 => self.fill_rows(simd, 2, points, out),
            dimensions => self.fill_rows(simd, dimensions, points, out),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn every_level_gives_the_same_bits_at_every_length() {
        for (count, dimensions) in (1..70).flat_map(|count| (1..5).map(move |d| (count, d))) {
            let centers = Vec::from_iter((0..count * dimensions).map(|i| (i as f64).sin()));
            let sigma = Vec::from_iter(centers.iter().map(|c| 0.6 + c / 2.0));
            let point = &[0.3, -0.2, 0.9, 0.0][..dimensions];
            let formula = |i: usize| {
                let terms = (0..dimensions).map(|d| (d, i * dimensions + d));
                let distances = terms.map(|(d, at)| (point[d] - centers[at]) / sigma[at]);
                (-distances.map(|z| z * z).sum::<f64>() / 2.0).exp()
            };
            let spec = Spec { dimensions, centers: centers.clone(), sigma: sigma.clone() };
            let Form::Dense(rbf) = build(&spec).form else { unreachable!() };
            let rows = Vec::from_iter(levels().into_iter().map(|level| {
                let mut row = vec![f64::NAN; count];
                rbf.fill(level, point, &mut row);
                row
            }));
            assert!(rows.iter().all(|row| *row == rows[0]));
            assert!((0..count).all(|i| (rows[0][i] / formula(i) - 1.0).abs() < 1e-11));
        }
    }
}
