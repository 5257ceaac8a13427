"""What the installed package promises, whatever it is used for."""

import os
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
