"""DPC++'s `llvm.fpbuiltin.*`: float operations that state the error which they may have."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.intrinsics import OPENCL_ERRORS
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Value
from spv2llvm.mapping.calls import Calls
from spv2llvm.spirv.grammar import DECORATION
from spv2llvm.writer.kernel.source_annotations import decorate
from spv2llvm.writer.target import Target

PREFIX, EXTENSION = "llvm.fpbuiltin.", "SPV_INTEL_fp_max_error"
EXACT_ON_DOUBLES = ("fdiv", "sqrt")


def _operation(b: Builder, calls: Calls, name: str, call: Call) -> Value:
    x, *others = call.operands or [call]
    count = 2 if name in op.BY_NAME or name in ("ldexp", "hypot", "atan2", "pow") else 1
    fits = call.type is x.type and len(call.operands) == count
    if name == "sincos":
        fits = [each.type.kind for each in others] == ["pointer"] * 2
    elif name in op.BY_NAME:
        fits = fits and others[0].type is x.type
    if x.type.scalar.kind != "float" or not fits:
        raise UnsupportedError(f"{call.callee.ref} does not have the operands of {name}")
    if name in op.BY_NAME:
        return b.binary(op.BY_NAME[name], x, others[0], call.flags)
    if name != "sincos":
        return calls.call(b, f"ocl_{name}", x.type, call.operands, flags=call.flags)
    sine = calls.call(b, "ocl_sincos", x.type, [x, others[1]], pointee=x.type)
    b.store(sine, others[0])
    return sine


def _state_error(made: Value, name: str, call: Call, target: Target) -> None:
    """A bound that every OpenCL device meets is only a hint, and needs no extension."""
    if call.max_error is None:
        return
    is_exact = made.type.scalar is types.DOUBLE and name in EXACT_ON_DOUBLES
    if target.names(EXTENSION) or not (is_exact or call.max_error >= OPENCL_ERRORS[name]):
        bound = constants.number(types.FLOAT, call.max_error)
        decorate(call.callee.parent, made, [(DECORATION["FPMaxErrorDecorationINTEL"], bound)])


def lower(function: Function, calls: Calls, target: Target) -> None:
    b, changes = Builder(function.parent), dict[Value, Value]()
    for block in function.blocks:
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            is_ours = isinstance(inst, Call) and inst.callee.name.startswith(PREFIX)
            name = inst.callee.name.split(".")[2] if isinstance(inst, Call) and is_ours else ""
            if isinstance(inst, Call) and name in OPENCL_ERRORS:
                b.location = inst.metadata
                changes[inst] = made = _operation(b, calls, name, inst)
                made.name = inst.name
                _state_error(made, name, inst, target)
            else:
                b.out.append(inst)
    ssa.replace(function, changes)
