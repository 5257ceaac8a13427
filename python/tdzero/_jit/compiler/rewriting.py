"""Changes to Numba's untyped form of a user's function, where no overload could do the job."""

import collections
import math
import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import analysis, compiler, inline_closurecall, ir, ir_utils

from .calls import inline
from .idioms import as_array, as_arrays, as_tuple, replaced

FREEZER = "<freezer>"
"""The name, among a compiled function's globals, of the `Freezer` that made it."""
_TAKE_GENERATORS = (sum, any, all, min, max, tuple, list, sorted, math.prod)
_READ_LISTS = (len, sum, min, max, enumerate, zip)
_TAKE_ARRAYS = (
    *(np.sum, np.prod, np.mean, np.std, np.var, np.median, np.max, np.min, np.argmax, np.argmin),
    *(np.all, np.any, np.count_nonzero, np.cumsum, np.diff, np.sort, np.argsort, np.dot, np.clip),
    *(np.searchsorted, np.digitize, np.linalg.norm),
)
_LITERALS = {"build_list": list, "build_tuple": tuple, "build_set": set, "build_map": dict}
_VARIES = object()


class _Writer:
    """Appends statements to a list, each of which assigns a new variable."""

    def __init__(self, scope: Any, place: Any, body: list[Any]) -> None:
        self.scope, self.place, self.body = scope, place, body

    def assign(self, value: Any, target: Any = None) -> Any:
        target = target or self.scope.redefine(ir_utils.mk_unique_var("$made"), self.place)
        self.body.append(ir.Assign(value, target, self.place))
        return target

    def constant(self, value: Any) -> Any:
        return self.assign(ir.Const(value, self.place))

    def call(self, function: Any, *arguments: Any) -> Any:
        if not isinstance(function, ir.Var):
            function = self.assign(ir.Global("helper", function, self.place))
        return self.assign(ir.Expr.call(function, list(arguments), (), self.place))


def _definition(function: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, function, variable)


def _is(expression: Any, *operations: str) -> bool:
    return isinstance(expression, ir.Expr) and expression.op in operations


def _named(function: Any, variable: Any) -> Any:
    """The global or a module's attribute that a variable holds, or None."""
    found = _definition(function, variable)
    if _is(found, "getattr"):
        owner = _named(function, found.value)
        return getattr(owner, found.attr, None) if isinstance(owner, type(math)) else None
    return found.value if isinstance(found, ir.Global | ir.FreeVar) else None


def _among(value: Any, options: tuple[Any, ...]) -> bool:
    return any(value is option for option in options)


def _method(function: Any, call: Any) -> str | None:
    found = _definition(function, call.func)
    return found.attr if _is(found, "getattr") else None


def _assignments(function: Any) -> Iterator[tuple[Any, Any]]:
    for block in list(function.blocks.values()):
        for statement in list(block.find_insts(ir.Assign)):
            yield block, statement


def _place(block: Any, statement: Any) -> int:
    return next(place for place, other in enumerate(block.body) if other is statement)


def _drop(function: Any, expression: Any) -> None:
    """Remove an expression that nothing reads any more, and which Numba could not type."""
    for _, statement in _assignments(function):
        if statement.value is expression:
            statement.value = ir.Const(None, statement.loc)
    function._definitions = ir_utils.build_definitions(function.blocks)


@inline  # type: ignore[untyped-decorator]
def _require_assigned(is_assigned: bool) -> None:
    if not is_assigned:
        raise UnboundLocalError


def _read_before_assigned(blocks: Any) -> set[str]:
    """The variables that some path from the start reads before it assigns them."""
    uses, graph = analysis.compute_use_defs(blocks), analysis.compute_cfg_from_blocks(blocks)
    needed, size = {label: set(names) for label, names in uses.usemap.items()}, -1
    while size != (size := sum(map(len, needed.values()))):
        for label in blocks:
            for following, _ in graph.successors(label):
                needed[label] |= needed[following] - uses.defmap[label]
    return needed[min(blocks)]


def check_assignments(function: Any) -> None:
    """Fail where a variable is read before it has a value, which Numba would take for 0."""
    blocks, code = function.blocks, function.func_id.code
    doubtful = _read_before_assigned(blocks) & (set(code.co_varnames) - set(code.co_cellvars))
    scope, start = blocks[min(blocks)].scope, function.loc
    flags = {name: scope.redefine(f"$has_{name}", start) for name in sorted(doubtful)}
    for label, block in blocks.items() if flags else ():
        writer = _Writer(scope, start, [])
        for flag in flags.values() if label == min(blocks) else ():
            writer.assign(writer.constant(False), flag)
        for statement in block.body:
            writer.place, is_assignment = statement.loc, isinstance(statement, ir.Assign)
            read = collections.Counter(variable.name for variable in statement.list_vars())
            read.subtract([statement.target.name] if is_assignment else [])
            for name in sorted(flags.keys() & +read):
                writer.call(_require_assigned, flags[name])
            writer.body.append(statement)
            if is_assignment and statement.target.name in flags:
                writer.assign(writer.constant(True), flags[statement.target.name])
        block.body = writer.body


