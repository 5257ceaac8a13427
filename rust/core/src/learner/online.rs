//! A learner in a loop that someone else runs, and which may jump from state to state.

mod masks;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Learner;
use crate::envs::{Ending, Outcome, State};
use crate::values::same_mask;
use crate::{Result, files, require};
use masks::{Key, Masks, key};

/// The most states at which steps may wait for a mask.
const MAX_WAITING: usize = 1 << 16;

pub struct OnlineLearner {
    pub learner: Box<dyn Learner>,
    /// Whether the values are a table that starts from one constant. A state's mask then changes
    /// no target before its first visit.
    pub constant_table: bool,
    place: Place,
}

#[derive(Default, Serialize, Deserialize)]
struct Place {
    #[serde(flatten)]
    masks: Masks,
    /// Whether an episode is under way, at the state below.
    under_way: bool,
    #[serde(flatten)]
    here: OwnedState,
    /// Steps whose targets wait for the next state's mask, by that state.
    #[serde(default)]
    waiting: BTreeMap<Key, Vec<WaitingStep>>,
    /// How many calls of `act` no step has followed yet.
    #[serde(default)]
    open_choices: u64,
    /// Whether a state whose mask is not known is refused, rather than allowing everything.
    #[serde(default)]
    needs_masks: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct OwnedState {
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
}

impl OwnedState {
    fn get(&self) -> State<'_> {
        State { index: self.index, point: &self.point, allowed: &self.allowed }
    }

    #[inline]
    fn set(&mut self, state: State) {
        self.index = state.index;
        if !state.point.is_empty() {
            state.point.clone_into(&mut self.point);
        }
        if !(state.allowed.is_empty() && self.allowed.is_empty()) {
            state.allowed.clone_into(&mut self.allowed);
        }
    }
}

#[derive(Serialize, Deserialize)]
struct WaitingStep {
    state: OwnedState,
    action: usize,
    reward: f64,
    next_action: Option<usize>,
}

impl Place {
    #[inline]
    fn is_at(&self, state: State) -> bool {
        self.under_way && self.here.index == state.index && self.here.point.iter().eq(state.point)
    }
}

impl OnlineLearner {
    /// `masks` has a row for each finite state, or is empty. A row that allows nothing is not known.
    pub fn new(mut learner: Box<dyn Learner>, actions: usize, masks: Vec<bool>) -> Self {
        learner.refresh();
        let place = Place { masks: Masks::new(actions, masks), ..Place::default() };
        Self { learner, constant_table: false, place }
    }

    /// From now on, refuses to choose in a state whose mask is not known.
    pub fn require_masks(&mut self) {
        self.place.needs_masks = true;
    }

    /// Saves the time of recording masks, where every call gives its own.
    pub fn stop_recording_masks(&mut self) {
        self.place.masks.always_given = true;
    }

    /// Whether a state has shown a mask that is still remembered.
    pub fn remembers(&self, state: State) -> bool {
        self.place.masks.last(state).is_some()
    }

    /// Whether a state has shown one and the same mask at every visit.
    pub fn has_fixed_mask(&self, state: State) -> bool {
        !self.place.masks.varies(state) && self.remembers(state)
    }

    /// The masks of the finite states, as in a `Snapshot`.
    pub fn masks(&self) -> Vec<bool> {
        self.place.masks.snapshot()
    }

    /// Goes to a state, where a choice is due. Anywhere but where the last step led, the episode
    /// under way is left as at a time limit, and another begins.
    #[inline]
    pub fn visit(&mut self, state: State) -> Result<()> {
        let Self { learner, place, .. } = self;
        let stays = place.is_at(state);
        if stays && (state.allowed.is_empty() || same_mask(&place.here.allowed, state.allowed)) {
            place.masks.record(state);
            return Ok(());
        }
        if !stays {
            learner.leave()?;
        }
        place.masks.record(state);
        let state = place.masks.complete(state);
        if stays {
            learner.update_mask(state);
        } else {
            learner.begin(state);
        }
        place.here.set(state);
        place.under_way = true;
        Ok(())
    }

