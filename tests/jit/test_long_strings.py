"""How long a compiled state's string may be."""

import pytest

import tdzero as td


@pytest.mark.parametrize(("first", "longest"), [("a", 48), ("a" * 60, 60)])
def test_a_string_grows_to_its_limit_and_no_further(first, longest):
    def step(state, action, rng):
        return state + "é", 1.0, False

    env = td.Simulator(lambda rng: first, step, actions=1, compile=True)
    room = longest - len(first)
    if room:
        assert max(map(len, td.train(td.QLearning(), env, steps=room).q.states)) == longest
    with pytest.raises(ValueError, match=f"{longest} characters"):
        td.train(td.QLearning(), env, steps=room + 1)
