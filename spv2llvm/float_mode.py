"""Puts the CPU in its default floating-point mode: round to nearest, and keep subnormals.

Loading a library that was built with -ffast-math can change a thread's mode. Python's arithmetic
on constants follows that mode, and so does a kernel and every thread that it starts.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spv2llvm import system

# Variables, so that Python does not fold the arithmetic on them when it compiles this file.
ONE, TINY, LEAST_NORMAL = 1.0, 2.0**-60, sys.float_info.min
Saved = Callable[[], object] | None


def reset() -> Saved:
    """Gives what `restore` needs, or None if the mode was the default already."""
    if ONE + TINY == ONE - TINY and LEAST_NORMAL * 0.5 > 0:
        return None
    return system.reset_float_mode()


def restore(saved: Saved) -> None:
    if saved:
        saved()


@contextmanager
def default() -> Iterator[None]:
    saved = reset()
    try:
        yield
    finally:
        restore(saved)
