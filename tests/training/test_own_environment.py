"""Each run steps an environment of its own, with its own randomness, and closes it."""

import collections
import functools
import pickle
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import tdzero as td

AGENT = td.QLearning()
MODULE_RNG = np.random.default_rng(0)


class OneStep(gym.Env):
    """Pays `self.pay()` and ends."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(self.pay()), True, False, {}

    def pay(self):
        return 1.0


class Noisy(OneStep):
    on_class = np.random.default_rng(1)
    space_on_class = Box(0, 1, ())

    def __init__(self, source):
        self.source = source
        self.own = {
            "Generator": np.random.default_rng(42).random,
            "unseeded": np.random.default_rng().random,
            "RandomState": np.random.RandomState(42).normal,
            "Random": random.Random(42).random,
            "space": Box(0, 1, ()).sample,
        }
        self.parent = np.random.default_rng(42)

    def pay(self):
        others = {
            "np_random": lambda: self.np_random.random(),
            "spawned": lambda: self.parent.spawn(1)[0].random(),
            "class": lambda: self.on_class.random(),
            "class's space": lambda: self.space_on_class.sample(),
            "module": lambda: MODULE_RNG.random(),
            "np.random": lambda: np.random.normal(),  # noqa: NPY002
            "random": lambda: random.random(),
        }
        return (self.own | others)[self.source]()


SOURCES = [*Noisy("").own, "np_random", "class", "class's space", "module", "np.random", "random"]


def returns(env, **more):
    return td.train(AGENT, env, **{"episodes": 6, "runs": 3, "seed": 0} | more).returns


@pytest.mark.parametrize("by_factory", [False, True])
@pytest.mark.parametrize("source", SOURCES)
def test_one_seed_decides_every_generator_and_no_two_runs_share_one(source, by_factory):
    env = functools.partial(Noisy, source) if by_factory else Noisy(source)
    whole = returns(env)
    assert len(set(whole.flat)) == whole.size
    assert not set(whole.flat) & set(returns(env, seed=1).flat)
    assert np.array_equal(returns(env, runs=2, evaluate_every=2), whole[:2])
    paused = pickle.loads(pickle.dumps(td.train(AGENT, env, episodes=3, runs=3, seed=0)[1:]))
    assert np.array_equal(td.resume(paused, episodes=3).returns, whole[1:])


def test_spawned_generators_differ_between_runs():
    assert len(set(returns(Noisy("spawned")).flat)) == 18


def test_the_programs_own_generators_are_left_as_they_were():
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((legacy, random.getstate(), MODULE_RNG.bit_generator.state))

    class Seeds(OneStep):
        def reset(self, *, seed=None, options=None):
            random.seed(seed)
            return 0, {}

    before = states()
    returns(Seeds())
    for source in ("np.random", "random", "module"):
        returns(Noisy(source))
    assert states() == before


def test_a_sweep_gives_the_runs_of_train_on_threads_too():
    env = Noisy("np.random")
    with ThreadPoolExecutor(2) as pool:
        table = td.sweep(AGENT, env, episodes=6, runs=8, seed=0, executor=pool)
    assert table["returns"].ravel() == pytest.approx(returns(env, runs=8).mean(axis=1))


class Counter(gym.Env):
    """Counts the steps of an episode of three, and pays nothing."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self):
        self.both = np.zeros(2)
        self.count = self.both[1:]

    def reset(self, *, seed=None, options=None):
        self.both[:] = 0
        return 0, {}

    def step(self, action):
        self.both += 1
        return 0, 0.0, self.both[0] == 3, False, {}

    def shaped(self, reward):
        return self.count[0]


BASE = Counter()


def count_of_base():
    return BASE.count[0]


def by_global(reward):
    return count_of_base()


class ReadsGlobal(gym.RewardWrapper):
    def reward(self, reward):
        return count_of_base()


def patched(base):
    step = base.step
    base.step = lambda action: (0, (ended := step(action)[2:]) and base.count[0], *ended)
    return base


def shaped_by(make):
    return lambda base: gym.wrappers.TransformReward(base, make(base))


