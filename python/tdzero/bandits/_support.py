"""What the logged probabilities reveal of arms that the logger could not have chosen."""

from typing import NamedTuple

import numpy as np

from .._base import intervals
from .._base.checks import Booleans, Floats, Integers

_ROUNDING = 0.02
"""The relative error allowed for in a sum of logged probabilities."""
_THRESHOLD = 2.5
"""The standard errors by which the count of arms must fall short before it widens intervals."""


class Support(NamedTuple):
    """Shares of the policy's choices."""

    unseen: float = 0.0
    """Those of arms that are never logged."""
    ruled_out: float = 0.0
    """The most that go to arms which the logger ruled out in that row."""
    fixed: bool = False
    """Whether the logger is one distribution over the logged arms."""
    withheld: float = 0.0
    """The most that go to withheld arms, going by the mean of 1 / probability."""
    withheld_error: float = np.inf
    """The standard error of that mean."""


def of_log(
    arms: Integers, probabilities: Floats, target: Floats, offered: Booleans | None, count: int
) -> Support:
    """`target` is the policy's probability of each logged arm, and `offered` is (rows, count).

    A row rules out some arm if its probability leaves too little for every other arm on offer to
    have had even the smallest probability that it is ever logged with.
    """
    smallest, largest = np.full(count, np.inf), np.zeros(count)
    if probabilities.min() == probabilities.max():
        smallest[arms] = probabilities[0]
        largest = np.where(smallest <= 1, smallest, 0)
    else:
        np.minimum.at(smallest, arms, probabilities)
        np.maximum.at(largest, arms, probabilities)
    smallest = np.minimum(smallest, largest)

    def rules_out(chosen: Floats, others: Floats) -> Booleans:
        return np.asarray((chosen == 1) | (1 - chosen < (1 - _ROUNDING) * others))

    total = smallest.sum()
    is_constant, support = bool((smallest == largest).all()), Support()
    if not is_constant:
        # The mean of 1 / probability estimates how many arms the logger can choose in a row.
        logged = largest > 0
        on_offer = logged.sum() if offered is None else offered[:, logged].sum(axis=1)
        lacking = on_offer - 1 / probabilities
        error = float(lacking.std()) / len(arms) ** 0.5
        withheld = float(intervals.missing_share(1 - lacking.mean(), error, _THRESHOLD))
        support = Support(withheld=withheld, withheld_error=error)
    if not rules_out(largest, total - smallest).any():
        return support._replace(fixed=bool(is_constant and total > 1 - _ROUNDING))
    others = (total if offered is None else offered @ smallest) - smallest[arms]
    rows = rules_out(probabilities, others)
    # With so few such rows, a rare arm may have gone unchosen by chance. Only certainty counts.
    if rows.sum() * probabilities.min() < 5:
        rows = probabilities == 1
    return support._replace(ruled_out=float((1 - target[rows]).sum() / len(arms)))
