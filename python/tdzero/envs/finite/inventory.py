"""An inventory problem."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.saved import publish
from ...models import MDP


class Inventory(MDP):
    """A shop that starts empty and never closes. The state is its stock, the action an order.

    An order arrives at once, and must fit. Then demand comes, and what cannot be met is lost.

    Args:
        capacity: The most stock, below a million.
        demand: The probabilities of a demand of 0, 1, 2 and so on.
        largest_order: By default the capacity.
        price: What a unit sells for.
        unit_cost: What a unit costs to order.
        order_cost: What any order costs besides.
        holding_cost: What a unit costs to keep overnight.
    """

    def __init__(
        self,
        capacity: int = 20,
        demand: Sequence[float] = (0.1, 0.2, 0.4, 0.2, 0.1),
        *,
        largest_order: int | None = None,
        price: float = 5.0,
        unit_cost: float = 2.0,
        order_cost: float = 4.0,
        holding_cost: float = 0.2,
    ) -> None:
        capacity = checks.count("capacity", capacity, high=999_999)
        most = capacity if largest_order is None else checks.count("largest_order", largest_order)
        pmf = checks.floats("demand", demand)
        if pmf.ndim != 1 or (pmf < 0).any() or not np.isclose(pmf.sum(), 1):
            raise ValueError("demand must be a list of probabilities that sum to 1")
        price, unit = checks.number("price", price), checks.number("unit_cost", unit_cost)
        fixed = checks.number("order_cost", order_cost)
        holding = checks.number("holding_cost", holding_cost)

        def outcomes(stock: Any, order: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
            shelf, bill = stock + order, unit * order + fixed * (order > 0)
            for wanted, probability in enumerate(pmf):
                left = np.maximum(shelf - wanted, 0)
                yield probability, left, price * (shelf - left) - holding * left - bill, False

        def fits(stock: Any, order: Any) -> Any:
            return stock + order <= capacity

        self._become(MDP.explore_arrays(0, min(most, capacity) + 1, outcomes, allowed=fits))


publish("tdzero.envs", Inventory)
