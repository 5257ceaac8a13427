"""One column of a table: as an array, and then as numbers, flags or lists."""

import ast
import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import plain

_FLAG_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_FLAG_WORDS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_MIN_PROBABILITY = 1e-30
_MAX_PADDING = 16
_MAX_WIDTH = 1024
_PRINTED_ENTRY = r"""'[^']*'|"[^"]*"|\S+"""
FORMATTED_NUMBER = re.compile(r"[\s$€£(+−-]*\d[\d\s.,']*([eE][+-]?\d+)?[\s%$€£)]*")
"""A number as a spreadsheet may show it, such as 1,5 or $1,200 or 30%."""


def is_column(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return True
    if hasattr(value, "ndim"):
        return bool(value.ndim)
    return hasattr(value, "__array__") and hasattr(value, "__len__")


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_blank(cell: object) -> bool:
    return not cell if isinstance(cell, str) else is_missing(cell)


def array(name: str, given: Any) -> Any:
    """A NumPy array with one entry a row, which may be the caller's own.

    A list stays objects, so that 1 never turns into "1". So do integers with gaps, which floats
    would round.
    """
    if type(given) is np.ndarray and given.ndim:
        return given
    if isinstance(given, str) or not np.iterable(given):
        raise TypeError(f"{name} must be a column, not {checks.describe(given)}")
    if isinstance(given, np.ndarray):
        return _unmasked(given) if hasattr(given, "mask") else np.asarray(given)
    if hasattr(given, "toarray"):
        raise TypeError(f"{name} must be a column, not a sparse matrix")
    if hasattr(given, "factorize"):
        return _of_pandas(given)
    if hasattr(given, "__array__"):
        return _of_series(given)
    checks.ensure_room_for_objects(name, len(given) if isinstance(given, range) else 0)
    return boxed(given)


def _unmasked(masked: Any) -> Any:
    if not masked.mask.any():
        return masked.data
    return np.where(masked.mask, np.nan if masked.dtype.kind == "f" else None, masked.data)


def _of_pandas(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.kind == "f":
        return series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind in "biu" and not series.isna().any():
        return np.asarray(series, getattr(series.dtype, "numpy_dtype", None))
    if series.dtype.name in ("category", "str", "string"):
        places, labels = series.factorize()
        return boxed([*labels.tolist(), None])[places]
    return boxed(series.tolist())


def _of_series(given: Any) -> Any:
    import narwhals as nw

    if hasattr(given, "to_pylist") and not hasattr(given, "chunks"):
        # narwhals knows Arrow's arrays only in chunks.
        given = nw.dependencies.get_pyarrow().chunked_array([given])
    series = nw.from_native(given, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(given)
    is_exact = series.dtype.is_integer() or series.dtype == nw.Boolean
    if series.dtype.is_float() or (is_exact and not series.null_count()):
        return series.to_numpy()
    inner = series.dtype.inner if isinstance(series.dtype, nw.List) else None
    if inner is not None and not (inner.is_nested() or inner.is_float()):
        return _of_lists(series, series.list.len().cast(nw.Int64).fill_null(-1).to_numpy())
    return boxed(series.to_list())


def _of_lists(series: Any, lengths: Integers) -> Any:
    """Equal lists share one tuple, since making a Python list for every row is slow.

    `lengths` has -1 for a blank.
    """
    width, filled = lengths.max(initial=0), lengths > 0
    if width > _MAX_WIDTH or not 0 < width * len(lengths) <= _MAX_PADDING * lengths[filled].sum():
        return boxed(series.to_list())
    native = series.to_native()
    if hasattr(native, "explode"):
        entries = _of_series((native if filled.all() else native.filter(filled)).explode())
    else:
        entries = _of_series(native.combine_chunks().flatten())
    if entries.dtype.kind not in "biu" or entries.min() < 0:
        entries = numbered(entries)[0]
    # Equal lists are found by hashing rows of (length, entries...), padded to a multiple of 8.
    size, kind = 8 * (width // 8 + 1), np.min_scalar_type(max(int(entries.max()), width + 1))
    padded, holds = np.zeros((len(lengths), size), kind), np.tri(width + 2, size, -1, np.bool_)
    holds[:, 0] = False
    padded[holds.take(lengths + 1, axis=0)] = entries.astype(kind)
    padded[:, 0] = lengths + 1
    places, firsts = numbered(padded)
    return boxed(x if x is None else tuple(x) for x in series[firsts].to_list())[places]


def boxed(cells: Iterable[Any]) -> Any:
    return np.fromiter(cells, object)


def numbered(column: Any) -> tuple[Integers, Integers]:
    """A number for each row that only equal cells share, and the first row of each number."""
    if not column.size:
        return np.zeros(len(column), np.int64), np.zeros(min(1, len(column)), np.int64)
    if column.dtype.kind not in "biufUSmM":
        return _core.training.number_cells(column.tolist())
    packed = np.ascontiguousarray(column)
    return _core.bandits.number_distinct(packed.view(np.uint8).ravel(), packed[:1].nbytes)


def blank(column: Any) -> Booleans:
    """Which rows hold nothing."""
    column = array("a column", column)
    kind = column.dtype.kind
    if kind in "biu":
        return np.zeros(len(column), np.bool_)
    if kind in "fmM":
        found = np.isnan(column)
    elif kind == "U":
        found = column == ""
    else:
        cells = column.ravel()
        places, firsts = numbered(cells)
        found = np.fromiter(map(is_blank, cells[firsts]), np.bool_)[places].reshape(column.shape)
    empty: Booleans = found if found.ndim == 1 else found.all(axis=tuple(range(1, found.ndim)))
    return empty


def require_filled(name: str, column: Any) -> None:
    if len(rows := np.flatnonzero(blank(column))):
        raise ValueError(f"row {rows[0]} has no {name}")


def require_rows(name: str, values: Floats, fine: Any, wanted: str) -> None:
    if not fine.all():
        place = np.unravel_index(fine.argmin(), fine.shape)
        raise ValueError(f"row {place[0]}: {name} must be {wanted}, not {values[place]}")


@contextlib.contextmanager
def renumbering(rows: Integers | None) -> Iterator[None]:
    """Makes "row i" in an error's message "row rows[i]", for work on a selection of rows."""
    try:
        yield
    except (TypeError, ValueError) as error:
        message = error.args[0] if error.args else None
        found = re.search(r"\brow (\d+)", message) if isinstance(message, str) else None
        if found and rows is not None and int(found[1]) < len(rows):
            before, after = found.string[: found.start(1)], found.string[found.end(1) :]
            error.args = (f"{before}{rows[int(found[1])]}{after}", *error.args[1:])
        raise


def unpacked(cell: Any) -> Any:
    """A list, tuple or dict again, where a CSV file has made text of it or of an array."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "(", "{")):
        return cell
    text = re.sub(r"np\.(?:\w+\(([^()]*)\)|(True|False)_)", r"\1\2", cell.strip())
    if "'" not in text and '"' not in text:
        text = text.replace("true", "True").replace("false", "False")
    if "," not in text and text.startswith("["):
        text = f"[{', '.join(re.findall(_PRINTED_ENTRY, text[1:-1]))}{text[-1]}"
    try:
        found = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell
    # NumPy prints "..." for the middle of a long array.
    is_whole = isinstance(found, list | tuple | dict | set) and ... not in found
    return found if is_whole else cell


def lists(name: str, column: Any) -> tuple[list[Any], Integers]:
    """The distinct cells of a column of lists, None for a blank, and each row's place in them."""
    column = array(name, column)
    places, firsts = numbered(column)
    return [None if is_blank(cell) else unpacked(cell) for cell in column[firsts]], places


def numbers(name: str, column: Any, rows: int | None = None) -> Floats:
    """A flat array with NaN for a blank. A column of yes and no is one of 1 and 0."""
    if is_column(column) and not isinstance(column, list | tuple | range):
        column = array(name, column)
    try:
        found = checks.floats(name, column, finite=False)
    except (TypeError, ValueError):
        if not is_column(column):
            raise
        found = _parsed(name, array(name, column))
    if found.ndim != 1 or rows not in (None, len(found)):
        wanted = "be a flat list" if rows is None else f"have one number for each of {rows:,} rows"
        raise ValueError(f"{name} must {wanted}, but its shape is {found.shape}")
    return found


def _parsed(name: str, column: Any) -> Floats:
    places, firsts = numbered(column)
    cells = [plain(cell) for cell in column[firsts]]
    values = [np.nan if is_blank(cell) else _flag(cell) for cell in cells]
    if None in values:
        values = [number(cell) for cell in cells]
    if None in values:
        cell, row = cells[values.index(None)], firsts[values.index(None)]
        fix = ""
        if isinstance(cell, str):
            fix = ": if it stands for a blank, say so when reading the file"
            if FORMATTED_NUMBER.fullmatch(cell):
                fix = ": read the file with its decimal and thousands marks, and remove any unit"
        raise ValueError(f"row {row}: {name} must be a number, not {checks.describe(cell)}{fix}")
    return np.array(values, np.float64)[places]


def number(cell: Any) -> float | None:
    """The cell's number, NaN for a blank, or None if it holds something else."""
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    if is_blank(cell):
        return np.nan
    try:
        return None if isinstance(cell, complex | np.ndarray) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def probabilities(column: Any, rows: int) -> Floats | None:
    """The probability of each row's choice, from a column or from one number for all."""
    if column is None:
        return None
    if not is_column(column):
        column = np.full(rows, checks.number("probability", plain(column), 0, 1, above=True))
    found = numbers("probability", column, rows)
    if rows and not (found.min() >= _MIN_PROBABILITY and found.max() <= 1):
        require_rows("probability", found, (found > 0) & (found <= 1), "in (0, 1]")
        require_rows("probability", found, found >= _MIN_PROBABILITY, "at least 1e-30")
    return found


def flags(name: str, column: Any, optional: Booleans | None = None) -> Booleans:
    """A new array of flags.

    A blank is False in a column that marks only what is True, and in the `optional` rows.
    """
    column = array(name, column)
    is_numbers = column.dtype.kind in "biuf" and column.ndim == 1
    if is_numbers and (column.dtype.kind == "b" or ((column == 0) | (column == 1)).all()):
        found: Booleans = column.astype(np.bool_)
        return found
    places, firsts = numbered(column)
    cells = [plain(cell) for cell in column[firsts]]
    values = [_flag(cell) for cell in cells]
    wrong = np.array([value is None for value in values], np.bool_)[places]
    if False not in values:
        wrong &= ~blank(column)
    elif optional is not None:
        wrong &= ~(optional & blank(column))
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(f"row {row}: {name} must be True or False, not {cells[places[row]]!r}")
    return np.array([bool(value) for value in values], np.bool_)[places]


def _flag(cell: object) -> bool | None:
    return _FLAG_WORDS.get(str(cell).strip().lower().removesuffix(".0"))