def inline_generators(function: Any) -> None:
    """Turn `sum(x for x in ...)` and its like into loops, the outermost first."""
    while any(_inline_generator(function, each) for _, each in _assignments(function)):
        pass


def _inline_generator(function: Any, statement: Any) -> bool:
    """Whether the statement consumed a generator, which is then a loop."""
    call = statement.value
    if not _is(call, "call") or len(call.args) != 1:
        return False
    consumer, source = _named(function, call.func), _definition(function, call.args[0])
    made: Any = _definition(function, source.func) if _is(source, "call") else None
    if not (_is(made, "make_function") and made.code.co_name == "<genexpr>"):
        return False
    if not _among(consumer, _TAKE_GENERATORS):
        return False
    block, started = next((b, each) for b, each in _assignments(function) if each.value is source)
    if _among(consumer, (sum, any, all)) and not call.kws:
        statement.value = call.args[0]
    # Numba's own inlining of closures refuses one that holds a generator. So each cell holds the
    # variable that it stands for, which takes its place once the loop is in the function.
    enclosed = _definition(function, made.closure).items if made.closure else ()
    cells, namespace = tuple(map(types.CellType, enclosed)), function.func_id.func.__globals__
    loop = compiler.run_frontend(types.FunctionType(made.code, namespace, closure=cells))
    _gather(loop, None if call.kws else consumer)
    worker = inline_closurecall.InlineWorker(validator=None)
    worker.inline_ir(function, block, _place(block, started), loop, made.code.co_freevars)
    variables = {variable.name: variable for variable in enclosed}
    for _, each in _assignments(function):
        if isinstance(each.value, ir.FreeVar) and isinstance(each.value.value, ir.Var):
            each.value = variables[each.value.value.name]
    _drop(function, made)
    return True


def _gather(loop: Any, consumer: Any) -> None:
    """Make a generator return its sum, whether any or all are true, or else a list."""
    ir_utils.remove_dels(loop.blocks)
    first = loop.blocks[min(loop.blocks)]
    scope, place = first.scope, first.loc
    start, total = _Writer(scope, place, []), scope.redefine("gathered", place)
    empty = {sum: 0, any: False, all: True}.get(consumer)
    start.assign(ir.Expr.build_list([], place) if empty is None else start.constant(empty), total)
    for block in list(loop.blocks.values()):
        statements, block.body = block.body, []
        writer = _Writer(scope, place, block.body)
        for statement in statements:
            if isinstance(statement, ir.Return):
                statement = ir.Return(writer.assign(ir.Expr.cast(total, place)), place)
            elif isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Yield):
                item, statement.value = statement.value.value, ir.Const(None, place)
                if consumer is sum:
                    writer.assign(ir.Expr.binop(operator.add, total, item, place), total)
                elif empty is None:
                    writer.call(writer.assign(ir.Expr.getattr(total, "append", place)), item)
                else:
                    writer = _return_early(loop, writer, item, consumer is any)
            writer.body.append(statement)
    first.body[:0] = start.body


def _return_early(loop: Any, writer: _Writer, item: Any, answer: bool) -> _Writer:
    """End the block: return `answer` if the item's truth is that. Gives the next block's writer."""
    labels = max(loop.blocks) + 1, max(loop.blocks) + 2
    loop.blocks.update({label: ir.Block(writer.scope, writer.place) for label in labels})
    done, rest = (_Writer(writer.scope, writer.place, loop.blocks[x].body) for x in labels)
    targets = labels if answer else labels[::-1]
    writer.body.append(ir.Branch(writer.call(bool, item), *targets, writer.place))
    returned = done.assign(ir.Expr.cast(done.constant(answer), done.place))
    done.body.append(ir.Return(returned, done.place))
    return rest


def freeze_literals(function: Any) -> None:
    """Build a list, dict or set that is only read once, and not at every step."""
    freezer, users = function.func_id.func.__globals__[FREEZER], collections.defaultdict(list)
    for block in function.blocks.values():
        for statement in block.body:
            read = statement.value if isinstance(statement, ir.Assign) else statement
            is_plain = isinstance(read, ir.Var) or not isinstance(read, ir.Inst)
            for variable in [read] if is_plain else read.list_vars():
                users[getattr(variable, "name", None)].append(statement)
    changes = []
    for _, statement in _assignments(function):
        made, name = statement.value, statement.target.name
        if isinstance(made, ir.Const) and isinstance(made.value, frozenset):
            changes.append((statement, ir.Global("set", freezer(made.value), made.loc)))
        elif _is(made, "build_list", "build_map", "build_set") and made.items:
            value = _value(function, made)
            if value is not _VARIES and _is_only_read(function, users, name, value):
                changes.append((statement, ir.Global("literal", freezer(value), made.loc)))
            elif made.op == "build_list" and all(_is_choice(function, x) for x in users[name]):
                changes.append((statement, ir.Expr.build_tuple(made.items, made.loc)))
    unused = [statement.value for statement, value in changes if isinstance(value, ir.Global)]
    for statement, value in changes:
        statement.value = value
    # The lists inside a frozen one would still be built at every step.
    for outer in unused:
        for variable in outer.list_vars() if isinstance(outer, ir.Expr) else ():
            inner = _definition(function, variable)
            if _is(inner, *_LITERALS) and variable.is_temp and len(users[variable.name]) == 1:
                unused.append(inner)
                _drop(function, inner)


