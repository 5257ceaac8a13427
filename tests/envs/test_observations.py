"""Gymnasium's nested spaces, and `state=`."""

import collections
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tdzero as td

LENGTH = 5


class Corridor(gym.Env):
    """Five cells, with a reward at the right end. `show` makes the observation of a cell."""

    action_space = spaces.Discrete(2)

    def __init__(self, space=None, show=int):
        self.observation_space, self.show = space or spaces.Discrete(LENGTH), show
        self.cell = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.show(0), {}

    def step(self, action):
        self.cell = max(self.cell + 2 * action - 1, 0)
        ends = self.cell == LENGTH - 1
        return self.show(self.cell), float(ends), ends, False, {}


def bits(cell):
    return np.eye(LENGTH, dtype=np.int8)[cell]


def image(cell):
    return np.full((2, 3, 2), 50 * cell, np.uint8)


def nested(cell):
    return {"view": image(cell), "more": (cell % 2, {"bits": bits(cell)}), "task": "go right"}


def measured(cell):
    return {"x": np.array([cell / 4], np.float32), "odd": cell % 2}


IMAGE = spaces.Box(0, 255, (2, 3, 2), np.uint8)
MORE = spaces.Tuple([spaces.Discrete(2), spaces.Dict(bits=spaces.MultiBinary(LENGTH))])
NESTED = spaces.Dict(view=IMAGE, more=MORE, task=spaces.Text(10))
MEASURED = spaces.Dict(x=spaces.Box(0, 1), odd=spaces.Discrete(2))
KEYED = {
    "MultiBinary": (spaces.MultiBinary(LENGTH), bits),
    "image": (IMAGE, image),
    "nested": (NESTED, nested),
    "vast": (spaces.MultiDiscrete([1000] * LENGTH), bits),
    "Sequence": (spaces.Sequence(spaces.Discrete(2)), lambda cell: (1,) * cell),
}


def trained(env, agent=None, steps=400, **keywords):
    return td.train(agent or td.QLearning(0.5), env, steps=steps, seed=0, **keywords)


@pytest.mark.parametrize(("space", "show"), KEYED.values(), ids=KEYED)
def test_whole_numbers_in_any_shape_are_states(space, show, tmp_path):
    result, wanted = trained(Corridor(space, show), record=True), trained(Corridor()).q
    td.save(result, tmp_path / "result.npz")
    for copy in (result, td.load(tmp_path / "result.npz")):
        assert len(copy.q.states) == LENGTH
        assert all(np.array_equal(copy.q(show(cell)), wanted(cell)) for cell in range(LENGTH))
    assert result.q.states.position(result.transitions.to_pandas().state[0]) == 0
    assert td.rollout(Corridor(space, show), result.policy).lengths == [LENGTH - 1]


def test_nested_states_resume_from_a_pickle():
    early = pickle.loads(pickle.dumps(trained(Corridor(NESTED, nested), steps=3)))
    assert td.resume(early, steps=397).q == trained(Corridor(NESTED, nested)).q


@pytest.mark.parametrize("record", [False, True])
def test_a_function_is_given_the_observation_itself(record):
    def policy(observation):
        return int(observation["view"].shape == (2, 3, 2))

    played = td.rollout(Corridor(NESTED, nested), policy, time_limit=9, record=record)
    assert played.lengths == [LENGTH - 1]


def test_a_dict_with_floats_is_a_point_in_the_order_of_its_keys():
    flat = Corridor(spaces.Box(0, 1, (2,)), lambda cell: np.array([cell % 2, cell / 4]))
    result = trained(Corridor(MEASURED, measured))
    assert np.array_equal(result.q.weights, trained(flat).q.weights)
    assert result.policy(measured(2)) == result.policy([0, 0.5]) == 1
    assert td.rollout(Corridor(MEASURED, measured), result.policy).lengths == [LENGTH - 1]
    assert td.rollout(Corridor(MEASURED, measured), lambda seen: seen["odd"] | 1).lengths == [4]


@pytest.mark.parametrize("name", ["MultiBinary", "image"])
def test_features_and_networks_still_take_coordinates(name):
    space, show = KEYED[name]
    result = trained(Corridor(space, show), td.DQN(hidden=(4,)), steps=5, record=True)
    assert result.transitions.states[0].tolist() == show(0).ravel().tolist()


def test_text_beside_floats_asks_for_state():
    space = spaces.Dict(x=spaces.Box(0, 1), name=spaces.Text(3))
    with pytest.raises(TypeError, match="give a state="):
        trained(Corridor(space, lambda cell: {"x": np.zeros(1), "name": "a"}))


def corner(observation):
    return int(observation["view"][0, 0, 0]) // 50


def test_state_gives_a_key():
    result = trained(Corridor(NESTED, nested), state=corner, evaluate_every=400)
    assert np.array_equal(result.q.values, trained(Corridor()).q.values)
    assert result.evaluation.returns.tolist() == [[1.0]]
    loaded = pickle.loads(pickle.dumps(result.policy))
    for env, policy, state in (
        (Corridor(NESTED, nested), result.policy, None),
        (result.env, loaded, None),
        (result.env, loaded, corner),
        (Corridor(NESTED, nested), lambda cell: int(cell in range(LENGTH)), corner),
    ):
        assert td.rollout(env, policy, state=state, time_limit=9).lengths == [LENGTH - 1]
    with pytest.raises(ValueError, match="learned through state="):
        td.rollout(Corridor(NESTED, nested), loaded)


