"""A solve that is stopped leaves its values, with a bound that holds."""

import numpy as np
import pytest
from scipy import sparse

import tdzero as td
from tdzero._base.progress import Progress

SLOW = {"method": "value_iteration", "max_iterations": 10**9}
LEAK = 1e-7
RNG = np.random.default_rng(0)
RING = td.MDP(sparse.csr_array(np.roll(np.eye(400), 1, 1)), RNG.random(400))
SHOCKS = td.MDP.from_shocks(RNG.random((9, 2, 9)), np.eye(2)[::-1])
DENSE = td.MDP(RNG.dirichlet(np.ones(100), (100, 4)), RNG.random((100, 4)))


def leaking(state, action):
    """Waiting is best but slow. The two rooms are one for free, and the pit is a dead end."""
    if state == "pit":
        yield 1.0, "pit", -1.0, False
    elif action == "wait" or state == "hall":
        onward, end = ("left", "out") if state == "hall" else ("hall", "goal")
        yield 1 - LEAK, onward, LEAK, False
        yield LEAK, end, LEAK, True
    else:
        other = {"left": "right", "right": "left"}[state]
        yield 1.0, {"fall": "pit", "quit": "out", "cross": other}[action], 0.0, action == "quit"


ROOMS = td.MDP.explore("left", ["fall", "quit", "cross", "wait"], leaking)


@pytest.fixture
def stopped(monkeypatch):
    def press(_, done):
        if done:
            raise KeyboardInterrupt

    def stopped(call, *arguments, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(Progress, "__call__", press)
            with pytest.raises(KeyboardInterrupt) as caught:
                call(*arguments, **keywords)
        return caught.value.result

    return stopped


@pytest.mark.parametrize(
    ("mdp", "keywords"),
    [(RING, {}), (RING, {"minimize": True, "threads": 2}), (RING, {"tau": 1.0}), (SHOCKS, {})],
)
def test_discounted_values_come_with_their_bound(stopped, mdp, keywords):
    last = stopped(td.solve, mdp, 1 - LEAK, **SLOW, **keywords)
    exact = td.solve(mdp, 1 - LEAK, init=last.v, **keywords)
    assert abs(last.v - exact.v).max() <= last.bound + exact.bound < np.inf
    assert last.iterations > 1
    assert last.v.min() > 0


def test_a_gain_comes_with_its_bound(stopped):
    last = stopped(td.solve, RING, average=True, **SLOW)
    assert abs(last.gain - RING.expected_rewards.mean()) <= last.bound < 0.1


@pytest.mark.parametrize(("goal", "bound"), [({"gamma": 1}, np.inf), ({"reach": "goal"}, 1)])
def test_undiscounted_values_are_those_of_the_users_states(stopped, goal, bound):
    last = stopped(td.solve, ROOMS, history=True, **SLOW, **goal)
    assert last.bound == bound
    assert last.value("left") == last.value("right") > 0
    assert last.value("pit") == (-np.inf if "gamma" in goal else 0)
    assert "wait" in (last.policy("left"), last.policy("right"))
    assert len(last.history.v) > 1


@pytest.mark.parametrize("goal", [{"minimize": True}, {"reach": 0}])
def test_a_horizon_keeps_the_last_steps(stopped, goal):
    last = stopped(td.solve, DENSE, horizon=10**5, **goal)
    assert 0 < last.horizon < 10**5
    exact = td.solve(DENSE, horizon=last.horizon, **goal)
    assert (last.v.tolist(), last.bound) == (exact.v.tolist(), exact.bound)
    assert np.array_equal(last.policy.indices, exact.policy.indices)


def test_constraints_leave_no_values(stopped):
    budget = [(RING.expected_rewards**2, 1 / LEAK)]
    assert stopped(td.solve, RING, 1 - LEAK, constraints=budget, **SLOW) is None
