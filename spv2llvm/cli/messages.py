"""Makes errors safe to show on a terminal."""

from __future__ import annotations

from spv2llvm.errors import CompileError, Error, InternalError, KernelError, printable

REPORTED = (Error, InternalError, OSError, MemoryError)  # shown in one line, with no traceback


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs().splitlines()))


def problem(error: Exception) -> str:
    """One line that says what went wrong. A kernel's findings have more, which are safe already."""
    if isinstance(error, KernelError):
        return str(error)
    if isinstance(error, CompileError):
        return printable_lines(str(error))
    text = str(error) or "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return printable(text)
