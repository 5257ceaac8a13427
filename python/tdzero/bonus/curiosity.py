"""Bonuses for being surprised."""

from dataclasses import KW_ONLY
from typing import ClassVar

from .._base import checks
from .._base.description import description
from ..features import Features
from . import _views
from ._views import BonusContext
from .base import Term, Weighted

MAX_WEIGHTS = 2**25
"""The limit on the weights that one step touches, under which it is quick enough for Ctrl-C."""


@description
class Prediction(Weighted):
    """Pays for the squared error e of a forward model `f(φ(s), a) → φ(s′)`, before it learns.

    The bonus is `beta · (e − mean e) / √(mean e²)`, on means over about the last 1,000 steps, and
    0 for a step that terminates. The model is affine for each action.

    Args:
        features: φ. By default one-hot for finite states, and else the coordinates, scaled as for
            `SimHash`.
        alpha: The share of the model's error that one update removes.
    """

    _: KW_ONLY
    features: Features | None = None
    alpha: float = 0.5

    _checks: ClassVar = {"features": _views.OPTIONAL_FEATURES, "alpha": checks.within(0, 1)}

    def _term(self, context: BonusContext) -> Term:
        view = _views.vectors(context, self.features)
        _check_size(view.size * (view.size + context.env._action_size + 1), view.size)
        return Term({"Prediction": {"rate": self.alpha}}, view)


@description
class ICM(Prediction):
    """`Prediction`, in features that are learned so as to tell which action was taken.

    Noise that the agent cannot affect is of no use for that, and so drops out of them. A linear
    encoder of `features` and an inverse model learn by gradient descent at every step.

    Source: Pathak et al. (2017).

    Args:
        size: The encoder's outputs.
        hidden: The hidden units of the inverse model.
        learning_rate: The step of the encoder and the inverse model. At 0 they stay random.
        forward_weight: The weight of the forward model's error in the encoder's loss.
    """

    _: KW_ONLY
    size: int = 8
    hidden: int = 32
    learning_rate: float = 0.02
    forward_weight: float = 0.1

    _checks: ClassVar = {
        "size": checks.counting(1, 1024),
        "hidden": checks.counting(1, 4096),
        "learning_rate": checks.within(0, 1),
        "forward_weight": checks.within(0, 100),
    }

    def _term(self, context: BonusContext) -> Term:
        view = _views.vectors(context, self.features)
        actions = context.action_count + context.env._action_size
        networks = (view.size + 3) * self.size + (2 * self.size + actions + 3) * self.hidden
        _check_size(networks, view.size)
        names = ("size", "hidden", "learning_rate", "forward_weight")
        settings = {name: getattr(self, name) for name in names} | {"rate": self.alpha}
        return Term({"Icm": settings}, view)


def _check_size(weights: int, inputs: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"a model of {inputs:,} states or features would have more than {MAX_WEIGHTS:,}"
            " weights: give the bonus fewer with features=, or use Count or SimHash"
        )
