"""The same objects, used from other threads and other processes."""

import contextlib
import multiprocessing
import pickle
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor

import tdzero as td
from tdzero import bandits


def objects():
    car, model = td.envs.MountainCar(), td.envs.Gambler()
    rbf = td.RBF.grid(car.low, car.high, 8)
    return {
        "model": model,
        "rbf": rbf,
        "points": np.random.default_rng(0).uniform(car.low, car.high, (10_000, 2)),
        "result": td.train(td.QLearning(gamma=0.9), model, steps=500, runs=2, seed=0),
        "linear": td.train(td.QLearning(features=rbf), car, steps=500, seed=0),
        "learner": td.Learner(td.SarsaLambda(), states=3, actions=2, seed=0),
        "solution": td.solve(model, 0.9),
    }


def use(model, rbf, points, result, linear, learner, solution):
    """Numbers from every part of the engine, on two threads wherever it takes them."""
    own = pickle.loads(pickle.dumps(learner))
    for step in range(50):
        own.observe(step % 3, own.act(step % 3, allowed=[0, 1]), 1.0, (step + 1) % 3)
    bandit = bandits.Bandit(3, seed=0).warm_start({"arm": [0, 1, 2], "reward": [0, 1, 1]})
    pulls = bandits.simulate(td.UCB(), bandits.Testbed(), steps=99, runs=32, seed=0, threads=2)
    parts = [
        td.resume(result, steps=20_000, threads=2)[1].q.values,
        result.reward_rate,
        result.gap(),
        td.rollout(linear.env, linear.policy, seed=0).returns,
        [linear.policy(point) for point in points[:50]],
        td.evaluate(model, solution.policy, 0.9, threads=2).v,
        solution.q,
        rbf(points, threads=2),
        td.sweep(result.agent, model, steps=99, runs=4, seed=0, threads=2)["reward_rate"],
        own.q.values,
        pulls.regret,
        bandit.choose(n=20),
    ]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.fixture
def eager_switching():
    former = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(former)


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("shared", [True, False])
def test_many_threads_get_what_one_does(shared):
    expected, common = use(**objects()), objects()
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(lambda _: use(**(common if shared else objects())), range(6)):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_a_child_process_gets_what_its_parent_did(method):
    used = objects()
    expected = use(**used)
    # A spawned child cannot import this file, so it runs it.
    script = f"__import__('runpy').run_path({__file__!r})['use'](**used)"
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        found = pool.submit(eval, script, {"used": used}).result(120)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_trains():
    def learned():
        walk = td.envs.RandomWalk()
        return td.train(td.QLearning(), walk, steps=10**5, runs=2, threads=2, seed=0)[1].q.values

    expected = learned()
    with meanwhile(learned):
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: np.testing.assert_array_equal(learned(), expected), daemon=True
            )
            child.start()
            child.join(60)
            assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["kmeans", "gmm", "boosting"])
def test_a_fork_after_scikit_learn_has_used_its_threads(name):
    points = np.random.default_rng(0).random((1000, 2))

    def fitted():
        if name != "boosting":
            return getattr(td.RBF, name)(points, 3, seed=0).centers
        method = td.FittedQ(HistGradientBoostingRegressor(max_iter=2), iterations=2)
        return method.fit(td.envs.MountainCar(), steps=300, seed=0).changes

    KMeans(3).fit(points)
    expected = fitted()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_allclose(fitted(), expected)
    )
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0


@contextlib.contextmanager
def meanwhile(work):
    over = threading.Event()

    def repeat():
        while not over.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            over.set()
        repeating.result()


def changing_arrays():
    """By name: an array, a value that would be refused in it, and a call that reads it."""
    rng, size = np.random.default_rng(0), 20_000
    points, dense = rng.random((size, 2)), np.full((200, 2, 200), 1 / 200)
    ring = scipy.sparse.csr_array((np.ones(size), np.arange(size), np.arange(size + 1)))
    ring.indices, ring.indptr = ring.indices.astype(np.int32), ring.indptr.astype(np.int64)
    model, zeros, start = td.MDP(ring, points[:, 0]), np.zeros(size), np.full(size, 1 / size)
    actions, chances = np.zeros(size, np.uint32), np.ones((size, 1))
    pulls = {"arm": np.arange(300_000) % 3, "reward": np.ones(300_000)}
    rows = {"action": pulls["arm"][:size], "reward": zeros}
    contexts = rng.random((300_000, 2))

    def used(mdp):
        return td.solve(mdp, 0.5), td.train(td.QLearning(), mdp, episodes=0)

    def warmed(rule, **features):
        bandit = bandits.Bandit(3, rule, **features)
        context = contexts if features else None
        bandit.warm_start(pulls, context=context).decide([0.5, 0.5] if features else None)

    return {
        "tiles": (points, np.nan, lambda: td.Tiles([0, 0], [1, 1]).sparse(points)),
        "kanerva": (points, np.nan, lambda: td.Kanerva(contexts[:20], 3)(points)),
        "rbf": (points, np.inf, lambda: td.RBF.grid([0, 0], [1, 1], 5)(points)),
        "dense": (dense, np.nan, lambda: used(td.MDP(dense, zeros[:200]))),
        "columns": (ring.indices, -5, lambda: used(td.MDP(ring, zeros))),
        "row starts": (ring.indptr, 10**12, lambda: used(td.MDP(ring, zeros))),
        "start": (start, np.nan, lambda: used(td.MDP(ring, zeros, start=start))),
        "actions": (actions, 10**9, lambda: td.evaluate(model, actions, 0.5)),
        "chances": (chances, np.nan, lambda: td.evaluate(model, chances, 0.5)),
        "log": (zeros, np.nan, lambda: td.replay(td.QLearning(), rows)),
        "rewards": (pulls["reward"], np.nan, lambda: warmed(bandits.Thompson())),
        "contexts": (contexts, np.nan, lambda: warmed(bandits.LinThompson(), features=2)),
    }


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("name", changing_arrays())
def test_an_array_that_changes_during_a_call_gives_an_answer_or_a_refusal(name):
    array, wrong, call = changing_arrays()[name]
    flat, place = array.reshape(-1), array.size - 2
    right = flat[place]

    def flip():
        flat[place] = right if flat[place] != right else wrong

    with meanwhile(flip):
        for _ in range(12):
            with contextlib.suppress(ValueError):
                call()
    flat[place] = right
    call()


def yielding(values):
    """Lets another thread run in the middle of the engine's call."""
    time.sleep(1e-4)
    return np.ones(len(values))


def test_threads_take_turns_at_a_learner_and_a_policy_that_call_python():
    rule = td.CustomPolicy(yielding)
    learner = td.Learner(td.QLearning(alpha=1, gamma=0, policy=rule), states=4, actions=2)
    policy = rule.on(td.QTable(4, 2), seed=0)

    def work(state):
        for _ in range(20):
            learner.observe(state, learner.act(state, allowed=[1]), state, state)
        return [policy(state) for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        picked = sum(map(sum, pool.map(work, range(4))))
    alone = rule.on(td.QTable(4, 2), seed=0)
    assert picked == sum(alone(0) for _ in range(80))
    assert learner.steps == 80
    assert learner.q.values[:, 1].tolist() == [0, 1, 2, 3]


def test_a_rule_that_uses_its_own_learner_is_refused_and_does_not_hang():
    learner = td.Learner(td.Rule(lambda q, step: learner.steps), states=1, actions=1)
    with pytest.raises(RuntimeError, match="cannot use the learner"):
        learner.observe(0, 0, 1.0, 0)
