"""Empowerment: how much say an agent has in where it will be."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar

from .._base import checks
from .._base.checks import Floats
from .._base.description import description
from .._core import bonus as engine
from ..envs.resolve import as_environment
from ..features import Bins
from ..models import MDP
from ..schedules import Schedule, VisitDecay
from . import _views
from ._views import BonusContext
from .base import Term, Weighted

MAX_ACTIONS_AHEAD = 100
MAX_SEQUENCES = 4096
"""The limit on the action sequences of a learned model, which is solved in the midst of a run."""


def empowerment(mdp: Any, n: int = 1, *, tol: float = 1e-6, threads: int | None = None) -> Floats:
    """For each of `mdp.states`, the capacity in bits from the next `n` actions to the state after.

    Blahut–Arimoto runs until its bounds prove each number to within `tol`. The actions are chosen
    in advance. An episode that ends stays where it ended, and so does one whose state does not
    allow the action.

    Args:
        mdp: A finite model, or an environment that has one.
        n: How many actions ahead to look.
        tol: The largest error, in bits.
        threads: By default, every core.

    Returns:
        The bits of each state.
    """
    n, tol = checks.count("n", n, 1, MAX_ACTIONS_AHEAD), checks.number("tol", tol, 1e-12, 1)
    model = as_environment(mdp)
    if not isinstance(model, MDP):
        raise TypeError(f"mdp must be a finite model, not {checks.describe(mdp)}")
    return engine.empowerment(model._engine(), n, tol, checks.threads(threads, len(model.states)))


@description
class Empowerment(Weighted):
    """Pays `beta` times the `empowerment` of the state reached, and 0 for a step that terminates.

    Source: Klyubin, Polani and Nehaniv (2005).

    Args:
        beta: Its weight. By default it falls with the visits to each state, since a constant one
            pays for ever and can keep an agent from finishing.
        n: How many actions ahead to look.
        model: An `MDP` with the environment's states, or "learned" for the frequencies seen so far.
            By default the environment itself if it is an `MDP`, and else learned.
        bins: The cells of a learned model of continuous states, as for `Count`.
    """

    beta: float | Schedule | None = None
    n: int = 2
    _: KW_ONLY
    model: MDP | str | None = None
    bins: Bins | None = None

    _checks: ClassVar = {"n": checks.counting(1, MAX_ACTIONS_AHEAD), "bins": _views.checked_bins}

    def __post_init__(self) -> None:
        super().__post_init__()
        named = isinstance(self.model, str) and self.model == "learned"
        if not (named or isinstance(self.model, MDP | None)):
            given = checks.describe(self.model)
            raise TypeError(f'model must be an MDP, "learned" or None, not {given}')
        if self.bins is not None and isinstance(self.model, MDP):
            raise ValueError("bins are for a learned model: leave out bins= or model=")

    def _default_beta(self, unit: float) -> Schedule:
        return VisitDecay(0.001 * unit)

    def _term(self, context: BonusContext) -> Term:
        env, actions = context.env, context.action_count
        if env._action_box:
            raise ValueError("Empowerment needs finite actions")
        model = env if self.model is None and self.bins is None else self.model
        if isinstance(model, MDP):
            if model.states != env.states:
                raise ValueError(
                    f"model must have the environment's states, in order, but has {model.states!r}"
                )
            bits = empowerment(model, self.n)
            view = _views.cells("Empowerment", context, None)
            return Term({"Given": bits.tolist()}, view, peak=float(bits.max()))
        if actions**self.n > MAX_SEQUENCES:
            raise ValueError(
                f"a learned model can weigh at most {MAX_SEQUENCES:,} sequences of actions, not"
                f" {actions:,} to the power {self.n}: lower n"
            )
        view = _views.cells("Empowerment", context, self.bins)
        peak = math.log2(min(actions**self.n, view.size + 1))
        return Term({"Learned": {"horizon": self.n}}, view, peak)
