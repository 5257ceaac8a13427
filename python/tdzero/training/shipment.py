"""What a call sends to worker processes, and gets back from them."""

import contextlib
import io
import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any


class Shipment:
    """The value that every task of a call needs, which workers get with the user's code.

    A task's own data go through `pack` and `unpack`, where the shipment's objects, functions and
    classes stand for themselves. So what comes back refers to the caller's own, and not to copies.
    """

    def __init__(self, value: Any) -> None:
        try:
            self._data, known = _pickled(value, by_name=False)
        except Exception:
            # Code that reads a lock or a connection can go only to workers that import it.
            try:
                self._data, known = _pickled(value, by_name=True)
            except Exception as error:
                raise TypeError(
                    f"the executor's workers cannot be sent this agent and environment ({error}):"
                    " pass a function that makes the environment, and open its resources there"
                ) from error
        self._contents = value, known

    def __getstate__(self) -> dict[str, bytes]:
        return {"_data": self._data}

    @cached_property
    def _contents(self) -> tuple[Any, list[Any]]:
        """Read inside a task, where an error does not break the pool."""
        reader = pickle.Unpickler(io.BytesIO(self._data))
        return reader.load(), reader.load()

    @cached_property
    def _places(self) -> dict[int, int]:
        return {id(thing): place for place, thing in enumerate(self._contents[1])}

    @property
    def value(self) -> Any:
        return self._contents[0]

    def pack(self, data: Any) -> Any:
        writer = _writer(file := io.BytesIO(), lambda thing: False, self._places)
        writer.dump(data)
        return file.getvalue()

    def unpack(self, packed: Any) -> Any:
        known = self._contents[1]

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return known[place]

        return Reader(io.BytesIO(packed)).load()

    def sendable(self, error: BaseException) -> Any:
        """What unpacks as the exception, or failing that as one that describes it."""
        for form in (error, _WithoutInit(error)):
            with contextlib.suppress(Exception):
                if str(self.unpack(self.pack(form))) == str(error):
                    return form
        described = RuntimeError(f"{type(error).__name__}: {error}")
        described.__notes__ = getattr(error, "__notes__", [])
        return described


class InProcess(Shipment):
    """For workers that are threads of this process, where nothing need be pickled."""

    def __init__(self, value: Any) -> None:
        self._contents = value, []

    def pack(self, data: Any) -> Any:
        return data

    def unpack(self, packed: Any) -> Any:
        return packed


class _WithoutInit:
    """Pickle calls an exception's class with its `args`, which its `__init__` may not take."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank_error, (type(self._error), self._error.args), vars(self._error)


def _blank_error(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *arguments)


def _pickled(value: Any, by_name: bool) -> tuple[bytes, list[Any]]:
    """Two pickles in a row: the value, and a list of the objects in it."""
    known: list[Any] = []

    def note(thing: Any) -> bool:
        known.append(thing)
        return by_name

    writer = _writer(file := io.BytesIO(), note, {})
    writer.dump(value)
    writer.dump(listed := known.copy())
    return file.getvalue(), listed


def _writer(file: Any, goes_by_name: Callable[[Any], bool], places: dict[int, int]) -> Any:
    """`goes_by_name` is asked about every object but plain data. `places` numbers those that the
    reader has already."""
    import cloudpickle  # type: ignore[import-untyped]

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: Any) -> Any:
            return NotImplemented if goes_by_name(thing) else super().reducer_override(thing)

    class Referring(Writer):
        def persistent_id(self, thing: Any) -> int | None:
            return places.get(id(thing))

    return (Referring if places else Writer)(file)
