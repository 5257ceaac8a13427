"""Values of actions and of states."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from .._base.saved import publish
from .base import ActionValues
from .linear import LinearQ
from .state import StateValues
from .table import QTable

if TYPE_CHECKING:
    from .network import NetworkQ

__all__ = ["ActionValues", "LinearQ", "NetworkQ", "QTable", "StateValues"]

publish("tdzero", ActionValues, LinearQ, QTable, StateValues)

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, ["network"])
