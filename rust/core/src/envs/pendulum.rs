//! A pendulum to swing up with a weak motor, as in Gymnasium's Pendulum-v1.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, around_zero, single};
use crate::random::Rng;

const TICK: f64 = 0.05;
const TOP_SPIN: f64 = 8.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pendulum {}

impl Dynamics<[f64; 1]> for Pendulum {
    /// The angle from upright, and its rate.
    type Internal = [f64; 2];
    type Seen = [f64; 3];

    fn reset(&self, rng: &mut Rng) -> [f64; 2] {
        let ([angle], [spin]) = (around_zero(PI, rng), around_zero(1.0, rng));
        [angle, spin]
    }

    fn step(&self, [angle, spin]: &mut [f64; 2], [torque]: [f64; 1], _: &mut Rng) -> (f64, bool) {
        // Gymnasium works out the terms that have only the torque in single precision.
        let torque = torque as f32;
        let (effort, drive) = (f64::from(0.001 * (torque * torque)), f64::from(3.0 * torque));
        let tilt = (*angle + PI).rem_euclid(TAU) - PI;
        let cost = tilt * tilt + 0.1 * (*spin * *spin) + effort;
        *spin = (*spin + (15.0 * libm::sin(*angle) + drive) * TICK).clamp(-TOP_SPIN, TOP_SPIN);
        *angle += *spin * TICK;
        (-cost, false)
    }

    fn observe(&self, &[angle, spin]: &[f64; 2]) -> [f64; 3] {
        let (sin, cos) = libm::sincos(angle);
        [cos, sin, spin].map(single)
    }
}
