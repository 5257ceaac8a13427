import datetime
import json
import pickle
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tdzero as td
from abuse.calls import public
from saving.make_samples import FOLDER, samples
from tdzero.files import archive

WALK = td.envs.RandomWalk()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.npz"


@pytest.fixture
def again(path):
    def saved_and_loaded(value, **keywords):
        td.save(value, path)
        return td.load(path, **keywords)

    return saved_and_loaded


def future(result):
    """Everything that a result knows after some more steps."""
    resumed = td.resume(result, steps=300)
    values = [pickle.dumps(resumed._batch.runs.snapshot(i)[0]) for i in range(len(resumed))]
    return values, str(resumed.reward_rate.tolist())


def behaviour(value):
    match value:
        case td.Result():
            return future(value)
        case td.QTable():
            return value.states, value.values.tolist()
        case td.LinearQ():
            return value.features, value.weights.tolist()
        case td.MDP():
            return type(value), future(td.train(td.QLearning(), value, steps=10, seed=0))
        case td.Solution():
            return value.q.values.round(9).tolist()
        case td.Learner():
            return [value.act(WALK.states[2]) for _ in range(100)]
        case td.Sweep():
            return value.agents, value.to_pandas().to_csv()
    return [value.choose() for _ in range(100)]


@pytest.mark.parametrize("name", list(samples()))
def test_each_kind_goes_on_as_if_never_saved(name, again):
    value = samples()[name]
    copies = [again(value), td.load(FOLDER / f"{name}-1.npz")]
    if name != "bandit":  # Its pickles draw afresh, so that workers do not choose alike.
        copies.append(pickle.loads(pickle.dumps(value)))
    expected = behaviour(value)
    for copy in copies:
        assert behaviour(copy) == expected


def made_by_default(base):
    for kind in public().values():
        if (
            isinstance(kind, type)
            and issubclass(kind, base)
            and kind is not base
            and kind is not td.envs.CarRental
        ):
            try:
                yield kind()
            except TypeError:
                continue


def test_every_agent_resumes_exactly(again):
    agents = list(made_by_default(td.Agent))
    agents += [td.QLearning(bonus=td.bonus.Count()), td.Sarsa(td.VisitDecay(), policy=td.UCB())]
    assert len(agents) > 15
    for agent in agents:
        result = td.train(agent, WALK, steps=100, runs=2, seed=0)
        loaded = again(result)
        assert loaded.agent == agent
        assert future(loaded) == future(result)


def test_every_built_in_environment(again):
    for env in made_by_default(td.Environment):
        small = td.PPO(envs=2, horizon=4, epochs=1, hidden=(4,))
        result = td.train(small if env._action_box else td.QLearning(), env, steps=20, seed=0)
        assert future(again(result)) == future(result)


def test_what_a_result_carries(again):
    init = pd.DataFrame(0.5, index=list(WALK.states), columns=list(WALK.actions))
    keywords = {"episodes": 20, "seed": 0, "record": True, "snapshots": [10], "evaluate_every": 5}
    result = td.train(td.QLearning(init=init), WALK, **keywords)
    loaded, policy, solution = again([result, result.policy, td.solve(WALK, 0.9).policy])
    assert loaded.snapshots == result.snapshots
    assert loaded.transitions.actions.tolist() == result.transitions.actions.tolist()
    assert policy.q == result.q
    assert solution(WALK.states[2]) == "right"


def test_labels_of_any_plain_type(again):
    labels = [None, True, 2, 2**80, 0.5, float("inf"), "2", "é\n", b"2", (1, ("a", None)), ()]
    labels += [frozenset({1}), 1j, Fraction(1, 3), datetime.date(2020, 1, 2)]
    loaded = again(td.QTable(labels, range(3, 5)))
    assert [(type(x), x) for x in loaded.states] == [(type(x), x) for x in labels]
    assert list(loaded.actions) == [3, 4]


def test_a_simulator_is_given_again_to_resume(again):
    def step(state, action, rng):
        return state + rng.normal() + action, -abs(state), abs(state) > 3

    env = td.Simulator(lambda rng: 0.0, step, actions=2, low=[-3], high=[3])
    result = td.train(td.QLearning(), env, steps=100, runs=2, seed=0)
    assert future(again(result, env=env)) == future(result)
    bare = again(again(result))
    assert bare[1].q == result[1].q
    with pytest.raises(ValueError, match="pass it again"):
        future(bare)
    with pytest.raises(ValueError, match="must be the simulator that was saved"):
        again(result, env=WALK)


def test_a_gymnasium_result_can_be_read_but_not_resumed(again):
    result = td.train(td.QLearning(), gym.Wrapper(gym.make("Blackjack-v1")), episodes=50, seed=0)
    loaded = again(result)
    assert (loaded.q, loaded.returns.tolist()) == (result.q, result.returns.tolist())
    with pytest.raises(ValueError, match="read but not resumed"):
        future(loaded)


def test_an_agent_that_holds_code_is_given_again(again):
    def agent(alpha):
        return td.QLearning(alpha, policy=td.CustomPolicy(lambda values: np.exp(values)))

    result = td.train(agent(0.5), WALK, steps=50, seed=0)
    assert future(again(result, agent=agent(0.5))) == future(result)
    with pytest.raises(ValueError, match="pass it again"):
        again(result)
    with pytest.raises(ValueError, match="agent must be the QLearning"):
        again(result, agent=agent(0.4))
    with pytest.raises(TypeError, match="use pickle"):
        again(agent(0.5))


def test_a_cut_or_changed_file_is_refused_or_unharmed(path):
    result = samples()["result"]
    td.save(result, path)
    whole = path.read_bytes()
    for place in range(0, len(whole), 97):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="cut short, damaged"):
            td.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            loaded = td.load(path)
        except ValueError:
            continue
        assert future(loaded) == future(result)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 99}, "version 99 of the format"), ({}, "checksum")]
)
def test_a_newer_or_edited_file_is_refused(path, change, message):
    td.save(WALK, path)
    with np.load(path) as file:
        members = dict(file)
    manifest = json.dumps(json.loads(members["manifest"].tobytes()) | change)
    np.savez(path, **members | {"manifest": np.frombuffer(manifest.encode(), np.uint8)})
    with pytest.raises(ValueError, match=message):
        td.load(path)


def test_an_array_whose_shape_has_shrunk_is_refused(path):
    td.save([np.arange(9000.0)], path)
    path.write_bytes(path.read_bytes().replace(b"(9000,)", b"(1000,)"))
    with pytest.raises(ValueError, match="damaged"):
        td.load(path)


@pytest.mark.parametrize("name", ["pathlib.Path", "files.archive.Path", "sys", "DivergenceError"])
def test_only_our_own_classes_are_made(path, name):
    archive.write(path, lambda _: {"type": "object", "class": name, "arguments": [], "id": 0})
    with pytest.raises(ValueError, match="does not have"):
        td.load(path)
