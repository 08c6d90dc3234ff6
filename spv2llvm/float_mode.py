"""Puts the CPU in its default floating-point mode: round to nearest, and keep subnormals.

Loading a library that was built with -ffast-math can change a thread's mode. Python's arithmetic
on constants follows that mode, and so does a kernel and every thread that it starts.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Variables, so that Python does not fold the arithmetic on them when it compiles this file.
ONE, TINY, LEAST_NORMAL = 1.0, 2.0**-60, sys.float_info.min
DEFAULT_ENVIRONMENT = -1  # FE_DFL_ENV
ENVIRONMENT_BYTES = 64  # no less than an fenv_t


def reset() -> Any:
    """Gives what `restore` needs, or None if the mode was the default already."""
    if ONE + TINY == ONE - TINY and LEAST_NORMAL * 0.5 > 0:
        return None
    import ctypes

    library, saved = ctypes.CDLL(None), ctypes.create_string_buffer(ENVIRONMENT_BYTES)
    library.fegetenv(saved)
    library.fesetenv(ctypes.c_void_p(DEFAULT_ENVIRONMENT))
    return saved


def restore(saved: Any) -> None:
    if saved is not None:
        import ctypes

        ctypes.CDLL(None).fesetenv(saved)


@contextmanager
def default() -> Iterator[None]:
    saved = reset()
    try:
        yield
    finally:
        restore(saved)
