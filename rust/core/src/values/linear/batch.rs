//! The values of a batch of points, whose features never leave the cache.

use super::{Linear, Stored};
use crate::features::{Features, ROWS};
use crate::job::Job;
use crate::simd::{self, LANES};
use crate::values::kernels;
use crate::{Result, dispatch};

/// About so many features are held at a time.
const HELD: usize = 2048;

impl Linear {
    /// Writes a row of values for each point, on so many threads. The features must be dense.
    pub fn weigh_batch(
        &self,
        job: (&Job, usize),
        features: &Features,
        points: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let Stored { features: count, actions, stride, ref weights, .. } = self.stored;
        let (dimensions, rows) = (features.dimensions, HELD.div_ceil(count).next_multiple_of(ROWS));
        features.share_out(job, points, (out, actions), |points, out| {
            // A row is read on into the next, against the zeros that pad the weights.
            let mut held = vec![0.0; rows.min(out.len() / actions) * count + LANES];
            for (points, out) in points.chunks(rows * dimensions).zip(out.chunks_mut(rows * actions))
            {
                features.fill(points, &mut held[..out.len() / actions * count])?;
                dispatch!(simd::level(), simd => {
                    for (row, values) in out.chunks_exact_mut(actions).enumerate() {
                        kernels::dots(simd, (weights, stride), &held[row * count..][..stride], values);
                    }
                });
            }
            Ok(())
        })
    }
}
