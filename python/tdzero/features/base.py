"""What all features have in common."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .. import _core
from .._base import checks, linalg
from .._base.checks import Booleans, Floats
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels
from .._base.plotting import draw
from .._base.saved import class_named
from ._column_names import column_names
from ._transformer import Transformer
from .domain import Domain
from .fitting import LinearFit, solve_dense, solve_sparse

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MAX_FEATURES = 2**28
_FEW_NUMBERS = 1 << 14
"""Below this many outputs, releasing the GIL costs more than it gives."""
_NUMBERS_PER_THREAD = 1 << 16
_FEW_COLUMNS = 16
"""With more columns of weights than this, a matrix product beats weighing row by row."""


class Features(Transformer):
    """A map from a point to a row of numbers. `len` gives how many, and `+` joins features."""

    _tabular: ClassVar[bool] = False
    """Whether the engine learns a table on them, so that agents which need a table accept them."""
    _sparse: ClassVar[bool] = False
    """Whether `_matrix` gives a sparse array."""
    _binary: ClassVar[bool] = False
    _per_action: ClassVar[bool] = False
    """Whether any of them depends on the action."""
    _takes_labels: ClassVar[bool] = False
    """Whether finite states need not be coordinates."""
    _by_label: ClassVar[bool] = False
    """Whether a point is the position of a finite state, which `_row_of` gives."""
    _takes_any_point: ClassVar[bool] = True
    """Whether the engine may read a point directly, without the checks of `_points`."""

    @property
    def dimensions(self) -> int:
        """The coordinates of a point."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def alpha_divisor(self) -> float:
        """What `alpha` is divided by, so that it is about the share of an error that is removed."""
        raise NotImplementedError

    def __add__(self, other: "Features") -> "Features":
        if not isinstance(other, Features):
            return NotImplemented
        # By its public name, since the class of joined features is built on this one.
        return class_named("JoinedFeatures")((self, other))  # type: ignore[misc, no-any-return]

    def __radd__(self, other: int) -> "Features":
        # `sum` starts from 0.
        return self if type(other) is int and other == 0 else NotImplemented

    @property
    def _parts(self) -> tuple["Features", ...]:
        return (self,)

    @property
    def _max_active(self) -> float:
        """About how many numbers the engine keeps for one point."""
        return self.alpha_divisor if self._binary else len(self)

    @property
    def _shared(self) -> Booleans:
        """Whether each feature depends on the action, so that all actions share its weight."""
        return np.zeros(len(self), np.bool_)

    def _box(self) -> tuple[Floats, Floats] | None:
        """The corners of what they cover, if that is known."""
        return None

    def _on(self, domain: Domain) -> Self:
        """The same features, told of the states and actions that they will be used on."""
        return self

    def _for_points(self, points: Any) -> Self:
        """The same, told of the dimensions that an array of points has."""
        return self

    def _spec(self) -> Any:
        raise NotImplementedError

    def _encoder(self, states: Labels | None, scale_alpha: bool) -> tuple[Any, Floats]:
        """What an agent's engine takes: the features, and where any finite states lie."""
        return self._engine, np.empty(0) if states is None else self._coordinates(states)

    def _as_part(self, states: Labels | None) -> tuple[Any, Any]:
        """The same as a part of joined features: its description, and any function to call."""
        places = [] if states is None else self._coordinates(states).tolist()
        return {"BuiltIn": {"features": self._spec(), "coordinates": places}}, None

    def _unit_weights(self) -> Floats:
        """Weights whose value is close to 1 everywhere, for a number given as `init`."""
        raise NotImplementedError

    def _check_continuous(self) -> None:
        """Raise unless these features take continuous states."""

    def __call__(
        self, points: "ArrayLike", *, out: Floats | None = None, threads: int | None = None
    ) -> Floats:
        """The features of one point, or a row of them for each point of a batch.

        In one dimension a number is a point and a flat array is a batch.

        Args:
            points: One point, or an array or data frame with a row for each.
            out: An array of the result's shape, to write to.
            threads: The most cores to use. By default, all.

        Returns:
            An array whose last axis has `len(self)` numbers.
        """
        usual = out is None and threads is None and self._takes_any_point
        if usual and (row := self._engine.of_point(points)) is not None:
            return row
        # The engine checks the points as it goes, which would leave `out` half written.
        flat, batch = self._points(points, finite=out is not None)
        shape = (*batch, len(self))
        size = flat.size // self.dimensions * shape[-1]
        if out is None:
            _core.ensure_memory(8.0 * size, "these features", "pass fewer points at a time")
            out = np.empty(shape)
        else:
            check_out(out, shape, flat)
        if size > _FEW_NUMBERS or threads is not None:
            threads = self._threads(threads, flat)
        with naming_bad_points("points", points):
            self._engine.fill(flat, out.reshape(-1), threads)
        return out

    def _threads(self, most: int | None, flat: Floats) -> int:
        work = flat.size // self.dimensions * len(self) * (1 + self.dimensions // 16)
        most = _cores(int(time.monotonic())) if most is None else most
        return checks.threads(most, work // _NUMBERS_PER_THREAD)

    def least_squares(
        self, points: "ArrayLike", targets: "ArrayLike", *, ridge: float = 0.0
    ) -> LinearFit:
        """The weighted sum of these features that is nearest the targets at the points.

        It minimises the summed squared error plus `ridge` times the squared weights. Of equally
        good weights it takes the smallest.

        Args:
            points: An array or data frame with a row for each point.
            targets: A number, or a row, for each point.
            ridge: The penalty on the squared weights.

        Returns:
            A `LinearFit`, which is called on points and has the `weights`.
        """
        flat, batch = self._points(points)
        wanted, ridge = checks.bounded("targets", targets), checks.number("ridge", ridge, 0)
        if len(batch) != 1 or wanted.shape[:1] != batch or wanted.ndim > 2 or wanted.size == 0:
            raise ValueError(
                "points must be a batch, and targets a number or a row for each of them, but the"
                f" batch has shape {batch} and targets {wanted.shape}"
            )
        rows, columns = flat.reshape(len(wanted), -1), wanted.reshape(len(wanted), -1)
        weights = run_interruptibly(
            lambda: self._solve(rows, columns, ridge), len(rows) * len(self)
        )
        fit = LinearFit(self, weights.reshape(len(self), *wanted.shape[1:]))
        if getattr(points, "ndim", 2) == 2:
            fit.columns = tuple(column_names(points))
        return fit

    def plot(self, *, ax: Any = None, **keywords: Any) -> Any:
        """Draw each feature, in one or two dimensions.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            **keywords: `low` and `high`, as in `td.plots.basis`.

        Returns:
            The axes.
        """
        return draw("basis", self, ax=ax, **keywords)

    def _dense(self, points: Floats, column: int | None = None) -> Floats:
        """The features of a batch. `column` is the action's, for those that depend on it."""
        return self(points)

    def _matrix(self, points: Floats, column: int | None = None) -> Any:
        """The same, in a sparse array if they are sparse."""
        return self(points)

    def _solve(self, points: Floats, targets: Floats, ridge: float) -> Floats:
        return solve_dense(self, points, targets, ridge)

    @cached_property
    def _engine(self) -> _core.training.Features:
        return _core.training.Features(self._spec())

    def _points(
        self, points: object, name: str = "points", *, finite: bool = True
    ) -> tuple[Floats, tuple[int, ...]]:
        """The coordinates in a flat array, and the shape of the batch."""
        self._check_columns(name, points)
        array, dimensions = checks.floats(name, points, finite=finite), self.dimensions
        if dimensions == 1 and array.ndim <= 1:
            return array.reshape(-1), array.shape
        if array.shape[-1:] != (dimensions,):
            raise ValueError(
                f"{name} must have shape ({dimensions},) or (n, {dimensions}), since these features"
                f" are in {dimensions} dimensions, not {array.shape}"
            )
        return array.reshape(-1), array.shape[:-1]

    def _coordinates(self, states: Labels) -> Floats:
        """Where finite states lie, in a flat array: their labels are their coordinates."""
        try:
            points = checks.floats("the states", list(states))
        except TypeError:
            raise TypeError(
                f"{type(self).__name__} needs states that are numbers or tuples of numbers, but"
                f" they are {states!r}: leave out features= to learn a table"
            ) from None
        if (each := points.size // len(states)) != self.dimensions:
            sizes = f"{self.dimensions} dimensions, but the states {states!r} have {each}"
            raise ValueError(f"the features are in {sizes}")
        return points.reshape(-1)

    def _row_of(self, state: Any, states: Labels) -> int:
        return states.position(state)

    def _weigh(self, flat: Floats, weights: Floats) -> Floats:
        """`features @ weights`, with a row for each point."""
        points = flat.reshape(-1, self.dimensions)
        if len(points) > 1 and 0 < weights.size <= _FEW_COLUMNS * len(self):
            out, given = (
                np.empty((len(points), *weights.shape[1:])),
                checks.floats("weights", weights, finite=False),
            )
            self._engine.weigh(flat.ravel(), given.ravel(), out.ravel(), self._threads(None, flat))
            return out
        rows = max(1, 2**20 // len(self))
        if len(points) <= rows:
            return self(points) @ weights
        pieces = (self(points[first : first + rows]) for first in range(0, len(points), rows))
        return np.concatenate(
            [part for piece in pieces for part in linalg.products(piece, weights)]
        )

    def _add(self, point: Floats, weights: Floats, column: int, change: float) -> None:
        """Add `change` times one point's features to a column of weights."""
        weights[:, column] += change * self(point[None])[0]

    def _squared_norm(self, point: Floats) -> float:
        """That of one point's features, for the action that has the largest."""
        return float(np.square(self(point[None])).sum())


class SparseFeatures(Features):
    """Binary features, whose values cost only as much as the few that are on."""

    _sparse = _binary = True

    def sparse(self, points: "ArrayLike") -> Any:
        """The features in a sparse array.

        Args:
            points: One point, or an array or data frame with a row for each.

        Returns:
            A SciPy `csr_array`, with a row for each point.
        """
        flat = self._points(points)[0].reshape(-1, self.dimensions)
        actives: list[Any] = []
        offsets, total = [np.zeros(1, np.uintp)], 0
        for piece in self._pieces(flat):
            active, starts = self._engine.active(piece)
            if not actives:
                size = 32.0 * (len(active) + 1) * len(flat) / max(1, len(starts) - 1)
                _core.ensure_memory(size, "these features", "pass fewer points at a time")
            actives.append(active)
            offsets.append(starts[1:] + np.uintp(total))
            total += len(active)

        def joined() -> Any:
            matrix = self._rows(np.concatenate(actives), np.concatenate(offsets))
            matrix.sum_duplicates()
            return matrix

        return run_interruptibly(joined, total)

    def _matrix(self, points: Floats, column: int | None = None) -> Any:
        return self.sparse(points)

    def _solve(self, points: Floats, targets: Floats, ridge: float) -> Floats:
        return solve_sparse(self.sparse(points), targets, ridge)

    @property
    def _work(self) -> int:
        """About how many numbers encoding one point touches."""
        return len(self) * self.dimensions

    def _pieces(self, flat: Floats) -> Iterator[Floats]:
        """The points in flat pieces, each small enough that Ctrl-C is soon noticed."""
        flat, length = flat.reshape(-1), max(1, 2**22 // self._work) * self.dimensions
        return (flat[first : first + length] for first in range(0, max(1, len(flat)), length))

    def _rows(self, active: Any, offsets: Any) -> Any:
        from scipy import sparse

        # SciPy would widen unsigned indices to 64 bits, in a copy.
        starts = offsets.astype(np.int32 if len(active) < 2**31 else np.int64)
        parts = np.ones(len(active)), active.view(np.int32), starts
        return sparse.csr_array(parts, (len(offsets) - 1, len(self)))

    def _weigh(self, flat: Floats, weights: Floats) -> Floats:
        pieces = (self._engine.active(piece) for piece in self._pieces(flat))
        return np.concatenate([self._rows(*piece) @ weights for piece in pieces])

    def _add(self, point: Floats, weights: Floats, column: int, change: float) -> None:
        np.add.at(weights[:, column], self._engine.active(point)[0], change)

    def _squared_norm(self, point: Floats) -> float:
        return len(self._engine.active(point)[0])


def checked_features(features: object) -> Features:
    if not isinstance(features, Features):
        given = checks.describe(features)
        fix = ". For a function, give td.CustomFeatures(function, size)" * isinstance(
            features, FunctionType
        )
        raise TypeError(f"features must be features such as td.RBF or td.Tiles, not {given}{fix}")
    return features


@contextmanager
def naming_bad_points(name: str, points: object) -> Iterator[None]:
    """Where the engine finds a point that is not finite, say which it is."""
    try:
        yield
    except ValueError:
        checks.floats(name, points)
        raise


@lru_cache(1)
def _cores(_second: int) -> int:
    """They are counted once a second, since that takes as long as 50,000 features do."""
    return checks.threads(None)


def check_out(out: object, shape: tuple[int, ...], points: Floats) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise TypeError("out must be a NumPy array of float64")
    if out.shape != shape or not (out.flags.c_contiguous and out.flags.behaved):
        raise ValueError(f"out must be writable, in C order and of shape {shape}")
    if np.may_share_memory(out, points):
        raise ValueError("out must not overlap points")
