"""Telling when a Gymnasium environment is exactly a problem that Rust can run.

Only live objects count: a `spec` describes how an environment was made, not what it is now.
Nothing here imports Gymnasium, which is loaded already if one of its environments exists.
"""

import math
import numbers
import sys
import types
from typing import Any, TypeAlias

import numpy as np

from ..._base import checks
from ..._base.copies import variables
from ..._base.labels import Labels
from ..._core.models import Model, from_table
from . import blackjack

Tabular: TypeAlias = tuple[Model, Labels, Labels, int | None]
"""A model with its states, actions and time limit, from which `MDP._of` makes an `MDP`."""

_TIME_LIMIT = "gymnasium.wrappers.common.TimeLimit"
_HARMLESS_WRAPPERS = (
    _TIME_LIMIT,
    "gymnasium.wrappers.common.OrderEnforcing",
    "gymnasium.wrappers.common.PassiveEnvChecker",
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
)
# Their `reset` draws from `initial_state_distrib` and their `step` from `P`, edited or not.
_TOY_TEXT = (
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
)
_BLACKJACK = "gymnasium.envs.toy_text.blackjack"
_DYNAMICS = ("step", "reset")


def bare(env: Any) -> tuple[Any, int | None] | None:
    """The innermost environment and its time limit, if they alone decide what `env` does.

    The caller must still check the innermost one's class, with `is_stock`, and its attributes.
    """
    layers = layers_of(env)
    if _why_wrapped(layers) or _renders_to_screen(layers[-1]):
        return None
    return layers[-1], _time_limit(layers)


def is_wrapped(env: Any) -> bool:
    """Whether a wrapper or a patch might change what the innermost environment does."""
    return _why_wrapped(layers_of(env)) is not None


def toy_text(env: Any) -> Tabular | None:
    """The model that `env` follows, or None where it must be stepped in Python."""
    layers = layers_of(env)
    if why_not_tabular(layers) or _renders_to_screen(layers[-1]):
        return None
    try:
        return read(layers, layers[-1].P)
    except (TypeError, ValueError):
        return None


def blackjack_rules(env: Any) -> tuple[blackjack.Rules, int | None] | None:
    """The rules and time limit of Gymnasium's own Blackjack. None for any other environment."""
    found = bare(env)
    if found is None or not is_stock(inner := found[0], f"{_BLACKJACK}.BlackjackEnv"):
        return None
    stock = type(inner)()
    same = (
        list(sys.modules[_BLACKJACK].deck) == list(blackjack.DECK)
        and inner.action_space == stock.action_space
        and inner.observation_space == stock.observation_space
    )
    return (blackjack.Rules(bool(inner.natural), bool(inner.sab)), found[1]) if same else None


def model_of(env: Any, *, force: bool) -> Tabular:
    """The model in the table `P`, whatever masks the environment publishes."""
    if game := blackjack_rules(env):
        return *game[0].model(), game[1]
    layers = layers_of(env)
    table = getattr(layers[-1], "P", None)
    if table is None:
        if not hasattr(env, "step"):
            shown = checks.describe(env)
            raise TypeError(f"env must be an environment from gymnasium.make, not {shown}")
        raise ValueError(
            f"{type(layers[-1]).__name__} has no table of transitions P, so it gives no model: "
            "pass it to train as it is, or describe it with MDP.explore"
        )
    if force:
        return read(layers, _plain_table(table, *sizes(layers[-1])))
    if reason := why_not_tabular(layers):
        raise ValueError(
            f"this environment may not follow its table P, because {reason}; "
            "pass force=True to read P all the same"
        )
    return read(layers, table)


def is_stock(thing: object, *classes: str) -> bool:
    """Whether `thing` is exactly one of Gymnasium's `classes`, given by full name, unpatched."""
    kind = type(thing)
    if f"{kind.__module__}.{kind.__qualname__}" not in classes:
        return False
    return not any(_is_patched(thing, name, set()) for name in _DYNAMICS)


def _is_patched(thing: object, name: str, seen: set[Any]) -> bool:
    """Whether a method, or anything of Gymnasium's that it calls, has been replaced."""
    if name in seen or name in ("render", "env"):
        return False
    seen.add(name)
    if callable(vars(thing).get(name)):
        return True
    members = (vars(base)[name] for base in type(thing).__mro__[:-1] if name in vars(base))
    methods = [member for member in members if callable(member)]
    return any(not _is_gymnasiums(x) or _differs(x, name, thing, seen) for x in methods)


def _is_gymnasiums(function: Any) -> bool:
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("gymnasium.")


