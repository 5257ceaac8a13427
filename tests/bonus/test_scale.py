"""A default weight follows the size of the rewards."""

import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from tdzero.bonus import Count


def scaled_model(model, scale):
    def outcomes(state, action):
        for probability, reached, reward, ends in model.outcomes(state, action):
            yield probability, reached, scale * reward, ends

    def actions(state):
        return [] if model.terminal[model.states.position(state)] else model.actions

    return td.MDP.explore(model.states[model.start.argmax()], actions, outcomes)


def scaled_simulator(model, scale):
    table = {
        (state, action): model.outcomes(state, action)
        for state, ends in zip(model.states, model.terminal, strict=True)
        for action in model.actions
        if not ends
    }

    def step(state, action, rng):
        left = rng.random()
        for probability, reached, reward, ends in table[state, action]:  # noqa: B007
            if (left := left - probability) < 0:
                break
        return reached, scale * reward, ends

    first = model.states[model.start.argmax()]
    return td.Simulator(lambda rng: first, step, actions=model.actions)


def scaled_line(scale):
    def step(x, action, rng):
        x = max(x + (0.25 if action else -0.25), -1.0)
        return x, scale * (x > 0.5), x > 0.5

    return td.Simulator(lambda rng: 0.0, step, low=-1, high=1, actions=2, time_limit=20)


@pytest.mark.parametrize("make", [scaled_model, scaled_simulator])
@pytest.mark.parametrize("model", [td.envs.DeepSea(6), td.envs.RiverSwim()], ids=["sea", "river"])
def test_the_scale_of_rewards_changes_no_choice(make, model):
    agent = td.QLearning(bonus=Count())
    small, large = (
        td.train(agent, make(model, scale), steps=3000, seed=0, record=True)
        for scale in (2.0**-20, 2.0**20)
    )
    assert np.array_equal(small.transitions.actions, large.transitions.actions)
    assert small.transitions.rewards.max() > 2.0**-21
    for read in (lambda x: x.q.values, lambda x: x.exploring_policy.q.values):
        assert np.array_equal(2.0**40 * read(small), read(large))
    assert 2.0**40 * small.bonus[0, -100:] == pytest.approx(large.bonus[0, -100:], rel=1e-3)


@pytest.mark.parametrize("make", [scaled_model, scaled_simulator])
@pytest.mark.parametrize(
    ("model", "steps"), [(td.envs.RiverSwim(12), 30_000), (td.envs.DeepSea(10), 20_000)]
)
def test_the_default_count_finds_the_best_policy(make, model, steps):
    result = td.train(td.QLearning(bonus=Count()), make(model, 1000.0), steps=steps, runs=3, seed=0)
    best = td.solve(model, 0.99).start_value
    for run in result:
        assert td.evaluate(model, run.policy, 0.99).start_value > 0.9 * best


@pytest.mark.parametrize(
    ("steps", "unit"),
    [
        ([(0.0, False), (3.0, True)], 3),
        ([(-2.0, False), (-100.0, False)], 2),
        ([(-2.0, False), (0.0, False)], 400),
        ([(0.5, False), (1.0, False)], 100),
        ([(0.5, False), (4.0, False)], 200),
    ],
)
def test_the_size_of_rewards_is_as_the_manual_says(steps, unit):
    learner = td.Learner(td.QLearning(bonus=Count()), actions=1)
    for reward, ends in steps:
        learner = pickle.loads(pickle.dumps(learner))
        learner.observe("here", 0, reward, "here", ends)
    learner.act("new")
    assert learner.exploring_policy.q("new", 0) == pytest.approx(unit)


@pytest.mark.parametrize("kind", [td.ActorCritic, td.Reinforce, partial(td.PPO, horizon=32)])
def test_the_scale_of_rewards_changes_no_choice_of_a_policy_gradient(kind):
    agent = kind(bonus=td.bonus.SimHash())
    small, large = (
        td.train(agent, scaled_line(scale), steps=3000, seed=0, record=True)
        for scale in (2.0**-20, 2.0**20)
    )
    assert np.array_equal(small.transitions.actions, large.transitions.actions)
    assert small.transitions.rewards.max() == 2.0**-20
    assert 2.0**40 * small.v(0.4) == large.v(0.4) > 2.0**18


def test_ppo_hands_on_its_critic_in_the_units_of_the_rewards():
    line = scaled_line(2.0**20)
    first = td.train(td.PPO(horizon=32, bonus=td.bonus.SimHash()), line, steps=3000, seed=0)
    for bonus in None, td.bonus.Constant():
        agent = td.PPO(1e-9, horizon=32, init=first.policy, bonus=bonus)
        second = td.train(agent, line, steps=256, seed=0)
        assert second.v(0.4) == pytest.approx(first.v(0.4), rel=0.1)
    assert np.nanmean(second.bonus) == pytest.approx(0.01 * 2.0**20, rel=0.02)


def test_a_weight_that_is_given_keeps_its_units():
    learner = td.Learner(td.QLearning(bonus=Count(0.5)), actions=1)
    learner.observe("here", 0, 1000.0, "new")
    assert learner.exploring_policy.q("new", 0) == pytest.approx(50)


@pytest.mark.parametrize(
    "make",
    [
        lambda size: td.QLearning(init=size, bonus=Count()),
        lambda size: td.QLearning(policy=td.Softmax(size / 128), bonus=Count()),
        lambda size: td.QLearning(policy=td.UCB(size), bonus=Count()),
        lambda size: td.DynaQ(kappa=size / 1024, bonus=Count()),
        lambda size: td.PrioritizedSweeping(threshold=size / 1024, bonus=Count()),
        lambda size: td.RMax(r_max=size, bonus=Count()),
        lambda size: td.QLearning(bonus=Count() + td.bonus.Constant(size / 128)),
    ],
    ids=["init", "tau", "c", "kappa", "threshold", "r_max", "beta"],
)
def test_without_a_model_settings_in_the_units_of_rewards_give_their_size(make):
    sea = td.envs.DeepSea(6)
    small, large = (
        td.train(make(size), scaled_simulator(sea, size), steps=3000, seed=0, record=True)
        for size in (2.0**-20, 2.0**20)
    )
    assert np.array_equal(small.transitions.actions, large.transitions.actions)
    assert small.transitions.rewards.max() > 2.0**-21
    assert 2.0**40 * small.bonus == pytest.approx(large.bonus, rel=1e-3)


@pytest.mark.parametrize(("beta", "weights"), [(None, [0.01, 2, 2, 7]), (0.5, [0.5] * 4)])
def test_the_wrapper_learns_the_size_of_rewards(beta, weights):
    rewards = [0.0, -200.0, -900.0, 700.0]
    source = td.Simulator(lambda rng: 0, lambda s, a, rng: (0, 0.0, False), states=1, actions=1)
    inner = gym.wrappers.TransformReward(source.to_gymnasium(), lambda _: rewards.pop(0))
    env = td.bonus.Wrapper(inner, td.bonus.Constant(beta))
    env.reset(seed=0)
    assert [env.step(0)[4]["bonus"] for _ in weights] == pytest.approx(weights)
