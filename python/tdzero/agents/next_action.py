"""What `step.next_action` holds for a `Rule` that learns before the next action is picked."""

from typing import Any, NoReturn


class Unpicked:
    """A rule may unpack this or pass it on, but any use of it as an action raises.

    None would not do, since `q[state, None]` is a valid index.
    """

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            "the rule uses step.next_action, which is not picked until after the update: give the"
            " Rule on_policy=True"
        )

    __index__ = __int__ = __float__ = __bool__ = __array__ = __hash__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __floordiv__ = __truediv__ = __mod__ = __divmod__ = __neg__ = _refuse

    def __repr__(self) -> str:
        return "<needs on_policy=True>"

    @property
    def _numba_type_(self) -> Any:
        """So that a helper under `numba.njit` may take it, and names the fix if it uses it."""
        from numba import types

        return types.PyObject(repr(self))


UNPICKED: Any = Unpicked()
