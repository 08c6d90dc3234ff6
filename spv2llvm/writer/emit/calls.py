"""Calls: of functions, and of `__spirv_` names, which become their instructions by the grammar."""

from __future__ import annotations

from typing import Any, Final

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.constants import NUMBERS
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import VOID
from spv2llvm.mapping import facts, opcodes
from spv2llvm.mapping.calls import TRANSPOSED, Builtin, builtin, name_of
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.types import small_float
from spv2llvm.spirv.grammar import DECORATION
from spv2llvm.spirv.module import split_words
from spv2llvm.spirv.operands import NUMBER, pack
from spv2llvm.writer.emit import call_needs, call_operands, call_types, small_floats
from spv2llvm.writer.emit.arithmetic import mark_float
from spv2llvm.writer.emit.code import Code, Handlers

ON_NUMBERS: Final = (
    "Arithmetic",
    "Conversion",
    "Relational_and_Logical",
    "Derivative",
    "Non-Uniform",
)
STANDARD_SETS: Final = ("OpenCL.std", "GLSL.std.450")
# The kinds of operand whose meaning depends on other ids. A call has no way to spell them.
CONTEXT_KINDS: Final = (
    NUMBER,
    "LiteralExtInstInteger",
    "LiteralSpecConstantOpInteger",
    "PairLiteralIntegerIdRef",
)
SATURATED_FLOAT: Final = "SaturatedToLargestFloat8NormalConversionEXT"
HANDLERS: Final = Handlers()


def _spec_constant(c: Code, inst: Call) -> int:
    number, default = inst.operands
    if number.known is None or not isinstance(default, NUMBERS):
        raise UnsupportedError("a spec constant's id and default must be constants")
    out, own = c.out, c.out.decl(inst.type)
    for decl in out.decoder.listed:
        if (DECORATION["SpecId"], number.known) in decl.decorations and out.value_types.of(
            decl.operands[0]
        ) is inst.type:
            id, type = out.declare(decl), decl.operands[0]
            if small_float(type):
                return small_floats.from_declared(c, id, type, inst.type)
            # Adding zero is how a spec constant changes its signedness and stays one.
            zero = (
                out.once("declarations", "ConstantNull", [], [out.declare(own)])
                if type.is_signed
                else 0
            )
            return c.symbols.spec_operation("IAdd", out.declare(own), id, zero) if zero else id
    if inst.type.width == 1:
        made = Decl("SpecConstantTrue" if default.known else "SpecConstantFalse", own)
    else:
        made = Decl("SpecConstant", own, *split_words(default.bits, inst.type.width))
    made.decorations = [(DECORATION["SpecId"], number.known)]
    return out.declare(made)


def _arguments(c: Code, inst: Call, found: Builtin, kinds: list[str]) -> list[int]:
    places = list(range(len(inst.operands)))

    def convert(kind: str, at: int) -> Any:
        value = inst.operands[at]
        if kind.startswith("Id"):
            return (
                call_operands.as_constant(c, value)
                if kind != "IdRef"
                else call_operands.operand(c, inst, found, at)
            )
        if value.known is None:
            raise UnsupportedError(f"its operand {at} must be a constant")
        return c.call_literal(kind, value.known)

    return pack(c.out.operands(kinds, places, convert))


def _is_arithmetic(inst: Call, found: Builtin, kinds: list[str]) -> bool:
    """Whether this is an extended instruction that just takes the ids of numbers and gives one."""
    return (
        found.imported in STANDARD_SETS
        and not found.postfixes
        and kinds == ["IdRef"] * len(inst.operands)
        and all(each.type.scalar.width for each in (inst, *inst.operands))
    )


def _rounds(c: Code, inst: Call, found: Builtin) -> bool:
    """Whether a conversion has anything to round: one between integers has not."""
    if not found.entry or found.entry.family != "Conversion":
        raise UnsupportedError(f"{found.name} cannot have an FPRoundingMode")
    if found.name in ("UConvert", "SConvert", "SatConvertSToU", "SatConvertUToS"):
        return False
    if not c.flavour.rounds_any_conversion and found.name != "FConvert":
        raise UnsupportedError(f"a shader's Op{found.name} cannot have an FPRoundingMode")
    return True


