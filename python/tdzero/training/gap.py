"""How far learned policies are from optimal."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._core import planning
from ..environment import Environment
from ..models import MDP
from ..planning.chain import MarkovChain
from ..planning.solution import threads_for
from ..planning.solving import settings, solve_as_given
from ..policies.reading import tabulate

_PAIRS_AT_ONCE = 10_000_000
"""The policies that are held at once have about this many probabilities in all."""
_STATIONARY_ERROR = 1e-9
"""The error of a chain's stationary distribution."""
_MAX_NOISE = 1e-7
"""A difference of more than this share of the values is a gap, whatever the bounds."""


def gaps(mdp: Environment, gamma: float | None, policies: Iterator[Any]) -> Floats:
    """The work of `Result.gap`. Without `gamma`, it compares average rewards."""
    if not isinstance(mdp, MDP):
        raise ValueError(
            f"gap() needs a finite model to solve, and {mdp!r} has none: train on a td.MDP, or"
            " measure the policy with td.rollout"
        )
    if gamma is None:
        return _average_gaps(mdp, policies)
    wanted = settings(gamma)
    best = solve_as_given(mdp, None, wanted)
    if (optimum := best.start_value) == -np.inf:
        raise ValueError(
            "at gamma=1 no policy surely ends from the start, so there is no optimum to measure"
            " a gap from: lower gamma, or start only in states that can end"
        )
    found: list[float] = []
    group = max(1, _PAIRS_AT_ONCE // (len(mdp.states) * len(mdp.actions)))
    while tables := [tabulate(policy, mdp) for policy in itertools.islice(policies, group)]:
        threads = checks.threads(None, len(tables))
        for scored in planning.start_values(mdp, tables, wanted, threads):
            value, bound = scored or (-np.inf, 0.0)
            found.append(_gap(optimum, value, best.bound + bound))
    return np.array(found)


def _average_gaps(mdp: MDP, policies: Iterator[Any]) -> Floats:
    """As in training, an episode that ends starts again."""
    optimum, bound = planning.best_gain(mdp, settings(None, average=True), threads_for(mdp, None))
    found = []
    for policy in policies:
        chain = MarkovChain(mdp, policy)
        stationary = chain.distribution()
        error = bound + _STATIONARY_ERROR * float(stationary @ abs(chain.R))
        found.append(_gap(optimum, float(stationary @ chain.R), error))
    return np.array(found)


def _gap(optimum: float, value: float, bound: float) -> float:
    """0 if it is within the solver's error. `bound` alone would hide too much, since it scales
    with the model's largest value, which may be far above the start's."""
    noise = min(bound, _MAX_NOISE * max(abs(optimum), abs(value)))
    return optimum - value if optimum - value > noise else 0.0
