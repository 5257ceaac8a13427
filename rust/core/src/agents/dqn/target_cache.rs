//! The target network's outputs for the next points of the replay.
//!
//! They stay the same until that network is replaced, and meanwhile a transition is often drawn again.

#[derive(Clone, Default)]
pub struct TargetCache {
    /// A row for each slot of the replay.
    outputs: Vec<f32>,
    /// A bit for each slot, set if its row is known.
    known: Vec<u64>,
    missing: Vec<usize>,
}

impl TargetCache {
    pub fn forget_all(&mut self) {
        self.known.fill(0);
    }

    pub fn forget(&mut self, slot: usize) {
        if let Some(word) = self.known.get_mut(slot / 64) {
            *word &= !(1 << (slot % 64));
        }
    }

    /// Those of `slots` whose rows `fill` must now be given. The replay has `count` slots.
    pub fn missing(&mut self, slots: &[usize], count: usize, actions: usize) -> &[usize] {
        let Self { outputs, known, missing } = self;
        outputs.resize(count * actions, 0.0);
        known.resize(count.div_ceil(64), 0);
        missing.resize(slots.len(), 0);
        let mut found = 0;
        for &slot in slots {
            missing[found] = slot;
            found += usize::from(known[slot / 64] >> (slot % 64) & 1 == 0);
            known[slot / 64] |= 1 << (slot % 64);
        }
        missing.truncate(found);
        missing
    }

    pub fn fill(&mut self, rows: &[f32], actions: usize) {
        // By columns, since rows are too short to repay a call each.
        for action in 0..actions {
            for (row, slot) in self.missing.iter().enumerate() {
                self.outputs[slot * actions + action] = rows[row * actions + action];
            }
        }
    }

    #[inline(always)]
    pub fn row(&self, slot: usize, actions: usize) -> &[f32] {
        &self.outputs[slot * actions..][..actions]
    }
}
