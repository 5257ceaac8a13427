"""Putting an object to work, since a bad setting or an altered state may only bite then."""

import contextlib
import functools
import io

import numpy as np
from gymnasium.error import ResetNeeded

import tdzero as td
from abuse.calls import CAR, WALK, trained

REFUSALS = (TypeError, ValueError, MemoryError, td.DivergenceError, td.EpisodeTooLongError)


def use(made, tolerated=REFUSALS):
    for job in (*_jobs(made), *_readings(made), lambda: repr(made)):
        with contextlib.suppress(tolerated):
            job()


def _readings(made):
    for name in dir(type(made)) if type(made).__module__.startswith("tdzero") else ():
        lazy = isinstance(getattr(type(made), name), property | functools.cached_property)
        if lazy and not name.startswith("_"):
            yield functools.partial(_read, made, name)


def _read(made, name):
    try:
        getattr(made, name)
    except AttributeError as error:
        # It is how a result says that its agent learns no such thing.
        if "has no attribute" in str(error):
            raise


def _learn(agent, env=WALK):
    result = trained(agent, env)
    result._batch.runs.write(0, saved := io.BytesIO())
    try:
        td.train(result.agent, env, steps=0)._batch.runs.read(0, saved)
    except ValueError as error:
        raise AssertionError("what training leads to must load again") from error
    return result.returns, result.policy


def _simulate(rule, problem):
    return td.bandits.simulate(rule, problem, steps=9, runs=2, seed=0)


def _first_state(states, dimensions):
    return np.zeros(dimensions) if states is None else states[0]


def _drive(learner):
    env = learner._setup.env
    state = _first_state(env.states, env._dimensions)
    for step in range(8):
        if not env._action_box:
            learner.probabilities(state)
        learner.observe(state, learner.act(state), 1.0, state, terminated=step == 5)


def _ask(function, q):
    return function(_first_state(q.states, 2))


def _serve(bandit):
    context = np.ones(bandit._width) if bandit._width else None
    for _ in range(3):
        bandit.update(bandit.decide(context), reward=1.0)
        bandit.update(bandit.choose(context), 0.0, context)
    return bandit.decide(context, k=2), bandit.summary(), bandit.merge(bandit.copy())


def _step(env):
    with contextlib.suppress(ResetNeeded):
        env.step(0)
    return env.reset(seed=0), env.step(1)


def _jobs(made):
    match made:
        case td.Agent():
            return lambda: _learn(made), lambda: _learn(made, CAR)
        case td.Features():
            agent = td.QLearning(features=made)
            return lambda: made(np.zeros((2, made.dimensions))), lambda: _learn(agent, CAR)
        case td.Schedule():
            return [lambda: _learn(td.QLearning(alpha=made))]
        case td.bonus.Bonus():
            return _jobs(td.QLearning(bonus=made))
        case td.MDP():
            return lambda: _learn(None, made), lambda: td.solve(made, 0.5).q
        case td.Environment():
            return [lambda: _learn(None, made)]
        case td.POMDP():
            return lambda: made.to_mdp(max_states=20), lambda: td.solve(made, 0.5, seconds=0.01)
        case td.LSPI() | td.FittedQ():
            return [lambda: made.fit(WALK, steps=30, seed=0)]
        case td.Result():
            resumed = functools.partial(td.resume, made, threads=1)
            return (
                lambda: resumed(steps=60).returns,
                lambda: resumed(episodes=1, episode_cap=200)[0].q,
                lambda: _drive(made[0].learner()),
                made.gap,
            )
        case td.Learner():
            return [lambda: _drive(made)]
        case td.ActionValues():
            return lambda: _ask(made, made), lambda: _ask(td.Softmax().on(made), made)
        case td.ValuePolicy():
            return lambda: _ask(made, made.q), lambda: _ask(made.probabilities, made.q)
        case td.GaussianPolicy():
            return [lambda: made(np.zeros(made._dimensions or 1), sample=True)]
        case td.Solution():
            return made.to_pandas, lambda: td.evaluate(made.mdp, made.policy, 0.5)
        case td.Sweep():
            return made.to_pandas, lambda: made.best("returns")
        case td.bandits.Problem():
            return [lambda: _simulate(td.UCB(), made)]
        case td.Policy() | td.bandits.Rule():
            problems = td.bandits.Bernoulli([0.1, 0.5]), td.bandits.Linear(2, 2)
            return [functools.partial(_simulate, made, problem) for problem in problems]
        case td.bandits.Bandit():
            return [lambda: _serve(made)]
    return [lambda: _step(made)] if hasattr(made, "observation_space") else []
