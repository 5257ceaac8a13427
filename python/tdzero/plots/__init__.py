"""Pictures, drawn with matplotlib. Each takes `ax=`, makes a figure without it, and returns it."""

from .animation import animate
from .blackjack import strategy_card
from .continuous import policy_map, value_lines, value_map, value_surface
from .convergence import convergence
from .curves import bandit_curves, learning_curves, mean_curve
from .features import basis, fit
from .finite import heat_map, state_values
from .grids import maze
from .sweeps import sensitivity
from .views import snapshots, values

__all__ = [
    "animate",
    "bandit_curves",
    "basis",
    "convergence",
    "fit",
    "heat_map",
    "learning_curves",
    "maze",
    "mean_curve",
    "policy_map",
    "sensitivity",
    "snapshots",
    "state_values",
    "strategy_card",
    "value_lines",
    "value_map",
    "value_surface",
    "values",
]
