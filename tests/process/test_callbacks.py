"""An exception in any of the user's functions comes back as it was, and harms nothing."""

import gymnasium as gym
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import tdzero as td
from tdzero import bandits

WALK, CAR = td.envs.RandomWalk(), td.envs.MountainCar()
LOG = {"action": [0, 1] * 5, "reward": [0, 1] * 5}
PULLS = {"arm": [0, 1] * 5, "reward": [0, 1] * 5, "probability": [0.5] * 10}


def simulator(reset=lambda rng: 0, step=lambda s, a, rng: (1, 1.0, True), **keywords):
    return td.Simulator(reset, step, states=2, actions=2, **keywords)


def trained(agent, env=WALK):
    return td.train(agent, env, steps=50, runs=2, seed=0).reward_rate


def learned(agent):
    learner = td.Learner(agent, states=2, actions=2, seed=0)
    return [learner.observe(0, learner.act(0), 1.0, 0) for _ in range(9)]


def outcomes(state, action):
    yield 1.0, (state + 1) % 9, 1.0, False


def regressor(then):
    class Mean(DummyRegressor):
        def fit(self, inputs, targets):
            return then(super().fit(inputs, targets))

    return Mean()


def custom(then):
    return td.CustomPolicy(lambda values: then(np.ones(len(values))))


def rule(then):
    return td.Rule(lambda q, step: then(None))


def swept(agent, env=WALK, **keywords):
    return td.sweep(agent, env, steps=9, runs=9, seed=0, **keywords)["reward_rate"]


# Each passes what its function would return through `then`.
CALLS = {
    "reset": lambda then: trained(td.QLearning(), simulator(reset=lambda rng: then(0))),
    "step": lambda then: trained(td.Sarsa(), simulator(step=lambda s, a, r: then((1, 1.0, False)))),
    "allowed": lambda then: trained(td.QLearning(), simulator(allowed=lambda s: then([0, 1]))),
    "wrapper": lambda then: trained(
        td.QLearning(), gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda r: then(r))
    ),
    "factory": lambda then: trained(
        td.QLearning(), lambda: then(gym.Wrapper(gym.make("Blackjack-v1")))
    ),
    "init": lambda then: trained(td.QLearning(init=lambda state: then([1.0, 1.0]))),
    "policy": lambda then: trained(td.QLearning(policy=custom(then))),
    "rule": lambda then: trained(rule(then)),
    "target": lambda then: trained(td.TD(policy=lambda state: then("left"))),
    "followed": lambda then: trained(td.TD(policy=lambda state: then(0)), CAR),
    "rollout": lambda then: td.rollout(WALK, lambda state: then("left")).returns,
    "live policy": lambda then: learned(td.QLearning(policy=custom(then))),
    "live rule": lambda then: learned(rule(then)),
    "replayed": lambda then: td.replay(rule(then), LOG).errors,
    "swept rule": lambda then: swept(rule(then)),
    "metric": lambda then: swept(td.QLearning(), metrics={"one": lambda run: then(1.0)}),
    "regressor": lambda then: td.FittedQ(regressor(then), 0.5).fit(CAR, steps=50, seed=0).changes,
    "outcomes": lambda then: td.MDP.explore(0, 2, lambda s, a: map(then, outcomes(s, a))).start,
    "actions": lambda then: td.MDP.explore(0, lambda state: then([0, 1]), outcomes).start,
    "arrays": lambda then: td.MDP.explore_arrays(0, 2, lambda s, a: then(outcomes(s, a))).start,
    "evaluated": lambda then: td.evaluate(WALK, lambda state: then("left"), 0.9).v,
    "final": lambda then: td.solve(WALK, horizon=2, final=lambda state: then(1.0)).v,
    "pulls": lambda then: bandits.simulate(custom(then), bandits.Testbed(), steps=9, seed=0).reward,
    "live bandit": lambda then: [bandits.Bandit(2, custom(then), seed=0).choose() for _ in "ab"],
    "judged": lambda then: bandits.evaluate(lambda x: then(0), PULLS, context=np.ones((10, 1))).ips,
}


class UsersError(Exception):
    pass


@pytest.mark.parametrize("kind", [UsersError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("name", CALLS)
def test_it_comes_back_and_the_next_call_is_unharmed(name, kind):
    call, error, calls = CALLS[name], kind("the user's own"), []

    def fail_later(answer):
        calls.append(answer)
        if len(calls) > 1:
            raise error
        return answer

    expected = call(lambda answer: answer)
    with pytest.raises(kind) as caught:
        call(fail_later)
    assert caught.value is error
    assert error.args == ("the user's own",)
    np.testing.assert_array_equal(call(lambda answer: answer), expected)
