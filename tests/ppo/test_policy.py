"""Asking, playing, keeping and drawing what PPO has learned."""

import pickle

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import softmax

import tdzero as td
from ppo.problems import PLANE, RING, SPACES, Walk, hopping, pushing, small, toward_zero, train

POINTS = np.random.default_rng(0).normal(size=(40, 2)) * 3
ENVS = {
    "model": RING,
    "discrete": td.envs.CartPole(time_limit=20),
    "continuous": td.envs.Pendulum(time_limit=20),
    "simulator": pushing(),
    "masked simulator": hopping(),
    "finite and continuous": Walk("discrete", continuous=True),
    "digits": Walk("digits"),
    "dict": Walk("dict"),
    "tuple": Walk("tuple", continuous=True),
}


def copies_of(value, folder):
    td.save(value, folder / "work.npz")
    return td.load(folder / "work.npz"), pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("env", [pushing(), hopping(), hopping(allowed=None)], ids=repr)
def test_a_batch_gets_the_actions_of_its_points(env):
    policy = train(env).policy
    each = np.array([policy(point) for point in POINTS])
    assert len(np.unique(each)) > 1
    for batch in (POINTS, POINTS.tolist(), np.asfortranarray(POINTS), POINTS[:, None]):
        np.testing.assert_allclose(policy(batch), each, atol=1e-5)
    assert policy(POINTS[:1]).shape == each[:1].shape
    assert policy(POINTS[:0]).shape == each[:0].shape
    for point in (POINTS[0].tolist(), tuple(POINTS[0]), np.float32(POINTS[0])):
        np.testing.assert_allclose(policy(point), each[0], atol=1e-5)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("shows", SPACES)
def test_it_takes_observations_as_gymnasium_gives_and_batches_them(shows, continuous):
    result, (space, show) = train(Walk(shows, continuous)), SPACES[shows]
    seen = [show(at, age) for at in range(4) for age in range(3)]
    empty = gym.vector.utils.create_empty_array(space, len(seen))
    for function in (result.policy, result.v):
        each = [function(observation) for observation in seen]
        for batch in (seen, gym.vector.utils.concatenate(space, seen, empty)):
            np.testing.assert_allclose(function(batch), each, atol=1e-5)
    assert all(result.policy(x) in Walk(shows, continuous).action_space for x in seen)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("shape", [(1, 2), (1, 2, 1), (2, 1)])
def test_an_observation_is_told_from_a_batch_of_one(shape, continuous, tmp_path):
    env = gym.wrappers.ReshapeObservation(Walk(continuous=continuous), shape)
    td.save(trained := train(env), tmp_path / "work.npz")
    for result in (trained, td.load(tmp_path / "work.npz")):
        assert np.shape(result.policy(np.ones(shape))) == env.action_space.shape
        assert np.shape(result.policy(np.ones((1, *shape)))) == (1, *env.action_space.shape)
        assert isinstance(result.v(np.ones(shape)), float)


@pytest.mark.parametrize(
    "bad", [[1.0], [1, 2, 3], np.ones((4, 3)), [np.nan, 0], [[0, np.inf]], "x"]
)
@pytest.mark.parametrize("env", [pushing(), hopping(allowed=None)], ids=repr)
def test_what_is_no_state_is_refused(env, bad):
    with pytest.raises((ValueError, TypeError), match="state must"):
        train(env).policy(bad)


def test_discrete_actions_are_drawn_on_request():
    env = td.Simulator(
        lambda rng: 0, lambda s, a, rng: (0, len(a), True), states=1, actions=["a", "bb", "c"]
    )
    policy = train(env).policy
    weights = np.exp(policy.q(0))
    assert policy.probabilities(0, sample=True) == pytest.approx(weights / weights.sum())
    assert (policy(0), policy.probabilities(0).tolist()) == ("bb", [0, 1, 0])
    assert 0.4 < (share := weights[1] / weights.sum()) < 0.95
    draws = {
        "batch": policy([0] * 2000, sample=True) == "bb",
        "sampling": np.array(list(map(policy.sampling(0), [0] * 2000))) == "bb",
        "rollout": td.rollout(env, policy.sampling(), episodes=2000, seed=0).returns == 2,
    }
    assert {name: x.mean() for name, x in draws.items()} == pytest.approx(
        dict.fromkeys(draws, share), abs=0.04
    )
    assert set(policy([0] * 99, [["a", "c"]] * 99, sample=True)) == {"a", "c"}
    assert set(policy.sampling()([0] * 99, sample=False)) == {"bb"}


