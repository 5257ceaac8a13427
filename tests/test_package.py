"""What the installed package promises, whatever it is used for."""

import os
import subprocess
import sys
from importlib.resources import files

import pytest

from tdzero import _core


def test_types_are_shipped():
    assert (files("tdzero") / "py.typed").is_file()
    assert (files("tdzero") / "_core" / "__init__.pyi").is_file()


@pytest.mark.simd
@pytest.mark.skipif(os.environ.get("TDZERO_SIMD") != "scalar", reason="needs TDZERO_SIMD=scalar")
def test_the_scalar_pass_is_scalar():
    assert _core.simd_level() == "scalar"


@pytest.mark.parametrize("agent", ["TD", "LSTD", "DQN", "PPO", "Sarsa"])
def test_an_agent_needs_no_other_to_have_been_loaded(agent):
    script = f"import tdzero as td; td.train(td.{agent}(), td.envs.RandomWalk(), steps=9).policy"
    subprocess.run([sys.executable, "-c", script], check=True)
