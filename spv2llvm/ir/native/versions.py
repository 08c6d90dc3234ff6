"""The versions of LLVM that IR can be written for, and the `llvm-as` of an older one.

LLVM reads old bitcode and cannot write it, so only that version's own assembler can make it.
"""

from __future__ import annotations

import os
import re
import sys

from spv2llvm.errors import UnsupportedError

OLDEST, CURRENT = 17, 22  # the latter is llvmlite's


def checked(version: int | None) -> int:
    if version is None:
        return CURRENT
    if not isinstance(version, int) or version < OLDEST:
        raise UnsupportedError(f"the LLVM version must be {OLDEST} or later, not {version!r}")
    return version


def _assembler(version: int) -> str:
    """It is looked for beside the command, where a toolchain keeps it, and then on the PATH."""
    import shutil
    import subprocess

    folders = [os.path.dirname(sys.argv[0]) if sys.argv else "", *os.get_exec_path()]
    for name in (f"llvm-as-{version}", "llvm-as"):
        for found in filter(None, (shutil.which(name, path=each) for each in folders if each)):
            if name != "llvm-as":
                return found
            said = subprocess.run([found, "--version"], capture_output=True, check=False).stdout
            if re.search(rb"version %d\." % version, said):
                return found
    raise UnsupportedError(
        f"bitcode for LLVM {version} is made by llvm-as-{version}, which is not on the PATH"
    )


def assembled(text: str, version: int) -> bytes:
    """The bitcode of text that is written for this older version."""
    import subprocess

    command = [_assembler(version), "-", "-o", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode or b"ignoring" in done.stderr:  # it only warns of lost debug information
        said = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[:2])
        raise UnsupportedError(f"LLVM {version} does not take this IR: {said[:400]}")
    return done.stdout
