"""Reading Cassandra's `.pomdp` format."""

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from ._wildcards import ANY, WildcardTable

_SIZES = ("states", "actions", "observations")
_STARTS = ("start", "start include", "start exclude")
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_SUM_TOLERANCE = 1e-5
"""How far the format lets probabilities be from summing to 1."""
_PROBABILITY = ("a probability", 0, 1 + _SUM_TOLERANCE)
_MAX_DIGITS = 18
_is_real = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?").fullmatch


@dataclass
class Contents:
    """What a file says. `P` is (S*A, S) and `seen` is (A*S, Z), both sparse."""

    P: Any
    R: Floats
    seen: Any
    labels: dict[str, Labels]
    start: Floats
    discount: float | None
    are_costs: bool
    reward_error: float


@dataclass(slots=True)
class _Statement:
    """A keyword, any fields that colons join to it, and the words that follow, with their lines."""

    line: int
    keyword: str
    fields: list[str]
    words: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


class _LineError(ValueError):
    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(f": {problem}" if line is None else f", line {line}: {problem}")


def read(path: Any) -> Contents:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must name a .pomdp file, not {checks.describe(path)}")
    with open(path, "rb") as raw, _as_text(raw) as file:
        _core.ensure_memory(30.0 * os.stat(path).st_size, "this file", "use a smaller one")
        try:
            return _Reader(list(_statements(file))).contents()
        except _LineError as error:
            raise ValueError(f"{os.fspath(path)}{error}") from None


def _as_text(raw: io.BufferedReader) -> io.TextIOWrapper:
    # Windows PowerShell writes UTF-16.
    is_wide = raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(raw, "utf-16" if is_wide else "utf-8-sig", errors="replace")


def _statements(lines: Any) -> Iterator[_Statement]:
    """Line ends mean nothing: a statement starts at each word that a colon follows, unless a colon
    precedes it too. So an action may be named R."""
    statement, held, held_line, follows_colon = None, "", 0, False
    for number, line in enumerate(lines, 1):
        for word in line.partition("#")[0].replace(":", " : ").replace("*", " * ").split():
            if word != ":":
                if held and statement is None and held.lower() != "start":
                    raise _LineError(held_line, f"expected a colon after {_shown(held)}")
                if held.lower() == "start" and word.lower() in ("include", "exclude"):
                    held = f"{held} {word}"
                    continue
                if held and statement is not None:
                    statement.words.append(held)
                    statement.lines.append(held_line)
                held, held_line = word, number
                if follows_colon and statement is not None and statement.keyword in _AXES:
                    statement.fields.append(word)
                    held = ""
                follows_colon = False
            elif held:
                if statement is not None:
                    yield statement
                statement = _Statement(held_line, held if held in _AXES else held.lower(), [])
                if statement.keyword not in (*_AXES, *_SIZES, *_STARTS, "discount", "values"):
                    raise _LineError(held_line, f"{_shown(held + ':')} starts no known statement")
                held, follows_colon = "", True
            elif follows_colon or statement is None:
                raise _LineError(number, "expected a name before this colon")
            else:
                follows_colon = True
    if statement is None:
        raise _LineError(held_line or None, "there is no statement, such as 'states: 2'")
    if held:
        statement.words.append(held)
        statement.lines.append(held_line)
    yield statement