def _differs(function: Any, name: str, thing: object, seen: set[Any]) -> bool:
    if not isinstance(function, types.FunctionType):
        return variables.package(type(function)) not in ("builtins", "numpy", "abc", "typing")
    # A patch can copy the name of the function that it replaces, but not its code's.
    if variables.is_users(function) or function.__code__.co_name != name:
        return True
    if function in seen or not _is_gymnasiums(function):
        return False
    seen.add(function)
    called = []
    for variable, value, used, _ in variables.variables(function):
        is_module = isinstance(value, types.ModuleType) and value.__name__.startswith("gymnasium.")
        called += [(x, vars(value).get(x)) for x in used] if is_module else [(variable, value)]
    return any(callable(x) and _differs(x, key, thing, seen) for key, x in called) or any(
        _is_patched(thing, attribute, seen) for attribute in function.__code__.co_names
    )


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    gymnasium = sys.modules.get("gymnasium")
    wrapper = (gymnasium.Wrapper, gymnasium.vector.VectorWrapper) if gymnasium else ()
    layers = [env]
    while isinstance(layers[-1], wrapper):
        layers.append(layers[-1].env)
    return layers


def _renders_to_screen(inner: Any) -> bool:
    return getattr(inner, "render_mode", None) == "human"


def _why_wrapped(layers: list[Any]) -> str | None:
    """Why the wrappers, or methods set on an instance, might change the problem."""
    for layer in layers:
        for method in _DYNAMICS:
            if method in getattr(layer, "__dict__", ()):
                return f"{method} has been replaced on its {type(layer).__name__}"
    for wrapper in layers[:-1]:
        name = type(wrapper).__name__
        if not is_stock(wrapper, *_HARMLESS_WRAPPERS):
            return f"its wrapper {name} might change what happens"
        for space in ("observation_space", "action_space"):
            if getattr(wrapper, space) is not getattr(wrapper.env, space):
                return f"its wrapper {name} has another {space}"
        if not isinstance(getattr(wrapper, "_max_episode_steps", 1), numbers.Real):
            return "its time limit is not a number"
    return None


def why_not_tabular(layers: list[Any]) -> str | None:
    """Why an environment's steps might not follow its table."""
    inner = layers[-1]
    if reason := _why_wrapped(layers):
        return reason
    if not is_stock(inner, *_TOY_TEXT):
        return f"{type(inner).__name__} is not Gymnasium's own Taxi, FrozenLake or CliffWalking"
    # Gymnasium 1.2 has a fickle passenger, but no attribute for how fickle.
    if getattr(inner, "fickle_passenger", False) and getattr(inner, "fickle_probability", 1) != 0:
        return "a fickle passenger changes destination outside P"
    for space in (inner.observation_space, inner.action_space):
        if not is_stock(space, "gymnasium.spaces.discrete.Discrete") or space.start != 0:
            return f"its space {space} is not Discrete from 0"
    return None


def _time_limit(layers: list[Any]) -> int | None:
    timer = getattr(sys.modules.get("gymnasium.wrappers.common"), "TimeLimit", ())
    limits = (layer._max_episode_steps for layer in layers if isinstance(layer, timer))
    reachable = [limit for limit in limits if limit <= checks.LARGEST_COUNT]
    return math.ceil(max(1, min(reachable))) if reachable else None


def sizes(inner: Any) -> tuple[int, int]:
    try:
        return int(inner.observation_space.n), int(inner.action_space.n)
    except (AttributeError, TypeError):
        raise ValueError("a model needs Discrete observation and action spaces") from None


def _plain_table(table: Any, states: int, actions: int) -> list[list[list[Any]]]:
    try:
        return [[list(table[s][a]) for a in range(actions)] for s in range(states)]
    except (LookupError, TypeError) as error:
        raise ValueError(
            f"P[state][action] must list the outcomes of each of {states:,} states and "
            f"{actions:,} actions, numbered from 0, but reading it raised {error!r}"
        ) from None


def _grid(inner: Any, states: int, actions: int) -> Any:
    """How FrozenLake or CliffWalking is drawn, as `Labels.grid` has it."""
    if (tiles := getattr(inner, "desc", None)) is not None and hasattr(inner, "nrow"):
        text = str.maketrans("FH", ".X")
        rows = ["".join(row).translate(text) for row in np.asarray(tiles).astype(str).tolist()]
        directions = ("left", "down", "right", "up")
    elif (cliff := getattr(inner, "_cliff", None)) is not None:
        tiles = np.where(cliff, "C", ".")
        tiles.flat[[inner.start_state_index, -1]] = "S", "G"
        rows, directions = list(map("".join, tiles)), ("up", "right", "down", "left")
    else:
        return None
    return (tuple(rows), directions) if (sum(map(len, rows)), 4) == (states, actions) else None


def read(layers: list[Any], table: Any) -> Tabular:
    height, width = sizes(layers[-1])
    states, actions = Labels("state", height), Labels("action", width)
    states.grid = _grid(layers[-1], height, width)
    start = getattr(layers[-1], "initial_state_distrib", None)
    if start is not None:
        start = checks.floats("initial_state_distrib", start).reshape(-1)
    return from_table(states, actions, start, table), states, actions, _time_limit(layers)
