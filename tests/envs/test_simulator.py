import pickle
import threading

import numpy as np
import pytest

import tdzero as td

both_ways = pytest.mark.parametrize("compile", [False, True])
UNIT = {"actions": 2, "low": [0.0], "high": [1.0]}


def walk_reset(rng):
    return 0.5


def walk_step(x, action, rng):
    x = min(max(x + (2 * action - 1) * (0.15 + 0.05 * rng.random()), 0.0), 1.0)
    return x, float(x >= 1), x <= 0 or x >= 1


def learned(env, agent=None, **keywords):
    result = td.train(agent or td.QLearning(), env, **({"steps": 400, "seed": 3} | keywords))
    return [getattr(run.q, "values", getattr(run.q, "weights", None)) for run in result]


@both_ways
def test_the_continuous_walk_as_a_simulator_has_the_bits_of_the_built_in(compile):
    simulator = td.Simulator(walk_reset, walk_step, **UNIT, compile=compile)
    agent = td.QLearning(features=td.RBF(np.linspace(0, 1, 5), 0.16))
    ours = learned(simulator, agent, runs=3, threads=2)
    np.testing.assert_array_equal(ours, learned(td.envs.ContinuousWalk(), agent, runs=3))
    assert np.any(ours)
    assert td.train(agent, simulator, steps=1).native == compile

    half = pickle.loads(pickle.dumps(td.train(agent, simulator, steps=151, seed=3)))
    np.testing.assert_array_equal(td.resume(half, steps=249).q.weights, ours[0])


def noise(rng):
    draws = rng.normal() + rng.integers(0, 7) + rng.poisson(3.0) + rng.exponential()
    return draws + rng.binomial(9, 0.3) + rng.uniform(1.0, 2.0)


def drift(state, action, rng):
    state[action] += rng.normal(0.0, 0.1)
    return state, state[0], abs(state[1]) > 0.5


