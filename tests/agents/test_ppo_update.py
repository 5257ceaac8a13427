"""PPO's update alone, on made-up rollouts. A model is the engine's saved form, unpacked."""

import msgpack
import numpy as np
import pytest

import tdzero as td
from reference import network, ppo_update, streams
from tdzero._core import network as engine

pytestmark = pytest.mark.simd
SETTINGS = {"epochs": 3, "minibatches": 4, "gamma": 0.9, "lam": 0.8, "clip": 0.2}
SETTINGS |= {"entropy": 0.05, "learning_rate": 3e-3, "max_grad_norm": 0.5}
ONE_STEP = SETTINGS | {"epochs": 1, "minibatches": 1, "max_grad_norm": np.inf}
GAUSSIAN, CATEGORICAL = {"Gaussian": {"dimensions": 2}}, {"Categorical": {"actions": 3}}
CASES = [
    (3, [64, 64], {"Gaussian": {"dimensions": 1}}, 70),
    (11, [21], {"Gaussian": {"dimensions": 9}}, 41),
    (4, [16, 5], CATEGORICAL, 300),
    (1, [], {"Categorical": {"actions": 10}}, 3),
    (2, [8], GAUSSIAN, 1),
    (19, [17], {"Categorical": {"actions": 20}}, 37),
]


def new_model(inputs, hidden, head, seed=0):
    return msgpack.unpackb(engine.ppo_model(inputs, hidden, head, seed))


def updated(model, steps, settings, threads=1):
    found = engine.ppo_update(msgpack.packb(model), steps, settings, 5, threads)
    return [msgpack.unpackb(part) for part in found]


def twin_of(model):
    actor = model["actor"]["network"]
    parameters = actor["weights"] + model["actor"]["log_std"], model["critic"]["weights"]
    return ppo_update.Model(actor["sizes"], *map(np.array, parameters))


def problem(inputs, hidden, head, count):
    """A model far from its start, and steps of three copies by a somewhat different policy."""
    rng, model = np.random.default_rng(count), new_model(inputs, hidden, head)
    actor, steps = model["actor"], []
    for part, name in [
        (actor["network"], "weights"),
        (actor, "log_std"),
        (model["critic"], "weights"),
    ]:
        part[name] = np.float32(part[name] + 0.1 * rng.normal(size=len(part[name]))).tolist()
    layers = network.unflat(np.array(actor["network"]["weights"]), actor["network"]["sizes"])
    points = rng.normal(size=(3, inputs)).tolist()
    for copy in rng.integers(3, size=count).tolist():
        step = {"copy": copy, "observation": points[copy], "reward": rng.normal(), "allowed": []}
        step |= {"terminated": rng.random() < 0.1, "truncated": rng.random() < 0.1}
        step["next_observation"], fresh = rng.normal(size=(2, inputs)).tolist()
        points[copy] = (
            fresh if step["terminated"] or step["truncated"] else step["next_observation"]
        )
        outputs = ppo_update.outputs(layers, [step["observation"]])
        if "Gaussian" in head:
            step["action"] = rng.normal(outputs[0]).tolist()
        else:
            step["action"] = [action := int(rng.integers(outputs.size))]
            if steps and rng.random() < 0.5:
                step["allowed"] = [i == action or rng.random() < 0.5 for i in range(outputs.size)]
        density = ppo_update.gaussian if "Gaussian" in head else ppo_update.categorical
        exact = density(outputs, np.array(actor["log_std"]), [step])[0][0][0]
        steps.append(step | {"log_probability": exact + 0.3 * rng.normal()})
    return model, steps


@pytest.mark.parametrize("case", CASES, ids=str)
def test_gradients_match_finite_differences(case):
    model, steps = problem(*case)
    twin, after, rng = twin_of(model), updated(model, steps, ONE_STEP)[0], np.random.default_rng(0)
    parts = twin.losses, twin.parameters, twin.sizes, twin.targets(steps, ONE_STEP)
    for name, loss, point, sizes, targets in zip(("actor", "critic"), *parts, strict=True):
        # After one step, Adam's running mean is a tenth of the gradient.
        gradient = 10 * np.array(after[f"{name}_adam"]["means"])
        for index in [*rng.integers(len(point), size=40), -2, -1]:
            nudge = np.zeros(len(point))
            nudge[index] = 1e-6
            ahead, behind = (
                loss(point + d, sizes, steps, targets, ONE_STEP)[0] for d in (nudge, -nudge)
            )
            assert gradient[index] == pytest.approx((ahead - behind) / 2e-6, rel=1e-4, abs=2e-6)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_two_updates_match_the_reference(case):
    model, steps = problem(*case)
    twin = twin_of(model)
    for _ in range(2):
        model, statistics = updated(model, steps, SETTINGS)
        expected = twin.update(steps, SETTINGS, streams.Stream(5, 0, streams.LEARNING))
        assert statistics == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)
        for ours, theirs in zip(twin_of(model).parameters, twin.parameters, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5)


@pytest.mark.parametrize("head", [GAUSSIAN, CATEGORICAL], ids=str)
def test_a_second_thread_changes_no_bit(head):
    model, steps = problem(5, [32, 32], head, 200)
    assert updated(model, steps, SETTINGS, threads=2) == updated(model, steps, SETTINGS)


def test_the_first_weights_are_orthogonal():
    twin = twin_of(new_model(5, [64, 64, 19], CATEGORICAL))
    for parameters, sizes, last in zip(twin.parameters, twin.sizes, (0.01, 1), strict=True):
        for layer, gain in zip(
            network.unflat(parameters, sizes), [2**0.5] * 3 + [last], strict=True
        ):
            np.testing.assert_allclose(np.linalg.svd(layer[:-1])[1], gain, rtol=1e-5)
            assert not layer[-1].any()
    assert new_model(2, [3], GAUSSIAN, seed=1) != new_model(2, [3], GAUSSIAN)


def test_rewards_that_are_all_zero_move_nothing():
    model, steps = problem(2, [8], GAUSSIAN, 30)
    model["critic"]["weights"] = [0.0] * len(model["critic"]["weights"])
    after = updated(model, [step | {"reward": 0.0} for step in steps], SETTINGS | {"entropy": 0.0})[
        0
    ]
    assert (after["actor"], after["critic"]) == (model["actor"], model["critic"])


@pytest.mark.parametrize("change", [{"reward": np.inf}, {"observation": [np.nan, 0.0]}])
@pytest.mark.parametrize("head", [GAUSSIAN, CATEGORICAL], ids=str)
def test_numbers_that_are_not_finite_are_divergence(head, change):
    model, steps = problem(2, [8], head, 30)
    with pytest.raises(td.DivergenceError):
        updated(model, [steps[0] | change, *steps[1:]], SETTINGS)
