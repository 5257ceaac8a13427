"""Has an entry point take its arrays from the engine's pool, and not from Numba's allocator."""

from typing import Any

import llvmlite.binding
from numba.core import codegen, compiler
from numba.core.runtime import _nrt_python

from ..._core import training

_POOLED = "tdzero_allocate_array"

llvmlite.binding.add_symbol(
    _POOLED, training.array_allocator(_nrt_python.c_helpers["MemInfo_alloc_aligned"])
)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.name == "NRT_MemInfo_alloc_aligned":
                function.name = _POOLED


class PoolingCompiler(compiler.Compiler):  # type: ignore[misc]
    """Only for entry points, which return no array."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)