def test_huge_logits_still_give_probabilities_and_actions():
    features = td.CustomFeatures(lambda point: 1e6 * point, size=2)
    env = hopping(allowed=None)
    policy = train(env, small(features=features, hidden=()), steps=0).policy
    for point in POINTS[:5]:
        assert abs(policy.q(point)).max() > 200
        assert policy.probabilities(point, sample=True) == pytest.approx(softmax(policy.q(point)))
    likeliest, drawn = (
        td.rollout(env, played, episodes=20, seed=0, record=True).transitions.actions
        for played in (policy, policy.sampling())
    )
    assert drawn.tolist() == likeliest.tolist()


def test_continuous_actions_are_drawn_on_request():
    bounds = {"states": 1, "action_low": -10, "action_high": 30}
    env = td.Simulator(lambda rng: 0, lambda s, a, rng: (0, a[0], True), **bounds)
    policy = train(env, small(initial_std=0.1)).policy
    played = td.rollout(env, policy.sampling(), episodes=2000, seed=0).returns
    for drawn in (played, policy([0] * 2000, sample=True)):
        assert drawn.mean() == pytest.approx(policy(0)[0], abs=0.2)
        assert drawn.std() == pytest.approx(policy.std(0)[0], rel=0.06)


def test_it_obeys_the_masks_of_a_model():
    policy = train(RING, steps=0).policy
    for state in RING.states:
        assert (policy.probabilities(state, sample=True) > 0).tolist() == [state % 2 == 0, 1, 1]
    assert (policy.probabilities([1, 2], sample=True)[:, 0] > 0).tolist() == [False, True]
    assert policy(1, allowed=[0]) == 0


def test_it_asks_a_simulator_about_states_unlike_any_in_training():
    env = hopping(allowed=lambda point: [2] if point[0] > 100 else [0, 1, 2])
    policy = train(env, steps=0).policy
    assert (policy([0.0, 2.0]), policy([200.0, 2.0])) == (0, 2)
    assert policy([[0.0, 2.0], [200.0, 2.0]]).tolist() == [0, 2]


def test_where_it_cannot_know_the_mask_it_asks_for_it(tmp_path):
    known = train(hopping()).policy
    masks = np.array([[action in toward_zero(point) for action in range(3)] for point in POINTS])
    for policy in (*copies_of(known, tmp_path), train(Walk(masks="info")).policy):
        for state in (POINTS[0], POINTS):
            with pytest.raises(ValueError, match="allowed="):
                policy(state)
        with pytest.raises(ValueError, match="a row for each of the 40 states"):
            policy(POINTS, masks[1:])
    policy = copies_of(known, tmp_path)[0]
    assert policy(POINTS, masks).tolist() == known(POINTS).tolist()
    assert [policy(x, toward_zero(x)) for x in POINTS] == known(POINTS).tolist()


@pytest.mark.parametrize("name", ENVS)
def test_a_rollout_plays_it_without_calling_it(name, monkeypatch):
    env, policy = ENVS[name], train(ENVS[name]).policy
    expected = td.rollout(env, lambda state: policy(state), episodes=5, seed=0)
    monkeypatch.setattr(type(policy), "__call__", lambda *_: pytest.fail("it was called"))
    assert td.rollout(env, policy, episodes=5, seed=0).returns.tolist() == expected.returns.tolist()


@pytest.mark.parametrize("make", [pushing, hopping])
@pytest.mark.parametrize("features", [td.Tiles(**PLANE), td.CustomFeatures(np.tanh, 2)], ids=repr)
def test_a_rollout_reads_states_through_its_features(make, features):
    policy = train(make(), small(features=features)).policy
    played, called = (
        td.rollout(make(), x, episodes=5, seed=0).returns for x in (policy, lambda s: policy(s))
    )
    np.testing.assert_allclose(played, called, rtol=1e-5)