class _Reader:
    def __init__(self, statements: list[_Statement]) -> None:
        self.entries = [statement for statement in statements if statement.keyword in _AXES]
        self.headers: dict[str, _Statement] = {}
        for statement in statements:
            name = statement.keyword.partition(" ")[0]
            if name not in _AXES and self.headers.setdefault(name, statement) is not statement:
                first = self.headers[name].line
                raise _LineError(statement.line, f"'{name}:' was already given, on line {first}")
        self.labels = {kind: self._labels(kind) for kind in _SIZES}
        self.positions: dict[str, dict[str, int]] = {kind: {"*": ANY} for kind in _SIZES}
        states, actions, _ = map(len, self.labels.values())
        _core.ensure_memory(200.0 * states * actions, "the model in this file", "use a smaller one")
        self.start = self._start()
        shapes = {name: [len(self.labels[kind]) for kind in axes] for name, axes in _AXES.items()}
        self.tables = {name: WildcardTable(shape) for name, shape in shapes.items()}

    def contents(self) -> Contents:
        discount, are_costs = self._discount(), self._are_costs()
        stands_for = {"identity": len(self.start), "reset": int(np.count_nonzero(self.start))}
        implied = sum(stands_for.get(x.words[0], 0) for x in self.entries if x.words)
        _core.ensure_memory(150.0 * implied, "the model in this file", "use a smaller one")
        for statement in self.entries:
            self._enter(statement)
        P, seen = self._distributions("T"), self._distributions("O")
        R, error = self._expected_rewards(P, seen)
        by_state = np.arange(R.size).reshape(R.shape).T.reshape(-1)
        return Contents(P[by_state], R.T, seen, self.labels, self.start, discount, are_costs, error)

    def _labels(self, kind: str) -> Labels:
        if (statement := self.headers.get(kind)) is None:
            line = self.entries[0].line if self.entries else None
            raise _LineError(line, f"'{kind}:' is missing: give their number or their names")
        words = statement.words
        try:
            if len(words) == 1 and re.fullmatch(r"[-+.\d]+", words[0]):
                return Labels(kind[:-1], checks.count(kind, float(words[0])))
            if "*" in words:
                raise ValueError(f"'*' cannot be the name of one of the {kind}")
            return Labels(kind[:-1], words)
        except (TypeError, ValueError) as error:
            raise _LineError(statement.line, str(error)) from None

    def _discount(self) -> float | None:
        statement = self.headers.get("discount")
        return None if statement is None else _numbers(statement, 1, "the discount", 0, 1)[0]

    def _are_costs(self) -> bool:
        if (statement := self.headers.get("values")) is None:
            return False
        given = " ".join(statement.words)
        if (kind := given.lower().removesuffix("s")) not in ("reward", "cost"):
            raise _LineError(statement.line, f"values must be reward or cost, not {_shown(given)}")
        return kind == "cost"

    def _position(self, kind: str, word: str, line: int) -> int:
        """A name, a number from 0, or `*`."""
        known, labels = self.positions[kind], self.labels[kind]
        if word not in known:
            if word in labels:
                known[word] = labels.position(word)
            elif word.isdecimal() and len(word) <= _MAX_DIGITS and int(word) < len(labels):
                known[word] = int(word)
            else:
                problem = f"unknown {labels.kind} {_shown(word)}: the {kind} are {labels!r}"
                raise _LineError(line, problem)
        return known[word]

    def _start(self) -> Floats:
        states, statement = self.labels["states"], self.headers.get("start")
        if statement is None or (statement.keyword, statement.words) == ("start", ["uniform"]):
            return np.full(len(states), 1 / len(states))
        words = statement.words
        is_index = len(words) == 1 and words[0].isdecimal() and (len(states), words[0]) != (1, "1")
        are_named = all(word in states for word in words)
        is_list = is_index or (are_named and not (len(words) == len(states) and _is_real(words[0])))
        if statement.keyword == "start" and not is_list and _is_real(words[0]):
            start = np.array(_numbers(statement, len(states), "a probability", 0, 1))
            if not _sums_to_one(start.sum(), np.count_nonzero(start)):
                raise _LineError(statement.line, f"start sums to {start.sum():.7g}, not 1")
        else:
            start = np.zeros(len(states))
            for word, line in zip(words, statement.lines, strict=True):
                position = self._position("states", word, line)
                start[slice(None) if position == ANY else position] = 1.0
            start = 1 - start if statement.keyword == "start exclude" else start
            if not start.any():
                raise _LineError(statement.line, "this leaves no state to start in")
        start /= start.sum()
        return start

    def _enter(self, statement: _Statement) -> None:
        """Add a statement of T, O or R to its table: one number, a row or a matrix."""
        name, line, words = statement.keyword, statement.line, statement.words
        axes, table = _AXES[name], self.tables[name]
        if len(statement.fields) == len(axes) + 1 and not words:
            # Some writers put a colon before the number too.
            statement.words, statement.lines = [statement.fields.pop()], [line]
        if not len(axes) - 2 <= len(statement.fields) <= len(axes):
            form = " : ".join(kind[:-1] for kind in axes)
            raise _LineError(line, f"expected '{name}: {form}', less at most its last two parts")
        named = zip(axes, statement.fields, strict=False)
        key = [self._position(kind, word, line) for kind, word in named]
        shape, what = table.shape[len(key) :], ("a reward",) if name == "R" else _PROBABILITY
        if not shape:
            table.set(key, _numbers(statement, 1, *what)[0], line)
            return
        whole = key + [ANY] * len(shape)
        if name != "R" and words == ["uniform"]:
            table.set(whole, 1 / shape[-1], line)
            return
        table.set(whole, 0.0, line)
        if name != "R" and words == ["identity"] and shape == shape[:1] * 2:
            states = np.arange(shape[0])
            table.set_each([*key, states, states], np.ones(len(states)), line)
        elif name == "T" and words == ["reset"]:
            states = np.flatnonzero(self.start)
            table.set_each([*whole[:-1], states], self.start[states], line)
        else:
            for index, value in enumerate(_numbers(statement, math.prod(shape), *what)):
                if value:
                    place = divmod(index, shape[1]) if len(shape) == 2 else (index,)
                    table.set([*key, *place], value, statement.lines[index])

    def _distributions(self, name: str) -> Any:
        """T or O as a sparse matrix with a row for each action and state, in that order."""
        from scipy import sparse

        table = self.tables[name]
        actions, states, width = table.shape
        action, state, column = cells = table.cells()
        values, rows = table.look_up(cells), action * states + state
        totals = np.bincount(rows, values, actions * states)
        terms = np.bincount(rows, values > 0, actions * states)
        if len(wrong := np.flatnonzero(~_sums_to_one(totals, terms))):
            at, of = divmod(int(wrong[0]), states)
            pair = f"action {self.labels['actions'][at]!r} and state {self.labels['states'][of]!r}"
            if not (line := table.last_line([at, of])):
                raise _LineError(None, f"no line gives {name} a probability for {pair}")
            raise _LineError(line, f"{name} sums to {totals[wrong[0]]:.7g}, not 1, for {pair}")
        matrix = sparse.csr_array((values / totals[rows], (rows, column)), (len(totals), width))
        matrix.eliminate_zeros()
        return matrix

    def _expected_rewards(self, P: Any, seen: Any) -> tuple[Floats, float]:
        """(A, S) means, and the most by which rounding has moved one.

        Next states and observations are listed only if some reward depends on them.
        """
        table = self.tables["R"]
        actions, states = table.shape[:2]
        pairs = np.arange(actions * states)
        cells, weights = list(np.divmod(pairs, states)), np.ones(len(pairs))
        for matrix in (P, seen)[: max(table.axes_used() - 2, 0)]:
            rows = cells[0] * states + cells[-1]
            counts = np.diff(matrix.indptr)[rows]
            _core.ensure_memory(120.0 * counts.sum(), "the rewards in this file", "simplify them")
            following = matrix[rows]
            cells = [*(axis.repeat(counts) for axis in cells), following.indices]
            pairs, weights = pairs.repeat(counts), weights.repeat(counts) * following.data
        terms = weights * table.look_up(cells)
        paid = np.asarray(np.bincount(pairs, terms), np.float64).reshape(actions, states)
        sizes = (np.bincount(pairs) - 1) * np.bincount(pairs, np.abs(terms))
        return paid, float(4 * np.finfo(np.float64).eps * sizes.max())


