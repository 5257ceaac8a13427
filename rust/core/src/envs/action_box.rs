//! The bounds of continuous actions.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Each vector has an entry for each coordinate of the flattened action.
#[derive(Clone, Serialize, Deserialize)]
pub struct ActionBox {
    /// Finite, and exact in the action's precision: its largest number stands for no bound.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// Policies work in units where `center ± scale` is ±1, so that the action's own do not matter.
    pub center: Vec<f64>,
    pub scale: Vec<f64>,
    pub shape: Vec<usize>,
    /// Whether the environment takes float32.
    pub single: bool,
}

impl ActionBox {
    pub fn size(&self) -> usize {
        self.low.len()
    }

    /// Whether a coordinate keeps its own units, because it lacks a bound.
    pub fn is_unbounded(&self, axis: usize) -> bool {
        self.high[axis] / 2.0 - self.low[axis] / 2.0 > 2.0 * self.scale[axis]
    }

    #[inline]
    pub fn from_unit(&self, action: &mut [f64]) {
        for ((x, center), scale) in action.iter_mut().zip(&self.center).zip(&self.scale) {
            *x = center + scale * *x;
        }
    }

    #[inline]
    pub fn to_unit(&self, action: &mut [f64]) {
        for ((x, center), scale) in action.iter_mut().zip(&self.center).zip(&self.scale) {
            *x = (*x - center) / scale;
        }
    }

    /// Makes an action one that the environment takes. Rounding cannot pass an exact bound.
    #[inline]
    pub fn clip(&self, action: &mut [f64]) -> Result<()> {
        for ((x, low), high) in action.iter_mut().zip(&self.low).zip(&self.high) {
            if x.is_nan() {
                return Err(Error::Diverged);
            }
            *x = x.max(*low).min(*high);
            if self.single {
                *x = f64::from(*x as f32);
            }
        }
        Ok(())
    }
}
