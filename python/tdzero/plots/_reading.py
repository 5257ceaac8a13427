"""Arrays to draw, from tables, solutions and functions of a continuous state."""

from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from ..planning import Solution
from ..policies import Greedy
from ..policies.planned import PlannedPolicy
from ..training import Result
from ..values import ActionValues, QTable, StateValues

VALUES = (ActionValues, StateValues, Solution)
_MAX_CELLS = 4_000_000
_POINTS_ALONG = {1: 401, 2: 121}


def learned(source: Any) -> Any:
    """The values of a result's one run, or else what was given."""
    if not isinstance(source, Result):
        return source
    source._only("q")
    try:
        return source.v
    except (AttributeError, ValueError):
        return source.q


def policy_of(source: Any) -> Any:
    """The policy of a solution or result, or greedy on action values. None for anything else."""
    if isinstance(source, Solution | Result):
        return source.policy
    return Greedy().on(source, 0) if isinstance(source, ActionValues) else None


def first_stage(policy: Any) -> Any:
    """Of a policy over a finite horizon, what it does at the start. Any other stays as it is."""
    if isinstance(policy, PlannedPolicy):
        return PlannedPolicy(policy.mdp, np.atleast_2d(policy._indices)[0])
    return policy


def states_of(source: Any) -> Labels | None:
    if not isinstance(source, VALUES):
        raise TypeError(
            "expected values, such as result.q, result.v or a solution, not"
            f" {checks.describe(source)}"
        )
    return source.mdp.states if isinstance(source, Solution) else source.states


def finite_states_of(source: Any) -> Labels:
    if (states := states_of(source)) is None:
        raise ValueError("these values are of continuous states: draw them with td.plots.values")
    return states


def table(q: ActionValues) -> Floats:
    """A row for each finite state, with NaN for an action that it does not allow.

    A solution's table has the largest magnitude for a dead end, which is drawn as infinite.
    """
    states = finite_states_of(q)
    rows = q.values if isinstance(q, QTable) else np.array([q._row(state) for state in states])
    rows = np.where(abs(rows) >= checks.LARGEST_MAGNITUDE, np.copysign(np.inf, rows), rows)
    return rows if q.allowed is None else np.where(q.allowed, rows, np.nan)


def by_state(source: Any) -> Floats:
    """Each finite state's value. Of action values, that is the best, or NaN if there is none."""
    if isinstance(source, Solution):
        return source.v
    return best(source, table(columns(source)))


def columns(source: ActionValues | StateValues) -> ActionValues:
    """State values read as action values with one action."""
    return source._column if isinstance(source, StateValues) else source


def cells(states: Labels) -> Any:
    """The (row, column) of each state, or None unless the states are the cells of a grid."""
    if states.grid is not None:
        return np.column_stack(np.divmod(np.arange(len(states)), len(states.grid[0][0])))
    pairs = (
        isinstance(state, tuple) and [type(n) for n in state] == [int, int] and min(state) >= 0
        for state in states
    )
    if not all(pairs):
        return None
    rows, across = (1 + max(state[axis] for state in states) for axis in range(2))
    return np.array(list(states)) if rows * across <= _MAX_CELLS else None


def on_grid(places: Any, values: Any, shape: Any = None) -> Floats:
    grid = np.full(places.max(axis=0) + 1 if shape is None else shape, np.nan)
    grid[tuple(places.T)] = values
    return grid


def box(
    features: Any, low: Any, high: Any, dimensions: tuple[int, ...], found: int | None = None
) -> tuple[Floats, Floats]:
    """The corners of what to draw: as given, or else of what the features cover.

    `found` is the number of a state's coordinates, where there are no features to tell it.
    """
    found = getattr(features, "dimensions", found)
    if found is not None and found not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"this picture is of states with {wanted} coordinates, not {found}")
    covered: Any = None if features is None else features._box()
    if covered is None and (low is None or high is None):
        raise ValueError("give low= and high=, the corners of what to draw")
    low, high = (
        checks.floats(name, covered[end] if corner is None else corner).reshape(-1)
        for end, (name, corner) in enumerate([("low", low), ("high", high)])
    )
    sizes = dimensions if found is None else (found,)
    if len(low) != len(high) or len(low) not in sizes or not (low < high).all():
        raise ValueError(
            f"low and high must have {' or '.join(map(str, sizes))} numbers each, with low below"
            f" high, not {low.tolist()} and {high.tolist()}"
        )
    return low, high


def mesh(low: Floats, high: Floats) -> Floats:
    """Points across a box: (n, 1) on a line, or (n, n, 2) with the first coordinate across."""
    sides = np.linspace(low, high, _POINTS_ALONG[len(low)]).T
    return np.stack(np.meshgrid(*sides), axis=-1)


def sampled(source: Any, low: Any, high: Any, dimensions: tuple[int, ...]) -> tuple[Floats, Floats]:
    """A mesh of continuous states, and the row of values at each, NaN where an action is masked."""
    if states_of(source) is not None:
        raise ValueError("these values are of finite states: draw them with td.plots.values")
    q = columns(source)
    features, found = getattr(q, "features", None), getattr(q, "_dimensions", None)
    points = mesh(*box(features, low, high, dimensions, found))
    if q._mask_function is None:
        return points, q(points)
    masks = (q._known_mask(point) for point in points.reshape(-1, points.shape[-1]).tolist())
    flags = np.array([mask or [True] * len(q.actions) for mask in masks])
    return points, np.where(flags.reshape(*points.shape[:-1], -1), q(points), np.nan)


def best(source: Any, rows: Floats) -> Floats:
    """The best of each row's values, which for costs is the least. NaN if there is none."""
    q = columns(source)
    if q.states is None and q._unknown is not False and q._mask_function is None:
        raise ValueError(
            "these values cannot say which actions a state allows, so the best might be a masked"
            " one: draw one action's values, as in td.plots.value_map(q, action)"
        )
    found: Floats = (np.fmin if q.minimize else np.fmax).reduce(rows, axis=-1)
    return found


def best_action(q: ActionValues, rows: Floats) -> Floats:
    """The position of each row's best value. NaN if there is none."""
    top = best(q, rows)
    return np.where(np.isnan(top), np.nan, (rows == top[..., None]).argmax(axis=-1))
