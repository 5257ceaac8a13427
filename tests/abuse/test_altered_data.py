"""Saved work that was altered, checksum and all, may be wrong or refused, but never crashes."""

import contextlib
import copy
import functools
import io
import itertools
import json
import pickle
import shutil
import types
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import strategies as st

import tdzero as td
from abuse import searching
from abuse.calls import (
    BOX,
    CAR,
    FILE,
    OBJECTS,
    RBF,
    WALK,
    bandit,
    by_ppo,
    public,
    simulator,
    trained,
)
from abuse.using import use
from tdzero.files import archive
from tdzero.files.encoding import Encoder

NUMBERS = [0, 1, 2, 7, 255, 10**5, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1, -1]
EDITS = [
    *(("set", x) for x in (*NUMBERS, 0.5, 1e300, np.nan, -np.inf, None, True, "x", [], {})),
    *(("add", 1), ("add", -1), ("cut", 0), ("cut", -1), ("repeat", 2), ("remove", None)),
]


class Packed(list):
    """Holds, as its one item, what some bytes of MessagePack hold."""


def opened(data):
    if isinstance(data, bytes):
        return Packed([opened(msgpack.unpackb(data))])
    if isinstance(data, dict):
        # A curve's points are bytes of a format of their own.
        return {key: value if key == "packed" else opened(value) for key, value in data.items()}
    return list(map(opened, data)) if isinstance(data, list) else data


def closed(data):
    return msgpack.packb(_closed_inside(data[0]))


def _closed_inside(data):
    if isinstance(data, Packed):
        return closed(data)
    if isinstance(data, dict):
        return {key: _closed_inside(value) for key, value in data.items()}
    return list(map(_closed_inside, data)) if isinstance(data, list) else data


def places(data, path=()):
    """The path to every part, but to only the ends of a long list."""
    keys = list(data) if isinstance(data, dict) else []
    if isinstance(data, list):
        keys = range(len(data)) if len(data) < 9 else [0, len(data) - 1]
    for key in keys:
        if not isinstance(data, Packed):
            yield (*path, key)
        if key not in ("type", "id"):
            yield from places(data[key], (*path, key))


def edited(old, action, operand):
    if isinstance(old, np.ndarray) and action in ("set", "add"):
        if not isinstance(operand, int | float):
            return old.astype(np.float32)[None]
        return np.append(np.array(operand).astype(old.dtype), old.flat[1:]).reshape(old.shape)
    match action:
        case "add":
            return (old + operand) % 2**64
        case "cut":
            return old[:operand]
        case "repeat":
            return np.repeat(old, operand, 0) if isinstance(old, np.ndarray) else old * operand
    return operand


def altered(data, edits):
    data = copy.deepcopy(data)
    for (*path, last), (action, operand) in edits:
        # An edit may not suit its place, which an earlier one may also have removed.
        with contextlib.suppress(TypeError, LookupError, ValueError):
            holder = functools.reduce(lambda part, key: part[key], path, data)
            if action == "remove":
                del holder[last]
            else:
                holder[last] = edited(holder[last], action, operand)
    return data


def search(data, read):
    """Alters `data`, and uses whatever `read` makes of it. Only refusals are expected of `read`."""

    def attempt(edits):
        try:
            value = read(altered(data, edits))
        except (ValueError, MemoryError):
            return
        # A panic is no `Exception`.
        use(value, tolerated=Exception)

    edit = st.tuples(st.sampled_from(list(places(data))), st.sampled_from(EDITS))
    singles = ([single] for single in itertools.product(places(data), EDITS))
    return searching.Search(attempt, st.lists(edit, min_size=2, max_size=4), singles)


def in_file(value):
    stored = []
    encoder = Encoder(lambda array: stored.append(array) or len(stored) - 1)
    content = json.loads(json.dumps(encoder.node(value)))
    arrays = [
        opened(x.tobytes()) if x.dtype == np.uint8 and is_packed(x.tobytes()) else x for x in stored
    ]
    return {"content": content, "arrays": arrays}


def write(path, data):
    def as_array(part):
        return np.frombuffer(closed(part), np.uint8) if isinstance(part, Packed) and part else part

    try:
        arrays = [np.asarray(as_array(part), order="C") for part in data["arrays"]]
        archive.write(Path(path), lambda store: (list(map(store, arrays)), data["content"])[1])
    except (TypeError, LookupError, OverflowError) as error:
        raise ValueError("no file could hold this") from error


def loaded(data):
    write(FILE, data)
    return td.load(FILE)


def in_pickle(value):
    """The engine's states inside a pickle, and what unpickles it with others in their place."""
    kept, file = [], io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, part):
            is_state = isinstance(part, bytes) and is_packed(part)
            if is_state or getattr(part, "__name__", "") == "<lambda>":
                kept.append(opened(part))
                return len(kept) - 1
            return None

    def read(data):
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number):
                if isinstance(kept[number], types.FunctionType):
                    return kept[number]
                try:
                    return closed(Packed([data[number][0]]))
                except (TypeError, LookupError, OverflowError):
                    return b""

        return Unpickler(io.BytesIO(file.getvalue())).load()

    Pickler(file, 5).dump(value)
    return kept, read


