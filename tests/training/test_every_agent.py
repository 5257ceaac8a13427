"""Every agent but PPO, which refuses both, does by hand and from a log what it does in `train`."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import tdzero as td

STEPS, SEED = 150, 4
SETTINGS = {
    "DQN": {"hidden": (8,), "warmup": 10, "batch_size": 4, "target_every": 9, "average": 5},
    "RMax": {"r_max": 1.0, "tries": 2},
}
NAMES = sorted({*td.agents.__all__} - {"Agent", "FeatureStep", "PPO", "Rule", "RuleStep"})
DEFAULTS = [getattr(td, name)(**SETTINGS.get(name, {})) for name in NAMES]
AGENTS = {type(agent).__name__: agent for agent in DEFAULTS} | {
    "Dyna-Q+": td.DynaQ(kappa=0.01),
    "SARSA(λ) by softmax": td.SarsaLambda(policy=td.Softmax(0.5)),
    "TD of q": td.TD(learn="q"),
    "n-step TD of q": td.NStepTD(learn="q"),
}
TABLE_ONLY = (td.DynaQ, td.PrioritizedSweeping, td.RMax)


def outcomes(state, action):
    yield 0.6, (state + action + 1) % 5, state / 4 - action / 3, False
    yield 0.3, state, -0.1, False
    yield 0.1, 0, 1.0, True


def ring(actions, time_limit=12):
    return td.MDP.explore(0, actions, outcomes, time_limit=time_limit)


def some(state):
    return [0, 1, 2][state % 2 :]


RING, MASKED = ring(3), ring(some)
UNLIMITED = {id(RING): ring(3, None), id(MASKED): ring(some, None)}
POLE = td.envs.CartPole()
BOX = [-2.4, -3, -0.21, -3], [2.4, 3, 0.21, 3]
PROBLEMS = {
    "table": (RING, None),
    "masked": (MASKED, None),
    "bins": (POLE, td.Bins(*BOX, 3)),
    "tiles": (POLE, td.Tiles(*BOX, tiles=1, tilings=3)),
    "dense": (POLE, td.RBF.grid(*BOX, 2)),
}


def cases():
    for name, agent in AGENTS.items():
        for kind, (env, features) in PROBLEMS.items():
            if kind not in ("tiles", "dense") or not isinstance(agent, TABLE_ONLY):
                yield pytest.param((replace(agent, features=features), env), id=f"{name}-{kind}")


@pytest.fixture(params=list(cases()))
def run(request):
    agent, env = request.param
    return td.train(agent, env, steps=STEPS, seed=SEED, record=True), env


def learned(source, log):
    """The values in every logged state."""
    values = source.v if getattr(source.agent, "learn", "q") == "v" else source.q
    return np.array([values(state) for state in log.states])


def allowed_in(env, state):
    return [env.actions[a] for a in np.flatnonzero(env.allowed[state])] if env is MASKED else None


def fresh(agent, env):
    spaces = {"actions": env.actions, "states": env.states, "low": env.low, "high": env.high}
    return td.Learner(agent, seed=SEED, **spaces)


def step_of(log, env, t):
    """The state, what it allows, and a function that has a learner observe the step."""
    state, reached = log.states[t], log.next_states[t]
    allowed, following = allowed_in(env, state), allowed_in(env, reached)
    if env.states is not None:
        state, reached = env.states[state], env.states[reached]
    step = state, env.actions[log.actions[t]], log.rewards[t], reached
    ends = log.terminated[t], log.truncated[t]
    return state, allowed, lambda learner: learner.observe(*step, *ends, next_allowed=following)


def test_a_learner_repeats_a_run_across_pickles_and_questions(run):
    result, env = run
    learner, log = fresh(result.agent, env), result.transitions
    for t in range(STEPS):
        state, allowed, observe = step_of(log, env, t)
        if t % 37 == 20:
            learner = pickle.loads(pickle.dumps(learner))
        assert learner.act(state, allowed) == env.actions[log.actions[t]]
        if t % 37 == 5:
            learner = pickle.loads(pickle.dumps(learner))
        if t % 3 == 0:
            learner.probabilities(*step_of(log, env, t // 2)[:2])
        if t % 7 == 0:
            learner.probabilities(state, allowed)
        observe(learner)
    expected = learned(result, log)
    np.testing.assert_array_equal(learned(learner, log), expected)
    assert np.ptp(expected) > 0


def test_a_replay_reaches_the_values_of_the_run(run):
    result, env = run
    log = result.transitions
    if "Sarsa" in type(result.agent).__name__:
        # The action picked at a time limit, or at the last step, is never taken, so no log has it.
        env = UNLIMITED.get(id(env), env)
        result = td.train(result.agent, env, episodes=6, seed=SEED, record=True)
    replayed = td.replay(result.agent, result.transitions, seed=SEED)
    np.testing.assert_array_equal(learned(replayed.learner(), log), learned(result, log))
    assert (replayed.probabilities > 0).all()


def test_a_trained_run_gives_a_copy_that_goes_on_learning(run):
    result, env = run
    learner, log = result.learner(), result.transitions
    before = learned(result, log)
    np.testing.assert_array_equal(learned(learner, log), before)
    twin = pickle.loads(pickle.dumps(learner))
    for t in range(STEPS):
        state, allowed, observe = step_of(log, env, t)
        assert learner.act(state, allowed) == twin.act(state, allowed)
        assert observe(learner) == observe(twin)
    assert learner.steps == 2 * STEPS
    assert (learned(learner, log) != before).any()
    np.testing.assert_array_equal(learned(result, log), before)


@pytest.mark.parametrize("kind", PROBLEMS)
def test_an_actor_critic_learns_the_same_without_being_asked_to_act(kind):
    env, features = PROBLEMS[kind]
    result = td.train(td.ActorCritic(features=features), env, steps=STEPS, seed=SEED, record=True)
    learner, log = fresh(result.agent, env), result.transitions
    for t in range(STEPS):
        state, allowed, observe = step_of(log, env, t)
        if allowed:
            learner.act(state, allowed)
        if t % 2:
            learner.probabilities(*step_of(log, env, t // 2)[:2])
        if t % 5 == 0:
            learner = pickle.loads(pickle.dumps(learner))
        observe(learner)
    np.testing.assert_array_equal(learned(learner, log), learned(result, log))
