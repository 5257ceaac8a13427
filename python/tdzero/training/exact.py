"""How far learned policies and values are from the exact ones."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._core import planning
from ..agents import Agent
from ..environment import Environment
from ..models import MDP
from ..planning.chain import MarkovChain
from ..planning.solution import Solution, threads_for
from ..planning.solving import settings, solve_as_given
from ..policies.reading import tabulate
from .stacking import estimates_name

_PAIRS_AT_ONCE = 10_000_000
"""The policies that are held at once have about this many probabilities in all."""
_STATIONARY_ERROR = 1e-9
"""The error of a chain's stationary distribution."""
_MAX_NOISE = 1e-7
"""A difference of more than this share of the values is a gap, whatever the bounds."""


class Exact:
    """An agent's problem, solved once. `caller` names, for messages, what needs it.

    An agent without a `gamma` is judged by its reward per step.
    """

    def __init__(self, mdp: Environment, agent: Agent, caller: str) -> None:
        if not isinstance(mdp, MDP):
            raise ValueError(
                f"{caller} needs a finite model to solve, and {mdp!r} has none: train on a td.MDP,"
                " or measure the policy with td.rollout"
            )
        self.mdp, self._agent, self._gamma = mdp, agent, getattr(agent, "gamma", None)
        self._predicted: Solution | None = None

    @cached_property
    def _best(self) -> Solution:
        return solve_as_given(self.mdp, None, settings(self._gamma))

    @cached_property
    def _best_gain(self) -> tuple[float, float]:
        """With its bound. As in training, an episode that ends starts again."""
        threads = threads_for(self.mdp, None)
        return planning.best_gain(self.mdp, settings(None, average=True), threads)

    @cached_property
    def _visitable(self) -> Booleans:
        """The states in which some policy takes a step."""
        return MarkovChain(self.mdp, "uniform")._reached & ~self.mdp.terminal

    def gaps(self, runs: Iterable[Any]) -> Floats:
        """The work of `Result.gap`."""
        mdp, policies = self.mdp, (run.policy for run in runs)
        if self._gamma is None:
            return np.array([self._average_gap(policy) for policy in policies])
        if (optimum := self._best.start_value) == -np.inf:
            raise ValueError(
                "at gamma=1 no policy surely ends from the start, so there is no optimum to measure"
                " a gap from: lower gamma, or start only in states that can end"
            )
        found: list[float] = []
        group = max(1, _PAIRS_AT_ONCE // (len(mdp.states) * len(mdp.actions)))
        while tables := [tabulate(policy, mdp) for policy in itertools.islice(policies, group)]:
            threads = checks.threads(None, len(tables))
            for scored in planning.start_values(mdp, tables, settings(self._gamma), threads):
                value, bound = scored or (-np.inf, 0.0)
                found.append(_gap(optimum, value, self._best.bound + bound))
        return np.array(found)

    def _average_gap(self, policy: Any) -> float:
        (optimum, bound), chain = self._best_gain, MarkovChain(self.mdp, policy)
        stationary = chain.distribution()
        error = bound + _STATIONARY_ERROR * float(stationary @ abs(chain.R))
        return _gap(optimum, float(stationary @ chain.R), error)

    def value_errors(self, runs: Iterable[Any]) -> Floats:
        """The work of `Result.value_error`."""
        if self._gamma is None:
            raise ValueError(
                f"the values of {type(self._agent).__name__} have no fixed level, so they have no"
                " error: measure its policy with gap()"
            )
        mdp, name, found, counted = self.mdp, estimates_name(self._agent), [], None
        for run in runs:
            learned = run._table(name, mdp.states, mdp.actions)
            if counted is None:
                solution, counted = self._solution(run), self._visitable
                if learned.ndim == 1:
                    exact = solution.v[counted]
                else:
                    counted = mdp.allowed & counted[:, None]
                    exact = solution.q.values[counted]
                # A table of exact values has its largest number for an infinite one.
                exact = np.where(abs(exact) < checks.LARGEST_MAGNITUDE, exact, np.inf)
            found.append(np.sqrt(np.square(learned[counted] - exact).mean()))
        return np.array(found)

    def _solution(self, run: Any) -> Solution:
        """The values that the agent aims at."""
        if self._agent._controls:
            return self._best
        if self._predicted is None:
            table = tabulate(run.policy, self.mdp)
            self._predicted = solve_as_given(self.mdp, table, settings(self._gamma))
        return self._predicted

    def best_reward(self, unit: str) -> float:
        """The most that a policy can expect to earn in an episode, or in a step of a long run."""
        mdp = self.mdp
        if unit == "episodes":
            if not np.isfinite(best := _best_return(mdp)):
                raise ValueError(
                    f"no policy surely ends an episode of {mdp!r}, so none has a return to measure"
                    " regret from: give it a time limit, or train by steps="
                )
            return best
        if mdp.time_limit is None:
            return self._best_gain[0]
        from scipy.optimize import brentq

        # The best rate is the cost of a step at which the best episode breaks even.
        rewards = np.nan_to_num(mdp.expected_rewards)
        low, high = rewards[mdp.allowed].min(), rewards[mdp.allowed].max()
        margin = high - low
        if margin == 0:
            return float(low)

        def profit(cost: float) -> float:
            return _best_return(mdp.with_rewards(rewards - cost))

        return float(brentq(profit, low - margin, high + margin, xtol=1e-15 * margin))


def _best_return(mdp: MDP) -> float:
    return solve_as_given(mdp, None, settings(1, horizon=mdp.time_limit)).start_value


def _gap(optimum: float, value: float, bound: float) -> float:
    """0 if it is within the solver's error. `bound` alone would hide too much, since it scales
    with the model's largest value, which may be far above the start's."""
    noise = min(bound, _MAX_NOISE * max(abs(optimum), abs(value)))
    return optimum - value if optimum - value > noise else 0.0
