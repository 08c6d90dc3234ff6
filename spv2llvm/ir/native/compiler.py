"""Has the helper process optimise or compile a module."""

from __future__ import annotations

import json

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.native import backend, helper, process


def compile_text(text: str, *jobs: backend.Job) -> bytes:
    """The result of the first job that LLVM survives.

    It runs in the helper process, as valid IR can trip one of its assertions. So later jobs ask
    for less optimisation.
    """
    for job in jobs:
        outcome, answer = process.ask(helper.COMPILE, f"{json.dumps(job)}\n{text}".encode())
        if outcome == helper.DONE:
            return answer
        if answer:
            raise RuntimeError(f"spv2llvm has made invalid IR: {answer.decode()}")
    raise UnsupportedError("LLVM gave up on compiling this code")
