"""Checks of the functions that users hand over."""

import inspect
from typing import Any

from .._base import checks


def checked(name: str, function: Any, parameters: str, params: object = None) -> Any:
    """A function that can be called as `name(parameters)`, and with `params` last if given."""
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
        fix = ": give params={...} too" * lacking
        raise TypeError(f"{name} must take ({parameters}), but takes {signature}{fix}") from None
    return function
