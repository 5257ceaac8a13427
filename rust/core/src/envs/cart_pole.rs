//! A pole hinged on a cart, as in Gymnasium's CartPole-v1.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, Effort, around_zero, single};
use crate::random::Rng;

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = POLE_MASS + 1.0;
/// From the hinge to the pole's middle.
const ARM: f64 = 0.5;
const FORCE: f64 = 10.0;
const TICK: f64 = 0.02;
const TRACK_END: f64 = 2.4;
const FALLEN: f64 = 24.0 * PI / 360.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct CartPole {}

impl Dynamics for CartPole {
    /// The cart's position and velocity, then the pole's angle and its rate.
    type Internal = [f64; 4];
    type Seen = [f64; 4];

    fn reset(&self, rng: &mut Rng) -> [f64; 4] {
        around_zero(0.05, rng)
    }

    fn step(&self, state: &mut [f64; 4], action: usize, _: &mut Rng) -> (f64, bool) {
        push_cart(state, action.effort(2));
        (1.0, state[0].abs() > TRACK_END || state[2].abs() > FALLEN)
    }

    fn observe(&self, state: &[f64; 4]) -> [f64; 4] {
        state.map(single)
    }
}

/// One tick, with an effort from -1 to 1.
#[inline(always)]
pub fn push_cart(state: &mut [f64; 4], effort: f64) {
    let [_, velocity, angle, spin] = *state;
    let (sin, cos) = libm::sincos(angle);
    let push = (effort * FORCE + POLE_MASS * ARM * (spin * spin) * sin) / TOTAL_MASS;
    let inertia = ARM * (4.0 / 3.0 - POLE_MASS * (cos * cos) / TOTAL_MASS);
    let spin_up = (GRAVITY * sin - cos * push) / inertia;
    let speed_up = push - POLE_MASS * ARM * spin_up * cos / TOTAL_MASS;
    for (value, rate) in state.iter_mut().zip([velocity, speed_up, spin, spin_up]) {
        *value += TICK * rate;
    }
}
