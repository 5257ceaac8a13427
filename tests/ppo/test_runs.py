"""PPO in all that is done with runs: pausing, keeping, watching, sweeping and sharing them."""

import multiprocessing
import pickle
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from interrupting import interrupted
from ppo.problems import (
    RING,
    SMALL,
    Clockwork,
    Walk,
    bits,
    hopping,
    pushing,
    small,
    train,
    walking,
)

PENDULUM = td.envs.Pendulum(time_limit=7)


def no_count(rng):
    return {"count": 0}


def count_up(state, action, rng):
    return {"count": state["count"] + action}, rng.random(), state["count"] > 2


ENVS = {
    "model": RING,
    "native": PENDULUM,
    "simulator": hopping(),
    "simulator with state": Clockwork().simulator(),
    "states not listed": td.Simulator(no_count, count_up, actions=2),
    "Gymnasium": Walk(masks="method"),
    "factory": walking(shows="dict", continuous=True),
    "wrapped": gym.wrappers.NormalizeObservation(Walk()),
}
each_env = pytest.mark.parametrize("env", ENVS.values(), ids=ENVS)


def columns(result):
    return [column.tolist() for column in result.transitions._columns().values()]


@each_env
def test_a_run_is_the_same_whatever_the_runs_and_threads(env):
    expected = train(env, runs=3, threads=1)
    assert expected[0].policy != expected[1].policy
    assert bits(train(env, runs=3, threads=2)) == bits(expected)
    assert bits(train(env, threads=2)) == bits(expected[0])


@each_env
@pytest.mark.parametrize("agent", [SMALL, small(envs=1)], ids=["copies", "alone"])
def test_a_pause_anywhere_changes_no_bit(env, agent):
    result, expected = (train(env, agent, steps=steps, record=True) for steps in (0, 80))
    for steps in (1, 22, 1, 7, 49):
        result = td.resume(pickle.loads(pickle.dumps(result)), steps=steps)
    assert (bits(result), columns(result)) == (bits(expected), columns(expected))


@each_env
def test_a_budget_may_be_in_episodes(env):
    result = td.resume(train(env, episodes=5), episodes=9)
    assert bits(result) == bits(train(env, episodes=14))
    assert result.policy == train(env, steps=result.steps[0]).policy
    assert result.episodes.tolist() == [14]


@each_env
def test_a_file_keeps_the_runs(env, tmp_path):
    result, path = train(env, runs=2, steps=31, record=True), tmp_path / "work.npz"
    td.save(result, path)
    loaded = td.load(path)
    assert (bits(loaded), columns(loaded[1])) == (bits(result), columns(result[1]))


@pytest.mark.parametrize("name", ["model", "native", "simulator", "states not listed"])
def test_a_run_from_a_file_goes_on_exactly(name, tmp_path):
    env, path = ENVS[name], tmp_path / "work.npz"
    td.save(train(env, runs=2, steps=31), path)
    loaded = td.load(path, env=env if isinstance(env, td.Simulator) else None)
    assert bits(td.resume(loaded, steps=49)) == bits(train(env, runs=2))


def test_a_record_has_whole_episodes_that_agree_with_the_curves():
    result = train(Walk(), steps=79, record=True)
    log = result.transitions
    goes_on = ~(log.terminated | log.truncated)[:-1]
    assert (log.states[1:] == log.next_states[:-1])[goes_on].all()
    assert not log.states[1:, 1][~goes_on].any()
    assert log.rewards == pytest.approx(log.next_states @ [0.1, 1])
    episodes = np.split(np.arange(len(log)), np.flatnonzero(~goes_on) + 1)
    whole = [rows for rows in episodes if 4 in log.next_states[rows[-1]]]
    ended = result.episode_counts > 0
    assert sorted(result.returns[ended]) == pytest.approx(
        sorted(log.rewards[x].sum() for x in whole)
    )
    assert sorted(result.lengths[ended]) == sorted(map(len, whole))
    assert sorted(result.reward_rate[0]) == pytest.approx(sorted(log.rewards))


