//! A table for each lane, read and written in place.
//!
//! Addresses are worked out as vectors. States and actions are first held to the tables' shape,
//! which leaves valid ones as they are, and spares a bounds check in every lane. All addresses are
//! found before any is read, since a processor overlaps short chains of work but not long ones.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU64;

use super::{BLOCKS, LaneSet, States, store_words, words_in};
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::simd::{Bytes, is_widest, prefetch_address};
use crate::simd::{
    LANES, Select, Simd, SimdBase, SimdCombine, SimdMask, f64x2, f64x4, f64x8, mask64x8, u64x8,
};
use crate::words::{at_most, indices_of, small_product};

/// A value lies at `(state * actions + action) * spacing`.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub actions: usize,
    pub spacing: usize,
}

impl Layout {
    pub fn packed(actions: usize) -> Self {
        Self { actions, spacing: 1 }
    }

    /// That of `Traced`, where each value has its trace beside it.
    pub fn traced(actions: usize) -> Self {
        Self { actions, spacing: 2 }
    }

    pub fn row_length(&self) -> usize {
        self.actions * self.spacing
    }
}

/// A state and an action for each lane.
type Pairs<'a> = (&'a Column<usize>, &'a Column<usize>);

/// An address for each lane of a block.
type Places = [*mut f64; LANES];

/// Tables to read.
#[repr(C, align(64))]
pub struct Rows<'a> {
    /// The exposed address of each table, which holds rows up to its `last_states` throughout `'a`.
    starts: Column<u64>,
    last_states: Column<u64>,
    /// These, and each table's size in bytes, have at most 32 bits.
    last_action: u64,
    row_bytes: u64,
    value_bytes: u64,
    layout: Layout,
    /// The one row of the lanes that are not in use.
    spare: Vec<f64>,
    tables: PhantomData<&'a [f64]>,
}

impl<'a> Rows<'a> {
    pub fn new(tables: impl IntoIterator<Item = &'a [f64]>, layout: Layout) -> Self {
        Self::of(tables.into_iter().map(|table| (table.as_ptr(), table.len())), layout)
    }

    /// # Safety
    /// Nothing may write to the cells while a method of the result runs.
    pub unsafe fn of_cells(
        tables: impl IntoIterator<Item = &'a [AtomicU64]>,
        layout: Layout,
    ) -> Self {
        Self::of(tables.into_iter().map(|table| (table.as_ptr().cast(), table.len())), layout)
    }

    fn of(tables: impl Iterator<Item = (*const f64, usize)>, layout: Layout) -> Self {
        let narrow = |size: Option<usize>| {
            let size = size.and_then(|size| u32::try_from(size).ok());
            u64::from(size.expect("a table's shape is in range"))
        };
        let value_bytes = narrow(layout.spacing.checked_mul(size_of::<f64>()));
        let row_bytes = narrow(layout.actions.checked_mul(value_bytes as usize));
        let mut spare = vec![0.0; layout.row_length()];
        let mut starts = [spare.as_mut_ptr().expose_provenance() as u64; WIDTH];
        let mut last_states = [0; WIDTH];
        for (lane, (start, length)) in tables.enumerate() {
            narrow(length.checked_mul(size_of::<f64>()));
            starts[lane] = start.expose_provenance() as u64;
            last_states[lane] = narrow((length / layout.row_length()).checked_sub(1));
        }
        let last_action = narrow(layout.actions.checked_sub(1));
        Self {
            starts,
            last_states,
            last_action,
            row_bytes,
            value_bytes,
            layout,
            spare,
            tables: PhantomData,
        }
    }

    #[inline(always)]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    #[inline(always)]
    pub fn actions(&self) -> usize {
        self.layout.actions
    }

