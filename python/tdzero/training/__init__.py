"""Training agents, in tdzero's loop or in your own, and playing policies."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from .._base.saved import publish
from .learner import Learner
from .result import Result
from .training import resume, train
from .transitions import Transitions

if TYPE_CHECKING:
    from .rollouts import Rollout, rollout

__all__ = ["Learner", "Result", "Rollout", "Transitions", "resume", "rollout", "train"]

publish("tdzero", Learner, Result, Transitions)

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, ["rollouts"])
