import pickle
import random

import numpy as np
import pytest

import tdzero as td
from training.test_executor import AGENT, Drifting, assert_same

WALK = td.envs.RandomWalk()
ENVS = pytest.mark.parametrize("env", [WALK, Drifting()], ids=["native", "stepped"])


@ENVS
@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_it_sees_the_result_so_far_which_it_may_keep(env, unit):
    def train(length, **more):
        return td.train(AGENT, env, **{unit: length}, runs=3, seed=0, points=7, **more)

    kept = []
    assert_same(train(35, callback=kept.append, callback_every=10), train(35))
    assert len(kept) == 3
    for result, length in zip(kept, (10, 20, 30), strict=True):
        assert_same(result, train(length))
    assert_same(td.resume(kept[0]), train(35))


@ENVS
def test_it_may_draw_at_random_play_and_pickle_without_changing_a_bit(env):
    drawn, saved = [], []

    def callback(result):
        drawn.append((np.random.random(), random.random()))  # noqa: NPY002
        td.rollout(env, result[0].policy, time_limit=9)
        saved.append(pickle.dumps(result))

    np.random.seed(5)  # noqa: NPY002
    random.seed(5)
    plain = td.train(AGENT, env, steps=60, runs=2, seed=0)
    watched = td.train(AGENT, env, steps=60, runs=2, seed=0, callback=callback, callback_every=20)
    assert_same(watched, plain)
    assert_same(td.resume(pickle.loads(saved[0])), plain)
    own = np.random.RandomState(5), random.Random(5)
    assert drawn == [(own[0].random(), own[1].random()) for _ in range(3)]


@ENVS
@pytest.mark.parametrize("form", [bool, np.bool_, lambda stop: np.array([stop])])
def test_true_stops_the_runs_and_resume_finishes_them(env, form):
    def callback(result):
        return form(result.steps[0] >= 40)

    stopped = td.train(AGENT, env, steps=100, seed=0, callback=callback, callback_every=20)
    assert_same(stopped, td.train(AGENT, env, steps=40, seed=0))
    assert_same(td.resume(stopped), td.train(AGENT, env, steps=100, seed=0))


def test_a_number_does_not_stop_them_and_several_booleans_are_refused():
    assert td.train(AGENT, WALK, steps=9, callback=lambda result: 12).steps == [9]
    with pytest.raises(ValueError, match=r"2 booleans.*\.all\(\)"):
        td.train(AGENT, WALK, steps=9, runs=2, callback=lambda result: result.steps > 0)


def test_when_it_is_called():
    def calls(function, *arguments, **keywords):
        at = []
        function(*arguments, callback=lambda result: at.append(result.steps[0]), **keywords)
        return at

    assert calls(td.train, AGENT, WALK, steps=1000) == list(range(10, 1001, 10))
    assert calls(td.train, AGENT, WALK, steps=70, evaluate_every=30) == [30, 60]
    earlier = td.train(AGENT, WALK, steps=25)
    assert calls(td.resume, earlier, steps=30, callback_every=10) == [30, 40, 50]


def test_it_sees_the_evaluation_of_the_same_moment():
    seen = []
    how = {"evaluate_every": 10, "callback_every": 20}
    td.train(AGENT, WALK, steps=45, callback=lambda r: seen.append(r.evaluation.x.tolist()), **how)
    assert seen == [[10, 20], [10, 20, 30, 40]]


@ENVS
def test_its_exception_carries_a_result_that_resumes(env):
    with pytest.raises(ZeroDivisionError) as caught:
        td.train(AGENT, env, steps=50, seed=0, callback=lambda result: 1 / 0, callback_every=20)
    assert caught.value.result.steps == [20]
    assert_same(td.resume(caught.value.result), td.train(AGENT, env, steps=50, seed=0))


def test_bad_requests_are_refused():
    with pytest.raises(TypeError, match=r"callback must take \(result\)"):
        td.train(AGENT, WALK, steps=1, callback=lambda: None)
    with pytest.raises(TypeError, match="callback_every says"):
        td.train(AGENT, WALK, steps=1, callback_every=5)
    with pytest.raises(ValueError, match="callback_every"):
        td.train(AGENT, WALK, steps=1, callback=id, callback_every=0)
