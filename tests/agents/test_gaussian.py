"""`ActorCritic` and `Reinforce` with continuous actions."""

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from reference import gaussian

AGENTS = [td.ActorCritic, td.Reinforce]
# Two bounds, one, none, and no room at all.
BOUNDS = {"action_low": [[-3, 0.5], [-np.inf, 2]], "action_high": [[5, np.inf], [np.inf, 2]]}
FEATURES = [td.Tiles([-1], [1], tiles=3, tilings=2), td.RBF.grid([-1], [1], n=4), None]


def wander(state, action, rng):
    return rng.uniform(-1, 1), -abs(action[0, 0] - 4 * state) - action[0, 1], rng.random() < 0.1


def hop(state, action, rng):
    return rng.integers(3), -abs(action[1, 0] - state), rng.random() < 0.1


def assert_equals_twin(result, states):
    twin, encoder = gaussian.replay(result)
    for state in states:
        found = result.policy.mean(state).ravel(), result.policy.std(state).ravel()
        np.testing.assert_allclose(found, twin.distribution(encoder(state)), 1e-9, 1e-12)
        assert result.v(state) == pytest.approx(encoder(state) @ twin.critic, 1e-9, 1e-12)


@pytest.mark.parametrize("features", FEATURES, ids=["tiles", "rbf", "table"])
@pytest.mark.parametrize(
    "agent",
    [
        (td.ActorCritic, {}),
        (td.ActorCritic, {"alpha": 0.02, "lam": 0.0, "std": 0.5, "normalize": False}),
        (td.ActorCritic, {"std_alpha": 0.1, "lam": 1.0, "gamma": 0.9, "critic_alpha": 0.3}),
        (td.Reinforce, {}),
        (td.Reinforce, {"alpha": 0.005, "baseline": False, "horizon": 3, "normalize": False}),
        (td.Reinforce, {"std_alpha": td.LinearDecay(0.1, 0, steps=50)}),
    ],
)
def test_it_equals_its_twin(agent, features):
    spaces = {"states": 3} if features is None else {"low": -1, "high": 1}
    step = hop if features is None else wander
    env = td.Simulator(lambda rng: 0, step, **spaces, **BOUNDS, time_limit=8)
    result = td.train(agent[0](**agent[1], features=features), env, steps=60, seed=3, record=True)
    assert_equals_twin(result, range(3) if features is None else np.array([[-0.7], [0.2]]))


@pytest.mark.parametrize("kind", AGENTS)
def test_it_equals_its_twin_with_float32_actions(kind):
    env, tiles = gym.make("Pendulum-v1", max_episode_steps=20), td.Tiles([-1, -1, -8], [1, 1, 8], 2)
    result = td.train(kind(features=tiles), env, steps=60, seed=0, record=True)
    assert_equals_twin(result, result.transitions.states[::20])


@pytest.mark.parametrize("action", [-1.0, 0.3, 2.0])
def test_the_twins_gradient_is_that_of_the_likelihood(action):
    at, step = np.array([0.4, -0.2]), 1e-6
    ends = [
        [gaussian.log_likelihood(action, *(at + sign * move), -1, 2) for move in step * np.eye(2)]
        for sign in (1, -1)
    ]
    plain, fisher = np.subtract(*ends) / (2 * step), [np.exp(-2 * at[1]), 2]
    np.testing.assert_allclose(gaussian.natural_gradient(action, *at, -1, 2), plain / fisher, 1e-6)


def target(best, low, high, pay=1.0):
    def step(state, action, rng):
        return 0, -pay * abs(action - best).sum(), True

    return td.Simulator(lambda rng: 0, step, states=1, action_low=low, action_high=high)


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize(
    ("best", "low", "high", "pay"),
    [
        (0.6, -1, 1, 1),
        (6e-5, 0, 1e-4, 1e9),
        (7e5, 1e5, 1e6, 1e-9),
        (1.0, -1, 1, 1),
        (40.0, 0, np.inf, 1),
        (-12.0, -np.inf, np.inf, 1),
    ],
)
def test_defaults_find_the_best_action_at_any_scale(kind, best, low, high, pay):
    result = td.train(kind(), target(best, low, high, pay), steps=20_000, seed=0)
    assert result.policy(0) == pytest.approx([best], rel=0.02)


