"""Logged transitions, as users keep them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._base import checks, extras
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import Labels
from .._base.saved import Saved, publish
from . import columns as cells
from . import episodes, labels
from . import states as state_columns
from .masks import Masks, require_taken
from .table import Table

_STATES, _MASKS = ("state", "next_state"), ("allowed", "next_allowed")
_SHOW_EPISODES = ("episode", "next_state", "terminated")
_CHANGE_THE_PROBLEM = (*_STATES, "terminated", "truncated", *_MASKS)


class Log(Saved):
    """Transitions in the order in which they happened, checked and indexed once.

    A row without an action is a missed trial, and is left out. A row without a reward is a trial
    without feedback: its choice counts, and a model or a fit keeps where it led.

    Args:
        data: A pandas, polars or Arrow table, a structured array, a dict of columns, a list of
            records, or `result.transitions`. It needs the columns `action` and `reward`, and
            `state` unless there is only one. For episodes of several steps it has `next_state`
            and `terminated`, or else `episode`: then each row leads to the next of its episode,
            and the last terminates unless `truncated` says otherwise. It may have `allowed` and
            `next_allowed`, with lists of actions or masks, and the action's `probability`.
        states: The labels of finite states; by default those in the log, sorted.
        actions: Likewise for the actions. Give them if some action was never taken.
        group: A column, such as a subject, whose every value has a history of its own. With a
            list of columns, a group is a tuple.
        keep: The headings of other columns to keep, for a `Rule` with `columns=`.
        unknown_rewards: Whether blank rewards are unknown even where they look like zeros that
            were left out, which otherwise raises an error.
        columns: Other headings, as in `state="obs"`; None for a column that the log lacks; or an
            array or Series in a column's place. A list of headings makes a state, an action, an
            episode or a mask of several columns. `probability` may be one number for all rows.
    """

    _saved_as: ClassVar = {
        "_columns": "columns",
        "_positions": "positions",
        "_may_grow": "may_grow",
        "_model_masks": "model_masks",
        "_episode_of": "episode_of",
        "_censored": "censored",
        "_after_gap": "after_gap",
        "_times": "times",
        "_shuffled_trials": "shuffled_trials",
        "_kept": "kept",
        "_length": "length",
        "_index": "index",
        "_others": "others",
    }

    _positions = False
    """Whether the columns of states hold positions in `given_states`, as a record's do."""
    _may_grow = False
    """Whether `given_states` are only those that a run on unlisted states happened to see."""
    _model_masks: Booleans | None = None
    """What every state allows, where the log is the record of a model that masks some action."""
    _episode_of: Integers | None = None
    _censored: Booleans | None = None
    _after_gap: Booleans | None = None
    _times: Integers | None = None
    """Each row's rank in time, where the rows of an episode are not in that order."""
    _shuffled_trials = False
    _kept: Integers | None = None
    _length: int | None = None
    _index: Any = None
    _others: Mapping[str, Any] = {}
    """The columns of `keep`, with an entry for each row."""

    def __init__(
        self,
        data: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        group: Hashable | list[Hashable] | None = None,
        keep: str | Sequence[str] | None = None,
        unknown_rewards: bool = False,
        **columns: Any,
    ) -> None:
        self.bounds: tuple[Floats, Floats] | None = None
        as_it_is = False
        if hasattr(data, "_labelled_columns"):
            env = data.env
            self.bounds = None if env.low is None else (env.low, env.high)
            # `result.transitions` holds positions already, so its labels need not be looked up.
            as_it_is = states is None and actions is None and group is None
            as_it_is &= columns.keys() <= {"probability"}
            if states is None and actions is None:
                self._model_masks = data._model_masks
            if states is None and env._grows:
                self._may_grow = True
            states = env.states if states is None else states
            actions = env.actions if actions is None else actions
            data = data._columns() if as_it_is else data._labelled_columns()
        self.given_states = None if states is None else Labels("state", states)
        table = Table(data)
        self._index, self._length, self._kept = table.index, table.length, table.rows
        with table.row_numbers():
            found = self._read(table, columns, group)
        with cells.renumbering(self._kept):
            self._encode(found, actions, as_it_is)
            if not checks.flag("unknown_rewards", unknown_rewards):
                _require_no_blank_zeros(self.rewards, self.terminated)
        if keep is not None:
            rows = self.rows if table.rows is None else np.searchsorted(table.rows, self.rows)
            with table.row_numbers():
                names: Any = keep if isinstance(keep, list | tuple) else [keep]
                self._others = {name: _other_column(table, name, rows) for name in names}

    def _read(self, table: Table, renamed: Mapping[str, Any], group: Any) -> dict[str, Any]:
        """Set the rewards and endings, and return the other columns without the missed trials."""
        found = _found(table, renamed, group)
        for name in found.keys() & _STATES:
            found[name] = state_columns.cleaned(found[name], self.given_states)
        missed, rewards = cells.blank(found["action"]), cells.numbers("reward", found["reward"])
        if missed.any():
            _require_unrewarded(missed, rewards)
        keys = _keys(found, missed) if "episode" in found or missed.any() else None
        used, times = [x for x in (*renamed.values(), group) if isinstance(x, str)], None
        if "episode" in found:
            assert keys is not None
            times = episodes.checked_times(table, found, keys, used)
            if "next_state" not in found and "terminated" not in found:
                episodes.require_distinct_names(keys)
        elif episodes.has_shuffled_trials(table, found, used):
            self._shuffled_trials = True
        if "episode" not in renamed and found.keys().isdisjoint(_SHOW_EPISODES):
            episodes.require_single_steps(table, found, used)
        steps = episodes.steps(found, keys, missed, times)
        found |= {"state": steps.here, "next_state": steps.there, "reward": rewards.copy()}
        taken: Any = slice(None)
        if missed.any():
            taken = np.flatnonzero(~missed).astype(np.int64)
            self._kept = taken if table.rows is None else table.rows[taken]
        self.terminated, self.truncated = steps.terminated[taken], steps.truncated[taken]
        keys = keys if "episode" in found else None
        self._censored, self._after_gap, self._episode_of, self._times = (
            None if column is None else column[taken]
            for column in (steps.censored, steps.after_gap, keys, times)
        )
        return {name: column[taken] for name, column in found.items()}

    def _encode(self, found: dict[str, Any], actions: Any, as_positions: bool) -> None:
        self.rewards: Floats = found["reward"]
        self.rewards.flags.writeable = False
        _require_rewards(self.rewards, self.terminated)
        self._columns = {name: found[name] for name in _STATES}
        if "probability" in found:
            self._columns["probability"] = found["probability"].copy()
        masks = {name: Masks(name, found[name]) for name in _MASKS if name in found}
        if as_positions:
            self.actions, self.taken = actions, found["action"].copy()
            self._positions = self.given_states is not None
        else:

            def order(taken: list[Any]) -> list[Any]:
                known = labels.ascending(taken)
                for column in masks.values():
                    known = column.actions(known)
                return known

            taken = {"action": found["action"]}
            self.actions, (self.taken,) = labels.encoded("action", actions, taken, order)
        for name, column in masks.items():
            self._columns[name] = self._flags(name, column)
        self.groups: Labels | None = None
        self.group_of: Integers = np.zeros(len(self), np.int64)
        if "group" in found:
            held = {"group": found["group"]}
            self.groups, (self.group_of,) = labels.encoded("group", None, held, labels.ascending)

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def rows(self) -> Integers:
        """Each row's number in the table, which may also have blank rows and missed trials."""
        return np.arange(len(self), dtype=np.int64) if self._kept is None else self._kept

    @cached_property
    def complete(self) -> Booleans:
        """Which rows have both their reward and their next state, and so can be learned from."""
        rewarded: Booleans = ~np.isnan(self.rewards)
        return rewarded if self._censored is None else rewarded & ~self._censored

    @property
    def _blank_rewards(self) -> int:
        return int(np.count_nonzero(np.isnan(self.rewards)))

    @property
    def censored(self) -> Booleans:
        """Which rows did not terminate, and yet have no next state."""
        return np.zeros(len(self), np.bool_) if self._censored is None else self._censored

    @cached_property
    def probabilities(self) -> Floats | None:
        """The probability with which each row's action was chosen, if the log has it."""
        with cells.renumbering(self._kept):
            return cells.probabilities(self._columns.get("probability"), len(self))

    def _has_points(self, *, integers: bool) -> bool:
        """Whether the states are points rather than labels. With `integers`, whole numbers are."""
        if self.given_states is not None or self.bounds is not None:
            return self.given_states is None
        return state_columns.are_numbers(self._states()["state"], fractions=not integers)

    @cached_property
    def finite(self) -> tuple[Labels, Integers, Integers]:
        """The labels of the states, and each row's state and next state as positions in them."""
        if self._positions and self.given_states is not None:
            return self.given_states, self._columns["state"], self._columns["next_state"]
        with cells.renumbering(self._kept):
            states, (here, there) = labels.encoded(
                "state", self.given_states, self._states(), labels.ascending
            )
        return states, here, there

    @cached_property
    def continuous(self) -> tuple[Floats, Floats]:
        """Each row's state and next state as coordinates."""
        here, there = self._states().values()
        if self._positions:
            labels = state_columns.points("state", cells.boxed(self.finite[0]))
            return labels[here], labels[there]
        # Whatever stands for the state after an ending, such as "end", is never read.
        unread = self.terminated & (there.dtype == object)
        here, there = state_columns.completed(here, there, unread)
        with cells.renumbering(self._kept):
            here = state_columns.points("state", here)
            there = state_columns.points("next_state", there)
        if here.shape != there.shape:
            raise ValueError(f"state and next_state differ in shape: {here.shape}, {there.shape}")
        return here, there

    @property
    def allowed(self) -> tuple[Booleans | None, Booleans | None]:
        """A row of flags for each row's state and next state, where the log has them."""
        return self._masks[:2]

    @property
    def unknown_masks(self) -> Integers:
        """The rows whose next state has a mask that the log does not show."""
        return self._masks[2]

    @cached_property
    def _masks(self) -> tuple[Booleans | None, Booleans | None, Integers]:
        here, there = (self._columns.get(name) for name in _MASKS)
        unknown = np.empty(0, np.int64)
        if here is None and there is not None:
            rows = np.flatnonzero(self.following >= 0)
            here = np.ones_like(there)
            here[self.following[rows]] = there[rows]
            require_taken("'allowed'", here, self.taken, self.actions)
        elif here is not None and there is None:
            source, unknown = self.following.copy(), np.flatnonzero(self.following < 0)
            unknown = unknown[~(self.terminated | self.censored)[unknown] & (not here.all())]
            if len(unknown) and not self._has_points(integers=False):
                states, state, reached = self.finite
                visits = np.full(len(states), -1, np.int64)
                visits[state] = np.arange(len(self), dtype=np.int64)
                source[unknown] = visits[reached[unknown]]
                unknown = unknown[source[unknown] < 0]
            elif 2 * len(unknown) > np.count_nonzero(~self.terminated) + 1:
                raise ValueError(
                    f"row {self.rows[unknown[0]]}, like most, is not continued by another, so the"
                    " log needs a column 'next_allowed' beside 'allowed'"
                )
            there = here.take(source, axis=0)
            there[np.flatnonzero(source < 0)] = True
        return here, there, unknown

    def _flags(self, name: str, column: Masks) -> Booleans:
        flags = column.flags(self.actions, self.terminated if name == "next_allowed" else None)
        if name == "allowed":
            require_taken("'allowed'", flags, self.taken, self.actions)
        return flags

    @cached_property
    def order(self) -> Integers:
        """The rows group by group, and in each group episode by episode as they began."""
        rows = np.arange(len(self), dtype=np.int64)
        if self._episode_of is not None:
            rows = episodes.in_order(self._episode_of, self._times)
            keys, ended = self._episode_of[rows], (self.terminated | self.truncated)[rows]
            opens = np.r_[True, (keys[1:] != keys[:-1]) | ended[:-1]]
            firsts = rows[opens][np.cumsum(opens, dtype=np.int64) - 1]
            rows = rows[np.argsort(firsts, kind="stable")]
        return rows if self.groups is None else rows[np.argsort(self.group_of[rows], kind="stable")]

    @cached_property
    def group_sizes(self) -> list[int]:
        sizes: list[int] = np.bincount(self.group_of).tolist()
        return sizes

    @cached_property
    def _neighbours(self) -> tuple[Any, Any]:
        """Each row that has a later one in its episode or group, and the first such."""
        if self._episode_of is None and self.groups is None:
            # Each row is followed by the next, and slices say so without copying.
            return np.s_[:-1], np.s_[1:]
        keys = self.group_of if self._episode_of is None else self._episode_of
        return episodes.neighbours(keys, len(self), self._times)

    @cached_property
    def _links(self) -> tuple[Booleans, Booleans]:
        """Whether the episode goes on between `_neighbours`, and whether their states agree."""
        (before, after), (here, there) = self._neighbours, self._states().values()
        goes_on = ~(self.terminated | self.truncated)[before]
        if self._after_gap is not None:
            goes_on &= ~self._after_gap[after]
        return goes_on, episodes.equal_rows(there[before], here[after])

    @cached_property
    def following(self) -> Integers:
        """The row that continues each row's episode, or -1."""
        (before, after), (goes_on, agree) = self._neighbours, self._links
        rows, following = np.arange(len(self), dtype=np.int64), np.full(len(self), -1, np.int64)
        following[before] = np.where(goes_on & agree, rows[after], -1)
        return following

    @cached_property
    def _jumps(self) -> Integers:
        """The rows whose episode goes on from another state than the one that they led to."""
        (goes_on, agree), jumps = self._links, np.zeros(len(self), np.bool_)
        jumps[self._neighbours[0]] = goes_on & ~agree
        return np.flatnonzero(jumps)

    @cached_property
    def starts(self) -> Booleans:
        """Which rows open an episode: the first of a group or episode, and those after an end."""
        before, after = self._neighbours
        starts = np.ones(len(self), np.bool_)
        starts[after] = (self.terminated | self.truncated)[before]
        return starts if self._after_gap is None else starts & ~self._after_gap

    def _cut_before(self, usable: Booleans) -> Booleans:
        """`truncated`, and wherever else an online learner cannot follow an episode further."""
        truncated: Booleans = self.truncated
        if self._episode_of is None and self._after_gap is None and usable.all():
            return truncated
        before, after = self._neighbours
        cut: Booleans = np.full(len(self), self._episode_of is not None)
        cut[before] = ~usable[after]
        if self._after_gap is not None:
            cut[before] |= self._after_gap[after]
        return np.asarray(truncated | cut)

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        """What other modules derive from the log, for calls that use it many times."""
        return {}

    def _states(self) -> dict[str, Any]:
        return {name: self._columns[name] for name in _STATES}

    def _by_table_row(self, values: Any, order: Integers, blank: Any) -> Any:
        """Values for the rows in `order`, spread over the rows of the table."""
        found = np.full(self._length or len(self), blank, values.dtype)
        found[self.rows[order]] = values
        return found

    def _pandas_index(self) -> Any:
        if not isinstance(self._index, tuple):
            return self._index
        pandas, (names, levels) = extras.require("pandas"), self._index
        if len(levels) > 1:
            return pandas.MultiIndex.from_arrays(levels, names=names)
        return pandas.Index(levels[0], name=names[0], tupleize_cols=False)

    def _saved_state(self) -> dict[str, Any]:
        kept = super()._saved_state()
        kept["_columns"] = {name: _listed(column) for name, column in self._columns.items()}
        if hasattr(self._index, "nlevels"):
            levels = map(self._index.get_level_values, range(self._index.nlevels))
            kept["_index"] = list(self._index.names), [_listed(x.to_numpy()) for x in levels]
        return kept

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        """The columns may be in any form that a table's may."""
        vars(self).update(state)
        found = {name: cells.array(name, column) for name, column in self._columns.items()}
        there, ended = found["next_state"], self.terminated
        states = state_columns.completed(found["state"], there, ended & cells.blank(there))
        self._columns = found | dict(zip(_STATES, states, strict=True))
        for name in found.keys() & _MASKS:
            self._columns[name] = self._flags(name, Masks(name, found[name]))

    def __repr__(self) -> str:
        groups = "" if self.groups is None else f" in {len(self.groups):,} groups"
        blanks = f", {count:,} blank rewards" if (count := self._blank_rewards) else ""
        return f"<Log of {len(self):,} transitions{groups}{blanks}>"


