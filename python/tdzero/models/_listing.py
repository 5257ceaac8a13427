"""The saved form of the engine's model: flat lists of its pairs and their outcomes, or
the arrays of its shared shocks.
"""

import copyreg
from typing import Any

from .._base.migrations import MODEL_LISTS
from .._base.saved import Saved
from .._core import models as engine
from . import _shocks


class Listing(Saved):
    """Stands for a `Model` in files and pickles, and loads as one."""

    def __init__(self, model: engine.Model) -> None:
        self._model = model

    def _saved_state(self) -> dict[str, Any]:
        if arrays := _shocks.saved_arrays(self._model):
            return {"shocks": arrays}
        states, actions, start, lists = self._model.listing()
        sizes = {"states": states, "actions": actions, "start": start}
        return sizes | dict(zip(MODEL_LISTS, lists, strict=True))

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Any:
        if "shocks" in state:
            return _shocks.restored(state["shocks"])
        lists: Any = tuple(state[name] for name in MODEL_LISTS)
        states, actions = range(state["states"]), range(state["actions"])
        return engine.from_listing(states, actions, state["start"], lists)


copyreg.pickle(engine.Model, lambda model: Listing(model).__reduce_ex__(2))
