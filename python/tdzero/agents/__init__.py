"""The learning algorithms. An agent is a frozen description, which `train` never changes."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use

if TYPE_CHECKING:
    from .base import Agent
    from .dqn import DQN
    from .feature_step import FeatureStep
    from .gradient import ActorCritic, Reinforce
    from .model_based import DynaQ, PrioritizedSweeping, RMax
    from .multi_step import MonteCarlo, NStepSarsa, SarsaLambda, TrueOnlineSarsa, WatkinsQ
    from .one_step import DifferentialSarsa, DoubleQLearning, ExpectedSarsa, Sarsa
    from .ppo import PPO
    from .prediction import LSTD, TD, TDC, MonteCarloPrediction, NStepTD, TDLambda, TrueOnlineTD
    from .q_learning import QLearning
    from .rule import Rule, RuleStep

__all__ = [
    "DQN",
    "LSTD",
    "PPO",
    "TD",
    "TDC",
    "ActorCritic",
    "Agent",
    "DifferentialSarsa",
    "DoubleQLearning",
    "DynaQ",
    "ExpectedSarsa",
    "FeatureStep",
    "MonteCarlo",
    "MonteCarloPrediction",
    "NStepSarsa",
    "NStepTD",
    "PrioritizedSweeping",
    "QLearning",
    "RMax",
    "Reinforce",
    "Rule",
    "RuleStep",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "WatkinsQ",
]

_MODULES = (
    "q_learning",
    "base",
    "one_step",
    "multi_step",
    "gradient",
    "model_based",
    "prediction",
    "rule",
    "dqn",
    "ppo",
)

if not TYPE_CHECKING:
    # Defining every agent would add a tenth to the start-up of a script that uses one.
    __getattr__ = on_first_use(__name__, __all__, _MODULES)

    def __dir__() -> list[str]:
        return __all__