    /// One lane's whole table.
    #[inline(always)]
    pub fn of_lane(&self, lane: usize) -> &[f64] {
        let start = with_exposed_provenance_mut(self.starts[lane] as usize);
        let length = (self.last_states[lane] as usize + 1) * self.spare.len();
        // SAFETY: the table is that long, and nothing writes to it while the result is in use.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    #[inline(always)]
    fn locate<'r, S: Simd>(
        &'r self,
        simd: S,
        (lanes, room): (LaneSet, &'r mut Room),
        states: &Column<usize>,
        actions: Option<&Column<usize>>,
    ) -> Located<'r> {
        for block in lanes.blocks() {
            let states =
                at_most(indices_of(simd, states, block), words_in(simd, &self.last_states, block));
            let mut found =
                words_in(simd, &self.starts, block) + small_product(states, self.row_bytes);
            if let Some(actions) = actions {
                let actions =
                    at_most(indices_of(simd, actions, block), u64x8::splat(simd, self.last_action));
                found += small_product(actions, self.value_bytes);
            }
            room.0[block].write(found.to_array());
        }
        let layout = if actions.is_some() { Layout::packed(1) } else { self.layout };
        Located { room, blocks: lanes.blocks(), layout }
    }

    /// Asks for both ends of each lane's row to be brought into the cache, so that all their waits
    /// overlap.
    #[inline(never)]
    pub fn fetch(&self, lanes: LaneSet, states: &Column<usize>) {
        dispatch_vectors!(|simd| {
            let (room, last) = (&mut Room::default(), self.layout.row_length() - 1);
            let rows = self.rows(simd, (lanes, room), states);
            for block in lanes.blocks() {
                for row in rows.of_block(block) {
                    prefetch_address(row);
                    prefetch_address(row.wrapping_add(last));
                }
            }
        });
    }

    /// Finds the row of each lane's state.
    #[inline(always)]
    pub fn rows<'r, S: Simd>(
        &'r self,
        simd: S,
        at: (LaneSet, &'r mut Room),
        states: &Column<usize>,
    ) -> Located<'r> {
        self.locate(simd, at, states, None)
    }

    /// Finds one value in each lane's table, as a row of its own.
    #[inline(always)]
    pub fn values<'r, S: Simd>(
        &'r self,
        simd: S,
        at: (LaneSet, &'r mut Room),
        (states, actions): Pairs,
    ) -> Located<'r> {
        self.locate(simd, at, states, Some(actions))
    }
}

/// Holds the addresses of a `Located`, which would be copied at every move if it held them itself.
#[repr(align(64))]
pub struct Room([MaybeUninit<[u64; LANES]>; BLOCKS]);

impl Default for Room {
    #[inline(always)]
    fn default() -> Self {
        Self([const { MaybeUninit::uninit() }; BLOCKS])
    }
}

/// A row in each lane's table.
pub struct Located<'a> {
    /// The addresses of `blocks` are written, and lie in tables that are borrowed for `'a`.
    room: &'a Room,
    blocks: Range<usize>,
    layout: Layout,
}

impl Located<'_> {
    #[inline(always)]
    fn of_block(&self, block: usize) -> Places {
        assert!(self.blocks.contains(&block));
        // SAFETY: the block is one of those that were written.
        let addresses = unsafe { self.room.0[block].assume_init_ref() };
        let mut places = [std::ptr::null_mut(); LANES];
        for lane in 0..LANES {
            places[lane] = with_exposed_provenance_mut(addresses[lane] as usize);
        }
        places
    }

    /// One action's values in a block.
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, block: usize, action: usize) -> f64x8<S> {
        assert!(action < self.layout.actions);
        // SAFETY: each row is inside its table, and has this action.
        unsafe { gather(simd, &self.of_block(block), action * self.layout.spacing) }
    }

    /// Visits the values of a block's rows, one action after another.
    #[inline(always)]
    pub fn for_each<S: Simd>(&self, simd: S, block: usize, visit: impl FnMut(usize, f64x8<S>)) {
        self.for_each_as(self.layout, simd, block, visit);
    }

    /// The same, for a caller that may know the layout as a constant: see `with_layout!`.
    #[inline(always)]
    pub fn for_each_as<S: Simd>(
        &self,
        layout: Layout,
        simd: S,
        block: usize,
        mut visit: impl FnMut(usize, f64x8<S>),
    ) {
        assert!(layout == self.layout);
        let (Layout { actions, spacing }, rows) = (layout, self.of_block(block));
        let pairs = if spacing == 1 { actions / 2 } else { 0 };
        let fours = if is_widest(simd) { pairs / 2 } else { 0 };
        for first in (0..fours).map(|four| 4 * four) {
            // SAFETY: each row is inside its table, and has these four actions.
            let values = unsafe { gather_four(simd, &rows, first) };
            visit(first, values[0]);
            visit(first + 1, values[1]);
            visit(first + 2, values[2]);
            visit(first + 3, values[3]);
        }
        for pair in 2 * fours..pairs {
            // SAFETY: each row is inside its table, and has these two actions.
            let (first, second) = unsafe { gather_two(simd, &rows, 2 * pair) };
            visit(2 * pair, first);
            visit(2 * pair + 1, second);
        }
        for action in 2 * pairs..actions {
            // SAFETY: each row is inside its table, and has this action.
            visit(action, unsafe { gather(simd, &rows, action * spacing) });
        }
    }

    /// The highest allowed value of each row in a block.
    #[inline(always)]
    pub fn max<S: Simd>(
        &self,
        simd: S,
        block: usize,
        (layout, states): (Layout, States),
    ) -> f64x8<S> {
        let mut top = f64x8::splat(simd, 0.0);
        self.for_each_as(
            layout,
            simd,
            block,
            #[inline(always)]
            |action, values| {
                let values = states.masked(values, block, action);
                top = if action == 0 { values } else { top.max(values) };
            },
        );
        top
    }

    /// A bit for each allowed action that has that value.
    #[inline(always)]
    pub fn best<S: Simd>(
        &self,
        simd: S,
        block: usize,
        (layout, states): (Layout, States),
    ) -> u64x8<S> {
        let (top, mut best) = (self.max(simd, block, (layout, states)), u64x8::splat(simd, 0));
        self.for_each_as(
            layout,
            simd,
            block,
            #[inline(always)]
            |action, values| {
                let is_best = states.masked(values, block, action).simd_ge(top);
                best |= is_best.to_vector().bitcast::<u64x8<S>>() & (1 << action);
            },
        );
        best
    }
}

