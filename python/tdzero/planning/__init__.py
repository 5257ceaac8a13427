"""Exact answers for finite models."""

from .._base.saved import publish_all
from .belief_plan import BeliefPlan, BeliefPolicy
from .chain import MarkovChain
from .solution import Solution
from .solving import evaluate, solve

__all__ = ["BeliefPlan", "BeliefPolicy", "MarkovChain", "Solution", "evaluate", "solve"]


publish_all("tdzero", globals())
