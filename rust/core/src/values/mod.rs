//! Stores of action values: a table, or weights on features.

mod argmax;
pub(crate) mod kernels;
mod linear;
mod masks;
mod recent;
mod row;
mod table;
mod terms;
mod traced;

pub use crate::elementary::{larger, smaller};
pub use argmax::{Argmax, NO_PICK, SHORT as SHORT_ROW, masked, pick_among};
pub use linear::{Encoded, Encoder, Linear};
pub use masks::{Masks, same_mask};
pub use recent::{Recent, Weights};
pub use row::Row;
pub use table::Table;
pub use terms::Terms;
pub use traced::Traced;

use crate::Result;
use crate::envs::State;
use crate::files::Part;

/// Compiles `$body` once for each short length, which it then knows as a constant.
#[macro_export]
macro_rules! with_length {
    ($length:expr, $known:ident => $body:expr) => {
        $crate::with_length!(@each [1 2 3 4 5 6] $length, $known => $body)
    };
    (@each [$($short:literal)+] $length:expr, $known:ident => $body:expr) => {
        match $length {
            $($short => { let $known: usize = $short; $body })+
            $known => $body,
        }
    };
}

/// A state as a store reads it.
pub trait Point: Part + Default {
    type Encoder: Clone + Send + Sync;

    /// Overwrites this point, reusing its memory. `previous` is the point last encoded.
    fn encode(&mut self, encoder: &Self::Encoder, state: State, previous: &Self);

    /// Comes between `encode` and reading the point. It fails if a user's features did.
    #[inline(always)]
    fn finish(&mut self, _encoder: &Self::Encoder) -> Result<()> {
        Ok(())
    }

    /// What a store multiplies each change at this point by, where features have no known size.
    #[inline(always)]
    fn gain(&self) -> f64 {
        1.0
    }

    /// Moves on to `next`, which is then free to be overwritten.
    fn become_next(&mut self, next: &mut Self) {
        std::mem::swap(self, next);
    }

    /// Becomes a copy of `other`, reusing its own memory.
    #[inline(always)]
    fn copy_from(&mut self, other: &Self) {
        self.clone_from(other);
    }

    /// Which finite state it is, under which visits are counted. A continuous state gives 0.
    fn index(&self) -> usize;

    /// Tells it from the other points that a run holds.
    #[inline(always)]
    fn identity(&self) -> u64 {
        self.index() as u64
    }

    /// The point of a table's row, for an agent that takes only tables.
    fn of_row(_row: usize) -> Self {
        unreachable!("only a table has rows")
    }

    /// Itself, for an agent that takes only features.
    fn encoded(&self) -> &Encoded {
        unreachable!("only features are encoded")
    }

    fn terms(&self) -> Terms<'_>;
}

/// Reading takes `&mut self` because a store may cache. A cache always equals what recomputing
/// would give.
pub trait Values: Part {
    type Point: Point;

    /// Whether it is a table, whose steps are so quick that the loop is compiled for it.
    const TABULAR: bool;

    /// Whether the run is known to be plain: ε-greedy, with constant settings, and with allowed
    /// actions that never change. It gives the same bits, but the tests for all else compile away.
    const PLAIN: bool = false;

    fn value(&mut self, point: &Self::Point, action: usize) -> f64;

    fn row<'a>(&'a mut self, point: &'a Self::Point) -> Row<'a>;

    /// Adds `change` times the point's features to the action's weights.
    fn correct(&mut self, point: &Self::Point, action: usize, change: f64);

    /// `correct` for each of the actions in turn.
    #[inline(always)]
    fn correct_row(&mut self, point: &Self::Point, actions: usize, change: impl Fn(usize) -> f64) {
        (0..actions).for_each(|action| self.correct(point, action, change(action)));
    }

    /// Told which actions a state allows, for a store whose points do not carry that.
    fn restrict(&mut self, _point: &Self::Point, _allowed: &[bool]) {}

    /// A flag for each action, or none if nothing is masked.
    fn allowed<'a>(&'a self, point: &'a Self::Point) -> &'a [bool];

    /// Whether `restrict` has given the point's mask, which may therefore change.
    fn has_shown_mask(&self, _point: &Self::Point) -> bool {
        false
    }

    /// A table's values, to be changed directly. Its masks are added to `masks`.
    fn lend<'a>(&'a mut self, _masks: &mut Vec<Masks<'a>>) -> &'a mut [f64] {
        unreachable!("only a table is lent")
    }

    /// Brings its cache up to date, when it is new and after `lend`. This must come before a row is
    /// read or corrected.
    fn refresh(&mut self) {}

    /// Gives up its values, for an agent that keeps its own. Its masks and its shape remain.
    fn into_masks(self) -> Self {
        self
    }

    /// The number of states or features.
    fn rows(&self) -> usize;

    /// Adds rows that hold `value`, up to `rows` in all.
    fn grow(&mut self, _rows: usize, _value: f64) {
        unreachable!("only a table grows")
    }

    /// Whether its points have `Terms::Dense`.
    fn is_dense(&self) -> bool {
        false
    }

    fn snapshot(&self) -> Snapshot;

    /// `snapshot`, with other weights in place of its own.
    fn snapshot_of(&self, weights: Vec<f64>) -> Snapshot {
        Snapshot { weights, ..self.snapshot() }
    }

    /// The highest allowed value.
    #[inline(always)]
    fn max(&mut self, point: &Self::Point) -> f64 {
        self.row(point).argmax.top
    }
}

/// A store's contents, with a row for each state or feature and a column for each action.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub weights: Vec<f64>,
    /// Empty where every action is allowed. A row that allows nothing is that of a terminal state,
    /// or one whose mask is not known. Features and networks have one such row, for all states.
    pub allowed: Vec<bool>,
    /// Whatever else the agent has learned, such as a critic, by the name that Python reads.
    pub parts: Vec<(&'static str, Vec<f64>)>,
}

impl Snapshot {
    pub fn new(weights: Vec<f64>, allowed: Vec<bool>) -> Self {
        Self { weights, allowed, parts: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, part: Vec<f64>) -> Self {
        self.parts.push((name, part));
        self
    }
}