    /// `visit`, where states are finite and none has a mask. An episode that has ended, as every
    /// trial of a bandit has, is not left again.
    #[inline(always)]
    pub(super) fn visit_unmasked(&mut self, index: usize) -> Result<()> {
        let Self { learner, place, .. } = self;
        if place.under_way {
            if place.here.index == index {
                return Ok(());
            }
            learner.leave()?;
        }
        learner.begin(State { index, ..State::default() });
        (place.here.index, place.under_way) = (index, true);
        Ok(())
    }

    /// `observe`, in the state of `visit_unmasked`.
    #[inline(always)]
    pub(super) fn observe_unmasked(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        self.place.here.index = outcome.next.index;
        self.place.under_way = outcome.ending == Ending::Continues;
        self.learner.observe_then(action, outcome, next_action)
    }

    /// Picks an action in a state, after learning from a step that waited for its mask.
    #[inline]
    pub fn act(&mut self, state: State) -> Result<usize> {
        self.check_mask_is_known(state)?;
        self.learn_from_waiting(state)?;
        self.visit(state)?;
        let Place { masks, here, open_choices, .. } = &mut self.place;
        if masks.in_use {
            masks.record(here.get());
            masks.record_point(here.get());
        }
        *open_choices += 1;
        self.learner.act()
    }

    /// Picks a continuous action in a state. It may lie outside its bounds.
    pub fn act_continuous(&mut self, state: State, action: &mut [f64]) -> Result<()> {
        self.visit(state)?;
        self.learner.act_continuous(action)
    }

    /// Learns from a step with a continuous action, and returns the prediction error.
    pub fn observe_continuous(
        &mut self,
        state: State,
        action: &[f64],
        outcome: Outcome,
    ) -> Result<f64> {
        self.visit(state)?;
        self.place.under_way = false;
        let error = self.learner.observe_continuous(action, &outcome)?;
        self.place.here.set(outcome.next);
        self.place.under_way = outcome.ending == Ending::Continues;
        Ok(error)
    }

    /// The probability of each action in a state, without going there.
    pub fn probabilities_at(&mut self, state: State) -> Result<Vec<f64>> {
        self.check_mask_is_known(state)?;
        let Self { learner, place, .. } = self;
        if place.is_at(state) && state.allowed.is_empty() {
            return Ok(learner.probabilities(None)?.to_vec());
        }
        let probabilities =
            learner.probabilities(Some(place.masks.complete(state))).map(<[f64]>::to_vec);
        // A table keeps one mask for each row, which asking for the probabilities has replaced.
        let remembered = place.masks.complete(State { allowed: &[], ..state });
        if !state.allowed.is_empty() && remembered.allowed != state.allowed {
            // Only the mask that it leaves matters, so a policy's error here is not the caller's.
            let _ = learner.probabilities(Some(remembered));
        }
        if place.under_way && !remembered.allowed.is_empty() {
            learner.update_mask(place.masks.complete(place.here.get()));
        }
        probabilities
    }

    /// Whether the action may be taken in a state, as far as is known.
    #[inline]
    pub fn allows(&self, state: State, action: usize) -> bool {
        let place = &self.place;
        if state.allowed.is_empty() && !state.point.is_empty() && place.is_at(state) {
            return place.here.allowed.get(action) != Some(&false);
        }
        self.allows_next(state, action)
    }

    /// The same for a state that a step has led to.
    #[inline]
    pub fn allows_next(&self, state: State, action: usize) -> bool {
        let masks = &self.place.masks;
        let remembered = || (!masks.varies(state)).then(|| masks.last(state))??.get(action);
        state.allowed.get(action).or_else(remembered) != Some(&false)
    }

    /// Learns from a step at once, and returns the prediction error. A next state that comes with
    /// no mask has the one that it last had.
    #[inline]
    pub fn observe(
        &mut self,
        state: State,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        self.visit(state)?;
        self.observe_here(action, outcome, next_action)
    }