def test_a_rollout_applies_the_state_function_and_the_wrappers_of_training():
    env = gym.wrappers.NormalizeObservation(Walk(continuous=True))
    result = train(env, state=lambda seen: seen[:1], evaluate_every=80)
    log = td.rollout(env, result.policy, episodes=20, seed=0, record=True).transitions
    assert len(np.unique(log.states)) <= 4
    np.testing.assert_allclose(log.actions, result.policy(log.states), atol=1e-6)


@pytest.mark.parametrize(
    ("trained_on", "played_on", "message"),
    [
        ("discrete", td.envs.MountainCar(), r"shape \(4,\)"),
        ("discrete", ENVS["continuous"], "continuous"),
        ("continuous", ENVS["discrete"], "discrete"),
        ("continuous", td.envs.MountainCarContinuous(), r"shape \(3,\)"),
    ],
)
def test_a_rollout_on_another_problem_is_refused(trained_on, played_on, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.rollout(played_on, train(ENVS[trained_on]).policy)


@pytest.mark.parametrize("name", ENVS)
def test_a_policy_is_kept_with_its_scaling_and_its_draws(name, tmp_path):
    env, result = ENVS[name], train(ENVS[name], record=True)
    log = result.transitions
    states = [*log.states] if log.env.states is None else [log.env.states[i] for i in log.states]
    masks = {} if log.allowed is None else {"allowed": log.allowed}
    for policy in (result.policy, result.policy.sampling(3)):
        kept = copies_of(policy, tmp_path)
        actions = policy(states, **masks).tolist()
        returns = td.rollout(env, policy, episodes=3, seed=0).returns.tolist()
        for copy in kept:
            assert (copy, repr(copy)) == (policy, repr(policy))
            assert copy(states, **masks).tolist() == actions
            assert td.rollout(env, copy, episodes=3, seed=0).returns.tolist() == returns
    for agent in copies_of(small(init=result.policy), tmp_path):
        assert train(env, agent).v == train(env, small(init=result.policy)).v
    assert copies_of(result.v, tmp_path) == (result.v, result.v)


def test_the_values_of_all_runs_are_stacked():
    finite, continuous = train(RING, runs=2), train(pushing(), runs=2)
    assert finite.values[1].tolist() == [finite[1].v(state) for state in RING.states]
    assert continuous.values[1].tolist() == continuous[1].v.weights.tolist()
    assert repr(continuous[0].v) == "StateValues(<network: 2 → 8 → 1>)"
    errors = finite[0].v(list(RING.states)) - td.solve(RING, 0.9).v
    assert finite.value_error()[0] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.fixture
def canvas():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.usefixtures("canvas")
@pytest.mark.parametrize("env", [td.envs.MountainCarContinuous(), hopping()], ids=repr)
def test_the_pictures_span_the_states(env):
    result = train(env)
    corner = [env.high[0], env.low[1]]
    for function, ax in [
        (result.policy, result.policy.plot()),
        (result.v, td.plots.values(result)),
        (result.v, result.v.plot()),
    ]:
        assert (ax.get_xlim()[1], ax.get_ylim()[0]) == pytest.approx(corner)
        assert ax.images[0].get_array()[0, -1] == pytest.approx(function(corner), abs=1e-5)


@pytest.mark.usefixtures("canvas")
def test_states_of_many_coordinates_have_no_picture():
    with pytest.raises(ValueError, match="states with 2 coordinates, not 4"):
        train(ENVS["discrete"]).policy.plot()


@pytest.mark.usefixtures("canvas")
def test_a_maze_is_drawn_with_arrows_and_over_time():
    result = train(td.envs.Maze("S.\n.G"), snapshots=[0, 48])
    assert result.policy.plot().has_data()
    assert td.plots.values(result).has_data()
    assert [ax.get_title() for ax in td.plots.snapshots(result)] == ["0 steps", "48 steps"]


@pytest.mark.usefixtures("canvas")
def test_copies_whose_episodes_end_together_are_not_drawn_as_stuck():
    def step(age, action, rng):
        return age + 1, 1.0, age == 9

    env = td.Simulator(lambda rng: 0, step, states=11, actions=2)
    (line,) = train(env, small(envs=16), steps=16 * 29).plot().lines
    assert set(line.get_ydata()) == {10}
