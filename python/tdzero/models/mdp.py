"""The finite Markov decision process."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from .._base import checks, extras
from .._base.checks import Booleans, Floats
from .._base.labels import Labels
from .._base.saved import name_of
from .._core.models import Model
from ..environment import Environment
from . import _arrays, _explore, _frames, _layouts, _shocks

# The reader of tables is slow to import, so it loads with the first table.
if TYPE_CHECKING:
    from .._data import Log

_Array = TypeVar("_Array", bound=np.ndarray[Any, Any])
_FIXED = {"start", "terminal", "allowed", "expected_rewards", "states", "actions", "time_limit"}


class MDP(Environment):
    """A finite Markov decision process. It keeps its own copy of the data, and never changes.

    Args:
        P: Transition probabilities: an (S, A, S) array, or an (S*A, S) matrix, dense or SciPy
            sparse, whose row `s * A + a` belongs to state `s` and action `a`. Rows that
            miss 1 only by float32 rounding, or by being typed with six decimals, are renormalised.
        R: Rewards: (S, A) by pair, (S,) by the state that is left, or shaped like `P`. A terminal
            state is never left, so a reward of its own is refused: pay it by transition.
        states: The labels of the states, in order; 0 to S − 1 by default.
        actions: Likewise for the actions.
        start: A state, a dict of probabilities by state, or S probabilities. By default episodes
            start uniformly over the states that are not terminal.
        terminal: The states whose arrival ends an episode, or S booleans. Their rows are not read.
        allowed: (S, A) booleans, or a list, dict or function that gives each state's actions as
            labels or a mask. The rows of other pairs are not read.
        time_limit: The steps after which an episode is truncated.

    >>> P = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> mdp = td.MDP(P, [[0, 0], [1, 0]], states=["low", "high"], actions=["stay", "switch"])
    >>> mdp.outcomes("low", "switch")
    [(1.0, 'high', 0.0, False)]
    """

    _saved_as: ClassVar = {"_model": "model"}

    states: Labels
    _model: Model

    def __init__(
        self,
        P: Any,
        R: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        start: Any = None,
        terminal: Any = None,
        allowed: Any = None,
        time_limit: int | None = None,
    ) -> None:
        limit = _time_limit(time_limit)
        self._adopt(*_arrays.read(P, R, states, actions, start, terminal, allowed), limit)

    @staticmethod
    def explore(
        start: Any,
        actions: int | Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
        outcomes: Callable[[Any, Any], Iterable[tuple[float, Any, float, bool]]],
        *,
        states: int | Iterable[Hashable] | None = None,
        allowed: Callable[[Any], Any] | None = None,
        time_limit: int | None = None,
        max_states: int = 1_000_000,
        progress: bool | None = None,
    ) -> "MDP":
        """Build a model by following a function from the start to every state that it reaches.

        A state is terminal if only terminating outcomes reach it, or if it has no actions.

        Args:
            start: A state, or a dict of probabilities by state.
            actions: Labels, a count, or a function that gives a state's actions.
            outcomes: `outcomes(state, action)` yields
                `(probability, next_state, reward, terminated)`.
            states: Every state, in the order wanted, reachable or not. By default numbers, and
                tuples of them, ascend, and other states follow in the order found.
            allowed: With fixed `actions`, a function that gives a state's, as labels or a mask.
            time_limit: The steps after which an episode is truncated.
            max_states: Finding more states than this is an error.
            progress: Whether a long search shows a bar; by default, in terminals and notebooks.

        Returns:
            The model.

        >>> def outcomes(stock, order):
        ...     yield 1.0, min(stock + order, 3), -order, False
        >>> td.MDP.explore(start=0, actions=[0, 1], outcomes=outcomes).states
        [0, 1, 2, 3]
        """
        limit = _time_limit(time_limit)
        found = _explore.explore(start, actions, outcomes, states, allowed, max_states, progress)
        return MDP._of(*found, limit)

    @staticmethod
    def explore_arrays(
        start: Any,
        actions: int | Iterable[Hashable],
        outcomes: Callable[[Any, Any], Iterable[tuple[Any, Any, Any, Any]]],
        *,
        allowed: Callable[[Any, Any], Any] | None = None,
        average_rewards: bool = False,
        time_limit: int | None = None,
        max_states: int = 1_000_000,
        progress: bool | None = None,
    ) -> "MDP":
        """`explore` for large models: the functions take many pairs at once.

        States are integers or tuples of them, and end up in ascending order.

        Args:
            start: A state, or a dict of probabilities by state.
            actions: Labels, or a count.
            outcomes: `outcomes(states, actions)` gets (n,) or (n, k) states and their n actions. It
                yields `(probability, next_state, reward, terminated)`, each one value or n.
            allowed: `allowed(states, actions)` gives n booleans.
            average_rewards: Whether every outcome of a pair pays the pair's mean reward. Outcomes
                with the same next state then become one. No value changes, but an agent that
                trains on the model sees less noise.
            time_limit: The steps after which an episode is truncated.
            max_states: Finding more states than this is an error.
            progress: Whether a long search shows a bar; by default, in terminals and notebooks.

        Returns:
            The model.
        """
        from . import _batches

        limit, most = _time_limit(time_limit), checks.count("max_states", max_states)
        averages = checks.flag("average_rewards", average_rewards)
        found = _batches.explore(start, actions, outcomes, allowed, averages, most, progress)
        return MDP._of(*found, limit)

    @staticmethod
    def from_shocks(
        R: Any,
        Q: Any,
        moves: Any = None,
        rows: Any = None,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        start: Any = None,
        terminal: Any = None,
        time_limit: int | None = None,
    ) -> "MDP":
        """From a sure move and a shock that many pairs share, as in savings and inventory models.

        A state is a pair (x, y). Action `a` pays `R[x, y, a]`, and leads surely to the next x,
        `moves[x, y, a]`. The next y is drawn from row `rows[x, y]` of `Q`. Each row is stored
        once, and a solver takes each expectation once a sweep.

        Args:
            R: (X, Y, A) rewards or costs. Either way, −inf means that the action is not allowed.
            Q: A matrix of probabilities, dense or SciPy sparse, with a column for each next y.
            moves: Positions along x, which NumPy broadcasts to (X, Y, A). By default, action `a`
                moves to x = a. Those of actions that are not allowed are not read.
            rows: Rows of `Q`, which NumPy broadcasts to (X, Y). By default a state draws from row
                y, or from the only row.
            states: A label for each state, with y changing fastest. By default they are the
                positions (0, 0), (0, 1) and so on, so `solution.v.reshape(X, Y)` goes by x and y.
            actions: The labels of the actions, in order; 0 to A − 1 by default.
            start: A state, a dict of probabilities by state, or an (X, Y) array of them; by default
                uniform.
            terminal: The states whose arrival ends an episode, or an (X, Y) array of booleans.
            time_limit: The steps after which an episode is truncated.

        Returns:
            The model.

        >>> R = [[[0, -1], [0, -1]], [[0, 0], [2, 2]]]
        >>> mdp = td.MDP.from_shocks(R, Q=[[0.75, 0.25], [0.5, 0.5]])
        >>> mdp.outcomes((0, 0), 1)
        [(0.75, (1, 0), -1.0, False), (0.25, (1, 1), -1.0, False)]
        """
        limit, arrays = _time_limit(time_limit), (R, Q, moves, rows)
        return MDP._of(*_shocks.read(arrays, states, actions, start, terminal), limit)

    @staticmethod
    def per_action(P: Any, R: Any, **keywords: Any) -> "MDP":
        """From one matrix for each action, as pymdptoolbox has them.

        Args:
            P: An (S, S) matrix of transition probabilities for each action, dense or sparse.
            R: Rewards: (S, A), (S,), or laid out like `P`.
            keywords: Those of `MDP`, such as `states` and `terminal`.

        Returns:
            The model.
        """
        states = keywords.pop("states", None)
        states = _frames.states_of_each(P) if states is None else Labels("state", states)
        rewards = _layouts.by_state("R", R, states) if _layouts.is_per_action(R) else R
        return MDP(_layouts.by_state("P", P, states), rewards, states=states, **keywords)

    @staticmethod
    def from_pairs(
        P: Any,
        R: Any,
        s_indices: Any,
        a_indices: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        start: Any = None,
        terminal: Any = None,
        time_limit: int | None = None,
    ) -> "MDP":
        """From a row for each of the L allowed pairs, as QuantEcon has them.

        Args:
            P: (L, S) transition probabilities, dense or sparse.
            R: (L,) rewards. A pair whose reward is −inf is not allowed.
            s_indices: Each row's state, by position.
            a_indices: Each row's action, by position.
            states: The labels of the states, in order; 0 to S − 1 by default.
            actions: Likewise for the actions.
            start: A state, a dict of probabilities by state, or S probabilities; by default
                uniform.
            terminal: The states whose arrival ends an episode, or S booleans.
            time_limit: The steps after which an episode is truncated.

        Returns:
            The model.
        """
        limit, pairs = _time_limit(time_limit), (s_indices, a_indices)
        return MDP._of(*_layouts.read_pairs(P, R, pairs, states, actions, start, terminal), limit)

    @staticmethod
    def from_table(
        table: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        start: Any = None,
        terminal: Any = None,
        time_limit: int | None = None,
        **columns: Hashable,
    ) -> "MDP":
        """From a table of transitions. A state allows the actions that it has rows for.

        Args:
            table: A data frame, a dict of columns or a list of records, with the columns state,
                action, next_state, probability, reward and, if wanted, terminated.
            states: The labels of the states, in order. By default numbers ascend, and other labels
                follow as they appear.
            actions: Likewise for the actions.
            start: A state, a dict of probabilities by state, or S probabilities; by default
                uniform.
            terminal: The states whose arrival ends an episode, or S booleans.
            time_limit: The steps after which an episode is truncated.
            columns: Other headings, as in `probability="p"`.

        Returns:
            The model.
        """
        limit = _time_limit(time_limit)
        from . import _table

        return MDP._of(*_table.read(table, columns, states, actions, start, terminal), limit)

    @staticmethod
    def estimate(
        log: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        group: Hashable | list[Hashable] | None = None,
        time_limit: int | None = None,
        **columns: Any,
    ) -> "EstimatedMDP":
        """From logged transitions, with each pair trusted as far as it was seen.

        Args:
            log: A `Log`, or what makes one.
            states: The labels of the states; by default those in the log, sorted.
            actions: Likewise for the actions.
            group: A column, such as a subject, whose every value has a history of its own.
            time_limit: The steps after which an episode is truncated.
            columns: Other headings, as for `Log`.

        Returns:
            A model that also has `counts`, and the pairs that are `unseen`.

        >>> log = {"episode": [1, 1, 2], "state": ["a", "b", "a"], "action": ["go", "go", "stop"]}
        >>> td.solve(td.MDP.estimate(log | {"reward": [0, 1, 0]}), gamma=0.9).policy("a")
        'go'
        """
        limit = _time_limit(time_limit)
        from .._data import as_log

        read = as_log(log, states=states, actions=actions, group=group, **columns)
        return EstimatedMDP(read, limit)

    @staticmethod
    def from_gymnasium(env: Any, *, force: bool = False, action_mask: bool | None = None) -> "MDP":
        """The model of Gymnasium's Taxi, FrozenLake or CliffWalking, with its time limit.

        Args:
            env: The environment, or its id. One whose steps might not follow its table `P` is
                refused.
            force: Read the table of any environment as it stands, whatever `step` and wrappers do.
            action_mask: Whether the masks that it publishes decide the allowed actions. By default
                they do, except Taxi's, whose other actions are legal.

        Returns:
            The model.
        """
        extras.require("gymnasium")
        from .gym import modelling

        masked = None if action_mask is None else checks.flag("action_mask", action_mask)
        return MDP._of(*modelling.model_of(env, checks.flag("force", force), masked))

    def with_rewards(self, R: Any) -> "MDP":
        """A model with other rewards. It shares this one's transitions, so it is quick to make.

        Args:
            R: Rewards, in any shape that `MDP` takes. A model with shared shocks takes them by
                pair or by state, also as (X, Y, A) or (X, Y). The same pairs stay allowed, and the
                rewards of the others are not read.

        Returns:
            The model.

        >>> mdp = td.MDP([[[1.0], [1.0]]], [[0, 1]])
        >>> td.solve(mdp.with_rewards([[2, 1]]), gamma=0.5).policy(0)
        0
        """
        if shape := self._model.shock_shape:
            R = _shocks.by_pair(R, shape, len(self.actions))
        model = _arrays.rewarded(self._model, R, self.states, self.actions, self.terminal)
        return MDP._of(model, self.states, self.actions, self.time_limit)

    @property
    def P(self) -> Any:
        """(S*A, S), SciPy sparse: row `s * A + a` has the probabilities of the next states.

        The row of a pair that is not allowed is empty. An outcome that ends the episode in a state
        that is not terminal is left out, so that `R + gamma * P @ v` is always a pair's value.
        It lists every outcome, even of a model with shared shocks.
        """
        own = vars(self).get("P")
        return self._matrix if own is None else own

    @P.setter
    def P(self, own: Any) -> None:
        # Nothing here reads `P`, so a user's subclass may keep its own array under that name.
        if name_of(type(self)) is not None:
            raise AttributeError("an MDP never changes: make a new one with another P")
        vars(self)["P"] = own

    @cached_property
    def _matrix(self) -> Any:
        return _arrays.transition_matrix(self._model, len(self.states), len(self.actions))

    @cached_property
    def start(self) -> Floats:
        """(S,): the probability that an episode starts in each state."""
        return _read_only(self._model.start())

    @cached_property
    def terminal(self) -> Booleans:
        """(S,): which states allow no action."""
        return _read_only(self._model.terminal())

    @cached_property
    def allowed(self) -> Booleans:
        """(S, A): which actions each state allows. A terminal state allows none."""
        return _read_only(self._model.allowed())

    @cached_property
    def expected_rewards(self) -> Floats:
        """(S, A): the mean reward of each pair, and NaN where it is not allowed."""
        return _read_only(self._model.expected_rewards())

    @property
    def nbytes(self) -> int:
        """The memory that the transitions and rewards take."""
        return self._model.nbytes

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Any, float, bool]]:
        """What may follow an action.

        Args:
            state: A state's label.
            action: The label of an action that it allows.

        Returns:
            A list of `(probability, next_state, reward, terminated)`.
        """
        found = self._model.outcomes(self.states.position(state), self.actions.position(action))
        if not found:
            raise ValueError(f"state {state!r} does not allow action {action!r}")
        return [(p, self.states[to], reward, ends) for p, to, reward, ends in found]

    @staticmethod
    def _of(model: Model, states: Labels, actions: Labels, time_limit: int | None) -> "MDP":
        mdp = MDP.__new__(MDP)
        mdp._adopt(model, states, actions, time_limit)
        return mdp

    def _adopt(self, model: Model, states: Labels, actions: Labels, time_limit: int | None) -> None:
        vars(self).update(_model=model, states=states, actions=actions, time_limit=time_limit)

    def _become(self, other: "MDP") -> None:
        """Initialise a subclass from a model made by one of the static methods."""
        self._adopt(other._model, other.states, other.actions, other.time_limit)

    def _by_state(self, given: Any) -> Any:
        """With shared shocks, an array by x and y as one by state. Anything else is unchanged."""
        shape = self._model.shock_shape
        if not isinstance(given, np.ndarray) or given.shape[:2] != shape:
            return given
        return given.reshape(-1, *given.shape[2:])

    def _engine(self) -> Model:
        return self._model

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED:
            raise AttributeError(f"an MDP never changes: make a new one with another {name}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        limit = f", time limit {self.time_limit:,}" if self.time_limit else ""
        return (
            f"<{type(self).__name__}: {len(self.states):,} states, {len(self.actions):,} actions, "
            f"{self._model.outcome_count:,} outcomes{limit}>"
        )


class EstimatedMDP(MDP):
    """The transitions of a log, with each pair trusted as far as it was seen.

    A pair that the log never shows is not allowed. A state in which the log never acts is terminal
    if it only ever ended episodes, and otherwise pays the log's worst reward. So a plan is only as
    good as the log's coverage: look at `unseen` and `counts`.
    """

    counts: Any
    """(S, A): how often each pair was taken."""
    transition_weight: float = 0.0
    """How many visits a state's pooled outcomes count for in each of its pairs."""
    reward_weight: float = 0.0
    """The same for its pooled mean reward."""
    blank_rewards: int = 0
    """The rows of the log that had no reward."""
    _ends: Booleans

    def __init__(self, log: "Log", time_limit: int | None) -> None:
        from . import _estimate

        model, states, actions, attributes = _estimate.estimate(log)
        vars(self).update(attributes)
        self._adopt(model, states, actions, time_limit)

    @property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that the log never shows, but for states that end episodes."""
        missing = np.argwhere((self.counts == 0) & ~self._ends[:, None])
        return [(self.states[state], self.actions[action]) for state, action in missing.tolist()]

    def __repr__(self) -> str:
        unseen = np.count_nonzero(self.counts[~self._ends] == 0)
        blanks = f", {self.blank_rewards:,} blank rewards imputed" * (self.blank_rewards > 0)
        return f"{super().__repr__()[:-1]}, {unseen:,} pairs unseen{blanks}>"


def _time_limit(value: object) -> int | None:
    return None if value is None else checks.count("time_limit", value)


def _read_only(array: _Array) -> _Array:
    array.flags.writeable = False
    return array