SHAPINGS = {
    "closure": shaped_by(lambda base: lambda r: base.count[0]),
    "part": shaped_by(lambda base: (lambda part: lambda r: part[0])(base.count)),
    "default": shaped_by(lambda base: lambda r, base=base: base.count[0]),
    "method": shaped_by(lambda base: base.shaped),
    "partial": shaped_by(lambda base: functools.partial(Counter.shaped, base)),
    "weak": shaped_by(lambda base: (lambda weak: lambda r: weak.count[0])(weakref.proxy(base))),
    "patch": patched,
    "global": lambda _: gym.wrappers.TransformReward(BASE, by_global),
    "global in a class": lambda _: ReadsGlobal(BASE),
    "factory of a global": lambda _: lambda: ReadsGlobal(BASE),
}


@pytest.mark.parametrize("name", SHAPINGS)
def test_code_that_points_at_the_original_reads_the_runs_copy(name):
    base = Counter()
    result = td.train(AGENT, SHAPINGS[name](base), steps=4, runs=2, evaluate_every=2, seed=0)
    if "global" in name:
        result = pickle.loads(pickle.dumps(result))
    assert np.nanmean(td.resume(result, steps=5).returns) == 1 + 2 + 3
    assert (result.evaluation.returns == 6).all()
    assert not base.both.any()
    assert not BASE.both.any()


def test_a_copy_for_a_cluster_still_points_at_its_own_environment():
    dumps = pytest.importorskip("cloudpickle").dumps
    result = td.train(AGENT, SHAPINGS["closure"](Counter()), steps=4, seed=0)
    result = pickle.loads(dumps(result))
    assert np.nanmean(td.resume(result, steps=5).returns) == 6
    assert (returns(result.env) == 6).all()


def test_a_property_that_reads_the_original_is_refused():
    class Stale(gym.RewardWrapper):
        count = property(lambda self: BASE.count[0])

    with pytest.raises(TypeError, match="variable 'BASE'"):
        returns(Stale(BASE))


def test_state_that_is_declared_on_the_class_is_each_runs_own():
    class Sloppy(OneStep):
        visits = [0]  # noqa: RUF012

        def pay(self):
            self.visits[0] += 1
            return self.visits[0]

    assert returns(Sloppy()).tolist() == [[1, 2, 3, 4, 5, 6]] * 3


def test_a_policy_that_reads_the_environment_reads_the_one_that_is_stepped():
    car = gym.make("MountainCar-v0")
    car.reset(seed=0)
    played = td.rollout(car, lambda _: 2 * int(car.unwrapped.state[1] >= 0), episodes=2, seed=0)
    assert played.terminated.all()
    assert td.rollout(car, lambda _: car.action_space.sample()).native


class Shop:
    def reset(self, rng):
        self.day, self.rng = 0, rng
        return 0

    def step(self, state, action, rng):
        self.day += 1
        return 0, self.rng.random() + 10 * action, self.day == 5


def by_methods():
    shop = Shop()
    return shop.reset, shop.step


def by_closures():
    day = 0

    def reset(rng):
        nonlocal day
        day = 0
        return 0

    def step(state, action, rng):
        nonlocal day
        day += 1
        return 0, rng.random(), day == 5

    return reset, step


def reset_globally(rng):
    global DAY
    DAY = 0
    return 0


def step_globally(state, action, rng):
    global DAY
    DAY += 1
    return 0, np.random.random(), DAY == 5  # noqa: NPY002


def simulator(functions, **more):
    return td.Simulator(*functions, **{"states": 1, "actions": 2} | more)


@pytest.mark.parametrize("make", [by_methods, by_closures, lambda: (reset_globally, step_globally)])
def test_a_simulators_hidden_state_is_each_runs_own(make, tmp_path):
    env = simulator(make())
    paused = td.train(AGENT, env, steps=13, runs=3, evaluate_every=3, seed=0)
    whole = td.train(AGENT, env, steps=30, runs=3, seed=0)
    assert set(whole.lengths[~np.isnan(whole.lengths)]) == {5}
    assert len(set(whole.reward_rate.flat)) == 90
    assert np.array_equal(td.resume(paused, steps=17).reward_rate, whole.reward_rate)
    td.save(paused, tmp_path / "result.npz")
    with pytest.raises(ValueError, match="a file cannot keep its inner state"):
        td.resume(td.load(tmp_path / "result.npz", env=env), steps=1)

    exports = [env.to_gymnasium() for _ in range(2)]
    assert [exported.reset()[0] for exported in exports] == [0, 0]
    assert [[x.step(0)[2] for x in exports] for _ in range(5)][3:] == [[0, 0], [1, 1]]


