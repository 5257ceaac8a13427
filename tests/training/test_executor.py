"""Training on an executor gives what training here does, and keeps its work when it is stopped."""

import multiprocessing
import os
import pickle
import random
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from tdzero.training import distributing, training

AGENT = td.SarsaLambda(policy=td.EpsilonGreedy(0.3))
CURVES = ("x", "steps", "episodes", "returns", "lengths", "terminated", "reward_rate", "values")


class OwnError(Exception):
    def __init__(self, step, place):
        super().__init__(f"step {step} failed in {place}")


class Drifting(gym.Env):
    """Has hidden state, and draws from its own generator and from both global ones."""

    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(2)

    def __init__(self, nap=0.0, fails_at=None):
        self.nap, self.fails_at, self.clock = nap, fails_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.clock += 1
        if self.clock == self.fails_at:
            raise OwnError(self.clock, "the test")
        if self.nap:
            time.sleep(self.nap)
        reward = action * self.clock + np.random.random() + random.random()  # noqa: NPY002
        return int(self.np_random.integers(5)), reward, self.clock % 7 == 0, False, {}


def with_lambda(nap=0.0):
    return gym.wrappers.TransformReward(Drifting(nap), lambda reward: reward / 10)


def with_generator(fails_at=None):
    env = Drifting(0.001, fails_at)
    env.cannot_be_copied = (step for step in range(9))
    return env


def assert_same(found, expected):
    for name in CURVES:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(Drifting, [0, 0]))
        yield pool


@pytest.fixture(params=["threads", "processes", "client"])
def executor(request):
    if request.param != "threads":
        yield request.getfixturevalue(request.param)
        return
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr(distributing, "_SHORTEST_TURN", 0.01)


@pytest.fixture
def reports(monkeypatch):
    """What the progress bar is told."""
    told = []
    monkeypatch.setattr(training.Progress, "__call__", lambda self, done: told.append(done))
    return told


@pytest.mark.parametrize("env", ["Taxi-v4", td.envs.MountainCar(), Drifting(), with_lambda])
def test_the_bits_are_the_same_and_the_result_resumes_anywhere(executor, env):
    how = {"runs": 5, "seed": 0, "points": 20, "record": True, "snapshots": [0, 150]}
    how |= {"evaluate_every": 100, "evaluation_episodes": 1}
    whole = td.train(AGENT, env, steps=300, **how)
    first = td.train(AGENT, env, steps=100, executor=executor, **how)
    assert_same(first, td.train(AGENT, env, steps=100, **how))
    assert_same(td.resume(first[3:], steps=200), whole[3:])
    last = td.resume(td.resume(first, steps=70), steps=130, executor=executor)
    assert_same(last, whole)
    np.testing.assert_array_equal(last.evaluation.returns, whole.evaluation.returns)
    np.testing.assert_array_equal(last[4].transitions.rewards, whole[4].transitions.rewards)
    assert last[4].snapshots == whole[4].snapshots
    assert first.steps.tolist() == [100] * 5


def test_long_runs_come_back_in_turns_that_change_no_bit(executor, short_turns, reports):
    found = td.train(
        AGENT, lambda: with_lambda(0.001), steps=150, runs=2, seed=0, executor=executor
    )
    assert reports == sorted(reports)
    assert 0 < reports[0] < 150
    assert reports[-1] == 300
    assert_same(found, td.train(AGENT, with_lambda, steps=150, runs=2, seed=0))


def test_a_class_that_workers_cannot_import_comes_back_as_the_users_own(executor):
    class Local(Drifting):
        def step(self, action):
            return super().step(1 - action)

    method = Local.step
    result = td.train(AGENT, Local(), steps=20, runs=2, seed=0, executor=executor)
    assert Local.step is method
    assert Local in result._batch.paused[1].snapshot.shared
    assert_same(td.resume(result, steps=20), td.train(AGENT, Local(), steps=40, runs=2, seed=0))


def test_the_result_saves_and_pickles(processes, tmp_path):
    result = td.train(AGENT, Drifting(), episodes=9, runs=3, seed=0, executor=processes)
    td.save(result, tmp_path / "runs.npz")
    assert_same(td.load(tmp_path / "runs.npz"), result)
    resumed = td.resume(pickle.loads(pickle.dumps(result)), episodes=3)
    assert_same(resumed, td.train(AGENT, Drifting(), episodes=12, runs=3, seed=0))


def test_wrappers_start_from_the_statistics_of_the_values_given(processes):
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    tiles = td.Tiles([-3] * 4, [3] * 4, tilings=2)
    agent = td.Sarsa(init=td.train(td.Sarsa(features=tiles), env, steps=200, seed=0).q)
    how = {"steps": 100, "runs": 2, "seed": 1}
    assert_same(td.train(agent, env, executor=processes, **how), td.train(agent, env, **how))


