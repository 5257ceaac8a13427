//! Three rods of unit length and mass, hinged in a row, in a plane of viscous fluid.
//!
//! The equations are Hamilton's, in each link's angle and the momentum conjugate to it. Those
//! momenta sum to the angular momentum, which the integrator then conserves to within rounding.

use std::array::from_fn;
use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::dynamics::around_zero;
use super::runge_kutta::runge_kutta;
use crate::random::Rng;

const TICK: f64 = 0.05;
/// A motor's torque at full effort.
const TORQUE: f64 = 4.0;
/// The bend past which a spring pushes a joint back.
const JOINT_LIMIT: f64 = 100.0 * PI / 180.0;
/// That spring's. Above 87 it could oscillate too fast for `TICK`.
const STIFFNESS: f64 = 40.0;
/// The drag along a link, as a share of that across it.
const LENGTHWISE: f64 = 0.01;
/// A link's moment of inertia about its middle.
const INERTIA: f64 = 1.0 / 12.0;
/// From the centre of mass, link i's middle lies at the sum of `ARMS[i][j]` times link j's heading.
const ARMS: [[f64; 3]; 3] =
    [[1.0 / 3.0, 0.5, 1.0 / 6.0], [-1.0 / 6.0, 0.0, 1.0 / 6.0], [-1.0 / 6.0, -0.5, -1.0 / 3.0]];
/// The transpose of `ARMS` times `ARMS`.
const COUPLING: [[f64; 3]; 3] =
    [[1.0 / 6.0, 0.25, 1.0 / 12.0], [0.25, 0.5, 0.25], [1.0 / 12.0, 0.25, 1.0 / 6.0]];

/// The centre of mass, its velocity, the links' angles from head to tail, and their momenta.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Swimmer([f64; 10]);

/// What follows from a swimmer's angles and momenta.
pub struct Pose {
    /// The sine and cosine of each link's angle.
    pub headings: [(f64, f64); 3],
    /// Each link's angular velocity.
    pub spins: [f64; 3],
}

impl Swimmer {
    /// At the origin, nearly straight and nearly still, and heading along the x axis.
    pub fn new(rng: &mut Rng) -> Self {
        let mut state = around_zero(0.02, rng);
        state[..2].fill(0.0);
        Self(state)
    }

    pub fn position(&self) -> [f64; 2] {
        [self.0[0], self.0[1]]
    }

    pub fn velocity(&self) -> [f64; 2] {
        [self.0[2], self.0[3]]
    }

    /// The angle at each joint: the link behind it, less the link ahead.
    pub fn bends(&self) -> [f64; 2] {
        [self.0[5] - self.0[4], self.0[6] - self.0[5]]
    }

    #[inline(always)]
    pub fn pose(&self) -> Pose {
        let headings: [_; 3] = from_fn(|j| libm::sincos(self.0[4 + j]));
        let [a, b, c] = from_fn(|j| COUPLING[j][j] + INERTIA);
        let [ab, ac, bc] = [(0, 1), (0, 2), (1, 2)].map(|(j, k)| {
            COUPLING[j][k] * (headings[j].1 * headings[k].1 + headings[j].0 * headings[k].0)
        });
        // The mass matrix is symmetric, and is inverted by its cofactors.
        let (xy, xz, yz) = (ac * bc - ab * c, ab * bc - ac * b, ab * ac - a * bc);
        let cofactors =
            [[b * c - bc * bc, xy, xz], [xy, a * c - ac * ac, yz], [xz, yz, a * b - ab * ab]];
        let scale = 1.0 / (a * cofactors[0][0] + ab * xy + ac * xz);
        let spins = cofactors.map(|row| scale * sum(|k| row[k] * self.0[7 + k]));
        Pose { headings, spins }
    }

    /// `drag` is the force on a link that moves sideways at unit speed.
    pub fn step(&mut self, efforts: [f64; 2], drag: f64) {
        let rates = |state| Self(state).rates(efforts, drag);
        self.0 = runge_kutta(self.0, rates(self.0), TICK, rates);
    }

    fn rates(&self, efforts: [f64; 2], drag: f64) -> [f64; 10] {
        let (Pose { headings, spins }, [vx, vy]) = (self.pose(), self.velocity());
        let forces: [_; 3] = from_fn(|i| {
            let x = vx - sum(|j| ARMS[i][j] * spins[j] * headings[j].0);
            let y = vy + sum(|j| ARMS[i][j] * spins[j] * headings[j].1);
            let (sin, cos) = headings[i];
            let (along, across) = (LENGTHWISE * (x * cos + y * sin), y * cos - x * sin);
            [-drag * (along * cos - across * sin), -drag * (along * sin + across * cos)]
        });
        let bends = self.bends();
        let [neck, hip] = from_fn(|j| {
            let excess = bends[j] - bends[j].clamp(-JOINT_LIMIT, JOINT_LIMIT);
            TORQUE * efforts[j] - STIFFNESS * excess
        });
        let motors = [-neck, neck - hip, hip];
        let [head, middle, tail] = from_fn(|j| {
            let (sin, cos) = headings[j];
            let fluid = sum(|i| ARMS[i][j] * (forces[i][1] * cos - forces[i][0] * sin));
            let centrifugal =
                sum(|k| COUPLING[j][k] * (sin * headings[k].1 - cos * headings[k].0) * spins[k]);
            motors[j] + fluid - (drag * INERTIA + centrifugal) * spins[j]
        });
        let [ax, ay] = from_fn(|axis| sum(|i| forces[i][axis]) / 3.0);
        [vx, vy, ax, ay, spins[0], spins[1], spins[2], head, middle, tail]
    }
}

/// A sum over the links.
#[inline(always)]
fn sum(term: impl Fn(usize) -> f64) -> f64 {
    term(0) + term(1) + term(2)
}
