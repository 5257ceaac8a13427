"""A NumPy generator, inside compiled code, that draws from a run's stream.

It builds Numba's own model of a generator, which is not public: hence the bound on its version.
"""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils

from ..._core import training

GENERATOR = numba.typeof(np.random.default_rng(0))


def _generator(_typing: Any, _stream: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        generator = cgutils.create_struct_proxy(GENERATOR)(context, builder)
        kind = context.data_model_manager[GENERATOR].get_member_fe_type("bit_generator")
        bits = cgutils.create_struct_proxy(kind)(context, builder)
        bits.state = builder.ptrtoint(arguments[0], cgutils.intp_t)
        for name, address in zip(
            ("uint64", "uint32", "double"), training.stream_functions(), strict=True
        ):
            setattr(bits, f"fnptr_next_{name}", context.get_constant(numba.uintp, address))
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return GENERATOR(numba.types.voidptr), build


generator = numba.extending.intrinsic(_generator)
