"""Tables that grow give the bits of a table that listed the same states in advance."""

import collections
import dataclasses
import enum
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tdzero as td
from tdzero._base import growing
from tdzero.agents import prediction_setup

MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))
SIDE = 7


def reset(rng):
    return (0, int(rng.integers(0, 2)))


def step(cell, action, rng):
    down, right = MOVES[action] if rng.random() < 0.8 else MOVES[rng.integers(0, 4)]
    row, column = min(max(cell[0] + down, 0), SIDE - 1), min(max(cell[1] + right, 0), SIDE - 1)
    ends = row == SIDE - 1 and column >= 4
    return (row, column), 1.0 if ends else -0.01 * rng.random(), ends


def allowed(cell):
    return [0, 1, 2] if (cell[0] + cell[1]) % 3 == 0 else [0, 1, 2, 3]


def grid(**keywords):
    return td.Simulator(reset, step, actions=4, time_limit=60, **keywords)


def with_memory(q, step):
    step.memory[0][step.state, step.action] += 1
    target = step.reward + (0.0 if step.terminated else step.gamma * q[step.next_state].max())
    rate = 1 / step.memory[0][step.state, step.action]
    q[step.state, step.action] += rate * (target - q[step.state, step.action])


CONTROLS = [
    td.QLearning(init=0.5),
    td.QLearning(td.VisitDecay(), policy=td.UCB()),
    td.QLearning(bonus=td.bonus.Count(0.1)),
    td.Sarsa(bonus=td.bonus.Count(on="pairs") + td.bonus.Constant()),
    td.ExpectedSarsa(policy=td.Softmax(0.1), init=1.0),
    td.DoubleQLearning(td.VisitDecay(), init=0.5),
    td.DifferentialSarsa(),
    td.NStepSarsa(init=0.5),
    td.SarsaLambda(init=0.5),
    td.WatkinsQ(init=0.5),
    td.TrueOnlineSarsa(init=0.5),
    td.MonteCarlo(init=0.5),
    td.DynaQ(init=0.5, kappa=0.001),
    td.DynaQ(planning_steps=3),
    td.PrioritizedSweeping(init=0.5),
    td.RMax(r_max=1.0),
    td.Reinforce(init=0.5),
    td.ActorCritic(init=0.5),
    td.Rule(with_memory, memory=1, init=0.5),
]
PREDICTIONS = [
    td.TD(init=0.5),
    td.TD(learn="q", init=0.5),
    td.NStepTD(init=0.5),
    td.TDLambda(init=0.5),
    td.TrueOnlineTD(init=0.5),
    td.TDC(init=0.5),
    td.MonteCarloPrediction(init=0.5),
]


def learned(result):
    return result.v if getattr(result.agent, "learn", "q") == "v" else result.q


@pytest.mark.parametrize("masks", [None, allowed], ids=["free", "masked"])
@pytest.mark.parametrize("agent", CONTROLS + PREDICTIONS, ids=repr)
def test_it_learns_what_a_listed_table_does(agent, masks):
    early = td.train(agent, grid(allowed=masks), steps=25, seed=3)
    grown = td.resume(pickle.loads(pickle.dumps(early)), steps=575)
    states = list(learned(grown).states)
    assert len(learned(early).states) < 32 < len(states)
    listed = td.train(agent, grid(allowed=masks, states=states), steps=600, seed=3)
    assert np.array_equal(learned(grown).values, learned(listed).values)
    assert np.array_equal(grown.reward_rate, listed.reward_rate)
    if agent.bonus is not None:
        assert np.array_equal(grown.exploring_policy.q.values, listed.exploring_policy.q.values)
        assert np.array_equal(grown.visits, listed.visits)
    if isinstance(agent, td.ActorCritic | td.Reinforce):
        assert np.array_equal(grown.v.values, listed.v.values)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("agent", [td.LSTD(init=0.5), td.LSTD(lam=0.8, learn="q")], ids=repr)
