"""Models whose chance is shared among states, and the short solver that their users write by hand.

A state is a pair (x, y). Action a in it pays R[x, y, a], or is ruled out by -inf. It leads surely
to moves[x, y, a] for x, and to a y drawn from row rows[x, y] of Q. By default moves is a, and rows
is y.
"""

import numpy as np
from scipy import sparse, stats


def tauchen(n, rho, sigma):
    points = np.linspace(-3, 3, n) * sigma / np.sqrt(1 - rho**2)
    below = stats.norm.cdf(((points[1:] + points[:-1]) / 2 - rho * points[:, None]) / sigma)
    return points, np.diff(below, axis=1, prepend=0, append=1)


def _utility(consumed, of):
    return np.where(consumed > 0, of(np.where(consumed > 0, consumed, 1)), -np.inf)


def savings(wealths=150, incomes=100):
    """At gamma .98 the first value is -57.732190, and the mean -48.586403."""
    wealth, (income, Q) = np.linspace(0.01, 5, wealths), tauchen(incomes, 0.9, 0.1)
    return {
        "R": _utility(
            1.01 * wealth[:, None, None] + np.exp(income)[:, None] - wealth, lambda c: -1 / c
        ),
        "Q": Q,
    }


def household(assets=1000):
    """Aiyagari's. At gamma .96 the first value is -9.666551, and the mean 15.716618."""
    held, (income, Q) = np.linspace(1e-10, 50, assets), tauchen(7, 0.9, 0.2)
    return {
        "R": _utility(1.03 * held[:, None, None] + np.exp(income)[:, None] - held, np.log),
        "Q": Q,
    }


def perishables(life):
    """De Moor et al. (2022): lead time 2, newest sold first, 11 ** (life + 1) states.

    x is the order in transit and the freshest stock, and y the older stock. At gamma .99 the empty
    shop is worth -1576.9120, -1546.3733 and -1529.1247 for a life of 3, 4 and 5.
    """
    demands = np.diff(stats.gamma(4).cdf(np.r_[0, np.arange(0.5, 100), np.inf]))
    stock = np.indices((11,) * life, dtype=np.int32).reshape(life, -1).T
    count, Q, cost = len(stock), 0, 0
    for demand, chance in enumerate(demands):
        left = np.diff(np.maximum(stock.cumsum(axis=1) - demand, 0), axis=1, prepend=0)
        unmet = np.maximum(demand - stock.sum(axis=1), 0)
        cost = cost + chance * (5 * unmet + 7 * left[:, -1] + left[:, :-1].sum(axis=1))
        aged = left[:, :-1] @ 11 ** np.arange(life - 2, -1, -1)
        Q = Q + sparse.csr_array(
            (np.full(count, chance), aged, np.arange(count + 1)), (count, count // 11)
        )
    rows = np.tile(np.arange(count).reshape(11, -1), (11, 1))
    moves = 11 * np.arange(11) + np.arange(121)[:, None, None] // 11
    return {"R": -cost[rows][..., None] - 3.0 * np.arange(11), "Q": Q, "moves": moves, "rows": rows}


def solve(R, Q, gamma, tol, moves=None, rows=None, sweeps=50):
    """Modified policy iteration with each expectation taken once. Gives values within tol."""
    X, Y, A = R.shape
    plain, reach = moves is None and rows is None, gamma / (1 - gamma)
    moves = np.broadcast_to(np.arange(A) if moves is None else moves, R.shape)
    rows = np.broadcast_to(np.arange(Y) if rows is None else rows, (X, Y))
    v = np.zeros((X, Y))
    while True:
        expected = gamma * (Q @ v.T)
        q = R + (expected if plain else expected[rows[..., None], moves])
        best = q.argmax(axis=2)[..., None]
        backed, paid, moved = (np.take_along_axis(a, best, 2)[..., 0] for a in (q, R, moves))
        change, v = backed - v, backed
        if reach * np.ptp(change) / 2 < tol:
            return v + reach * (change.min() + change.max()) / 2
        for _ in range(sweeps):
            v = paid + gamma * (Q @ v.T)[rows, moved]
