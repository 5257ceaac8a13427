import functools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td

both_ways = pytest.mark.parametrize("compile", [False, True])
WALK = td.envs.RandomWalk()


def q_learning(q, step):
    future = 0.0 if step.terminated else step.gamma * q[step.next_state].max()
    error = step.reward + future - q[step.state, step.action]
    q[step.state, step.action] += step.alpha * error
    return error


def softmax(values):
    return np.exp((values - values.max()) / 0.5)


@functools.cache
def softmax_policy(compile):
    return td.CustomPolicy(softmax, compile=compile)


@both_ways
@given(data=st.data(), env=strategies.mdps(), seed=strategies.seeds)
def test_q_learning_as_a_rule_has_the_bits_of_the_built_in(compile, data, env, seed):
    settings = data.draw(strategies.tabular_settings(env))
    rule = td.Rule(q_learning, **settings, compile=compile)
    ours, built_in = (
        td.train(a, env, steps=150, seed=seed) for a in (rule, td.QLearning(**settings))
    )
    np.testing.assert_array_equal(ours.q.values, built_in.q.values)


@both_ways
@given(problem=strategies.problems(), seed=strategies.seeds)
def test_softmax_as_a_custom_policy_acts_as_the_built_in(compile, problem, seed):
    env, settings = problem
    actions = [
        td.train(
            td.QLearning(**settings | {"policy": policy}), env, steps=99, seed=seed, record=True
        ).transitions.actions
        for policy in (softmax_policy(compile), td.Softmax(0.5))
    ]
    np.testing.assert_array_equal(*actions)


@both_ways
def test_a_custom_policy_works_on_its_own(compile):
    policy = softmax_policy(compile)
    probabilities = policy.probabilities([0.0, 9.0, 0.5], allowed=[True, False, True])
    np.testing.assert_allclose(probabilities, [1 / (1 + np.e), 0, np.e / (1 + np.e)])
    q = td.QTable(WALK.states, WALK.actions, np.tile([0.0, 1.0], (7, 1)))
    ours, built_in = (
        td.rollout(WALK, p.on(q), episodes=30, seed=0) for p in (policy, td.Softmax(0.5))
    )
    np.testing.assert_array_equal(ours.lengths, built_in.lengths)
    assert pickle.loads(pickle.dumps(policy.on(q, 1)))("C") == policy.on(q, 1)("C")


@both_ways
def test_a_custom_policy_can_ask_for_counts_and_the_step(compile):
    def least_tried(values, step, counts):
        return (counts == counts.min()) * (1.0 if step == counts.sum() else np.nan)

    bandit = td.MDP(np.ones((1, 3, 1)), np.zeros((1, 3)))
    agent = td.QLearning(policy=td.CustomPolicy(least_tried, compile=compile))
    actions = td.train(agent, bandit, steps=30, record=True).transitions.actions
    assert (np.sort(actions.reshape(10, 3)) == [0, 1, 2]).all()


def test_a_custom_policy_is_given_the_counts_of_its_own_state():
    agent = td.QLearning(policy=td.CustomPolicy(lambda values, counts: counts == counts.min()))
    env = td.MDP(np.full((4, 3, 4), 0.25), np.zeros((4, 3)))
    steps = td.train(agent, env, steps=300, record=True, seed=0).transitions
    for state in range(4):
        assert (
            np.sort(steps.actions[steps.states == state][:30].reshape(10, 3)) == [0, 1, 2]
        ).all()


def traced_coin_sarsa(q, step):
    traces = step.memory[0]
    future = 0.0 if step.terminated else q[step.next_state, step.next_action]
    error = step.reward + step.gamma * future - q[step.state, step.action]
    traces[step.state, step.action] += step.rng.random()
    q += step.alpha * error * traces
    traces *= 0.0 if step.terminated or step.truncated else 0.5


def test_memory_draws_and_next_actions_are_the_same_compiled_paused_or_pickled():
    results = []
    for compile in (False, True):
        rule = td.Rule(traced_coin_sarsa, memory=1, on_policy=True, compile=compile)
        paused = pickle.loads(pickle.dumps(td.train(rule, WALK, steps=77, runs=2, seed=0)))
        results += [td.train(rule, WALK, steps=200, runs=2, seed=0), td.resume(paused, steps=123)]
    assert results[0][1].q("E", "right") > 0
    assert all(result[1].q == results[0][1].q for result in results)


def test_an_on_policy_rule_is_told_the_action_that_follows():
    told = []
    rule = td.Rule(lambda q, step: told.append(step), on_policy=True)
    log = td.train(rule, WALK, steps=200, seed=0, record=True).transitions
    goes_on = ~log.terminated[:-1]
    announced = np.array([step.next_action for step in told[:-1]])
    np.testing.assert_array_equal(announced[goes_on], log.actions[1:][goes_on])
    assert [step.time for step in told] == list(range(200))


def test_a_rule_in_a_learner_never_sees_a_barred_value():
    learner = td.Learner(
        td.Rule(q_learning, alpha=1, gamma=1, init=[[0, 0], [1, 7]]), states=2, actions=2
    )
    assert learner.observe(0, 0, 0.0, 1, next_allowed=[0]) == 1
    assert learner.observe(0, 1, 0.0, 1, next_allowed=[0, 1]) == 7


def test_a_view_of_the_table_outlives_its_run():
    kept = []
    td.train(td.Rule(lambda q, step: kept.append(q), init=3.0), WALK, steps=1)
    td.train(td.QLearning(), WALK, steps=1)
    assert (kept[0] == 3).all()


def faulty_rule(q, step):
    if step.time == 5:
        q[step.state, step.action if step.alpha < 0.5 else 7] = np.nan


@both_ways
def test_faults_in_a_rule_name_the_step(compile):
    for alpha, kind, words in [
        (0.1, ValueError, "left NaN"),
        (0.9, IndexError, "at step 5, when updating"),
    ]:
        with pytest.raises(kind, match=words) as caught:
            td.train(td.Rule(faulty_rule, alpha=alpha, compile=compile), WALK, steps=9)
        assert caught.value.result.steps[0] >= 5


def test_a_rule_that_blows_up_diverges():
    def doubling(q, step):
        q[step.state, step.action] = 2 * q[step.state, step.action] + 1

    with pytest.raises(td.DivergenceError):
        td.train(td.Rule(doubling, init=1.0), WALK, steps=10_000, seed=0)


@both_ways
def test_a_policy_must_return_probabilities(compile):
    policy = td.CustomPolicy(lambda values: values[: int(values[0])], compile=compile)
    for values in ([1.0, 1.0], [2.0, -1.0]):
        with pytest.raises(ValueError, match="a probability for each of the 2 values"):
            policy.probabilities(values)


def test_bad_descriptions_are_refused():
    with pytest.raises(ValueError, match="updates a table"):
        td.train(td.Rule(q_learning), td.envs.MountainCar(), steps=1)
    with pytest.raises(TypeError, match=r"must take \(q, step\)"):
        td.Rule(softmax)
    with pytest.raises(TypeError, match="optionally counts and step"):
        td.CustomPolicy(lambda values, tau: values)


def test_an_error_names_the_pair_by_label_and_warns_of_barred_actions():
    def averaging(q, step):
        q[step.state, step.action] = q[step.state].mean()

    mdp = td.MDP([[[1], [1]]], [0], states=["home"], actions=["x", "y"], allowed={"home": ["y"]})
    with pytest.raises(ValueError, match=r"state 'home' and the action 'y'.* holds -inf"):
        td.train(td.Rule(averaging), mdp, steps=1)
