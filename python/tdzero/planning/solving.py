"""Solving a model, and evaluating a policy on it."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._base import checks
from .._base.by_label import by_label
from .._base.checks import Floats
from .._base.progress import Progress
from .._core import planning
from ..envs.as_model import as_model
from ..models import MDP
from ..models.pomdp import BeliefMDP
from ..policies.reading import Tabulated, tabulate
from .solution import Solution, threads_for

MAX_ITERATIONS = 1_000_000
_SOLVERS = ("auto", "value_iteration", "policy_iteration", "modified_policy_iteration")
_EVALUATORS = ("auto", "direct", "iterative")


def solve(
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
    max_iterations: int = MAX_ITERATIONS,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values and policy, with a proven bound on their error. Time limits are ignored.

    They solve Bellman's equation, `v(s) = max_a [R(s, a) + γ · Σ P(s, a, s') · v(s')]`.

    Args:
        mdp: An `MDP`, a Gymnasium environment that `MDP.from_gymnasium` accepts, its id, or a
            function that makes one of these.
        gamma: The discount. At 1 the optimum is over the policies that surely end, ties go to the
            one that ends soonest, and a state that cannot end is worth −inf, or inf for costs.
            With `horizon` it is 1 unless given.
        tol: The largest error to accept. By default each value is accurate to about 1e-10 of its
            own scale, the expected discounted size of its rewards, or to what rounding allows.
            One that cannot be proved raises, and names one that can.
        method: How to search. Every method ends with the same proof.
        minimize: Whether the rewards are costs.
        horizon: Plan for this many steps, by backward induction.
        final: With `horizon`, what each state is worth after the last step: S numbers, a dict or
            a function of the state.
        average: Maximise the long-run reward of a step. The bound then covers `gain`.
        max_iterations: Needing more backups than this is an error.
        threads: By default every core, if the model is large enough to gain from them.
        progress: Whether a long call shows a bar; by default, in terminals and notebooks.

    Returns:
        A `Solution`, with `v`, `q`, `policy` and `bound`.

    >>> solution = td.solve(td.envs.Student(), gamma=1)
    >>> solution.policy("C1"), round(solution.value("C1"), 6)
    ('study', 6.0)
    """
    _check_method(method, _SOLVERS)
    wanted = settings(gamma, tol, method, minimize, horizon, average, max_iterations)
    return _run(as_model(mdp), None, wanted, final, threads, progress)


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
        max_iterations: Needing more backups than this is an error.
        threads: By default every core, if the model is large enough to gain from them.
        progress: Whether a long call shows a bar; by default, in terminals and notebooks.

    Returns:
        A `Solution`, with `v`, `q` and `bound`.

    >>> round(td.evaluate(td.envs.RandomWalk(), "uniform", gamma=1).start_value, 6)
    0.5
    """
    _check_method(method, _EVALUATORS)
    wanted = settings(gamma, tol, method, minimize, horizon, average, max_iterations)
    mdp = as_model(mdp)
    table = tabulate(policy, mdp, horizon=wanted["horizon"])
    return _run(mdp, table, wanted, final, threads, progress)


def settings(
    gamma: object,
    tol: object = None,
    method: str = "auto",
    minimize: object = False,
    horizon: object = None,
    average: object = False,
    max_iterations: object = MAX_ITERATIONS,
) -> dict[str, Any]:
    """The checked arguments, as the engine reads them."""
    average = checks.flag("average", average)
    if average and (horizon is not None or gamma not in (None, 1)):
        raise ValueError("average=True has no discount and no horizon: leave out gamma and horizon")
    if gamma is None and horizon is None and not average:
        raise TypeError("say what to add up: give gamma, such as 0.99, or horizon, or average=True")
    return {
        "gamma": 1.0 if gamma is None else checks.number("gamma", gamma, 0, 1),
        "horizon": None if horizon is None else checks.count("horizon", horizon),
        "average": average,
        "minimize": checks.flag("minimize", minimize),
        "method": method,
        "tol": None if tol is None else checks.number("tol", tol, 0, above=True),
        "max_iterations": checks.count("max_iterations", max_iterations),
    }


def _check_method(method: object, known: tuple[str, ...]) -> None:
    if not isinstance(method, str) or method not in known:
        listed = ", ".join(map(repr, known))
        raise ValueError(f"method must be one of {listed}, not {checks.describe(method)}")


def _run(
    mdp: MDP,
    policy: Tabulated | None,
    wanted: dict[str, Any],
    final: Any,
    threads: int | None,
    show: bool | None,
) -> Solution:
    if not isinstance(mdp, BeliefMDP):
        return solve_as_given(mdp, policy, wanted, final, threads, show)
    solution = solve_as_given(mdp, policy, wanted | {"tol": None}, final, threads, show)
    solution._cover_rounded_beliefs(is_optimal=policy is None)
    if wanted["tol"] is not None and solution.bound > wanted["tol"]:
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
    threads: int | None = None,
    show: bool | None = None,
) -> Solution:
    """With a bound for the model itself, even if that only approximates a hidden problem."""
    horizon = wanted["horizon"]
    if final is not None and horizon is None:
        raise ValueError("final gives the values after the last step, so it needs horizon")
    last = None if final is None else _final_values(mdp, final)
    with Progress(horizon, "backups", show) as report:
        values, actions, bound, gain, iterations = planning.solve(
            mdp, policy, wanted, last, threads_for(mdp, threads), report
        )
    if gain is not None:
        values[~mdp.terminal] -= mdp.start @ values
    followed = actions if policy is None else policy
    return Solution(mdp, wanted, values, followed, bound, gain, iterations)


def _final_values(mdp: MDP, final: Any) -> Floats:
    if isinstance(final, Mapping):
        given = np.zeros(len(mdp.states))
        for state, value in final.items():
            given[mdp.states.position(state)] = checks.number(f"final[{state!r}]", value)
    elif callable(final):
        live = zip(mdp.states, mdp.terminal.tolist(), strict=True)
        given = checks.bounded("final", [0.0 if ends else final(state) for state, ends in live])
    else:
        given = checks.bounded("final", by_label("final", final, mdp.states))
    if given.shape != (len(mdp.states),):
        raise ValueError(f"final must have a number for each of the {len(mdp.states):,} states")
    return np.where(mdp.terminal, 0.0, given)
