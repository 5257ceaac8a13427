"""Gymnasium's vector environments, in each autoreset mode. `dev.py oldest` runs this on 1.0."""

import functools
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

import tdzero as td
from ppo.problems import COPIES, SPACES, Walk, assert_equals_twin, bits, small, train, walking

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
HAS_MODES = hasattr(gym.vector, "AutoresetMode")
MODES = ["NextStep", "SameStep", "Disabled"][: 3 if HAS_MODES else 1]
each_mode = pytest.mark.parametrize("mode", MODES)
needs_modes = pytest.mark.skipif(not HAS_MODES, reason="this Gymnasium has one autoreset mode")
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="other processes start slowly")
KINDS = [
    *({"shows": shows} for shows in SPACES),
    {"continuous": True},
    {"masks": "info"},
    {"masks": "method"},
]


def in_turn(mode="NextStep", copies=COPIES, **kind):
    options = {"autoreset_mode": mode} if HAS_MODES else {}
    return SyncVectorEnv([walking(**kind)] * copies, **options)


def in_processes(mode="NextStep", shared_memory=True, **kind):
    options = {"context": "fork", "shared_memory": shared_memory}
    options |= {"autoreset_mode": mode} if HAS_MODES else {}
    return functools.partial(AsyncVectorEnv, [walking(**kind)] * COPIES, **options)


def assert_steps_are_real(log):
    """None is the step of a reset, and none leads to the start of the next episode."""
    ages = log.rewards.astype(int)
    assert (
        ages
        == np.where(np.r_[True, (log.terminated | log.truncated)[:-1]], 1, np.r_[0, ages[:-1]] + 1)
    ).all()
    if log.states.ndim == 2:
        assert log.rewards == pytest.approx(log.next_states @ [0.1, 1])
        assert (log.states[:, 1] == ages - 1).all()


@each_mode
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_run_equals_its_twin(mode, kind):
    twin_options = {"resets_later": mode == "NextStep"}
    log = assert_equals_twin(in_turn(mode, **kind), small(envs=None), twin_options).transitions
    assert_steps_are_real(log)
    assert log.terminated.any()
    assert (log.truncated & ~log.terminated).sum() > COPIES
    if "masks" in kind:
        assert (log.allowed[:, 0] == log.states[:, 0] % 2).all()
        is_known = ~log.terminated & ~(
            log.truncated & ((mode, kind["masks"]) == ("SameStep", "method"))
        )
        assert (log.next_allowed[:, 0] == log.next_states[:, 0] % 2)[is_known].all()


@needs_modes
def test_resets_by_hand_equal_resets_in_the_same_step():
    assert bits(train(in_turn("Disabled"))) == bits(train(in_turn("SameStep")))


@needs_fork
@each_mode
@pytest.mark.parametrize("kind", [{"shows": "dict", "masks": "info"}, {"masks": "method"}], ids=str)
def test_processes_learn_the_same_and_are_closed(mode, kind):
    before = set(multiprocessing.active_children())
    result = train(in_processes(mode, **kind))
    assert bits(result) == bits(train(in_turn(mode, **kind)))
    assert set(multiprocessing.active_children()) == before
    with pytest.raises(ValueError, match="not resumed") as refusal:
        td.resume(result, steps=1)
    assert "init=result.policy" in str(refusal.value)


@each_mode
@pytest.mark.parametrize("kind", [{"shows": "dict"}, {"masks": "info"}], ids=str)
def test_a_pause_anywhere_changes_no_bit(mode, kind):
    result = train(in_turn(mode, **kind), steps=0, runs=2)
    for steps in (1, 10, 13, 7, 49):
        result = td.resume(pickle.loads(pickle.dumps(result)), steps=steps)
    assert bits(result) == bits(train(lambda: in_turn(mode, **kind), runs=2))


@each_mode
@pytest.mark.parametrize("kind", KINDS[-3:], ids=str)
def test_a_rollout_plays_the_first_copy(mode, kind):
    result = train(in_turn(mode, **kind), evaluate_every=20)
    assert bits(result) == bits(train(in_turn(mode, **kind)))
    assert (result.evaluation.returns > 1).all()
    for limit in (None, 2):
        options = {"episodes": 9, "seed": 0, "record": True, "time_limit": limit}
        played = td.rollout(in_turn(mode, **kind), result.policy, **options)
        assert_steps_are_real(played.transitions)
        assert len(np.unique(played.returns)) > 1


