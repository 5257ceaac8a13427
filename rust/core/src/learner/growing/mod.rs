//! Lets a learner's table grow as states appear.
//!
//! A state comes either with its number, counting from 0 in order of appearance, or as a point
//! whose bits are a key, which is numbered here.

mod keys;

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Learner;
use crate::bonus::Bonuses;
use crate::envs::{Outcome, State};
use crate::files::{self, DAMAGED, Source, read_nested, write_nested};
use crate::play::Player;
use crate::schedules::Clock;
use crate::values::Snapshot;
use crate::{Error, Result, memory, require};
use keys::Keys;

/// How a table starts, and how it grows.
#[derive(Deserialize)]
pub struct Spec {
    /// The rows of a fresh learner, and how many of them are states already.
    rows: usize,
    states: usize,
    /// The words of a key, or 0 if states come with their numbers.
    width: usize,
    /// The keys of the first states.
    words: Vec<i64>,
    limit: usize,
    /// The message at the limit.
    refusal: String,
    /// The memory that grows with the square of the rows, as least-squares equations do.
    #[serde(default)]
    bytes_per_row_pair: f64,
    /// As for `Learner::grow`.
    #[serde(skip)]
    pub values: Vec<f64>,
    #[serde(skip)]
    pub bytes_per_row: f64,
}

#[repr(align(128))]
pub struct Growing {
    learner: Box<dyn Learner>,
    spec: Arc<Spec>,
    rows: usize,
    /// The rows that are in use.
    states: usize,
    keys: Keys,
    /// Why the present state has no row. `begin` cannot fail, so the next call does.
    refusal: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    rows: usize,
    states: usize,
    words: Vec<u64>,
}

impl Growing {
    pub fn around(learner: Box<dyn Learner>, spec: &Arc<Spec>) -> Box<dyn Learner> {
        let words = Vec::from_iter(spec.words.iter().map(|word| word.cast_unsigned()));
        let (Spec { rows, states, .. }, keys) = (&**spec, Keys::new(spec.width, &words));
        let (rows, states, spec) = (*rows, *states, spec.clone());
        Box::new(Self { learner, spec, rows, states, keys, refusal: None })
    }

    /// The state as the table knows it, which by then has a row for it.
    #[inline(always)]
    fn numbered<'a>(&mut self, state: State<'a>) -> Result<State<'a>> {
        let found = match state.point {
            [] => (state.index < self.states).then_some(state.index),
            key => self.keys.find(key),
        };
        let index = match found {
            Some(index) => index,
            None => self.add(state)?,
        };
        Ok(State { index, point: &[], ..state })
    }

    #[inline(never)]
    fn add(&mut self, state: State) -> Result<usize> {
        let index = if state.point.is_empty() { state.index } else { self.keys.count() };
        self.make_room(index)?;
        if !state.point.is_empty() {
            self.keys.add(state.point);
        }
        self.states = self.states.max(index + 1);
        Ok(index)
    }

    fn make_room(&mut self, index: usize) -> Result<()> {
        require!(index < self.spec.limit, "{}", self.spec.refusal);
        if index < self.rows {
            return Ok(());
        }
        self.grow_to((2 * self.rows).clamp(index + 1, self.spec.limit))
    }

    fn grow_to(&mut self, rows: usize) -> Result<()> {
        let Spec { width, bytes_per_row, bytes_per_row_pair, .. } = *self.spec;
        let per_row = bytes_per_row + Keys::bytes_per_key(width) + rows as f64 * bytes_per_row_pair;
        let bytes = rows as f64 * per_row;
        let fix = "lower runs, or merge states that are alike with state=";
        memory::ensure(bytes, &format!("a table that has grown to {rows} states"), fix)?;
        self.learner.grow(rows, &self.spec.values);
        self.rows = rows;
        Ok(())
    }

    #[inline(always)]
    fn check_has_row(&self) -> Result<()> {
        self.refusal.as_ref().map_or(Ok(()), |refusal| Err(Error::Invalid(refusal.clone())))
    }

    /// The rows that are in use, and their keys if it has numbered them.
    fn trimmed(&self, mut snapshot: Snapshot) -> Snapshot {
        let kept = |length: usize| length / self.rows * self.states;
        let (size, used) = (snapshot.weights.len(), kept(snapshot.weights.len()));
        snapshot.weights.truncate(used);
        snapshot.allowed.truncate(kept(snapshot.allowed.len()));
        for (name, part) in &mut snapshot.parts {
            match *name {
                "critic" => part.truncate(self.states),
                "equations" => {
                    let rows = part.chunks(size + 1).take(used);
                    *part = rows.flat_map(|row| [&row[..used], &row[size..]].concat()).collect();
                }
                _ => {}
            }
        }
        snapshot.with("keys", self.keys.words().into_iter().map(f64::from_bits).collect())
    }
}

