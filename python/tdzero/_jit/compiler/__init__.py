"""The bridge to Numba. Importing it imports Numba."""

from ..._base import extras

# pyproject.toml has the same bounds. The bindings lay out arrays as all these versions do, which a
# later one may not. An earlier one swallows the error that refuses global randomness.
_OLDEST, _NEWEST = (0, 61), (0, 68)

if not _OLDEST <= (_found := extras.require("numba")).version_info.short <= _NEWEST:
    raise ImportError(
        f"compile=True needs Numba {_OLDEST[0]}.{_OLDEST[1]} to {_NEWEST[0]}.{_NEWEST[1]}, not"
        f" {_found.__version__}: install tdzero with its numba extra"
    )
