"""The built-in problems with continuous actions, against Gymnasium's and their discrete forms."""

import math

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from reference import streams

# NumPy 1 widens a float32 scalar that meets a Python number, so Gymnasium rounds less there.
ROUNDING = 0 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 1e-3


def pendulum_start(stream):
    return [-math.pi + 2 * math.pi * stream.uniform(), -1 + 2 * stream.uniform()]


def car_start(stream):
    return [-0.6 + 0.2 * stream.uniform(), 0]


def replayed(name, limit, start):
    """Pumps energy in natively, and requires the same steps of Gymnasium."""
    rng, env = np.random.default_rng(0), gym.make(name, max_episode_steps=limit)
    most = float(env.action_space.high[0])

    def pumping(state):
        return np.clip(most * rng.normal(0.7 * np.sign(state[-1:]), 0.6), -most, most)

    played = td.rollout(env, pumping, episodes=20, seed=0, record=True)
    assert played.native
    log, seed = played.transitions, streams.Stream(0, 0, streams.EVALUATION).bits()
    stream, ended = streams.Stream(seed, 0, streams.ENVIRONMENT), True
    for t, action in enumerate(log.actions):
        if ended:
            env.reset()
            env.unwrapped.state = np.array(start(stream))
        seen, reward, terminated, truncated, _ = env.step(action.astype(np.float32))
        assert np.abs(log.next_states[t] - seen).max() <= ROUNDING
        # The platform's sine and power may differ in their last bit.
        assert log.rewards[t] == pytest.approx(reward, rel=ROUNDING, abs=1e-9)
        assert (log.terminated[t], log.truncated[t]) == (terminated, truncated and not terminated)
        ended = terminated or truncated
    return log


def test_pendulum_step_for_step():
    log = replayed("Pendulum-v1", 100, pendulum_start)
    assert (log.next_states[:, 2].min(), log.next_states[:, 2].max()) == (-8, 8)


def test_mountain_car_step_for_step():
    log = replayed("MountainCarContinuous-v0", 130, car_start)
    assert log.terminated.any()
    assert log.truncated.any()
    assert [np.float32(-1.2), 0] in log.next_states.tolist()


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCarContinuous-v0"])
def test_an_id_is_the_built_in_problem(name):
    ours, theirs = getattr(td.envs, name[:-3])(), gym.make(name)
    assert ours.time_limit == theirs.spec.max_episode_steps
    assert ours.to_gymnasium().action_space == theirs.action_space
    by_id, built_in = (td.rollout(env, lambda _: [0.5], seed=0) for env in (name, ours))
    assert by_id.native
    assert by_id.returns == built_in.returns


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        *[("Pendulum-v1", x, 0.5) for x in ("g", "m", "l", "dt", "max_speed", "max_torque")],
        ("Pendulum-v1", "action_space", gym.spaces.Box(-2, 2, (1,), np.float64)),
        ("Pendulum-v1", "action_space", gym.spaces.Box(-2, 1.99999, (1,), np.float32)),
        *[
            ("MountainCarContinuous-v0", x, 0.01)
            for x in ("power", "goal_position", "goal_velocity", "min_action", "max_action")
        ],
    ],
)
def test_an_edited_environment_is_stepped_in_python(name, attribute, value):
    env = gym.make(name, max_episode_steps=3)
    setattr(env.unwrapped, attribute, value)
    assert not td.rollout(env, lambda _: [0.0], seed=0).native


def test_wrappers_and_patches_count(monkeypatch):
    bounds = np.float32(-1), np.float32(1)
    rescaled = gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), *bounds)
    assert not td.rollout(rescaled, lambda _: [0.0], seed=0).native
    monkeypatch.setattr("gymnasium.envs.classic_control.pendulum.angle_normalize", lambda x: x)
    assert not td.rollout("Pendulum-v1", lambda _: [0.0], seed=0).native


@pytest.mark.parametrize(
    ("kind", "pushes"),
    [(td.envs.SparseMountainCar, [-1, 0, 1]), (td.envs.CartPoleSwingUp, [-1, 1])],
)
def test_full_pushes_are_the_discrete_actions(kind, pushes):
    def choice(state):
        return int(state[-1] * 1e4) % len(pushes) if state[0] > -0.5 else len(pushes) - 1

    options = {"episodes": 3, "seed": 0, "record": True}
    discrete = td.rollout(kind(), choice, **options).transitions
    log = td.rollout(kind(continuous=True), lambda s: [pushes[choice(s)]], **options).transitions
    assert set(log.actions.flat) == set(pushes)
    np.testing.assert_array_equal(log.next_states, discrete.next_states)
    np.testing.assert_array_equal(log.rewards, discrete.rewards)


@pytest.mark.parametrize("kind", [td.envs.SparseMountainCar, td.envs.CartPoleSwingUp])
def test_a_push_acts_in_proportion(kind):
    def velocity(push):
        played = td.rollout(kind(1, continuous=True), lambda _: [push], seed=0, record=True)
        return played.transitions.next_states[0, 1]

    assert velocity(0.25) - velocity(0) == pytest.approx((velocity(1) - velocity(0)) / 4, rel=1e-4)
