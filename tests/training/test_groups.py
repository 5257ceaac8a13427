"""Runs that are played as a group have the bits that each has alone.

A run that is recorded is always played alone, so `record=True` gives the expected values.
"""

import pickle

import numpy as np
import pytest

import strategies
import tdzero as td
from reference.curves import NAMES
from tdzero.agents.setup import fitted

RUNS = 35
"""Four whole blocks of lanes, and part of a fifth."""

EPSILON = td.EpsilonGreedy(0.2)
POLICIES = [
    EPSILON,
    td.Greedy(),
    td.EpsilonGreedy(td.LinearDecay(1, 0, steps=150)),
    td.EpsilonGreedy(td.ExponentialDecay(1, 0.1, rate=0.9, per="episode")),
    td.EpsilonGreedy(td.VisitDecay(1, 0, power=0.5)),
    td.Softmax(0.5),
    td.Softmax(td.LinearDecay(2, 0, episodes=9)),
    td.UCB(1.5),
]
ALPHAS = [0.3, td.VisitDecay(1, 0, power=0.6), td.VisitDecay(), td.LinearDecay(0.5, 0, steps=999)]
CONTROL = [td.QLearning, td.Sarsa, td.ExpectedSarsa, td.DoubleQLearning, td.DifferentialSarsa]


def model(actions, outcomes=3, masked=0.0, time_limit=17, states=9):
    """A random model whose few distinct rewards make ties. `outcomes` is the most of a pair."""
    rng = np.random.default_rng(actions)

    def listed(count):
        return [
            (chance, int(rng.integers(states)), float(rng.choice([0, 0, -1])), rng.random() < 0.1)
            for chance in rng.dirichlet(np.ones(count)).tolist()
        ]

    table = [
        {
            action: listed(outcomes if state == 0 else min(outcomes, rng.integers(1, 4)))
            for action in range(actions)
            if state == 0 or action == state % actions or rng.random() >= masked
        }
        for state in range(states)
    ]
    return strategies.mdp_of(table, {0: 0.5, 1: 0.3, 2: 0.2}, time_limit)


MODELS = {
    "one action": model(1),
    "sure": model(4, outcomes=1),
    "five actions": model(5, time_limit=None),
    "masked": model(6, masked=0.4),
    "eight actions": model(8, outcomes=2),
    "many actions": model(11, time_limit=1),
    "many masked actions": model(14, masked=0.5),
    "uneven outcomes": model(3, outcomes=60, states=40),
}


def bits(result):
    arrays = [result.steps, result.episodes, result.values]
    return [np.asarray(a).tobytes() for a in arrays + [getattr(result, name) for name in NAMES]]


def group_size(agent, env, runs=RUNS):
    factory = env._env_factory([None])
    return fitted(agent, env).start(factory).group_size(factory, runs)


def check(agent, env, **budget):
    def train(**how):
        return td.train(
            agent, env, runs=RUNS, seed=1, threads=1, **(budget or {"steps": 300}), **how
        )

    assert bits(train()) == bits(train(record=True))


@pytest.mark.parametrize("kind", CONTROL)
@pytest.mark.parametrize("name", MODELS)
def test_control(kind, name):
    for position, policy in enumerate(POLICIES):
        check(kind(alpha=ALPHAS[position % len(ALPHAS)], policy=policy), MODELS[name])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("learn", ["v", "q"])
def test_prediction(name, learn):
    env = MODELS[name]
    learned = td.train(td.QLearning(policy=td.Softmax(1.0)), env, steps=200, seed=0)
    soft = np.array([learned.policy.probabilities(state) for state in env.states])
    uniform = env.allowed | env.terminal[:, None]
    uniform = uniform / uniform.sum(axis=1, keepdims=True)
    for alpha, how in zip(
        ALPHAS,
        [{}, {"policy": soft}, {"policy": soft, "behavior": uniform}, {"behavior": uniform}],
        strict=True,
    ):
        check(td.TD(alpha=alpha, gamma=0.9, learn=learn, **how), env)


@pytest.mark.parametrize("learn", ["v", "q"])
@pytest.mark.parametrize("rule", [EPSILON, td.Softmax(0.5)])
def test_prediction_of_a_rule_on_values(learn, rule):
    env = MODELS["five actions"]
    policy = rule.on(td.train(td.QLearning(), env, steps=60, seed=0).q)
    for how in [
        {"policy": policy},
        {"behavior": policy},
        {"policy": policy, "behavior": "uniform"},
    ]:
        check(td.TD(alpha=0.1, gamma=0.9, learn=learn, **how), env)


@pytest.mark.parametrize("kind", CONTROL)
def test_a_budget_of_episodes_ends_each_run_at_its_own_step(kind):
    check(kind(alpha=0.3, policy=td.Softmax(0.5)), MODELS["five actions"], episodes=20)


@pytest.mark.parametrize("kind", CONTROL)
@pytest.mark.parametrize("policy", [EPSILON, td.UCB(1.5)])
def test_a_run_moves_between_a_group_and_playing_alone(kind, policy):
    agent, env = kind(alpha=0.3, policy=policy), MODELS["masked"]
    whole = td.train(agent, env, steps=301, runs=RUNS, seed=1, record=True)
    paused = td.train(agent, env, steps=100, runs=RUNS, seed=1, threads=1)
    assert bits(td.resume(paused[5], steps=201)) == bits(whole[5])
    # With a thread for each, the runs are played alone.
    paused = td.resume(pickle.loads(pickle.dumps(paused)), steps=1, threads=1)
    paused = td.resume(paused, steps=100, threads=RUNS)
    assert bits(td.resume(paused, steps=100, threads=1)) == bits(whole)


