"""What the built-in functions compute, written on scalars, for the JIT and for compute shaders."""

from __future__ import annotations

from spv2llvm.library import arithmetic, conversions, integers, vectors  # noqa: F401 (importing a family registers its functions)
from spv2llvm.library.maths import floats, geometry, transcendental  # noqa: F401 (importing a family registers its functions)
