"""Many runs of a rule on a problem."""

from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.progress import Progress
from ..errors import attach_result
from ..policies import Policy
from ..schedules import Schedule
from . import rules
from .curves import Curves, Record
from .problems import Numbers, Problem
from .rules import Rule


def simulate(
    rule: Policy | Rule,
    problem: Problem,
    *,
    steps: int,
    runs: int = 1,
    alpha: float | Schedule | None = None,
    init: float | Numbers | None = None,
    seed: int | None = None,
    first_run: int = 0,
    points: int = 1000,
    record: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Curves:
    """Play independent runs of a rule on a problem, and average their curves.

    Args:
        rule: A policy such as `td.UCB()`, or a rule of `td.bandits`.
        problem: `Testbed`, `Gaussian`, `Bernoulli`, `Drifting`, `Linear` or `Samples`.
        steps: The pulls in each run.
        runs: How many runs. Run i is the same whatever `runs` and `threads` are.
        alpha: The step size of a policy's estimates. None gives sample averages.
        init: Where those estimates start: 0, another number, or one for each arm.
        seed: Decides every draw. None draws a seed, which the result records.
        first_run: The number of the first run, to play an experiment in pieces.
        points: The most points on a curve. Longer runs are averaged over windows.
        record: Also keep every pull, in `Curves.record`.
        threads: None uses every core.
        progress: Whether a long call draws a bar. None draws one in a terminal or a notebook.

    Returns:
        `Curves` of the reward, the share of optimal pulls and the regret, with standard errors.

    Raises:
        KeyboardInterrupt: Its `result` holds the `Curves` of the work so far.

    >>> problem = td.bandits.Bernoulli([0.1, 0.9])
    >>> curves = td.bandits.simulate(td.bandits.Thompson(), problem, steps=200, runs=100, seed=0)
    >>> bool(curves.optimal[-1] > 0.9)
    True
    """
    wanted = "one of td.bandits, such as Testbed() or Bernoulli(means)"
    checks.require_instance("problem", problem, Problem, wanted)
    info = problem._setting()
    spec = rules.spec(rule, info, alpha, init)
    if spec["unit_rewards"] and not info.unit_rewards:
        raise ValueError(f"{problem!r} pays rewards outside [0, 1]: {spec['unit_rewards']}")
    spec |= {
        "problem": problem._spec(),
        # Pulls are counted in floats, which are exact this far.
        "steps": checks.count("steps", steps, high=2**53),
        "runs": checks.count("runs", runs),
        "first_run": checks.count("first_run", first_run, 0),
        "seed": checks.seed(seed),
        "points": checks.count("points", points),
        "record": checks.flag("record", record),
    }
    with Progress(spec["steps"] * spec["runs"], "pulls", progress) as bar:
        threads = checks.threads(threads, spec["runs"])
        done, interruption = _core.bandits.simulate(spec, threads, bar)
    curves = _curves(rule, problem, spec, done) if done["steps"] else None
    if interruption is not None:
        attach_result(interruption, curves)
        raise interruption
    assert curves is not None
    return curves


def _curves(
    rule: Policy | Rule, problem: Problem, spec: dict[str, Any], done: dict[str, Any]
) -> Curves:
    steps, runs, width = done["steps"], len(done["total_reward"]), done["width"]
    starts = np.arange(0, steps, width, dtype=np.int64)
    x = np.minimum(starts + width, steps)
    means, squares = done["moments"].reshape(-1, 3, 2).T
    errors = np.sqrt(squares / (runs * (runs - 1.0))) if runs > 1 else np.full(means.shape, np.nan)
    widths = (x - starts).astype(np.float64)
    record = None
    if spec["record"]:
        contexts = done["contexts"].reshape(runs, steps, problem._setting().features)
        names = "arms", "rewards", "means", "values"
        record = Record(**{name: done[name].reshape(runs, -1) for name in names}, contexts=contexts)
    return Curves(
        rule=rule,
        problem=problem,
        steps=steps,
        runs=runs,
        seed=spec["seed"],
        x=x,
        reward=means[0] / widths,
        reward_se=errors[0] / widths,
        optimal=means[1] / widths,
        optimal_se=errors[1] / widths,
        regret=means[2].copy(),
        regret_se=errors[2].copy(),
        total_reward=done["total_reward"],
        total_regret=done["total_regret"],
        record=record,
    )