def test_a_policy_reads_the_simulators_object_that_is_stepped():
    shop = Shop()
    played = td.rollout(simulator((shop.reset, shop.step)), lambda _: int(shop.day == 2))
    assert 10 < played.returns[0] < 15


def test_logs_labels_and_unchanged_tables_stay_the_users_own(tmp_path):
    class Place:
        pass

    here, there, log = Place(), Place(), []
    moves, prices = {here: there, there: here}, np.ones(2**21)

    def step(state, action, rng):
        log.append(prices.flags.owndata)
        return moves[state], prices[action], False

    returns(simulator((lambda rng: here, step), states=[here, there], time_limit=1))
    assert log == [False] * 18

    table = [[1.0, 2.0]]
    env = simulator((lambda rng: 0, lambda s, a, rng: (0, table[s][a], False)))
    td.save(td.train(AGENT, env, steps=5), tmp_path / "result.npz")
    assert td.resume(td.load(tmp_path / "result.npz", env=env), steps=5).steps == [10]


def test_a_simulator_that_cannot_be_copied_serves_one_run_or_needs_a_factory():
    def make():
        days = (day for day in range(1000))
        return simulator((lambda rng: 0, lambda s, a, rng: (0, next(days), True)))

    assert returns(make(), runs=1).tolist() == [[0, 1, 2, 3, 4, 5]]
    assert returns(make, evaluate_every=2).tolist() == [[0, 1, 2, 3, 4, 5]] * 3
    for more in ({}, {"runs": 1, "evaluate_every": 2}):
        with pytest.raises(TypeError, match="pass a function that makes a new simulator"):
            returns(make(), **more)


def test_edits_to_a_mujoco_model_reach_every_copy_and_its_runs_resume():
    pytest.importorskip("mujoco")
    base = gym.make("InvertedPendulum-v5", reset_noise_scale=0.0)
    model, position = base.unwrapped.model, base.unwrapped.data.qpos[:1]
    model.opt.gravity[0], model.body_mass[1] = 3.0, 2.0
    env = gym.wrappers.TransformAction(base, lambda _: np.float32([0.1]), Discrete(1))
    env = gym.wrappers.TransformReward(env, lambda _: position[0])
    agent = td.QLearning(features=td.Tiles([-1] * 4, [1] * 4))
    result = td.resume(td.train(agent, env, steps=2, runs=2, seed=0), steps=2)
    env.reset()
    expected = [env.step(0)[1] for _ in range(4)]
    assert len(set(expected)) == 4
    assert result.reward_rate == pytest.approx(np.array([expected] * 2), rel=1e-12)


class Connected(OneStep):
    """Each holds a connection, which its copies open anew."""

    def __init__(self, events, fails=False):
        self.events, self.fails = events, fails
        self.__setstate__({})

    def __setstate__(self, state):
        vars(self).update(state, is_open=True)
        self.events.change(1)

    def pay(self):
        assert self.is_open
        return 1 / (not self.fails)

    def close(self):
        self.events.change(-self.is_open)
        self.is_open = False


@pytest.mark.parametrize("by_factory", [False, True])
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda env: td.resume(td.train(AGENT, env, steps=2, runs=2), steps=2), ()),
        (lambda env: returns(env, evaluate_every=2), ()),
        (lambda env: td.rollout(env, "uniform"), ()),
        (lambda env: td.sweep(AGENT, env, steps=2, runs=2, metrics={"runs": len}), ()),
        (lambda env: td.rollout(env, lambda state: "unknown"), ValueError),
        (lambda env: returns(env, episode_cap=-1), ValueError),
        (lambda env: returns(env, snapshots=5), TypeError),
        (lambda env: td.train(td.QLearning(init=np.ones(9)), env, steps=1), ValueError),
        (lambda env: td.resume(td.train(AGENT, env, steps=1)), TypeError),
        (returns, ZeroDivisionError),
        (lambda env: td.sweep(AGENT, env, steps=2), ZeroDivisionError),
    ],
)
def test_whatever_is_made_is_closed_by_the_end_of_the_call(call, error, by_factory):
    class Events:
        open = 0

        @classmethod
        def change(cls, by):
            cls.open += by

    make = functools.partial(Connected, Events, error is ZeroDivisionError)
    env = make if by_factory else make()
    if error:
        with pytest.raises(error):
            call(env)
    else:
        call(env)
    assert Events.open == (not by_factory)


