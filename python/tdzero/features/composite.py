"""Features that are made of parts, and what they share with a function of the user's."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Self

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.labels import Labels
from . import box
from .base import Features, check_out
from .domain import Domain
from .fitting import LinearFit, solve_dense, solve_sparse

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

NO_ACTION: Final[Any] = object()
"""Stands for an action left out, since None is a valid label."""


class Composite(Features):
    """A user's function takes whatever states it is given, so these learn them from `_on`."""

    _saved_as = {"_domain": "domain"}  # noqa: RUF012

    @property
    def _known(self) -> Domain:
        return Domain(*vars(self).get("_domain", ()))

    @property
    def _by_label(self) -> bool:  # type: ignore[override]
        return self._takes_labels and self._known.states is not None

    @property
    def dimensions(self) -> int:
        """The coordinates of a point. For a function alone, it is None until an agent uses it."""
        if self._by_label:
            return 1
        stated = (part.dimensions for part in self._parts if not part._takes_labels)
        return next(stated, self._known.dimensions)  # type: ignore[return-value]

    def _on(self, domain: Domain) -> Self:
        if not self._takes_labels:
            return self
        twin = object.__new__(type(self))
        vars(twin).update(self._saved_state(), _domain=tuple(domain))
        return twin

    def _for_values(self, actions: Labels, states: Labels | None) -> Self:
        """`_on`, keeping what is known already. One action may stand for a state's own value."""
        known = self._known
        if known.actions is None or (len(actions) > 1 and actions != known.actions):
            known = known._replace(actions=actions, allowed=None)
        if states is not None and states != known.states:
            known = Domain(known.actions, states)
        return self._on(known)

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | self._notes("_domain")

    def _box(self) -> tuple[Floats, Floats] | None:
        low, high = self._known.low, self._known.high
        if low is not None and high is not None and not box.unbounded(low, high):
            return low, high
        return next(filter(None, (part._box() for part in self._parts if part is not self)), None)

    def __call__(
        self,
        points: Any,
        action: Any = NO_ACTION,
        *,
        out: Floats | None = None,
        threads: int | None = None,
    ) -> Floats:
        """The features of one state, or a row of them for each point of a batch.

        Args:
            points: One point, an array or data frame with a row for each, or a finite state.
            action: An action's label, for features that depend on it.
            out: An array of the result's shape, to write to.
            threads: The most cores to use. By default, all.

        Returns:
            An array whose last axis has `len(self)` numbers.
        """
        if self._per_action == (action is NO_ACTION):
            fix = "give the action too" if self._per_action else "leave out the action"
            depend = "depend" if self._per_action else "do not depend"
            raise TypeError(f"these features {depend} on the action: {fix}")
        if not self._takes_labels:
            return super().__call__(points, out=out, threads=threads)
        checks.threads(threads)
        features, flat, batch = self._read(points, "points")
        if self._per_action:
            features = features._only(action)
        rows = features._dense(flat, 0 if self._per_action else None).reshape(*batch, len(self))
        if out is None:
            return rows
        check_out(out, rows.shape, flat)
        out[...] = rows
        return out

    def _only(self, action: Any) -> Self:
        """The same with one action."""
        known, allowed = self._known, None
        if known.actions is not None:
            column = known.actions.position(action)
            allowed = None if known.allowed is None else known.allowed[:, [column]]
        return self._on(known._replace(actions=Labels("action", [action]), allowed=allowed))

    def _read(self, given: Any, name: str) -> tuple[Self, Floats, tuple[int, ...]]:
        """One state or a batch, as rows of coordinates and the batch's shape.

        The features come back as they must be to take those.
        """
        known = self._known
        if known.states is not None and given in known.states:
            return self, np.array([[float(known.states.position(given))]]), ()
        is_array = isinstance(given, list) or (np.ndim(given) > 0 and not isinstance(given, tuple))
        is_open = self.dimensions is None and not is_array
        if known.states is not None or is_open:
            self._check_unlisted(given)
            alone = Domain(known.actions, Labels("state", [given]))
            return self._on(alone), np.zeros((1, 1)), ()
        self._check_columns(name, given)
        array = checks.floats(name, given)
        features = self._for_points(array)
        if array.size == features.dimensions and array.shape != (1, array.size):
            return features, array.reshape(1, -1), ()
        flat, batch = features._points(array, name)
        return features, flat.reshape(-1, features.dimensions), batch

    def _check_unlisted(self, state: Any) -> None:
        """Raise unless the features are defined at a finite state that they were not told of."""

    def _for_points(self, points: Any) -> Self:
        if self._known.dimensions is not None or self._by_label:
            return self
        dimensions = self.dimensions or max(1, *np.shape(points)[-1:], 0)
        return self._on(self._known._replace(dimensions=dimensions))

    def least_squares(
        self, points: "ArrayLike", targets: "ArrayLike", *, ridge: float = 0.0
    ) -> LinearFit:
        given = checks.floats("points", points)
        # There is a target for each point, so a flat array is in one dimension.
        features = self._for_points(given if given.ndim > 1 else 0.0)
        return Features.least_squares(features, points, targets, ridge=ridge)

    least_squares.__doc__ = Features.least_squares.__doc__

    def _solve(self, points: Floats, targets: Floats, ridge: float) -> Floats:
        if self._sparse:
            return solve_sparse(self._matrix(points), targets, ridge)
        return solve_dense(self._dense, points, targets, ridge)

    def _coordinates(self, states: Labels) -> Floats:
        known = self._known.states
        if not self._by_label or known is None:
            return super()._coordinates(states)
        positions = range(len(states)) if states is known else map(known.position, states)
        return np.fromiter(positions, np.float64)

    def _matrix(self, points: Floats, column: int | None = None) -> Any:
        return self._dense(points, column)

    def _dense(self, points: Floats, column: int | None = None) -> Floats:
        raise NotImplementedError

    @cached_property
    def _shared(self) -> Booleans:
        return np.concatenate([np.full(len(part), part._per_action) for part in self._parts])

    def _encoder(self, states: Labels | None, scale_alpha: bool) -> tuple[Any, Floats]:
        specs, functions = [], []
        for part in self._parts:
            spec, function = part._as_part(states)
            specs.append(spec)
            functions += [function] * (function is not None)
        normalizes = scale_alpha and self.alpha_divisor is None
        return _core.training.Features(self._joined(specs, normalizes), functions), np.empty(0)

    def _joined(self, parts: list[Any], normalizes: bool = False) -> Any:
        sizes = {"dimensions": self.dimensions, "actions": len(self._known.actions or [0])}
        return {"Joined": sizes | {"parts": parts, "normalizes": normalizes}}
