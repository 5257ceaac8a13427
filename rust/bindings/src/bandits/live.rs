//! The engine of `td.bandits.Bandit`.
//!
//! The lock is only ever held together with the GIL, and no Python code runs under it. So no thread
//! waits for it, and `fork` never copies it locked. Long work is done on a view, or in pieces.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use tdzero_core::Result;
use tdzero_core::bandits::live::{
    Category, Contexts, Counts, Feedback, Live, Offers, Query, RecordId, Saved, View,
};
use tdzero_core::custom::PolicyHook;
use tdzero_core::job::Job;

use crate::call::{attached_call, from_spec, long_call, raise};
use crate::reading::plain_number;

type Any<'py> = Bound<'py, PyAny>;
type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Column<'py, T = f64> = PyReadonlyArray1<'py, T>;
/// The arms and, with samples, their probabilities, whether those are exact, and the record ids.
type DecisionColumns = (Vec<usize>, Vec<f64>, Vec<bool>, Vec<String>);

/// The fields of [`Contexts`].
#[derive(FromPyObject)]
struct ContextArrays<'py>(
    Column<'py>,
    usize,
    Option<(Column<'py, i64>, Column<'py, i64>)>,
    Vec<Category>,
);

impl ContextArrays<'_> {
    fn read(&self) -> PyResult<Contexts<'_>> {
        let Self(values, width, sparse, categories) = self;
        let sparse = match sparse {
            Some((starts, columns)) => Some((starts.as_slice()?, columns.as_slice()?)),
            None => None,
        };
        let (values, categories) = (values.as_slice()?, categories.clone());
        Ok(Contexts { values, width: *width, sparse, categories, places: Vec::new() })
    }

    fn feedback<'a>(
        &'a self,
        arms: &'a Column<i64>,
        rewards: &'a Column,
    ) -> PyResult<Feedback<'a>> {
        let (arms, rewards, contexts) = (arms.as_slice()?, rewards.as_slice()?, self.read()?);
        Ok(Feedback { arms, rewards, contexts, probabilities: None, ids: Vec::new(), counts: None })
    }
}

fn optional<'a>(column: Option<&'a Column>) -> PyResult<Option<&'a [f64]>> {
    Ok(column.map(|column| column.as_slice()).transpose()?)
}

/// Below this, winning the GIL back could take longer than the work.
const WORTH_DETACHING: f64 = 1e5;

/// `choose` and `update` do the commonest calls here, and hand any other to the subclass.
#[pyclass(subclass, frozen, module = "tdzero._core.bandits")]
pub struct Engine {
    held: Mutex<Held>,
    /// The function of a custom policy, which only a view calls.
    hook: Option<Arc<dyn PolicyHook>>,
    /// Every arm that there has been, and the number of each. Their hashes run no Python code.
    #[pyo3(get, name = "_labels")]
    labels: Py<PyList>,
    #[pyo3(get, name = "_numbers")]
    numbers: Py<PyDict>,
    /// The address of the label last chosen, which `labels` keeps alive, and its number.
    chosen: [AtomicUsize; 2],
}

struct Held {
    live: Live,
    forks: forkguard::Guard,
}

fn entropy() -> PyResult<u64> {
    getrandom::u64().map_err(|error| PyOSError::new_err(error.to_string()))
}

fn fresh_name() -> PyResult<String> {
    Ok(format!("{:016x}{:016x}", entropy()?, entropy()?))
}

