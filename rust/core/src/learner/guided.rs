//! A learner in a loop that someone else runs, and which may jump from state to state.

use serde::{Deserialize, Serialize};

use super::Learner;
use crate::env::{Ending, Outcome, State};
use crate::{Result, require, saving};

pub struct Guided {
    pub learner: Box<dyn Learner>,
    place: Place,
}

#[derive(Default, Serialize, Deserialize)]
struct Place {
    actions: usize,
    /// What each finite state allows when a call does not say, or empty for everything.
    usual: Vec<bool>,
    /// Allows every action. It stays empty until a call has barred one, as till then there is
    /// nothing to undo.
    everything: Vec<bool>,
    /// Whether an episode is under way, at the state below.
    under_way: bool,
    /// Whether `allowed` came with the step that led here, and so still holds for the choice.
    announced: bool,
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
}

impl Place {
    /// The state with its allowed actions filled in.
    fn complete<'a>(&'a mut self, state: State<'a>) -> State<'a> {
        if !state.allowed.is_empty() {
            self.everything.resize(self.actions, true);
            return state;
        }
        let usual = self.usual.get(state.index * self.actions..(state.index + 1) * self.actions);
        // A terminal state allows nothing, but must still get an answer.
        State {
            allowed: usual.filter(|row| row.contains(&true)).unwrap_or(&self.everything),
            ..state
        }
    }

    fn is_at(&self, state: State) -> bool {
        self.under_way && self.index == state.index && self.point.iter().eq(state.point)
    }

    fn move_to(&mut self, state: State) {
        (self.under_way, self.index) = (true, state.index);
        if !(state.point.is_empty() && state.allowed.is_empty() && self.allowed.is_empty()) {
            state.point.clone_into(&mut self.point);
            state.allowed.clone_into(&mut self.allowed);
        }
    }
}

impl Guided {
    pub fn new(learner: Box<dyn Learner>, actions: usize, usual: Vec<bool>) -> Self {
        let everything = if usual.is_empty() { Vec::new() } else { vec![true; actions] };
        Self { learner, place: Place { actions, usual, everything, ..Place::default() } }
    }

    /// Goes to a state, where a choice is due. Anywhere but where the last step led starts an
    /// episode.
    pub fn visit(&mut self, state: State) {
        let place = &mut self.place;
        if !place.is_at(state) {
            self.learner.begin(place.complete(state));
        } else if state.allowed.is_empty() && place.announced
            || place.allowed.iter().eq(state.allowed)
        {
            return;
        } else {
            self.learner.look_again(place.complete(state));
        }
        place.announced = false;
        place.move_to(state);
    }

    /// The chance of each action in a state, without going there.
    pub fn probabilities_at(&mut self, state: State) -> Result<Vec<f64>> {
        let Self { learner, place } = self;
        if place.is_at(state) && state.allowed.is_empty() && place.announced {
            return Ok(learner.probabilities(None)?.to_vec());
        }
        let chances = learner.probabilities(Some(place.complete(state))).map(<[f64]>::to_vec);
        if place.under_way && place.index == state.index {
            // A table has one set of allowed actions for a row, which the question has replaced.
            let (point, allowed) = (place.point.clone(), place.allowed.clone());
            learner.look_again(place.complete(State {
                index: state.index,
                point: &point,
                allowed: &allowed,
            }));
        }
        chances
    }

    /// Whether the action may be taken in a state, as far as is known.
    pub fn allows(&mut self, state: State, action: usize) -> bool {
        let place = &mut self.place;
        if state.allowed.is_empty() && place.is_at(state) && !place.allowed.is_empty() {
            return place.allowed[action];
        }
        self.allows_next(state, action)
    }

    /// The same for a state that a step has led to.
    pub fn allows_next(&mut self, state: State, action: usize) -> bool {
        self.place.complete(state).allowed.get(action).is_none_or(|&allowed| allowed)
    }

    /// Learns from a step, and returns the prediction error.
    #[inline]
    pub fn observe(
        &mut self,
        state: State,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        if !self.place.is_at(state) || !state.allowed.is_empty() {
            self.visit(state);
        }
        let Self { learner, place } = self;
        let completed = Outcome { next: place.complete(outcome.next), ..outcome };
        let observed = learner.observe_then(action, completed, next_action);
        place.move_to(outcome.next);
        (place.under_way, place.announced) = (false, true);
        let error = observed?;
        place.under_way = outcome.ending == Ending::Continues;
        Ok(error)
    }

    pub fn save(&self) -> Vec<u8> {
        saving::to_bytes(&(&self.place, serde_bytes::ByteBuf::from(self.learner.save())))
    }

    pub fn load(&mut self, saved: &[u8]) -> Result<()> {
        let (place, learner): (Place, serde_bytes::ByteBuf) = saving::from_bytes(saved)?;
        require!(place.actions == self.place.actions, "the saved learner has other actions");
        self.learner.load(&learner)?;
        self.place = place;
        Ok(())
    }
}
