"""The bridge to Numba. Importing it imports Numba."""

from ..._base import extras

# The bindings lay out Numba's arrays in memory as this version does. pyproject.toml pins it too.
_NUMBA = (0, 68)

if (_found := extras.require("numba")).version_info.short != _NUMBA:
    raise ImportError(
        f"compile=True needs Numba {_NUMBA[0]}.{_NUMBA[1]}, not {_found.__version__}: install"
        " tdzero with its numba extra"
    )
