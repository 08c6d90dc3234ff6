"""The `spv2llvm` command. Each subcommand is imported only when it is asked for."""

from __future__ import annotations

import gc
import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from spv2llvm.cli.messages import REPORTED, printable_lines, problem
from spv2llvm.ir.native import process

SUBCOMMANDS = {"info": "info", "run": "launch", "opt": "opt"}
LINK = re.compile(r"llvm-spirv(?:-(\d+))?(?:\.exe)?")  # the names under which it stands in


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 1 the input was refused or the kernel failed, 2 wrong usage."""
    words = [os.fspath(word) for word in (sys.argv[1:] if argv is None else argv)]
    if argv is None and (link := LINK.fullmatch(os.path.basename(sys.argv[0]))):
        name, words = "llvm_spirv", [f"--llvm-version={link[1]}"] * bool(link[1]) + words
    else:
        name = SUBCOMMANDS[words.pop(0)] if words and words[0] in SUBCOMMANDS else "translate"
    try:
        if process.may_fork and name != "info":
            process.start(is_early=True)  # so that LLVM loads during the imports
        status: int = importlib.import_module(f"spv2llvm.cli.{name}").main(words)
        sys.stdout.flush()
    except SystemExit as stop:  # from argparse
        return int(stop.code or 0)
    except BrokenPipeError:
        return 1
    except REPORTED as error:
        print(f"spv2llvm: error: {problem(error)}", file=sys.stderr)
        return 1
    return status


def run() -> None:
    """Runs `main` and ends the process at once, as freeing its objects would add a tenth."""
    process.may_fork = True
    gc.disable()
    bytes(30 << 20)  # once it has freed so large a block, glibc reuses such memory: fewer faults
    warnings.formatwarning = lambda text, *_, **__: (
        f"spv2llvm: warning: {printable_lines(str(text))}\n"
    )
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    try:
        status = main()
    except KeyboardInterrupt:
        status = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