def test_least_squares_solves_what_a_listed_table_does(agent, compile):
    early = td.train(agent, grid(compile=compile), steps=25, seed=3)
    grown = learned(td.resume(pickle.loads(pickle.dumps(early)), steps=575))
    assert len(learned(early).states) < 32 < len(grown.states)
    listed = td.train(agent, grid(states=list(grown.states)), steps=600, seed=3)
    np.testing.assert_allclose(grown.values, learned(listed).values, atol=1e-10)


def test_least_squares_stops_growing_at_its_limit(monkeypatch):
    monkeypatch.setattr(prediction_setup, "MAX_LEAST_SQUARES_WEIGHTS", 22)
    with pytest.raises(ValueError, match=r"at most 22 weights, .* grown to 5 states") as caught:
        td.train(td.LSTD(learn="q"), grid(), steps=600, seed=3)
    assert caught.value.result.q.values.shape == (5, 4)


@pytest.mark.parametrize("agent", [td.DynaQ(), td.PrioritizedSweeping()], ids=repr)
def test_a_model_keeps_masks_that_vary_while_it_grows(agent):
    def values(**states):
        learner, rng = td.Learner(agent, actions=4, seed=0, **states), np.random.default_rng(0)
        cell, mask = (0, 0), [0, 1]
        for _ in range(400):
            action = learner.act(cell, mask)
            reached, reward, ends = step(cell, action, rng)
            mask = sorted({1, int(rng.integers(4)), 2})
            learner.observe(cell, action, reward, reached, ends, next_allowed=mask)
            cell = (0, 0) if ends else reached
        return learner.q

    grown = values()
    assert np.array_equal(grown.values, values(states=list(grown.states)).values)


def test_a_learner_matches_a_defaultdict():
    learner = td.Learner(td.QLearning(0.5, gamma=0.9, init=0.25), actions=["hit", "stick"], seed=0)
    table = collections.defaultdict(lambda: {"hit": 0.25, "stick": 0.25})
    states = ["start", 3, (1, "a"), frozenset({1, 2}), None, 2.5, b"x", Suit.HEARTS, Card(7)]
    rng, state = np.random.default_rng(0), "start"
    for _ in range(300):
        action, reward, reached = learner.act(state), rng.random(), states[rng.integers(9)]
        learner.observe(state, action, reward, reached)
        target = reward + 0.9 * max(table[reached].values())
        table[state][action] += 0.5 * (target - table[state][action])
        state = reached
    for copy in (learner, pickle.loads(pickle.dumps(learner))):
        assert set(copy.q.states) == set(states)
        for state in [*states, "never seen"]:
            assert copy.q(state).tolist() == pytest.approx(list(table[state].values()))


class Suit(enum.Enum):
    HEARTS = 1


@dataclasses.dataclass(frozen=True)
class Card:
    rank: int


def test_arrays_and_dicts_are_states_by_their_contents(tmp_path):
    learner = td.Learner(td.QLearning(1.0), actions=2)
    seen = {"board": np.eye(2, dtype=np.uint8), "turn": np.int64(1)}
    learner.observe(seen, 1, 5.0, None, True)
    seen["board"][0, 0] = 0
    td.save(learner, tmp_path / "learner.npz")
    for copy in (learner, td.load(tmp_path / "learner.npz")):
        assert list(copy.q.states) == [{"board": ((1, 0), (0, 1)), "turn": 1}]
        assert copy.q({"turn": 1, "board": [[1, 0], [0, 1]]}, 1) == 5.0
        assert copy.q(seen, 1) == 0.0


def test_asking_or_a_bad_call_adds_no_state():
    learner = td.Learner(td.QLearning(), actions=2)
    learner.act("a")
    assert learner.probabilities("b").tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match="unknown action"):
        learner.observe("c", 0, 1.0, "d", next_action=7)
    with pytest.raises(ValueError, match="NaN"):
        learner.observe("e", 0, 1.0, (1, float("nan")))
    with pytest.raises(TypeError, match="must be hashable"):
        learner.act(bytearray(1))
    learner.act("f")
    assert list(learner.q.states) == ["a", "f"]


