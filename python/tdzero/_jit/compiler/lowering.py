"""Making compiled code give Python's answer or fail, on rare branches too.

Numba's integers wrap at 64 bits, it takes `2 ** -1` for 0 and `math.log(0)` for a number, and its
`np.random` is a generator of its own. This extends its lowering, which is not public: hence the
bound on its version.
"""

import math
import operator
import random
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, ir, ir_utils, lowering, types

from .constants import ObjectType
from .refusals import KEEP_IN_STATE, refusal

_WITH_DOMAIN = (math.sqrt, math.log, math.log2, math.log10, math.log1p, math.exp, math.pow)
_WITH_DOMAIN += (math.acos, math.asin)  # type: ignore[assignment]
_TO_INTEGER = (int, round, math.floor, math.ceil, math.trunc)
_EXTREMES = {np.max: ">", np.min: "<", (types.Array, "max"): ">", (types.Array, "min"): "<"}
_WITH_OVERFLOW = {
    operator.add: "sadd_with_overflow",
    operator.sub: "ssub_with_overflow",
    operator.mul: "smul_with_overflow",
}


def _bad_power(base: int, exponent: int) -> bool:
    if abs(base) == 1:
        return False
    return bool(exponent < 0 or abs(float(base)) ** float(exponent) >= 2.0**63)


def _bad_left_shift(number: int, bits: int) -> bool:
    return not 0 <= bits < 64 or (number << bits) >> bits != number


def _bad_right_shift(number: int, bits: int) -> bool:
    return not 0 <= bits < 64


_IS_BAD = {
    operator.pow: _bad_power,
    operator.lshift: _bad_left_shift,
    operator.rshift: _bad_right_shift,
}


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda _, builder, __, given: builder.fma(*given)


def _rounded(number: float, digits: int) -> float:
    """Python rounds the exact value, where NumPy and Numba round its rounded multiple."""
    if not (0 <= digits <= 22 and abs(number) * 10.0**digits < 2.0**52):
        return round(number, digits)
    scale = 10.0**digits
    scaled = number * scale
    nearest, lost = np.rint(scaled), _multiply_add(number, scale, -scaled)
    if abs(scaled - nearest) == 0.5 and lost != 0:
        nearest = scaled + math.copysign(0.5, lost)
    return nearest / scale  # type: ignore[no-any-return]


class GlobalRandomnessError(Exception):
    """The code calls the function of `np.random` or `random` that the message names."""


