//! What each lane's present and next state allow.

use super::{Kind, LaneSet, column_of};
use crate::envs::Column;
use crate::values::Masks;

#[repr(C, align(64))]
pub struct Allowed<'a> {
    /// A bit for each action.
    pub here: Column<u64>,
    pub next: Column<u64>,
    source: Source<'a>,
}

struct Source<'a> {
    /// Those of every table, lane by lane, and how many a lane has.
    masks: Vec<Masks<'a>>,
    tables: usize,
    /// Whether the environment tells what each state allows.
    reported: bool,
    /// Where all lanes have the same fixed masks: each state's, or 0 until it is first read.
    common: Option<Vec<u64>>,
}

impl<'a> Allowed<'a> {
    /// `None` if every action is always allowed.
    pub fn new(
        masks: Vec<Masks<'a>>,
        states: &[usize],
        kind: &Kind,
        reported: bool,
    ) -> Option<Self> {
        (reported || kind.masked).then(|| {
            let tables = masks.len() / states.len();
            let firsts = masks.iter().step_by(tables);
            let here = column_of(firsts.zip(states).map(|(masks, &state)| masks.bits(state)));
            let alike = !reported && masks.iter().all(|other| other.is_known_to_equal(&masks[0]));
            let common = alike.then(|| vec![0; kind.states]);
            Self { here, next: here, source: Source { masks, tables, reported, common } }
        })
    }

    pub fn begin(&mut self, lanes: LaneSet, states: &Column<usize>, reported: &Column<u64>) {
        self.source.read(lanes, states, reported, &mut self.here);
    }

    pub fn arrive(&mut self, lanes: LaneSet, states: &Column<usize>, reported: &Column<u64>) {
        self.source.read(lanes, states, reported, &mut self.next);
    }
}

impl Source<'_> {
    #[inline(never)]
    fn read(
        &mut self,
        lanes: LaneSet,
        states: &Column<usize>,
        reported: &Column<u64>,
        out: &mut Column<u64>,
    ) {
        if let Some(common) = self.common.as_deref_mut() {
            for lane in lanes {
                let bits = &mut common[states[lane]];
                if *bits == 0 {
                    crate::rare();
                    *bits = self.masks[0].bits(states[lane]);
                }
                out[lane] = *bits;
            }
        } else if self.reported {
            for lane in lanes {
                let own = &mut self.masks[lane * self.tables..][..self.tables];
                own.iter_mut().for_each(|masks| masks.adopt_bits(states[lane], reported[lane]));
                out[lane] = reported[lane];
            }
        } else {
            lanes.for_each(|lane| out[lane] = self.masks[lane * self.tables].bits(states[lane]));
        }
    }
}
