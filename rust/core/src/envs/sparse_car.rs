//! The mountain car, paying 1 at the flag and nothing on the way.

use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, Effort};
use super::mountain_car::{MountainCar, push_car};
use crate::random::Rng;

#[derive(Clone, Serialize, Deserialize)]
pub struct SparseCar {}

impl<A: Effort> Dynamics<A> for SparseCar {
    type Internal = [f64; 2];
    type Seen = [f64; 2];

    fn reset(&self, rng: &mut Rng) -> [f64; 2] {
        MountainCar {}.reset(rng)
    }

    fn step(&self, state: &mut [f64; 2], action: A, _: &mut Rng) -> (f64, bool) {
        let arrived = push_car(state, action.effort(3));
        (f64::from(u8::from(arrived)), arrived)
    }

    fn observe(&self, state: &[f64; 2]) -> [f64; 2] {
        MountainCar {}.observe(state)
    }
}