def _mark_call(c: Code, inst: Call, id: int) -> int:
    """Passes on a call's fast-math flags, if it computes with floats."""
    if not (c.flavour.marks_each_contraction or c.symbols.has_fast_math_default):
        return id
    gives_float = inst.type.scalar.kind == "float"
    if gives_float or any(each.type.scalar.kind == "float" for each in inst.operands):
        mark_float(c, inst, id, may_fuse=gives_float and name_of(inst) in facts.MAY_FUSE)
    return id


def _instruction(c: Code, inst: Call, found: Builtin) -> int | None:
    out, name, entry = c.out, found.name, found.entry
    if name == "SpecConstant":
        return _spec_constant(c, inst)
    if not entry:
        decl = out.listed(inst.operands[0].known, is_type=False)
        return c.from_declared(out.declare(decl), decl.operands[0], inst.type)
    if name == "AbortKHR" and len(inst.operands) == 1:
        c.effect(name, out.type(inst.operands[0].type), c.value(inst.operands[0]))
        return None
    call_needs.check(c, inst, name)
    kinds = entry.operands if found.imported else entry.arguments
    if any(kind.rstrip("*?") in CONTEXT_KINDS for kind in kinds):
        raise UnsupportedError(f"Op{name} cannot be called like this")
    call_types.check(inst, found, kinds)
    words = _arguments(c, inst, found, kinds)
    call_needs.note(c, inst, found, kinds)
    if found.imported:
        if found.imported in STANDARD_SETS and found.imported != c.flavour.extended_set:
            raise UnsupportedError(f"{found.imported} cannot be used in a {c.flavour.name}")
        out.needs.need(entry, name)
        name, words = "ExtInst", [out.imported(found.imported), entry.number, *words]
    elif not entry.has_type:
        if (
            entry.has_result
            or inst.type is not VOID
            or entry.family in ("Annotation", "Mode-Setting", "Debug")
        ):
            raise UnsupportedError(f"Op{name} cannot be called like this")
        c.effect(name, *words)
        return None
    result = call_operands.result(c, inst, found)
    if entry.family == "Constant-Creation" or name == "ConstantPipeStorage":
        return out.once("declarations", name, words, [out.declare(result)])
    id = c.op(name, out.declare(result), *words)
    if _is_arithmetic(inst, found, kinds):
        c.symbols.extended[inst.callee] = (out.declare(result), *words[:2])
    if found.rounding and _rounds(c, inst, found):
        out.mark(id, "FPRoundingMode", opcodes.ROUNDINGS.index(found.rounding))
    if "sat" in found.postfixes:
        scalar = result.element if result.op.startswith("TypeCooperative") else result.scalar
        out.mark(id, SATURATED_FLOAT if scalar.op == "TypeFloat" else "SaturatedConversion")
    if TRANSPOSED in found.postfixes:
        out.mark(id, "CooperativeMatrixTransposeEXT")
    if name in ("SampledImage", "Image", "ImageTexelPointer") and not c.non_uniform.isdisjoint(
        inst.operands
    ):
        c.non_uniform.add(inst)
        out.mark(id, "NonUniform")
    if found.imported or entry.family in ON_NUMBERS:
        _mark_call(c, inst, id)
    return (
        id if inst.type.kind == "pointer" else small_floats.from_declared(c, id, result, inst.type)
    )


@HANDLERS.add(op.CALL)
def call(c: Code, inst: Call) -> int | None:
    # Walking the grammar again for each call would make a large kernel take a third longer.
    if start := c.symbols.extended.get(inst.callee):
        return _mark_call(c, inst, c.op("ExtInst", *start, *map(c.ids.__getitem__, inst.operands)))
    out, found = c.out, builtin(inst)
    if found:
        return _instruction(c, inst, found)
    callee = inst.callee
    if len(inst.operands) != len(callee.args):
        raise UnsupportedError("SPIR-V has no variadic functions")
    c.used[callee] = None
    result, *parameters = c.symbols.signature(callee).operands
    arguments = [c.argument(callee, at, inst.operands[at], d) for at, d in enumerate(parameters)]
    id = c.op("FunctionCall", out.declare(result), c.symbols.function(callee), *arguments)
    if inst.type.kind == "pointer":
        c.result_type(inst)  # which notes what it points at
    return c.from_declared(id, result, inst.type)
