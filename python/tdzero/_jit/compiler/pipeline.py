"""Numba's usual pipeline, with the rewriting and the checked lowering of users' functions."""

from typing import Any

from numba.core import compiler, compiler_machinery, ir_utils, postproc, typed_passes
from numba.core.untyped_passes import InlineClosureLikes

from . import rewriting
from .lowering import CheckedLower


def _rewriting_pass(name: str, *rewrites: Any) -> Any:
    class Rewriting(compiler_machinery.FunctionPass):  # type: ignore[misc]
        _name = f"tdzero_{name}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            for rewrite in rewrites:
                rewrite(state.func_ir)
                state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
            postproc.PostProcessor(state.func_ir).run()
            return True

    return _register(Rewriting)


class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "tdzero_checked_lowering"
    lowering_class = CheckedLower


_register = compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
_REPLACED = {
    InlineClosureLikes: [
        _rewriting_pass("loops", rewriting.check_assignments, rewriting.inline_generators),
        InlineClosureLikes,
        # After it, so that they reach into comprehensions and inner functions too.
        _rewriting_pass("calls", rewriting.freeze_literals, rewriting.adapt_calls),
    ],
    typed_passes.NativeLowering: [_register(_Lowering)],
}


class CheckedCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (step, description)
            for usual, description in pipeline.passes
            for step in _REPLACED.get(usual, [usual])
        ]
        pipeline.finalize()
        return [pipeline]
