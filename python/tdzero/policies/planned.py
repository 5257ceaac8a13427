"""The policy of a solution."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.checks import Floats, Integers
from ..values import QTable
from .base import ValuePolicy
from .rules import FirstBest


class PlannedPolicy(ValuePolicy):
    """A function from a state to its planned action. With a horizon, `step` says when."""

    rule, seed = FirstBest(), 0

    def __init__(self, mdp: Any, indices: NDArray[np.uint32]) -> None:
        self.mdp, self._indices, self._env = mdp, indices, mdp

    @cached_property
    def indices(self) -> Integers:
        """Each state's action as a position in `mdp.actions`: (S,), or (horizon, S).

        A terminal state has the first action, so that every state can be asked about.
        """
        # The engine's are unsigned, and their differences would wrap.
        signed = self._indices.astype(np.int64)
        signed.flags.writeable = False
        return signed

    def __call__(self, state: Any, allowed: Iterable[Any] | None = None, *, step: int = 0) -> Any:
        if isinstance(allowed, int | np.integer):
            if (state, allowed) in self.mdp.states:
                raise TypeError(f"a state is one argument: write policy(({state!r}, {allowed}))")
            raise TypeError(f"give the step by name, as in policy(state, step={allowed})")
        row = self._indices
        if row.ndim == 2:
            row = row[checks.count("step", step, 0, len(row) - 1)]
        position = int(row[self.mdp.states.position(state)])
        action = self.mdp.actions[position]
        if allowed is not None and not self.mdp.actions.flags("allowed", allowed)[position]:
            raise ValueError(f"the plan for state {state!r} is {action!r}, which is not allowed")
        return action

    def probabilities(
        self, state: Any, allowed: Iterable[Any] | None = None, *, step: int = 0
    ) -> Floats:
        row = np.zeros(len(self.mdp.actions))
        row[self.mdp.actions.position(self(state, allowed, step=step))] = 1.0
        return row

    @cached_property
    def q(self) -> QTable:  # type: ignore[override]
        """1 for the planned action and 0 for the others.

        Acting greedily on the true values could instead follow a tie into a loop.
        """
        self._require_stationary()
        table = QTable(self.mdp.states, self.mdp.actions)
        table.values[np.arange(len(self._indices)), self._indices] = 1.0
        table.allowed = self.mdp.allowed
        return table

    def _require_stationary(self) -> None:
        if self._indices.ndim == 2:
            raise ValueError(
                f"this policy changes over its {len(self._indices):,} steps, so it needs horizon="
                f"{len(self._indices)} in td.evaluate, or a call as policy(state, step=); to repeat"
                " its first step for ever, pass lambda state: policy(state)"
            )

    def _saved_state(self) -> dict[str, Any]:
        return {"mdp": self.mdp, "indices": self._indices}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        PlannedPolicy.__init__(self, **state)

    def __repr__(self) -> str:
        steps = f" and {len(self._indices):,} steps" if self._indices.ndim == 2 else ""
        return f"<policy: planned for {len(self.mdp.states):,} states{steps}>"