impl Player for Growing {
    fn begin(&mut self, state: State) {
        let begun = self.numbered(state).map(|state| self.learner.begin(state));
        self.refusal = begun.err().map(|error| error.to_string());
    }

    fn act(&mut self) -> Result<usize> {
        self.check_has_row()?;
        self.learner.act()
    }

    fn observe(&mut self, action: usize, outcome: &Outcome) -> Result<()> {
        let next = self.numbered(outcome.next)?;
        self.learner.observe(action, &Outcome { next, ..*outcome })
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.check_has_row()?;
        self.learner.act_continuous(action)
    }

    fn observe_continuous(&mut self, action: &[f64], outcome: &Outcome) -> Result<f64> {
        self.check_has_row()?;
        let next = self.numbered(outcome.next)?;
        self.learner.observe_continuous(action, &Outcome { next, ..*outcome })
    }
}

impl Learner for Growing {
    fn update_mask(&mut self, state: State) {
        if let Ok(state) = self.numbered(state) {
            self.learner.update_mask(state);
        }
    }

    fn leave(&mut self) -> Result<()> {
        self.learner.leave()
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        self.check_has_row()?;
        let next = self.numbered(outcome.next)?;
        self.learner.observe_then(action, Outcome { next, ..outcome }, next_action)
    }

    fn follow(&mut self, action: usize) -> Result<()> {
        self.learner.follow(action)
    }

    /// Asking about a state, which must come with its number, does not put its row in use.
    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        match state {
            Some(state) => self.make_room(state.index)?,
            None => self.check_has_row()?,
        }
        self.learner.probabilities(state)
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        self.learner.log_probability(action)
    }

    fn max_poll_interval(&self) -> u64 {
        self.learner.max_poll_interval()
    }

    fn clock(&self) -> Clock {
        self.learner.clock()
    }

    fn snapshot(&self) -> Snapshot {
        self.trimmed(self.learner.snapshot())
    }

    fn exploring_snapshot(&self) -> Snapshot {
        self.trimmed(self.learner.exploring_snapshot())
    }

    fn bonuses(&self) -> Option<&Bonuses> {
        self.learner.bonuses()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(Self {
            learner: self.learner.duplicate(),
            spec: self.spec.clone(),
            keys: self.keys.clone(),
            refusal: self.refusal.clone(),
            ..*self
        })
    }

    fn write(&self, mut out: &mut dyn Write) -> Result<()> {
        rmp::encode::write_array_len(&mut out, 2).map_err(files::unwritten)?;
        let (rows, states, words) = (self.rows, self.states, self.keys.words());
        files::write(out, &Saved { rows, states, words })?;
        write_nested(out, &|out| self.learner.write(out))
    }

    fn read(&mut self, mut source: &mut dyn Source) -> Result<()> {
        rmp::decode::read_array_len(&mut source).map_err(files::damaged)?;
        let Saved { rows, states, words } = files::read(source)?;
        let Spec { width, limit, .. } = *self.spec;
        let sizes_fit = states <= rows && (self.rows..=limit.max(self.rows)).contains(&rows);
        require!(sizes_fit, "{DAMAGED}: its table does not fit its states");
        self.grow_to(rows)?;
        read_nested(source, |source| self.learner.read(source))?;
        // A run that numbered its own states may go on in a loop that numbers them for it.
        let words = if width == 0 { &[] } else { &words[..] };
        require!(words.len() == states * width, "{DAMAGED}: its states are of another form");
        (self.states, self.keys) = (states, Keys::new(width, words));
        Ok(())
    }
}
