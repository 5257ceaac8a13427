"""A `Rule` on features."""

import dataclasses
import pickle
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tdzero as td
from features.test_custom import motion, pushing
from reference import linear_rules

both_ways = pytest.mark.parametrize("compile", [False, True])
CAR, WALK = td.envs.MountainCar(time_limit=25), td.envs.RandomWalk()
TILES, POLYNOMIAL = td.Tiles(CAR.low, CAR.high, 3, 4), td.Polynomial(CAR.low, CAR.high)
KINDS = {
    "dense": POLYNOMIAL,
    "sparse": TILES,
    "colliding": td.Tiles(CAR.low, CAR.high, size=5),
    "mixed": TILES + POLYNOMIAL,
    "custom": td.CustomFeatures(motion, 4),
}


def q_learning(q, step):
    error = step.reward + step.gamma * step.next_values.max() - step.values[step.action]
    for i in step.active:
        q[i, step.action] += step.alpha * error * step.x[i]
    return error


def shared_q_learning(w, step):
    x = step.x[step.action]
    w += step.alpha * (step.reward + step.gamma * (step.next_x @ w).max() - x @ w) * x


def sarsa_lambda(q, step):
    traces = step.memory[0]
    traces[:, step.action] += step.alpha * step.x
    q += (
        step.reward + step.gamma * step.next_values[step.next_action] - step.values[step.action]
    ) * traces
    traces *= 0.0 if step.terminated or step.truncated else 0.9 * step.gamma


def sarsa_lambda_on_a_table(q, step):
    traces, pair = step.memory[0], (step.state, step.action)
    traces[pair] += step.alpha
    future = 0.0 if step.terminated else step.gamma * q[step.next_state, step.next_action]
    q += (step.reward + future - q[pair]) * traces
    traces *= 0.0 if step.terminated or step.truncated else 0.9 * step.gamma


def assert_alike(rule, built_in, env=CAR):
    ours, theirs = (td.train(agent, env, steps=120, seed=0) for agent in (rule, built_in))
    np.testing.assert_allclose(ours.q.weights, theirs.q.weights, atol=1e-11)
    paused = pickle.loads(pickle.dumps(td.train(rule, env, steps=31, seed=0)))
    assert td.resume(paused, steps=89).q == ours.q


@both_ways
@pytest.mark.parametrize("features", KINDS.values(), ids=KINDS)
def test_rules_learn_as_the_built_in_agents(features, compile):
    settings = {
        "features": features,
        "init": np.random.default_rng(0).normal(size=(len(features), 3)),
    }
    assert_alike(td.Rule(q_learning, **settings, compile=compile), td.QLearning(**settings))
    assert_alike(
        td.Rule(sarsa_lambda, **settings, memory=1, on_policy=True, compile=compile),
        td.SarsaLambda(**settings, lam=0.9, trace="accumulating"),
    )


@both_ways
@pytest.mark.parametrize("joined", [False, True])
def test_features_of_the_action_have_one_vector_of_weights(joined, compile):
    features = td.CustomFeatures(pushing, 3, per_action=True)
    features = TILES + features + POLYNOMIAL if joined else features
    settings = {"features": features, "policy": td.Softmax()}
    assert_alike(td.Rule(shared_q_learning, **settings, compile=compile), td.QLearning(**settings))


def test_an_action_that_is_not_allowed_is_left_out_of_the_values():
    shop = td.MDP.explore(3, lambda s: range(s + 1), lambda s, a: [(1.0, s - a or 3, -a, False)])
    settings = {"features": td.Polynomial(0, 3, 1), "init": [[0, 1, 2, 9], [0, 0, 0, 0]]}
    assert_alike(td.Rule(q_learning, **settings), td.QLearning(**settings), shop)


def example(name, compile):
    agent = runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["agent"]
    result = td.train(
        dataclasses.replace(agent, compile=compile), WALK, steps=300, seed=0, record=True
    )
    rows = dict(zip(WALK.states, agent.features.matrix, strict=True))
    return (
        result,
        linear_rules.steps_of(result),
        rows.get,
        agent.alpha / agent.features.alpha_divisor,
    )


@both_ways
def test_the_example_of_emphatic_td_matches_the_reference(compile):
    result, steps, phi, alpha = example("emphatic_td", compile)
    expected = linear_rules.emphatic_td(steps, phi, [0.6, 1.4], alpha, 0.9, 0.5)
    np.testing.assert_allclose(result.q.weights[:, 0], expected, rtol=1e-10)


