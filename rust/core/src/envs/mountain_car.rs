//! An underpowered car in a valley, as in Gymnasium's MountainCar-v0 and MountainCarContinuous-v0.

use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, Effort, single};
use crate::random::{Rng, uniform};

const LEFT_WALL: f64 = -1.2;
const RIGHT_WALL: f64 = 0.6;
const FLAG: f64 = 0.5;
const TOP_SPEED: f64 = 0.07;
const FORCE: f64 = 0.001;
const GRAVITY: f64 = 0.0025;
const CONTINUOUS_FLAG: f64 = 0.45;
const CONTINUOUS_FORCE: f64 = 0.0015;

#[derive(Clone, Serialize, Deserialize)]
pub struct MountainCar {}

impl Dynamics for MountainCar {
    /// Position and velocity.
    type Internal = [f64; 2];
    type Seen = [f64; 2];

    fn reset(&self, rng: &mut Rng) -> [f64; 2] {
        [-0.6 + 0.2 * uniform(rng), 0.0]
    }

    fn step(&self, state: &mut [f64; 2], action: usize, _: &mut Rng) -> (f64, bool) {
        (-1.0, push_car(state, action.effort(3)))
    }

    fn observe(&self, state: &[f64; 2]) -> [f64; 2] {
        state.map(single)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MountainCarContinuous {}

impl Dynamics<[f64; 1]> for MountainCarContinuous {
    type Internal = [f64; 2];
    type Seen = [f64; 2];

    fn reset(&self, rng: &mut Rng) -> [f64; 2] {
        MountainCar {}.reset(rng)
    }

    /// Gymnasium computes this in single precision, but for the start's position, which is double.
    fn step(&self, state: &mut [f64; 2], [effort]: [f64; 1], _: &mut Rng) -> (f64, bool) {
        let position = state[0];
        let phase =
            if position == single(position) { single(3.0 * position) } else { 3.0 * position };
        roll(state, single(effort * single(CONTINUOUS_FORCE)), phase, single);
        let arrived = state[0] >= single(CONTINUOUS_FLAG) && state[1] >= 0.0;
        (100.0 * f64::from(u8::from(arrived)) - effort * effort * 0.1, arrived)
    }

    fn observe(&self, state: &[f64; 2]) -> [f64; 2] {
        state.map(single)
    }
}

/// One tick of `MountainCar`, with an effort from -1 to 1. Returns whether it has passed the flag.
#[inline(always)]
pub fn push_car(state: &mut [f64; 2], effort: f64) -> bool {
    roll(state, effort * FORCE, 3.0 * state[0], |x| x);
    state[0] >= FLAG && state[1] >= 0.0
}

/// The slope is the cosine of `phase`. `round` gives the precision of the arithmetic.
#[inline(always)]
fn roll([position, velocity]: &mut [f64; 2], force: f64, phase: f64, round: impl Fn(f64) -> f64) {
    let push = round(force - round(libm::cos(phase) * GRAVITY));
    *velocity = round((*velocity + push).clamp(-TOP_SPEED, TOP_SPEED));
    *position = round((*position + *velocity).clamp(LEFT_WALL, RIGHT_WALL));
    if *position == round(LEFT_WALL) && *velocity < 0.0 {
        *velocity = 0.0;
    }
}
