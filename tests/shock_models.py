"""Random models with shared shocks, and the plain ones that they stand for."""

import numpy as np
from hypothesis import strategies as st

import tdzero as td
from strategies import generators


@st.composite
def shock_arrays(draw, xs=4, ys=4, actions=5, ends=True):
    """Arguments of `MDP.from_shocks`. Probabilities are exact in binary, and sum to exactly 1."""
    rng = draw(generators)
    X, Y, A = (draw(st.sampled_from(range(most, 0, -1))) for most in (xs, ys, actions))
    pool = draw(st.sampled_from([rng.normal(size=999), -rng.random(999), [0, 0, -1], [-1e6, 1e-3]]))
    R = rng.choice(np.array(pool, dtype=float), (X, Y, A))
    masks = [np.ones(R.shape, bool), np.arange(A) >= rng.integers(A, size=(X, Y, 1))]
    allowed = draw(st.sampled_from([*masks, rng.random(R.shape) < 0.6]))
    allowed[..., -1] |= ~allowed.any(axis=2)
    count, draws = draw(st.sampled_from([Y, 1, 2 * X * Y])), draw(st.sampled_from([64, 2, 1]))
    arrays = {
        "R": np.where(allowed, R, -np.inf),
        "Q": rng.multinomial(draws, [1 / Y] * Y, count) / draws,
    }
    if count != Y:
        arrays["rows"] = rng.integers(count, size=(X, Y))
    if A > X or draw(st.booleans()):
        shape = draw(st.sampled_from([(X, Y, A), (X, 1, A), (Y, A), (X, Y, 1)]))
        arrays["moves"] = rng.integers(X, size=shape)
    if ends and draw(st.booleans()):
        arrays["terminal"] = (rng.random((X, Y)) < 0.3) & (np.arange(X * Y) > 0).reshape(X, Y)
        arrays["R"][arrays["terminal"]] = 0
    return arrays


def dense(R, Q, moves=None, rows=None, terminal=None):
    """P (S, A, S), R (S, A) and the allowed pairs."""
    X, Y, A = R.shape
    moves = np.broadcast_to(np.arange(A) if moves is None else moves, R.shape)
    rows = np.broadcast_to(np.arange(Y) if rows is None else rows, (X, Y))
    P = np.eye(X)[moves][..., None] * Q[rows][:, :, None, None, :]
    allowed = (-np.inf < R).reshape(-1, A)
    return P.reshape(X * Y, A, -1), np.where(allowed, R.reshape(-1, A), 0), allowed


def expanded(R, Q, moves=None, rows=None, terminal=None, **keywords):
    P, rewards, allowed = dense(R, Q, moves, rows)
    ends = terminal.ravel() if isinstance(terminal, np.ndarray) else terminal
    states = list(np.ndindex(R.shape[:2]))
    return td.MDP(P, rewards, states=states, allowed=allowed, terminal=ends, **keywords)
