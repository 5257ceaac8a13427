"""`params=` reaches plain and compiled functions, with no new compile for new values."""

import pickle

import numpy as np
import pytest

import tdzero as td

both_ways = pytest.mark.parametrize("compile", [False, True])
SHOP = {"price": 2.0, "fees": [[0, 1], [2, 3]], "open": True, "start": 1}


def reset(rng, params):
    return params.start


def step(state, action, rng, params):
    return state, params.price * params.open + params["fees"][state, action], False


def allowed(state, params):
    return [params.start]


def shop(compile, **changes):
    parts = {"states": 2, "actions": 2, "allowed": allowed, "params": SHOP | changes}
    return td.Simulator(reset, step, **parts, compile=compile)


def rate(env):
    return td.train(td.QLearning(), env, steps=5, runs=3).reward_rate.mean()


@both_ways
def test_a_simulator_reads_numbers_flags_and_arrays(compile):
    assert rate(shop(compile)) == 2 + 3
    assert rate(shop(compile, price=np.float32(7), start=0)) == 7 + 0
    assert rate(shop(compile, open=False, fees=np.arange(18).reshape(3, 6).T[::2])) == 8
    assert rate(pickle.loads(pickle.dumps(shop(compile, price=0.5)))) == 3.5


def test_new_values_need_no_new_compile():
    first, second = shop(True), shop(True, price=3.0, fees=np.ones((5, 7), np.int8))
    assert first._machine_code().entry is second._machine_code().entry


@both_ways
def test_params_are_copied_and_cannot_be_changed(compile):
    fees = np.array(SHOP["fees"])
    env = shop(compile, fees=fees)
    fees += 100
    assert rate(env) == 5
    with pytest.raises(ValueError, match="read-only"):
        env.params["fees"][0] = 1


@both_ways
def test_a_policy_reads_params_after_its_other_arguments(compile):
    def power(values, step, settings):
        return (values + step) ** settings.power

    for exponent, share in ((1.0, 0.25), (2.0, 0.1)):
        policy = td.CustomPolicy(power, params={"power": exponent}, compile=compile)
        assert policy.probabilities([1.0, 3.0]) == pytest.approx([share, 1 - share])


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ([1.0], "must be a dict"),
        ({"a b": 1}, "must be a Python name"),
        ({"price": "high"}, r"params\['price'\]"),
        ({"price": np.nan}, "must not hold NaN"),
        ({"price": None}, r"params\['price'\]"),
        ({"fees": [[1], [2, 3]]}, r"params\['fees'\]"),
        (None, r"reset must take \(rng\).*give params="),
    ],
)
def test_bad_params_are_refused(params, words):
    with pytest.raises((TypeError, ValueError), match=words):
        td.Simulator(reset, step, states=2, actions=2, params=params)


def test_a_function_that_takes_no_params_is_refused():
    with pytest.raises(TypeError, match=r"reset must take \(rng, params\)"):
        td.Simulator(lambda rng: 0, step, states=2, actions=2, params=SHOP)
    with pytest.raises(TypeError, match="lastly params"):
        td.CustomPolicy(lambda values: values, params=SHOP)


def test_params_may_set_the_length_of_a_state_that_is_not_listed():
    env = td.Simulator(
        lambda rng, params: tuple(params.start),
        lambda state, action, rng, params: (state, len(state), True),
        actions=1,
        params={"start": [0]},
        compile=True,
    )
    table = td.sweep(td.QLearning(), env, {"params.start": [[0], [1, 2]]}, steps=2, runs=1)
    assert table["returns"].tolist() == [[1], [2]]