impl Engine {
    #[inline(always)]
    fn lock(&self) -> PyResult<MutexGuard<'_, Held>> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if held.forks.detected_fork() {
            held.live.branch(entropy()?, fresh_name()?);
        }
        Ok(held)
    }

    #[inline(always)]
    fn with<T>(&self, work: impl FnOnce(&mut Live) -> Result<T>) -> PyResult<T> {
        let outcome = work(&mut self.lock()?.live);
        outcome.map_err(raise)
    }

    /// A reward mostly follows its choice, and then the label needs no looking up.
    #[inline(always)]
    fn number(&self, arm: &Any) -> Option<usize> {
        if arm.as_ptr().addr() == self.chosen[0].load(Relaxed) {
            return Some(self.chosen[1].load(Relaxed));
        }
        self.numbers.bind(arm.py()).get_item(arm).ok()??.extract().ok()
    }

    /// Does the rows a piece at a time. An interrupt says in `rows` how many were done.
    fn in_pieces(
        &self,
        py: Python,
        rows: usize,
        piece: usize,
        mut work: impl FnMut(&mut Live, Range<usize>),
    ) -> PyResult<()> {
        for first in (0..rows).step_by(piece) {
            if first > 0
                && let () = py.detach(|| ())
                && let Err(interrupt) = py.check_signals()
            {
                interrupt.value(py).setattr("rows", first)?;
                return Err(interrupt);
            }
            work(&mut self.lock()?.live, first..rows.min(first + piece));
        }
        Ok(())
    }

    fn answer<T: Send>(
        py: Python,
        view: &View,
        work: impl FnOnce(&Job) -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = if view.cost() < WORTH_DETACHING {
            attached_call(1, None, work)
        } else {
            long_call(py, 1, None, work)
        };
        outcome?.map_err(raise)
    }
}

/// No context, a list of numbers, or a flat array of floats.
#[inline(always)]
fn plain_context(context: Option<&Any>) -> Option<Vec<f64>> {
    let Some(context) = context else { return Some(Vec::new()) };
    let features: Vec<f64> = match context.cast::<PyList>() {
        Ok(list) => list.iter().map(|feature| plain_number(&feature)).collect::<Option<_>>()?,
        Err(_) => context.cast_exact::<PyArray1<f64>>().ok()?.to_vec().ok()?,
    };
    (!features.is_empty()).then_some(features)
}

#[pymethods]
impl Engine {
    /// With `saved` it starts from that state, and without a `seed` on that state's stream too.
    #[new]
    fn new(
        settings: &Any,
        labels: Bound<PyList>,
        seed: Option<u64>,
        saved: Option<&Any>,
    ) -> PyResult<Self> {
        let numbers = PyDict::new(labels.py());
        for (number, label) in labels.iter().enumerate() {
            numbers.set_item(label, number)?;
        }
        let mut live =
            Live::new(from_spec(settings)?, labels.len(), seed.unwrap_or(0), fresh_name()?)
                .map_err(raise)?;
        if let Some(saved) = saved {
            let saved: Saved = pythonize::depythonize(saved).map_err(|error| {
                PyValueError::new_err(format!("the saved bandit is damaged: {error}"))
            })?;
            live = live.load(saved, seed.is_none()).map_err(raise)?;
        }
        let held = Mutex::new(Held { live, forks: forkguard::new() });
        let (hook, _) = super::hook_of(settings)?;
        Ok(Self {
            held,
            hook,
            labels: labels.unbind(),
            numbers: numbers.unbind(),
            chosen: Default::default(),
        })
    }

