"""Features that the user writes, of the state or of the state and action."""

import pickle

import numpy as np
import pytest

import tdzero as td
from agents import problems
from features.test_joined import LINEAR
from reference import any_agent, linear_rules

both_ways = pytest.mark.parametrize("compile", [False, True])
CAR, MAZE = td.envs.MountainCar(time_limit=25), td.envs.Maze(problems.SMALL_MAZE)
TILES = td.Tiles(CAR.low, CAR.high, 3, 2)
POINTS = np.random.default_rng(0).uniform(CAR.low, CAR.high, (20, 2))


def motion(state):
    position, speed = state
    return 1.0, position, 14 * speed, np.cos(3 * position)


def in_blocks(state, action):
    """Gives each action weights of its own, as features of the state alone have."""
    features = np.zeros(12)
    features[4 * action : 4 * action + 4] = motion(state)
    return features


def pushing(state, action):
    return 1.0, state[0], 14 * state[1] * (action - 1)


def nearness(cell, move):
    return 1.0, cell[0] * (move == "down"), cell[1] * (move == "right")


def trained(features, env=CAR, kind=td.QLearning, **settings):
    return td.train(kind(features=features, **settings), env, steps=80, seed=0, record=True)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("joined", [False, True])
def test_every_linear_agent_matches_its_twin(name, joined):
    features = td.CustomFeatures(motion, 4, alpha_divisor=4)
    features = TILES + features if joined else features
    init = np.random.default_rng(1).normal(size=(len(features), 3))
    predicts = hasattr(kind := getattr(td, name), "behavior")
    settings = {"trace": "accumulating"} if hasattr(kind, "trace") else {}
    agent = kind(features=features, init=init[:, 0] if predicts else init, **settings)

    def stopped_at(steps, record=False):
        return td.train(agent, CAR, steps=steps, seed=0, record=record)

    any_agent.replay(stopped_at(60, record=True), stopped_at)


@pytest.mark.parametrize("name", LINEAR)
def test_features_of_the_action_in_blocks_learn_as_those_of_the_state(name):
    kind, init = getattr(td, name), np.random.default_rng(1).normal(size=(4, 3))
    settings = {"learn": "q"} if hasattr(kind, "behavior") else {}
    if has_critic := hasattr(kind, "critic_alpha"):
        settings = {"critic_alpha": 0.0}
    own = trained(td.CustomFeatures(motion, 4), kind=kind, init=init, **settings)
    blocks = td.CustomFeatures(in_blocks, 12, per_action=True)
    shared = trained(blocks, kind=kind, init=np.tile(init.T.reshape(-1, 1), 3), **settings)
    assert not np.allclose(own.q.weights, init)
    np.testing.assert_allclose(shared.q(POINTS), own.q(POINTS), atol=1e-9)
    assert not has_critic or not shared.v(POINTS).any()


@pytest.mark.parametrize("kind", [td.TDLambda, td.LSTD, td.TDC, td.MonteCarloPrediction])
def test_a_state_has_the_mean_of_its_actions_features(kind):
    def mean(state):
        return np.mean([pushing(state, action) for action in range(3)], axis=0)

    shared = trained(td.CustomFeatures(pushing, 3, per_action=True, alpha_divisor=3), kind=kind)
    own = trained(td.CustomFeatures(mean, 3, alpha_divisor=3), kind=kind)
    np.testing.assert_allclose(shared.v(POINTS), own.v(POINTS), rtol=1e-7)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_critic_learns_on_the_mean_of_the_actions_features(normalize):
    features = td.CustomFeatures(pushing, 3, per_action=True, alpha_divisor=3)
    result = trained(features, kind=td.ActorCritic, critic_alpha=0.3, lam=0.0, normalize=normalize)
    w = np.zeros(3)
    for state, _, reward, reached, *_ in linear_rules.steps_of(result):
        x, next_x = (np.array([1, s[0], 0]) for s in (state, reached))
        w += 0.1 * (reward + (0.99 * next_x - x) @ w) * x
    np.testing.assert_allclose(result.v.weights, w, atol=1e-12)