@pytest.mark.parametrize("kind", AGENTS)
def test_the_units_of_actions_and_rewards_change_nothing(kind):
    small, large = (
        td.train(kind(), target(0.25 * k, -k, k, pay), steps=300, seed=0).policy
        for k, pay in ((1, 1), (1024, 4096))
    )
    assert large.mean(0) == pytest.approx(1024 * small.mean(0), rel=1e-9)
    assert large.std(0) == pytest.approx(1024 * small.std(0), rel=1e-9)


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize(
    ("name", "least"), [("Pendulum-v1", -250), ("MountainCarContinuous-v0", 85)]
)
def test_defaults_solve_the_classic_tasks(kind, name, least):
    result = td.train(kind(), name, steps=200_000, seed=0)
    assert td.rollout(name, result.policy, episodes=10, seed=0).returns.mean() > least


@pytest.mark.parametrize(("kind", "alpha"), [(td.ActorCritic, 0.05), (td.Reinforce, 0.02)])
def test_giving_the_default_alpha_changes_nothing(kind, alpha):
    env = target(0.5, -1, 1, 1000)
    usual, given = (td.train(x, env, steps=99, seed=0).policy for x in (kind(), kind(alpha)))
    assert usual == given


def test_std_is_a_share_of_half_the_range_and_can_stay_fixed():
    agent = td.ActorCritic(std=0.1, std_alpha=0)
    policy = td.train(agent, target(3, -10, 30), steps=500, seed=0).policy
    assert policy.std(0) == pytest.approx([2.0])
    draws = np.array([policy(0, sample=True) for _ in range(2000)])
    assert draws.std() == pytest.approx(2.0, rel=0.06)
    assert draws.mean() == pytest.approx(policy.mean(0)[0], abs=0.15)


@pytest.mark.parametrize("kind", AGENTS)
def test_without_advantages_a_narrow_policy_widens_to_a_fifth_of_its_first_deviation(kind):
    narrow = td.train(kind(std_alpha=0.1), target(0.5, -1, 1), steps=300, seed=0).policy
    agent, unpaid = kind(init=narrow, std_alpha=0.1), target(0, -1, 1, pay=0)
    soon, late = (td.train(agent, unpaid, steps=n, seed=0).policy for n in (10, 3000))
    assert soon.std(0) == pytest.approx(narrow.std(0) * np.exp(10 * 0.1 * 0.05 / 2))
    assert late.std(0) == pytest.approx([(1.5 if kind is td.Reinforce else 1) / 5], rel=0.003)


@pytest.mark.parametrize("kind", AGENTS)
def test_without_advantages_a_mean_returns_to_its_bound(kind):
    beyond = td.train(kind(std_alpha=0), target(9, -1, 1), steps=500, seed=0).policy
    agent = kind(0.5, init=beyond, std=0.5, std_alpha=0)
    later = td.train(agent, target(0, -1, 1, pay=0), steps=20, seed=0).policy
    assert beyond.mean(0) > 1.5
    assert later.mean(0) - 1 == pytest.approx((beyond.mean(0) - 1) * (1 - 0.5 * 0.1 / 4) ** 20)


def test_reinforce_judges_each_action_by_the_policy_that_drew_it():
    env = td.Simulator(
        lambda rng: 0,
        lambda *_: (0, -1.0, False),
        states=1,
        action_low=-np.inf,
        action_high=np.inf,
        time_limit=50,
    )
    agent = td.Reinforce(0.1, 0, baseline=False, normalize=False, std=1, std_alpha=0.1)
    result = td.train(agent, env, episodes=1, seed=0, record=True)
    z = result.transitions.actions
    assert result.policy.mean(0) == pytest.approx(-0.1 * z.sum())
    assert np.log(result.policy.std(0)) == pytest.approx(-0.1 * (z**2 - 1).sum() / 2)