def is_packed(data):
    with contextlib.suppress(ValueError):
        return len(data) > 1 and msgpack.unpackb(data) is not None
    return False


def from_json(data):
    return td.bandits.Bandit.from_json(json.dumps(data), resume=True)


def sweep_in(folder):
    grid = {"alpha": [0.1, 0.5]}
    return td.sweep(td.Sarsa(), WALK, grid, steps=20, runs=2, threads=1, folder=folder)


def in_folder(pattern):
    file = min(Path("whole").glob(pattern))

    def read(data):
        shutil.rmtree("altered", ignore_errors=True)
        shutil.copytree("whole", "altered")
        write(Path("altered", file.name), data)
        return sweep_in("altered")

    return in_file(td.load(file)), read


def results():
    agents = {
        name: kind()
        for name, kind in public().items()
        if isinstance(kind, type) and issubclass(kind, td.Agent) and name not in ("Agent", "Rule")
    }
    agents["DQN"] = td.DQN(hidden=[3], batch_size=2, buffer_size=20, warmup=5)
    agents["PPO"] = td.PPO(envs=2, horizon=3, epochs=1, hidden=[3])
    found = {name: trained(agent, points=4) for name, agent in agents.items()}
    tiles = td.Tiles(**BOX, tiles=2, tilings=2)
    bonuses = [td.bonus.SimHash(slots=8), td.bonus.Prediction(), td.bonus.ICM(size=2, hidden=2)]
    bonuses += [td.bonus.Count(), td.bonus.Empowerment(model="learned")]
    return found | {
        "rbf": trained(td.NStepSarsa(features=RBF), CAR, points=4, record=True),
        "tiles": trained(td.SarsaLambda(features=tiles), CAR, points=4),
        "bonuses": trained(td.Sarsa(td.VisitDecay(), bonus=bonuses), points=4),
        "continuous PPO": by_ppo(td.envs.Pendulum(), bonus=td.bonus.Count()),
        "masked": td.train(td.QLearning(), td.envs.Student(), episodes=9, runs=2, seed=0, points=4),
    }


def searches():
    kept = results() | {name: make() for name, (make, _) in OBJECTS.items()}
    only_pickled = {name: kept.pop(name) for name in ("exported", "wrapper")}
    only_pickled["rule"] = trained(td.Rule(lambda q, step: None, memory=1), simulator(), points=4)
    found = {}
    for name, value in kept.items():
        with contextlib.suppress(TypeError):
            found[f"file of {name}"] = search(in_file(value), loaded)
    for name in ("DynaQ", "DQN", "PPO", "bonuses", "learner", "linear_learner", "policy"):
        only_pickled[name] = kept[name]
    found |= {f"pickle of {name}": search(*in_pickle(x)) for name, x in only_pickled.items()}
    rules = (
        td.bandits.EXP3(),
        td.bandits.SlidingWindow(td.UCB(), 2),
        td.bandits.Discounted(td.UCB()),
    )
    for made in (kept["bandit"], kept["linear_bandit"], *map(bandit, rules)):
        found[f"JSON of {made.rule}"] = search(json.loads(made.to_json()), from_json)
    sweep_in("whole")
    return found | {
        f"folder's {name}": search(*in_folder(f"{name}*")) for name in ("sweep", "rows")
    }


@searching.on_linux
def test_no_alteration_causes_a_panic_an_abort_or_a_hang():
    assert searching.faults_of(__file__, examples=3) == []


def with_state(result, path, value):
    states, read = in_pickle(result)
    return read(altered(states, [((0, 0, *path), ("set", value))]))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("learner", 0, "agent", "settings", "planning_steps"), 2**60, "`planning_steps` does not"),
        (("learner", 0, "cx", "actions"), 2**40, "`actions` does not fit"),
        (("learner", 0, "agent", "q"), [0.5], "`q` does not fit"),
        (("books", "curve", "packed"), b"", "curve does not fit"),
        (("books", "curve", "width"), 0, "curve does not fit"),
    ],
)
def test_an_altered_size_is_refused_on_loading(path, value, message):
    with pytest.raises(ValueError, match=message):
        with_state(trained(td.DynaQ()), path, value)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_altered_index_raises_when_it_is_used(threads):
    result = with_state(trained(env=td.envs.RiverSwim(), runs=2), ("learner", 0, "here"), 10**6)
    with pytest.raises(RuntimeError, match="loaded from data that had been altered"):
        td.resume(result, steps=5, threads=threads)


def test_an_altered_setting_is_refused_on_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = in_file(td.DynaQ())
    data["content"]["fields"]["planning_steps"] = 2**60
    with pytest.raises(ValueError, match=r"damaged.*planning_steps must be at most"):
        loaded(data)


if __name__ == "__main__":
    searching.main(searches)
