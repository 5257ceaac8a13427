"""Continuous actions, in every call that plays them."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tdzero as td

AGENTS = [td.ActorCritic(), td.Reinforce()]
SPACES = {"low": [-1, -1], "high": [1, 1], "action_low": [-0.3, 0], "action_high": [0.1, np.inf]}


def reset(rng):
    return rng.uniform(-1, 1, 2)


def step(state, action, rng):
    reward = -np.sum(action**2) - state[0] ** 2
    # The learner must not see this.
    action *= 0.5
    return np.tanh(state + action + rng.normal(0, 0.1, 2)), reward, rng.random() < 0.05


LINE = {"low": -1, "high": 1}
ENV = td.Simulator(reset, step, **SPACES, time_limit=20)
POINTS = np.array([[0.1, 0.2], [-0.5, 0.9], [0.0, 0.0]])


class Strict(gym.Env):
    """Fails on any action outside its space, and pays for large ones."""

    def __init__(self, space, observations=None):
        self.action_space = space
        self.observation_space = observations or gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        return self.observation_space.sample(), {}

    def step(self, action):
        assert (type(action), action.dtype) == (np.ndarray, self.action_space.dtype)
        assert action in self.action_space
        assert np.isfinite(action).all()
        reward = float(np.tanh(action).sum())
        return self.observation_space.sample(), reward, self.np_random.random() < 0.1, False, {}


BOXES = [
    gym.spaces.Box(-0.1, 0.7, (1,), np.float32),
    gym.spaces.Box(-0.1, 0.7, (), np.float64),
    gym.spaces.Box(np.float32([[0, -np.inf, 3], [-1, 1e-3, 2]]), np.float32(3), (2, 3)),
    gym.spaces.Box(-np.inf, np.inf, (2,), np.float32),
]


def same(first, second):
    return np.array_equal(first.policy.mean(POINTS), second.policy.mean(POINTS))


@pytest.mark.parametrize("box", BOXES, ids=str)
def test_actions_reach_gymnasium_within_its_space(box):
    env = Strict(box)
    result = td.train(td.ActorCritic(std=3), env, steps=200, seed=0, record=True)
    assert result.transitions.actions.shape == (200, *box.shape)
    assert (result.transitions.actions == box.high).any() == np.isfinite(box.high).all()
    assert result.policy(POINTS[0]) in box
    assert result.policy(POINTS, sample=True).shape == (3, *box.shape)
    for policy in (result.policy, result.policy.sampling(), lambda _: np.full(box.shape, 1e300)):
        assert len(td.rollout(env, policy, episodes=2, seed=0).returns) == 2


@pytest.mark.parametrize(
    ("observations", "keywords"),
    [
        (gym.spaces.Discrete(3, start=2), {}),
        (gym.spaces.MultiBinary(2), {}),
        (gym.spaces.Dict(x=gym.spaces.Box(-1, 1, (2,)), y=gym.spaces.Discrete(2)), {}),
        (None, {"state": lambda x: bool(x[0] > 0)}),
    ],
)
def test_any_observations_go_with_continuous_actions(observations, keywords):
    env = Strict(BOXES[0], observations)
    result = td.train(td.ActorCritic(), env, steps=1500, seed=0, evaluate_every=1500, **keywords)
    played = td.rollout(env, result.policy, episodes=10, seed=0)
    assert played.returns.sum() / played.lengths.sum() > np.tanh(0.35)
    assert result.evaluation.returns.shape == (1, 1)
    state = keywords.get("state", lambda x: x)(env.reset(seed=0)[0])
    assert result.learner().policy(state) == result.policy(state)


@pytest.mark.parametrize(
    "features",
    [
        td.Bins([-1, -1], [1, 1], 3),
        td.Fourier([-1, -1], [1, 1]),
        td.Polynomial([-1, -1], [1, 1]) + td.Tiles([-1, -1], [1, 1]),
        td.CustomFeatures(lambda x: [1.0, x[0], x[1]], size=3),
    ],
    ids=lambda features: type(features).__name__,
)
def test_the_engine_plays_a_policy_as_calling_it_would(features):
    policy = td.train(td.ActorCritic(features=features), ENV, steps=300, seed=0).policy
    native, called = (
        td.rollout(ENV, x, episodes=3, seed=1, record=True) for x in (policy, lambda s: policy(s))
    )
    assert policy._player(ENV) is not None
    assert np.ptp(native.transitions.actions) > 0
    np.testing.assert_allclose(native.transitions.actions, called.transitions.actions, atol=1e-12)
    first, second = (td.rollout(ENV, policy.sampling(), episodes=3, seed=1) for _ in range(2))
    assert first.returns.tolist() == second.returns.tolist() != native.returns.tolist()


def test_a_compiled_simulator_gives_the_same_run():
    compiled = td.Simulator(reset, step, **SPACES, time_limit=20, compile=True)
    ours, plain = (
        td.train(AGENTS[0], env, steps=1500, runs=2, seed=0, record=True)[1].transitions
        for env in (compiled, ENV)
    )
    np.testing.assert_allclose(ours.actions, plain.actions, atol=1e-9)
    assert (ours.actions[:, 0].min(), ours.actions[:, 0].max()) == (-0.3, 0.1)


@pytest.mark.parametrize("env", [ENV, Strict(BOXES[2])], ids=["simulator", "gymnasium"])
@pytest.mark.parametrize("agent", AGENTS, ids=repr)
def test_a_run_is_the_same_after_a_pause_a_pickle_or_on_an_executor(agent, env):
    whole = td.train(agent, env, steps=90, runs=2, seed=0, record=True)
    part = td.train(agent, env, steps=37, runs=2, seed=0, record=True)
    resumed = td.resume(pickle.loads(pickle.dumps(part)), steps=53)
    with ThreadPoolExecutor(2) as pool:
        shared = td.train(agent, env, steps=90, runs=2, seed=0, executor=pool)
    assert same(whole[1], resumed[1])
    assert same(whole[1], shared[1])
    assert not same(whole[0], whole[1])
    assert np.array_equal(whole[1].transitions.actions, resumed[1].transitions.actions)


def test_results_policies_and_learners_save(tmp_path):
    def reloaded(thing, **keywords):
        td.save(thing, tmp_path / "saved.npz")
        return td.load(tmp_path / "saved.npz", **keywords)

    result = td.train(AGENTS[1], ENV, steps=50, seed=0, record=True, snapshots=[0, 50])
    assert same(td.resume(reloaded(result, env=ENV), steps=50), td.resume(result, steps=50))
    assert reloaded(result).snapshots[50] == result.policy != result.snapshots[0]
    assert np.array_equal(reloaded(result.transitions).actions, result.transitions.actions)
    policy, learner = result.policy.sampling(0), result.learner()
    policy(POINTS)
    assert np.array_equal(reloaded(policy)(POINTS), policy(POINTS))
    assert np.array_equal(reloaded(learner).act(POINTS[0]), learner.act(POINTS[0]))
    stepped = td.train(AGENTS[0], Strict(BOXES[2]), steps=50, seed=0)
    assert same(reloaded(stepped), stepped)
    assert reloaded(stepped).env.actions.dtype == np.float32


@pytest.mark.parametrize("agent", [*AGENTS, td.ActorCritic(bonus=td.bonus.ICM())], ids=repr)
def test_a_learner_repeats_a_run(agent):
    result = td.train(agent, ENV, steps=80, seed=5, record=True)
    learner, log = td.Learner(agent, **SPACES, seed=5), result.transitions
    for t, action in enumerate(log.actions):
        assert np.array_equal(learner.act(log.states[t]), action)
        # Past a bound counts as on it.
        given = np.where(action == 0.1, 7, action).tolist()
        ending = log.terminated[t], log.truncated[t]
        learner.observe(log.states[t], given, log.rewards[t], log.next_states[t], *ending)
    assert same(learner, result)


def test_a_learner_with_float32_bounds_acts_within_their_space():
    box = BOXES[2]
    learner = td.Learner(AGENTS[1], states=1, action_low=box.low, action_high=box.high, seed=0)
    assert all(learner.act(0) in box for _ in range(20))


def test_a_learner_refuses_bad_actions_and_stays_as_it_was():
    learner = td.Learner(AGENTS[0], **SPACES, seed=0)
    before, here = pickle.dumps(learner), POINTS[0]
    for call, message in [
        (lambda: learner.observe(here, [0.0], 1, here), r"action must be an array of shape \(2,\)"),
        (lambda: learner.observe(here, [0, np.nan], 1, here), "action must be finite"),
        (lambda: learner.observe(here, [0, 0], 1, [1]), "next_state must be 2 finite numbers"),
        (lambda: learner.act(here, allowed=[0]), "allowed needs discrete actions"),
        (lambda: learner.probabilities(here), "policy.mean and policy.std"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("name", ["Count", "SimHash", "Prediction", "ICM", "Constant"])
def test_a_bonus_pays_what_its_wrapper_would(name):
    # A schedule is taken as it is, where a number would fade.
    bonus = getattr(td.bonus, name)(beta=td.LinearDecay(0.5, 0.5, steps=1))
    result = td.train(td.ActorCritic(bonus=bonus), ENV, steps=60, seed=0, record=True)
    log, env = result.transitions, ENV.to_gymnasium()
    wrapper, paid = td.bonus.Wrapper(env, bonus, seed=0), []
    for t, action in enumerate(log.actions):
        if t == 0 or log.terminated[t - 1] or log.truncated[t - 1]:
            env.reset = lambda t=t, **_: (log.states[t], {})
            wrapper.reset()
        env.step = lambda _, t=t: (log.next_states[t], 0, log.terminated[t], log.truncated[t], {})
        paid.append(wrapper.step(action)[1])
    np.testing.assert_allclose(result.bonus[0], paid, atol=1e-9)
    assert np.any(paid)
    assert result.exploring_policy == result.policy


def test_a_forward_model_reads_the_action_in_any_units():
    def paid(size):
        def follow(state, action, rng):
            return action[0] / size, 0.0, False

        env = td.Simulator(
            lambda rng: 0.0, follow, low=-1, high=1, action_low=-size, action_high=size
        )
        agent = td.ActorCritic(alpha=0, bonus=td.bonus.Prediction())
        return td.train(agent, env, steps=300, seed=0).bonus[0]

    np.testing.assert_allclose(paid(1024), paid(1), atol=1e-12)
    assert (paid(1)[-100:] < 0).all()


def test_a_sweep_varies_the_settings_of_a_gaussian_policy():
    table = td.sweep(AGENTS[0], ENV, {"std": [0.01, 3.0]}, steps=200, runs=2, seed=0)
    assert table.best("reward_rate").agent.std == 0.01


def test_an_exported_simulator_is_a_sound_gymnasium_environment():
    env = td.Simulator(reset, step, **SPACES | {"action_low": [-1, -1], "action_high": 1})
    exported = env.to_gymnasium()
    assert exported.action_space == gym.spaces.Box(-1, 1, (2,), np.float64)
    check_env(exported, skip_render_check=True)
    exported.reset(seed=0)
    assert exported.step(np.float32([5, 0.5]))[4]["action"].tolist() == [1, 0.5]
    with pytest.raises(ValueError, match="action must be an array of shape"):
        exported.step(0)
    assert td.train(AGENTS[0], exported, steps=30).env.actions == env.actions


def test_rollout_clips_a_functions_actions_and_records_them():
    played = td.rollout(ENV, lambda state: (-9, 2), seed=0, record=True).transitions
    assert set(played.to_pandas().action) == {(-0.3, 2.0)}
    drawn = td.rollout(Strict(BOXES[0]), "uniform", episodes=50, seed=0, record=True)
    assert drawn.transitions.actions.mean() == pytest.approx(0.3, abs=0.04)


def test_a_policy_draws_its_actions():
    line = td.Simulator(lambda rng: 0.0, lambda s, a, rng: (a[0], a[1], False), **SPACES | LINE)
    policy = td.train(AGENTS[0], line, steps=200, seed=0).policy
    states, second = policy.plot().lines[1].get_data()
    assert second.tolist() == policy(states)[:, 1].tolist()
    policy = td.train(AGENTS[0], Strict(BOXES[0]), steps=200, seed=0).policy
    assert policy.plot().images[0].get_array()[0, -1] == policy([1, -1])
    with pytest.raises(ValueError, match="needs states of one coordinate"):
        td.Learner(AGENTS[0], **SPACES).policy.plot()
    plt.close("all")


def test_going_on_elsewhere_needs_the_same_bounds():
    result = td.train(AGENTS[1], ENV, steps=30, seed=0)
    assert same(td.resume(result, env=ENV, steps=30), td.resume(result, steps=30))
    wider = td.Simulator(reset, step, **SPACES | {"action_low": [-1, 0]})
    for other in (wider, td.envs.MountainCar()):
        with pytest.raises(ValueError, match="must have the actions that the agent learns"):
            td.resume(result, env=other, steps=1)


def logged():
    return td.rollout(ENV, lambda state: [0, 0], record=True, seed=0).transitions


@pytest.mark.parametrize(
    "call",
    [
        lambda: td.train(td.Sarsa(), ENV, steps=1),
        lambda: td.train(td.DQN(), "Pendulum-v1", steps=1),
        lambda: td.train(td.TD(), ENV, steps=1),
        lambda: td.sweep(td.QLearning(), ENV, {"alpha": [0.1]}, steps=1),
        lambda: td.Learner(td.QLearning(), **SPACES),
        lambda: td.LSPI().fit(ENV, steps=10),
        lambda: td.LSPI().fit(logged()),
        lambda: td.replay(td.ActorCritic(), logged()),
        lambda: td.replay(td.Sarsa(), td.Log(logged())),
        lambda: td.MDP.estimate(logged()),
        lambda: td.evaluate_log("uniform", logged(), 0.9),
    ],
)
def test_what_cannot_act_continuously_says_what_can(call):
    with pytest.raises(TypeError, match=r"PPO, td\.ActorCritic and td\.Reinforce can act"):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.Simulator(reset, step), "give either actions="),
        (lambda: td.Simulator(reset, step, action_low=0), "both action_low= and action_high="),
        (lambda: td.Simulator(reset, step, actions=2, **SPACES), "give either actions="),
        (lambda: td.Simulator(reset, step, action_low=1, action_high=0), "at most action_high"),
        (lambda: td.Simulator(reset, step, action_low=np.nan, action_high=0), "at most action_"),
        (lambda: td.Simulator(reset, step, action_low=[0, 0], action_high=[1] * 3), "one shape"),
        (lambda: td.Simulator(reset, step, actions=BOXES[0]), "action_low=space.low"),
        (lambda: td.Simulator(reset, step, **SPACES, allowed=len), "allowed needs discrete"),
        (lambda: td.rollout(ENV, lambda state: 0.5), r"must be an array of shape \(2,\)"),
        (lambda: td.rollout(ENV, lambda state: [0, np.nan]), "must be finite"),
        (lambda: td.rollout(ENV, "uniform"), "a uniform policy needs bounds"),
        (lambda: td.rollout(ENV, td.Greedy().on(td.QTable(2, 2))), "policy must be a function"),
        (lambda: td.rollout("CartPole-v1", td.Learner(AGENTS[0], **SPACES).policy), "are discrete"),
        (lambda: td.rollout(Strict(BOXES[0]), "uniform", action_mask=True), "needs discrete"),
        (lambda: td.rollout(Strict(gym.spaces.Box(0, 3, (1,), int)), "uniform"), "float32 or"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_an_error_in_step_names_the_action():
    env = td.Simulator(reset, lambda state, action, rng: (state, None, False), **SPACES)
    with pytest.raises(TypeError, match=r"with action array\(\[0.1, 1. \]\)"):
        td.rollout(env, lambda state: [1, 1])
