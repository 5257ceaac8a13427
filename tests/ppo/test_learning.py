"""What PPO learns: against its NumPy twin, and on problems whose answers are known."""

import collections

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import tdzero as td
from ppo.problems import (
    PLANE,
    RING,
    SMALL,
    Clockwork,
    Walk,
    assert_equals_twin,
    bits,
    hopping,
    normal_draws,
    push,
    pushing,
    small,
    start,
    train,
    walking,
)

SCHEDULED = small(
    learning_rate=td.LinearDecay(0.02, 0, steps=100),
    clip=td.ExponentialDecay(0.05, rate=0.9, per="episode"),
    entropy=td.LinearDecay(0.3, 0, episodes=30),
    lam=0.5,
    hidden=(5, 4),
    initial_std=1.5,
    max_grad_norm=None,
)
RBF = td.RBF.grid(**PLANE, n=3)
CASES = {
    "model with masks": (RING, SMALL),
    "native": (td.envs.CartPole(time_limit=15), SMALL),
    "native and continuous": (td.envs.Pendulum(time_limit=5), SMALL),
    "simulator with masks": (hopping(), SCHEDULED),
    "continuous simulator": (pushing(), SCHEDULED),
    "simulator with state": (Clockwork().simulator(), SMALL),
    "features": (pushing(), small(features=RBF)),
    "joined features": (hopping(), small(features=td.Tiles(**PLANE, tiles=2) + RBF)),
    "Gymnasium": (Walk(continuous=True), SMALL),
    "masks in info": (Walk(masks="info"), SMALL),
    "masks by a method": (walking(masks="method"), SMALL),
    **{name: (Walk(name), SMALL) for name in ("discrete", "digits", "tuple", "dict")},
}
QUICK = td.PPO(
    0.01, 0.8, envs=4, horizon=32, epochs=4, minibatches=2, hidden=(16,), initial_std=0.5
)


@pytest.mark.simd
@pytest.mark.parametrize("name", CASES)
def test_a_run_equals_its_twin(name):
    assert_equals_twin(*CASES[name])


def test_a_run_through_a_state_function_equals_its_twin():
    result = assert_equals_twin(Walk("dict"), state=lambda seen: [seen["at"] ** 2])
    assert set(result.transitions.states[:, 0]) <= {0, 1, 4, 9}


def test_joined_functions_give_what_one_function_does():
    parts = [td.CustomFeatures(lambda x, f=f: f(x), size=2) for f in (np.sin, np.cos)]
    whole = td.CustomFeatures(lambda x: np.r_[np.sin(x), np.cos(x)], size=4)
    joined, single = (train(pushing(), small(features=f)) for f in (sum(parts), whole))
    assert joined.policy([0.5, 2]).tolist() == single.policy([0.5, 2]).tolist()


def test_the_copies_share_a_bonus_that_fades():
    agent = small(bonus=td.bonus.Count(2.0, "pairs"))
    visits, paid = collections.Counter(), []
    log = train(RING, small(bonus=agent.bonus, init=train(RING, steps=0).policy), record=True)

    def bonus(row, clock):
        visits[pair := (log.transitions.states[row], log.transitions.actions[row])] += 1
        paid.append(2.0 * (1 - 1e-6) ** clock.steps / np.sqrt(visits[pair]))
        return paid[-1]

    result = assert_equals_twin(RING, agent, {"bonus": bonus})
    np.testing.assert_allclose(result.bonus[0], paid, rtol=1e-9)
    assert result.visits[0].tolist() == np.bincount(result.transitions.states).tolist()
    assert result.reward_rate.sum() == pytest.approx(result.transitions.rewards.sum())
    assert result.exploring_policy == result.policy


@pytest.mark.parametrize(
    "bonus",
    [td.bonus.SimHash(), td.bonus.Count(), td.bonus.Prediction(), td.bonus.ICM(size=2, hidden=4)],
    ids=repr,
)
def test_each_bonus_changes_what_a_continuous_policy_learns(bonus):
    result = train(pushing(), small(bonus=bonus))
    assert result.policy != train(pushing()).policy
    assert bits(td.resume(train(pushing(), result.agent, steps=31), steps=49)) == bits(result)


def test_the_draws_of_continuous_actions_are_normal():
    assert stats.kstest(np.ravel(list(normal_draws(50))), "norm").pvalue > 0.01


def test_a_compiled_simulator_learns_the_same():
    result = train(pushing(compile=True), runs=2)
    assert result.native
    assert bits(result) == bits(train(pushing(), runs=2))