@both_ways
@pytest.mark.parametrize("case", ["points", "labels", "joined"])
def test_shared_weights_and_default_steps_match_the_reference(case, compile):
    env, function = (MAZE, nearness) if case == "labels" else (CAR, pushing)
    features, actions = (
        td.CustomFeatures(function, 3, per_action=True, compile=compile),
        env.actions,
    )

    def phi(state, action):
        own = np.kron(np.eye(len(actions))[action], TILES(state)) if case == "joined" else []
        return np.r_[function(state, actions[action]), own]

    result = trained(features + TILES if case == "joined" else features, env)
    steps = linear_rules.steps_of(result)
    w = linear_rules.q_learning(steps, phi, len(actions), 0.1, 0.99)
    for state in [step[0] for step in steps[::9]] + [(7, 7)]:
        expected = [phi(state, action) @ w for action in range(len(actions))]
        np.testing.assert_allclose(result.q(state), expected, atol=1e-12)
    resumed = td.resume(
        pickle.loads(pickle.dumps(td.train(result.agent, env, steps=33, seed=0))), steps=47
    )
    assert resumed.q == result.q


@pytest.mark.parametrize("name", [name for name in LINEAR if name != "LSTD"])
def test_default_steps_do_not_depend_on_the_scale_of_the_features(name):
    def scaled(state, params):
        return params.scale * np.array(motion(state))

    small, large = (
        trained(td.CustomFeatures(scaled, 4, params={"scale": scale}), kind=getattr(td, name))
        for scale in (2.0**-10, 2.0**20)
    )
    assert any_agent.learned(small).any()
    np.testing.assert_allclose(any_agent.learned(small), 2.0**30 * any_agent.learned(large))


def test_an_action_that_a_model_does_not_allow_is_never_asked_about():
    def sold(stock, amount):
        assert amount <= stock
        return stock - amount, amount

    shop = td.MDP.explore(3, lambda s: range(s + 1), lambda s, a: [(1.0, s - a or 3, a, False)])
    result = trained(td.CustomFeatures(sold, 2, per_action=True), shop)
    assert result.policy(1) in (0, 1)
    assert result.q(2, 1) == pytest.approx(result.q.weights[:, 0].sum())


@both_ways
def test_calling_them(compile):
    features = td.CustomFeatures(motion, 4, compile=compile)
    many = np.random.default_rng(0).random((2500, 2))
    np.testing.assert_allclose(features(many), [*map(motion, many)], rtol=1e-15)
    assert features(many[0]).shape == features((0.5, 0.5)).shape == (4,)
    assert np.array_equal((TILES + features)(POINTS), np.c_[TILES(POINTS), features(POINTS)])
    fit = features.least_squares(POINTS, 2 + POINTS[:, 0])
    np.testing.assert_allclose(fit.weights, [2, 1, 0, 0], atol=1e-12)
    assert td.CustomFeatures(nearness, 3, per_action=True)((1, 2), "right").tolist() == [1, 0, 2]
    assert td.CustomFeatures(len, 1)("word").tolist() == [4]


def test_correcting_a_value_moves_the_weights_that_the_actions_share():
    q = td.LinearQ(td.CustomFeatures(pushing, 3, per_action=True), 3)
    assert q.correct([2.0, 1 / 14], 2, target=12.0, alpha=0.5) == 12
    np.testing.assert_allclose(q([2.0, 1 / 14]), [4, 5, 6])
    with pytest.raises(ValueError, match="one number in every column"):
        td.LinearQ(q.features, 3, np.eye(3))


@pytest.mark.parametrize(("env", "function"), [(CAR, pushing), (MAZE, nearness)])
def test_a_learner_and_a_replay_learn_what_the_run_did(env, function):
    result = trained(td.CustomFeatures(function, 3, per_action=True), env)
    spaces = {"states": env.states} if env.states else {"low": env.low, "high": env.high}
    learner, steps = (
        td.Learner(result.agent, actions=env.actions, **spaces),
        linear_rules.steps_of(result),
    )
    rows = [(state, env.actions[action], *rest) for state, action, *rest in steps]
    for *row, terminated, truncated in rows:
        learner.observe(*row, terminated=terminated, truncated=truncated)
    headings = ["state", "action", "reward", "next_state", "terminated", "truncated"]
    log = dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))
    for q in (learner.q, td.replay(result.agent, log, actions=env.actions).q):
        np.testing.assert_allclose(q.weights, result.q.weights, atol=1e-13)


