"""Imports that wait until they are needed: optional dependencies, and tdzero's rarer parts."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

_EXTRAS = {"matplotlib": "plot"}


def require(module: str) -> Any:
    """Import a module that belongs to an extra, or say how to install it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        extra = _EXTRAS.get(package, package)
        raise ModuleNotFoundError(
            f"this needs {package}, which comes with tdzero's {extra!r} extra: "
            f'run pip install ".[{extra}]" in a clone of tdzero',
            name=package,
        ) from None


def on_first_use(package: str, names: Sequence[str], modules: Sequence[str]) -> Callable[..., Any]:
    """A package's `__getattr__`, which imports its modules in turn until one has the name."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        members = (vars(import_module(f".{module}", package)) for module in modules)
        return next(found[name] for found in members if name in found)

    return find
