"""Runs LLVM's own passes on a module that is meant for a GPU."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir.native.backend import Job
from spv2llvm.ir.native.compiler import compile_text
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.values import Module

COSTS = ("x86_64-unknown-linux-gnu", "x86-64", "")  # LLVM wants a CPU. It is the same on all hosts.


def simplified(module: Module, passes: Sequence[str], keeps_records: bool = False) -> Module:
    text = compile_text(printer.module_text(module), Job(COSTS, passes, "ir")).decode()
    return parser.parse(text, keeps_records)