    /// `observe`, in the state of the last `visit`.
    #[inline(always)]
    pub(super) fn observe_here(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        let Self { learner, place, .. } = self;
        if outcome.ending != Ending::Terminated {
            place.masks.record(outcome.next);
        }
        let next = place.masks.complete(outcome.next);
        place.under_way = false;
        let error = learner.observe_then(action, Outcome { next, ..outcome }, next_action)?;
        place.here.set(next);
        place.under_way = outcome.ending == Ending::Continues;
        Ok(error)
    }

    /// `observe`, unless the target depends on a mask that only the next `act` can tell. Then the
    /// step waits for that call, and its error is NaN.
    #[inline]
    pub fn observe_or_wait(
        &mut self,
        state: State,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        let waits = self.place.masks.in_use && self.must_wait(outcome)?;
        match self.place.open_choices.checked_sub(1) {
            Some(open) => self.place.open_choices = open,
            // The loop does not call `act`, so the mask will not come.
            None => self.learn_from_waiting(state)?,
        }
        if !waits {
            let error = self.observe(state, action, outcome, next_action)?;
            self.place.masks.record_point(outcome.next);
            return Ok(error);
        }
        let (place, reward) = (&mut self.place, outcome.reward);
        let mut step = WaitingStep { state: OwnedState::default(), action, reward, next_action };
        let stays = place.is_at(state) && state.allowed.is_empty();
        step.state.set(if stays { place.here.get() } else { place.masks.complete(state) });
        place.waiting.entry(key(outcome.next)).or_default().push(step);
        Ok(f64::NAN)
    }

    fn must_wait(&self, Outcome { next, ending, .. }: Outcome) -> Result<bool> {
        let Place { masks, waiting, .. } = &self.place;
        let told = ending == Ending::Terminated || !next.allowed.is_empty();
        if told || !masks.varies(next) && (self.constant_table || self.remembers(next)) {
            return Ok(false);
        }
        if ending == Ending::Truncated {
            require!(
                !masks.restrictive,
                "a truncated step looks ahead, and this learner cannot know what next_state \
                 allows: pass next_allowed="
            );
            return Ok(false);
        }
        require!(
            waiting.len() < MAX_WAITING,
            "{MAX_WAITING} steps wait for `act` to tell what their next states allow: pass \
             next_allowed="
        );
        Ok(true)
    }

    /// Learns from the latest step that led to the state and waits for its mask, if there is one.
    #[inline]
    fn learn_from_waiting(&mut self, next: State) -> Result<()> {
        if self.place.waiting.is_empty() {
            return Ok(());
        }
        let (waiting, key) = (&mut self.place.waiting, key(next));
        let Some(step) = waiting.get_mut(&key).and_then(Vec::pop) else { return Ok(()) };
        if waiting[&key].is_empty() {
            waiting.remove(&key);
        }
        let next_action = step.next_action.filter(|&action| self.allows_next(next, action));
        let outcome = Outcome { next, reward: step.reward, ending: Ending::Continues };
        self.observe(step.state.get(), step.action, outcome, next_action).map(drop)
    }

    #[inline]
    fn check_mask_is_known(&self, state: State) -> Result<()> {
        require!(
            !self.place.needs_masks || !state.allowed.is_empty() || self.remembers(state),
            "this learner was trained with masks, and cannot know what this state allows: pass \
             its actions or its mask as allowed="
        );
        Ok(())
    }

    pub fn save(&self) -> Vec<u8> {
        files::to_bytes(&(&self.place, serde_bytes::ByteBuf::from(self.learner.save())))
    }

    pub fn load(&mut self, saved: &[u8]) -> Result<()> {
        let (place, learner): (Place, serde_bytes::ByteBuf) = files::from_bytes(saved)?;
        let same_actions = place.masks.actions == self.place.masks.actions;
        require!(same_actions, "the saved learner has other actions");
        self.learner.load(&learner)?;
        self.place = place;
        Ok(())
    }
}
