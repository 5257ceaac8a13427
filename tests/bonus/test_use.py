"""Bonuses in results, in a loop run by hand, in the Gymnasium wrapper, and given bad input."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tdzero as td
from reference.bonuses import Bonuses
from tdzero.bonus import ICM, Constant, Count, Empowerment, Prediction, SimHash, Wrapper

SEA, CAR = td.envs.DeepSea(6), td.envs.MountainCar(time_limit=40)
ALL = Count() + SimHash() + Prediction() + ICM() + Empowerment(model="learned")
CASES = [(SEA, Count()), (td.envs.NoisyTV(), ALL), (CAR, ALL)]


def train(env, bonus, steps=500, **keywords):
    return td.train(td.QLearning(bonus=bonus), env, steps=steps, seed=1, **keywords)


@pytest.mark.parametrize(("env", "bonus"), CASES)
def test_a_pause_a_pickle_and_other_runs_change_nothing(env, bonus):
    whole = train(env, bonus, runs=3)[2]
    half = pickle.loads(pickle.dumps(train(env, bonus, 233, runs=4, threads=1)[2]))
    resumed = td.resume(half, steps=267)
    for name in ("bonus", "visits", "reward_rate"):
        np.testing.assert_array_equal(getattr(resumed, name), getattr(whole, name))


@pytest.mark.parametrize("env", [SEA, CAR], ids=["sea", "car"])
def test_a_learner_learns_as_train_does(env):
    result = train(env, ALL, record=True)
    spaces = {"states": env.states} if env.states else {"low": env.low, "high": env.high}
    learner = td.Learner(result.agent, actions=env.actions, seed=1, **spaces)
    for t, step in enumerate(result.transitions.to_pandas().itertuples(index=False)):
        learner.observe(*step)
        learner = pickle.loads(pickle.dumps(learner)) if t == 201 else learner
    name = "values" if env.states else "weights"
    np.testing.assert_array_equal(getattr(learner.q, name), getattr(result.q, name))


def test_curves_and_records_hold_the_task_reward_only():
    result = train(CAR, Constant(3, 2), 5000, record=True)
    assert (result.reward_rate == -1).all()
    assert (result.transitions.rewards == -1).all()
    assert (result.bonus == 6).all()
    assert not train(CAR, None).bonus.any()


@pytest.mark.parametrize("env", [SEA, CAR, td.envs.ContinuousWalk()], ids=["sea", "car", "walk"])
def test_kept_visits_are_those_of_the_record(env):
    kept, recorded = train(env, Count(0), runs=2), train(env, None, runs=2, record=True)
    np.testing.assert_array_equal(kept.visits, recorded.visits)
    assert kept.visits.sum() == 1000
    with pytest.raises(ValueError, match="record=True"):
        _ = train(env, None).visits


@pytest.mark.parametrize(
    ("env", "label"), [(SEA, "column"), (CAR, "coordinate 0"), (td.envs.Student(), "state")]
)
def test_visits_are_drawn(env, label):
    from matplotlib.figure import Figure

    assert train(env, Count()).plot_visits(Figure().subplots()).get_xlabel() == label


def test_optimism_raises_only_a_number():
    def first(**settings):
        learner = td.Learner(td.QLearning(gamma=0.9, **settings), states=1, actions=1)
        assert learner.q(0, 0) == np.ravel(settings.get("init", 0))[0]
        return learner.exploring_policy.q(0, 0)

    assert first(bonus=Count(0.2) + ICM(0.1), init=1) == pytest.approx(4)
    assert first(bonus=Count(0.2, optimistic=False)) == 0
    assert first(bonus=Count(0.2), init=[[1.0]]) == 1


class Points(gym.Env):
    """Shows the point that it is given."""

    def __init__(self, size):
        self.observation_space = self.action_space = gym.spaces.Box(-3, 5, (size,), np.float64)

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.action_space.shape), {}

    def step(self, action):
        return action, 0.0, False, False, {}


@pytest.mark.parametrize("size", [2, 100])
def test_sim_hash_tells_far_points_apart_and_near_ones_not(size):
    env, rng = Wrapper(Points(size), SimHash(1)), np.random.default_rng(0)
    env.reset(seed=0)
    points = rng.uniform(-3, 5, (50, size))
    assert np.mean([env.step(point)[1] == 1 for point in points]) > 0.75
    assert np.mean([env.step(point + 0.003)[1] < 1 for point in points]) > 0.9


def test_sim_hash_with_few_slots_never_counts_too_low():
    roomy, tight = (train(CAR, SimHash(0.01, slots=n), record=True) for n in (2**18, 4))
    exact = Bonuses(roomy.agent.bonus, CAR, 1).along(tight.transitions)
    assert (tight.bonus[0] <= exact + 1e-12).all()
    assert tight.bonus.sum() < exact.sum()


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "FrozenLake-v1"])
def test_the_wrapper_pays_as_the_reference_does(name):
    plain = gym.make(name)
    finite, reach = name == "FrozenLake-v1", getattr(plain.action_space, "high", None)
    bonus = (Count(1) if finite else SimHash(1)) + Prediction(0.5) + ICM(0.2)
    seen = SimpleNamespace(states=range(16) if finite else None)
    seen.low, seen.high = (getattr(plain.observation_space, end, None) for end in ("low", "high"))
    seen.actions = range(getattr(plain.action_space, "n", 1))
    env, twin = Wrapper(gym.make(name), bonus), Bonuses(bonus, seen, seed=5)
    clean = int if finite else lambda state: state.astype(float)
    state, _ = env.reset(seed=5)
    plain.reset(seed=5)
    plain.action_space.seed(0)
    for t in range(250):
        action = plain.action_space.sample()
        reached, reward, *ending, info = env.step(action)
        taken = action if reach is None else action.astype(float) / reach
        paid = twin.pay(clean(state), taken, clean(reached), *ending)
        assert info["task_reward"] == plain.step(action)[1]
        # ICM learns in float32.
        assert info["bonus"] == pytest.approx(paid, abs=1e-5)
        assert reward == pytest.approx(info["task_reward"] + info["bonus"], abs=1e-9)
        state = (env.reset()[0], plain.reset())[0] if any(ending) else reached
        env = pickle.loads(pickle.dumps(env)) if t == 100 else env


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_wrapper_takes_tuples_and_passes_the_checker():
    check_env(Wrapper(gym.make("Blackjack-v1"), SimHash(0) + ICM(0)), skip_render_check=True)


def test_deep_sea_pays_for_going_right_all_the_way():
    assert td.solve(td.envs.DeepSea(10), gamma=1).start_value == pytest.approx(0.99)
    probability = td.evaluate(td.envs.DeepSea(10), "uniform", gamma=1).start_value
    assert probability == pytest.approx(2**-10 - 0.005)


def test_the_sparse_car_moves_as_the_car_does():
    def push(state):
        return 2 * int(state[1] >= 0)

    envs = td.envs.SparseMountainCar(), td.envs.MountainCar()
    sparse, dense = (td.rollout(e, push, episodes=1, seed=0, record=True).transitions for e in envs)
    np.testing.assert_array_equal(sparse.next_states, dense.next_states)
    np.testing.assert_array_equal(sparse.rewards, dense.terminated)


def test_the_swing_up_starts_down_and_pays_for_holding_the_pole_up():
    log = train(td.envs.CartPoleSwingUp(), SimHash(), 300_000, record=True).transitions
    position, _, angle, spin = log.next_states.T
    assert abs(log.states[0, 2]) > 3
    assert log.rewards.any()
    np.testing.assert_array_equal(log.rewards, (np.cos(angle) > 0.95) & (abs(spin) < 1))
    np.testing.assert_array_equal(log.terminated, abs(position) > 2.4)


def step_with(action):
    env = Wrapper(gym.make("Pendulum-v1"), Prediction())
    env.reset()
    env.step(action)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.QLearning(bonus=Count), "call it to make one"),
        (lambda: td.QLearning(bonus=0.1), "bonus must be a bonus"),
        (lambda: td.TD(bonus=Count()), "takes no bonus"),
        (lambda: Count(-1), "beta must be in"),
        (lambda: Count(on="actions"), '"states" or "pairs"'),
        (lambda: SimHash(bits=65), "bits must be at most 64"),
        (lambda: Empowerment(model="given"), "model must be an MDP"),
        (lambda: train(CAR, Count(bins=td.Bins(0, 1))), "in 1 dimensions"),
        (lambda: train(CAR, Empowerment(n=9)), "lower n"),
        (lambda: train(SEA, Empowerment(model=td.envs.Student())), "environment's states"),
        (lambda: train(td.envs.DeepSea(110), Prediction()), "give the bonus fewer"),
        (lambda: td.bonus.empowerment(CAR), "finite model"),
        (lambda: td.bonus.empowerment(td.envs.RiverSwim(50), 40), "lower n to"),
        (lambda: Wrapper(gym.make("CartPole-v1"), Count()), "use td.bonus.SimHash"),
        (lambda: Wrapper(gym.make("Pendulum-v1"), Count(on="pairs")), "cannot be counted"),
        (lambda: Wrapper(gym.make("Pendulum-v1"), Empowerment()), "finite actions"),
        (lambda: step_with([0.0, 1.0]), "must have 1 numbers"),
        (lambda: step_with([np.nan]), "must be finite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_run_with_a_bonus_loads_no_optional_library():
    script = (
        "import sys, tdzero as td; agent = td.QLearning(bonus=td.bonus.Count());"
        "td.train(agent, td.envs.RandomWalk(), steps=9).q;"
        "sys.exit(bool({'scipy', 'gymnasium', 'numba'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
