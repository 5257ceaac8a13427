import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td
from reference.replay import replay

WALK = td.envs.RandomWalk()
STATES = len(WALK.states)


@pytest.mark.simd
@given(strategies.mdps(), strategies.generators, st.booleans(), st.integers(1, 20), st.data())
def test_learning_matches_the_reference(env, rng, binary, width, data):
    matrix = rng.normal(size=(len(env.states), width))
    matrix[0, 0] = 1
    lookup = td.Lookup(matrix > 0 if binary else matrix)
    agent = td.QLearning(**data.draw(strategies.linear_settings(env, lambda *_: st.just(lookup))))
    replay(td.train(agent, env, steps=100, seed=0, record=True))


def test_one_hot_features_are_the_table():
    table, linear = (
        td.train(td.QLearning(features=features, init=0.5), WALK, episodes=50, seed=0)
        for features in (None, td.Lookup(np.eye(STATES)))
    )
    assert np.array_equal(linear.q.values, table.q.values)
    assert linear.q("C", "right") == table.q("C", "right") != 0.5
    assert td.rollout(WALK, linear.policy, episodes=5).returns.tolist() == [1] * 5


def test_labelled_rows_may_come_in_any_order():
    frame = pd.DataFrame(np.random.default_rng(0).random((STATES, 3)), index=list(WALK.states))
    ordered, turned = (
        td.train(td.QLearning(features=td.Lookup(matrix)), WALK, episodes=20, seed=0).q
        for matrix in (frame.to_numpy(), frame[::-1])
    )
    assert np.array_equal(ordered.values, turned.values)
    assert turned("A") == pytest.approx(frame.loc["A"] @ turned.weights)


@pytest.mark.parametrize(
    ("make", "env", "message"),
    [
        (lambda: td.Lookup([1, 2]), WALK, "a row for each state"),
        (lambda: td.Lookup([[np.nan]]), WALK, "finite"),
        (lambda: td.Lookup([[0]]), WALK, "all zeros"),
        (lambda: td.Lookup(np.eye(3)), WALK, "has 3 rows"),
        (lambda: td.Lookup(np.eye(2), ["A", "B"]), WALK, "no row for state"),
        (lambda: td.Lookup(np.eye(2)), td.envs.ContinuousWalk(), "needs finite states"),
        (lambda: td.Lookup(np.eye(2))([0, 2]), WALK, "from 0 to 1, not 2"),
    ],
)
def test_bad_input(make, env, message):
    with pytest.raises(ValueError, match=message):
        td.train(td.QLearning(features=make()), env, steps=1)
