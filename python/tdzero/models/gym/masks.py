"""Finding out how a Gymnasium environment publishes its allowed actions."""

import contextlib
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.toy_text import TaxiEnv

from ..._base.copies import generators, variables
from ...environment.export import Exported
from . import recognise

_KEY = "action_mask"
_PROBED_STEPS = 100


class Masks(NamedTuple):
    info: str
    """Whether to "obey" or "ignore" `info["action_mask"]`, or to "refuse" one that turns up."""
    method: bool
    """Whether to obey `action_masks()`."""


def method_of(env: Any) -> Callable[[], Any] | None:
    """The outermost `action_masks` method."""
    found = (getattr(layer, "action_masks", None) for layer in recognise.layers_of(env))
    return next(filter(callable, found), None)


def published(probe: Any, asked: bool | None) -> Masks:
    """`asked` is the user's `action_mask`. `probe` may be reset and stepped."""
    is_continuous = isinstance(probe.action_space, gymnasium.spaces.Box)
    if asked and is_continuous:
        raise ValueError("action_mask=True needs discrete actions, but these are continuous")
    if asked is False or is_continuous:
        return Masks("ignore", False)
    layers = recognise.layers_of(probe)
    inner, method = layers[-1], method_of(probe)
    writers = [layer for layer in layers if mentions_masks(layer)]
    if asked is None and not writers:
        # Taxi's mask is advice, since its other actions are legal.
        if isinstance(inner, TaxiEnv):
            return Masks("ignore", method is not None)
        if isinstance(inner, Exported) and not inner.source._restricts_actions:
            return Masks("ignore", getattr(method, "__self__", None) is not inner)
    if method is None and not _has_info_mask(probe, _PROBED_STEPS if writers else 0):
        if asked:
            raise ValueError(
                "action_mask=True, but info has no 'action_mask', and there is no action_masks()"
            )
        return Masks("refuse", False)
    if asked is None:
        _check_actions_are_its_own(layers, [*writers, getattr(method, "__self__", inner)])
    is_advice = asked is None and isinstance(inner, TaxiEnv) and not _writes_info(writers)
    return Masks("ignore" if is_advice else "obey", method is not None)


def _has_info_mask(probe: Any, steps: int) -> bool:
    # An error will come again in the run itself, which can say where.
    with contextlib.suppress(Exception), generators.preserved():
        info, ended = probe.reset(seed=0)[1], False
        for step in range(steps):
            if holds_mask(info):
                break
            if ended:
                probe.reset()
            space = probe.action_space
            *_, terminated, truncated, info = probe.step(int(space.start) + step % int(space.n))
            ended = terminated or truncated
        return holds_mask(info)
    return False


def holds_mask(info: Any) -> bool:
    return isinstance(info, Mapping) and info.get(_KEY) is not None


def _writes_info(layers: list[Any]) -> bool:
    return any(_mentions(function.__code__) for x in layers for function in _functions(x))


def mentions_masks(layer: Any) -> bool:
    """Whether code other than Gymnasium's and tdzero's publishes a mask on this layer, or may."""
    own = getattr(layer, "action_masks", None)
    is_foreign = callable(own) and variables.package(own) != "tdzero"
    return is_foreign or _KEY in vars(layer) or _writes_info([layer])


def _functions(layer: Any) -> list[types.FunctionType]:
    patches = [part for part in vars(layer).values() if isinstance(part, types.FunctionType)]
    return [*patches, *(function for _, function in variables.methods(type(layer)))]


def _mentions(constant: Any) -> bool:
    if isinstance(constant, types.CodeType):
        return constant.co_name == _KEY or _mentions(constant.co_consts)
    if isinstance(constant, tuple):
        return any(map(_mentions, constant))
    return isinstance(constant, str) and constant == _KEY


def _check_actions_are_its_own(layers: list[Any], publishers: list[Any]) -> None:
    for layer in layers:
        if any(layer is publisher for publisher in publishers):
            return
        renames = isinstance(layer, gymnasium.ActionWrapper)
        if renames and type(layer).__name__ != "StickyAction":
            raise ValueError(
                f"the action mask is published inside {type(layer).__name__}, which may change what"
                " each action means: pass action_mask=True if the mask still holds, or False"
            )
