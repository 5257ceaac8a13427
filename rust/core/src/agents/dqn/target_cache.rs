//! The target network's outputs for the next points of the replay.
//!
//! They stay the same until that network is replaced, and meanwhile a transition is often drawn again.

use crate::network::{Network, Pass};

#[derive(Clone, Default)]
pub struct TargetCache {
    /// A row for each slot of the replay.
    outputs: Vec<f32>,
    /// A bit for each slot, set if its row is known.
    known: Vec<u64>,
    missing: Vec<usize>,
    pass: Pass,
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

    /// The rows of `count` slots, of which those in `slots` are right. `write` gives a slot's inputs.
    pub fn outputs(
        &mut self,
        network: &Network,
        count: usize,
        slots: &[usize],
        write: impl Fn(usize, &mut [f32]),
    ) -> &[f32] {
        let Self { outputs, known, missing, pass } = self;
        let (inputs, actions) = (network.sizes()[0], network.sizes()[network.sizes().len() - 1]);
        outputs.resize(count * actions, 0.0);
        known.resize(count.div_ceil(64), 0);
        missing.resize(slots.len(), 0);
        let mut found = 0;
        for &slot in slots {
            missing[found] = slot;
            found += usize::from(known[slot / 64] >> (slot % 64) & 1 == 0);
            known[slot / 64] |= 1 << (slot % 64);
        }
        let rows = pass.inputs_for(network, found).chunks_exact_mut(inputs);
        rows.zip(&*missing).for_each(|(row, &slot)| write(slot, row));
        for (row, slot) in network.propagate(pass).chunks_exact(actions).zip(&*missing) {
            outputs[slot * actions..][..actions].copy_from_slice(row);
        }
        outputs
    }
}
