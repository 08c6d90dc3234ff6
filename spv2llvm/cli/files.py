"""Reading inputs, and writing outputs whole or not at all."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from spv2llvm import sources
from spv2llvm.errors import Error, located
from spv2llvm.languages import Build

STANDARD = "-"


@contextmanager
def opened(path: str, build: Build = sources.PLAIN) -> Iterator[sources.Input]:
    """Loads a file. Any refusal that is raised inside the block gets the file's name."""
    try:
        if path == STANDARD:
            yield sources.load(sys.stdin.buffer.read(), build)
        else:
            yield sources.load_file(path, build)
    except Error as error:
        if str(error).startswith(f"{path}:"):  # a line of the source file
            raise
        raise located(error, "<stdin>" if path == STANDARD else path) from None


def identity(path: str) -> tuple[int, int] | None:
    """A key that is the same for all names of one regular file, or None for anything else."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def would_be_file(path: str) -> bool:
    """Whether writing there makes a file, and does not feed a device or a pipe."""
    if path == STANDARD or path.startswith("/dev/"):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


def is_folder(path: str) -> bool:
    return path.endswith(("/", os.sep)) or os.path.isdir(path)


def write(path: str, data: bytes) -> None:
    if path == STANDARD:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode and not stat.S_ISREG(mode):  # a device or a pipe, which cannot be replaced
        with open(path, "wb") as file:
            file.write(data)
        return
    final = os.path.realpath(path) if os.path.islink(path) else path
    draft = os.path.join(os.path.dirname(final), f".spv2llvm-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(data)
        if mode:
            os.chmod(draft, stat.S_IMODE(mode))
        os.replace(draft, final)
    except BaseException as error:
        if os.path.exists(draft):
            os.remove(draft)
        if isinstance(error, OSError):
            error.filename = path
        raise
