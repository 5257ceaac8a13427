"""A NumPy generator, inside compiled code, that draws from a run's stream.

It builds Numba's own model of a generator, which is not public: hence the bound on its version.
The draws are the engine's WyRand, written out here so that they are inlined.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_getattr, models, register_model

_INCREMENT, _MIXER = 0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9
_WORD, _WIDE = ir.IntType(64), ir.IntType(128)
_NUMPY_GENERATOR = numba.typeof(np.random.default_rng(0))
_BIT_GENERATOR = numba.typeof(np.random.PCG64(0))


class GeneratorType(types.NumPyRandomGeneratorType):  # type: ignore[misc]
    """Has every method of Numba's generator, but is only a pointer to the stream."""

    def __init__(self) -> None:
        super().__init__("rng")
        self.name = "rng"


GENERATOR = GeneratorType()
STREAMS = types.CPointer(types.uint64)
"""The type of a pointer to the engine's `Rng`."""


@register_model(GeneratorType)
class _GeneratorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@templates.infer_getattr
class _GeneratorAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = GeneratorType

    def resolve_bit_generator(self, _generator: Any) -> Any:
        return _BIT_GENERATOR


def _wide_product(builder: Any, first: Any, second: Any) -> list[Any]:
    """The high and low words of a product."""
    product = builder.mul(builder.zext(first, _WIDE), builder.zext(second, _WIDE))
    return [builder.trunc(builder.lshr(product, _WIDE(64)), _WORD), builder.trunc(product, _WORD)]


def _draw(builder: Any, stream: Any) -> Any:
    state = builder.add(builder.load(stream), _WORD(_INCREMENT))
    builder.store(state, stream)
    return builder.xor(*_wide_product(builder, state, builder.xor(state, _WORD(_MIXER))))


def _as_double(builder: Any, bits: Any) -> Any:
    whole = builder.sitofp(builder.lshr(bits, _WORD(11)), ir.DoubleType())
    return builder.fmul(whole, whole.type(2.0**-53))


def _as_uint32(builder: Any, bits: Any) -> Any:
    return builder.trunc(builder.lshr(bits, _WORD(32)), ir.IntType(32))


_DRAWS: dict[str, Any] = {
    "uint64": (_WORD, lambda _, bits: bits),
    "uint32": (ir.IntType(32), _as_uint32),
    "double": (ir.DoubleType(), _as_double),
}


def _draw_function(module: Any, name: str) -> Any:
    returned, convert = _DRAWS[name]
    signature = ir.FunctionType(returned, [_WORD])
    function = cgutils.get_or_insert_function(module, signature, f"tdzero_next_{name}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        stream = builder.inttoptr(function.args[0], _WORD.as_pointer())
        builder.ret(convert(builder, _draw(builder, stream)))
    return function


@lower_getattr(GeneratorType, "bit_generator")  # type: ignore[untyped-decorator]
def _bit_generator(context: Any, builder: Any, _kind: Any, stream: Any) -> Any:
    bits = cgutils.create_struct_proxy(_BIT_GENERATOR)(context, builder)
    bits.state = builder.ptrtoint(stream, _WORD)
    for name in _DRAWS:
        address = builder.ptrtoint(_draw_function(builder.module, name), _WORD)
        setattr(bits, f"fnptr_next_{name}", address)
    return bits._getvalue()


def _generator(_typing: Any, pointer: Any) -> Any:
    """The generator of the stream that a pointer leads to."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], _WORD.as_pointer())

    return GENERATOR(pointer), build


def _numbas_own(_typing: Any, _generator: Any) -> Any:
    """The same generator, without the methods that `draws` replaces."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        made = cgutils.create_struct_proxy(_NUMPY_GENERATOR)(context, builder)
        made.bit_generator = _bit_generator(context, builder, GENERATOR, arguments[0])
        return made._getvalue()

    return _NUMPY_GENERATOR(GENERATOR), build


def _scaled_draw(_typing: Any, _generator: Any, _shift: Any, _count: Any) -> Any:
    """The high and low words of `count` times a draw whose lowest `shift` bits are cleared."""
    words = types.UniTuple(types.uint64, 2)

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        stream, shift, count = arguments
        bits = builder.shl(builder.lshr(_draw(builder, stream), shift), shift)
        return context.make_tuple(builder, words, _wide_product(builder, bits, count))

    return words(GENERATOR, types.uint64, types.uint64), build


generator, numbas_own, scaled_draw = map(intrinsic, (_generator, _numbas_own, _scaled_draw))
