"""Users' functions: their fingerprint, and compiling them. Only `compiler` imports Numba."""

from . import words
from .compilable import Compilable, single_steps
from .fingerprint import Fingerprint, fingerprint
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
