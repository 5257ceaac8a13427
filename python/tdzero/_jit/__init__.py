"""Users' functions: their fingerprint, and compiling them. Only `compiler` imports Numba."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from . import words
from .fingerprint import Fingerprint, fingerprint

if TYPE_CHECKING:
    from .compilable import Compilable, single_steps
    from .params import Params, checked_params, with_params

__all__ = [
    "Compilable",
    "Fingerprint",
    "Params",
    "checked_params",
    "fingerprint",
    "single_steps",
    "with_params",
    "words",
]

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, ["params", "compilable"])