/// Compiles `$body` apart for each short packed layout, with masks and without, which it then knows
/// as constants. `$known` is the layout and the states, as `Located::max` takes them.
#[macro_export]
macro_rules! with_layout {
    (($layout:expr, $states:expr), |$known:ident| $body:expr) => {
        $crate::with_layout!(@each [2 3 4 5 6] ($layout, $states), $known => $body)
    };
    (@each [$($short:literal)+] ($layout:expr, $states:expr), $known:ident => $body:expr) => {
        match ($layout, $states) {
            $(($crate::group::Layout { actions: $short, spacing: 1 }, states @ $crate::group::States { allowed: None, .. }) => {
                let $known = ($crate::group::Layout { actions: $short, spacing: 1 }, $crate::group::States { allowed: None, ..states });
                $body
            })+
            $(($crate::group::Layout { actions: $short, spacing: 1 }, states @ $crate::group::States { allowed: Some(_), .. }) => {
                let $known = ($crate::group::Layout { actions: $short, spacing: 1 }, states);
                $body
            })+
            $known => $body,
        }
    };
}

/// # Safety
/// Each place must be readable `offset` floats further on.
#[inline(always)]
unsafe fn gather<S: Simd>(simd: S, from: &Places, offset: usize) -> f64x8<S> {
    let mut values = [0.0; LANES];
    for lane in 0..LANES {
        // SAFETY: the caller's promise.
        values[lane] = unsafe { from[lane].add(offset).read() };
    }
    f64x8::load_array(simd, values)
}

/// Loads two neighbours at once and transposes, which is far quicker than a gather instruction.
///
/// # Safety
/// Each place must be readable `offset` and `offset + 1` floats further on.
#[inline(always)]
unsafe fn gather_two<S: Simd>(simd: S, from: &Places, offset: usize) -> (f64x8<S>, f64x8<S>) {
    let two = {
        #[inline(always)]
        |lane: usize| {
            // SAFETY: the caller's promise.
            f64x2::load_array(simd, unsafe { from[lane].add(offset).cast::<[f64; 2]>().read() })
        }
    };
    let low = two(0).combine(two(1)).combine(two(2).combine(two(3)));
    let high = two(4).combine(two(5)).combine(two(6).combine(two(7)));
    low.deinterleave(high)
}

