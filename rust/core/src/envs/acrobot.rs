//! Two hanging links with a motor at the elbow, as in Gymnasium's Acrobot-v1.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, around_zero, single};
use super::runge_kutta::runge_kutta;
use crate::random::Rng;

const GRAVITY: f64 = 9.8;
const TICK: f64 = 0.2;
const TOP_SPINS: [f64; 2] = [4.0 * PI, 9.0 * PI];

#[derive(Clone, Serialize, Deserialize)]
pub struct Acrobot {}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Links {
    /// The shoulder's and the elbow's angles, then their rates.
    motion: [f64; 4],
    /// The sine and cosine of each angle, which the ending, the view and the next step all need.
    turns: [(f64, f64); 2],
}

impl Links {
    fn new(motion: [f64; 4]) -> Self {
        Self { motion, turns: [libm::sincos(motion[0]), libm::sincos(motion[1])] }
    }

    /// Each link has unit length, mass and moment of inertia, and its weight in the middle.
    fn rates(&self, torque: f64) -> [f64; 4] {
        let [_, _, shoulder, elbow] = self.motion;
        let [(sin1, cos1), (sin2, cos2)] = self.turns;
        let (whole_inertia, coupling) = (3.5 + cos2, 1.25 + 0.5 * cos2);
        let outer_load = 0.5 * GRAVITY * (sin1 * cos2 + cos1 * sin2);
        let whole_load =
            1.5 * GRAVITY * sin1 + outer_load - (0.5 * elbow + shoulder) * elbow * sin2;
        let share = coupling / whole_inertia;
        let drive = torque + share * whole_load - 0.5 * shoulder * shoulder * sin2 - outer_load;
        let elbow_up = drive / (1.25 - coupling * share);
        [shoulder, elbow, -(coupling * elbow_up + whole_load) / whole_inertia, elbow_up]
    }
}

impl Dynamics for Acrobot {
    type Internal = Links;
    type Seen = [f64; 6];

    fn reset(&self, rng: &mut Rng) -> Links {
        Links::new(around_zero(0.1, rng).map(single))
    }

    fn step(&self, links: &mut Links, action: usize, _: &mut Rng) -> (f64, bool) {
        let torque = action as f64 - 1.0;
        let rates = |motion| Links::new(motion).rates(torque);
        let mut motion = runge_kutta(links.motion, links.rates(torque), TICK, rates);
        for (joint, top) in TOP_SPINS.into_iter().enumerate() {
            if motion[joint].abs() > PI {
                motion[joint] -= TAU * (motion[joint] / TAU).round();
            }
            motion[joint + 2] = motion[joint + 2].clamp(-top, top);
        }
        *links = Links::new(motion);
        let [(sin1, cos1), (sin2, cos2)] = links.turns;
        let swung_up = -cos1 - (cos1 * cos2 - sin1 * sin2) > 1.0;
        (if swung_up { 0.0 } else { -1.0 }, swung_up)
    }

    fn observe(&self, &Links { motion, turns: [(sin1, cos1), (sin2, cos2)] }: &Links) -> [f64; 6] {
        [cos1, sin1, cos2, sin2, motion[2], motion[3]].map(single)
    }
}