def test_a_run_that_cannot_be_copied_is_read_but_not_resumed():
    def make():
        env = OneStep()
        env.lock = threading.Lock()
        return env

    result = td.train(AGENT, make, steps=4, evaluate_every=2)
    assert result.evaluation.returns.tolist() == [[1, 1]]
    with pytest.raises(ValueError, match="cannot be copied"):
        td.resume(result, steps=1)


def test_a_run_is_evaluated_on_the_problem_that_its_factory_dealt_it():
    def make():
        price = np.random.default_rng().random()
        return gym.wrappers.TransformReward(OneStep(), lambda reward: price)

    result = td.train(AGENT, make, steps=1, runs=3, evaluate_every=1)
    assert result.evaluation.returns == pytest.approx(result.returns)


class Gauge(gym.Env):
    """Shows 1,000 or 1,002, and pays for telling which."""

    observation_space, action_space = Box(-np.inf, np.inf, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.high = self.np_random.integers(2)
        return np.float32([1000 + 2 * self.high]), {}

    def step(self, action):
        return np.float32([1001]), float(action == self.high), True, False, {}


class Centered(gym.ObservationWrapper):
    total, count = 0.0, 0

    def observation(self, observation):
        self.total, self.count = self.total + observation.astype(float), self.count + 1
        return observation - self.total / self.count


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, Centered])
def test_a_policy_is_played_through_the_statistics_that_its_wrappers_learned(wrapper, tmp_path):
    env, agent = wrapper(Gauge()), td.QLearning(features=td.Bins([-2], [2], 2))
    monitoring = {"evaluate_every": 300, "snapshots": [300], "evaluation_episodes": 4}
    result = td.train(agent, env, steps=600, runs=2, seed=0, **monitoring)
    assert (result.evaluation.returns == 1).all()
    assert result[1].q == td.train(agent, env, steps=600, runs=2, seed=0)[1].q
    td.save([result, result[1].policy], tmp_path / "saved.npz")
    loaded, policy = td.load(tmp_path / "saved.npz")
    resumed = td.resume(result[0], steps=1)
    policies = [policy, loaded[0].policy, td.Greedy().on(result[0].snapshots[300])]
    for played in (*policies, lambda state: resumed.policy(state)):
        log = td.rollout(env, played, episodes=20, seed=0, record=True).transitions
        assert log.rewards.all()
        assert np.abs(log.states).min() > 0.5
        if wrapper is not Centered:
            assert len(set(log.states.flat)) == 2
    again = td.train(td.QLearning(init=result[0].q), env, steps=1, record=True)
    assert abs(again.transitions.states[0, 0]) > 0.5


def test_a_policy_learned_on_normalised_observations_is_not_played_on_raw_ones():
    env = gym.wrappers.NormalizeObservation(Gauge())
    policy = td.train(td.QLearning(features=td.Bins([-2], [2], 2)), env, steps=9).policy
    with pytest.raises(ValueError, match="learned through NormalizeObservation"):
        td.rollout(Gauge(), policy)


def test_a_results_learner_and_exploring_policy_carry_the_statistics_too():
    env = gym.wrappers.NormalizeObservation(Gauge())
    agent = td.QLearning(features=td.Bins([-2], [2], 2), bonus=td.bonus.Constant(0))
    result = td.train(agent, env, steps=600, seed=0)
    learner = pickle.loads(pickle.dumps(result.learner()))
    for policy in (learner.policy, learner.exploring_policy, result.exploring_policy):
        log = td.rollout(env, policy, episodes=20, seed=0, record=True).transitions
        assert log.rewards.all()
        assert len(set(log.states.flat)) == 2


class Annealed(gym.RewardWrapper):
    def __init__(self, extra):
        super().__init__(OneStep())
        self.extra = extra

    def reward(self, reward):
        self.extra /= 2
        return reward + self.extra