@pytest.mark.parametrize("agent", [td.QLearning(features=td.Tiles([0], [4])), td.DQN(hidden=(4,))])
def test_state_gives_a_point_to_features_and_networks(agent):
    line = Corridor(spaces.Box(-np.inf, np.inf), lambda cell: np.array([cell]))
    result = trained(Corridor(NESTED, nested), agent, state=corner)
    assert np.array_equal(result.q.weights, trained(line, agent).q.weights)
    assert result.learner().act(2.0) in (0, 1)
    with pytest.raises(ValueError, match="must be finite"):
        trained(Corridor(NESTED, nested), agent, state=lambda observation: np.nan)


def test_state_may_read_the_environment_that_is_stepped():
    env = Corridor(show=lambda cell: 0)
    result = trained(env, state=lambda _: env.cell, runs=2)
    assert result[0].q == trained(Corridor()).q
    assert td.rollout(env, result[0].policy, state=lambda _: env.cell).lengths == [LENGTH - 1]
    with pytest.raises(TypeError, match="not the one that is stepped"):
        trained(Corridor(), state=lambda _: env.cell)


def test_state_works_on_native_environments_and_resumes_from_a_file(tmp_path):
    def rounded(observation):
        return np.round(observation[2:], 1)

    td.save(trained("CartPole-v1", steps=100, state=rounded), path := tmp_path / "pole.npz")
    whole = trained("CartPole-v1", state=rounded)
    assert td.resume(td.load(path, state=rounded), steps=300).q == whole.q
    with pytest.raises(ValueError, match="pass it again"):
        td.resume(td.load(path), steps=1)
    swept = td.sweep(whole.agent, "CartPole-v1", steps=400, runs=1, seed=0, state=rounded)
    assert swept.to_pandas()["lengths"][0] == pytest.approx(np.nanmean(whole.lengths))


def test_state_keeps_a_models_masks():
    model = td.envs.Inventory()
    listed, named = trained(model), trained(model, state=lambda stock: f"stock {stock}")
    assert all(np.array_equal(named.q(f"stock {s}"), listed.q(s)) for s in model.states)


def test_state_lets_a_simulator_keep_any_object():
    def step(hand, action, rng):
        hand["cards"].append(int(rng.integers(3)))
        return hand, float(action), len(hand["cards"]) == 4

    env = td.Simulator(lambda rng: {"cards": []}, step, actions=2)
    how = {"state": lambda hand: sorted(hand["cards"])}
    early = trained(env, steps=6, **how)
    assert td.resume(early, steps=94).q == td.resume(early, steps=94).q
    assert td.resume(early, steps=94).q == trained(env, steps=100, **how).q
    assert len(early.q.states[1]) == 1


def test_a_state_that_returns_nothing_is_refused():
    with pytest.raises(TypeError, match="state returned None"):
        trained(Corridor(), state=lambda observation: None)


def test_a_state_that_keeps_a_history_is_refused_but_one_with_a_cache_is_not():
    history, numbers = collections.deque(maxlen=2), {}

    def stacked(cell):
        history.append(cell)
        return tuple(history)

    with pytest.raises(ValueError, match="state gave two results for the observation"):
        trained(Corridor(), state=stacked)
    numbered = trained(Corridor(), state=lambda cell: numbers.setdefault(cell, len(numbers)))
    assert numbered.q == trained(Corridor(), state=int).q


def test_a_key_of_another_structure_is_refused(tmp_path):
    result, seen = trained(Corridor(NESTED, nested)), nested(1)
    td.save(result, tmp_path / "result.npz")
    misspelt = {"veiw" if key == "view" else key: part for key, part in seen.items()}
    short = seen | {"more": (1, {"bits": bits(1)[1:]})}
    for copy in (result, td.load(tmp_path / "result.npz"), result.learner()):
        assert not copy.q(seen | {"task": "stay"}).any()
        for wrong in ((seen, {}), seen["view"], misspelt, short, 3):
            for ask in (copy.q, copy.policy):
                with pytest.raises(ValueError, match="learned on observations like"):
                    ask(wrong)


def test_a_sequence_may_be_longer_than_any_seen():
    space = spaces.Dict(path=spaces.Sequence(spaces.Discrete(LENGTH)))
    q = trained(Corridor(space, lambda cell: {"path": (cell,)})).q
    assert not q({"path": (1, 2)}).any()
    with pytest.raises(ValueError, match="learned on observations like"):
        q({"pth": (1,)})


def test_long_observations_have_short_and_distinct_names():
    from matplotlib.figure import Figure

    result = trained(
        Corridor(NESTED, lambda cell: {"task": "go right"} | nested(cell)), record=True
    )
    assert max(map(len, repr(result.q).splitlines())) <= 100
    rows = result.q.plot(ax=Figure().subplots()).get_yticklabels()
    bars = result.plot_visits(ax=Figure().subplots()).get_xticklabels()
    for ticks in (rows, bars):
        assert len({tick.get_text() for tick in ticks}) == LENGTH
