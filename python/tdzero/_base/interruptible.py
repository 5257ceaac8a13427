"""Ctrl-C during the long calls of other libraries, which never look for it."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value")

_QUICK = 100_000
"""Work on fewer numbers is over before anyone would interrupt it."""
_POLL_SECONDS = 0.05
"""Not every system lets Ctrl-C end a wait that has no timeout."""


def run_interruptibly(work: Callable[[], _Value], size: float = math.inf) -> _Value:
    """Do `work`, on about `size` numbers, in a thread that the caller abandons on Ctrl-C.

    That thread ends when the library call that it is in returns, so `work` must leave alone
    whatever the caller goes on to use.
    """
    if size < _QUICK or threading.current_thread() is not threading.main_thread():
        return work()
    answers: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    released = threading.Event()

    def answer() -> None:
        with contextlib.suppress(SystemExit):
            try:
                answers.put((work(), None))
            except BaseException as error:
                answers.put((None, error))
            # Stay alive while the caller may cancel, since a dead thread's id can be reused.
            released.wait()

    # Not a daemon: a process that exits beneath a running BLAS call can crash.
    thread = threading.Thread(target=answer, name="tdzero")
    try:
        thread.start()
        value, error = _awaited(answers)
    except BaseException:
        _cancel(thread)
        raise
    finally:
        released.set()
    thread.join()
    if error is not None:
        raise error
    found: _Value = value
    return found


def _awaited(answers: "queue.SimpleQueue[_Value]") -> _Value:
    while True:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=_POLL_SECONDS)


def _cancel(thread: threading.Thread) -> None:
    """Raise SystemExit in a thread, as soon as it is back in Python."""
    import ctypes

    number = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(number, ctypes.py_object(SystemExit))
