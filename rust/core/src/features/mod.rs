//! Maps from a point to features. Each kind is one file, and one line of `Spec`.

mod alongside;
mod bins;
mod centers;
mod coarse;
mod expanded;
mod failed;
mod fourier;
mod joined;
mod kanerva;
mod lookup;
mod mixed;
mod normalized;
mod polynomial;
mod rbf;
mod rbf_grid;
mod scaled;
mod tiles;

pub use failed::Failed;
pub use joined::{FeatureHook, Joined};
pub use mixed::Mixed;

use std::sync::Arc;

use serde::Deserialize;

use crate::envs::State;
use crate::job::Job;
use crate::simd::{self, LANES, Level, Simd, SimdBase, f64x8};
use crate::{Result, dispatch, require};

/// Features that all have a value everywhere.
pub trait Dense: Send + Sync {
    /// Writes the features of each point. Both slices hold one row a point.
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]);
}

/// Binary features, of which few are on.
pub trait Sparse: Send + Sync {
    /// Appends the features that are on at one point.
    fn activate(&self, point: &[f64], active: &mut Vec<u32>);

    fn as_bins(&self) -> Option<&bins::Bins> {
        None
    }
}

pub enum Form {
    Dense(Box<dyn Dense>),
    Sparse(Box<dyn Sparse>),
    Joined(Joined),
}

pub struct Features {
    pub dimensions: usize,
    pub count: usize,
    pub form: Form,
}

#[derive(Deserialize)]
pub enum Spec {
    Bins(bins::Spec),
    Coarse(centers::Spec),
    Fourier(fourier::Spec),
    Joined(joined::Spec),
    JoinedBinary(Vec<Spec>),
    Kanerva(kanerva::Spec),
    Lookup(lookup::Spec),
    Normalized(centers::Spec),
    Polynomial(polynomial::Spec),
    Rbf(rbf::Spec),
    RbfGrid(rbf_grid::Spec),
    Scaled(scaled::Spec),
    Tiles(tiles::Spec),
}

/// How many numbers one task of a batch writes: a few hundred microseconds of work.
const TASK_SIZE: usize = 1 << 18;
/// The kernels are quickest on a multiple of so many points.
pub const ROWS: usize = 6;

impl Features {
    pub fn new(spec: Spec) -> Self {
        Self::with_hooks(spec, &[])
    }

    /// `hooks` has one for each of the user's functions that the features join.
    pub fn with_hooks(spec: Spec, hooks: &[Arc<dyn FeatureHook>]) -> Self {
        match spec {
            Spec::Bins(spec) => spec.build(),
            Spec::Coarse(spec) => coarse::build(&spec),
            Spec::Fourier(spec) => spec.build(),
            Spec::Joined(spec) => spec.build(hooks),
            Spec::JoinedBinary(parts) => joined::build_binary(parts),
            Spec::Kanerva(spec) => spec.build(),
            Spec::Lookup(spec) => spec.build(),
            Spec::Normalized(spec) => normalized::build(&spec),
            Spec::Polynomial(spec) => spec.build(),
            Spec::Rbf(spec) => rbf::build(&spec),
            Spec::RbfGrid(spec) => spec.build(),
            Spec::Scaled(spec) => spec.build(),
            Spec::Tiles(spec) => spec.build(),
        }
    }

    /// Bins are learned as a table, with a row for each cell.
    pub fn as_bins(&self) -> Option<&bins::Bins> {
        if let Form::Sparse(sparse) = &self.form { sparse.as_bins() } else { None }
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.form, Form::Dense(_) | Form::Joined(Joined { is_dense: true, .. }))
    }

    /// The features that depend on the action, whose weights all actions share.
    pub fn shared(&self) -> &[u32] {
        if let Form::Joined(joined) = &self.form { &joined.shared } else { &[] }
    }

    /// Where a state lies. `coordinates` has a row for each finite state.
    #[inline(always)]
    pub fn locate<'a>(&self, state: State<'a>, coordinates: &'a [f64]) -> &'a [f64] {
        match state.point {
            [] => &coordinates[state.index * self.dimensions..][..self.dimensions],
            point => point,
        }
    }

    /// Writes every feature of every point, on this thread.
    pub fn fill(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        // With no early exit, the test runs on vectors.
        let are_finite = dispatch!(simd::level(), _simd => points.iter().fold(true, |all, x| all & x.is_finite()));
        require!(are_finite, "points must be finite");
        self.fill_finite(points, out);
        Ok(())
    }

    /// The same, for points that are known to be finite. No function of the user's takes part.
    pub fn fill_finite(&self, points: &[f64], out: &mut [f64]) {
        match &self.form {
            Form::Dense(dense) => dense.fill(simd::level(), points, out),
            Form::Sparse(sparse) => {
                let mut active = Vec::new();
                for (point, row) in points.chunks(self.dimensions).zip(out.chunks_mut(self.count)) {
                    active.clear();
                    sparse.activate(point, &mut active);
                    row.fill(0.0);
                    active.iter().for_each(|&feature| row[feature as usize] += 1.0);
                }
            }
            Form::Joined(joined) => {
                for (point, row) in points.chunks(self.dimensions).zip(out.chunks_mut(self.count)) {
                    let state = State { point, ..State::default() };
                    joined.fill(state, 0, row).expect("only a user's function can fail");
                }
            }
        }
    }

    /// The same, on so many threads.
    pub fn fill_batch(&self, job: (&Job, usize), points: &[f64], out: &mut [f64]) -> Result<()> {
        self.share_out(job, points, (out, self.count), |points, out| self.fill(points, out))
    }

    /// Has so many threads do `work` on pieces of a batch, which has `width` outputs a point.
    pub fn share_out(
        &self,
        (job, threads): (&Job, usize),
        points: &[f64],
        (out, width): (&mut [f64], usize),
        work: impl Fn(&[f64], &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let most = TASK_SIZE / self.count / self.dimensions.div_ceil(8);
        // Several tasks a thread, since one of them may be late to wake.
        let share = (points.len() / self.dimensions).div_ceil(8 * threads);
        let rows = most.min(share).max(1).next_multiple_of(if most > 0 { ROWS } else { 1 });
        let tasks = points.chunks(rows * self.dimensions).zip(out.chunks_mut(rows * width));
        alongside::for_each((job, threads), tasks, |(points, out)| work(points, out))
    }
}

/// Writes as many of the values as `out` has room for. A call of `memcpy` for the last few would
/// force the caller's vectors out of their registers.
#[inline(always)]
fn store<S: Simd>(values: f64x8<S>, out: &mut [f64]) {
    let values = values.to_array();
    match out.first_chunk_mut() {
        Some(whole) => *whole = values,
        None => copy_few(&values, out, out.len()),
    }
}

/// Fewer numbers than fill a vector, and then `padding`.
#[inline(always)]
fn load<S: Simd>(simd: S, few: &[f64], padding: f64) -> f64x8<S> {
    let mut values = [padding; LANES];
    copy_few(few, &mut values, few.len());
    f64x8::load_array(simd, values)
}

#[inline(always)]
fn copy_few(from: &[f64], to: &mut [f64], count: usize) {
    let mut at = 0;
    for length in [4, 2, 1] {
        if count & length != 0 {
            to[at..at + length].copy_from_slice(&from[at..at + length]);
            at += length;
        }
    }
}
