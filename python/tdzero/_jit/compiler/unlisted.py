"""The compiled twin of `words`: reading and writing states that are not listed."""

from collections.abc import Iterator
from typing import Any

import numba
from numba.core import cgutils, types
from numba.cpython import unicode
from numba.extending import intrinsic

from ..words import LETTER_BITS, LETTERS_PER_WORD, outline, width

_WORDS = types.CPointer(types.int64)
_NUMBERS = {"bool": types.boolean, "int": types.int64, "float": types.float64}


def widened(kind: Any) -> Any:
    """The type in which a state like this comes back: its numbers have 64 bits."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.BaseTuple) and len(kind):
        return types.BaseTuple.from_types(
            [widened(part) for part in kind], getattr(kind, "instance_class", None)
        )
    if isinstance(kind, types.Integer | types.Float):
        return types.int64 if isinstance(kind, types.Integer) else types.float64
    if kind in (types.boolean, types.unicode_type):
        return kind
    raise TypeError(
        "with compile=True and no states=, a state must be a number, a string or a tuple of those,"
        f" not {kind}: return tuple(x) for a list or an array, and a number for None or an enum"
    )


def layout_of(kind: Any, sample: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(layout_of, kind, sample))
    if kind == types.unicode_type:
        return outline(sample)
    return next(name for name, number in _NUMBERS.items() if number == kind)


def _write_text(text: str, words: Any, count: int) -> None:
    for place in range(count):
        words[place] = 0
    for place in range(len(text)):
        letter = numba.int64(unicode._get_code_point(text, place)) + 1
        words[place // LETTERS_PER_WORD] |= letter << place % LETTERS_PER_WORD * LETTER_BITS


def _read_text(words: Any, count: int) -> Any:
    def letter(place: int) -> Any:
        word = words[place // LETTERS_PER_WORD]
        return (word >> place % LETTERS_PER_WORD * LETTER_BITS) % 2**LETTER_BITS - 1

    length, largest = 0, 0
    while length < count * LETTERS_PER_WORD and letter(length) >= 0:
        length, largest = length + 1, max(largest, letter(length))
    text = unicode._empty_string(unicode._codepoint_to_kind(largest), length, largest < 128)
    for place in range(length):
        unicode._set_code_point(text, place, numba.uint32(letter(place)))
    return text


def _leaves(builder: Any, layout: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(layout, tuple):
        for part_layout, part in zip(layout, cgutils.unpack_tuple(builder, value), strict=True):
            yield from _leaves(builder, part_layout, part)
    else:
        yield layout, value


def state_functions(kind: Any, layout: Any) -> tuple[Any, Any, Any]:
    """Functions that read a state, tell whether one fits the layout, and write one."""

    def read(context: Any, builder: Any, kind: Any, layout: Any, words: Any) -> Any:
        if isinstance(layout, tuple):
            parts = []
            for part_kind, part_layout in zip(kind, layout, strict=True):
                parts.append(read(context, builder, part_kind, part_layout, words))
                words = builder.gep(words, [cgutils.intp_t(width(part_layout))])
            return context.make_tuple(builder, kind, parts)
        if isinstance(layout, int):
            given = words, cgutils.intp_t(layout)
            return context.compile_internal(builder, _read_text, kind(_WORDS, types.intp), given)
        if layout == "float":
            return builder.bitcast(builder.load(words), context.get_value_type(kind))
        return context.cast(builder, builder.load(words), types.int64, kind)

    def build_read(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], context.get_value_type(_WORDS))
        return read(context, builder, kind, layout, words)

    def build_fits(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        fits = cgutils.true_bit
        for leaf, value in _leaves(builder, layout, arguments[0]):
            if leaf == "float":
                fits = builder.and_(fits, builder.fcmp_ordered("ord", value, value))
            elif isinstance(leaf, int):
                length = context.make_helper(builder, types.unicode_type, value).length
                longest = length.type(leaf * LETTERS_PER_WORD)
                fits = builder.and_(fits, builder.icmp_signed("<=", length, longest))
        return fits

    def build_write(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[1], context.get_value_type(_WORDS))
        for leaf, value in _leaves(builder, layout, arguments[0]):
            if isinstance(leaf, int):
                signature = types.none(types.unicode_type, _WORDS, types.intp)
                given = value, words, cgutils.intp_t(leaf)
                context.compile_internal(builder, _write_text, signature, given)
            elif leaf == "float":
                unsigned_zero = builder.fadd(value, value.type(0.0))
                builder.store(builder.bitcast(unsigned_zero, words.type.pointee), words)
            else:
                builder.store(context.cast(builder, value, _NUMBERS[leaf], types.int64), words)
            words = builder.gep(words, [cgutils.intp_t(width(leaf))])
        return context.get_dummy_value()

    return (
        intrinsic(lambda _, point: (kind(point), build_read)),
        intrinsic(lambda _, state: (types.boolean(kind), build_fits)),
        intrinsic(lambda _, state, point: (types.none(kind, point), build_write)),
    )
