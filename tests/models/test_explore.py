import itertools
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdzero.envs import RandomWalk
from tdzero.models import MDP


def always(*outcomes):
    return lambda state, action: outcomes


def values(mdp, gamma, combine):
    """State values by plain sweeps, where `combine` turns a state's action values into one."""
    v = dict.fromkeys(mdp.states, 0.0)
    for _ in range(500):
        for state, allowed in zip(mdp.states, mdp.allowed, strict=True):
            offered = [mdp.outcomes(state, a) for a in itertools.compress(mdp.actions, allowed)]
            q = [sum(p * (r + gamma * v[s] * (not end)) for p, s, r, end in x) for x in offered]
            v[state] = combine(q or [0.0])
    return list(v.values())


@given(
    st.lists(
        st.tuples(
            st.integers(1, 9), st.integers(0, 2), st.sampled_from([0.0, -0.0, 1]), st.booleans()
        ),
        min_size=1,
        max_size=12,
    )
)
def test_outcomes_merge_only_when_next_state_reward_and_ending_match(weighted):
    total = sum(outcome[0] for outcome in weighted)
    outcomes = [(weight / total, *rest) for weight, *rest in weighted]
    expected = Counter()
    for probability, *rest in outcomes:
        expected[tuple(rest)] += probability
    mdp = MDP.explore(0, 1, always(*outcomes))
    found = mdp.outcomes(0, 0)
    assert len(found) == len(expected)
    assert {outcome[1:]: outcome[0] for outcome in found} == pytest.approx(dict(expected))
    assert pickle.loads(pickle.dumps(mdp)).outcomes(0, 0) == found


def test_ending_belongs_to_the_transition():
    table = {
        "a": [(0.5, "b", 0, True), (0.5, "c", 0, False), (0.0, "never", 0, False)],
        "c": [(1, "b", 0, False)],
        "b": [(1, None, 1, True)],
    }
    mdp = MDP.explore("a", ["go"], lambda state, _: table[state])
    assert mdp.states == ["a", "b", "c", None]
    assert mdp.terminal.tolist() == [False, False, False, True]
    assert mdp.outcomes("a", "go") == [(0.5, "c", 0, False), (0.5, "b", 0, True)]
    assert mdp.outcomes("c", "go") == [(1, "b", 0, False)]


def test_actions_by_state_and_states_without_any():
    def bet(capital, stake):
        yield 0.4, capital + stake, float(capital + stake == 4), False
        yield 0.6, capital - stake, 0, False

    gambler = MDP.explore(2, lambda s: range(min(s, 4 - s), 0, -1), bet, states=5)
    assert gambler.actions == [1, 2]
    assert gambler.allowed.sum(axis=1).tolist() == [0, 1, 2, 1, 0]
    assert gambler.outcomes(2, 2) == [(0.6, 0, 0, True), (0.4, 4, 1, True)]
    assert values(gambler, 1, max) == pytest.approx([0, 0.16, 0.4, 0.64, 0])


def test_listed_states_are_explored_even_if_unreachable():
    mdp = MDP.explore("b", 1, lambda s, _: [(1, s, s == "a", False)], states=["a", "b"])
    assert mdp.outcomes("a", 0) == [(1, "a", 1, False)]
    assert mdp.start.tolist() == [0, 1]


def test_numpy_values_and_lists_become_plain_labels():
    outcomes = always((np.float32(1), np.array([0, 1]), np.int64(2), np.False_))
    mdp = MDP.explore({(0, 0): 0.25, (0, 1): 0.75}, 1, outcomes, time_limit=3)
    assert repr(mdp.states) == "[(0, 0), (0, 1)]"
    assert (mdp.start.tolist(), mdp.time_limit) == ([0.25, 0.75], 3)
    assert mdp.outcomes([0, 0], 0) == [(1, (0, 1), 2, False)]


def test_an_error_in_the_users_function_says_where():
    with pytest.raises(ZeroDivisionError) as caught:
        MDP.explore(1, ["down"], lambda s, _: [(1, s - 1, 1 / s, False)])
    assert caught.value.__notes__ == ["while exploring state 0, action 'down'"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"outcomes": always((0.5, "a", 0, False))}, ValueError, "'a', action 'x' sum to 0.5"),
        ({"outcomes": always()}, ValueError, "'a', action 'x' has no outcome"),
        ({"outcomes": always((1, "a", np.nan, False))}, ValueError, "reward of state 'a'"),
        ({"outcomes": always((np.nan, "a", 0, False))}, ValueError, "probability NaN"),
        ({"outcomes": always((1, "a", 0))}, TypeError, "must yield tuples"),
        ({"outcomes": always(1, "a", 0, False)}, TypeError, "must yield tuples"),
        ({"outcomes": always(("a", 1, 0, False))}, TypeError, "must yield tuples"),
        ({"outcomes": always((1, "a", False, -2))}, TypeError, "must yield tuples"),
        ({"outcomes": always((1, {}, 0, False))}, TypeError, "hashable"),
        ({"outcomes": lambda s, a: None}, TypeError, "must yield"),
        ({"outcomes": []}, TypeError, "outcomes must be a function"),
        ({"outcomes": lambda s, a: [(1, s + a, 0, False)], "max_states": 9}, ValueError, "=9 st"),
        ({"actions": lambda s: "xy"}, TypeError, "list of actions"),
        ({"actions": lambda s: ["x", "x"]}, ValueError, "'x' twice"),
        ({"actions": lambda s: []}, ValueError, "start has no actions"),
        ({"actions": 10**9}, ValueError, "at most"),
        ({"states": ["b"]}, ValueError, "unknown state 'a'"),
        ({"start": {}}, ValueError, "start is empty"),
        ({"start": {"a": 0.5}}, ValueError, "start sum to 0.5"),
    ],
)
def test_bad_input(arguments, error, message):
    good = {"start": "a", "actions": ["x"], "outcomes": always((1, "a", 0, False))}
    with pytest.raises(error, match=message):
        MDP.explore(**{**good, **arguments})


def test_labels_that_grow_for_ever_are_refused(monkeypatch):
    monkeypatch.setattr("tdzero.models._explore._LABEL_BYTES", 1)
    with pytest.raises(ValueError, match="keep them from growing"):
        MDP.explore("", ["x"], lambda state, action: [(1, state + action, 0, False)])


def test_random_walk():
    walk = pickle.loads(pickle.dumps(RandomWalk()))
    assert isinstance(walk, RandomWalk)
    assert (walk.states, walk.actions) == (["left_goal", *"ABCDE", "right_goal"], ["left", "right"])
    assert walk.start.tolist() == [0, 0, 0, 1, 0, 0, 0]
    assert values(walk, 1, np.mean)[1:-1] == pytest.approx(np.arange(1, 6) / 6)
    assert values(walk, 0.95, max)[1:-1] == pytest.approx(0.95 ** np.arange(4, -1, -1))


def test_longer_random_walks():
    walk = RandomWalk(19, left_reward=-1)
    assert walk.outcomes("A", "left") == [(1, "left_goal", -1, True)]
    assert walk.states[walk.start.argmax()] == "J"
    assert RandomWalk(27).outcomes(27, "right") == [(1, "right_goal", 1, True)]


def test_a_random_walk_loads_nothing_heavy():
    script = (
        "import sys; from tdzero.envs import RandomWalk; RandomWalk();"
        "print(*{'scipy', 'tqdm', 'gymnasium', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