def test_a_wrapper_made_with_another_setting_keeps_it(tmp_path):
    result = td.resume(td.train(AGENT, Annealed(16), steps=1), steps=1)
    td.save(result.policy, tmp_path / "policy.npz")
    for policy in (result.policy, td.load(tmp_path / "policy.npz")):
        assert td.rollout(Annealed(16), policy).returns == [1 + 2]
        assert td.rollout(Annealed(0), policy).returns == [1]
    assert td.train(td.QLearning(init=result.q), Annealed(0), episodes=1).returns == [[1]]


def test_a_constructor_that_seeds_the_shared_generators_leaves_runs_their_own():
    class Seeded(OneStep):
        def __init__(self):
            np.random.seed(0)  # noqa: NPY002
            random.seed(0)

        def pay(self):
            return np.random.random() + random.random()  # noqa: NPY002

    first = returns(lambda: Seeded())
    assert len({*first.flat, *returns(lambda: Seeded(), seed=1).flat}) == 36
    assert np.array_equal(returns(lambda: Seeded(), runs=2), first[:2])


class Shelf:
    stock = calls = 0


def restock(rng):
    Shelf.stock = 5
    return 0


def sell(state, action, rng):
    Shelf.stock -= 1
    Shelf.calls += 1
    return 0, 1.0, Shelf.stock <= 0


class GlobalClock(OneStep):
    def reset(self, *, seed=None, options=None):
        global CLOCK
        CLOCK = 0
        return 0, {}

    def step(self, action):
        global CLOCK
        CLOCK += 1
        Shelf.calls += 1
        return 0, 1.0, CLOCK >= 5, False, {}


class Game:
    def __init__(self):
        self.rounds = 0

    def reset(self):
        self.moves = 0
        self.rounds += 1

    def move(self):
        self.moves += 1
        return self.moves


BOARD, GAME, STATUS, PAID = np.zeros(9), Game(), {"time": 0, "resets": 0}, []


class InPlace(OneStep):
    """Its clock is inside an object that all its copies reach."""

    queue = collections.deque()  # noqa: RUF012

    def __init__(self, clock):
        self.clock = clock

    def reset(self, *, seed=None, options=None):
        BOARD[:] = 0
        InPlace.queue.clear()
        STATUS["time"] = 0
        STATUS["resets"] += 1
        GAME.reset()
        PAID.clear()
        return 0, {}

    def step(self, action):
        BOARD[0] += 1
        InPlace.queue.append(action)
        STATUS["time"] += 1
        PAID.append(1.0)
        Shelf.calls += 1
        clocks = BOARD.sum(), len(InPlace.queue), STATUS["time"], GAME.move()
        return 0, 1.0, bool(clocks[self.clock] >= 5), False, {}


def test_logs_and_counters_beside_an_episodes_state_stay_the_users():
    STATUS["resets"] = GAME.rounds = 0
    td.train(AGENT, InPlace(0), steps=3, runs=2, seed=0)
    assert STATUS["resets"] == GAME.rounds >= 2
    assert PAID == [1.0] * 3


@pytest.mark.parametrize(
    "env", [simulator((restock, sell)), GlobalClock(), GlobalClock, *map(InPlace, range(4))]
)
def test_an_episodes_state_in_a_class_or_module_is_each_runs_own_but_a_counter_is_not(env):
    result = td.train(AGENT, env, steps=13, runs=3, evaluate_every=3, seed=0)
    Shelf.calls = 0
    td.resume(result, steps=1)
    assert Shelf.calls == 3
    lengths = td.resume(result, steps=17).lengths
    assert lengths[~np.isnan(lengths)].tolist() == [5] * 18


def test_code_may_read_an_object_whose_type_names_no_module():
    # Box2D has one, made by SWIG. A class takes its module from the globals that it is made in.
    handle = eval("type('Handle', (), {'reward': 2.0})()", {})
    assert not hasattr(type(handle), "__module__")
    env = td.Simulator(lambda rng: 0, lambda *_: (0, handle.reward, True), states=1, actions=1)
    assert td.train(AGENT, env, episodes=1, seed=0).returns.item() == 2
