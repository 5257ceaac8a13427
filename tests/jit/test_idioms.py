"""Code as people write it compiles, and gives what it gives in Python, draw for draw."""

import dataclasses
import enum
import functools
import math
import types
from typing import NamedTuple

import numpy as np
import pytest

import tdzero as td

RANDOM = td.QLearning(policy=td.EpsilonGreedy(1.0))
PRICES = [1, 2.5, 4]
NEIGHBOURS = [[1, 2], [0], [0, 1, 3], [2]]
MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
CONFIG = {"size": 3, "slip": 0.2, "odds": [0.2, 0.5, 0.3], "name": "shop", "log": object()}
WALLS = {(0, 1), (1, 1), (2, 3), (3, 0), (3, 3)}
GRID = ["S.#.", ".#.G", "...é", "#..."]
OUTCOMES = {0: {"stay": [(0.5, 1), (0.5, 2)]}, 1: {"stay": [(1.0, 3)], "go": [(1.0, 0)]}}
PAYOFFS = ((0, 0.5), (1.5, 0))
TABLE = np.arange(4.0)


@dataclasses.dataclass(frozen=True)
class Item:
    price: float
    sizes: tuple = (1, 2)
    tags: list = dataclasses.field(default_factory=lambda: [3, 4])

    @property
    def double(self):
        return 2 * self.price

    def cost(self, count):
        return self.price * count + self.tags[-1]

    def __call__(self, count):
        return self.price - count


ITEM, ITEMS = Item(2.0), [Item(1.0), Item(3.0, tags=[5])]


def installed(source):
    made = types.ModuleType("shop")
    made.__file__ = "/site-packages/shop.py"
    exec(compile(source, made.__file__, "exec"), vars(made))
    return made


SHOP = installed("import numpy as np\nFEES = np.arange(3.0)\ndef fee(i): return FEES[i]")


def priced(item, count, *, rates=(1, 2), extras=[0.25]):  # noqa: B006
    return item.price * count * rates[1] + extras[0]


@functools.cache
def cached(n):
    return n * n


PRICED = functools.partial(priced, ITEM, rates=(1, 3))


def single_draws(s, rng):
    total = rng.integers(5) + rng.integers(-2, s + 1) + rng.integers(1, 6, endpoint=True)
    total += rng.integers(3 * 2**30) % 7 + rng.integers(3 * 2**61) % 5 + rng.integers(1)
    total += rng.choice(4) + rng.choice([-1, 0, 1], p=[0.1, 0.8, 0.1]) + rng.choice(PRICES)
    total += rng.choice(3, p=CONFIG["odds"]) + rng.choice([s, 0.5], p=[1 - s / 4, s / 4])
    total += rng.choice(NEIGHBOURS[s]) + rng.choice(TABLE) + rng.choice(range(2, 9, 3))
    down, right = rng.choice([(0, 1), (1, 0), (2, 2)])
    return total + 3 * down + right + (rng.choice(["a", "b"]) == "a")


def several_draws(s, rng):
    total = rng.integers(9, size=2)[1] + rng.choice(PRICES, size=3, p=(0.5, 0.25, 0.25))[2]
    first, second = rng.choice(6, 2, replace=False)
    return total + 6 * first + second + rng.choice(10_001, size=300, replace=False)[s]


