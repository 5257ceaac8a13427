import functools
import pickle

import numba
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


def sarsa_or_q_learning(q, step, params):
    chosen = step.next_action
    future = q[step.next_state, chosen] if params.sarsa else q[step.next_state].max()
    q[step.state, step.action] += step.reward + 0.5 * future - q[step.state, step.action]


def unpacking(q, step):
    state, action, reward, next_state, next_action, _, _, _, _, _, _, _, _ = step
    q[state, action] = reward + (next_action == q[next_state].argmax())


def linear_sarsa(w, step):
    w[:, step.action] += step.alpha * step.next_values[step.next_action] * step.x


@both_ways
@pytest.mark.parametrize("runs", [1, 70])
def test_the_next_action_cannot_be_used_without_on_policy(compile, runs):
    rule = functools.partial(td.Rule, compile=compile)
    for wrong, env in (
        (rule(sarsa_or_q_learning, params={"sarsa": True}), WALK),
        (rule(unpacking), WALK),
        (rule(linear_sarsa, features=td.Polynomial([-2, -1], [1, 1], 1)), "MountainCar-v0"),
    ):
        with pytest.raises(ValueError, match="on_policy=True"):
            td.train(wrong, env, steps=50, runs=runs, seed=0)
    unused = rule(sarsa_or_q_learning, params={"sarsa": False})
    assert td.train(unused, WALK, steps=200, runs=runs, seed=0).values.any()
    td.train(rule(unpacking, on_policy=True), WALK, steps=50, runs=runs, seed=0)


@both_ways
def test_a_rule_may_be_under_numba_njit(compile):
    rule = td.Rule(numba.njit(q_learning), compile=compile)
    assert td.train(rule, WALK, steps=200, seed=0).values.any()


def test_a_numba_helper_that_uses_the_next_action_names_on_policy():
    value = numba.njit(lambda q, state, action: q[state, action])
    with pytest.raises(numba.TypingError, match="on_policy=True"):
        td.train(td.Rule(lambda q, step: value(q, step.state, step.next_action)), WALK, steps=5)


@both_ways
@pytest.mark.parametrize(
    ("update", "setting"),
    [
        (lambda q, step: step.memory[0].sum(), "memory="),
        (lambda q, step: step.memory.trace.sum(), "memory="),
        (lambda q, step: step.x.sum(), "features="),
        (lambda q, step: step.columns.stake, "columns="),
    ],
)
def test_a_rule_is_told_the_setting_that_it_lacks(compile, update, setting):
    with pytest.raises(
        (AttributeError, IndexError, TypeError), match=f"give the Rule {setting}"
    ) as caught:
        td.train(td.Rule(update, compile=compile), WALK, steps=5)
    notes = " ".join(getattr(caught.value, "__notes__", ()))
    assert "-inf" not in notes
    assert "after" not in notes


def test_a_function_in_the_wrong_place_is_told_where_it_goes():
    with pytest.raises(TypeError, match="CustomPolicy"):
        td.Sarsa(policy=softmax)
    with pytest.raises(TypeError, match="per_action=True"):
        td.CustomFeatures(lambda state, action: [1.0], 1)
