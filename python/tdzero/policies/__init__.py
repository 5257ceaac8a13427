"""Rules that pick an action from values, and the one reader of users' policies."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from .._base.saved import publish
from .base import Policy, ValuePolicy
from .gaussian import GaussianPolicy
from .rules import UCB, EpsilonGreedy, Greedy, Softmax
from .rules import FirstBest as FirstBest

if TYPE_CHECKING:
    from .custom import CustomPolicy

__all__ = [
    "UCB",
    "CustomPolicy",
    "EpsilonGreedy",
    "GaussianPolicy",
    "Greedy",
    "Policy",
    "Softmax",
    "ValuePolicy",
]

publish("tdzero", UCB, EpsilonGreedy, GaussianPolicy, Greedy, Policy, Softmax, ValuePolicy)

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, ["custom"])