/// The same for four, which is quicker still where a register holds eight.
///
/// # Safety
/// Each place must be readable from `offset` to `offset + 3` floats further on.
#[inline(always)]
unsafe fn gather_four<S: Simd>(simd: S, from: &Places, offset: usize) -> [f64x8<S>; 4] {
    let four = {
        #[inline(always)]
        |lane: usize| {
            // SAFETY: the caller's promise.
            f64x4::load_array(simd, unsafe { from[lane].add(offset).cast::<[f64; 4]>().read() })
        }
    };
    let low = four(0).combine(four(1)).deinterleave(four(2).combine(four(3)));
    let high = four(4).combine(four(5)).deinterleave(four(6).combine(four(7)));
    let (even, odd) = (low.0.deinterleave(high.0), low.1.deinterleave(high.1));
    [even.0, odd.0, even.1, odd.1]
}

/// Tables to read and write.
pub struct Tables<'a> {
    rows: Rows<'a>,
    tables: PhantomData<&'a mut [f64]>,
}

impl<'a> Deref for Tables<'a> {
    type Target = Rows<'a>;

    #[inline(always)]
    fn deref(&self) -> &Rows<'a> {
        &self.rows
    }
}

impl<'a> Tables<'a> {
    pub fn new(tables: Vec<&'a mut [f64]>, layout: Layout) -> Self {
        let raw = tables.into_iter().map(|table| (table.as_mut_ptr().cast_const(), table.len()));
        Self { rows: Rows::of(raw, layout), tables: PhantomData }
    }

    /// Tables of whole numbers, which are read and written as the floats with the same bits.
    pub fn of_words(tables: Vec<&'a mut [u64]>, layout: Layout) -> Self {
        let raw = |table: &mut [u64]| (table.as_mut_ptr().cast_const().cast(), table.len());
        Self { rows: Rows::of(tables.into_iter().map(raw), layout), tables: PhantomData }
    }

    /// The bits of one lane's table.
    #[inline(always)]
    pub fn words(&self, lane: usize) -> &[u64] {
        let start = with_exposed_provenance_mut(self.starts[lane] as usize);
        let length = (self.last_states[lane] as usize + 1) * self.spare.len();
        // SAFETY: the table is that long, any bits are a word, and writing needs `&mut self`.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    /// `Rows::values`, to be changed. The tables may still be read meanwhile.
    #[inline(always)]
    pub fn cells<'r, S: Simd>(
        &'r mut self,
        simd: S,
        at: (LaneSet, &'r mut Room),
        pairs: Pairs,
    ) -> (Cells<'r>, &'r Rows<'a>) {
        (Cells(self.values(simd, at, pairs)), self)
    }

    /// `Rows::rows`, to be changed.
    #[inline(always)]
    pub fn rows_mut<'r, S: Simd>(
        &'r mut self,
        simd: S,
        at: (LaneSet, &'r mut Room),
        states: &Column<usize>,
    ) -> Cells<'r> {
        Cells(self.rows.rows(simd, at, states))
    }

    /// Exchanges the two tables of some lanes of a block.
    #[inline(always)]
    pub fn swap<S: Simd>(&mut self, simd: S, other: &mut Self, block: usize, lanes: mask64x8<S>) {
        let (own, theirs) = (&mut self.rows, &mut other.rows);
        let last_states = words_in(simd, &own.last_states, block);
        assert!(own.layout == theirs.layout);
        assert!(last_states.simd_eq(words_in(simd, &theirs.last_states, block)).all_true());
        // A spare row stays with its owner, which frees it.
        let lanes = lanes
            & !words_in(simd, &own.starts, block).simd_eq(own.spare.as_ptr().addr() as u64)
            & !words_in(simd, &theirs.starts, block).simd_eq(theirs.spare.as_ptr().addr() as u64);
        let (first, second) =
            (words_in(simd, &own.starts, block), words_in(simd, &theirs.starts, block));
        store_words(lanes.select(second, first), &mut own.starts, block);
        store_words(lanes.select(first, second), &mut theirs.starts, block);
    }
}

/// Rows that may be changed.
pub struct Cells<'a>(Located<'a>);

impl<'a> Deref for Cells<'a> {
    type Target = Located<'a>;

    #[inline(always)]
    fn deref(&self) -> &Located<'a> {
        &self.0
    }
}

impl Cells<'_> {
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, block: usize, action: usize, values: f64x8<S>) {
        assert!(action < self.layout.actions);
        let (rows, values) = (self.of_block(block), values.to_array());
        for lane in 0..LANES {
            // SAFETY: each row is inside a table that is borrowed mutably, and has this action.
            unsafe { rows[lane].add(action * self.layout.spacing).write(values[lane]) };
        }
    }
}
