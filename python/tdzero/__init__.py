"""Reinforcement learning, with the loop in Rust."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__ as __version__

if TYPE_CHECKING:
    from . import bandits as bandits
    from . import bonus as bonus
    from . import envs as envs
    from . import plots as plots
    from .agents import *
    from .environment import *
    from .envs.simulator import *
    from .errors import *
    from .features import *
    from .files import *
    from .models import *
    from .offline import *
    from .planning import *
    from .policies import *
    from .schedules import *
    from .sweeps import *
    from .training import *
    from .values import *
else:
    # Names load on first use, so that a short script pays only for what it touches. Each area
    # lists its public names in `__all__`; the areas that most scripts need come first.
    _AREAS = (
        "schedules",
        "errors",
        "environment",
        "features",
        "values",
        "policies",
        "agents",
        "training",
        "models",
        "envs.simulator",
        "planning",
        "offline",
        "files",
        "sweeps",
    )
    _NAMESPACES = ("bandits", "bonus", "envs", "plots")

    def _public_names() -> list[str]:
        areas = (import_module(f".{area}", __name__) for area in _AREAS)
        return [*_NAMESPACES, *(name for area in areas for name in area.__all__)]

    def __getattr__(name: str) -> object:
        if name == "_restore":
            return import_module("._base.saved", __name__)._restore
        if name == "__all__":
            return _public_names()
        if name in _NAMESPACES or name in _AREAS:
            return import_module(f".{name}", __name__)
        if not name.startswith("_"):
            for area in _AREAS:
                module = import_module(f".{area}", __name__)
                if name in module.__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return ["__version__", *_public_names()]

    class _FormerModules:
        """Python asks this last, for modules that only old pickles name."""

        @staticmethod
        def find_spec(name, *_):
            if name.startswith(f"{__name__}."):
                return import_module("._base.former", __name__).find_spec(name)
            return None

    sys.meta_path.append(_FormerModules)
