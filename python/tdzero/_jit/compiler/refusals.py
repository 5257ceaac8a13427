"""Short messages for code that cannot be compiled, each with the way to write it."""

import linecache
import re
import types
from typing import Any

from numba.core import errors

from ..._base.copies.variables import _is_library_file

_MARK = "It is refused because "
_HEADINGS = ("Failed in ", "- Resolution failure")
_LIBRARY_FILE = re.compile(r"[^\s\"]*[/\\](scipy|pandas|sklearn|torch)[/\\]\S*\.py")
KEEP_IN_STATE = (
    "Compiled code cannot change its params or anything outside itself. Keep what changes in the"
    " state or in step.memory, or change a copy, as from list(x) or x.copy()"
)
_REWRITES = {
    r"'multinomial' of type rng": "Draw each count with rng.binomial",
    r"'dirichlet' of type rng": "Draw each part with rng.gamma(alpha), and divide by their sum",
    r"'multivariate_normal' of type rng": (
        "Write mean + L @ rng.standard_normal(n), with L = np.linalg.cholesky(cov) made beforehand"
    ),
    r"attribute '(randint|rand|randn|randrange|gauss)' of type rng": (
        "rng is a numpy.random.Generator: write rng.integers, rng.random or rng.normal"
    ),
    r"attribute '\w+' of type rng": "Build that draw from rng.random, rng.normal or rng.integers",
    r"GeneratorType_(shuffle|permutation)": "Give it an array, as in deck = np.array(cards)",
    r"Generator.*\(.*rng, .*(array|list|Tuple)": "Give it numbers, and draw once for each entry",
    r"STORE_GLOBAL|STORE_DEREF|nonlocal|setitem>\).*\n\s*\n\s*>>> setitem\((readonly|constant)"
    r"|setattr|'(append|extend|pop|add|remove|update|insert)' of type constant": KEEP_IN_STATE,
    r"setitem\((Uni)?Tuple": "A tuple cannot change: change list(state), and return tuple() of it",
    r"getitem\(constant.*slice": "Slice an array: make one of the list with np.array, beforehand",
    r"getitem\((Named)?Tuple": "Unpack a tuple of mixed types, as in a, b = pair",
    r"\bkey\s*=": "Put the keys in an array, and use np.argmax, np.argmin or np.argsort on it",
    r"IMPORT_NAME": "Move the import to the top of the file",
    r"(?i)format|f-string": "Leave the formatting out of the compiled function",
    r"yield": "Write the generator as a list comprehension, or as a for loop",
    r"(?i)exception matching|Exception object": "Test the condition with if, in place of try",
    r"(?i)DICT_MERGE|CALL_FUNCTION_EX|\*\*kwargs": "Pass each argument by name, without **",
    r":=": "Give the value a line of its own, in place of :=",
    r"(?i)can(not|'t) unify": (
        "Give it one type on every branch: tuples of one length, or a list on each, and a number"
        " in place of None"
    ),
    r"imprecise type|Cannot infer the type": "Start that list with an entry, or use np.zeros(n)",
    r"scipy|pandas|sklearn|torch|constant (DataFrame|Series)": (
        "Compute that beforehand into a NumPy array, and index the array"
    ),
    r"itertools|collections|constant (deque|Counter)": "Write it as a loop over lists or arrays",
    r"name '\w+' is not defined": "Define that name before the function is compiled",
}


def refusal(reason: str, place: Any = None) -> Exception:
    """An error for Numba to pass on, whose `reason` ends with the rewrite."""
    return errors.TypingError(f"{_MARK}{reason}.\n", place)  # type: ignore[no-any-return]


def explained(name: str, function: types.FunctionType, report: str) -> str:
    """Numba's report runs to pages. Keep the reason, and the first line that is the user's."""
    report = re.sub(r"\x1b\[[\d;]*m", "", report)
    path, line = _place(function, report)
    source = linecache.getline(path, line).strip()
    where = f'  File "{path}", line {line}\n    {source}\n'
    if refused := re.search(f"{_MARK}(.+)\\. (.+)\\.\n", report):
        reason, rewrite = refused.groups()
    elif (inside := _LIBRARY_FILE.search(report)) and _is_library_file(inside[0]):
        # What Numba stumbled on in there is nothing that the user wrote.
        reason = f"it calls into {inside[1]}, which Numba cannot compile"
        rewrite = "Write that function with NumPy, or compute it beforehand into an array"
    else:
        # The report also quotes lines near the fault, which may hold any word.
        told = re.sub(r'File ".+", line \d+:\n(.*\n){1,4}?\s*\^', "", report)
        found = (fix for sign, fix in _REWRITES.items() if re.search(sign, f"{told}\n{source}"))
        reason = _reason(report)
        rewrite = next(found, "Keep to numbers, tuples and NumPy arrays there")
    return f"Numba cannot compile {name}: {reason[:300]}\n{where}{rewrite}; or leave compile=False."


def _reason(report: str) -> str:
    lines = [line.strip() for line in report.splitlines()]
    reasons = [line for line in lines if line and not line.startswith(_HEADINGS)] or [""]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
    return re.sub(r" #\d+", "", reason)


def _place(function: types.FunctionType, report: str) -> tuple[str, int]:
    places = re.findall(r'File "(.+)", line (\d+)|(?:Raised from| at) (\S.*?) \((\d+)\)', report)
    found = ((path or other, int(line or number)) for path, line, other, number in places)
    own = (place for place in found if not _is_library_file(place[0]) and place[1] > 0)
    own = (place for place in own if place[0] != "<string>")
    return next(own, (function.__code__.co_filename, function.__code__.co_firstlineno))