@pytest.mark.parametrize("sparse", [False, True])
def test_lspi_on_blocks_is_lspi_on_features_of_the_state(sparse):
    log = td.train(td.QLearning(policy=td.EpsilonGreedy(1.0)), CAR, steps=400, seed=0, record=True)
    both = td.CustomFeatures(motion, 4), td.CustomFeatures(in_blocks, 12, per_action=True)
    own, shared = (
        td.LSPI(features + TILES if sparse else features, 0.9, iterations=3, ridge=0.01).fit(
            log.transitions
        )
        for features in both
    )
    np.testing.assert_allclose(shared.q(POINTS), own.q(POINTS), rtol=1e-6)


def test_lspi_solves_for_shared_weights_on_labels():
    features = td.CustomFeatures(lambda stock, price: (price, stock), 2, per_action=True)
    log = {"state": [1, 2, 3], "action": [5, 7, 5], "reward": [9, 12, 7], "terminated": [1] * 3}
    q = td.LSPI(features).fit(log | {"next_state": [1] * 3}).q
    np.testing.assert_allclose(q(10), [0, 4], atol=1e-4)


def test_they_are_saved_swept_and_drawn(tmp_path):
    features = td.CustomFeatures(pushing, 3, per_action=True) + TILES
    result = trained(features)
    td.save(result, tmp_path / "saved")
    loaded = td.load(tmp_path / "saved", agent=result.agent)
    assert td.resume(loaded, steps=9).q == td.resume(result, steps=9).q
    assert pickle.loads(pickle.dumps(result.policy))(POINTS[0]) == result.policy(POINTS[0])
    alone = td.CustomFeatures(motion, 4)
    assert (
        len(td.sweep(td.QLearning(), CAR, {"features": [alone, features]}, steps=50, runs=2)) == 2
    )
    assert trained(alone).q.plot().get_xlim() == pytest.approx((CAR.low[0], CAR.high[0]), abs=0.01)
    assert len(td.CustomFeatures(lambda x: (1, x[0]), 2).plot(low=0, high=1).lines) == 2
    trained(td.CustomFeatures(nearness, 3, per_action=True), MAZE).q.plot()


def test_a_network_takes_them_as_inputs():
    given = td.Lookup([[row, column] for row, column in MAZE.states])
    own, written = (
        trained(features, MAZE, td.DQN, hidden=(4,), warmup=10).q
        for features in (td.CustomFeatures(lambda cell: cell, 2), given)
    )
    assert np.array_equal(own((1, 2)), written((1, 2)))


def dividing(state):
    return (1 // int(state[0] < 0.3),)


def rooted(state):
    return (np.sqrt(0.3 - state[0]),)


def lengthening(state):
    return np.ones(1 + (state[0] > 0.3))


@both_ways
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (dividing, ZeroDivisionError, r"raised this at the state \[0.5\]"),
        (rooted, ValueError, r"feature 0 is nan at the state \[0.5\]"),
        (lengthening, ValueError, r"size is 1, but .* gave 2 numbers at the state \[0.5\]"),
    ],
)
def test_a_function_that_fails_is_reported_and_nothing_is_learned(
    function, error, message, compile
):
    agent = td.SarsaLambda(features=td.CustomFeatures(function, 1, compile=compile))
    learner = td.Learner(agent, actions=2, low=0, high=1, seed=0)
    learner.observe(0.0, 0, 1.0, 0.1)
    before = learner.q
    for call in [lambda: learner.observe(0.1, 0, 1.0, 0.5), *[lambda: learner.act(0.5)] * 2]:
        with pytest.raises(error, match=message):
            call()
    assert learner.q == before
    assert learner.observe(0.0, 0, 1.0, 0.1) != 0
    line = td.Simulator(
        lambda rng: 0.0, lambda x, a, rng: (x + 0.25, 0.0, False), actions=2, low=0, high=9
    )
    with pytest.raises(error, match=message):
        td.train(agent, line, steps=9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.CustomFeatures(pushing, 3), r"must take \(state\)"),
        (lambda: td.CustomFeatures(motion, 0), "size must be at least 1"),
        (lambda: td.QLearning(features=motion), r"td.CustomFeatures\(function, size\)"),
        (lambda: td.CustomFeatures(lambda state: "a", 1)([0.0]), "must return 1 numbers"),
        (lambda: td.CustomFeatures(pushing, 3, per_action=True)([0, 0]), "give the action too"),
        (lambda: trained(td.CustomFeatures(motion, 4), init=1.0), "init as an array of weights"),
        (lambda: trained(td.CustomFeatures(pushing, 3, per_action=True), kind=td.DQN), "alone"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