@both_ways
def test_the_example_of_a_successor_representation_matches_the_reference(compile):
    result, steps, phi, alpha = example("successor_representation", compile)
    successors, rewards = linear_rules.successor_features(steps, phi, alpha, 0.9)
    np.testing.assert_allclose(result.memory.successors, successors, atol=1e-13)
    np.testing.assert_allclose(result.q.weights[:, 0], successors @ rewards, atol=1e-13)


@both_ways
@pytest.mark.parametrize("states", ["listed", "unlisted", "features"])
def test_traces_end_where_a_learner_leaves_an_episode(states, compile):
    features = td.Polynomial(0, 4) if states == "features" else None
    update = sarsa_lambda if features else sarsa_lambda_on_a_table
    rule = td.Rule(update, features=features, memory=1, on_policy=True, compile=compile)
    built_in = td.SarsaLambda(0.1, features=features, lam=0.9, trace="accumulating")
    learned = []
    for agent in (rule, built_in):
        learner = td.Learner(agent, actions=1, states=5 if states == "listed" else None)
        for state, reward in [(0, 0.0), (1, 1.0), (3, 5.0), (0, 2.0), (1, 0.0), (3, 1.0)]:
            learner.observe(state, 0, reward, state + 1)
            learner = pickle.loads(pickle.dumps(learner))
        learned.append([learner.q(state) for state in range(5)])
    np.testing.assert_allclose(*learned, atol=1e-13)


@both_ways
@pytest.mark.parametrize("features", [None, td.Lookup(np.eye(7))], ids=["table", "features"])
def test_traces_end_where_a_run_is_left_unfinished(features, compile):
    update = sarsa_lambda if features else sarsa_lambda_on_a_table
    rule = td.Rule(update, features=features, memory=1, on_policy=True, compile=compile)
    result = td.train(rule, WALK, steps=2, seed=0)
    assert result.memory.any()
    assert not result.learner().memory.any()
    simulator = td.Simulator(
        lambda rng: "C",
        lambda state, action, rng: (state, 0.0, True),
        states=WALK.states,
        actions=WALK.actions,
    )
    assert not td.resume(result, steps=0, env=simulator).memory.any()
    assert td.resume(result, steps=0).memory.any()


def test_memory_is_read_as_the_rule_sees_it():
    def count(q, step):
        step.memory[1, step.state, step.action] += 1

    for features in (None, td.Lookup(np.eye(7))):
        rule = td.Rule(count, features=features, memory=2)
        result = td.train(rule, WALK, steps=50, seed=0, record=True)
        visits, log = np.zeros((2, 7, 2)), result.transitions
        np.add.at(visits[1], (log.states, log.actions), 1)
        assert np.array_equal(result.memory, visits)
        assert np.array_equal(result.learner().memory, visits)


@both_ways
def test_a_replay_reports_the_change_and_offers_the_columns(compile):
    def follow(q, step):
        q[:, step.action] += step.columns.stake * step.x

    rule = td.Rule(follow, features=td.Polynomial(-1, 1, 1), columns=["stake"], compile=compile)
    log = {"state": [0.5, 1.0], "action": [0, 0], "reward": [0, 0], "stake": [4.0, 3.0]}
    assert td.replay(
        rule, log | {"next_state": [1.0, 0.0], "terminated": [0, 1]}
    ).errors.tolist() == [5, 6]


def spoil(q, step, when=3):
    q[0, 0] = np.nan if step.time == when else 0.0


def explode(q, step):
    q[0, 0] = 1 + 3 * q[0, 0]


def overreach(q, step):
    q[step.time, 0] = 0.0


@both_ways
@pytest.mark.parametrize(
    ("update", "error", "message"),
    [
        (spoil, ValueError, "weights in q that give the value NaN"),
        (explode, td.DivergenceError, "diverged"),
        (overreach, IndexError, "raised this at step 10"),
    ],
)
def test_a_rule_that_goes_wrong_is_reported(update, error, message, compile):
    with pytest.raises(error, match=message):
        td.train(td.Rule(update, features=POLYNOMIAL, compile=compile), CAR, steps=500, seed=0)


@pytest.mark.parametrize("on_policy", [False, True])
@pytest.mark.parametrize("when", [3, 24])
def test_a_spoilt_value_is_found_before_it_can_be_overwritten(when, on_policy):
    rule = td.Rule(partial(spoil, when=when), features=POLYNOMIAL, on_policy=on_policy)
    with pytest.raises(ValueError, match="give the value NaN"):
        td.train(rule, CAR, steps=40)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": TILES, "memory": {"trace": ()}}, "For one number, give 1"),
        ({"features": TILES, "memory": {"a trace": 1}}, "must be a Python name"),
        ({"features": TILES, "alpha": td.VisitDecay()}, "needs a table"),
        ({}, "write it for features"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.train(td.Rule(q_learning, **settings), CAR, steps=1)
