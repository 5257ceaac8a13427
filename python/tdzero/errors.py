"""The exceptions that are tdzero's own."""

from typing import Any

__all__ = ["DivergenceError", "EpisodeTooLongError"]


class _RunError(RuntimeError):
    run: int
    """The run in which it happened."""
    step: int
    """How many steps that run had made."""
    result: Any
    """The work done so far."""


class DivergenceError(_RunError):
    """Learned values passed any plausible size."""


class EpisodeTooLongError(_RunError):
    """An episode passed the cap on its length, and may never end."""