def _numbers(
    statement: _Statement,
    count: int,
    what: str,
    low: float = -checks.LARGEST_MAGNITUDE,
    high: float = checks.LARGEST_MAGNITUDE,
) -> list[float]:
    numbers, sign = [], ""
    for word, line in zip(statement.words, statement.lines, strict=True):
        if word in ("+", "-") and not sign:
            sign = word
            continue
        if not _is_real(sign + word):
            raise _LineError(line, f"expected a number, not {_shown(sign + word)}")
        if not low <= (number := float(sign + word)) <= high:
            raise _LineError(line, f"{what} must be in [{low:g}, {high:.3g}], not {number:g}")
        numbers.append(number)
        sign = ""
    if len(numbers) != count or sign:
        head = f"{statement.keyword}: {' : '.join(statement.fields)}".strip()
        wanted = "one number" if count == 1 else f"{count:,} numbers"
        raise _LineError(statement.line, f"{_shown(head)} needs {wanted}, but has {len(numbers):,}")
    return numbers


def _sums_to_one(totals: Any, terms: Any) -> Any:
    """Long rows that were printed with six decimals may miss by more than the format allows."""
    return np.abs(totals - 1) <= np.clip(terms * 1e-6, _SUM_TOLERANCE, 1e-3)


def _shown(word: str) -> str:
    return repr(word if len(word) <= 60 else f"{word[:57]}...")
