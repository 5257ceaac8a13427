"""Whatever is passed, a call gives an answer or a clear error, or goes on until Ctrl-C stops it."""

import faulthandler
import inspect
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

MEMORY_CAP = 3 * 2**30
PATIENCE = 0.25


def faults_of(name, function, valid):
    import tdzero as td
    from abuse.calls import WRONG, used

    clear = (TypeError, ValueError, MemoryError, td.DivergenceError, td.EpisodeTooLongError)
    function(**valid)
    for parameter in inspect.signature(function).parameters:
        for position, wrong in enumerate(WRONG):
            # Should the process die or hang, this is the last thing that it said.
            print(f"trying {name}({parameter}=WRONG[{position}])", flush=True)
            faulthandler.dump_traceback_later(20, exit=True)
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, PATIENCE)
                    used(function(**valid | {parameter: wrong}))
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            except (KeyboardInterrupt, *clear):
                pass
            except BaseException as error:
                yield f"fault in {name}({parameter}=WRONG[{position}]): {error!r}"[:300]


def main(names):
    import resource

    from abuse.calls import CALLS

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    warnings.simplefilter("ignore")
    for name in names or CALLS:
        for fault in faults_of(name, *CALLS[name]):
            print(fault)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in a way that only Linux obeys")
def test_no_argument_causes_a_panic_an_abort_or_a_hang():
    paths = [str(Path(__file__).parents[1]), *sys.path]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, __file__], env=variables, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == 0, f"{lines[-1:]}\n{done.stderr[-2000:]}"
    assert [line for line in lines if line.startswith("fault")] == []
    assert len(lines) > 10_000


if __name__ == "__main__":
    main(sys.argv[1:])
