"""The built-in instructions and LLVM's intrinsics that need more than the shared `library`."""

from __future__ import annotations

from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import (  # noqa: F401 (importing a family registers its functions)
    atomics,
    float_controls,
    groups,
    intrinsics,
    memory,
    stages,
    subgroups,
)
from spv2llvm.cpu.library.images import handles, instructions  # noqa: F401 (importing a family registers its functions)
from spv2llvm.cpu.library.registry import FUNCTIONS, Call
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import instructions as ir
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import base_name
from spv2llvm.ir.values import Function
from spv2llvm.library import signatures
from spv2llvm.mapping.calls import parse_name
from spv2llvm.mapping.mangling import demangle


def name_of(callee: Function) -> str:
    """Its key in the library. Raises if there is none."""
    found = parse_name(callee.name)
    name = found.name if found else base_name(callee.name)
    if found and found.rounding and "Convert" not in name:
        mode = found.rounding.upper()
        if mode != "RTE" or name not in FUNCTIONS:
            raise UnsupportedError(f"{name} with the FPRoundingMode {mode} cannot be run")
    if name in FUNCTIONS and (found or name.startswith("llvm.")):
        return name
    if found or name.startswith("llvm."):
        result = callee.ftype.return_type
        what = f"Op{name}" if found and not found.imported else name
        if result.kind == "target":
            what += f" of a {result.name}"
        raise UnsupportedError(f"{what} cannot be run")
    raise UnsupportedError(f"the function {demangle(name)[0]!r} is called, and defined nowhere")


def call(kernel: KernelBuilder, inst: ir.Call, arguments: list[list[Expr]]) -> list[Expr]:
    name, found = name_of(inst.callee), parse_name(inst.callee.name)
    if found and found.entry:
        signatures.check(found, found.entry, inst)
    if kernel.program.has_float_controls and name in float_controls.AFFECTED:
        return float_controls.run(Call(kernel, inst, name), arguments)
    return FUNCTIONS.run(Call(kernel, inst, name), *arguments)