@pytest.mark.parametrize("compile", [False, True])
def test_a_run_is_the_same_among_others_and_after_a_file(compile, tmp_path):
    env, agent = grid(compile=compile), td.QLearning(bonus=td.bonus.Count())
    alone = td.train(agent, grid(), steps=400, runs=2, seed=1, record=True)[1]
    td.save(td.train(agent, env, steps=100, runs=3, seed=1, record=True), tmp_path / "runs.npz")
    assert td.load(tmp_path / "runs.npz")[1].q.states[0] == alone.q.states[0]
    with ThreadPoolExecutor(2) as pool:
        resumed = td.resume(td.load(tmp_path / "runs.npz", env=env), steps=300, executor=pool)
    assert resumed[1].q == alone.q
    assert resumed[1].transitions.to_pandas().equals(alone.transitions.to_pandas())
    assert np.array_equal(resumed[1].transitions.states, alone.transitions.states)
    for run, visits, values in zip(resumed, resumed.visits, resumed.values, strict=True):
        counts = collections.Counter(run.transitions.to_pandas().state)
        assert visits.tolist() == [counts[state] for state in resumed.states]
        assert values.tolist() == [run.q(state).tolist() for state in resumed.states]


@pytest.mark.parametrize("compile", [False, True])
def test_policies_and_rollouts_speak_in_the_users_states(compile):
    env = grid(compile=compile, allowed=allowed)
    result = td.train(td.QLearning(), env, steps=5000, seed=0, evaluate_every=2500, snapshots=[5])
    assert result.evaluation.returns[0, -1] > 0.5
    assert len(result.snapshots[5].states) <= 6
    assert result.policy((99, 0)) in allowed((99, 0))
    quick, asked = (
        td.rollout(env, policy, episodes=5, seed=0, record=True)
        for policy in (result.policy, lambda cell: result.policy(cell))
    )
    steps = quick.transitions.to_pandas()
    assert steps.equals(asked.transitions.to_pandas())
    assert steps.action.tolist() == [result.policy(cell) for cell in steps.state]
    by_dict = {cell: result.policy(cell) for cell in np.ndindex(SIDE, SIDE)}
    assert np.array_equal(td.rollout(env, by_dict, episodes=5, seed=0).returns, quick.returns)

    learner = result.learner()
    learner.observe((50, 50), 1, 2.0, None, True)
    assert np.array_equal(learner.q.values[:-1], result.q.values)
    assert pickle.loads(pickle.dumps(learner)).q((50, 50), 1) == pytest.approx(0.2)
    warm = td.train(td.QLearning(0.0, init=result.q), env, steps=50, seed=5)
    assert np.array_equal(warm.q.values[: len(result.q.states)], result.q.values)


