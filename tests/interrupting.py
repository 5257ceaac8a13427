"""Pressing Ctrl-C during a call that would otherwise go on for far too long."""

import gc
import signal
import time

import pytest

GUARD_SECONDS = 5


def interrupted(call, after=0.15):
    """What `call` raises at Ctrl-C. The system's timer does not wait for the GIL.

    Python drops a Ctrl-C that lands in a finaliser, so no garbage is collected meanwhile. Should
    one be lost all the same, the next ends the call before it fills the memory.
    """
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs signals")
    former, began = signal.signal(signal.SIGALRM, signal.default_int_handler), time.monotonic()
    gc.disable()
    signal.setitimer(signal.ITIMER_REAL, after, GUARD_SECONDS)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)
        gc.enable()
    assert time.monotonic() - began < after + GUARD_SECONDS
    return caught.value