def test_another_agent_learns_from_the_record():
    log = train(RING, steps=6000, record=True).transitions
    learned = td.replay(td.QLearning(td.VisitDecay(power=0.7), 0.5), log).q
    assert learned(0) == pytest.approx(td.solve(RING, 0.5).q(0), abs=0.15)


@each_env
def test_watching_changes_nothing_and_shows_the_policy_of_the_time(env):
    seen = {}

    def note(result):
        seen[result.steps[0]] = result.policy

    watched = train(env, snapshots=[24, 50], evaluate_every=25, evaluation_steps=9, callback=note)
    assert bits(watched) == bits(train(env))
    assert seen[50] == watched.snapshots[50] == train(env, steps=50).policy
    assert seen[25] == watched.snapshots[24] != seen[50]
    assert np.isfinite(watched.evaluation.returns).sum() == 3


def test_a_callback_stops_it_and_it_goes_on():
    stopped = train(Walk(), callback=lambda result: True, callback_every=24)
    assert stopped.policy == train(Walk(), steps=24).policy
    assert bits(td.resume(stopped)) == bits(train(Walk()))


def test_it_is_evaluated_on_another_environment():
    def paying(factor):
        def step(x, action, rng):
            return x, factor * action[0], True

        return td.Simulator(lambda rng: 0.5, step, low=0, high=1, action_low=0, action_high=1)

    result = train(paying(1), evaluate_every=80, evaluate_on=paying(-7))
    assert result.evaluation.returns[0] == pytest.approx(-7 * result.policy(0.5))


@pytest.mark.parametrize(
    ("env", "changed", "goes_on"),
    [
        (PENDULUM, td.envs.Pendulum(time_limit=9), True),
        (td.envs.Maze("S" + "." * 9 + "G"), td.envs.Maze("S" + "." * 9 + "G", slip=0.1), False),
        (gym.make("Pendulum-v1", g=5), gym.make("Pendulum-v1", g=15), False),
    ],
)
def test_it_goes_on_in_a_changed_environment(env, changed, goes_on):
    before = train(env, steps=10, record=True)
    moved = td.resume(before, steps=0, env=changed)
    assert moved.episodes.tolist() == [0 if goes_on else 3]
    assert moved.policy == before.policy
    later = td.resume(moved, steps=20)
    assert later.policy != before.policy
    assert later.reward_rate.sum() == pytest.approx(later.transitions.rewards.sum())


def test_a_change_of_environment_cuts_episodes_as_a_time_limit_would():
    def corridor(time_limit):
        return td.envs.Maze("S" + "." * 9 + "G", time_limit=time_limit)

    # Each of the three copies takes four steps before the change.
    timed_out, cut = (
        td.resume(train(corridor(limit), steps=12), env=corridor(5), steps=60) for limit in (4, 99)
    )
    assert cut.policy == timed_out.policy


@each_env
def test_a_sweep_plays_the_runs_of_train(env):
    grid, metrics = {"envs": [1, 3]}, {"weight": lambda run: run.v.weights[0]}
    table = td.sweep(SMALL, env, grid, steps=80, runs=2, seed=1, metrics=metrics)
    for row, envs in enumerate(grid["envs"]):
        result = train(env, small(envs=envs), runs=2)
        assert table["weight"][row].tolist() == [run.v.weights[0] for run in result]
        assert table["reward_rate"][row] == pytest.approx(result.reward_rate.mean(axis=1))


@pytest.fixture(scope="module", params=["threads", "processes"])
def executor(request):
    if request.param == "processes" and sys.platform != "linux":
        pytest.skip("needs fork")
    # The parent's own threads must have been used before the fork.
    train(PENDULUM, threads=2)
    kind = {"threads": ThreadPoolExecutor, "processes": forking}[request.param]
    with kind(2) as pool:
        yield pool


def forking(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))


@each_env
@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_executor_changes_no_bit(env, executor):
    begun = train(env, runs=2, steps=31, executor=executor, threads=2)
    assert bits(td.resume(begun, steps=49, executor=executor)) == bits(train(env, runs=2))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_update_which_stays_due(threads):
    endless = small(epochs=10**15)
    stopped = interrupted(lambda: train(PENDULUM, endless, steps=24, threads=threads), 0.03).result
    assert stopped.steps.tolist() == [24]
    assert stopped.policy == train(PENDULUM, steps=0).policy
    interrupted(lambda: td.resume(stopped), 0.03)


