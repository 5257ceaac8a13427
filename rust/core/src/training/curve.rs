//! A learning curve in bounded memory.

mod marks;

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};

use crate::play::{EpisodeStats, Measure};
use crate::schedules::Unit;
use crate::window;
use marks::{Marks, Spacing};

/// Keeps the totals at the end of each window. Widening the windows only drops some, so the curve
/// has the same bits however the run was paused.
#[derive(Clone, Deserialize)]
#[serde(try_from = "SavedCurve")]
pub struct Curve {
    pub unit: Unit,
    pub points: usize,
    width: u64,
    marks: Marks,
}

#[derive(Serialize, Deserialize)]
struct SavedCurve<'a> {
    unit: Unit,
    points: usize,
    width: u64,
    #[serde(default, serialize_with = "serde_bytes::serialize", deserialize_with = "owned")]
    packed: Cow<'a, [u8]>,
    /// Version 0.1.0 wrote these in place of `packed`.
    #[serde(default, skip_serializing)]
    marks: Vec<EpisodeStats>,
}

fn owned<'a, 'de, D: serde::Deserializer<'de>>(source: D) -> Result<Cow<'a, [u8]>, D::Error> {
    serde_bytes::deserialize::<Vec<u8>, D>(source).map(Cow::Owned)
}

impl Serialize for Curve {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { unit, points, width, ref marks } = *self;
        SavedCurve { unit, points, width, packed: marks.bytes().into(), marks: Vec::new() }
            .serialize(out)
    }
}

impl TryFrom<SavedCurve<'_>> for Curve {
    type Error = &'static str;

    fn try_from(saved: SavedCurve) -> Result<Self, Self::Error> {
        let SavedCurve { unit, points, width, packed, marks } = saved;
        let spacing = Spacing { unit, width };
        let marks = if marks.is_empty() {
            Marks::from_bytes(packed.into_owned(), spacing).ok_or("its curve is cut short")?
        } else {
            Marks::pack(marks.into_iter(), spacing)
        };
        Ok(Self { unit, points, width, marks })
    }
}

impl Curve {
    /// About the most memory that a point takes. With whole rewards it takes a few bytes.
    pub const BYTES_PER_POINT: f64 = 40.0;

    pub fn new(unit: Unit, points: usize) -> Self {
        Self { unit, points, width: 1, marks: Marks::default() }
    }

    /// Whether `fresh` could have grown into this by `now`. If not, a run may never reach a mark.
    pub fn follows(&self, fresh: &Self, now: &EpisodeStats) -> bool {
        let windows = now.clock().read(self.unit).checked_div(self.width);
        (self.unit, self.points) == (fresh.unit, fresh.points)
            && now.steps.max(now.episodes) < 1 << 62
            && windows == Some(self.marks.count())
    }

    /// Where the window under way ends.
    pub fn next_mark(&self) -> u64 {
        (self.marks.count() + 1).saturating_mul(self.width)
    }

    /// Takes note of totals that have not passed `next_mark`.
    #[inline]
    pub fn note(&mut self, stats: &EpisodeStats) {
        let position = stats.clock().read(self.unit);
        if position == self.next_mark() {
            self.marks.push(stats, self.spacing());
        }
        if self.marks.count() > self.points as u64 {
            self.make_room(position);
        }
    }

    /// Widens the windows until a run of this length fits.
    pub fn make_room(&mut self, length: u64) {
        if length <= self.width.saturating_mul(self.points as u64) {
            return;
        }
        let width = window::width(length, self.points);
        if width / self.width > 1 {
            let wider = Spacing { unit: self.unit, width };
            self.marks = Marks::pack(self.marks_at(width), wider);
            self.width = width;
        }
    }

    /// Gives back the memory that was set aside for more marks.
    pub fn shrink_to_fit(&mut self) {
        self.marks.shrink_to_fit();
    }

    /// The narrowest width at which this curve can be read.
    pub fn width(&self, now: &EpisodeStats) -> u64 {
        self.width.max(window::width(now.clock().read(self.unit), self.points))
    }

    /// Writes one mean for each window of `width`. Those that the run has not reached are NaN.
    pub fn read(&self, now: &EpisodeStats, width: u64, measure: Measure, out: &mut [f64]) {
        let (mut marks, mut earlier) = (self.marks_at(width), EpisodeStats::default());
        for mean in out {
            let later = marks.next().unwrap_or(*now);
            *mean = later.mean_since(&earlier, measure);
            earlier = later;
        }
    }

    fn spacing(&self) -> Spacing {
        Spacing { unit: self.unit, width: self.width }
    }

    /// The marks at the ends of windows that are a whole number of times as wide as its own.
    fn marks_at(&self, width: u64) -> impl Iterator<Item = EpisodeStats> {
        let (mut marks, factor) = (self.marks.iter(self.spacing()), width / self.width);
        std::iter::from_fn(move || marks.nth(factor as usize - 1))
    }
}