def as_log(data: Any, **keywords: Any) -> Log:
    """A `Log` of the data, unless it is one already."""
    if not isinstance(data, Log):
        return Log(data, **keywords)
    if given := [name for name, value in keywords.items() if value is not None]:
        raise TypeError(f"{given[0]}= belongs in the call that made this Log")
    return data


def _found(table: Table, renamed: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """The column of each role that has one."""
    optional = (*_CHANGE_THE_PROBLEM, "episode", "probability")
    names = table.names(["action", "reward"], optional, renamed)
    if group is not None:
        names["group"] = group
    used = [*optional, *(x for name in names.values() for x in table.parts(name) or [name])]
    used = [name for name in used if isinstance(name, Hashable)]
    for role in (*_CHANGE_THE_PROBLEM, *(() if "next_state" in names else ["episode"])):
        if role not in names and role not in renamed:
            table.refuse_lookalike(role, "td.Log(log", used)
    found: dict[str, Any] = {}
    for role, name in names.items():
        if role == "probability":
            found[role] = _probability(table, name, len(found["action"]))
        elif role in _MASKS and (parts := table.parts(name)):
            flags = {str(part): cells.flags(str(part), table.read(role, part)) for part in parts}
            table.require_one_length(flags)
            found[role] = np.column_stack(list(flags.values()))
        else:
            found[role] = table.read(role, name)
    table.require_one_length(found)
    needed = {"state"} if "episode" in found else {"state", "terminated"}
    if "next_state" in found and (lacking := needed - found.keys()):
        raise ValueError(f"the log has no column {min(lacking)!r}, which 'next_state' needs")
    return found


def _other_column(table: Table, name: str, rows: Integers) -> Any:
    """Flags, integers, floats with NaN for a blank, or text with "" for one."""
    if name not in table:
        raise ValueError(f"the log has no column {name!r} to keep: it has {table.headings}")
    column = cells.array(name, table.column(name, "keep"))
    if len(column) <= rows[-1] or column.ndim != 1:
        raise ValueError(f"the column {name!r} must have one number or text for each row")
    filled = ~cells.blank(column)
    if column.dtype.kind in "OUT" and any(isinstance(cell, str) for cell in column[filled]):
        column = np.array(np.where(filled, column, "").tolist(), str)
    elif (typed := np.array(column.tolist()) if column.dtype == object else column).dtype == bool:
        column = typed
    else:
        column = typed.astype(np.int64) if typed.dtype.kind in "iu" else cells.numbers(name, column)
    return column[rows]


def _probability(table: Table, name: Any, rows: int) -> Any:
    """Unchecked, since a column of that name means something else in many logs of choices."""
    if isinstance(name, int | float | np.number):
        return cells.probabilities(name, rows)
    column = table.get("probability", name)
    return cells.array("probability", column) if cells.is_column(column) else np.full(rows, column)


def _keys(found: Mapping[str, Any], missed: Booleans) -> Integers | None:
    """A number for each row's group and episode, if the log has either."""
    parts = []
    for name in ("group", "episode"):
        if name in found:
            named = np.flatnonzero(~(missed & cells.blank(found[name]))) if missed.any() else None
            with cells.renumbering(named):
                held, places = labels.distinct(name, found[name][... if named is None else named])
            labels.require_one_spelling(name, held)
            parts.append(np.full(len(missed), -1, np.int64))
            parts[-1][... if named is None else named] = places
    if len(parts) < 2:
        return parts[0] if parts else None
    return cells.numbered(np.column_stack(parts))[0]


def _require_unrewarded(missed: Booleans, rewards: Floats) -> None:
    if missed.all():
        raise ValueError("the log has no rows with an action")
    if len(rows := np.flatnonzero(missed & (np.abs(rewards) > 0))):
        raise ValueError(
            f"row {rows[0]} has no action, but the reward {rewards[rows[0]]:g}. If it is a missed"
            " trial, blank its reward; if a total, drop the row; and if the action before earned"
            " it, move it there. If an action such as 'None' was read as a blank, read the file"
            " with keep_default_na=False"
        )


def _require_rewards(rewards: Floats, terminated: Booleans) -> None:
    if max(rewards.max(), -rewards.min()) <= checks.LARGEST_MAGNITUDE:
        return
    fine = ~(np.abs(rewards) > checks.LARGEST_MAGNITUDE)
    cells.require_rows("reward", rewards, fine, "finite and within ±1e100")
    blank = np.isnan(rewards)
    kinds = {"": blank | True, " before an end": ~terminated, " that terminates": terminated}
    for kind, rows in kinds.items():
        if rows.any() and blank[rows].all():
            raise ValueError(
                f"row {rows.argmax()} has no reward, like every row{kind}: if a blank means 0,"
                " fill it in"
            )


def _require_no_blank_zeros(rewards: Floats, terminated: Booleans) -> None:
    """A log of only clicks, sales or losses has rewards of one sign, and never a 0.

    So has one of ratings or step costs, but there blanks are the exception, and single steps that
    all pay the same would not be worth logging.
    """
    if not (blank := np.isnan(rewards)).any():
        return
    low, high, count = np.nanmin(rewards), np.nanmax(rewards), np.count_nonzero(blank)
    if (low > 0 or high < 0) and (2 * count > len(rewards) or (low == high and terminated.all())):
        raise ValueError(
            f"row {blank.argmax()} has no reward, like {count:,} of the {len(rewards):,} rows, and"
            " no reward is 0: if a blank means 0, fill it in, and if it means that the reward is"
            " unknown, say td.Log(log, unknown_rewards=True)"
        )


def _listed(column: Any) -> Any:
    return column.tolist() if column.dtype == object else column


publish("tdzero", Log)
