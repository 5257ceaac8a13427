"""Cassandra's `.pomdp` format."""

import re

import numpy as np
import pytest

import tdzero as td

TIGER = """\
# A tiger waits behind one door.
discount: 0.95
values: reward
states: left right
actions: listen open_left open_right
observations: hear_left hear_right
start: uniform
T: * uniform
T: listen
identity
O: * uniform
O: listen
0.85 0.15
0.15 0.85
R: * : * : * : * 10
R: listen : * : * : * -1
R: open_left : left : * : * -100
R: open_right : right : * : * -100
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "model.pomdp").write_bytes(text if isinstance(text, bytes) else text.encode())
        return td.POMDP.read(tmp_path / "model.pomdp")

    return read


@pytest.mark.parametrize(
    "text",
    [
        TIGER,
        "\ufeff" + TIGER.replace("\n", "\r\n\r\n"),
        TIGER.replace("door", "porte dérobée").encode("latin-1"),
        TIGER.replace(" : ", ":").replace(": ", ":"),
        TIGER.replace(":", "\t:\n").replace("reward", "rewards # what else?"),
        TIGER.partition("\n")[2].replace("\n", " "),
        TIGER.replace("* -1", "* : -1").replace("* 10", "*+1e1"),
        TIGER.replace("-100", "- 100.").replace("0.15", ".15"),
        TIGER.replace("open_left : left", "1 : 0"),
        TIGER.replace("reward", "cost").replace(" 10", " ~10").replace(" -", " ").replace("~", "-"),
    ],
    ids=range(10),
)
def test_the_ways_to_write_one_model(read, text):
    pomdp, expected = read(text), td.envs.Tiger().pomdp
    for name in ("P", "R", "seen", "start"):
        assert getattr(pomdp, name) == pytest.approx(getattr(expected, name))
    assert (pomdp.states, pomdp.actions) == (expected.states, expected.actions)
    assert (pomdp.observations, pomdp.discount) == (expected.observations, 0.95)


def test_a_file_gives_solve_its_discount_and_keeps_its_sign(read):
    assert round(td.solve(read(TIGER)).lower, 4) == 19.3714
    assert td.solve(read(TIGER), 0.0).lower == pytest.approx(-1)
    with pytest.raises(ValueError, match="leave out minimize"):
        td.solve(read(TIGER.replace("reward", "cost")), minimize=True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", [1, 1, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start: 1 0 0", [1, 0, 0]),
        ("start:\n0.333333 0.0\n0.666666", [1, 0, 2]),
        ("start include: 0 b", [1, 1, 0]),
        ("start exclude : a", [0, 1, 1]),
    ],
)
def test_the_start_and_a_reset_to_it(read, line, expected):
    sizes = "states: a b c\nactions: L R\nobservations: 1"
    pomdp = read(f"{sizes}\n{line}\nT: * identity\nT: R : b reset\nO: * : * : * 1")
    assert pomdp.start == pytest.approx(np.divide(expected, sum(expected)))
    assert pomdp.P[1].tolist() == [[0, 1, 0], pytest.approx(pomdp.start)]


@pytest.mark.parametrize("seed", range(25))
def test_the_last_line_to_cover_an_entry_gives_it(read, seed):
    rng, lines = np.random.default_rng(seed), ["states: 3 actions: 2 observations: 4"]
    tables = {"T": np.zeros((2, 3, 3)), "O": np.zeros((2, 3, 4)), "R": np.zeros((2, 3, 3, 4))}

    def write(name, key, values):
        tables[name][tuple(slice(None) if at == "*" else at for at in key)] = values
        lines.append(f"{name}: {' : '.join(map(str, key))} {' '.join(map(str, np.ravel(values)))}")

    for name in rng.choice(["T", "O", "R"], 20):
        shape = tables[name].shape
        count = rng.integers(len(shape) - 2, len(shape) + 1)
        key = ["*" if rng.random() < 0.4 else rng.integers(size) for size in shape[:count]]
        write(name, key, rng.integers(3, size=shape[count:]) / 8)
    for name in "TO":
        for pair in np.ndindex(2, 3):
            write(name, [*pair, 0], 1 - tables[name][pair][1:].sum())
    pomdp = read("\n".join(lines))
    assert pytest.approx(tables["T"].swapaxes(0, 1)) == pomdp.P
    assert pomdp.seen == pytest.approx(tables["O"])
    assert pytest.approx(np.einsum("ast,atz,astz->sa", *tables.values())) == pomdp.R


def test_a_large_file_is_never_expanded(read):
    sizes = "states: 20000\nactions: 2\nobservations: 20000\n"
    pomdp = read(f"{sizes}T: * : * : * 0\nT: * : * : 7 1\nO: * : * : 3 1\nR: 1 : * : 7 : 3 2.5")
    assert (pomdp.P.shape, pomdp.P.nnz, pomdp.seen.nnz) == ((40_000, 20_000), 40_000, 40_000)
    assert (pomdp.R == [0, 2.5]).all()
    with pytest.raises(MemoryError, match="the model in this file"):
        read("states: 1000000\nactions: 1\nobservations: 1\nT: * uniform")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.95", "1.5", r"line 2: the discount must be in \[0, 1\]"),
        ("reward", "profit", "line 3: values must be reward or cost"),
        ("left right", "left left", "line 4: .*'left' appears twice"),
        ("left right", "0", "line 4: states must be at least 1"),
        ("start: uniform", "start: 0.5 0.6", "line 7: start sums to 1.1"),
        ("start: uniform", "start exclude: *", "line 7: this leaves no state"),
        ("start: uniform", "states: 2", "line 7: 'states:' was already given, on line 4"),
        ("observations: hear_left hear_right", "", "line 8: 'observations:' is missing"),
        ("T: listen", "T: lisen", "line 9: unknown action 'lisen'"),
        ("T: listen", "T: 3", "line 9: unknown action '3'"),
        ("O: listen", "Z: listen", "line 12: 'Z:' starts no known statement"),
        ("0.15 0.85\n", "0.15\n", "line 12: 'O: listen' needs 4 numbers, but has 3"),
        ("0.15 0.85\n", "0,15 0,85\n", "line 14: expected a number, not '0,15'"),
        ("0.15 0.85\n", "-0.15 1.15\n", "line 14: a probability must be in"),
        ("0.15 0.85\n", "0.15 0.8\n", "line 14: O sums to 0.95, not 1, for action 'listen'"),
        ("0.15 0.85\n", "0 0\n", "line 12: O sums to 0,"),
        ("T: * uniform", "", "no line gives T a probability for action 'open_left'"),
        ("* -1\n", "* nan\n", "line 16: expected a number"),
        ("* -1\n", "* 1e999\n", "line 16: a reward must be in"),
        ("R: listen : * : * : *", "R: listen", "line 16: expected 'R: action : state"),
        (TIGER, "", "there is no statement"),
    ],
)
def test_a_bad_line_is_named(read, old, new, message):
    with pytest.raises(ValueError, match=f"model.pomdp.*{message}"):
        read(TIGER.replace(old, new))


def test_a_damaged_file_is_read_or_refused_with_a_line(read):
    rng, pieces = np.random.default_rng(0), re.split(r"(\s+)", TIGER)
    noise = [*pieces, "", ":", "#", "\0", "²", "٣", "-", "1e400", "9" * 5000, "reset", "include"]
    verdicts = []
    for _ in range(600):
        damaged = pieces.copy()
        for place in rng.integers(len(pieces), size=rng.integers(1, 4)):
            damaged[place] = noise[rng.integers(len(noise))]
        try:
            verdicts.append(np.isfinite(read("".join(damaged)).R).all() and "read")
        except ValueError as error:
            named = re.search(r"model.pomdp(, line [1-9]\d?: |: no line gives)", str(error))
            verdicts.append("refused" if named else error)
    assert set(verdicts) == {"read", "refused"}
