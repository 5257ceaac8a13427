"""The picture of a solver's history."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import tdzero as td

# It pays 1 for ever, so value iteration from 0 is 2 × 0.5^k short after k sweeps.
LOOP = td.MDP([[[1, 0]], [[0, 1]]], [[1.0], [0.0]])


@pytest.mark.parametrize(("curve", "first"), [("residual", 1), ("error", 2)])
def test_value_iteration_closes_in_geometrically(curve, first):
    solution = td.solve(LOOP, 0.5, method="value_iteration", init=[0, 0], history=True)
    ax = td.plots.convergence({"$a$": solution}, curve, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_ydata()[:4], first / 2 ** np.arange(4), rtol=1e-5)
    assert (ax.get_yscale(), ax.lines[0].get_label()) == ("log", r"\$a\$")


def test_a_solution_without_a_history_says_how_to_get_one():
    with pytest.raises(ValueError, match="history=True"):
        td.plots.convergence(td.solve(LOOP, 0.5))
