import copy
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tdzero as td

ARGUMENTS = {"Maze": ("S.#\n..G",)}


def built_ins():
    kinds = ((name, getattr(td.envs, name)) for name in td.envs.__all__)
    made = (kind(*ARGUMENTS.get(name, ())) for name, kind in kinds if name != "Tiger")
    return [env for env in made if isinstance(env, td.Environment)]


def noisy(state, action, rng):
    return rng.random(2), float(action), rng.random() < 0.1


SIMULATOR = td.Simulator(
    lambda rng: rng.random(2), noisy, actions=3, low=[0, 0], high=[1, 1], allowed=lambda s: [1, 2]
)


# Pendulum's torque goes to ±2, and Gymnasium's own gets the same advice.
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("env", [*built_ins(), SIMULATOR], ids=lambda env: type(env).__name__)
def test_every_environment_passes_gymnasiums_checks_and_stays_in_its_space(env):
    exported = env.to_gymnasium()
    check_env(exported, skip_render_check=True)
    exported.action_space.seed(0)
    exported.reset(seed=0)
    for _ in range(300):
        observation, _, terminated, truncated, _ = exported.step(exported.action_space.sample())
        assert observation in exported.observation_space
        if terminated or truncated:
            exported.reset()


def test_an_exported_environment_is_the_same_problem():
    walk = td.envs.RandomWalk().to_gymnasium()
    assert walk.reset()[0] == 3
    assert [walk.step(1)[:4] for _ in range(3)][1:] == [(5, 0, False, False), (6, 1, True, False)]
    with pytest.raises(gym.error.ResetNeeded):
        walk.step(1)
    car = td.envs.MountainCar(time_limit=2).to_gymnasium()
    car.reset()
    assert [car.step(0)[3] for _ in range(2)] == [False, True]


def test_a_masked_action_is_replaced_and_a_copy_goes_on_alike():
    exported = SIMULATOR.to_gymnasium()
    assert exported.reset(seed=1)[1]["action_mask"].tolist() == [0, 1, 1]
    twin = copy.deepcopy(exported)
    observation, reward, _, _, info = exported.step(0)
    assert (reward, info["action"]) == (1, 1)
    np.testing.assert_array_equal(twin.step(1)[0], observation)


def test_an_id_a_factory_and_an_environment_learn_alike():
    for name, native in (("FrozenLake-v1", True), ("Blackjack-v1", True)):
        forms = (name, lambda name=name: gym.make(name), gym.make(name))
        results = [td.train(td.QLearning(init=0.5), env, steps=300, seed=0) for env in forms]
        assert all(result.q == results[0].q and result.native == native for result in results)


def test_a_factory_of_different_problems_is_not_run_as_one():
    maps = iter([["SG"], ["GS"], ["SG"], ["GS"]])
    result = td.train(
        td.QLearning(), lambda: gym.make("FrozenLake-v1", desc=next(maps)), steps=1, runs=2
    )
    assert not result.native


def test_an_environment_that_cannot_be_copied_needs_a_factory():
    def make():
        env = gym.Wrapper(gym.make("Blackjack-v1"))
        env.lock = threading.Lock()
        return env

    with pytest.raises(TypeError, match="pass a function that makes one"):
        td.train(td.QLearning(), make(), steps=1)
    assert td.train(td.QLearning(), make, steps=9, runs=2).steps.tolist() == [9, 9]


def test_blackjack_is_learned_by_its_tuples():
    agent = td.QLearning(alpha=td.VisitDecay(), gamma=1, policy=td.EpsilonGreedy(1.0))
    result = td.train(agent, "Blackjack-v1", steps=15_000, seed=0)
    assert [result.policy((20, dealer, 0)) for dealer in range(1, 11)] == [0] * 10


class Dials(gym.Env):
    observation_space = gym.spaces.MultiDiscrete([2, 3], start=[-1, 5])
    action_space = gym.spaces.Discrete(2, start=10)

    def reset(self, *, seed=None, options=None):
        return np.array([0, 6]), {}

    def step(self, action):
        return np.array([-1, 7]), action, True, False, {}


def test_multidiscrete_observations_and_offset_spaces_are_labels():
    agent = td.QLearning(alpha=1, policy=td.EpsilonGreedy(1))
    result = td.train(agent, Dials(), steps=50, seed=0)
    assert result.q((0, 6)).tolist() == [10, 11]
    assert result.policy(np.array([0, 6])) == 11


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["native", "stepped"])
def test_the_action_mask_is_obeyed_only_when_asked(wrap):
    taxi = gym.make("Taxi-v4")
    agent = td.QLearning(policy=td.EpsilonGreedy(1.0))
    for masked in (False, True):
        result = td.train(agent, wrap(taxi), steps=500, seed=0, record=True, action_mask=masked)
        pairs = zip(result.transitions.states, result.transitions.actions, strict=True)
        assert all(taxi.unwrapped.action_mask(state)[action] for state, action in pairs) == masked
        assert result.q.actions == range(6)
        assert result.native == (wrap is not gym.Wrapper)


def test_what_cannot_be_run_says_how_to_change_it():
    with pytest.raises(TypeError, match="TransformAction"):
        td.train(td.QLearning(), "Pendulum-v1", steps=1)
    choices = [np.float32([torque]) for torque in (-1, 0, 1)]
    pendulum = gym.wrappers.TransformAction(
        gym.make("Pendulum-v1"), choices.__getitem__, gym.spaces.Discrete(3)
    )
    assert td.train(td.QLearning(), pendulum, steps=5).reward_rate.max() < 0
    with pytest.raises(ValueError, match="no 'action_mask'"):
        td.train(td.QLearning(), "FrozenLake-v1", steps=1, action_mask=True)
    with pytest.raises(ValueError, match="cannot make env 'Nothing-v0'"):
        td.train(td.QLearning(), "Nothing-v0", steps=1)
