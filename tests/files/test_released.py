"""Everything that a released version stored opens, reads the same, and goes on."""

import contextlib
import io
import json
import pickle
import zipfile

import gymnasium as gym
import msgpack
import numpy as np
import pytest

import tdzero as td
from saving import make_released, user_code
from saving.readings import LINEAR_RULES, reading
from tdzero._base.saved import Stream
from tdzero.files.encoding import Encoder

RELEASES = {path.stem: zipfile.Path(path) for path in sorted(make_released.FOLDER.glob("*.zip"))}
READINGS = {name: json.loads((zip / "readings.json").read_text()) for name, zip in RELEASES.items()}
SAMPLES = [
    (release, name, suffix)
    for release, archive in RELEASES.items()
    for name in READINGS[release]
    for suffix in ("npz", "pickle", "json")
    if (archive / f"{name}.{suffix}").exists()
]
SIMULATORS = {
    "simulator/plain": {},
    "simulator/compiled": {"compile": True},
    "simulator/masked": {"allowed": user_code.allowed},
}


def opened(release, name, suffix, folder):
    data = (RELEASES[release] / f"{name}.{suffix}").read_bytes()
    if suffix == "pickle":
        return pickle.loads(data)
    if suffix == "json":
        return td.bandits.Bandit.from_json(data.decode(), resume=True)
    (folder / "work.npz").write_bytes(data)
    return loaded(name, folder / "work.npz")


def loaded(name, path):
    env = make_released.simulator(**SIMULATORS[name]) if name in SIMULATORS else None
    return td.load(path, env=env, agent=make_released.agents_with_code().get(name))


def assert_holds(found, expected, where):
    """A later version may have more to read, but nothing less and nothing else."""
    if isinstance(expected, dict):
        for key, part in expected.items():
            assert key in found, f"{where} has lost {key}"
            assert_holds(found[key], part, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            assert_holds(ours, theirs, f"{where}[{index}]")
    elif found != expected:
        # A replay learns its values again when they are read, and DQN learns in float32.
        rel = 1e-5 if where.startswith("replay/DQN.q") else 1e-9
        assert found == pytest.approx(expected, rel=rel, abs=1e-12, nan_ok=True), where


def assert_goes_on(value):
    match value:
        case td.Result():
            more = td.resume(value, **{value.unit: 100})
            assert (getattr(more, value.unit) == getattr(value, value.unit) + 100).all()
            assert np.isfinite(more.reward_rate).all()
        case td.Learner():
            spaces, steps = value._setup.env, value.steps
            state = [0.5] if spaces.states is None else spaces.states[1]
            value.observe(state, value.act(state), 1.0, state, terminated=True)
            assert value.steps == steps + 1
        case td.bandits.Bandit():
            pulls, context = value.pulls, [[0.5, 1.0]] * isinstance(value.rule, LINEAR_RULES)
            value.update(value.decide(*context), 1.0)
            assert value.pulls == pulls + 1
        case gym.Env():
            value.reset(seed=0)
            assert value.step(0)[0] in value.observation_space


@pytest.mark.parametrize(("release", "name", "suffix"), SAMPLES)
def test_a_sample_reads_the_same_and_goes_on(release, name, suffix, tmp_path):
    value = opened(release, name, suffix, tmp_path)
    assert_holds(reading(value), READINGS[release][name], name)
    # A file cannot keep the inner state of an environment that is stepped in Python.
    if not (name.startswith("stepped/") and suffix == "npz"):
        assert_goes_on(value)


def packed_end_to_end(value):
    """A copy as Dask makes one: its arrays lie in buffers that need not be aligned."""
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[memoryview(bytearray(b"x" + b.raw()))[1:] for b in buffers])


def modules_named(data):
    found = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Unpickler(io.BytesIO(data)).load()
    return {module for module in found if module.startswith("tdzero")}


