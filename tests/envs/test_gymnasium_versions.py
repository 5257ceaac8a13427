"""What must hold whichever Gymnasium is installed. `python dev.py oldest` runs it on the oldest."""

import inspect
import sys
import types
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import TaxiEnv

import tdzero as td


def latest(name):
    return max(key for key in gym.registry if key.startswith(f"{name}-v"))


def needs(option):
    missing = option not in inspect.signature(TaxiEnv).parameters
    return pytest.mark.skipif(missing, reason=f"this Gymnasium's Taxi has no {option}")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Taxi", {}),
        pytest.param("Taxi", {"is_rainy": True}, marks=needs("is_rainy")),
        ("CliffWalking", {}),
        ("CliffWalking", {"is_slippery": True}),
        ("FrozenLake8x8", {}),
    ],
)
def test_a_native_model_makes_the_steps_of_the_installed_environment(name, options):
    env = gym.make(latest(name), **options)
    assert td.train(td.QLearning(), env, steps=1).native
    model, inner = td.MDP.from_gymnasium(env), env.unwrapped
    assert model.time_limit == env.spec.max_episode_steps
    assert model.start[inner.reset(seed=0)[0]] > 0
    rng = np.random.default_rng(0)
    for state in rng.choice(np.flatnonzero(~model.terminal), 20).tolist():
        action, seen = int(rng.integers(len(model.actions))), Counter()
        for _ in range(200):
            inner.s = state
            seen[inner.step(action)[:3]] += 1 / 200
        expected = {outcome[1:]: outcome[0] for outcome in model.outcomes(state, action)}
        assert dict(seen) == pytest.approx(expected, abs=0.13)


@needs("fickle_passenger")
def test_a_fickle_passenger_is_stepped_in_python():
    env = gym.make(latest("Taxi"), fickle_passenger=True)
    assert not td.train(td.QLearning(), env, steps=1).native


@pytest.mark.parametrize("name", ["MountainCar", "CartPole", "Acrobot", "Blackjack"])
def test_a_stock_environment_runs_natively_and_a_wrapped_one_is_stepped(name):
    for env, native in ((latest(name), True), (gym.Wrapper(gym.make(latest(name))), False)):
        agent = td.QLearning() if name == "Blackjack" else td.DQN(hidden=(4,))
        assert td.train(agent, env, steps=5, seed=0).native == native


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_the_id_of_another_version_is_refused_with_the_installed_one():
    installed = latest("Taxi")
    other = {"Taxi-v3": "Taxi-v4", "Taxi-v4": "Taxi-v3"}[installed]
    with pytest.raises(ValueError, match=installed[-2:]):
        td.train(td.QLearning(), other, steps=1)


class Old(type("Env", (), {"__module__": "gym.core"})):
    P = ()

    def step(self, action):
        return 0, 0.0, True, {}


class HalfPorted(gym.Env):
    observation_space = type("Discrete", (), {"__module__": "gym.spaces.discrete"})()
    action_space = gym.spaces.Discrete(2)


@pytest.mark.parametrize(
    "use",
    [
        lambda env: td.train(td.QLearning(), env, steps=1),
        lambda env: td.train(td.QLearning(), lambda: env, steps=1),
        lambda env: td.MDP.from_gymnasium(env, force=True),
        lambda env: td.solve(env, 0.9),
    ],
)
def test_an_environment_of_the_old_gym_is_told_what_to_do(use):
    with pytest.raises(TypeError, match=r"old gym package.*import gymnasium as gym.*shimmy"):
        use(Old())
    with pytest.raises(TypeError, match=r"observation_space.*make it with gymnasium\.spaces"):
        use(HalfPorted())


def test_an_id_of_the_old_gym_is_told_what_to_do(monkeypatch):
    registry = {"Shop-v0": types.SimpleNamespace(entry_point="shop:Shop")}
    module = types.SimpleNamespace(registry=registry)
    monkeypatch.setitem(sys.modules, "gym.envs.registration", module)
    with pytest.raises(ValueError, match="registered with the old gym package"):
        td.train(td.QLearning(), "Shop-v0", steps=1)


class Forwarding(gym.Env):
    """Like shimmy's wrappers, it recurses if asked for any attribute before it has `inner`."""

    def __init__(self):
        self.inner = gym.make("FrozenLake-v1")

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def reset(self, **keywords):
        return self.inner.reset(**keywords)

    def step(self, action):
        return self.inner.step(action)


def test_a_wrapper_that_forwards_attributes_can_be_copied():
    td.train(td.QLearning(), Forwarding(), steps=20, runs=2, seed=0)
