"""`rng.integers` and `rng.choice`, which make the same draws as NumPy's."""

from typing import Any

import numpy as np
from numba.core import types

from .calls import extend_method, inline
from .codecs import floats, is_flat_numbers, is_number
from .constants import ContainerType
from .idioms import as_array, is_absent
from .refusals import refusal
from .stream import GeneratorType, numbas_own, scaled_draw


@inline  # type: ignore[untyped-decorator]
def _below(rng: Any, count: Any) -> Any:
    """An integer in `range(count)`, by Lemire's method on 32 bits where those are enough."""
    size = np.uint64(count)
    if size == np.uint64(1):
        return 0
    shift = np.uint64(32 if size <= np.uint64(2**32) else 0)
    found, rest = scaled_draw(rng, shift, size)
    if rest >> shift < size:
        biased = ((np.uint64(0) - (size << shift)) >> shift) % size
        while rest >> shift < biased:
            found, rest = scaled_draw(rng, shift, size)
    return np.int64(found)


def _is_default(kind: Any, default: object) -> bool:
    return getattr(kind, "value", kind) is default


@extend_method(GeneratorType, "integers")
def _integers(
    rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = False
) -> Any:
    if not all(isinstance(x, types.Integer | types.Boolean) or is_absent(x) for x in (low, high)):
        raise refusal("the bounds of rng.integers are not both integers. Wrap each in int(...)")
    ends = inline((lambda n, _: (0, int(n))) if is_absent(high) else lambda a, b: (int(a), int(b)))

    def one(rng, low, high=None, size=None, dtype=None, endpoint=False):  # type: ignore[no-untyped-def]
        first, stop = ends(low, high)
        if first > stop or (first == stop and not endpoint):
            raise ValueError
        return first + _below(rng, stop - first + endpoint)

    def several(rng, low, high=None, size=None, dtype=None, endpoint=False):  # type: ignore[no-untyped-def]
        drawn = np.empty(size, np.int64)
        for place in range(drawn.size):
            drawn.flat[place] = rng.integers(low, high, endpoint=endpoint)
        return drawn

    def typed(rng, low, high=None, size=None, dtype=None, endpoint=False):  # type: ignore[no-untyped-def]
        first, stop = ends(low, high)
        return numbas_own(rng).integers(first, stop, size, dtype, endpoint)

    return (one if is_absent(size) else several) if is_absent(dtype) else typed


def _sampler(weights: Any) -> Any:
    """A function that draws a position among `count`, with probabilities of this type."""
    if is_absent(weights):
        return inline(lambda rng, count, _: _below(rng, count))
    if is_number(weights) or not is_flat_numbers(weights):
        raise refusal("the p of rng.choice is not flat. Give it a list, tuple or array of numbers")
    is_single = getattr(weights, "dtype", None) == types.float32
    tolerance = float(np.finfo(np.float32 if is_single else np.float64).eps) ** 0.5

    def draw(rng: Any, count: int, p: Any) -> int:
        total, valid = 0.0, len(p) == count
        for weight in floats(p):
            total, valid = total + weight, valid & (weight >= 0)
        if not (valid and abs(total - 1) <= tolerance):
            raise ValueError
        mark, running, passed = rng.random(), 0.0, 0
        for weight in floats(p):
            running += weight
            passed += running / total <= mark
        return passed

    return inline(draw)


@inline  # type: ignore[untyped-decorator]
def _distinct(rng: Any, count: int, size: int) -> Any:
    """So many positions without repeats: by a partial shuffle, or else by Floyd's method."""
    if not 0 <= size <= count:
        raise ValueError
    if count > 10_000 and size > count // 50:
        drawn, first = np.arange(count), max(count - size, 1)
    else:
        drawn, first = np.empty(size, np.int64), 1
        for place in range(size):
            drawn[place] = _below(rng, count - size + place + 1)
            for earlier in range(place):
                if drawn[earlier] == drawn[place]:
                    drawn[place] = count - size + place
    for place in range(len(drawn) - 1, first - 1, -1):
        other = _below(rng, place + 1)
        drawn[place], drawn[other] = drawn[other], drawn[place]
    return drawn[len(drawn) - size :]


def _population(kind: Any, is_single: bool) -> tuple[Any, Any]:
    """Functions that give its size, and its entries at a position or an array of them."""
    if isinstance(kind, types.Integer):
        return inline(lambda a: a), inline(lambda _, at: at)
    size = inline(lambda a: len(a))
    if isinstance(kind, types.RangeType):
        return size, inline(lambda a, at: a.start + a.step * at)
    if isinstance(kind, ContainerType) and kind.family not in ("list", "tuple"):
        raise refusal(f"rng.choice is given a {kind.family}. Give it a list")
    # NumPy makes an array of the population, so that an entry which was a tuple is a row.
    has_rows = isinstance(
        getattr(kind, "dtype", None), types.BaseTuple | types.List | ContainerType
    )
    if has_rows and not isinstance(kind, ContainerType):
        return size, inline(lambda a, at: np.array(a)[at])
    return size, inline(
        (lambda a, at: a[at]) if is_single and not has_rows else lambda a, at: as_array(a)[at]
    )


@extend_method(GeneratorType, "choice")
def _choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    (length, entries), draw = _population(a, is_absent(size)), _sampler(p)
    if not _is_default(replace, True) and not is_absent(size) and not is_absent(p):
        raise refusal(
            "rng.choice has p, size and replace together. Leave replace out, or draw one at a time"
        )

    def one(rng, a, size=None, replace=True, p=None):  # type: ignore[no-untyped-def]
        if length(a) <= 0:
            raise ValueError
        return entries(a, draw(rng, length(a), p))

    def several(rng, a, size=None, replace=True, p=None):  # type: ignore[no-untyped-def]
        drawn = np.empty(size, np.int64)
        if length(a) <= 0 and drawn.size:
            raise ValueError
        if not replace:
            return entries(a, _distinct(rng, length(a), drawn.size).reshape(drawn.shape))
        for place in range(drawn.size):
            drawn.flat[place] = draw(rng, length(a), p)
        return entries(a, drawn)

    return one if is_absent(size) else several
