"""Ways to give a policy, and combinations that are refused."""

import numpy as np
import pytest

import tdzero as td

WALK, CAR = td.envs.RandomWalk(), td.envs.MountainCar()
RBF = td.RBF.grid(CAR.low, CAR.high, 3)
RIGHT = np.tile([0.0, 1.0], (7, 1))


@pytest.mark.parametrize(
    "policy",
    [
        RIGHT,
        RIGHT.astype(np.float32).tolist(),
        lambda state: "right",
        lambda state: {"right": 1},
        td.Greedy().on(td.QTable(WALK.states, ["right", "left"], RIGHT[:, ::-1])),
        td.QTable(WALK.states, WALK.actions, RIGHT).to_pandas().iloc[::-1, ::-1],
    ],
)
def test_every_form_of_a_policy_means_the_same(policy):
    result = td.train(td.TD(1, gamma=0.5, policy=policy), WALK, episodes=5, seed=0)
    assert [result.v(state) for state in "BCDE"] == [0, 0.25, 0.5, 1]
    assert result.policy("A") == "right"


def test_state_values_serve_as_init():
    v = td.train(td.TD(), WALK, episodes=20, seed=0).v
    for init in (v, v.values, v.to_pandas().iloc[::-1]):
        assert td.train(td.TD(init=init), WALK, steps=0).v == v
    assert repr(v).startswith("StateValues(7 states)\n")


def test_a_learned_linear_policy_lends_its_features():
    policy = td.train(td.Sarsa(features=RBF), CAR, steps=100, seed=0).policy
    v = td.train(td.TD(policy=policy), CAR, steps=100, seed=0).v
    points = np.array([CAR.low, CAR.high])
    np.testing.assert_allclose(v(points), RBF(points) @ v.weights)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.DynaQ(features=RBF), "needs a table"),
        (lambda: td.RMax(gamma=1), "gamma below 1"),
        (lambda: td.RMax(init=1), "give r_max"),
        (lambda: td.SarsaLambda(trace="replacing", features=RBF), "binary features"),
        (lambda: td.SarsaLambda(trace="dutch"), "trace must be"),
        (lambda: td.TDLambda(lam=1.5), "lam must be"),
        (lambda: td.NStepSarsa(n=0), "n must be"),
        (lambda: td.MonteCarloPrediction(weighted=True, features=RBF), "needs a table"),
        (lambda: td.ActorCritic(critic_alpha=td.VisitDecay(), features=RBF), "needs a table"),
        (lambda: td.TD(policy=td.Softmax()), "function of the state"),
        (lambda: td.TD(learn="a"), "learn must be"),
        (lambda: td.TD(policy=-RIGHT), "probabilities"),
    ],
)
def test_nonsense_is_refused_when_the_agent_is_made(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [
        (td.PrioritizedSweeping(), CAR, "needs a table"),
        (td.TD(behavior=RIGHT), WALK, "never takes 'left' in state 'A'"),
        (td.TD(policy=RIGHT / 2), WALK, "in state 'A' must sum to 1"),
        (td.TD(init=[0, 1]), WALK, r"shape \(7,\)"),
        (td.TD(policy=RIGHT), CAR, "on continuous states"),
        (td.LSTD(), td.envs.CartPole(), "at most 4,096 weights"),
    ],
)
def test_a_mismatch_with_the_environment_is_refused(agent, env, message):
    with pytest.raises((ValueError, TypeError), match=message):
        td.train(agent, env, steps=1)


def test_asking_for_the_other_values_names_the_right_ones():
    with pytest.raises(AttributeError, match=r"read result\.v"):
        _ = td.train(td.TD(), WALK, steps=1).q
    with pytest.raises(AttributeError, match=r"read result\.q"):
        _ = td.train(td.Sarsa(), WALK, steps=1).v
