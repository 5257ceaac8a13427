"""Gymnasium's environments, run natively and stepped in Python."""

import random
import textwrap

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tdzero as td
from reference import streams
from reference.replay import replay


class Unknown(gym.Wrapper):
    """Changes nothing, but nothing can know that."""


class Scripted(gym.Env):
    def __init__(self, space, observation, step=None, actions=None):
        self.observation_space, self.action_space = space, actions or spaces.Discrete(2)
        self.observation, self.outcome = observation, step

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        return self.outcome or (self.observation, action, True, False, {})


def test_mountain_car_step_for_step():
    trained = td.train(td.QLearning(), td.envs.MountainCar(), steps=40_000, seed=0, record=True)
    log, stream = trained.transitions, streams.Stream(0, 0, streams.ENVIRONMENT)
    assert log.terminated.any()
    assert log.truncated.any()
    assert log.states[:, 0].min() == np.float32(-1.2)
    env, ended = gym.make("MountainCar-v0"), True
    for t, action in enumerate(log.actions):
        if ended:
            env.reset()
            env.unwrapped.state = np.array([-0.6 + 0.2 * stream.uniform(), 0])
        seen, reward, terminated, truncated, _ = env.step(action)
        assert np.abs(seen - log.next_states[t]).max() < 2e-7
        assert (reward, terminated) == (log.rewards[t], log.terminated[t])
        assert log.truncated[t] == (truncated and not terminated)
        ended = terminated or truncated


def test_a_sure_environment_learns_the_same_bits_either_way():
    env = gym.make("CliffWalking-v1", max_episode_steps=50)
    native, stepped = (td.train(td.QLearning(), e, steps=5000, seed=0) for e in (env, Unknown(env)))
    assert (native.native, stepped.native) == (True, False)
    np.testing.assert_array_equal(native.q.values, stepped.q.values)
    np.testing.assert_array_equal(native.returns, stepped.returns)


def test_a_random_environment_plays_alike_either_way():
    env = gym.make("FrozenLake-v1")
    policy = td.train(td.QLearning(init=1), env, steps=500_000, seed=0).policy
    native = td.rollout(env, policy, episodes=50_000, seed=0)
    stepped = td.rollout(Unknown(env), policy, episodes=600, seed=0)
    assert native.returns.mean() > 0.4
    for name in ("returns", "lengths", "terminated"):
        many, few = getattr(native, name), getattr(stepped, name)
        assert abs(many.mean() - few.mean()) < 4 * many.std() / np.sqrt(len(few))


def test_only_a_stock_mountain_car_runs_natively():
    def native(env):
        return td.train(td.QLearning(), env, steps=1).native

    heavy = gym.make("MountainCar-v0")
    assert native(heavy)
    heavy.unwrapped.gravity = 0.003
    assert not native(heavy)
    assert not native(gym.make("MountainCar-v0", goal_velocity=0.01))
    assert not native(gym.wrappers.TransformReward(gym.make("MountainCar-v0"), abs))


def test_the_users_environment_is_left_alone():
    env = gym.make("Acrobot-v1")
    env.reset(seed=0)
    state = env.unwrapped.state.copy()
    td.train(td.QLearning(), env, steps=20)
    assert np.array_equal(env.unwrapped.state, state)


def test_unbounded_observations_need_bounds():
    with pytest.raises(ValueError, match=r"dimensions \[1, 3\]"):
        td.train(td.QLearning(), Unknown(gym.make("CartPole-v1")), steps=1)
    high = np.array([2.4, 3, 0.2, 3])
    agent = td.QLearning(features=td.Tiles(-high, high, 3, 2))
    replay(td.train(agent, gym.make("CartPole-v1"), steps=300, seed=0, record=True))


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (spaces.Discrete(3, start=-1), -1),
        (spaces.MultiDiscrete([2, 3], start=[4, 0]), np.array([5, 1])),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), (True, 0)),
        (spaces.Box(0, 1, (1,)), np.float32([0.5])),
        (spaces.Box(0, 1, ()), np.float32(0.5)),
        (spaces.Box(0, 9, (2, 2), dtype=np.uint8), np.uint8([[1, 2], [3, 9]]).T),
    ],
)
def test_observations_are_states_as_they_come(space, observation):
    env = Scripted(space, observation, actions=spaces.Discrete(2, start=6))
    result = td.train(td.QLearning(1, policy=td.EpsilonGreedy(1)), env, steps=30, seed=0)
    assert result.q(observation).tolist() == [6, 7]
    assert result.policy(observation) == 7
    assert td.rollout(env, lambda state: result.policy(state)).returns == [7]


