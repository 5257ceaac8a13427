"""Contexts and arms' features, on their way from the user to the engine."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _data
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from .._data.table import is_frame
from . import _json
from .problems import MAX_FEATURES

Category = tuple[str, Any]
CATEGORICAL = "categorical_features"
"""The key under which a record names its categorical features that hold numbers."""


class Contexts(NamedTuple):
    """One context, or a row for each of several, in the columns of `_data.features`."""

    table: Any
    """An array, or a sparse table in CSR form."""
    names: Sequence[str] | None = None
    categories: Sequence[Category] = ()

    @property
    def rows(self) -> int | None:
        """None for one context."""
        return self.table.shape[0] if self.table.ndim == 2 else None

    def numeric_categories(self) -> list[str]:
        """The categorical features that would pass for numeric ones in a record."""
        return list({name: None for name, value in self.categories if not isinstance(value, str)})

    def as_given(self, row: int) -> Any:
        """For a record."""
        values = self.table if self.rows is None else self.table[[row]]
        return _data.as_given(checks.dense(values).ravel(), self.names, self.categories)

    def for_engine(self) -> tuple[Any, ...]:
        table, names = self.table, self.names or ()
        if isinstance(table, np.ndarray):
            categories = [(names.index(name), _text(name, x)) for name, x in self.categories]
            return table.ravel(), table.shape[-1], None, categories
        entries = table.indptr.astype(np.int64), table.indices.astype(np.int64)
        return np.ascontiguousarray(table.data), table.shape[1], entries, []


NONE = Contexts(np.empty(0))


def _text(name: str, value: object) -> str:
    """The engine knows a category by its JSON, so 3 and 3.0 must be written alike."""
    label = _json.label(value, f"a value of the feature {name!r}")
    whole = isinstance(label, bool | float) and label == int(label)
    return json.dumps(int(label) if whole else label)


def categories_from(texts: list[tuple[int, str]], names: Sequence[str] | None) -> list[Category]:
    """The engine's categories, by name and value."""
    return [((names or ())[feature], _json.label(json.loads(text))) for feature, text in texts]


def read(
    context: Any,
    names: Sequence[str] | None,
    width: int,
    known: list[Category],
    dimensions: int | None,
    declared: Sequence[str] = (),
) -> Contexts:
    """`known` are the bandit's categories, and `dimensions` says whether it must be a table.

    `declared` names features that are categorical even if they hold numbers.
    """
    is_one_list = isinstance(context, list | tuple) and len(context) == width and dimensions != 2
    is_flat = is_one_list and all(map(np.isscalar, context))
    if names and is_flat and (known or any(isinstance(x, str) for x in context)):
        context = dict(zip(names, context, strict=True))
    if known and _lacks_names(context):
        raise ValueError(
            f"the feature {known[0][0]!r} is categorical, so give contexts by name: "
            "a dict, a list of dicts or a data frame"
        )
    nothing_new = not declared and _has_no_new_category(context, known)
    categories = known if nothing_new else find_categories(context, names, known, declared)
    width += len(categories) - len({name for name, _ in categories})
    if hasattr(context, "tocsr") and context.ndim == 2:
        table = context.tocsr(copy=True)
        table.sum_duplicates()
        table.data = checks.floats("context", table.data, finite=False)
    else:
        table = _data.features(context, names, width, categories)
        if table.ndim == 1 and (not table.size or (dimensions == 2 and width == 1)):
            table = table.reshape(-1, width)
    if dimensions == 1 and table.shape == (1, width):
        table = checks.dense(table).ravel()
    if table.shape[-1] != width or dimensions not in (None, table.ndim):
        wanted = "a row for each reward, of " if dimensions == 2 else ""
        raise ValueError(f"context must have {wanted}{width} features, not the shape {table.shape}")
    return Contexts(table, names, categories)


def find_categories(
    context: Any, names: Sequence[str] | None, known: Sequence[Category], declared: Sequence[str]
) -> list[Category]:
    """The `known` categories and any new ones. The `declared` features are categorical."""
    found = _data.categories(context, names, [*known, *((name, None) for name in declared)])
    return [category for category in found if category[1] is not None]


def declared_in(table: _data.Table) -> list[str]:
    """The features that a table of records marks as categorical."""
    column = table.optional(CATEGORICAL, None)
    cells = (_data.unpacked(cell) for cell in column) if _data.is_column(column) else ()
    return list({name: None for cell in cells if _data.is_column(cell) for name in cell})


