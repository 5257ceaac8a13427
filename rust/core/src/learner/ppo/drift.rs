//! Keeps the policy wide while the mean of an unbounded action is still on its way.
//!
//! On a slope, the clipped objective shrinks the deviation by a constant factor at each update, so
//! the mean stops after some five deviations in all. Bounds bring every action that near.

use serde::{Deserialize, Serialize};

use crate::envs::ActionBox;
use crate::network::ppo::Model;

/// The weight of the latest update in the average.
const RATE: f64 = 0.25;
/// The least deviation, in units of how far the size of the means is ahead of its average.
const GAIN: f64 = 2.0;

/// For each coordinate, an exponential average of the root mean square of its means.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Drift(Vec<f64>);

impl Drift {
    /// `samples` are rows of actions, which were drawn with the deviations in `log_std`.
    pub fn widen(&mut self, model: &mut Model, bounds: &ActionBox, drawn: (&[f32], &[f32])) {
        let (samples, log_std) = drawn;
        for (axis, &drawn_with) in log_std.iter().enumerate() {
            let column = samples[axis..].iter().step_by(log_std.len());
            let count = column.len() as f64;
            let square = column.map(|&x| f64::from(x).powi(2)).sum::<f64>() / count;
            let size = (square - (2.0 * f64::from(drawn_with)).exp()).max(0.0).sqrt();
            if self.0.len() == axis {
                self.0.push(size);
            }
            self.0[axis] += RATE * (size - self.0[axis]);
            if bounds.is_unbounded(axis) && size > self.0[axis] {
                model.raise_log_std(axis, (GAIN * (size - self.0[axis])).ln() as f32);
            }
        }
    }
}
