"""Several features, one after another."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from .._base.saved import publish
from ._transformer import transformer
from .base import MAX_FEATURES, Features, checked_features
from .composite import Composite
from .domain import Domain

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@transformer
class JoinedFeatures(Composite):
    """What `a + b` makes: the features of each part, one after another.

    Sparse parts still cost only as much as the few features that are on.

    Args:
        parts: The features to join.

    >>> len(td.Polynomial([0, 0], [1, 1], degree=2) + td.Tiles([0, 0], [1, 1], 4, 2))
    56
    """

    parts: tuple[Features, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.parts, list | tuple) or not self.parts:
            raise TypeError(f"parts must be a list of features, not {checks.describe(self.parts)}")
        parts = tuple(inner for part in self.parts for inner in checked_features(part)._parts)
        checks.set_frozen(self, parts=parts)
        if len(stated := {part.dimensions for part in parts if not part._takes_labels}) > 1:
            raise ValueError(
                f"features to join must have the same dimensions, not {sorted(stated)}"
            )
        if len(self) > MAX_FEATURES:
            raise ValueError(f"these parts have more than {MAX_FEATURES:,} features in all")

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))

    @property
    def _parts(self) -> tuple[Features, ...]:
        return self.parts

    @cached_property
    def alpha_divisor(self) -> float | None:  # type: ignore[override]
        """The sum of the parts', or None if one of them has none."""
        each = [part.alpha_divisor for part in self.parts]
        return None if None in each else sum(each)

    @cached_property
    def _takes_labels(self) -> bool:  # type: ignore[override]
        return any(part._takes_labels for part in self.parts)

    @property
    def _takes_any_point(self) -> bool:  # type: ignore[override]
        return not self._takes_labels

    @property
    def _per_action(self) -> bool:  # type: ignore[override]
        return any(part._per_action for part in self.parts)

    @property
    def _sparse(self) -> bool:  # type: ignore[override]
        return any(part._sparse for part in self.parts)

    @property
    def _binary(self) -> bool:  # type: ignore[override]
        return all(part._binary for part in self.parts)

    @property
    def _max_active(self) -> float:
        return sum(part._max_active for part in self.parts)

    def _on(self, domain: Domain) -> Self:
        twin = super()._on(domain)
        if twin is not self:
            checks.set_frozen(twin, parts=tuple(part._on(domain) for part in self.parts))
        return twin

    def _check_continuous(self) -> None:
        for part in self.parts:
            part._check_continuous()

    def _check_unlisted(self, state: Any) -> None:
        # A `Lookup` with no labels of its own has its rows in the order of the known states.
        if any(part._by_label and getattr(part, "states", 0) is None for part in self.parts):
            if self._known.states is None:
                raise TypeError("give the Lookup among these features its states=")
            self._known.states.position(state)

    def sparse(self, points: "ArrayLike") -> Any:
        """The features in a sparse array.

        Args:
            points: One point, or an array or data frame with a row for each.

        Returns:
            A SciPy `csr_array`, with a row for each point.
        """
        features, rows, _ = self._read(points, "points")
        return features._sparse_matrix(rows, None)

    def _pieces(self, points: Floats) -> Iterator[tuple[Features, Floats, slice]]:
        """Each part, with the points as it takes them, and its place among the features."""
        points = np.reshape(points, (-1, self.dimensions))
        ends = itertools.pairwise(itertools.accumulate(map(len, self.parts), initial=0))
        for number, (part, (first, last)) in enumerate(zip(self.parts, ends, strict=True)):
            own = self._places[number][points[:, 0].astype(np.intp)] if self._by_label else points
            yield part, own, slice(first, last)

    @cached_property
    def _places(self) -> list[Floats]:
        """For each part, where each finite state lies."""
        states = self._known.states
        assert states is not None
        return [part._coordinates(states).reshape(len(states), -1) for part in self.parts]

    def _dense(self, points: Floats, column: int | None = None) -> Floats:
        size = 16.0 * (np.size(points) // self.dimensions) * len(self)
        _core.ensure_memory(size, "these features", "pass fewer points at a time")
        return np.hstack([part._dense(own, column) for part, own, _ in self._pieces(points)])

    def _matrix(self, points: Floats, column: int | None = None) -> Any:
        return (self._sparse_matrix if self._sparse else self._dense)(points, column)

    def _sparse_matrix(self, points: Floats, column: int | None) -> Any:
        from scipy import sparse

        blocks = [part._matrix(own, column) for part, own, _ in self._pieces(points)]
        return sparse.csr_array(sparse.hstack([sparse.csr_array(b) for b in blocks], format="csr"))

    def _weigh(self, flat: Floats, weights: Floats) -> Floats:
        values: Any = sum(part._weigh(own, weights[at]) for part, own, at in self._pieces(flat))
        return values  # type: ignore[no-any-return]

    def _add(self, point: Floats, weights: Floats, column: int, change: float) -> None:
        # The user's functions go first, since they may fail.
        self._squared_norm(point)
        for part, own, at in self._pieces(point):
            part._add(own[0], weights[at], column, change)

    def _squared_norm(self, point: Floats) -> float:
        return sum(part._squared_norm(own[0]) for part, own, _ in self._pieces(point))

    def _unit_weights(self) -> Floats:
        weights, first = np.zeros(len(self)), 0
        for part in self.parts:
            try:
                weights[first : first + len(part)] = part._unit_weights()
            except ValueError:
                first += len(part)
            else:
                return weights
        return self.parts[0]._unit_weights()

    def _encoder(self, states: Labels | None, scale_alpha: bool) -> tuple[Any, Floats]:
        return (Features if self._binary else Composite)._encoder(self, states, scale_alpha)

    def _spec(self) -> Any:
        if self._binary:
            return {"JoinedBinary": [part._spec() for part in self.parts]}
        if self._takes_labels:
            raise TypeError(f"{self!r} can be the features of an agent, but not of a bonus")
        return self._joined([part._as_part(None)[0] for part in self.parts])


publish("tdzero", JoinedFeatures)
