"""What every environment of tdzero has in common."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from .. import _jit
from .._base import checks, extras
from .._base.checks import Floats
from .._base.copies.snapshot import Copy, Snapshot
from .._base.growing import GrowingLabels, Numbering, Present
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels
from .._base.saved import Saved
from .._core import training
from .action_box import ActionBox

Template = Snapshot | Callable[[], Any]
"""What each run's instance is made from: a snapshot to copy, or a factory."""
Statistics = dict[tuple[Any, ...], Any]
"""What an instance's wrappers have learned, as plain data."""
INITIAL = "<initial>"
"""Added to a key of `Statistics`, it gives what that number was before training."""


class Environment(Saved):
    """A problem to learn: finite, with `states`, or continuous, with bounds `low` and `high`.

    Where nobody has listed the states, `states` has only those that a run starts with.
    """

    actions: Labels
    """Their labels. Continuous actions have `low`, `high`, `shape` and `dtype` here instead."""
    states: Labels | None = None
    low: Floats | None = None
    high: Floats | None = None
    time_limit: int | None = None
    """The steps after which an episode is truncated."""

    _shared_by_copies = True
    """It never changes, so a `Snapshot` of something that holds it need not copy it."""
    _is_wrapped = False
    """Whether a Gymnasium wrapper may change what it shows."""
    _keeps_state_in_engine = True
    """Whether the engine holds the present state, so that an unchanged instance needs no saving."""
    _is_raw = False
    """Whether only Python can read its observations, which must become keys or points."""
    _has_keys = False
    """Whether an agent without features takes each observation as a state, and not as a point."""
    _has_one_structure = False
    """Whether all its observations are known to have the same keys and lengths."""
    _state: Callable[[Any], Any] | None = None
    """The function that was given as `state=`."""
    _mapping: str | None = None
    """How observations become states, if they do: "function", "flat", "keys", or "ragged" for
    keys whose structure may vary."""
    _vector_size: int | None = None
    """The copies of a vector environment."""
    _state_shape: tuple[int, ...] | None = None
    """That of an observation whose first axis has one entry, so that it looks like a batch."""
    _layout: Any = None
    """How compiled code writes states that are not listed as words, which the learner numbers."""

    def to_gymnasium(self) -> Any:
        """The same problem as a Gymnasium environment, whose finite states and actions are
        positions in `states` and `actions`."""
        extras.require("gymnasium")
        if self._grows:
            raise ValueError(f"Gymnasium needs a space, but the states of {self!r} are not listed")
        from .export import Exported

        return Exported(self)

    def _set_spaces(self, actions: Any, states: Any, low: Any, high: Any) -> None:
        """Take finite states, or bounds that may be infinite, or neither for any states at all."""
        self.actions = as_actions(actions)
        if states is None and low is None and high is None:
            self.states = GrowingLabels()
            return
        if states is not None:
            if low is not None or high is not None:
                raise TypeError("give states= or low= and high=, and not both")
            self.states = Labels("state", states)
            return
        ends = (checks.floats(*end, finite=False) for end in (("low", low), ("high", high)))
        self.low, self.high = (np.atleast_1d(end).copy() for end in ends)
        if self.low.ndim != 1 or self.low.size == 0 or self.low.shape != self.high.shape:
            raise ValueError("low and high must each have one number for each dimension")
        if not (self.low <= self.high).all():
            raise ValueError(f"low must be at most high, but they are {self.low} and {self.high}")

    def _hard_bounds(self) -> tuple[Floats, Floats]:
        """Bounds that no continuous state passes, which `low` and `high` need not be."""
        # Gymnasium takes the largest float32 for no bound, and warns of infinity.
        widest = np.full(self._dimensions, float(np.finfo(np.float32).max))
        return -widest, widest

    @property
    def _fixed_allowed(self) -> bool:
        """Whether every state's allowed actions are known before the first step."""
        return True

    @property
    def _holds_code(self) -> bool:
        """Whether it runs the user's own code, which a file cannot keep."""
        return False

    def _engine(self) -> Any:
        """What Rust steps: a `_core.models.Model`, or the description of some dynamics."""
        raise NotImplementedError

    @property
    def _dimensions(self) -> int:
        """The coordinates of a continuous state, and 0 where states are finite."""
        return 0 if self.low is None else len(self.low)

    @property
    def _action_box(self) -> ActionBox | None:
        """The actions, if they are continuous."""
        return self.actions if isinstance(self.actions, ActionBox) else None

    @property
    def _action_size(self) -> int:
        """The coordinates of a continuous action, and 0 where actions are discrete."""
        return box.size if (box := self._action_box) else 0

    def _action_spec(self) -> dict[str, Any] | None:
        """`_action_box` as the engine reads it."""
        return box._spec() if (box := self._action_box) else None

    def _gymnasium_actions(self) -> dict[str, Any]:
        """The actions as the engine reads them, to step a Gymnasium environment."""
        first, count = (0, 0) if self._action_box else (self.actions[0], len(self.actions))
        return {"first_action": first, "actions": count, "action_box": self._action_spec()}

    @property
    def _native(self) -> bool:
        """Whether it is stepped without Python."""
        return True

    @property
    def _restricts_actions(self) -> bool:
        """Whether some state may forbid some action."""
        allowed = getattr(self, "allowed", None)
        return not (self._fixed_allowed and (allowed is None or allowed[allowed.any(1)].all()))

    @property
    def _publishes_masks(self) -> bool:
        """Whether it gives Gymnasium's masks, which may be arrays of any type."""
        return False

    def _allowed_reads_state(self) -> bool:
        """Whether a function that says what is allowed may read more than the state it is given."""
        return False

    def _state_function(self) -> Any:
        """What was given as `state=`, if anything. It is an error if a file has lost it."""
        return None

    def _replaced(self, **changes: Any) -> Self:
        """A copy with some other attributes. It shares any compiled code."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def _made_by(self, factory: Callable[[], Any]) -> Self:
        """The same, knowing that `factory` makes more of its kind."""
        return self

    def _unlisted(self, limit: int = 0) -> Self:
        """The same, with rows of whole numbers left unlisted if over `limit` combinations exist."""
        return self

    @property
    def _grows(self) -> bool:
        """Whether its states are numbered as they appear."""
        return isinstance(self.states, GrowingLabels)

    @property
    def _numbers_in_python(self) -> bool:
        return self._grows and self._layout is None

    def _with_states(self, states: GrowingLabels) -> Self:
        """The same, with the states that a run has seen."""
        return self._replaced(states=states)

    def _words(self, states: Iterable[Any]) -> tuple[int, list[int]]:
        """The words of each state and those of these states, if the learner is to number them."""
        if self._layout is None:
            return 0, []
        each = (_jit.words.words_of(self._layout, state) for state in states)
        return _jit.words.width(self._layout), [word for words in each for word in words]

    def _states_of(self, words: Floats) -> list[Any]:
        """The reverse, from words as the engine gives them: in the bits of floats."""
        rows = words.view(np.int64).reshape(-1, _jit.words.width(self._layout))
        states: list[Any] = _jit.words.states_of(self._layout, rows)
        return states

    def _state_at(self, seen: Any) -> Any:
        """The user's state, from the index or the point that the engine has."""
        if self._layout is not None:
            return self._states_of(seen)[0]
        return seen if self.states is None else self.states[seen]

    def _unread(self, present: Present) -> tuple[Self, Callable[[Any], Any]]:
        """The same for a caller that reads its states, and a function like `_state_at` for that.

        It numbers no states, and may keep the latest in `present`.
        """
        own = self._replaced(states=present) if self._numbers_in_python else self
        return own, own._state_at

    def _for_run(self, kept: Mapping[str, Any] | None) -> Self:
        """One run's own view, which numbers its states. It goes on from `_kept_states`."""
        if not self._numbers_in_python:
            return self
        known = kept["states"] if kept else self.states or ()
        handed_back = self._mapping is None
        return self._replaced(states=Numbering(known, copied=True, handed_back=handed_back))

    def _kept_states(self) -> dict[str, Any] | None:
        """What such a view needs to go on."""
        return {"states": GrowingLabels(self.states or ())} if self._numbers_in_python else None

    def _label_at(self, index: int) -> Any:
        """The state that such a view has just reached."""
        return self._state_at(index)

    # The rest is for environments written in Python, where each run steps its own instance.

    def _template(self) -> Template | None:
        """What instances are made from, or None where runs need none."""
        return None

    @property
    def _factory_may_vary(self) -> bool:
        """Whether the user's own function makes the instances."""
        return getattr(self, "_factory", None) is not None

    def _snapshot(self, instance: Any) -> Snapshot:
        raise NotImplementedError

    def _check_made(self, instance: Any) -> object:
        """Check what a factory made, and return the part of it that no two runs may share."""
        raise NotImplementedError

    def _shared_error(self) -> Exception:
        return ValueError("a factory must make a new environment each time that it is called")

    def _close(self, instance: Any) -> None:
        """Release what an instance holds."""

    def _read_statistics(self, instance: Any) -> Statistics:
        return {}

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        """Start its wrappers from what others have learned."""

    def _share_statistics(self, instances: list[Any]) -> None:
        """Let the wrappers of one run's copies learn together."""

    def _env_factory(self, instances: list[Copy | None] | None) -> training.EnvFactory:
        """What the engine steps. A loaded run has None for its instance, and is only read."""
        if self.states is None:
            return training.EnvFactory.dynamics(
                self._engine(), self.time_limit, self._action_spec()
            )
        model = self._engine()
        return run_interruptibly(
            lambda: training.EnvFactory.finite(model, self.time_limit), model.outcome_count
        )


def as_actions(actions: Any, low: Any = None, high: Any = None) -> Labels:
    """From a user's `actions`, or else `action_low` and `action_high`."""
    if (actions is None, actions is None) != (low is not None, high is not None):
        raise TypeError(
            "give either actions=, or for continuous actions both action_low= and action_high="
        )
    if actions is None:
        is_single = all(getattr(end, "dtype", None) == np.float32 for end in (low, high))
        box = ActionBox(low, high, np.float32 if is_single else np.float64)
        return box if box.shape else ActionBox([box.low], [box.high], box.dtype)
    if hasattr(actions, "low") and not isinstance(actions, ActionBox):
        raise TypeError("for continuous actions, give action_low=space.low, action_high=space.high")
    return actions if isinstance(actions, ActionBox) else Labels("action", actions)


def checked_time_limit(time_limit: object) -> int | None:
    return None if time_limit is None else checks.count("time_limit", time_limit)
