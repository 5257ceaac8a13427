//! Several features one after another, among which may be functions that the user supplies.

use std::sync::Arc;

use serde::Deserialize;

use super::{Features, Form, Mixed, Sparse};
use crate::Result;
use crate::envs::State;

/// A user's function of the state, or of the state and each action.
pub trait FeatureHook: Send + Sync {
    /// Writes finite features: one row, or a row for each action, `stride` apart. `serial` rises
    /// from call to call within a run.
    ///
    /// Where `out` has room after the last row, each may get zeros up to a whole number of vectors.
    /// A vector that was stored whole can be loaded at once, and one stored in pieces cannot.
    fn fill(&self, state: &State, serial: u64, out: &mut [f64], stride: usize) -> Result<()>;
}

#[derive(Deserialize)]
pub struct Spec {
    dimensions: usize,
    actions: usize,
    parts: Vec<PartSpec>,
    normalizes: bool,
}

#[derive(Deserialize)]
enum PartSpec {
    BuiltIn { features: super::Spec, coordinates: Vec<f64> },
    Function { count: usize, per_action: bool },
}

enum Source {
    /// With where each finite state lies for these features.
    BuiltIn(Features, Vec<f64>),
    OfState(Arc<dyn FeatureHook>),
    OfAction(Arc<dyn FeatureHook>),
}

struct Part {
    source: Source,
    first: usize,
    count: usize,
}

pub struct Joined {
    parts: Vec<Part>,
    actions: usize,
    /// The features that depend on the action.
    pub shared: Vec<u32>,
    /// Whether all are dense features of the state alone.
    pub is_dense: bool,
    /// Whether their size is not known in advance, so that steps are divided by the largest so far.
    pub normalizes: bool,
}

impl Spec {
    /// `hooks` has one for each function among the parts.
    pub fn build(self, hooks: &[Arc<dyn FeatureHook>]) -> Features {
        let Self { dimensions, actions, normalizes, .. } = self;
        let (mut hooks, mut parts, mut shared, mut first) = (hooks.iter(), vec![], vec![], 0);
        for part in self.parts {
            let (count, source) = match part {
                PartSpec::BuiltIn { features, coordinates } => {
                    let features = Features::new(features);
                    (features.count, Source::BuiltIn(features, coordinates))
                }
                PartSpec::Function { count, per_action } => {
                    let hook = hooks.next().expect("each function has its hook").clone();
                    if per_action {
                        shared.extend(first as u32..(first + count) as u32);
                    }
                    (count, if per_action { Source::OfAction(hook) } else { Source::OfState(hook) })
                }
            };
            parts.push(Part { source, first, count });
            first += count;
        }
        let is_dense = parts.iter().all(|part| match &part.source {
            Source::BuiltIn(features, _) => features.is_dense(),
            source => matches!(source, Source::OfState(_)),
        });
        let joined = Joined { parts, actions, shared, is_dense, normalizes };
        Features { dimensions, count: first, form: Form::Joined(joined) }
    }
}

impl Part {
    /// `out` starts with its features.
    #[inline(always)]
    fn fill(&self, state: &State, serial: u64, out: &mut [f64]) -> Result<()> {
        match &self.source {
            Source::BuiltIn(features, coordinates) => {
                features.fill_finite(features.locate(*state, coordinates), &mut out[..self.count]);
                Ok(())
            }
            Source::OfState(hook) => hook.fill(state, serial, out, 0),
            Source::OfAction(_) => unreachable!("features of actions are always mixed"),
        }
    }

    /// Appends features of the state alone.
    #[inline(never)]
    fn list(&self, state: &State, serial: u64, out: &mut Mixed) -> Result<()> {
        let start = out.values.len();
        if let Source::BuiltIn(features, places) = &self.source
            && let Form::Sparse(sparse) = &features.form
        {
            sparse.activate(features.locate(*state, places), &mut out.listed);
            shift(&mut out.listed[start..], self.first);
            out.values.resize(out.listed.len(), 1.0);
            return Ok(());
        }
        out.listed.extend(self.first as u32..(self.first + self.count) as u32);
        out.values.resize(start + self.count, 0.0);
        self.fill(state, serial, &mut out.values[start..])
    }
}

impl Joined {
    /// Writes every feature of a state, where none depends on the action. Any more of `out` holds
    /// zeros.
    #[inline(always)]
    pub fn fill(&self, state: State, serial: u64, out: &mut [f64]) -> Result<()> {
        for part in &self.parts {
            part.fill(&state, serial, &mut out[part.first..])?;
        }
        Ok(())
    }

    /// Overwrites `out`, at a cost that does not grow with the binary features that are off.
    #[inline(always)]
    pub fn mix(&self, state: State, serial: u64, out: &mut Mixed) -> Result<()> {
        if out.actions == 0 {
            self.allocate(out);
        }
        out.listed.clear();
        out.values.clear();
        let (stride, mut filled) = (out.stride(), 0);
        for part in &self.parts {
            if let Source::OfAction(hook) = &part.source {
                hook.fill(&state, serial, &mut out.by_action[filled..], stride)?;
                filled += part.count;
            } else {
                part.list(&state, serial, out)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn allocate(&self, out: &mut Mixed) {
        (out.actions, out.shared) = (self.actions, self.shared.clone());
        out.by_action = vec![0.0; self.actions * out.stride()];
    }
}

fn shift(features: &mut [u32], first: usize) {
    features.iter_mut().for_each(|feature| *feature += first as u32);
}

/// Binary features one after another, which are binary too. Each comes with its first number.
struct Binary(Vec<(usize, Box<dyn Sparse>)>);

pub fn build_binary(parts: Vec<super::Spec>) -> Features {
    let (mut binary, mut dimensions, mut count) = (Vec::new(), 0, 0);
    for part in parts.into_iter().map(Features::new) {
        let Form::Sparse(sparse) = part.form else { unreachable!("every part is binary") };
        binary.push((count, sparse));
        (dimensions, count) = (part.dimensions, count + part.count);
    }
    Features { dimensions, count, form: Form::Sparse(Box::new(Binary(binary))) }
}

impl Sparse for Binary {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        for (first, part) in &self.0 {
            let start = active.len();
            part.activate(point, active);
            shift(&mut active[start..], *first);
        }
    }
}
