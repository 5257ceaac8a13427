"""The only classes that a file may name. A name stays the same when its class moves."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

_INNER = {
    "Labels": "_labels",
    "Model": "_core.model",
    "FirstBest": "policies",
    "BinnedQ": "features._values",
    "LookupQ": "features._values",
    "LinearFit": "features.fitting",
    "PlannedPolicy": "planning.planned",
    "BeliefMDP": "models.pomdp",
    "Proportional": "agents.given",
    "Spaces": "online.learner",
    "Watch": "learning.watch",
    "Setting": "sweeps.settings",
    "Absent": "files.absent",
}
"""Classes that have no public name, with their modules."""

_MAKERS = {
    "Result": ("learning.result", "_restore"),
    "Learner": ("online.learner", "restore"),
    "Model": ("_core.model", "from_listing"),
}
"""What rebuilds an object from its `__reduce__` arguments, where its class does not."""


def _find(module: str, name: str) -> Any:
    return getattr(import_module(f"tdzero.{module}"), name)


@cache
def classes() -> dict[str, type]:
    package = import_module("tdzero")
    found = {name: _find(module, name) for name, module in _INNER.items()}
    for name in package.__all__:
        found[name] = public = getattr(package, name)
        if name in package._NAMESPACES:
            found |= {f"{name}.{inner}": getattr(public, inner) for inner in public.__all__}
    return {name: kind for name, kind in found.items() if isinstance(kind, type)}


@cache
def names() -> dict[type, str]:
    return {kind: name for name, kind in classes().items()}


def maker(name: str) -> Callable[..., Any]:
    return _find(*_MAKERS[name]) if name in _MAKERS else classes()[name]
