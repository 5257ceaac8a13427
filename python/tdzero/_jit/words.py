"""States that are not listed, as the fixed number of 64-bit words that compiled code writes.

A layout is "int", "float", "bool", a number (of words that hold a string), or a tuple of layouts.
Equal states have equal words.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

LETTERS_PER_WORD, LETTER_BITS = 3, 21
"""A letter is its code point plus one, so that 0 ends a string."""
MAX_LETTERS = 48
"""Of a string, unless the first state's is longer."""


def width(layout: Any) -> int:
    if isinstance(layout, tuple):
        return sum(map(width, layout))
    return layout if isinstance(layout, int) else 1


def words_of(layout: Any, state: Any) -> list[int]:
    try:
        return list(_words(layout, state))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"with compile=True, every state must be like the first, {described(layout)}, not"
            f" {state!r}"
        ) from None


def _words(layout: Any, state: Any) -> Iterator[int]:
    if isinstance(state, str) != isinstance(layout, int):
        raise TypeError
    if isinstance(layout, tuple):
        for part_layout, part in zip(layout, state, strict=True):
            yield from _words(part_layout, part)
    elif isinstance(layout, int):
        if len(state) > layout * LETTERS_PER_WORD:
            raise ValueError
        for start in range(0, layout * LETTERS_PER_WORD, LETTERS_PER_WORD):
            letters = enumerate(state[start : start + LETTERS_PER_WORD])
            yield sum(ord(letter) + 1 << place * LETTER_BITS for place, letter in letters)
    elif layout == "float" and not math.isnan(state):
        # Adding 0.0 turns -0.0 into 0.0.
        yield struct.unpack("q", struct.pack("d", float(state) + 0.0))[0]
    elif int(state) == state and (layout == "int" or state in (0, 1)):
        yield int(np.int64(int(state)))
    else:
        raise ValueError


def states_of(layout: Any, words: Any) -> list[Any]:
    """The state of each row of an array of words."""
    if isinstance(layout, tuple):
        parts = np.split(words, np.cumsum([width(part) for part in layout]), axis=1)
        return list(zip(*map(states_of, layout, parts), strict=True)) or [()] * len(words)
    if isinstance(layout, int):
        shifts = np.arange(LETTERS_PER_WORD) * LETTER_BITS
        letters = (words[:, :, None] >> shifts) % 2**LETTER_BITS
        rows = letters.reshape(len(words), layout * LETTERS_PER_WORD).tolist()
        return ["".join(chr(letter - 1) for letter in row if letter) for row in rows]
    column = (
        words[:, 0].view(np.float64)
        if layout == "float"
        else words[:, 0].astype(np.bool_ if layout == "bool" else np.int64)
    )
    return column.tolist()  # type: ignore[no-any-return]


def outline(state: Any) -> Any:
    """What a layout takes from a first state: its tuples, and the words of each string."""
    if isinstance(state, tuple):
        return tuple(map(outline, state))
    is_text = isinstance(state, str)
    return math.ceil(max(len(state), MAX_LETTERS) / LETTERS_PER_WORD) if is_text else None


def described(layout: Any) -> str:
    if isinstance(layout, tuple):
        return f"({', '.join(map(described, layout))})"
    return (
        f"str of up to {layout * LETTERS_PER_WORD} characters"
        if isinstance(layout, int)
        else str(layout)
    )


def named_like(sample: Any, state: Any) -> Any:
    """The state, with a named tuple wherever the sample has one."""
    if not isinstance(sample, tuple) or not isinstance(state, tuple) or len(sample) != len(state):
        return state
    return getattr(sample, "_make", tuple)(map(named_like, sample, state))