def test_the_users_error_comes_back_as_it_was_with_the_turns_before_it(executor, short_turns):
    with pytest.raises(OwnError, match="step 90 failed in the test") as caught:
        td.train(AGENT, Drifting(0.001, fails_at=90), steps=100, seed=0, executor=executor)
    assert "This happened in run 0, after 89 steps." in caught.value.__notes__
    (steps,) = caught.value.result.steps
    assert 0 < steps <= 89
    resumed = td.resume(caught.value.result, steps=89 - steps, executor=executor)
    assert_same(resumed, td.train(AGENT, Drifting(), steps=89, seed=0))


def test_a_failed_turn_is_kept_if_the_runs_could_not_go_on_anyway(processes):
    with pytest.raises(OwnError) as caught:
        td.train(AGENT, lambda: with_generator(30), steps=50, seed=0, executor=processes)
    assert caught.value.result.steps.tolist() == [29]
    agent = td.QLearning(1, 1, features=td.Tiles([-1.2, -0.07], [0.6, 0.07]), scale_alpha=False)
    with pytest.raises(td.DivergenceError) as diverged:
        td.train(agent, td.envs.MountainCar(), steps=10**5, seed=0, executor=processes)
    assert diverged.value.result.steps.tolist() == [diverged.value.step]


def test_tables_that_grow_have_the_same_states_and_values(executor):
    how = {"runs": 3, "seed": 0, "state": lambda seen: ("seen", int(seen) // 2)}
    first = td.train(AGENT, Drifting(), steps=2, executor=executor, **how)
    found = td.resume(first, steps=38, executor=executor)
    expected = td.train(AGENT, Drifting(), steps=40, **how)
    assert list(found.states) == list(expected.states)
    assert_same(found, expected)


def test_an_endless_episode_can_be_given_a_higher_cap(executor):
    cliff, how = td.envs.CliffWalking(), {"episodes": 3, "runs": 9, "seed": 0}
    with pytest.raises(td.EpisodeTooLongError) as caught:
        td.train(AGENT, cliff, episode_cap=20, executor=executor, **how)
    assert caught.value.result.steps[caught.value.run] == caught.value.step
    assert_same(td.resume(caught.value.result, executor=executor), td.train(AGENT, cliff, **how))


def test_ctrl_c_keeps_what_has_come_back_and_the_rest_can_be_finished(
    executor, short_turns, monkeypatch
):
    sent = []

    def interrupt_once(self, done):
        if not sent:
            sent.append(threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)))
            sent[0].start()

    monkeypatch.setattr(training.Progress, "__call__", interrupt_once)
    with pytest.raises(KeyboardInterrupt) as caught:
        td.train(AGENT, Drifting(0.0005), steps=200, runs=6, seed=0, executor=executor)
    assert 0 < caught.value.result.steps.sum() < 1200
    expected = td.train(AGENT, Drifting(), steps=200, runs=6, seed=0)
    assert_same(td.resume(caught.value.result, executor=executor), expected)


def test_an_environment_that_cannot_be_copied_is_played_in_one_turn(processes, short_turns):
    how = {"steps": 100, "runs": 2, "seed": 0, "executor": processes}
    result = td.train(AGENT, with_generator, **how)
    assert_same(result, td.train(AGENT, Drifting(), steps=100, runs=2, seed=0))
    with pytest.raises(ValueError, match="read but not resumed"):
        td.resume(result, steps=1, executor=processes)
    with pytest.raises(ValueError, match="leave out callback= or executor="):
        td.train(AGENT, with_generator, callback=id, **how)


def test_a_callback_runs_here_and_sees_every_run(executor):
    seen = []

    def callback(result):
        seen.append(result)
        return len(seen) == 2

    how = {"runs": 3, "seed": 0, "callback_every": 30, "executor": executor}
    stopped = td.train(AGENT, Drifting(), steps=100, callback=callback, **how)
    for result, steps in ((seen[0], 30), (stopped, 60), (td.resume(stopped), 100)):
        assert_same(result, td.train(AGENT, Drifting(), steps=steps, runs=3, seed=0))


def test_a_sweep_sends_lambdas_too(processes):
    how = {"steps": 30, "runs": 2, "seed": 0, "metrics": {"steps": lambda run: run.steps}}
    table = td.sweep(AGENT, Drifting(), executor=processes, **how)
    assert table.to_pandas().equals(td.sweep(AGENT, Drifting(), **how).to_pandas())


def test_what_is_no_executor_or_cannot_be_sent_is_refused(processes):
    with pytest.raises(TypeError, match=r"executor must be a concurrent\.futures\.Executor"):
        td.train(AGENT, Drifting(), steps=1, executor=2)
    lock = threading.Lock()
    with pytest.raises(TypeError, match="workers cannot be sent"):
        td.train(AGENT, lambda: Drifting(lock.locked()), steps=1, executor=processes)
