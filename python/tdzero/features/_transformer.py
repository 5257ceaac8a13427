"""scikit-learn's transformer protocol, without importing scikit-learn."""

import dataclasses
import importlib
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.description import Description, description
from ._column_names import check_columns, column_names

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

T = TypeVar("T")
_TUNABLE, _OUTPUT = "_tunable", "_sklearn_output_config"
_FITTED = ("n_features_in_", "feature_names_in_")
_CENTER_COLUMNS = "_center_columns"
"""The columns of the data frame in which the centres were found. No `fit` or clone forgets them."""
_CONTAINERS = ("default", "pandas", "polars")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def transformer(cls: type[T]) -> type[T]:
    """A `description` on which a `Pipeline` may still set the private attributes that it needs."""

    def unless_private(frozen: Any, plain: Any) -> Any:
        return lambda self, name, *value: (plain if name[:1] == "_" else frozen)(self, name, *value)

    made = description(cls)
    for method in ("__setattr__", "__delattr__"):
        setattr(made, method, unless_private(getattr(made, method), getattr(object, method)))
    return made


class Transformer(Description):
    """Lets features be a step of a `Pipeline`. Fitting only notes the columns.

    Attributes:
        n_features_in_: The number of columns, after `fit`.
        feature_names_in_: Their names, after `fit` on a data frame.
    """

    _saved_as: ClassVar = {_OUTPUT: "output", _CENTER_COLUMNS: "center_columns"}

    if TYPE_CHECKING:

        @property
        def dimensions(self) -> int: ...
        def __len__(self) -> int: ...
        def __call__(self, points: "ArrayLike") -> Floats: ...

    def fit(self, X: "ArrayLike", y: object = None) -> Self:
        """Note the number and names of the columns. To fit weights, use `least_squares`.

        Args:
            X: A row for each point. Later data frames must have the same columns, in this order.
            y: Ignored.

        Returns:
            These features.
        """
        check_columns("X", X, vars(self).get(_CENTER_COLUMNS, ()))
        if not len(rows := self._rows_of(X)):
            raise ValueError("X has no rows: give at least one point")
        self(rows[:1])
        vars(self).pop("feature_names_in_", None)
        vars(self)["n_features_in_"] = rows.shape[1]
        return self._note_columns(X)

    def transform(self, X: "ArrayLike") -> Any:
        """The features of a table of points.

        Args:
            X: A row for each point, with the columns that `fit` saw, if it was called.

        Returns:
            A row of features for each, in an array or in the data frame that `set_output` chose.
        """
        self._check_columns("X", X)
        rows, sklearn = self._rows_of(X), sys.modules.get("sklearn")
        default = "default" if sklearn is None else sklearn.get_config()["transform_output"]
        container = vars(self).get(_OUTPUT, {}).get("transform", default)
        if container == "default":
            return self(rows)
        frame, names = importlib.import_module(container).DataFrame, self.get_feature_names_out()
        if container == "polars":
            return frame(self(rows), names.tolist(), orient="row")
        return frame(self(rows), X.index if isinstance(X, frame) else None, names, copy=False)

    def fit_transform(self, X: "ArrayLike", y: object = None) -> Any:
        """`fit`, then `transform`.

        Args:
            X: A row for each point.
            y: Ignored.

        Returns:
            A row of features for each.
        """
        return self.fit(X).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns. Calling the features always gives an array.

        Args:
            transform: "default" for an array, "pandas" or "polars". None changes nothing.

        Returns:
            These features.
        """
        if transform is not None:
            if not isinstance(transform, str) or transform not in _CONTAINERS:
                given = checks.describe(transform)
                raise ValueError(f"transform must be one of {list(_CONTAINERS)}, not {given}")
            vars(self)[_OUTPUT] = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the features.

        Args:
            input_features: The names of the input's columns, which are only checked.

        Returns:
            An array of strings, such as "rbf0".
        """
        if input_features is not None:
            given, fitted = np.ravel(input_features).tolist(), vars(self).get("feature_names_in_")
            if fitted is not None and given != list(fitted):
                raise ValueError(
                    f"input_features is not equal to feature_names_in_, {list(fitted)}"
                )
            if self.dimensions not in (None, len(given)):
                raise ValueError(
                    "input_features should have length equal to the dimensions,"
                    f" {self.dimensions}, not {len(given)}"
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(len(self))], dtype=object)

    def _rows_of(self, X: Any) -> Floats:
        """The messages hold the phrases that scikit-learn's contract asks for."""
        if hasattr(X, "toarray"):
            raise TypeError("X is sparse, but points must be dense: pass X.toarray()")
        if getattr(getattr(X, "dtype", None), "kind", "") == "c":
            raise ValueError("Complex data not supported: X must hold real numbers")
        try:
            rows = checks.floats("X", X, finite=False)
        except TypeError as error:
            raise TypeError(
                f"{error}: the argument must be free of strings, and numbers only"
            ) from None
        if rows.ndim != 2:
            raise ValueError(
                f"X must have a row for each point, not shape {rows.shape}. Reshape your data"
            )
        if rows.shape[1] == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required."
            )
        if self.dimensions not in (None, rows.shape[1]):
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.dimensions} features as input: one column for each of its dimensions"
            )
        if not np.isfinite(rows).all():
            raise ValueError("X must be finite, but holds NaN or inf")
        return rows

    def _note_columns(self, points: object) -> Self:
        """Note the names of a data frame's columns, to check later ones against."""
        if getattr(points, "ndim", 2) == 2 and (names := column_names(points)):
            vars(self).update(n_features_in_=len(names), feature_names_in_=np.array(names, object))
        return self

    def _fix_columns(self, points: object) -> Self:
        """Note a data frame's columns for good, since the centres were found in it."""
        names = getattr(self._note_columns(points), "feature_names_in_", ())
        vars(self)[_CENTER_COLUMNS] = tuple(names)
        return self

    def _check_columns(self, name: str, points: object) -> None:
        fixed = vars(self).get(_CENTER_COLUMNS, ())
        check_columns(name, points, vars(self).get("feature_names_in_", fixed))

    def _notes(self, *names: str) -> dict[str, Any]:
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that would make these features again.

        Args:
            deep: Ignored, since features hold no other estimators.

        Returns:
            A dict of them by name.
        """
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields if field.init}

    def set_params(self, **params: Any) -> Self:
        """Change a copy from `sklearn.base.clone`, as searches do. The original stays frozen.

        Args:
            **params: The new values by name, which are checked at once.

        Returns:
            These features.
        """
        if unknown := [name for name in params if name not in self.get_params()]:
            known = list(self.get_params())
            raise ValueError(f"{type(self).__name__} has no {unknown[0]!r}, only {known}")
        if not params:
            return self
        if _TUNABLE not in vars(self):
            raise TypeError(
                "features are frozen, since agents and values may share them: call set_params on"
                " sklearn.base.clone(...) of them or of their pipeline, or use dataclasses.replace"
            )
        changed = dataclasses.replace(self, **params)  # type: ignore[type-var]
        kept = self._notes(_TUNABLE, _OUTPUT, *([] if "centers" in params else [_CENTER_COLUMNS]))
        vars(self).clear()
        vars(self).update(vars(changed), **kept)
        return self

    def __sklearn_clone__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(
            self._fields(), **{_TUNABLE: True}, **self._notes(_OUTPUT, _CENTER_COLUMNS)
        )
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(), requires_fit=False)

    def _saved_state(self) -> dict[str, Any]:
        # A search pickles its clones for other processes, which then set their parameters.
        return self._fields() | self._notes(_TUNABLE, _OUTPUT, _CENTER_COLUMNS, *_FITTED)
