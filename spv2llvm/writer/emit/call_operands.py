"""The types in which SPIR-V wants the operands and the results of `__spirv_` calls."""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.constants import Bytes, Poison
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Inst, Value, Variable
from spv2llvm.mapping import facts, opcodes
from spv2llvm.mapping.calls import DECLARED, Builtin, builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.types import DECLARED as DECLARED_TYPE
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.emit import small_floats
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.initialisers import ConstantCode

SPECIALISABLE = {*opcodes.BINARY.values(), *opcodes.SHIFTS.values(), op.SELECT, op.ICMP}
# Where SPIR-V wants a constant: by opcode, the operand's place.
CONSTANT_OPERANDS = {"GroupNonUniformQuadSwap": 2, "GroupNonUniformRotateKHR": 3}


def as_constant(c: Code, value: Value) -> int:
    """Its id: that of an OpSpecConstantOp, if it only depends on spec constants."""
    found = builtin(value)
    if value.is_constant or (found and found.name in ("SpecConstant", DECLARED)):
        return c.ids[value]
    code, pending = ConstantCode(c.symbols), [value]
    order: list[Inst] = []
    while pending and len(order) < 256:
        each = pending.pop()
        found = builtin(each)
        if found and found.name in ("SpecConstant", DECLARED):
            code.ids[each] = c.ids[each]
        elif isinstance(each, Inst) and each.opcode in SPECIALISABLE:
            order.append(each)
            pending += each.operands
        elif not each.is_constant:
            return c.ids[value]
    for each in reversed(order):
        code.ids[each] = code.handlers[each.opcode](code, each) or 0
    return code.ids[value]


def in_lanes_of(type: Type, scalar: Decl) -> Decl:
    return Decl("TypeVector", scalar, type.lanes) if type.lanes else scalar


def _small_float(found: Builtin, side: str, at: int, type: Type) -> Decl | None:
    encodings = found.encodings(side)
    if at >= len(encodings) or type.kind == "target":
        return None
    return small_floats.declaration(encodings[at], type)


def _callback_parameter(c: Code, inst: Call, at: int) -> Decl | None:
    """The type in which a per-element function takes one of the call's further operands."""
    function = inst.operands[1]
    if at < 2 or inst.operands[at].type.kind == "target" or not isinstance(function, Function):
        return None
    parameters = c.symbols.signature(function).operands[1:]
    return parameters[at + 1] if at + 1 < len(parameters) else None


def result(c: Code, inst: Call, found: Builtin) -> Decl:
    """The type that SPIR-V wants, which may differ from the one that stands for LLVM's."""
    out, name, type, operands = c.out, found.name, inst.type, inst.operands
    if own := c.call_result(inst, found):
        return own
    if name in ("CompositeExtract", "VectorExtractDynamic") and operands[0].type.kind == "target":
        return _part(out.decl(operands[0].type), operands[1:])
    if re.search("ToWorld|ToObject", name):
        return Decl("TypeMatrix", out.decl(type.element), type.count)
    return _small_float(found, "to", 0, type) or out.decl(type)


def member_of(decl: Decl, index: int) -> Decl:
    """The type of a member that a call's operand names, which may not be there."""
    at = index if decl.op == "TypeStruct" else 0
    if at >= len(decl.operands) or not isinstance(decl.operands[at], Decl):
        raise UnsupportedError(f"Op{decl.op} has no member {index}")
    return decl.member(index)


def _part(decl: Decl, indices: list[Value]) -> Decl:
    for index in indices:
        decl = member_of(decl, index.known or 0)
    return decl


def operand(c: Code, inst: Call, found: Builtin, at: int) -> int:
    out, name, value = c.out, found.name, inst.operands[at]
    if (isinstance(value, Poison) and value.type.name == DECLARED_TYPE) or name in facts.TAKES_TYPE:
        return out.type(value.type)
    if isinstance(value, Function):
        c.used[value] = None
        for parameter in c.symbols.signature(value).operands[1:]:
            if parameter.op == "TypePointer":  # spirv-val takes a cast of it for one of its pointee
                type_needs.computed_with(parameter.element, out.needs)
        return c.symbols.function(value)
    if name == "debug_DebugPrintf" and not at:
        if not isinstance(value, Variable) or not value.initializer:
            raise UnsupportedError("its format must be a constant string")
        text = value.initializer.data if isinstance(value.initializer, Bytes) else b""
        return out.string(text.rstrip(b"\0").decode(errors="surrogateescape"))
    if own := c.call_operand(inst, found, at):
        return own
    wanted = _small_float(found, "from", at, value.type)
    if name == "CooperativeMatrixPerElementOpNV":
        wanted = _callback_parameter(c, inst, at)
    if (
        name.startswith("Composite")
        and inst.type.kind == "target"
        and value.type is not inst.type
        and "Extract" not in name
    ):
        wanted = (
            _part(out.decl(inst.type), inst.operands[2:])
            if "Insert" in name
            else member_of(out.decl(inst.type), at)
        )
    if wanted:
        return small_floats.as_declared(c, value, wanted)
    is_constant = CONSTANT_OPERANDS.get(name) == at or (
        name.startswith("GroupNonUniform") and at == 3
    )
    return as_constant(c, value) if is_constant else c.ids[value]
