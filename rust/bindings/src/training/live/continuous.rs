//! `act` and `observe`, where actions are continuous.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tdzero_core::envs::{Ending, Outcome};

use super::{Any, HERE, LiveLearner, explained, read_point};
use crate::action_array::{PyActionBox, action_array};
use crate::call::{guarded, raise};

pub fn refuse_mask(name: &str, given: Option<&Any>) -> PyResult<()> {
    let refusal = || format!("{name} needs discrete actions, but these are continuous");
    given.map_or(Ok(()), |_| Err(PyTypeError::new_err(refusal())))
}

impl LiveLearner {
    #[inline(never)]
    pub(super) fn act_continuous<'py>(
        &self,
        PyActionBox { bounds, .. }: &PyActionBox,
        state: &Any<'py>,
    ) -> PyResult<Any<'py>> {
        let py = state.py();
        let (live, [here, _]) = &mut *self.live.lock(py)?;
        let new_states = self.reader.new_states(py);
        self.reader.read(HERE, state, None, here)?;
        let mut action = vec![0.0; bounds.size()];
        guarded(|| live.act_continuous(here.state(), &mut action))?
            .and_then(|()| bounds.clip(&mut action))
            .map_err(|error| explained(py, error, live))?;
        new_states.keep();
        action_array(py, bounds, &action)
    }

    #[inline(never)]
    pub(super) fn observe_continuous(
        &self,
        PyActionBox { bounds, object }: &PyActionBox,
        [state, action, next_state]: [&Any; 3],
        reward: f64,
        ending: Ending,
    ) -> PyResult<f64> {
        let (py, mut taken) = (state.py(), Vec::new());
        if bounds.shape.len() > 1 || !read_point(action, bounds.size(), &mut taken) {
            taken = object.call_method1(py, "read", ("action", action))?.extract(py)?;
        }
        bounds.clip(&mut taken).map_err(raise)?;
        let (live, [here, next]) = &mut *self.live.lock(py)?;
        let new_states = self.reader.new_states(py);
        self.reader.read(HERE, state, None, here)?;
        let mut arrival = here.state();
        if ending != Ending::Terminated {
            self.reader.read(["next_state", "next_allowed"], next_state, None, next)?;
            arrival = next.state();
        }
        new_states.keep();
        let outcome = Outcome { next: arrival, reward, ending };
        guarded(|| live.observe_continuous(here.state(), &taken, outcome))?
            .map_err(|error| explained(py, error, live))
    }
}
