//! Room for float32 that starts on a cache line.

use std::ops::{Deref, DerefMut};

use aligned_vec::AVec;

/// It keeps its room when it shrinks, so that a change of length writes nothing.
#[derive(Clone)]
pub struct Buffer {
    room: AVec<f32>,
    length: usize,
}

impl Default for Buffer {
    fn default() -> Self {
        Self { room: AVec::new(0), length: 0 }
    }
}

impl Buffer {
    /// What it then holds is left over from earlier uses.
    #[inline]
    pub fn with_length(&mut self, length: usize) -> &mut [f32] {
        if self.room.len() < length {
            self.room.resize(length, 0.0);
        }
        self.length = length;
        self
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.room[..self.length]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.room[..self.length]
    }
}