@needs_modes
def test_a_copy_keeps_its_mask_while_another_is_reset():
    make = walking(masks="info")
    makers = [make, make, lambda: gym.wrappers.TimeLimit(make(), 1)]
    env = SyncVectorEnv(makers, autoreset_mode="Disabled")
    assert td.rollout(env, "uniform", episodes=9, seed=0).lengths.max() == 4


@needs_fork
def test_a_rollout_takes_no_reset_for_a_step():
    env = in_processes(shared_memory=False)
    assert_steps_are_real(td.rollout(env, "uniform", episodes=5, seed=0, record=True).transitions)


def test_it_works_with_state_sweeps_executors_and_files(tmp_path):
    env, options = in_turn(shows="dict"), {"runs": 2, "state": lambda seen: [seen["at"]]}
    result = train(env, **options)
    table = td.sweep(result.agent, env, steps=80, seed=1, **options)
    assert table["reward_rate"][0] == pytest.approx(result.reward_rate.mean(axis=1))
    with ThreadPoolExecutor(2) as pool:
        assert bits(train(env, executor=pool, **options)) == bits(result)
    td.save(result, tmp_path / "work.npz")
    assert bits(td.load(tmp_path / "work.npz")) == bits(result)


@pytest.mark.parametrize("how", ["sync", "vector_entry_point"])
def test_it_learns_on_what_make_vec_makes(how):
    env = gym.make_vec("CartPole-v1", 8, vectorization_mode=how)
    result = td.train(td.PPO(3e-3, horizon=32, hidden=16, minibatches=2), env, steps=3000, seed=0)
    assert result.reward_rate.min() == 1
    assert td.rollout("CartPole-v1", result.policy, episodes=5, seed=0).returns.mean() > 50


@each_mode
def test_infos_may_come_as_a_list(mode):
    listed = gym.wrappers.vector.DictInfoToList(in_turn(mode, masks="info"))
    assert bits(train(listed)) == bits(train(in_turn(mode, masks="info")))


def test_a_rollout_is_played_through_what_a_vector_wrapper_learned():
    env = gym.wrappers.vector.NormalizeObservation(in_turn())
    policy = train(env).policy
    log = td.rollout(env, policy, episodes=20, seed=0, record=True).transitions
    assert len(np.unique(log.states[:, 1])) <= 4
    with pytest.raises(ValueError, match="NormalizeObservation"):
        td.rollout(td.envs.MountainCar(), policy)


class Altered(VectorWrapper):
    def __init__(self, change, mode="NextStep"):
        super().__init__(in_turn(mode))
        self.change = change

    def step(self, actions):
        return self.change(*self.env.step(actions))


def normalising():
    return AsyncVectorEnv([lambda: gym.wrappers.NormalizeObservation(Walk())], context="fork")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.train(td.DQN(), in_turn(), steps=1), "only PPO takes a vector"),
        (lambda: train(in_turn(copies=2)), "envs is 3, but the vector environment has 2"),
        (
            lambda: td.resume(train(in_turn(), small(envs=None)), steps=1, env=Walk()),
            "step 3 copies",
        ),
        (lambda: train(td.rollout(in_turn(), "uniform", time_limit=2).env), "their own time limit"),
        (lambda: train(Altered(lambda x, r, *rest: (x, r.sum(), *rest))), "each of the 3 copies"),
        (lambda: train(Altered(lambda *x: (*x[:4], {"final_observation": 0}))), "in the same step"),
        pytest.param(
            lambda: train(Altered(lambda *x: (*x[:4], {}), "SameStep")),
            "final_obs",
            marks=needs_modes,
        ),
        pytest.param(lambda: train(normalising), "scales observations itself", marks=needs_fork),
    ],
)
def test_what_would_be_learned_wrongly_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@needs_fork
def test_running_processes_cannot_be_copied():
    env = in_processes()()
    with pytest.raises(TypeError, match="pass a function that makes one"):
        train(env)
    env.close()


def test_a_run_on_what_make_vec_makes_goes_on_from_a_pickle():
    env = gym.make_vec("Pendulum-v1", COPIES, vectorization_mode="sync")
    first = pickle.loads(pickle.dumps(train(env, steps=31)))
    assert bits(td.resume(first, steps=49)) == bits(train(env))