@pytest.mark.parametrize("compile", [False, True])
def test_prediction_follows_a_function_of_each_runs_states(compile):
    def start(rng):
        return 10 * int(rng.integers(1, 6))

    def count_down(n, action, rng):
        return n - 10, float(action), n == 10

    env = td.Simulator(start, count_down, actions=3, compile=compile)
    agent = td.TD(1.0, gamma=1, policy=lambda n: n // 10 % 3)
    for run in td.train(agent, env, episodes=60, runs=3, seed=0):
        assert [run.v(n) for n in (10, 20, 30, 40, 50)] == [1, 3, 3, 4, 6]


@pytest.mark.parametrize("compile", [False, True])
def test_growth_stops_at_the_limit_and_keeps_the_work(compile, monkeypatch):
    monkeypatch.setattr(growing, "MAX_STATES", 100)
    env = td.Simulator(
        lambda rng: 0, lambda n, a, rng: (n + 1, 1.0, False), actions=1, compile=compile
    )
    with pytest.raises(ValueError, match="limit of 100 states") as raised:
        td.train(td.QLearning(1.0), env, steps=1000)
    q = raised.value.result.q
    assert list(q.states) == list(range(100))
    assert q.values[:, 0].tolist() == [1.0] * 99 + [0.0]


def test_a_full_learner_goes_on_with_the_states_that_it_has(monkeypatch):
    monkeypatch.setattr(growing, "MAX_STATES", 3)
    learner = td.Learner(td.QLearning(1.0), actions=1)
    learner.observe("a", 0, 1.0, "b")
    with pytest.raises(ValueError, match="limit of 3 states"):
        learner.observe("c", 0, 1.0, "d")
    learner.observe("b", 0, 2.0, "e")
    assert learner.q.to_pandas()[0].to_dict() == {"a": 1.0, "b": 2.0, "e": 0.0}


def test_a_replayed_learner_takes_new_states():
    log = {"state": ["a", "b"], "action": [0, 1], "reward": [1.0, 2.0]}
    learner = td.replay(td.QLearning(1.0), log).learner()
    learner.observe("c", 0, 3.0, None, True)
    assert pickle.loads(pickle.dumps(learner)).q.values.tolist() == [[1, 0], [0, 2], [3, 0]]
    with pytest.raises(ValueError, match="unknown state 'c'"):
        td.replay(td.QLearning(), log, states=["a", "b"]).learner().act("c")


def test_a_record_replays_to_the_same_values():
    result = td.train(td.QLearning(), grid(), steps=300, seed=0, record=True)
    for log in (result.transitions, result.transitions.to_pandas()):
        q = td.replay(td.QLearning(), log).q
        assert all(np.array_equal(q(state), result.q(state)) for state in result.states)


def test_a_log_may_have_dicts_and_arrays_as_states():
    first, second = ({"board": np.eye(2) * n, "turn": "x"} for n in (1, 2))
    log = {"state": [first, second, dict(first)], "action": [0, 0, 0], "reward": [4, 2, 4]}
    q = td.replay(td.QLearning(0.5), log).q
    assert (q(first, 0), q(second, 0)) == (3, 1)


def test_visits_are_drawn_on_the_cells_that_were_seen():
    result = td.train(td.QLearning(), grid(), steps=200, runs=2, seed=0, record=True)
    assert np.nansum(result.plot_visits().images[-1].get_array()) == 200


def test_correcting_a_new_state_adds_it():
    q = td.Learner(td.QLearning(init=1.0), actions=2).q
    assert q.correct("new", 1, 3.0, alpha=0.5) == 2.0
    assert (list(q.states), q.values.tolist()) == (["new"], [[1.0, 2.0]])


@pytest.mark.parametrize("compile", [False, True])
def test_a_sweep_measures_each_runs_own_table(compile):
    metrics = {"start": lambda result: result.q((0, 0)).max()}
    agents = [td.QLearning(0.5), td.QLearning(0.5, features=td.Bins([0, 0], [7, 7], 7))]
    swept = td.sweep(agents, grid(compile=compile), steps=500, runs=2, seed=0, metrics=metrics)
    wanted = [run.q((0, 0)).max() for run in td.train(agents[0], grid(), steps=500, runs=2, seed=0)]
    assert swept.to_pandas()["start"].tolist() == wanted * 2


class Node:
    pass


@pytest.mark.parametrize(
    ("agent", "first", "message"),
    [
        (td.QLearning(), lambda rng: [0, 0], "must be hashable"),
        (td.QLearning(), lambda rng: (Node(), 1), "a Node equals only itself"),
        (td.QLearning(init=np.zeros((2, 1))), reset, "init is"),
        (td.QLearning(bonus=td.bonus.Empowerment()), reset, "needs them all in advance"),
        (td.DQN(), lambda rng: "text", "give a state= that returns a point"),
    ],
)
def test_what_cannot_grow_says_why(agent, first, message):
    env = td.Simulator(first, lambda state, action, rng: (state, 0.0, True), actions=1)
    with pytest.raises((TypeError, ValueError), match=message):
        td.train(agent, env, steps=1)
