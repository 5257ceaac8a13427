"""Rules that pick an action from values, and the one reader of users' policies."""

from .._base.saved import publish_all
from .base import Policy, ValuePolicy
from .custom import CustomPolicy
from .gaussian import GaussianPolicy
from .rules import UCB, EpsilonGreedy, Greedy, Softmax
from .rules import FirstBest as FirstBest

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

publish_all("tdzero", globals())