@pytest.mark.parametrize("spaces", [{"states": 1}, {}, {"low": -1, "high": 1}])
def test_init_starts_from_an_earlier_policy(spaces):
    def step(state, action, rng):
        return 0, -abs(action[0] - 0.5), True

    env = td.Simulator(lambda rng: 0, step, **spaces, action_low=-1, action_high=1)
    first = td.train(td.Reinforce(), env, steps=2000, seed=0).policy
    again = td.train(td.ActorCritic(init=first), env, steps=0).policy
    assert (again.mean(0), again.std(0)) == (first.mean(0), first.std(0))
    assert first.mean(0) > 0.2


def test_settings_of_the_other_kind_of_actions_are_refused():
    env, cliff = target(0, -1, 1), td.envs.CliffWalking()
    policy = td.train(td.Reinforce(), env, steps=1).policy
    per_action = td.CustomFeatures(lambda state, action: [1.0], size=1, per_action=True)
    for agent, where, message in [
        (td.Reinforce(std=1), cliff, "are for continuous actions"),
        (td.QLearning(init=policy), cliff, "init has continuous actions"),
        (td.Reinforce(init=3.0), env, "init must be the result.policy"),
        (td.Reinforce(init=policy), target(0, -2, 2), "init is a policy for actions in"),
        (td.Reinforce(features=per_action), env, "per_action=True needs discrete actions"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            td.train(agent, where, steps=1)


@pytest.mark.parametrize("kind", AGENTS)
def test_each_coordinate_of_a_narrow_policy_widens(kind):
    paid, unpaid = (target(0.5, [-1, -1], 1, pay) for pay in (1, 0))
    narrow = td.train(kind(std_alpha=0.1), paid, steps=1000, seed=0).policy
    later = td.train(kind(init=narrow, std_alpha=0.1), unpaid, steps=10, seed=0).policy
    assert later.std(0) == pytest.approx(narrow.std(0) * np.exp(10 * 0.1 * 0.05 / 2))
    assert later.mean(0) == pytest.approx(narrow.mean(0))


@pytest.mark.parametrize("kind", AGENTS)
def test_a_table_that_grows_learns_what_a_listed_one_does(kind):
    def step(state, action, rng):
        return int(rng.integers(90)), -abs(action[0] - state / 90), rng.random() < 0.1

    listed, grown = (
        td.train(
            kind(),
            td.Simulator(lambda rng: 0, step, **states, action_low=-1, action_high=1),
            steps=2000,
            seed=0,
        )
        for states in ({"states": 90}, {})
    )
    for state in range(90):
        assert grown.policy.mean(state) == listed.policy.mean(state) != 0
        assert grown.v(state) == listed.v(state)


@pytest.mark.parametrize("kind", AGENTS)
def test_a_learner_leaves_an_episode_as_a_time_limit_would(kind):
    def taught(truncated):
        learner = td.Learner(kind(), states=3, action_low=-1, action_high=1)
        learner.observe(0, [0.5], 1.0, 1)
        learner.observe(1, [-0.2], 2.0, 2, truncated=truncated)
        learner.observe(0, [0.1], -1.0, 1, terminated=True)
        return [(learner.policy.mean(state), learner.v(state)) for state in (0, 1)]

    assert taught(truncated=False) == taught(truncated=True)


@pytest.mark.parametrize("kind", AGENTS)
def test_a_learner_returns_the_td_error(kind):
    learner = td.Learner(kind(gamma=0.5), states=2, action_low=-1, action_high=1)
    for state in 0, 1:
        learner.observe(state, [0.5], 3.0 + state, state, terminated=True)
    expected = 1 + 0.5 * learner.v(1) - learner.v(0)
    assert learner.observe(0, [0.5], 1.0, 1) == pytest.approx(expected)