@pytest.mark.parametrize(
    ("outcome", "error", "message"),
    [
        ((0, np.nan, False, False, {}), ValueError, "reward"),
        ((0, None, False, False, {}), TypeError, "a number as the reward, not None"),
        ((0, np.ones(2), False, False, {}), TypeError, "a number as the reward, not array"),
        ((2, 0.0, False, False, {}), ValueError, "observation 2"),
        ((0, 0.0, False, {}), TypeError, "step must return"),
    ],
)
def test_a_faulty_step_is_named(outcome, error, message):
    with pytest.raises(error, match=message) as caught:
        td.train(td.QLearning(), Scripted(spaces.Discrete(2), 0, outcome), steps=5)
    assert caught.value.result.steps == [0]


def test_a_reward_may_be_an_array_of_one_number():
    env = Scripted(spaces.Discrete(2), 0, (0, np.float32([2.5]), True, False, {}))
    assert td.rollout(env, "uniform").returns == [2.5]


def test_other_action_spaces_are_refused_with_a_fix():
    with pytest.raises(TypeError, match="TransformAction"):
        td.train(td.QLearning(), gym.make("Pendulum-v1"), steps=1)


@pytest.mark.parametrize(
    ("space", "observation", "state"),
    [
        (spaces.Discrete(200, start=56, dtype=np.uint8), np.uint8(255), 255),
        (spaces.Discrete(100, start=28, dtype=np.int8), np.int8(127), 127),
        (spaces.MultiDiscrete([255, 2], np.uint8, start=[1, 0]), np.uint8([255, 1]), (255, 1)),
        (spaces.Tuple([spaces.Discrete(6, start=250, dtype=np.uint8)]), (np.uint8(255),), (255,)),
    ],
)
def test_narrow_integers_reach_their_largest_value(space, observation, state):
    env = Scripted(space, observation, actions=spaces.Discrete(2, start=254, dtype=np.uint8))
    result = td.train(td.QLearning(1, policy=td.EpsilonGreedy(1)), env, steps=30, seed=0)
    assert result.env.states[-1] == state
    assert result.q(observation).tolist() == [254, 255]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-2, 2, (1,)),
        spaces.Box(np.float32([0.1, -0.4]), np.float32([0.3, 5])),
        spaces.Box(3, 7, (2, 3)),
        spaces.Box(5, np.inf, ()),
        spaces.Box(200, 255, (1,), np.uint8),
        spaces.MultiDiscrete([2, 3], start=[5, 0]),
        spaces.MultiBinary(2),
    ],
)
def test_the_hint_for_other_actions_runs_and_spans_the_space(space):
    env = Scripted(spaces.Discrete(1), 0, (0, 0.0, True, False, {}), space)
    with pytest.raises(TypeError, match="TransformAction") as caught:
        td.train(td.QLearning(), env, steps=1)
    scope = {"env": env, "gym": gym, "np": np}
    exec(textwrap.dedent(str(caught.value).partition("\n")[2]), scope)
    assert td.train(td.QLearning(), scope["env"], steps=9).steps == [9]
    choices = np.array(scope["choices"])
    assert all(np.asarray(choice) in space for choice in choices)
    if isinstance(space, spaces.Box):
        assert np.array_equal(choices.min(axis=0), space.low)
        assert np.array_equal(choices.max(axis=0), space.high) or not space.is_bounded()


@pytest.mark.parametrize(
    ("name", "target", "replacement"),
    [
        ("Acrobot-v1", "envs.classic_control.acrobot.rk4", lambda f, y, t: y[:4]),
        ("Acrobot-v1", "envs.classic_control.acrobot.AcrobotEnv._terminal", lambda self: True),
        ("CartPole-v1", "envs.classic_control.utils.maybe_parse_reset_bounds", lambda *_: (0, 0)),
        ("FrozenLake-v1", "envs.toy_text.frozen_lake.categorical_sample", lambda *_: 0),
        ("FrozenLake-v1", "Wrapper.step", lambda self, action: (0, 1, True, False, {})),
    ],
)
def test_a_patch_anywhere_in_gymnasium_is_stepped(name, target, replacement, monkeypatch):
    env = gym.make(name)
    assert td.rollout(env, "uniform", time_limit=1).native
    monkeypatch.setattr(f"gymnasium.{target}", replacement)
    assert not td.rollout(env, "uniform", time_limit=1).native


def test_a_factory_that_only_sometimes_deals_another_problem_is_stepped():
    maps = iter([["SG"]] * 20 + [["GS"]])

    def counted():
        return gym.make("FrozenLake-v1", desc=next(maps))

    def drawn():
        return gym.make("FrozenLake-v1", is_slippery=random.random() > 1e-9)

    assert not any(td.rollout(make, "uniform").native for make in (counted, drawn))
