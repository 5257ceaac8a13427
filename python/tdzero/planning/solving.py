"""Solving a model, and evaluating a policy on it."""

import math
from typing import Any, Literal, overload

import numpy as np

from .._base import checks
from .._base.progress import Progress
from .._core import planning
from ..envs.as_model import as_model
from ..errors import attach_result
from ..models import MDP, POMDP
from ..models.pomdp import BeliefMDP
from ..policies.reading import Tabulated, tabulate
from . import belief_plan, randomised
from .belief_plan import BeliefPlan
from .solution import Solution, threads_for
from .state_values import final_values, goal_mask, initial_values

MAX_ITERATIONS = 1_000_000
_SOLVERS = ("auto", "value_iteration", "policy_iteration", "modified_policy_iteration")
_EVALUATORS = ("auto", "direct", "iterative")


@overload
def solve(mdp: POMDP, gamma: float | None = None, **keywords: Any) -> BeliefPlan: ...
@overload
def solve(mdp: Any, gamma: float | None = None, **keywords: Any) -> Solution: ...
def solve(  # type: ignore[misc]
    mdp: Any,
    gamma: float | None = None,
    *,
    tol: float | None = None,
    method: Literal[
        "auto", "value_iteration", "policy_iteration", "modified_policy_iteration"
    ] = "auto",
    minimize: bool = False,
    horizon: int | None = None,
    final: Any = None,
    average: bool = False,
    reach: Any = None,
    tau: float = 0.0,
    constraints: Any = None,
    init: Any = None,
    history: bool = False,
    max_iterations: int = MAX_ITERATIONS,
    seconds: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution | BeliefPlan:
    """The optimal values and policy, with a proven bound on their error. Time limits are ignored.

    They solve Bellman's equation, `v(s) = max_a [R(s, a) + γ · Σ P(s, a, s') · v(s')]`.

    Args:
        mdp: An `MDP`, a Gymnasium environment that `MDP.from_gymnasium` accepts, its id, or a
            function that makes one of these. Or a `POMDP`, whose `gamma` is by default its file's.
        gamma: The discount. At 1 the optimum is over the policies that surely end, ties go to the
            one that ends soonest, and a state that cannot end is worth −inf, or inf for costs.
            With `horizon` it is 1 unless given.
        tol: The largest error to accept. By default each value is accurate to about 1e-10 of its
            own scale, the expected discounted size of its rewards, or to what rounding allows.
            One that cannot be proved raises, and names one that can.
        method: How to search. Every method ends with the same proof.
        minimize: Whether the rewards are costs, or with `reach` to find the least chance.
        horizon: Plan for this many steps, by backward induction.
        final: With `horizon`, what each state is worth after the last step: S numbers, a dict or
            a function of the state.
        average: Maximise the long-run reward of a step. The bound then covers `gain`, and `gains`
            for each state.
        reach: Ignore the rewards, and maximise the chance of ever arriving in these states, or of
            arriving within `horizon`: a state, a list, S booleans or a function of the state.
        tau: A temperature. Above 0 it solves the soft equation, `v = tau · log Σ exp(q / tau)`,
            and gives the softmax policy.
        constraints: A list of `(cost, budget)`, each cost shaped like `R`. The policy, which may be
            random, keeps each cost's expected discounted sum from the start within its budget.
        init: Values to start from, such as `earlier.v`, in any form that `final` takes. They
            change the time, but not the answer or its proof.
        history: Keep each backup's values in `solution.history`.
        max_iterations: Needing more backups than this is an error, whose `.result` holds the last
            values and their bound, as after Ctrl-C.
        seconds: For a `POMDP`, when to stop if the bounds are not yet within `tol` of each other.
            If neither is given, it is 10.
        threads: By default every core, if the model is large enough to gain from them.
        progress: Whether a long call shows a bar; by default, in terminals and notebooks.

    Returns:
        A `Solution`, with `v`, `q`, `policy` and `bound`. For a `POMDP` it is a `BeliefPlan`, with
        `lower`, `upper` and `policy`.

    >>> solution = td.solve(td.envs.Student(), gamma=1)
    >>> solution.policy("C1"), round(solution.value("C1"), 6)
    ('study', 6.0)
    """
    _check_method(method, _SOLVERS)
    tau = 0.0 if tau is None else checks.number("tau", tau, 0)
    if reach is not None:
        if tau or constraints is not None or isinstance(mdp, POMDP):
            raise ValueError(
                "reach cannot be combined with tau, constraints or a POMDP: use rewards"
            )
        gamma = _gamma_of_reach(gamma, final, average)
    if isinstance(mdp, POMDP) and gamma is None and horizon is None and not average:
        gamma = belief_plan.own_discount(mdp)
    wanted = settings(gamma, tol, method, minimize, horizon, average, max_iterations, history)
    if isinstance(mdp, POMDP):
        others = {"final": final, "init": init, "tau": tau or None, "constraints": constraints}
        others["max_iterations"] = None if max_iterations == MAX_ITERATIONS else max_iterations
        return belief_plan.plan(mdp, wanted, others, seconds, threads, progress)
    if seconds is not None:
        raise ValueError("only the search of a POMDP stops after some seconds: give tol instead")
    if tau or constraints is not None:
        mdp = as_model(mdp)
        found = randomised.search(mdp, wanted, tau, constraints, final, init, threads, progress)
        return solution_from(mdp, None, wanted, found)
    return _run(as_model(mdp), None, wanted, final, init, reach, threads, progress)


def evaluate(
    mdp: Any,
    policy: Any,
    gamma: float | None = None,
    *,
    tol: float | None = None,
    method: Literal["auto", "direct", "iterative"] = "auto",
    minimize: bool = False,
    horizon: int | None = None,
    final: Any = None,
    average: bool = False,
    reach: Any = None,
    init: Any = None,
    history: bool = False,
    max_iterations: int = MAX_ITERATIONS,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """The values of a policy, with a proven bound on their error.

    Args:
        mdp: A finite model, in any form that `solve` takes.
        policy: `solution.policy`, `result.policy`, a rule such as `td.Softmax().on(q)`, "uniform",
            an (S, A) array of probabilities, a list of S actions, or a dict or function that gives
            each state an action or probabilities by action.
        gamma: The discount. At 1 a state from which the policy may pay for ever is worth −inf, and
            one from which it may earn for ever inf. With `horizon` it is 1 unless given.
        tol: The largest error to accept, as in `solve`.
        method: "direct" factorises I − γP, and "iterative" only sweeps.
        minimize: Changes no value, but marks `q` as costs.
        horizon: Add up this many steps.
        final: With `horizon`, what each state is worth after the last step, as in `solve`.
        average: Give the long-run reward of a step. The bound then covers `gain`.
        reach: Give the chance of arriving in these states, as in `solve`.
        init: Values to start from, as in `solve`.
        history: Keep each backup's values in `solution.history`.
        max_iterations: Needing more backups than this is an error, as in `solve`.
        threads: By default every core, if the model is large enough to gain from them.
        progress: Whether a long call shows a bar; by default, in terminals and notebooks.

    Returns:
        A `Solution`, with `v`, `q` and `bound`.

    >>> round(td.evaluate(td.envs.RandomWalk(), "uniform", gamma=1).start_value, 6)
    0.5
    """
    _check_method(method, _EVALUATORS)
    if reach is not None:
        gamma = _gamma_of_reach(gamma, final, average)
    wanted = settings(gamma, tol, method, minimize, horizon, average, max_iterations, history)
    mdp = as_model(mdp)
    table = tabulate(policy, mdp, horizon=wanted["horizon"])
    return _run(mdp, table, wanted, final, init, reach, threads, progress)


def settings(
    gamma: object,
    tol: object = None,
    method: str = "auto",
    minimize: object = False,
    horizon: object = None,
    average: object = False,
    max_iterations: object = MAX_ITERATIONS,
    history: object = False,
) -> dict[str, Any]:
    """The checked arguments, as the engine reads them."""
    average = checks.flag("average", average)
    if average and (horizon is not None or gamma not in (None, 1)):
        raise ValueError("average=True has no discount and no horizon: leave out gamma and horizon")
    if gamma is None and horizon is None and not average:
        raise TypeError("say what to add up: give gamma, such as 0.99, or horizon, or average=True")
    if (history := checks.flag("history", history)) and horizon is not None:
        raise ValueError(
            "a horizon keeps every step's values: leave out history, and use .at(step)"
        )
    return {
        "gamma": 1.0 if gamma is None else checks.number("gamma", gamma, 0, 1),
        "horizon": None if horizon is None else checks.count("horizon", horizon),
        "average": average,
        "minimize": checks.flag("minimize", minimize),
        "method": method,
        "tol": None if tol is None else checks.number("tol", tol, 0, above=True),
        "max_iterations": checks.count("max_iterations", max_iterations),
        "history": history,
    }


def _gamma_of_reach(gamma: object, final: object, average: object) -> float:
    if gamma not in (None, 1) or final is not None or checks.flag("average", average):
        raise ValueError(
            "reach gives a chance, and not a reward: leave out gamma, final and average"
        )
    return 1.0


def _check_method(method: object, known: tuple[str, ...]) -> None:
    if not isinstance(method, str) or method not in known:
        listed = ", ".join(map(repr, known))
        raise ValueError(f"method must be one of {listed}, not {checks.describe(method)}")


def _run(
    mdp: MDP,
    policy: Tabulated | None,
    wanted: dict[str, Any],
    final: Any,
    init: Any,
    reach: Any,
    threads: int | None,
    show: bool | None,
) -> Solution:
    asked = wanted | {"tol": None} if isinstance(mdp, BeliefMDP) else wanted
    try:
        solution = solve_as_given(mdp, policy, asked, final, init, reach, threads, show)
    except BaseException as error:
        if isinstance(unfinished := getattr(error, "result", None), Solution):
            unfinished._cover_model_error(is_optimal=False)
        raise
    solution._cover_model_error(is_optimal=policy is None)
    if isinstance(mdp, BeliefMDP) and solution.bound > (wanted["tol"] or math.inf):
        raise ValueError(
            f"cannot prove tol={wanted['tol']:g}, because beliefs rounded to {mdp.resolution:g}"
            f" may move a value by {solution.bound:.2g}: use a finer resolution, or a larger tol"
        )
    return solution


def solve_as_given(
    mdp: MDP,
    policy: Tabulated | None,
    wanted: dict[str, Any],
    final: Any = None,
    init: Any = None,
    reach: Any = None,
    threads: int | None = None,
    show: bool | None = None,
) -> Solution:
    """With a bound for the model itself, even if that only approximates a hidden problem."""
    horizon = wanted["horizon"]
    if final is not None and horizon is None:
        raise ValueError("final gives the values after the last step, so it needs horizon")
    if init is not None and horizon is not None:
        raise ValueError("a horizon is solved exactly, from final=: leave out init")
    last = None if final is None else final_values(mdp, final)
    first = None if init is None else initial_values(mdp, init)
    goals = None if reach is None else goal_mask(mdp, reach)
    with Progress(horizon, "backups", show) as report:
        threads = threads_for(mdp, threads)
        found = planning.solve(mdp, policy, wanted, last, first, goals, threads, report)
    return solution_from(mdp, policy, wanted, found | {"goals": goals})


def solution_from(
    mdp: MDP, policy: Tabulated | None, wanted: dict[str, Any], found: dict[str, Any]
) -> Solution:
    """The engine's answer as a `Solution`, which an error carries if the solve did not finish."""
    error, unfinished = found.pop("error", None), found.pop("unfinished", None)
    if "values" not in found:
        attach_result(error, None)
        raise error
    if wanted["horizon"] is not None and (steps := found["iterations"]) < wanted["horizon"]:
        wanted = wanted | {"horizon": steps}
        if isinstance(policy, np.ndarray) and policy.dtype == np.uint32:
            policy = policy[-steps * len(mdp.states) :]
    actions = found.pop("actions")
    tables = [found["values"][None]]
    if "history" in found:
        values, *others = found["history"]
        tables.append(values.reshape(-1, len(mdp.states)))
        found["history"] = (tables[-1], *others)
    if found["gain"] is not None:
        for row in (row for table in tables for row in table):
            row[~mdp.terminal] -= mdp.start @ row
    solution = Solution(mdp, wanted, followed=actions if policy is None else policy, **found)
    if error is None and unfinished is None:
        return solution
    error = ValueError(unfinished) if error is None else error
    attach_result(error, solution)
    raise error
