import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import tdzero as td
from interrupting import interrupted

WALK, CLIFF = td.envs.RandomWalk(), td.envs.CliffWalking()
GRID = {"alpha": [0.1, 0.5], "policy.epsilon": [0.05, 0.3]}


def on_the_cliff(grid=GRID, **keywords):
    keywords = {"episodes": 50, "runs": 6, "seed": 3} | keywords
    return td.sweep(td.QLearning(), CLIFF, grid, **keywords)


@pytest.mark.parametrize("threads", [1, 2])
def test_each_run_is_the_run_that_train_makes(threads):
    table = on_the_cliff(threads=threads, metrics={"top": lambda run: run.q.values[36].max()})
    assert table.agents[1] == td.QLearning(0.1, policy=td.EpsilonGreedy(0.3))
    for i, agent in enumerate(table.agents):
        result = td.train(agent, CLIFF, episodes=50, runs=6, seed=3)
        for name in ("returns", "lengths", "terminated"):
            curves = getattr(result, name)
            np.testing.assert_allclose(table[name][i], curves.mean(axis=1))
            np.testing.assert_allclose(table[f"final_{name}"][i], curves[:, -5:].mean(axis=1))
        np.testing.assert_allclose(table["reward_rate"][i], result.returns.sum(1) / result.steps)
        assert table["top"][i].tolist() == [run.q.values[36].max() for run in result]


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (td.Sarsa(), gym.Wrapper(gym.make("Blackjack-v1"))),
        (td.SarsaLambda(), td.envs.CartPole()),
        (td.TD(policy=lambda x: "right" if x < 0.9 else "left"), td.envs.ContinuousWalk(20)),
    ],
)
def test_other_kinds_of_problem(agent, env):
    table = td.sweep(agent, env, episodes=20, runs=3, seed=1, metrics={"steps": lambda r: r.steps})
    result = td.train(agent, env, episodes=20, runs=3, seed=1)
    np.testing.assert_allclose(table["returns"][0], result.returns.mean(axis=1))
    assert table["steps"][0].tolist() == result.steps.tolist()


def test_bandit_rules_and_the_arguments_of_simulate():
    problem, grid = td.bandits.Testbed(), {"epsilon": [0.0, 0.1], "init": [0, 5]}
    table = td.sweep(td.EpsilonGreedy(), problem, grid, steps=200, runs=20, seed=0)
    alone = td.bandits.simulate(td.EpsilonGreedy(0), problem, steps=200, runs=20, seed=0, init=5)
    assert table["regret"][1].tolist() == alone.total_regret.tolist()
    assert table.best("regret").index == table["regret"].mean(axis=1).argmin()


def test_a_setting_that_diverges_is_marked_and_the_others_are_kept():
    agent = td.QLearning(features=td.Tiles([-1.2, -0.07], [0.6, 0.07]), scale_alpha=False)
    table = td.sweep(agent, td.envs.MountainCar(), {"alpha": [5, 0.01]}, steps=5000, runs=3, seed=0)
    assert table.diverged.tolist() == [[True] * 3, [False] * 3]
    assert table.best("returns").parameters == {"alpha": 0.01}
    frame = table.to_pandas()
    assert frame.returns.isna().tolist() == frame.diverged.tolist() == (frame.alpha == 5).tolist()
    assert frame.run.tolist() == [0, 1, 2, 0, 1, 2]
    with pytest.raises(ValueError, match="3 of the 3 runs of the setting alpha=5"):
        table.compare(0, 1, "returns")


def test_an_endless_episode_is_marked():
    assert on_the_cliff(episode_cap=5).endless.all()


