"""Plan a shop's orders exactly, and price the rule of thumb that it uses now."""

import numpy as np

import tdzero as td

CAPACITY, DEMAND = 60, [0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05]
PRICE, UNIT_COST, DELIVERY, HOLDING = 5.0, 2.0, 12.0, 0.1


def day(stock, order):
    """Every way that a day can go, for arrays of morning stocks and of orders."""
    shelf, bill = stock + order, UNIT_COST * order + DELIVERY * (order > 0)
    for wanted, chance in enumerate(DEMAND):
        left = np.maximum(shelf - wanted, 0)
        yield chance, left, PRICE * (shelf - left) - HOLDING * left - bill, False


def fits(stock, order):
    return stock + order <= CAPACITY


shop = td.MDP.explore_arrays(0, range(CAPACITY + 1), day, allowed=fits)
best = td.solve(shop, average=True)
reorder = max(stock for stock in shop.states if best.policy(stock))
print(f"Best: at {reorder} or fewer, order up to {reorder + best.policy(reorder)}.")
print(f"That earns {best.gain:.4f} a day, give or take {best.bound:.0e}.")
print(f"The mean morning stock is {best.chain.distribution() @ list(shop.states):.1f}.")

habit = td.evaluate(shop, lambda stock: 15 - stock if stock < 6 else 0, average=True)
print(f"Topping up to 15 when below 6 earns {habit.gain:.4f}.")

season = td.solve(shop, horizon=30)
orders = [season.policy(0, step=step) for step in range(20, 30)]
print(f"With an empty shelf in the last ten days of a season, order {orders}.")
