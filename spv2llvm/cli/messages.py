"""Makes errors and names safe to show on a terminal."""

from __future__ import annotations

from spv2llvm.errors import Error, InternalError

REPORTED = (Error, InternalError, OSError, MemoryError)  # shown in one line, with no traceback


def printable(text: str) -> str:
    """With control characters escaped, so that no name from a module can act on a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def problem(error: Exception) -> str:
    """One line that says what went wrong."""
    text = str(error) or "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return printable(text)
