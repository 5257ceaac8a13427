"""The learning algorithms. An agent is a frozen description, which `train` never changes."""

from .base import Agent
from .q_learning import QLearning

__all__ = ["Agent", "QLearning"]
