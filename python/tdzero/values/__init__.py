"""Action values, and policies over them."""

from .base import ActionValues
from .linear import LinearQ
from .policy import ValuePolicy
from .table import QTable

__all__ = ["ActionValues", "LinearQ", "QTable", "ValuePolicy"]