def _value(function: Any, made: Any) -> Any:
    """What an expression always gives, or `_VARIES`."""
    if isinstance(made, ir.Const | ir.Global | ir.FreeVar):
        return made.value if isinstance(made.value, int | float | str | tuple) else _VARIES
    if not _is(made, *_LITERALS):
        return _VARIES
    variables = [x for pair in made.items for x in pair] if made.op == "build_map" else made.items
    definitions = (function._definitions[variable.name] for variable in variables)
    # A list that has a name of its own may be changed through it.
    parts = [_value(function, each[0]) if len(each) == 1 else _VARIES for each in definitions]
    named = (not variable.is_temp for variable in variables)
    if any(x is _VARIES or (own and _is_mutable(x)) for x, own in zip(parts, named, strict=True)):
        return _VARIES
    if made.op == "build_map":
        return dict(zip(parts[::2], parts[1::2], strict=True))
    return _LITERALS[made.op](parts)


def _is_mutable(value: Any) -> bool:
    is_nested = isinstance(value, tuple) and any(map(_is_mutable, value))
    return is_nested or isinstance(value, list | dict | set)


def _is_choice(function: Any, statement: Any) -> bool:
    call = getattr(statement, "value", None)
    return _is(call, "call") and _method(function, call) == "choice"


def _is_only_read(function: Any, users: Any, name: str, value: Any) -> bool:
    """Whether every use of a variable that holds this value is one that a constant has."""
    if not _is_mutable(value):
        return True
    parts = list(value.values() if isinstance(value, dict) else value)
    inner = next(filter(_is_mutable, parts), None)

    def is_read(statement: Any) -> bool:
        use: Any = statement.value if isinstance(statement, ir.Assign) else None
        if isinstance(use, ir.Var):
            return _is_only_read(function, users, statement.target.name, value)
        if _is(use, "getitem", "static_getitem") and use.value.name == name:
            index = _definition(function, use.index) if use.op == "getitem" else use.index
            is_slice = _is(index, "call") and _named(function, index.func) is slice
            is_item = not (is_slice or isinstance(index, slice))
            return is_item and _is_only_read(function, users, statement.target.name, inner)
        if _is(use, "binop"):
            return use.fn is operator.contains and use.lhs.name == name
        reads = _is(use, "call") and _among(_named(function, use.func), _READ_LISTS)
        reads |= _is(use, "getiter") or (_is(use, "getattr") and use.attr in ("get", "index"))
        return _is_choice(function, statement) or (reads and inner is None)

    return len(function._definitions[name]) == 1 and all(map(is_read, users[name]))


def adapt_calls(function: Any) -> None:
    """Give NumPy's functions arrays for lists, and replace `tuple(x)` and `x._replace(...)`."""
    length = function.func_id.func.__globals__[FREEZER].tuple_length
    for block, statement in _assignments(function):
        if not _is(call := statement.value, "call") or call.vararg:
            continue
        called, writer = _named(function, call.func), _Writer(block.scope, statement.loc, [])
        if called is tuple and len(call.args) == 1:
            statement.value = writer.call(as_tuple, call.args[0], writer.constant(length))
        elif _method(function, call) == "_replace":
            statement.value = (method := _definition(function, call.func)).value
            for name, value in call.kws:
                statement.value = writer.call(
                    replaced, statement.value, writer.constant(name), value
                )
            _drop(function, method)
        elif _among(called, (np.concatenate, np.hstack)) and call.args:
            parts = _as_tuple_if_written_out(function, writer, call.args[0])
            parts = writer.call(as_arrays, parts, writer.constant(called is np.hstack))
            call.args = [parts, *call.args[1:]]
        elif _takes_arrays(called) or _method(function, call) == "permutation":
            call.args = [_as_array(function, writer, each) for each in call.args]
        place = _place(block, statement)
        block.body[place:place] = writer.body


def _takes_arrays(called: Any) -> bool:
    return isinstance(called, np.ufunc) or _among(called, _TAKE_ARRAYS)


def _as_tuple_if_written_out(function: Any, writer: _Writer, variable: Any) -> Any:
    """Numba joins only tuples, and has no list of parts that differ in type."""
    if not (variable.is_temp and _is(found := _definition(function, variable), "build_list")):
        return variable
    _drop(function, found)
    return writer.assign(ir.Expr.build_tuple(found.items, writer.place))


def _as_array(function: Any, writer: _Writer, variable: Any) -> Any:
    """Arithmetic is left alone, since Numba fuses it with the call into one loop."""
    found = _definition(function, variable)
    is_number = isinstance(found, ir.Const) and not isinstance(found.value, tuple)
    if is_number or _is(found, "binop", "unary"):
        return variable
    return writer.call(as_array, variable)
