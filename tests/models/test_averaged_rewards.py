"""`explore_arrays(average_rewards=True)`."""

from fractions import Fraction

import numpy as np
import pytest

import tdzero as td


def shop(stock, order):
    for demand in range(64):
        yield (
            1 / 64,
            np.minimum(np.maximum(stock - demand, 0) + order, 5),
            -abs(stock - demand) - order,
            False,
        )


def lottery(*outcomes):
    return td.MDP.explore_arrays(0, 1, lambda *_: outcomes, average_rewards=True)


def test_the_values_stay_and_the_model_shrinks():
    full, averaged = (td.MDP.explore_arrays(0, 4, shop, average_rewards=x) for x in (False, True))
    assert averaged.outcomes(1, 2) == [
        (63 / 64, 2, -32.53125, False),
        (1 / 64, 3, -32.53125, False),
    ]
    assert td.solve(averaged, 0.9).v == pytest.approx(td.solve(full, 0.9).v, rel=1e-9)
    assert 6 * averaged.nbytes < full.nbytes


def test_an_ending_stays_apart_and_typed_probabilities_are_rescaled():
    mdp = lottery(*[(0.166667, 0, prize, prize == 6) for prize in range(1, 7)])
    assert np.array(mdp.outcomes(0, 0)) == pytest.approx(
        np.array([(5 / 6, 0, 3.5, 0), (1 / 6, 0, 3.5, 1)]), rel=1e-15
    )


def test_the_bound_covers_the_rounding_of_the_mean():
    outcomes = [(0.1, 0, 7e9, False), (0.2, 0, 1.0, False), (0.7, 0, -1e9, False)]
    total = sum(Fraction(p) for p, *_ in outcomes)
    exact = sum(Fraction(p) * Fraction(reward) for p, _, reward, _ in outcomes) / total
    found = td.solve(lottery(*outcomes), horizon=1)
    assert abs(Fraction(found.v[0]) - exact) <= found.bound < 1e-15


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(1.5, 0, 0, False), (-0.5, 0, 1, False)], "probability -0.5"),
        ([(0.5, 0, 0, False), (0.25, 0, 1, False)], "sum to 0.75"),
        ([(0.5, 0, 0, False), (0.5, 0, np.inf, False)], "must be finite"),
    ],
)
def test_averaging_hides_no_fault(outcomes, message):
    with pytest.raises(ValueError, match=message):
        lottery(*outcomes)