@pytest.mark.parametrize("env", [PENDULUM, Walk()], ids=["native", "Python"])
def test_after_ctrl_c_it_goes_on_exactly(env):
    agent = small(epochs=9)

    def press_soon(result):
        if result.steps[0] == 1000:
            threading.Timer(0.002, signal.raise_signal, [signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt) as caught:
        train(env, agent, steps=10**7, callback=press_soon, callback_every=1000)
    stopped = caught.value.result
    straight = train(env, agent, steps=stopped.steps[0] + 30)
    assert bits(td.resume(stopped, steps=30))[0] == bits(straight)[0]


def test_an_episode_that_never_ends_is_an_error():
    with pytest.raises(td.EpisodeTooLongError) as caught:
        train(td.envs.RiverSwim(), episodes=1, episode_cap=20)
    assert caught.value.result.steps.tolist() == [60]


def test_an_error_in_one_copy_keeps_what_was_learned():
    def step(count, action, rng):
        return count + 1, 1 / (10 - count), False

    env = td.Simulator(lambda rng: 0, step, states=11, actions=2)
    with pytest.raises(ZeroDivisionError) as caught:
        train(env)
    assert caught.value.result.policy == train(env, steps=24).policy
    with pytest.raises(ValueError, match="in the middle of step 30"):
        td.resume(caught.value.result)


def test_divergence_says_what_to_change():
    huge = td.CustomFeatures(lambda point: [1e60], 1)
    with pytest.raises(td.DivergenceError, match="features that are nearer 1"):
        train(pushing(), small(features=huge))


LOG = {"state": [0, 1], "action": [0, 1], "reward": [0, 1], "next_state": [1, 0]}
LOG["terminated"] = [False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.Learner(SMALL, states=2, actions=2), "give td.train"),
        (lambda: td.Learner(SMALL, low=0, high=1, action_low=0, action_high=1), "give td.train"),
        (lambda: td.replay(SMALL, LOG), "give td.train"),
        (lambda: train(RING).learner(), "give td.train"),
        (lambda: td.PPO(td.VisitDecay()), "needs a table"),
        (lambda: td.PPO(scale_alpha=False), "no alpha"),
        (lambda: td.PPO(init=1.0), "an earlier result.policy"),
        (lambda: td.PPO(init=train(RING).v), "an earlier result.policy"),
        (lambda: td.PPO(features=td.CustomFeatures(max, 1, per_action=True)), "the state alone"),
        (lambda: train(RING, small(hidden=4, init=train(RING).policy)), r"layers \(5, 4, 3\)"),
        (lambda: train(RING, small(init=train(PENDULUM).policy)), "continuous actions"),
        (lambda: train(PENDULUM, small(init=train(RING).policy)), "init must have"),
        (lambda: train(PENDULUM, td.ActorCritic(init=train(PENDULUM).policy)), "init"),
    ],
)
def test_what_it_cannot_do_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_too_many_finite_states_are_refused_with_a_way_out():
    with pytest.raises(ValueError, match="unless state= makes it a few numbers"):
        train(td.Simulator(no_count, count_up, states=10**6, actions=2))


@pytest.mark.parametrize("env", [PENDULUM, RING], ids=repr)
def test_it_has_no_action_values(env):
    with pytest.raises(AttributeError, match=r"read result\.policy"):
        _ = train(env).q


def test_messages_advise_starting_from_the_policy(tmp_path):
    td.save(train(Walk()), path := tmp_path / "work.npz")
    for refused in (
        lambda: td.resume(td.load(path), steps=1),
        lambda: td.load(path, env=Walk()),
        lambda: td.resume(train(Walk()), steps=1, env=Walk(masks="info")),
    ):
        with pytest.raises(ValueError, match=r"init=result\.policy"):
            refused()


def test_a_loaded_environment_prints_with_balanced_brackets(tmp_path):
    td.save(train(Walk()), tmp_path / "work.npz")
    shown = repr(td.load(tmp_path / "work.npz").env)
    assert shown == "<Gymnasium's <Walk instance>, without its code>"