def constant_lists(s, rng):
    total = PRICES[s % 3] + PRICES[-1] + len(NEIGHBOURS[s]) + sum(NEIGHBOURS[s]) + max(PRICES)
    for place, other in enumerate(NEIGHBOURS[s]):
        total += place * other + (other in NEIGHBOURS[0]) + NEIGHBOURS[2].index(1)
    total += (NEIGHBOURS[0] if s % 2 else PRICES)[1] + (0, 0.5, 2, 3)[s] + PAYOFFS[s % 2][s // 2]
    return total + (GRID[s][3] == "é") + len(GRID[s]) + [[1, 2], [3, 4]][s % 2][1]


def constant_dicts(s, rng):
    total = CONFIG["size"] * CONFIG["slip"] + CONFIG.get("fee", 4) + (CONFIG["name"] == "shop")
    for name, (down, right) in MOVES.items():
        total += ((s + down, s + right) in WALLS) * len(name) + MOVES[name][0]
    for chance, reached in OUTCOMES[s % 2]["stay"]:
        total += chance * reached
    return total + ("go" in OUTCOMES[s % 2]) + {0: 5, 2: 7}.get(s, -1) + (s in {1, 3})


def objects_and_helpers(s, rng):
    total = ITEM.price + ITEM.double + ITEM.sizes[1] + ITEM.cost(s) + ITEM(s) + cached(s)
    total += ITEMS[s % 2].double + ITEMS[s % 2].tags[0] + priced(ITEMS[s // 2], s)
    return total + PRICED(s) + SHOP.fee(s % 3)


def numbers(s, rng):
    x = rng.random()
    total = np.clip(s, 1, 2) + np.clip(x, 0.2, 0.7) + np.clip(s - x, 0, None) + float(s > 1)
    total += (
        any((s > 2, x > 0.5))
        + all([s, 1])
        + math.comb(5, s)
        + math.prod((s, 2, 3))
        + math.dist((s, 0), (1.5, x))
    )
    total += math.isclose(s * 0.1 * 3, 0.3) + 1000 * round((0.15, 0.25, 0.35, 0.45)[s], 1)
    return total + (1, 2)[s > 1] + sum((s, x)) + ~(TABLE[s] > 1) + TABLE[: s + 1].max()


def lists_in_numpy(s, rng):
    total = np.argmax([s, 1.5, 2]) + np.sum((s, 2)) + np.dot(PRICES, TABLE[:3]) + np.mean(PRICES)
    total += np.array(TABLE)[s] + rng.permutation(PRICES)[0] + NEIGHBOURS[s].count(0)
    return total + np.array(PAYOFFS)[s % 2, 0] + np.searchsorted(PRICES, s)


def generator_expressions(s, rng):
    total = sum(price * s for price in PRICES) + sum(rng.random() < 0.5 for _ in range(s))
    total += any(rng.random() < 0.3 for _ in range(4)) + all(n < s for n in NEIGHBOURS[s])
    return (
        total + max(n * s for n in range(3) if n != s) + sum(i * j for i in (1, 2) for j in TABLE)
    )


def nested_generators(s, rng):
    board, mark = (s, 1, rng.integers(2), 1), s % 2
    total = any(all(board[i] == mark for i in line) for line in NEIGHBOURS) + board.count(1)
    total += sum(sum(i * j + s for j in range(i)) for i in range(4) if any(k > i for k in board))
    return total + max(sum(rng.random() * i for _ in range(s)) for i in (1, 2)) + (s, 0.5).count(2)


def same_both_ways(reset, step, **keywords):
    """The transitions of random play."""
    made = (td.Simulator(reset, step, **keywords, compile=flag) for flag in (False, True))
    plain, compiled = (td.train(RANDOM, env, steps=120, seed=1, record=True) for env in made)
    plain, compiled = plain.transitions.to_pandas(), compiled.transitions.to_pandas()
    assert compiled.reward.tolist() == pytest.approx(plain.reward.tolist(), rel=1e-12)
    assert compiled.next_state.tolist() == plain.next_state.tolist()
    assert compiled.action.tolist() == plain.action.tolist()
    return plain


@pytest.mark.parametrize(
    "idioms",
    [
        single_draws,
        several_draws,
        constant_lists,
        constant_dicts,
        objects_and_helpers,
        numbers,
        lists_in_numpy,
        generator_expressions,
        nested_generators,
    ],
)
def test_idioms_give_the_plain_functions_rewards(idioms):
    def step(state, action, rng):
        return (state + 1) % 4, idioms(state, rng), False

    assert same_both_ways(lambda rng: 0, step, states=4, actions=1).reward.nunique() > 2


class Place(NamedTuple):
    row: int
    column: int


class Turn(enum.Enum):
    LEFT = -1
    RIGHT = 1


@dataclasses.dataclass
class Corridor:
    length: int
    turns: dict

    def step(self, state, action, rng, *, cost=1.0):
        column = int(np.clip(state.column + action.value, 0, self.length - 1))
        return state._replace(column=column, row=1 - state.row), -cost, column == 2

    def allowed(self, state):
        return self.turns[state.row]


def test_methods_partials_named_tuples_and_enums_make_a_simulator():
    corridor = Corridor(3, {0: list(Turn), 1: [Turn.RIGHT]})
    log = same_both_ways(
        lambda rng: Place(0, 0),
        functools.partial(corridor.step, cost=2.0),
        states=[Place(row, column) for row in range(2) for column in range(3)],
        actions=list(Turn),
        allowed=corridor.allowed,
    )
    assert set(log.reward) == {-2}


def test_a_board_that_is_not_listed_is_changed_as_a_list():
    def step(state, action, rng):
        board, word, score = list(state[0]), state[1], state[2]
        board[action] = 1
        reached = tuple(board), word + ("é" if action else "a"), score + 0.5 * action
        return reached, score, all(cell == 1 for cell in board)

    def allowed(state):
        return [cell for cell in range(3) if state[0][cell] == 0]

    log = same_both_ways(lambda rng: ((0, 0, 0), "", 0), step, actions=3, allowed=allowed)
    assert ((1, 1, 1), "éaé", 1.5) in log.next_state.tolist()


def test_a_negative_state_that_is_not_listed_keeps_its_label():
    log = same_both_ways(lambda rng: 0, lambda s, a, rng: (s - a, a, s < -3), actions=2)
    assert set(log.next_state) == set(range(-5, 1))


def late(state, action, rng):
    """Goes wrong at state 3001, in the way that the action names."""
    n = int(state == 3001)
    if n == 0:
        fee = 1.0
    if action == 0:
        reward = SHOP.fee(3 * n)
    elif action == 1:
        reward = PRICES[-3 - n]
    elif action == 2:
        reward = OUTCOMES[2 * n]["stay"][0][0]
    elif action == 3:
        reward = min(1.0, math.sqrt(-n))
    elif action == 4:
        reward = int(math.inf if n else 0.0)
    elif action == 5:
        reward = rng.choice(2, p=(0.5, 0.5 + n))
    else:
        reward = fee
    return state + 1, reward, False


def test_what_python_raises_on_a_rare_branch_is_raised():
    env = td.Simulator(lambda rng: 0, late, states=4000, actions=7, compile=True)
    raised = IndexError, IndexError, KeyError, ValueError, OverflowError, ValueError, NameError
    for action, kind in enumerate(raised):
        agent = td.QLearning(0, policy=td.Greedy(), init=np.tile(np.eye(7)[action], (4000, 1)))
        with pytest.raises(kind) as caught:
            td.train(agent, env, steps=3500)
        assert "at step 3,001" in caught.value.__notes__[0]


def changing(s, rng):
    PRICES[0] = s


def appending(s, rng):
    NEIGHBOURS[s].append(1)


def counting(s, rng):
    ITEM.price = 1.0


def writing(s, rng):
    TABLE[s] += 1


@pytest.mark.parametrize(
    ("idiom", "rewrite"),
    [
        (lambda s, rng: ~(s > 2) if s == 3 else 0, "Write `not x`"),
        (lambda s, rng: (TABLE[s] > 0) + (TABLE[s] > 1), r"Write int\(a\) \+ int\(b\)"),
        (lambda s, rng: rng.multinomial(3, TABLE)[0], "rng.binomial"),
        (lambda s, rng: rng.randint(3), "write rng.integers"),
        (lambda s, rng: rng.integers(s / 2), r"Wrap each in int\("),
        (lambda s, rng: Item(s).price, "typing.NamedTuple"),
        (lambda s, rng: max(PRICES, key=abs), "np.argmax"),
        (lambda s, rng: len((0, 1) if s else (0,)), "one type on every branch"),
        (lambda s, rng: CONFIG[("size", "name")[s]], "Make them alike"),
        (lambda s, rng: sum(PRICES[:s]), "Slice an array"),
        (changing, "Keep what changes in the state"),
        (appending, "Keep what changes in the state"),
        (counting, "Keep what changes in the state"),
        (writing, "Keep what changes in the state"),
    ],
)
def test_what_cannot_compile_gets_its_line_and_its_rewrite(idiom, rewrite):
    def step(state, action, rng):
        return state, idiom(state, rng), False

    with pytest.raises(TypeError, match=rewrite) as caught:
        td.Simulator(lambda rng: 0, step, states=4, actions=1, compile=True)
    line = idiom.__code__.co_firstlineno + (idiom.__name__ != "<lambda>")
    assert f'test_idioms.py", line {line}\n' in str(caught.value)


def test_lists_and_tuples_are_joined_like_arrays():
    def joined(s):
        first = np.concatenate(([1.0], s, PRICES, (s[0], 2)))
        return np.hstack([first, np.hstack((1, s[1], [s[2]])), np.concatenate([s, [1]], axis=0)])

    plain, compiled = (
        td.train(
            td.Sarsa(features=td.CustomFeatures(joined, 18, compile=compile)),
            "CartPole-v1",
            steps=100,
            seed=0,
        )
        for compile in (False, True)
    )
    np.testing.assert_array_equal(plain.values, compiled.values)


def test_a_function_of_scipy_is_named_as_the_cause():
    from scipy import special

    for function in (lambda values: special.softmax(values), special.softmax):
        with pytest.raises(TypeError, match=r"(?s)calls into scipy.*with NumPy") as caught:
            td.CustomPolicy(function, compile=True)
        assert "f-string" not in str(caught.value)
