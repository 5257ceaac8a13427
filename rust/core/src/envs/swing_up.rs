//! The cart-pole, with the pole hanging down and a reward only for holding it up.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::cart_pole::push_cart;
use super::dynamics::{Dynamics, Effort, around_zero, single};
use crate::random::Rng;

const TRACK_END: f64 = 2.4;
/// The cosine of the angle within which the pole is up.
const UPRIGHT: f64 = 0.95;
/// The angular speed under which it is held there, and not just passing.
const STEADY: f64 = 1.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct SwingUp {}

impl<A: Effort> Dynamics<A> for SwingUp {
    type Internal = [f64; 4];
    type Seen = [f64; 4];

    fn reset(&self, rng: &mut Rng) -> [f64; 4] {
        let [position, velocity, angle, spin] = around_zero(0.05, rng);
        [position, velocity, wrapped(angle + PI), spin]
    }

    fn step(&self, state: &mut [f64; 4], action: A, _: &mut Rng) -> (f64, bool) {
        push_cart(state, action.effort(2));
        state[2] = wrapped(state[2]);
        let [position, _, angle, spin] = *state;
        let held = libm::cos(angle) > UPRIGHT && spin.abs() < STEADY;
        (f64::from(u8::from(held)), position.abs() > TRACK_END)
    }

    fn observe(&self, state: &[f64; 4]) -> [f64; 4] {
        state.map(single)
    }
}

fn wrapped(angle: f64) -> f64 {
    if angle.abs() <= PI { angle } else { libm::remainder(angle, 2.0 * PI) }
}
