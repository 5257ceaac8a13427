"""From a grid or a list to the settings of a sweep."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.description import _brief, _same, fields_of, owner_of
from .._jit import Params

_SETTING_BYTES = 1000.0


class Setting(NamedTuple):
    parameters: dict[str, Any]
    """What was swept, by name."""
    agent: Any
    """The agent or bandit rule, with those parameters."""
    options: dict[str, Any]
    """The parameters that are not the agent's: a simulator's params, or arguments of
    `bandits.simulate`."""


def settings(agents: Any, grid: Any, options: tuple[str, ...]) -> list[Setting]:
    """Every agent at every point of the grid. `options` may be swept without being fields."""
    named, points = _named(agents), _points(grid)
    made = []
    for (label, agent), point in itertools.product(named, points):
        own = {name: point[name] for name in options if name in point and not _has(agent, name)}
        changes = {name: point[name] for name in point if name not in own} if own else point
        with naming_errors(parameters := label | point):
            made.append(Setting(parameters, _changed(agent, changes, "", options), own))
    return made


def _has(agent: Any, name: str) -> bool:
    head, dot, rest = name.partition(".")
    return rest in (getattr(agent, head, None) or ()) if dot else hasattr(agent, name)


@contextlib.contextmanager
def naming_errors(parameters: Mapping[str, Any]) -> Iterator[None]:
    """Add a note to any exception, which says in what setting it happened."""
    try:
        yield
    except Exception as error:
        if parameters:
            error.add_note(f"This happened in the setting {describe(parameters)}.")
        raise


def describe_run(setting: Setting, run: int) -> str:
    return f"run {run} of the setting {describe(setting.parameters)}"


def describe(parameters: Mapping[str, Any]) -> str:
    shown = (v if k == "agent" else f"{k}={_brief(v)}" for k, v in parameters.items())
    return ", ".join(map(str, shown)) or "given"


def cells(settings: Sequence[Setting]) -> list[dict[str, Any]]:
    """The parameters as numbers and text. Different values that read alike are numbered."""
    alike: dict[tuple[str, str], list[Any]] = {}

    def cell(name: str, value: object) -> object:
        if type(value) in (bool, int, float, str):
            return value
        text = _brief(value)
        known = alike.setdefault((name, text), [])
        place = next((i for i, other in enumerate(known) if _same(other, value)), len(known))
        if place == len(known):
            known.append(value)
        return f"{text} #{place + 1}" if place else text

    return [{k: cell(k, v) for k, v in setting.parameters.items()} for setting in settings]


def _named(agents: Any) -> list[tuple[dict[str, Any], Any]]:
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    elif _is_list(agents):
        agents = list(agents)
        names = [repr(agent) for agent in agents]
        if len(set(names)) < len(names):
            names = [f"{position}: {name}" for position, name in enumerate(names)]
        pairs = list(zip(names, agents, strict=True))
    else:
        return [({}, agents)]
    if not pairs:
        raise ValueError("agents is empty: give at least one")
    return [({"agent": name}, agent) for name, agent in pairs]


def _points(grid: Any) -> list[dict[str, Any]]:
    if grid is None:
        return [{}]
    if hasattr(grid, "iloc") and hasattr(grid, "columns"):
        grid = grid.to_dict("records")
    if isinstance(grid, Mapping):
        axes = [_axis(name, values) for name, values in grid.items()]
        count = min(math.prod(map(len, axes)), 10**30)
        _core.ensure_memory(_SETTING_BYTES * count, f"{count:,} settings", "use a smaller grid")
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    elif _is_list(grid) and (points := list(grid)) and all(isinstance(p, Mapping) for p in points):
        points = [{name: _plain(value) for name, value in point.items()} for point in points]
    else:
        raise TypeError(
            'grid must be a dict of lists, as in {"alpha": [0.1, 0.5]}, or a list with a dict for'
            f" each setting, not {checks.describe(grid)}"
        )
    for name in set().union(*points):
        if not isinstance(name, str):
            raise TypeError(f"the keys of grid must be the names of parameters, not {name!r}")
    return points


def _axis(name: str, values: Any) -> list[Any]:
    if not _is_list(values):
        raise TypeError(
            f"grid[{name!r}] must be a list of values, in order, not {checks.describe(values)}"
        )
    if not (axis := [_plain(value) for value in values]):
        raise ValueError(f"grid[{name!r}] is empty: give at least one value")
    return axis


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | set | frozenset | Mapping)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _changed(
    described: Any, changes: dict[str, Any], path: str, options: tuple[str, ...] = ()
) -> Any:
    """A copy with some fields replaced. A dotted name reaches into a field."""
    if not changes:
        return described
    if isinstance(described, Params):
        return described.changed(changes)
    fields = fields_of(described)
    direct: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, value in changes.items():
        head, dot, rest = name.partition(".")
        if head not in fields:
            known = f"it has {', '.join(fields)}" if fields else "it has none"
            if owner := owner_of(head, fields):
                known = f"sweep {f'{path}{owner}.{name}'!r} instead"
            elif _has(described, f"params.{name}") or f"params.{name}" in options:
                known = f"sweep {f'{path}params.{name}'!r} instead"
            elif head in ("env", "params") and (own := [x for x in options if x[:4] == "env."]):
                known = f"the simulator has {', '.join(own)}"
            raise ValueError(
                f"cannot sweep {path + name!r}: {checks.describe(described)} has no parameter"
                f" {head!r}; {known}"
            )
        if dot:
            nested.setdefault(head, {})[rest] = value
        else:
            direct[head] = value
    for head, inner in nested.items():
        direct[head] = _changed(direct.get(head, getattr(described, head)), inner, f"{path}{head}.")
    return dataclasses.replace(described, **direct)
