"""What training returns."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base import extras
from .._base.checks import Floats, Integers
from .._base.labels import Labels
from .._base.plotting import draw
from .._base.saved import Saved
from ..agents import Agent
from ..agents.setup import Setup, fitted
from ..environment import Environment
from ..policies import ValuePolicy
from ..values import ActionValues, StateValues
from . import instances, seen, statistics
from .batch import Batch
from .instances import Paused
from .learner import Learner, from_run
from .monitor import EvaluationCurve
from .stacking import at_states, holds_table
from .transitions import Transitions
from .visits import Span, count_visits

if TYPE_CHECKING:
    from .evaluating import Evaluator
    from .exact import Exact


class Result(Saved):
    """The runs of one agent on one environment. `result[i]` is one run, and a slice is several.

    Curves have a row for each run and a column for each entry of `x`: one episode or step where
    they fit in `points`, and otherwise the mean over a window that ends there.
    """

    _pickled_only = ("instances",)

    def __init__(self, setup: Setup, batch: Batch, chosen: range | None = None) -> None:
        self._setup, self._batch = setup, batch
        self._chosen = range(len(batch.numbers)) if chosen is None else chosen

    @property
    def agent(self) -> Agent:
        return self._setup.agent

    @property
    def env(self) -> Environment:
        """The environment as tdzero ran it."""
        return self._setup.env

    @cached_property
    def states(self) -> Labels | None:
        """`env.states`, or where nobody listed them, all that these runs have seen."""
        return seen.of_runs(self._batch, self._chosen) if self.env._grows else self.env.states

    @property
    def seed(self) -> int:
        """The seed that was given, or drawn."""
        return int(self._batch.plan["seed"])

    @property
    def native(self) -> bool:
        """Whether the environment was stepped without Python."""
        return self.env._native

    @property
    def unit(self) -> str:
        """What `x` counts: "steps" or "episodes"."""
        return str(self._batch.plan["unit"])

    @property
    def steps(self) -> Integers:
        """The steps that each run has made."""
        return np.array([steps for steps, _, _ in self._batch.runs.status(self._chosen)])

    @property
    def episodes(self) -> Integers:
        """The episodes that each run has finished."""
        return np.array([episodes for _, episodes, _ in self._batch.runs.status(self._chosen)])

    @cached_property
    def x(self) -> Integers:
        """Where each point of the curves ends."""
        width, length = self._batch.runs.extent(self._chosen)
        return np.minimum(np.arange(width, length + width, width, dtype=np.int64), length)

    @cached_property
    def returns(self) -> Floats:
        """The undiscounted return of an episode; NaN where none ended."""
        return self._curves("returns")

    @cached_property
    def lengths(self) -> Floats:
        """The steps of an episode; NaN where none ended."""
        return self._curves("lengths")

    @cached_property
    def terminated(self) -> Floats:
        """The share of episodes that ended before a time limit; NaN where none ended."""
        return self._curves("terminated")

    @cached_property
    def episode_counts(self) -> Integers:
        """The episodes that ended in each window: the weights for averaging the curves above."""
        return self._curves("episodes").astype(np.int64)

    @cached_property
    def reward_rate(self) -> Floats:
        """The reward of a step, which a task that never ends has too."""
        return self._curves("reward_rate")

    @cached_property
    def bonus(self) -> Floats:
        """What the agent's bonus added to the reward of a step, `beta` included."""
        return self._curves("bonus")

    @cached_property
    def q(self) -> ActionValues:
        """A copy of the one run's learned values."""
        run = self._only("q")
        values = self._setup_of(run).values(*self._batch.runs.snapshot(run))
        return statistics.attach(values, self._batch.statistics(run))

    @cached_property
    def v(self) -> StateValues:
        """A copy of the one run's state values, which a prediction agent or a critic learns."""
        run = self._only("v")
        return self._setup_of(run).state_values(self._batch.runs.snapshot(run)[0])

    @cached_property
    def values(self) -> Floats:
        """Every run's `q` at `states`, as (runs, states, actions); or its `v`, as (runs,
        states), if the agent has no `q`. With continuous states, their `weights`."""
        states, actions, stacked = self.states, self.env.actions, np.empty(0)
        name = "v" if self._setup.has_own_policy else getattr(self.agent, "learn", "q")
        for row, run in enumerate(self):
            own = run._table(name, states, actions) if states else getattr(run, name).weights
            if row == 0:
                _core.ensure_memory(len(self) * own.nbytes, "these values", "read fewer runs")
                stacked = np.empty((len(self), *own.shape))
            stacked[row] = own
        return stacked

    @property
    def average_reward(self) -> float:
        """The one run's estimate of its reward per step, which `DifferentialSarsa` learns."""
        weights, _ = self._batch.runs.snapshot(self._only("average_reward"))
        return self._setup.average_reward(weights)

    @property
    def memory(self) -> Any:
        """A copy of what the one run's `Rule` keeps in `step.memory`."""
        run = self._only("memory")
        return self._setup_of(run).memory(self._batch.runs.snapshot(run)[0])

    @cached_property
    def policy(self) -> ValuePolicy:
        """The one run's learned policy: greedy on `q`, taking the first action of a tie.

        That of `Reinforce` or `ActorCritic` on discrete actions stays stochastic, and that of a
        prediction is the one given. Any other policy gradient gives its mean or likeliest action.
        """
        run = self._only("policy")
        if (own := self._own_policy(run)) is not None:
            return own  # type: ignore[no-any-return]
        target = self._setup.given_policy(self.seed)
        if isinstance(target, ValuePolicy) and target is not getattr(self.agent, "policy", None):
            masks = self._batch.runs.snapshot(run)[1]
            target.q._set_masks_of_run(self._setup_of(run).env, masks, self._setup.features)
        policy = target or self.agent._learned_rule().on(self.q, self.seed)
        if isinstance(policy, ValuePolicy):
            policy._env = self.env
        return policy

    def _own_policy(self, run: int) -> Any:
        """A run's policy, if that is no rule on action values."""
        if not self._setup.has_own_policy:
            return None
        policy = self._setup_of(run).own_policy(self._batch.runs.snapshot(run)[0], self.seed)
        policy._env = self.env
        return statistics.attach(policy, self._batch.statistics(run))

    @cached_property
    def exploring_policy(self) -> ValuePolicy:
        """The one run's policy for the task's reward plus the bonus. Its `q` holds those values.

        Without a bonus, and for a policy gradient, it is the same as `policy`.
        """
        snapshot = self._batch.runs.exploring_snapshot(self._only("exploring_policy"))
        # A new view of the run, whose cached `q` can be replaced.
        shaped = self[0]
        if self.agent.bonus is not None and not self._setup.has_own_policy:
            learned = self._batch.statistics(self._chosen[0])
            values = self._setup_of(self._chosen[0]).values(*snapshot)
            shaped.q = statistics.attach(values, learned)
        return shaped.policy

    @cached_property
    def visits(self) -> Integers:
        """For each run, the steps taken from each of `states`.

        For continuous states it is a 40 × 40 grid over the bounds of the first two coordinates. It
        needs a bonus, even one with `beta=0`, or `record=True`.
        """
        return self._visits_and_spans()[0]

    def _visits_and_spans(self) -> tuple[Integers, list[Span]]:
        if self.env._grows:
            return seen.visits(self), []
        return count_visits(self._batch, self._chosen, self.agent.bonus is not None)

    @cached_property
    def transitions(self) -> Transitions:
        """Every step of the one run, if it was trained with `record=True`."""
        run = self._only("transitions")
        return Transitions(self._setup_of(run).env, self._batch.runs.log(run))

    @cached_property
    def snapshots(self) -> dict[int, Any]:
        """The one run's values at each position given as `snapshots=`: its `q`, or else its `v`.
        For `PPO`, and where actions are continuous, its `policy`."""
        monitor = self._batch.monitor
        if monitor is None or not monitor.snapshot_at:
            raise ValueError("no snapshots were taken: train with snapshots=[...]")
        run = self._only("snapshots")
        return monitor.values(self._setup_of(run), self._batch.numbers[run])

    @cached_property
    def evaluation(self) -> EvaluationCurve:
        """The evaluations of the policy that `evaluate_every=` asked for."""
        monitor = self._batch.monitor
        if monitor is None or monitor.evaluate_every is None:
            raise ValueError("the policy was not evaluated: train with evaluate_every=")
        return monitor.evaluation([self._batch.numbers[run] for run in self._chosen])

    @cached_property
    def _evaluator(self) -> "Evaluator":
        from .evaluating import Evaluator

        assert self._batch.monitor is not None
        return Evaluator(self, self._batch.monitor)

    def learner(self) -> Learner:
        """A live copy of the one run, to go on with in your own loop."""
        runs, run = self._batch.runs, self._only("learner()")
        setup, masks = self._setup_of(run), runs.snapshot(run)[1]
        learner = from_run(setup, self.seed, runs.save_learner(run), masks)
        return statistics.attach(learner, self._batch.statistics(run))

    def gap(self) -> Floats:
        """For each run, the optimal value of the start less the exact value of its `policy`.

        Both are at the agent's γ, or are rewards per step for an agent that has no γ. A difference
        within the solver's error is 0. At γ = 1 a policy that may pay for ever has `inf`, and one
        that loops for ever at no reward is credited with what it earned until then.
        """
        return self._exact("gap()").gaps(self)

    def value_error(self) -> Floats:
        """For each run, the root mean square of its values less the exact ones, at the agent's γ.

        Those are the optimal values, or for a prediction agent the values of its policy. The mean
        is over the states that the start can reach and that are not terminal, and for `q` over
        their allowed actions. A policy gradient is measured by its critic, `v`.
        """
        return self._exact("value_error()").value_errors(self)

    def regret(self) -> Floats:
        """For each run and each entry of `x`, the reward lost so far by not acting optimally.

        It is what the best policy can expect in as many episodes, or at its long-run rate in as
        many steps, less what the run earned. Rewards are not discounted, and time limits count.
        After `resume(env=)` it counts from the change, and is NaN before.
        """
        best = self._exact("regret()").best_reward(self.unit)
        reached, rewards = self._windows()
        earned = rewards.cumsum(axis=1)
        if (changed := self._batch.plan.get("changed_at")) is None:
            return np.asarray(best * reached - earned)
        # A window may span the change, so this counts from the totals that were kept then.
        totals = np.array([changed[self._batch.numbers[run]] for run in self._chosen])
        since, earned = reached - totals[:, :1], earned - totals[:, 1:]
        return np.where(since > 0, best * since - earned, np.nan)

    def _windows(self) -> tuple[Integers, Floats]:
        """For each run and each window of the curves, how far it has come and what it earned."""
        reached = np.minimum(self.x, getattr(self, self.unit)[:, None])
        means = self._curves("reward_rate" if self.unit == "steps" else "returns")
        return reached, np.diff(reached, prepend=0) * means

    def _totals(self) -> dict[int, tuple[int, float]]:
        """By each run's number, how far it has come and all that it has earned."""
        reached, earned = getattr(self, self.unit), np.nansum(self._windows()[1], axis=1)
        totals = zip(reached.tolist(), earned.tolist(), strict=True)
        return dict(zip((self._batch.numbers[run] for run in self._chosen), totals, strict=True))

    def _exact(self, caller: str) -> "Exact":
        # The solvers are slow to import.
        from .exact import Exact

        return Exact(self.env, self.agent, caller)

    def _table(self, name: str, states: Labels, actions: Labels) -> Floats:
        """The one run's `q` or `v` at these labels. A plain table is read as the engine has it,
        since to make either object takes longer than a short run does."""
        if holds_table(self._setup, name, states, actions):
            table: Floats = self._batch.runs.snapshot(self._chosen[0])[0]["values"]
            return table.reshape(len(states), -1) if name == "q" else table
        return at_states(getattr(self, name), states, actions)

    def to_pandas(self) -> Any:
        """The curves, with a row for each run and point: `run`, `x` named by its unit, and each."""
        numbers = [self._batch.numbers[run] for run in self._chosen]
        columns = {"run": np.repeat(numbers, len(self.x)), self.unit: np.tile(self.x, len(self))}
        for curve in ("returns", "lengths", "terminated", "reward_rate"):
            columns[curve] = getattr(self, curve).ravel()
        return extras.require("pandas").DataFrame(columns)

    def plot(self, curve: str | None = None, *, ax: Any = None, label: str | None = None) -> Any:
        """Draw a curve's mean over the runs, with its 95% confidence band.

        Args:
            curve: As in `td.plots.learning_curves`: by default "returns", or "reward_rate" if no
                episode has ended.
            ax: The axes to draw on. By default, those of a new figure.
            label: The name in the legend.

        Returns:
            The axes.
        """
        return draw("learning_curves", self, curve, ax=ax, label=label)

    def plot_visits(self, ax: Any = None) -> Any:
        """Draw `visits`, as the mean over the runs, on a logarithmic scale.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        return draw("visits.plot_visits", self, ax)

    def _setup_of(self, run: int) -> Setup:
        """A run steps its own copy of a simulator. If `allowed` reads state that the run has
        changed, the original's answers are wrong for it, so its policy must not ask for them."""
        paused = None if self.env._fixed_allowed else self._batch.paused
        env = self.env._with_states(seen.of_run(self._batch, run)) if self.env._grows else self.env
        if paused and paused[run].has_state and env._allowed_reads_state():
            env = env._replaced(_tells_masks=False)
        return self._setup if env is self.env else self._setup.on(env)

    def _curves(self, measure: str) -> Floats:
        return self._batch.runs.curves(measure, self._chosen).reshape(len(self), len(self.x))

    def _only(self, name: str) -> int:
        if len(self) > 1:
            raise ValueError(f"this result has {len(self)} runs: pick one, as in result[0].{name}")
        return self._chosen[0]

    def __len__(self) -> int:
        return len(self._chosen)

    def __getitem__(self, runs: int | slice) -> "Result":
        if not isinstance(runs, slice):
            if not hasattr(runs, "__index__"):
                raise TypeError(f"pick runs by a whole number or a slice, not by {runs!r}")
            runs = operator.index(runs)
            if not -len(self) <= runs < len(self):
                raise IndexError(f"there is no run {runs}: this result has {len(self)}")
            runs = slice(runs, runs + 1 or None)
        if not self._chosen[runs]:
            raise IndexError(f"that slice holds none of this result's {len(self)} runs")
        return Result(self._setup, self._batch, self._chosen[runs])

    def __iter__(self) -> Iterator["Result"]:
        return (self[run] for run in range(len(self)))

    def _saved_state(self) -> dict[str, Any]:
        from . import joining

        batch, chosen = self._batch, self._chosen
        numbers = [batch.numbers[position] for position in chosen]
        paused = batch.paused and [batch.paused[position] for position in chosen]
        return {
            "agent": self.agent,
            "env": self.env,
            "plan": batch.plan,
            "numbers": numbers,
            "runs": joining.saved_runs(batch.runs, chosen),
            **instances.saved_fields(paused),
            "watch": batch.monitor and batch.monitor.copy(numbers),
        }

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        from . import joining

        setup, numbers = fitted(state["agent"], state["env"]), state["numbers"]
        runs = joining.each_run(state["runs"], len(numbers))
        batch = Batch.restore(setup.env, setup.start, numbers, state["plan"], runs)
        batch.monitor, batch.paused = (
            state["watch"],
            instances.from_saved_fields(state),
        )
        Result.__init__(self, setup, batch)

    def __repr__(self) -> str:
        runs = "1 run" if len(self) == 1 else f"{len(self):,} runs"
        length = f"{getattr(self, self.unit).max():,} {self.unit}"
        return f"<Result of {self.agent!r}: {runs} of {length}, seed {self.seed}>"


def finished_run(
    setup: Setup, plan: dict[str, Any], number: int, saved: bytes, paused: list[Paused] | None
) -> Result:
    """The result of one run that a sweep has played."""
    batch = Batch.restore(setup.env, setup.start, [number], plan, [saved])
    batch.paused = paused
    return Result(setup, batch)