    /// Choose an arm.
    ///
    /// Args:
    ///     context: The features, for a linear rule. A table of them gives a list of choices.
    ///     among: Choose only among these arms, or by a mask with a flag for each of `arms`.
    ///     k: Give a list of the top k distinct arms in place of one arm.
    ///     n: Give a list of n choices, as n calls would.
    ///
    /// Returns:
    ///     An arm. Each of `k`, and `n` or a table of contexts, adds a level of lists.
    #[pyo3(signature = (context=None, *, among=None, k=None, n=None))]
    fn choose<'py>(
        this: &Bound<'py, Self>,
        context: Option<&Any<'py>>,
        among: Option<&Any<'py>>,
        k: Option<&Any<'py>>,
        n: Option<&Any<'py>>,
    ) -> PyResult<Any<'py>> {
        let engine = this.get();
        if among.or(k).or(n).is_none()
            && let Some(context) = plain_context(context)
            && let Ok(arm) = engine.with(|live| live.choose(&context))
        {
            let label = engine.labels.bind(this.py()).get_item(arm)?;
            engine.chosen[0].store(label.as_ptr().addr(), Relaxed);
            engine.chosen[1].store(arm, Relaxed);
            return Ok(label);
        }
        this.call_method1("_choose", (context, among, k, n))
    }

    /// Learn from a reward, or from a list of them. If any row is bad, nothing changes.
    ///
    /// Args:
    ///     arm: The arm, or the record that `decide` gave, in any worker. For a batch, a list.
    ///         A record that has been learned already is passed over.
    ///     reward: A number, or one for each arm in the list. By default, the records' "reward".
    ///     context: The features at the time of the choice, unless the record holds them.
    ///     probability: That of the choice, likewise. Only `EXP3` reads it.
    #[pyo3(signature = (arm, reward=None, context=None, *, probability=None))]
    fn update(
        this: &Bound<Self>,
        arm: &Any,
        reward: Option<&Any>,
        context: Option<&Any>,
        probability: Option<&Any>,
    ) -> PyResult<()> {
        let engine = this.get();
        if probability.is_none()
            && !arm.is_exact_instance_of::<PyDict>()
            && let Some(reward) = reward.and_then(plain_number)
            && let Some(context) = plain_context(context)
            && let Some(number) = engine.number(arm)
            && engine.with(|live| live.update(number, reward, &context, None, None)).is_ok()
        {
            return Ok(());
        }
        this.call_method1("_update", (arm, reward, context, probability)).map(drop)
    }

    fn _learn_one(
        &self,
        arm: usize,
        reward: f64,
        context: Vec<f64>,
        probability: Option<f64>,
        id: Option<&str>,
    ) -> PyResult<()> {
        self.with(|live| live.update(arm, reward, &context, probability, id.map(RecordId::parse)))
    }

    /// `counts` holds the pulls of each row, and their squared deviations unless they paid 0 or 1.
    fn _learn_rows(
        &self,
        arms: Column<i64>,
        rewards: Column,
        contexts: ContextArrays,
        probabilities: Option<Column>,
        ids: Vec<Option<String>>,
        counts: Option<(Column, Option<Column>)>,
    ) -> PyResult<()> {
        let mut feedback = contexts.feedback(&arms, &rewards)?;
        feedback.probabilities = optional(probabilities.as_ref())?;
        feedback.ids = ids.iter().map(|id| id.as_deref().map(RecordId::parse)).collect();
        if let Some((pulls, squares)) = &counts {
            let (pulls, squares) = (pulls.as_slice()?, optional(squares.as_ref())?);
            feedback.counts = Some(Counts { pulls, squares });
        }
        let piece = self.with(|live| live.prepare_rows(&mut feedback))?;
        let learn = |live: &mut Live, rows| live.learn_rows(&feedback, rows);
        self.in_pieces(arms.py(), feedback.arms.len(), piece, learn)
    }

    /// Chooses for each row, and learns and flags the rows where the log chose the same.
    fn _replay_rows<'py>(
        &self,
        arms: Column<'py, i64>,
        rewards: Column,
        contexts: ContextArrays,
        offers: Vec<Vec<usize>>,
        offer_of: Column<i64>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let mut feedback = contexts.feedback(&arms, &rewards)?;
        let (offers, rows) =
            (Offers { lists: &offers, of_row: offer_of.as_slice()? }, feedback.arms.len());
        let piece = self.with(|live| {
            live.prepare_rows(&mut feedback)?;
            live.prepare_replay(&offers, rows)
        })?;
        let mut kept = Vec::with_capacity(rows);
        let replay = |live: &mut Live, rows| live.replay(&feedback, &offers, rows, &mut kept);
        self.in_pieces(arms.py(), rows, piece, replay)?;
        Ok(kept.into_pyarray(arms.py()))
    }

    /// For each row and position.
    fn _decide(
        &self,
        rows: usize,
        contexts: ContextArrays,
        among: Option<Vec<usize>>,
        top: usize,
        samples: usize,
    ) -> PyResult<DecisionColumns> {
        let (py, contexts, among) = (contexts.0.py(), contexts.read()?, among.as_deref());
        let query = Query { rows, contexts, among, top, samples, hook: self.hook.as_deref() };
        let view = self.with(|live| live.view(query, true))?;
        let decisions = Self::answer(py, &view, |job| view.decide(job))?;
        let first = self.lock()?.live.await_rewards(&decisions.arms);
        let numbers = (first.number..).take(decisions.probabilities.len());
        let ids = numbers.map(|number| RecordId { number, ..first }.text()).collect();
        Ok((decisions.arms, decisions.probabilities, decisions.exact, ids))
    }

    /// The arms, and for each row their probabilities or, without `samples`, their values.
    fn _table<'py>(
        &self,
        rows: usize,
        contexts: ContextArrays<'py>,
        among: Option<Vec<usize>>,
        samples: usize,
    ) -> PyResult<(Vec<usize>, Floats<'py>)> {
        let (py, contexts, among) = (contexts.0.py(), contexts.read()?, among.as_deref());
        let hook = self.hook.as_deref().filter(|_| samples > 0);
        let query = Query { rows, contexts, among, top: 1, samples, hook };
        let view = self.with(|live| live.view(query, false))?;
        let work = |job: &Job| if samples > 0 { view.probabilities(job) } else { view.values(job) };
        Ok((view.arms().to_vec(), Self::answer(py, &view, work)?.into_pyarray(py)))
    }

    /// Adds an arm unless it is known. Returns its number, and whether it is new.
    fn _add_arm(&self, label: &Any, features: Vec<f64>) -> PyResult<(usize, bool)> {
        let numbers = self.numbers.bind(label.py());
        if let Some(number) = numbers.get_item(label)? {
            return Ok((number.extract()?, false));
        }
        let number = self.with(|live| live.add(&features))?;
        self.labels.bind(label.py()).append(label)?;
        numbers.set_item(label, number)?;
        Ok((number, true))
    }

    fn _offer(&self, arm: usize, offered: bool) -> PyResult<bool> {
        self.with(|live| live.offer(arm, offered))
    }

    fn _set_arm_features(&self, arm: usize, features: Vec<f64>) -> PyResult<()> {
        self.with(|live| live.set_arm_features(arm, &features))
    }

    fn _categories(&self) -> PyResult<Vec<Category>> {
        self.with(|live| Ok(live.categories().to_vec()))
    }

    fn _pending(&self) -> PyResult<Vec<u64>> {
        self.with(|live| Ok(live.pending()))
    }

    /// Each arm's lowest and highest reward: +∞ and −∞ before any, and NaN where they are unknown.
    fn _extremes<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(self.with(|live| Ok(live.extremes().as_flattened().to_vec()))?.into_pyarray(py))
    }

    fn _offered(&self) -> PyResult<Vec<usize>> {
        self.with(|live| Ok(live.offered().to_vec()))
    }

    /// Those of the arms that are on offer.
    fn _still_offered(&self, mut arms: Vec<usize>) -> PyResult<Vec<usize>> {
        let held = self.lock()?;
        arms.retain(|arm| held.live.offered().binary_search(arm).is_ok());
        Ok(arms)
    }

    /// Four numbers for each arm: the count, mean, squared deviations and credit of its rewards.
    fn _totals<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        let rows =
            |live: &mut Live| Ok(live.totals().iter().flat_map(|total| total.row()).collect());
        Ok(self.with::<Vec<f64>>(rows)?.into_pyarray(py))
    }

    fn _weights<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(self.with(|live| Ok(live.weights()))?.into_pyarray(py))
    }

    /// The state as plain data, and the number of arms that it covers.
    fn _save<'py>(&self, py: Python<'py>, compact: Option<String>) -> PyResult<(Any<'py>, usize)> {
        let saved = self.with(|live| Ok(live.save(compact)))?;
        Ok((pythonize::pythonize(py, &saved)?, saved.arms()))
    }

    /// Arms that only `other` knows are added, and are on offer if they are there.
    fn _merge(&self, py: Python, other: &Self) -> PyResult<()> {
        let export = other.lock()?.live.export();
        self.with(|live| live.check_merge(&export))?;
        let (mut numbers, mut withdrawn) = (Vec::new(), Vec::new());
        for (theirs, label) in other.labels.bind(py).iter().enumerate().take(export.arms()) {
            let (number, new) = self._add_arm(&label, export.features_of(theirs).to_vec())?;
            numbers.push(number);
            if new && export.offered.binary_search(&theirs).is_err() {
                withdrawn.push(number);
            }
        }
        self.with(|live| {
            withdrawn.iter().try_for_each(|&arm| live.offer(arm, false).map(drop))?;
            live.merge(export, &numbers)
        })
    }
}