CASES = {
    "counted, with a helper and many distributions": (
        lambda rng: rng.integers(0, 5),
        lambda s, a, rng: ((s + a) % 5, noise(rng), rng.random() < 0.1),
        {"states": 5, "actions": 3},
    ),
    "words, with allowed actions": (
        lambda rng: "cold",
        lambda s, a, rng: ("hot" if a == "heat" else "cold", 1 if s == "hot" else 0, False),
        {
            "states": ["cold", "hot"],
            "actions": ["wait", "heat", "vent"],
            "allowed": lambda s: ["wait", "heat"] if s == "cold" else ["vent"],
            "time_limit": 7,
        },
    ),
    "tuples, and numbers that are not positions": (
        lambda rng: (0, -1),
        lambda s, a, rng: (((s[0] + 1) % 3, 1 if a > 0 else -1), a * rng.random(), False),
        {"states": [(i, j) for j in (1, -1) for i in range(3)], "actions": [0.5, -2.0, 1e6]},
    ),
    "an array changed in place": (
        lambda rng: np.zeros(2),
        drift,
        {
            "actions": 2,
            "low": [-1, -1],
            "high": [1, 1],
            "allowed": lambda s: range(int(s[0] > 0), 2),
        },
    ),
    "a tuple that starts as integers": (
        lambda rng: (0, 0),
        lambda s, a, rng: ((s[0] + 0.1 * a, s[1] + rng.random() / 9), -1.0, s[1] > 1),
        {"actions": [-1, 1], "low": [-1, 0], "high": [1, 1]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_compiling_changes_no_bit(case):
    reset, step, keywords = CASES[case]
    plain = learned(td.Simulator(reset, step, **keywords), runs=2)
    compiled = learned(td.Simulator(reset, step, **keywords, compile=True), runs=2)
    np.testing.assert_array_equal(plain, compiled)
    assert np.any(plain)


def test_allowed_actions_and_the_time_limit_are_obeyed():
    reset, step, keywords = CASES["words, with allowed actions"]
    agent = td.QLearning(policy=td.EpsilonGreedy(1.0), init=5.0, gamma=0.5, alpha=1.0)
    result = td.train(agent, td.Simulator(reset, step, **keywords), steps=700, record=True, seed=0)
    log = result.transitions.to_pandas()
    taken = set(zip(log.state, log.action, strict=True))
    assert taken == {("cold", "wait"), ("cold", "heat"), ("hot", "vent")}
    assert log.truncated.sum() == 100
    # v(hot) = 1 + v(cold) / 2 and v(cold) = v(hot) / 2, whatever the masked actions start at.
    assert result.q("hot", "vent") == pytest.approx(4 / 3)
    assert result.policy("hot") == "vent"


def test_plain_functions_get_a_real_generator_that_is_safe_to_keep():
    kept = []

    def reset(rng):
        kept.append(rng)
        return int(rng.choice(2))

    td.train(
        td.QLearning(),
        td.Simulator(reset, lambda s, a, r: (s, 0, True), states=2, actions=1),
        steps=3,
    )
    assert type(kept[0]) is np.random.Generator
    assert kept[0].random(10_000).mean() == pytest.approx(0.5, abs=0.02)


TABLE = np.arange(3.0)


def lookup(i):
    return TABLE[i]


def faulty(state, action, rng):
    """Counts up, and at state 3 goes wrong in the way that the action names."""
    if state == 3 and action == 0:
        raise KeyError("boom")
    reward = lookup(state) if action == 1 else np.nan if state == 3 and action == 2 else 0.0
    return (99 if state == 3 and action == 3 else state + 1), reward, False


FAULTS = [
    (KeyError, "boom"),
    (IndexError, "out of bounds"),
    (ValueError, "reward must be"),
    (ValueError, "unknown state 99"),
]


@both_ways
def test_faults_reach_the_user_with_the_step_and_the_state(compile):
    simulator = td.Simulator(lambda rng: 0, faulty, states=9, actions=4, compile=compile)
    for action, (kind, words) in enumerate(FAULTS):
        agent = td.QLearning(policy=td.Greedy(), init=np.tile(np.eye(4)[action], (9, 1)))
        with pytest.raises(kind, match=words) as caught:
            td.train(agent, simulator, steps=9, runs=2, threads=2)
        told = f"{caught.value} {caught.value.__notes__}"
        assert f"at step 3, from state 3 with action {action}" in told
        assert caught.value.result.steps.max() == 3


@both_ways
def test_a_continuous_state_of_the_wrong_shape_or_not_finite_is_refused(compile):
    def step(state, action, rng):
        return (np.zeros(3) if action else np.full(1, np.inf)), 0.0, False

    simulator = td.Simulator(lambda rng: np.zeros(1), step, **UNIT, compile=compile)
    for action in (0, 1):
        with pytest.raises(ValueError, match=r"step 0, from state .* must be 1 finite number"):
            td.rollout(simulator, lambda state, action=action: action)


def test_code_that_cannot_be_compiled_gets_a_short_message_with_its_line():
    def step(state, action, rng):
        lock = threading.Lock()
        return state, 0.0, lock.locked()

    with pytest.raises(TypeError, match="cannot compile step") as caught:
        td.Simulator(walk_reset, step, **UNIT, compile=True)
    message = str(caught.value)
    assert f"line {step.__code__.co_firstlineno + 1}\n    lock = threading.Lock()" in message
    assert len(message) < 600


@both_ways
def test_a_step_that_returns_the_wrong_parts_is_refused(compile):
    def make_and_train():
        simulator = td.Simulator(walk_reset, lambda s, a, rng: (s, 0.0), **UNIT, compile=compile)
        td.train(td.QLearning(), simulator, steps=1)

    with pytest.raises(TypeError, match=r"must return \(next_state, reward, terminated\)"):
        make_and_train()


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((walk_reset, walk_step), UNIT | {"states": 2}, "not both"),
        ((walk_reset, walk_step), UNIT | {"low": [2.0]}, "low must be at most high"),
        ((walk_reset, walk_step), UNIT | {"high": [1, 1]}, "one number for each dimension"),
        ((walk_step, walk_reset), UNIT, r"reset must take \(rng\)"),
        ((walk_reset, None), UNIT, "step must be a function"),
    ],
)
def test_a_bad_description_is_refused(arguments, keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        td.Simulator(*arguments, **keywords)