class CheckedLower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, statement: Any) -> Any:
        is_set = isinstance(statement, ir.SetAttr)
        if is_set and isinstance(self.typeof(statement.target.name), ObjectType):
            raise refusal(KEEP_IN_STATE, statement.loc)
        return super().lower_inst(statement)

    def lower_call(self, result: Any, expression: Any) -> Any:
        called: Any = getattr(self.typeof(expression.func.name), "typing_key", None)
        name = getattr(called, "__name__", "")
        if isinstance(getattr(called, "__self__", None), random.Random):
            raise GlobalRandomnessError(f"random.{name}")
        if called is getattr(np.random, name, False):
            raise GlobalRandomnessError(f"np.random.{name}")
        signature = self.fndesc.calltypes[expression]
        if expression.kws or expression.vararg:
            return super().lower_call(result, expression)
        if (own := self._own_version(called, signature, expression)) is not None:
            return self.context.cast(self.builder, own, types.float64, result)
        floats = [x for x in expression.args if isinstance(self.typeof(x.name), types.Float)]
        if floats and len(expression.args) == 1 and any(called is x for x in _TO_INTEGER):
            self._fail_if(self.builder.not_(self._is_within(floats[0], 2.0**63)))
        value = super().lower_call(result, expression)
        if result == types.float64 and any(called is x for x in _WITH_DOMAIN):
            is_bad = self.builder.not_(self._is_within(value, math.inf))
            for argument in floats:
                is_bad = self.builder.and_(is_bad, self._is_within(argument, math.inf))
            self._fail_if(is_bad)
        return value

    def _own_version(self, called: Any, signature: Any, expression: Any) -> Any:
        """The float that a call gives, where Numba's version is slow or rounds otherwise."""
        given = [expression.func, *expression.args] if signature.recvr else expression.args
        kinds = [signature.recvr, *signature.args] if signature.recvr else list(signature.args)
        if (
            called is round
            and kinds == [types.float64, types.int64]
            and not self._is_numpys(given[0])
        ):
            values = [self._cast_var(*each) for each in zip(given, kinds, strict=True)]
            return self.context.compile_internal(self.builder, _rounded, signature, values)
        is_row = len(kinds) == 1 and isinstance(kinds[0], types.Array) and kinds[0].ndim == 1
        if is_row and kinds[0].dtype == types.float64 and called in _EXTREMES:
            row = (
                self.loadvar(given[0].name)
                if signature.recvr
                else self._cast_var(given[0], kinds[0])
            )
            return self._extreme(kinds[0], row, _EXTREMES[called])
        return None

    def _extreme(self, kind: Any, value: Any, comparison: str) -> Any:
        """A row's largest or smallest, without the branches that learning makes unpredictable."""
        builder, row = (
            self.builder,
            self.context.make_array(kind)(self.context, self.builder, value),
        )
        self._fail_if(cgutils.is_scalar_zero(builder, row.nitems))
        best = cgutils.alloca_once_value(builder, builder.load(row.data))
        with cgutils.for_range(builder, row.nitems) as loop:
            entry = builder.load(
                cgutils.get_item_pointer(self.context, builder, kind, row, [loop.index])
            )
            with builder.if_then(builder.fcmp_unordered("uno", entry, entry), likely=False):
                builder.store(entry, best)
                loop.do_break()
            is_better = builder.fcmp_ordered(comparison, entry, builder.load(best))
            builder.store(builder.select(is_better, entry, builder.load(best)), best)
        return builder.load(best)

    def _is_within(self, number: Any, limit: float) -> Any:
        if isinstance(number, ir.Var):
            number = self._cast_var(number, types.float64)
        size = self.builder.call(
            self.builder.module.declare_intrinsic("llvm.fabs", [number.type]), [number]
        )
        return self.builder.fcmp_ordered("<", size, number.type(limit))

    def _fail_if(self, is_bad: Any) -> None:
        """The plain function is then called, and raises whatever is right."""
        with self.builder.if_then(is_bad, likely=False):
            self.return_exception(ArithmeticError, ("out of range",))

    @cached_property
    def _definitions(self) -> Any:
        return ir_utils.build_definitions(self.func_ir.blocks)

    def _is_numpys(self, made: Any, seen: frozenset[str] = frozenset()) -> bool:
        """Whether a number is surely NumPy's in the plain function. Numba has one type for both."""
        if isinstance(made, ir.Var):
            each = (self._is_numpys(x, seen | {made.name}) for x in self._definitions[made.name])
            return made.name in seen or all(each)
        operation = getattr(made, "op", None)
        if operation in ("getitem", "static_getitem"):
            return isinstance(self.typeof(made.value.name), types.Array)
        if operation in ("binop", "inplace_binop", "unary"):
            gives_bool = made.fn in (
                operator.not_,
                operator.contains,
                operator.is_,
                operator.is_not,
            )
            return not gives_bool and any(self._is_numpys(x, seen) for x in made.list_vars())
        if operation == "call":
            function = self.typeof(made.func.name)
            called = getattr(function, "typing_key", None)
            is_draw = isinstance(called, tuple) and called[1] in ("integers", "choice")
            is_method = isinstance(getattr(function, "this", None), types.Array)
            is_function = (
                isinstance(called, np.ufunc) or getattr(called, "__module__", "") == "numpy"
            )
            return is_draw or is_function or (is_method and called != "array.item")
        return isinstance(getattr(made, "value", None), np.generic)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if expression.op == "unary" and expression.fn is operator.invert:
            is_flag = isinstance(self.typeof(expression.value.name), types.Boolean)
            if is_flag and not self._is_numpys(expression.value):
                reason = "~ of a bool is -1 or -2 in Python. Write `not x` for `~x`"
                raise refusal(reason, expression.loc)
        return super().lower_expr(result, expression)

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        names = expression.lhs.name, expression.rhs.name
        kinds = [self.typeof(name) for name in names]
        are_flags = all(isinstance(kind, types.Boolean) for kind in kinds)
        if are_flags and operation in (operator.add, operator.sub) and self._is_numpys(expression):
            reason = "NumPy's True + True is True, and not 2. Write int(a) + int(b), or a | b"
            raise refusal(reason, expression.loc)
        whole = all(isinstance(kind, numba.types.Integer | numba.types.Boolean) for kind in kinds)
        # Unsigned integers come only from NumPy, where they wrap in plain Python too.
        signed = whole and all(getattr(kind, "signed", True) for kind in kinds)
        if signed and (operation in _WITH_OVERFLOW or operation in _IS_BAD):
            operands = [
                self.context.cast(self.builder, self.loadvar(name), kind, numba.int64)
                for name, kind in zip(names, kinds, strict=True)
            ]
            self._fail_if(self._is_bad(operation, operands))
        return super().lower_binop(result, expression, operation)

    def _is_bad(self, operation: Any, operands: list[Any]) -> Any:
        if operation in _WITH_OVERFLOW:
            pair = getattr(self.builder, _WITH_OVERFLOW[operation])(*operands)
            return self.builder.extract_value(pair, 1)
        signature = numba.boolean(numba.int64, numba.int64)
        return self.context.compile_internal(self.builder, _IS_BAD[operation], signature, operands)
