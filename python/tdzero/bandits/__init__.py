"""Multi-armed bandits: problems, rules, and the simulation of many runs."""

from .curves import Curves, Record
from .problems import Bernoulli, Gaussian, Problem, Testbed
from .rules import Rule, Thompson
from .simulation import simulate

__all__ = [
    "Bernoulli",
    "Curves",
    "Gaussian",
    "Problem",
    "Record",
    "Rule",
    "Testbed",
    "Thompson",
    "simulate",
]
