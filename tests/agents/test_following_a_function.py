import numpy as np
import pytest

import tdzero as td

WALK, TILES = td.envs.ContinuousWalk(), td.Tiles(0, 1, tiles=50)


def right(state):
    return "right"


@pytest.mark.parametrize("kind", [td.TD, td.TDLambda, td.MonteCarloPrediction, td.LSTD])
def test_any_function_can_be_the_policy_on_continuous_states(kind):
    agent = kind(policy=right, gamma=0.9, features=TILES)
    result = td.resume(td.train(agent, WALK, episodes=1000, seed=0, record=True), episodes=1000)
    assert (result.transitions.actions == 1).all()
    # The value of going right from the middle, which is also the optimal one.
    assert result.v(0.5) == pytest.approx(0.7965, abs=0.03)
    assert result.policy(np.array([0.5])) == "right"


def test_a_function_of_continuous_states_cannot_be_learned_about_from_afar():
    with pytest.raises(TypeError, match="only follow"):
        td.train(td.TD(policy=right, behavior="uniform"), WALK, steps=1)
    with pytest.raises(TypeError, match="only follow"):
        td.Learner(td.TD(policy=right), low=0, high=1, actions=["left", "right"])