@pytest.mark.parametrize(("release", "name"), [x[:2] for x in SAMPLES if x[2] == "pickle"])
def test_a_sample_is_kept_again_in_todays_format(release, name, tmp_path):
    value, expected = opened(release, name, "pickle", tmp_path), READINGS[release][name]
    public = {"tdzero", "tdzero.bandits", "tdzero.bonus", "tdzero.envs"}
    assert modules_named(pickle.dumps(value)) <= public
    copies = [packed_end_to_end(value)]
    if not isinstance(value, gym.Env):
        td.save(value, tmp_path / "work.npz")
        copies.append(loaded(name, tmp_path / "work.npz"))
    for copy in copies:
        assert_holds(reading(copy), expected, name)
    assert_goes_on(copies[0])


def test_every_kind_goes_to_a_dask_worker_and_back(client, tmp_path):
    def use(value):
        """Makes Rust read the arrays, which arrive in one packed buffer."""
        if isinstance(value, td.Result):
            td.resume(value, steps=1) if value.unit == "steps" else td.resume(value, episodes=1)
        if isinstance(value, td.MDP):
            td.solve(value, 0.5)
        return value

    # A worker cannot import the user's code of the other samples.
    chosen = [x for x in SAMPLES if x[2] == "pickle" and not x[1].startswith(("code", "simulator"))]
    sent = client.scatter([opened(*sample, tmp_path) for sample in chosen], hash=False)
    for (release, name, _), value in zip(chosen, client.gather(client.map(use, sent)), strict=True):
        assert_holds(reading(value), READINGS[release][name], name)


def field_names(data):
    """Every set of names in some saved data, and in the MessagePack inside it."""
    if isinstance(data, bytes):
        with contextlib.suppress(ValueError):
            yield from field_names(msgpack.unpackb(data, strict_map_key=False))
    elif isinstance(data, dict):
        yield " ".join(sorted(name for name in data if isinstance(name, str)))
        yield from field_names(list(data.values()))
    elif isinstance(data, list):
        for part in data[:50]:
            yield from field_names(part)


def test_the_names_of_the_format_change_only_on_purpose(tmp_path):
    """A name that is gone needs a migration. To accept a new one, delete names.json and rerun."""
    found = set()

    class Names(Encoder):
        def node(self, value):
            if isinstance(value, Stream | bytes):
                found.update(f"engine: {names}" for names in field_names(bytes(value)))
            node = super().node(value)
            if isinstance(node, dict) and "fields" in node:
                found.add(f"{node['class']}: {' '.join(sorted(node['fields']))}")
            return node

    for release, name, suffix in SAMPLES:
        if suffix == "npz" and not name.endswith(("-bins", "-rbf")):
            Names(lambda array: 0).node(opened(release, name, suffix, tmp_path))
    pinned = make_released.FOLDER / "names.json"
    if not pinned.exists():
        pinned.write_text(json.dumps(sorted(found), indent=0) + "\n")
        pytest.fail("names.json was written anew: review it")
    assert sorted(found) == json.loads(pinned.read_text())


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("suffix", ["npz", "pickle", "json"])
def test_copies_of_a_bandit_still_merge_exactly(release, suffix, tmp_path):
    first, second, merged = (
        opened(release, f"bandit/{name}", suffix, tmp_path)
        for name in ("before-merge", "copy", "merged")
    )
    first.merge(second)
    merged.merge(second)
    assert first.pulls == merged.pulls == 5


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["agents", "bandits", "metrics"])
def test_a_sweeps_folder_is_read_but_not_continued(release, name, tmp_path):
    for file in (RELEASES[release] / "folder" / name).iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    found, expected = reading(td.load(tmp_path)), READINGS[release][f"folder/{name}"]
    if release == "0.1.0":
        # It stored no names, so settings and the user's metrics are numbered.
        table = {k: v for k, v in expected["table"].items() if k not in ("alpha", "c", "gap")}
        table |= {"metric_0": expected["table"]["gap"]} if name == "metrics" else {}
        expected = {"table": table | {"setting": [0, 0, 0, 1, 1, 1]}}
    assert_holds(found, expected, name)
    if release != td.__version__:
        with pytest.raises(ValueError, match=r"written by tdzero .* td\.load"):
            td.sweep(td.Sarsa(), make_released.WALK, folder=tmp_path, **make_released.SWEEP)
