"""Random `.pomdp` files whose meaning is known, and small files that name huge models."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td

AXES = {"T": "ass", "O": "asz", "R": "assz"}
HEADERS = {"s": "states", "a": "actions", "z": "observations"}
NAMES = ["a", "T", "O", "R", "start", "states", "x-1", "e5", "é", "left_2", "values"]
GAPS = [" ", "\n", "\t", "\r\n", " # T: 1 :\n"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.pomdp"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return td.POMDP.read(path)

    return read


def random_file(rng):
    """Its words, and its start, T, O and R, which are worked out on dense arrays."""
    sizes = {kind: rng.randint(1, 3) for kind in HEADERS}
    names = {kind: rng.choice([None, rng.sample(NAMES, size)]) for kind, size in sizes.items()}
    tables = {name: np.zeros([sizes[kind] for kind in axes]) for name, axes in AXES.items()}
    words = []
    for kind in rng.sample(list(HEADERS), 3):
        words += [HEADERS[kind], ":", *(names[kind] or [sizes[kind]])]

    def spell(kind, at):
        return at if at == "*" or not names[kind] else rng.choice([at, names[kind][at]])

    chosen = rng.sample(range(sizes["s"]), rng.randint(1, sizes["s"]))
    start = np.isin(range(sizes["s"]), chosen) / len(chosen)
    forms = [[":", *start], ["include", ":", *(spell("s", at) for at in chosen)]]
    forms += [["exclude", ":", *(spell("s", at) for at in np.flatnonzero(start == 0))]]
    words += ["start", *rng.choice(forms + [[":", spell("s", chosen[0])]] * (len(chosen) == 1))]

    def write(name, key, values, keyword=None):
        tables[name][tuple(slice(None) if at == "*" else at for at in key)] = values
        words.append(name)
        for kind, at in zip(AXES[name], key, strict=False):
            words.extend([":", spell(kind, at)])
        words.extend([keyword] if keyword else np.ravel(values))

    for name in ["T", "O", *rng.choices(list(AXES), k=8)]:
        whole = tables[name].shape
        count = rng.randint(len(whole) - 2, len(whole) - (name != "R"))
        key, shape = [rng.choice(["*", rng.randrange(n)]) for n in whole[:count]], whole[count:]
        draws = np.reshape([rng.randint(1, 9) for _ in np.ndindex(shape)], shape)
        if name == "R":
            write(name, key, draws - 5)
            continue
        if not tables[name].any():
            write(name, ["*"], 1 / shape[-1], "uniform")
        forms = [(draws / draws.sum(-1, keepdims=True), None), (1 / shape[-1], "uniform")]
        forms += [(np.eye(shape[0]), "identity")] * (shape == (shape[0], shape[0]))
        write(name, key, *rng.choice(forms + [(start, "reset")] * (name == "T")))
    return words, start, *tables.values()


@given(st.randoms(use_true_random=True), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_file_means_what_dense_arrays_make_of_it(read, rng, encoding):
    words, start, T, seen, R = random_file(rng)
    pomdp = read("".join(f"{word}{rng.choice(GAPS)}" for word in words), encoding)
    np.testing.assert_allclose(pomdp.start, start)
    np.testing.assert_allclose(pomdp.P, T.swapaxes(0, 1))
    np.testing.assert_allclose(pomdp.seen, seen)
    np.testing.assert_allclose(pomdp.R, np.einsum("ast,atz,astz->sa", T, seen, R), atol=1e-12)


def test_a_wrong_row_of_many_observations_is_refused_in_little_memory(read):
    text = "states: 1 actions: 1 observations: 10000000 T: * identity\nO: 0 : 0 : 7 0.5"
    read(text.replace("0.5", "1"))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"line 2: O sums to 0\.5"):
            read(text)
        assert tracemalloc.get_traced_memory()[1] < 5e7
    finally:
        tracemalloc.stop()


def test_rewards_stay_apart_where_their_cells_outnumber_64_bits(read):
    # Numbered in one word, the cells of states 0 and 2**17 would wrap around to the same number.
    sizes = f"states: {2**18} actions: 1 observations: {2**29}"
    pomdp = read(f"{sizes} T: * : * : 0 1 O: * : * : 0 1 R: 0 : 0 : 0 : 0 5")
    assert np.flatnonzero(pomdp.R).tolist() == [0]


@pytest.mark.parametrize("keyword", ["identity", "reset"])
def test_keywords_that_would_fill_the_memory_are_refused_at_once(read, keyword):
    with pytest.raises(MemoryError, match="the model in this file"):
        read("states: 2000000 actions: 1 observations: 1" + f" T: * {keyword}" * 20_000)
