"""What a first result loads, which decides how quickly a short script starts."""

import subprocess
import sys

SCRIPT = """
import sys, numpy
before = set(sys.modules)
import tdzero as td
td.train(td.QLearning(), td.envs.RandomWalk(), episodes=5, seed=0).q("C")
print(*sys.modules.keys() - before)
"""


def test_a_first_result_loads_nothing_slow_that_it_does_not_use():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "tdzero.training" in loaded, done.stderr
    libraries = {"numpy.random", "scipy", "numba", "gymnasium", "pandas", "tqdm"}
    unused = ["planning", "bandits", "_data", "files", "agents.dqn", "models.pomdp"]
    unused += ["envs.continuous", "envs.simulator", "training.rollouts", "_jit.compilable"]
    own = {f"tdzero.{name}" for name in unused}
    assert not loaded & (libraries | own)