@pytest.mark.parametrize("runs", [8, 64, 65, 200])
def test_the_number_of_runs_changes_nothing(runs):
    def train(**how):
        return td.train(td.Sarsa(policy=td.Softmax(1.0)), MODELS["sure"], steps=99, seed=1, **how)

    assert bits(train(runs=runs, threads=1)) == bits(train(runs=runs, record=True))


@pytest.mark.parametrize("budget", [{"steps": 300}, {"episodes": 30}])
def test_a_sweep_groups_runs_whose_settings_differ(budget):
    policies = [EPSILON, td.Softmax(0.5), td.EpsilonGreedy(0.6), td.Softmax(2.0)]
    grid = {"alpha": [0.1, 0.5, 1.0], "gamma": [0.5, 0.9], "policy": policies}
    env = MODELS["masked"]
    study = td.sweep(td.QLearning(), env, grid, runs=3, seed=1, threads=1, **budget)
    for row, position in enumerate(np.ndindex(3, 2, 4)):
        settings = {name: grid[name][i] for name, i in zip(grid, position, strict=True)}
        alone = td.train(td.QLearning(**settings), env, runs=3, seed=1, points=1, **budget)
        assert np.array_equal(study["reward_rate"][row], alone.reward_rate[:, 0])


def test_a_run_that_diverges_leaves_the_rest_of_its_group_alone():
    def rates(alphas):
        agent = td.TD(gamma=1.0, policy=[[0.0, 1.0]] * 2, behavior=[[0.99, 0.01]] * 2)
        env = td.MDP(np.full((2, 2, 2), 0.5), np.array([[0.0, 1.0], [0.0, -1.0]]))
        study = td.sweep(agent, env, {"alpha": alphas}, steps=9_000, runs=5, seed=1, threads=1)
        return study["reward_rate"]

    mixed = rates([0.001, 1.0, 0.002])
    assert np.isnan(mixed[1]).all()
    assert np.array_equal(mixed[[0, 2]], [rates([0.001])[0], rates([0.002])[0]])


@pytest.mark.skipif(td._core.simd_level() == "scalar", reason="groups need vectors")
def test_these_runs_are_in_fact_grouped():
    for kind in [*CONTROL, td.TD]:
        assert group_size(kind(), MODELS["masked"]) == RUNS
    assert group_size(td.QLearning(policy=td.UCB()), MODELS["many masked actions"], 130) == 44
    assert group_size(td.QLearning(), MODELS["sure"], 3) == 1
    assert group_size(td.SarsaLambda(), MODELS["sure"]) == 1


def reset(rng):
    return rng.integers(0, 3)


def step(waiting, effort, rng):
    waiting = min(max(waiting + int(rng.random() < 0.6) - int(rng.random() < 0.3 * effort), 0), 9)
    return waiting, -0.1 * waiting - 0.2 * effort, waiting == 9


def allowed(waiting):
    return [0, 1, 2] if waiting % 2 else [0, 2]


def noisy_sarsa(q, step):
    future = 0.0 if step.terminated else q[step.next_state, step.next_action]
    error = step.reward + step.gamma * future - q[step.state, step.action]
    q[step.state, step.action] += step.alpha * error * step.rng.random() + 1e-3 * step.truncated


def curious(values, counts, step):
    return np.exp(values) / (1 + counts) + 1 / (1 + step)


def test_a_compiled_simulator_that_reports_masks():
    env = td.Simulator(
        reset, step, states=10, actions=3, allowed=allowed, time_limit=20, compile=True
    )
    for kind, policy in zip(CONTROL, POLICIES[3:], strict=True):
        check(kind(policy=policy), env)


def test_a_compiled_rule_and_a_compiled_policy():
    rule = td.Rule(noisy_sarsa, alpha=td.VisitDecay(), on_policy=True, compile=True)
    policy = td.CustomPolicy(curious, compile=True)
    # Positive values could pass for weights, if the policy were not called.
    for agent in [rule, td.Sarsa(policy=policy, init=50.0), td.ExpectedSarsa(policy=policy)]:
        check(agent, MODELS["sure"])
        check(agent, MODELS["masked"])


def rarely_fails(waiting, effort, rng):
    if rng.random() < 2e-4:
        raise ValueError("out of order")
    return (waiting + effort) % 10, rng.random(), rng.random() < 0.1


def test_a_step_that_fails_in_one_lane_is_reported_as_it_is_alone():
    env = td.Simulator(reset, rarely_fails, states=10, actions=3, compile=True)
    agent = td.Sarsa(alpha=td.VisitDecay())
    with pytest.raises(ValueError, match="out of order") as raised:
        td.train(agent, env, steps=5_000, runs=RUNS, seed=1, threads=1)
    partial = raised.value.result
    failed = int(np.argmin(partial.steps))
    assert np.sum(partial.steps == partial.steps[failed]) == 1
    alone = td.train(agent, env, steps=int(partial.steps[failed]), runs=RUNS, seed=1, record=True)
    assert np.array_equal(partial.values[failed], alone.values[failed])
