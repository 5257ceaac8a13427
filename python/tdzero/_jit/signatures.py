"""Checks of the functions that users hand over."""

import inspect
from typing import Any

from .._base import checks


def checked(
    name: str, function: Any, parameters: str, params: object = None, if_more: str = ""
) -> Any:
    """A function that can be called as `name(parameters)`, and with `params` last if given.

    `if_more` is the fix for a function that takes more arguments.
    """
    parameters += "" if params is None else ", params"
    if not callable(function):
        given = checks.describe(function)
        raise TypeError(f"{name} must be a function {name}({parameters}), not {given}")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return function
    try:
        signature.bind(*parameters.split(","))
    except TypeError:
        lacking = params is None and "params" in signature.parameters
        takes_more = len(signature.parameters) - lacking > len(parameters.split(","))
        fixes = ["give params={...} too"] * lacking + [if_more] * (takes_more and bool(if_more))
        fix = ": " * bool(fixes) + "; ".join(fixes)
        raise TypeError(f"{name} must take ({parameters}), but takes {signature}{fix}") from None
    return function