def test_statistics_agree_with_scipy():
    table = on_the_cliff(runs=200)
    returns = table["returns"]
    best = table.best("returns", statistic="iqm")
    assert best.value == pytest.approx(np.sort(returns)[:, 50:150].mean(axis=1).max())
    found = table.compare({"alpha": 0.5, "policy.epsilon": 0.05}, 0, "returns")
    low, high = stats.ttest_rel(returns[2], returns[0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.05 * (high - low))
    assert found.share_higher == (returns[2] > returns[0]).mean()
    assert found.clear


def test_comparisons_are_paired():
    table = td.sweep({"a": td.Sarsa(), "b": td.Sarsa()}, CLIFF, episodes=20, seed=0)
    found = table.compare("a", "b", "returns")
    assert (found.low, found.high, found.share_higher, found.clear) == (0, 0, 0.5, False)
    assert pickle.loads(pickle.dumps(table)).to_pandas().equals(table.to_pandas())


@pytest.mark.parametrize(
    ("grid", "keywords", "message"),
    [
        ({"alpah": [0.1]}, {}, "no parameter 'alpah'; it has"),
        ({"policy.tau": [1]}, {}, "cannot sweep 'policy.tau'"),
        ({"alpha": 0.1}, {}, "must be a list of values"),
        ({"alpha": []}, {}, "is empty"),
        ({"alpha": [0.1, 7]}, {}, "alpha must be in"),
        ([0.1], {}, "grid must be a dict of lists"),
        (GRID, {"executor": 4}, "executor must be"),
        (GRID, {"metrics": {"alpha": len}}, "already has a column"),
        (GRID, {"metrics": {"all": lambda run: run.returns}}, "must give one number"),
    ],
)
def test_bad_input(grid, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        on_the_cliff(grid, **keywords)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_it(threads):
    stop = interrupted(lambda: td.sweep(td.QLearning(), CLIFF, GRID, steps=10**13, threads=threads))
    assert "40 not run" in repr(stop.result)


def test_the_table_is_all_that_python_holds():
    on_the_cliff()
    tracemalloc.start()
    td.sweep(td.QLearning(), CLIFF, steps=10, runs=20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 20_000


def trap(risk, reward=-1.0):
    """Each step ends an episode and pays 1, until the run falls in where it stays for ever."""

    def outcomes(stuck, action):
        return (
            [(1.0, 1, reward, False)]
            if stuck
            else [(1 - risk, 0, 1.0, True), (risk, 1, 0.0, False)]
        )

    return td.MDP.explore(0, 1, outcomes)


def test_a_run_that_stopped_finishing_episodes_has_no_return_and_the_ranking_says_so():
    call = {"steps": 5000, "runs": 12, "seed": 0}
    table = td.sweep(td.QLearning(), trap(2e-4, 0.0), **call, metrics={"n": lambda r: r.episodes})
    episodes = td.train(td.QLearning(), trap(2e-4, 0.0), **call).episodes
    stuck = episodes < 5000 - 50
    assert 0 < stuck.sum() < 12
    assert table.stalled[0].tolist() == np.isnan(table["returns"][0]).tolist() == stuck.tolist()
    assert table["n"][0].tolist() == episodes.tolist()
    assert table["reward_rate"][0] == pytest.approx(episodes / 5000)
    assert f"none ({stuck.sum()} stalled)" in repr(table.ranking("returns"))
    for refused in (lambda: table.best("returns"), lambda: table.compare(0, 0, "returns")):
        with pytest.raises(ValueError, match=f"{stuck.sum()} stalled"):
            refused()


def test_sound_runs_have_not_stalled():
    for env in (CLIFF, WALK, td.envs.RiverSwim()):
        assert not td.sweep(td.QLearning(), env, steps=3000, runs=200, seed=0).stalled.any()


@pytest.mark.parametrize("runs", [2, 3, 5])
def test_an_interval_of_a_few_runs_is_at_least_students(runs):
    table = on_the_cliff(None, runs=runs)
    best = table.best("returns")
    low, high = stats.ttest_1samp(table["returns"][0], 0).confidence_interval()
    assert best.low <= low + 1e-9
    assert best.high >= high - 1e-9


def test_a_computed_grid_is_named_by_round_numbers():
    grid = {"policy.epsilon": np.arange(0.1, 0.35, 0.1)}
    table = td.sweep(td.QLearning(), td.envs.RandomWalk(), grid, episodes=3, runs=3, seed=0)
    compared = table.compare({"policy.epsilon": 0.3}, 0, "returns")
    assert compared.first == table.settings[2] != {"policy.epsilon": 0.3}
    assert "(policy.epsilon=0.3) minus" in repr(compared)


def test_a_parameter_of_the_policy_is_pointed_to():
    walk = td.envs.RandomWalk()
    with pytest.raises(ValueError, match=r"sweep 'policy\.epsilon' instead"):
        td.sweep(td.QLearning(), walk, {"epsilon": [0.1]}, steps=1)
    with pytest.raises(ValueError, match="it has features, init, scale_alpha, bonus, alpha"):
        td.sweep(td.QLearning(), walk, {"rate": [0.1]}, steps=1)
    with pytest.raises(TypeError, match=r"give policy=td\.EpsilonGreedy\(epsilon="):
        td.QLearning(epsilon=0.1)


def test_functions_are_labelled_readably_and_apart():
    def paying(amount):
        def update(q, step):
            q[step.state, step.action] = np.sum(amount)

        return update

    assert repr(td.Rule(paying(2))) == "Rule(update=update(amount=2))"
    grid = {"update": [paying(2), paying([1]), paying([3])]}
    table = td.sweep(td.Rule(paying(0)), td.envs.RandomWalk(), grid, steps=1, runs=1)
    assert table.to_pandas()["update"].tolist() == ["update(amount=2)", "update", "update #2"]


@pytest.mark.parametrize("sign", [1, -1])
def test_settings_with_infinite_runs_are_ranked_by_how_many_and_none_is_best(sign):
    values = iter(sign * np.array([np.inf] * 4 + [np.inf, 1, 2, 3]))
    metrics = {"cost": lambda run: next(values)}
    table = on_the_cliff({"alpha": [0.1, 0.5]}, episodes=1, runs=4, threads=1, metrics=metrics)
    ranking = table.ranking("cost", lowest=sign > 0)
    assert [score.failures for score in ranking] == ["1 of 4 infinite", "4 of 4 infinite"]
    assert "inf (1 of 4 infinite)" in repr(ranking)
    with pytest.raises(ValueError, match=r"none is best.*alpha=0\.5 \(1 of 4 infinite\)"):
        table.best("cost", lowest=sign > 0)
    assert table.best("cost", lowest=sign > 0, statistic="iqm").value == sign * 2.5
    assert table.best("cost", lowest=sign < 0).parameters == {"alpha": 0.1}
