//! SwimmerGather: a swimmer among apples and bombs, which it senses ahead of it.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::dynamics::Dynamics;
use super::swimmer::{Pose, Swimmer};
use crate::random::{Rng, below};

/// How many apples there are, and how many bombs.
const EACH: usize = 8;
/// The grid points along each axis, which are 2 apart.
const SIDE: usize = 7;
const CATCH_RANGE: f64 = 1.0;
/// The sensors for each kind, which share the half circle ahead.
const SENSORS: usize = 10;
const SENSOR_RANGE: f64 = 6.0;
/// The coordinates that describe the body.
const BODY: usize = 11;

#[derive(Clone, Serialize, Deserialize)]
pub struct SwimmerGather {
    drag: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pond {
    swimmer: Swimmer,
    /// The places of the apples and of the bombs that are left.
    objects: [Vec<[f64; 2]>; 2],
}

impl Dynamics<[f64; 2]> for SwimmerGather {
    type Internal = Pond;
    type Seen = [f64; BODY + 2 * SENSORS];

    fn reset(&self, rng: &mut Rng) -> Pond {
        let coordinate = |line: usize| 2.0 * line as f64 - (SIDE - 1) as f64;
        let grid = (0..SIDE * SIDE).map(|point| [point / SIDE, point % SIDE].map(coordinate));
        let mut free = Vec::from_iter(grid.filter(|&place| place != [0.0, 0.0]));
        let mut draw = |_| free.swap_remove(below(rng, free.len()));
        let objects = std::array::from_fn(|_| Vec::from_iter((0..EACH).map(&mut draw)));
        Pond { swimmer: Swimmer::new(rng), objects }
    }

    fn step(&self, pond: &mut Pond, efforts: [f64; 2], _: &mut Rng) -> (f64, bool) {
        pond.swimmer.step(efforts, self.drag);
        let [x, y] = pond.swimmer.position();
        let [apples, bombs] = pond.objects.each_mut().map(|places| {
            let before = places.len();
            places.retain(|[a, b]| {
                (a - x) * (a - x) + (b - y) * (b - y) >= CATCH_RANGE * CATCH_RANGE
            });
            (before - places.len()) as f64
        });
        (apples - bombs, false)
    }

    fn observe(&self, Pond { swimmer, objects }: &Pond) -> Self::Seen {
        let Pose { headings: [(sin, cos), ..], spins: [head, middle, tail] } = swimmer.pose();
        let from_head = |[x, y]: [f64; 2]| [x * cos + y * sin, y * cos - x * sin];
        let ([x, y], [neck, hip]) = (swimmer.position(), swimmer.bends());
        let [forward, leftward] = from_head(swimmer.velocity());
        let mut seen = [0.0; BODY + 2 * SENSORS];
        let (body, sensors) = seen.split_at_mut(BODY);
        body[..6].copy_from_slice(&[x, y, cos, sin, neck, hip]);
        body[6..].copy_from_slice(&[forward, leftward, head, middle - head, tail - middle]);
        for (readings, places) in sensors.chunks_mut(SENSORS).zip(objects) {
            for [a, b] in places {
                let [ahead, left] = from_head([a - x, b - y]);
                let distance = (ahead * ahead + left * left).sqrt();
                if ahead >= 0.0 && distance < SENSOR_RANGE {
                    let share = libm::atan2(left, ahead) / PI + 0.5;
                    let sensor = ((share * SENSORS as f64) as usize).min(SENSORS - 1);
                    readings[sensor] = readings[sensor].max(1.0 - distance / SENSOR_RANGE);
                }
            }
        }
        seen
    }
}