@pytest.mark.parametrize(("ends", "value"), [(False, 5.0), (True, 1.0)])
def test_a_time_limit_bootstraps_and_an_ending_does_not(ends, value):
    env = td.MDP.explore(0, 1, lambda state, action: [(1.0, 0, 1.0, ends)], time_limit=1)
    assert train(env, QUICK, steps=10_000).v(0) == pytest.approx(value, rel=0.02)


def test_it_finds_the_optimal_policy_of_a_model():
    maze = td.envs.Maze(["S..#", ".#..", "...G"], time_limit=30)
    assert train(maze, QUICK, steps=0, runs=2).gap().min() > 0
    assert train(maze, QUICK, steps=10_000, runs=2).gap().tolist() == [0, 0]


def test_it_finds_the_best_continuous_action_in_each_state():
    def step(x, action, rng):
        return x, -((action[0] - 100 - 20 * x) ** 2), True

    bounds = {"low": -1, "high": 1, "action_low": 50, "action_high": 250}
    env = td.Simulator(lambda rng: rng.uniform(-1, 1), step, **bounds)
    policy = train(env, QUICK, steps=10_000).policy
    np.testing.assert_allclose(policy([-0.5, 0, 0.5]), [[90], [100], [110]], atol=3)
    assert policy.std(0.0) < 10


def test_the_defaults_balance_a_pole():
    policy = td.train(td.PPO(), "CartPole-v1", steps=30_000, seed=0).policy
    assert td.rollout("CartPole-v1", policy, episodes=5, seed=0).returns.mean() > 200


@pytest.mark.parametrize("size", [2.0**-60, 2.0**100])
def test_the_units_of_observations_rewards_and_actions_change_no_bit(size):
    def step(point, action, rng):
        point, reward, ends = push(np.divide(point, size), action / 4, rng)
        return np.multiply(point, size), reward * size, ends

    def problem(reset, step, reach):
        return td.Simulator(reset, step, **PLANE, action_low=[-reach] * 2, action_high=reach)

    plain = train(problem(start, push, 1))
    scaled = train(problem(lambda rng: np.multiply(start(rng), size), step, 4))
    point = np.array([0.3, 2.0])
    assert scaled.policy(size * point).tolist() == (4 * plain.policy(point)).tolist()
    assert scaled.v(size * point) == size * plain.v(point)


def test_nothing_is_learned_before_the_first_update():
    first = train(RING, steps=0).policy
    assert train(RING, steps=23).policy == first != train(RING, steps=24).policy


@pytest.mark.parametrize("env", [pushing(), RING])
def test_init_starts_from_both_networks_and_their_scaling(env):
    earlier = train(env)
    still = small(init=earlier.policy, learning_rate=0)
    begun, later = (train(env, still, steps=steps) for steps in (0, 24))
    assert bits(begun)[0] == bits(earlier)[0]
    # The steps whose returns have been measured.
    assert later.policy._network._training["returns"][1] == 80 + 24


@pytest.mark.parametrize("make", [Clockwork().simulator(), lambda: Clockwork().simulator()])
def test_each_copy_of_a_simulator_has_its_own_state(make):
    log = train(make, record=True).transitions
    for rewards in np.split(log.rewards, np.flatnonzero(log.terminated | log.truncated) + 1):
        assert rewards.astype(int).tolist() == list(range(1, len(rewards) + 1))


class Noisy(gym.Env):
    """Shows a draw from each place where an environment may keep a generator."""

    observation_space, action_space = gym.spaces.Box(0, 1, (3,), float), gym.spaces.Discrete(2)

    def __init__(self):
        self.own = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.array([x.random() for x in (self.np_random, self.own, np.random)]), {}

    def step(self, action):
        return np.zeros(3), 0.0, True, False, {}


@pytest.mark.parametrize("env", [Noisy(), Noisy])
def test_each_copy_draws_its_own_numbers(env):
    result = train(env, runs=2, steps=6, record=True)
    assert len(np.unique([run.transitions.states for run in result])) == 2 * 6 * 3
    assert (
        train(env, steps=6, record=True).transitions.states == result[0].transitions.states
    ).all()


def test_init_gives_the_layers_and_the_deviation_unless_they_are_given():
    env = pushing()
    earlier = train(env, small(initial_std=0.5)).policy
    kept, narrowed = (
        train(env, td.PPO(init=earlier, **given), steps=0).policy
        for given in ({}, {"initial_std": 0.1})
    )
    assert kept == earlier
    assert narrowed.std([0, 2]) == pytest.approx([0.4, 0.1])
