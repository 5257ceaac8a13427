//! Coarse coding: a feature is on inside the ellipsoid around its centre.

use super::centers::{self, Centers, closeness, select};
use super::{Features, Form, Sparse};
use crate::dispatch;
use crate::simd::{self, SimdBase, SimdMask};

/// A point on the rim is inside, though scaling by a reciprocal may round it just past.
const RIM: f64 = 1.0 + 1e-14;

struct Coarse(Centers);

pub fn build(spec: &centers::Spec) -> Features {
    spec.features(Form::Sparse(Box::new(Coarse(Centers::new(spec, 1.0)))))
}

impl Sparse for Coarse {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        dispatch!(simd::level(), simd => select(
            self.0.blocks(point),
            #[inline(always)]
            |strips| closeness(simd, strips, point).simd_ge(-RIM).to_bitmask(),
            active,
        ));
    }
}
