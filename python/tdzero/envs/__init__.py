"""Built-in environments."""

from .continuous import *  # noqa: F403
from .continuous import __all__ as _continuous
from .finite import *  # noqa: F403
from .finite import __all__ as _finite

__all__ = [*_continuous, *_finite]