def require_same_kinds(categories: Sequence[Category], known: Sequence[Category]) -> None:
    """A stray word must not turn a feature whose numbers have been learned into categories."""
    categorical = {name for name, _ in known}
    for name, value in categories:
        if name not in categorical:
            raise ValueError(
                f"the feature {name!r} must be a number, as so far, not the category {value!r}"
            )


def _lacks_names(context: Any) -> bool:
    if isinstance(context, list | tuple):
        return bool(context) and not hasattr(_data.unpacked(context[0]), "keys")
    is_numeric = isinstance(context, np.ndarray) and context.dtype.kind in "biuf"
    return is_numeric or hasattr(context, "tocsr")


def _has_no_new_category(context: Any, known: list[Category]) -> bool:
    """Whether one context plainly holds no new category, which saves the search."""
    if type(context) is not dict:
        return False
    categorical = {name for name, _ in known}
    return all(
        type(value) is str and (name, value) in known
        if name in categorical
        else isinstance(value, float | int)
        for name, value in context.items()
    )


def of_arms(value: Any, arms: Labels) -> tuple[Floats, list[str] | None]:
    """A row for each arm, and the names of the features if they have any.

    `value` is a dict or a pandas frame by arm, or a table in the order of the arms.
    """
    index, names = list(value.index) if hasattr(value, "iloc") else None, None
    if is_frame(value) and (columns := _by_name(value)):
        names, value = list(columns), _side_by_side("arm_features", columns)
    if index is not None and not (index == list(range(len(arms))) != list(arms)):
        value = dict(zip(index, np.asarray(value), strict=True))
    if isinstance(value, Mapping):
        if missing := [arm for arm in arms if arm not in value]:
            raise ValueError(f"arm_features lacks the arm {missing[0]!r}")
        names = names or list({x: None for arm in arms for x in _by_name(value[arm]) or ()}) or None
        width = len(names) if names else np.size(value[arms[0]])
        table = np.array([of_arm(f"arm_features[{x!r}]", value[x], width, names) for x in arms])
    else:
        table = checks.floats("arm_features", checks.dense(value))
    if table.ndim != 2 or len(table) != len(arms):
        raise ValueError(
            f"arm_features must be a dict, or have a row for each of the {len(arms):,} arms, "
            f"not the shape {table.shape}"
        )
    checks.count("the number of an arm's features", table.shape[1], 1, MAX_FEATURES)
    return table, names


def of_arm(name: str, value: Any, width: int, names: Sequence[str] | None) -> Floats:
    """One arm's features, matched by name where both they and the bandit's have names."""
    if isinstance(value, Mapping) and not names:
        raise TypeError(f"this bandit's arm_features have no names, so {name} must be a list")
    if names and (given := _by_name(value)) is not None:
        if given.keys() == set(names):
            value = _side_by_side(name, {feature: given[feature] for feature in names})
        elif missing := [feature for feature in names if feature not in given]:
            # The default index of pandas names nothing.
            if not hasattr(value, "iloc") or list(given) != list(map(str, range(width))):
                raise ValueError(f"{name} lacks the feature {missing[0]!r}: give it, even if 0")
        else:
            unknown = min(given.keys() - set(names))
            raise ValueError(f"{name} has the unknown feature {unknown!r}: arms have {names[:20]}")
    features = checks.floats(name, checks.dense(value))
    if features.shape not in ((width,), (1, width)) and (features.ndim or width != 1):
        raise ValueError(f"{name} must have {width} features, not the shape {features.shape}")
    return features.ravel()


def _by_name(value: Any) -> dict[str, Any] | None:
    """The column of each feature of a frame, or a column of one cell for a dict or a Series."""
    if is_frame(value):
        table = _data.Table(value, "arm_features", keep_blank=True)
        # A table also lists the levels of a named index, which are no features.
        headings = list(value.columns) if hasattr(value, "iloc") else table.headings
        return {str(heading): table.column(heading, "arm_features") for heading in headings}
    if isinstance(value, Mapping) or hasattr(value, "iloc"):
        return {str(feature): [cell] for feature, cell in value.items()}
    return None


def _side_by_side(name: str, columns: Mapping[str, Any]) -> Floats:
    found = []
    for feature, column in columns.items():
        try:
            found.append(_data.numbers(feature, column))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the feature {feature!r} of {name} must hold numbers: drop it, or give each"
                " category a column of 0 and 1, as pandas.get_dummies does"
            ) from error
    return np.column_stack(found)
