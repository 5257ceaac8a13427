"""A folder continues its own sweep only, and can always be read."""

import importlib
import sys
import time

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td

WALK = td.envs.RandomWalk()
GRID = {"alpha": [0.1, 0.5], "policy.epsilon": [0.05, 0.3]}


def swept(env=WALK, agents=None, grid=GRID, **keywords):
    keywords = {"steps": 50, "runs": 6, "seed": 3, "threads": 1} | keywords
    return td.sweep(agents or td.QLearning(), env, grid, **keywords)


def paying(price):
    return td.Simulator(lambda rng: 0, lambda s, a, rng: (0, price(), True), actions=2, states=1)


def test_a_folder_redoes_only_the_rest_and_reads_as_far_as_it_got(tmp_path):
    folder, log = tmp_path / "sweep", tmp_path / "calls"

    def steps(run):
        with log.open("a") as file:
            if file.tell() == 10:
                raise RuntimeError("crash")
            file.write("x")
        return run.steps

    with pytest.raises(RuntimeError, match="crash") as caught:
        swept(folder=folder, metrics={"steps": steps})
    assert len(caught.value.result.to_pandas()) == 10
    assert td.load(folder).to_pandas().equals(caught.value.result.to_pandas())
    (folder / "rows-3-4.npz").write_bytes(b"cut")
    log.write_text("x" * 100)
    table = swept(folder=folder, seed=None, metrics={"steps": steps})
    assert len(log.read_text()) - 100 == 1 + 24 - 9
    assert table.to_pandas().equals(swept(metrics={"steps": steps}).to_pandas())
    assert td.load(folder).agents == table.agents


def test_a_folder_names_settings_that_hold_code(tmp_path):
    def update(q, step):
        q[step.state, step.action] = step.reward

    table = swept(agents=td.Rule(update), grid={"update": [update]}, folder=tmp_path)
    assert td.load(tmp_path).to_pandas().equals(table.to_pandas())
    assert td.load(tmp_path).agents == [None]


@pytest.mark.parametrize(
    ("first", "change", "named"),
    [
        (WALK, {"seed": 1}, "seed"),
        (WALK, {"steps": 11}, "budget"),
        (WALK, {"agents": td.Sarsa()}, "settings"),
        (WALK, {"env": td.envs.CliffWalking()}, "environment"),
        (paying(lambda: 1.0), {"env": paying(lambda: 2.0)}, "environment"),
        (
            gym.Wrapper(gym.make("Blackjack-v1")),
            {"env": gym.Wrapper(gym.make("Blackjack-v1", sab=False))},
            "environment",
        ),
    ],
)
def test_a_folder_of_another_sweep_is_refused(tmp_path, first, change, named):
    call = {"env": first, "grid": None, "runs": 2, "folder": tmp_path}
    for _ in range(2):
        swept(**call)
    with pytest.raises(ValueError, match=f"differs in its {named}:"):
        swept(**call | change)


def test_using_an_environments_space_does_not_make_it_another(tmp_path):
    env = gym.Wrapper(gym.make("Blackjack-v1"))
    first = swept(env, grid=None, folder=tmp_path)
    env.action_space.sample()
    assert swept(env, grid=None, folder=tmp_path).to_pandas().equals(first.to_pandas())


def test_a_changed_class_attribute_is_noticed_though_no_run_reads_it(tmp_path):
    class Config:
        rare, price = False, 1.0

    env = paying(lambda: Config.price if Config.rare else 0.0)
    swept(env, folder=tmp_path)
    Config.price = 25.0
    with pytest.raises(ValueError, match="differs in its environment"):
        swept(env, folder=tmp_path)


@pytest.mark.parametrize("reader", ["environment", "metric", "last setting"])
def test_a_changed_file_is_noticed_by_playing_a_stored_run(reader, tmp_path):
    file = tmp_path / "price"

    def price(*_):
        return float(file.read_text())

    def prefer(q, step):
        q[:, int(price() > 1)] = 1

    call = {
        "environment": {"env": paying(price)},
        "metric": {"metrics": {"price": price}},
        "last setting": {"agents": [td.QLearning(), td.Rule(prefer)]},
    }[reader] | {"folder": tmp_path / "sweep", "grid": None, "runs": 1}
    file.write_text("1")
    assert swept(**call).to_pandas().equals(swept(**call).to_pandas())
    file.write_text("25")
    with pytest.raises(ValueError, match=r"gave other results \(run 0 of the setting .* now has"):
        swept(**call)


def test_what_no_seed_decides_does_not_stop_a_folder(tmp_path):
    noisy = {"env": paying(lambda: np.random.default_rng().normal())}
    timed = {"metrics": {"clock": lambda run: time.perf_counter_ns() % 10**9}}
    for name, call in {"noisy": noisy, "timed": timed}.items():
        first, again = (swept(**call, grid=None, folder=tmp_path / name) for _ in range(2))
        assert first.to_pandas().equals(again.to_pandas())


def test_a_folder_without_a_sweep_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a sweep's"):
        td.load(tmp_path)


@pytest.mark.parametrize("name", ["sweep.npz", "settings.npz", "rows-0-1.npz"])
def test_a_file_of_the_users_is_never_overwritten(name, tmp_path):
    td.save({"note": "mine"}, tmp_path / name)
    with pytest.raises(ValueError, match=name):
        swept(folder=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert td.load(tmp_path / name) == {"note": "mine"}


def test_a_crash_before_the_settings_are_written_is_mended(tmp_path):
    table = swept(folder=tmp_path)
    (tmp_path / "settings.npz").unlink()
    swept(folder=tmp_path)
    assert td.load(tmp_path).settings == table.settings


def by_module(run):
    import prices

    return prices.price() * (run.agent.alpha == 0.5)


def by_member(run):
    from prices import price

    return price() * (run.agent.alpha == 0.5)


@pytest.mark.parametrize("metric", [by_module, by_member])
def test_a_change_in_a_module_that_a_metric_imports_is_noticed(metric, tmp_path, monkeypatch):
    """The change spares the first setting, whose run is played again."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def sweep_at(price):
        (tmp_path / "prices.py").write_text(f"def price(): return {price}")
        importlib.invalidate_caches()
        try:
            return swept(metrics={"price": metric}, folder=tmp_path / "sweep")
        finally:
            sys.modules.pop("prices", None)

    assert sweep_at(1)["price"][-1, 0] == sweep_at(1)["price"][-1, 0] == 1
    with pytest.raises(ValueError, match="differs in its metrics"):
        sweep_at(222)
