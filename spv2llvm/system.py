"""What differs between Linux, macOS and Windows."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

IS_WINDOWS = sys.platform == "win32"
RUNTIME = "windows.ll" if IS_WINDOWS else "posix.ll"  # the pool's threads, locks and clock
# Attributes that make a large frame touch each page. On Windows, LLVM always does so.
STACK_PROBES = () if IS_WINDOWS else ('"probe-stack"="inline-asm"',)
WINDOWS_MODES = 0x03000300  # _MCW_DN and _MCW_RC: the bits for subnormals and for rounding


def at_fork(**hooks: Callable[[], object]) -> None:
    if not IS_WINDOWS:
        os.register_at_fork(**hooks)


def large_pipe() -> tuple[int, int]:
    """Its two ends. On Linux it holds a megabyte, so that a large module passes in a few pieces."""
    ends = os.pipe()
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # the user may have used up their share of large pipes
            fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, 1 << 20)
    return ends


def cache_folder() -> str:
    own = os.environ.get("LOCALAPPDATA") if IS_WINDOWS else None
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.environ.get("XDG_CACHE_HOME") or own or os.path.expanduser(usual)


def jit_triple(process_triple: str) -> str:
    """On Windows the objects are ELF, whose linking LLVM supports best."""
    return f"{process_triple}-elf" if IS_WINDOWS else process_triple


def reset_float_mode() -> Callable[[], object]:
    """Sets the default rounding, with subnormal numbers. Gives what puts the old mode back."""
    import ctypes

    if IS_WINDOWS:
        control = ctypes.CDLL("ucrtbase")._controlfp
        before = control(0, 0)
        control(0, WINDOWS_MODES)
        return lambda: control(before, WINDOWS_MODES)
    library, saved = ctypes.CDLL(None), ctypes.create_string_buffer(64)  # no less than an fenv_t
    default: Any = ctypes.c_void_p(-1)  # FE_DFL_ENV
    if sys.platform == "darwin":
        default = ctypes.byref(ctypes.c_char.in_dll(library, "_FE_DFL_ENV"))
    library.fegetenv(saved)
    library.fesetenv(default)
    return lambda: library.fesetenv(saved)
