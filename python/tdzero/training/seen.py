"""The states that runs have seen, where nobody listed them. Each run numbers its own."""

import itertools
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import Integers
from .._base.growing import GrowingLabels
from ..environment import Environment


def of_run(batch: Any, position: int) -> GrowingLabels:
    """Those of a run of a `Batch` so far, in order of appearance."""
    env = batch.env
    if env._layout is not None:
        return GrowingLabels(env._states_of(batch.runs.snapshot(position)[0]["keys"]))
    if batch.instances is not None:
        return GrowingLabels(batch.instances.views[position].states)
    kept = batch.paused and batch.paused[position].states
    states: GrowingLabels = kept["states"] if kept else env.states
    return states


def of_runs(batch: Any, positions: range) -> GrowingLabels:
    """Those of the first run, then any others of the second, and so on."""
    each = (of_run(batch, position) for position in positions)
    return GrowingLabels(dict.fromkeys(itertools.chain.from_iterable(each)))


def visits(result: Any) -> Integers:
    """For each run of a `Result`, the steps taken from each of its `states`."""
    batch, states = result._batch, result.states
    _core.ensure_memory(8.0 * len(result) * len(states), "visits", "read fewer runs")
    if result.agent.bonus is None and not batch.plan["record"]:
        raise ValueError(
            "no visits were kept: train with record=True, or a bonus such as td.bonus.Constant(0)"
        )
    counts = np.zeros((len(result), len(states)), np.int64)
    for row, (run, position) in enumerate(zip(result, result._chosen, strict=True)):
        places = np.array([states.position(state) for state in run.states], np.int64)
        if result.agent.bonus is None:
            own = np.bincount(run.transitions.states)
        else:
            own = batch.runs.visits(position)
        counts[row, places[: len(own)]] = own[: len(places)]
    return counts


def numbered(env: Environment, columns: dict[str, Any]) -> tuple[Environment, dict[str, Any]]:
    """A record whose states are words, with positions instead, and the states that they are of.

    Those that `env` has already keep their places.
    """
    width, known = env._words(env.states or ())
    steps = [columns[name].view(np.int64).reshape(-1, width) for name in ("states", "next_states")]
    words = np.concatenate([np.array(known, np.int64), np.hstack(steps).ravel()]).reshape(-1, width)
    if not len(words):
        return env, columns
    places, firsts = _core.bandits.number_distinct(words.view(np.uint8).ravel(), 8 * width)
    here, there = places[len(known) // width :].reshape(-1, 2).T
    states = GrowingLabels(env._states_of(words[firsts].view(np.float64)))
    return env._with_states(states), columns | {"states": here, "next_states": there}
