"""The C library's functions, for floats and doubles, in the arithmetic that Vulkan promises.

None of them needs a wider type or a fused multiply-add, or a division that is correctly rounded.
"""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.ir.expr import Expr
from spv2llvm.library.maths.libm import angles, exponentials, rounding, special

ROUTINES: dict[str, Callable[..., Expr]] = {
    **angles.ROUTINES,
    **exponentials.ROUTINES,
    **rounding.ROUTINES,
    **special.ROUTINES,
}
