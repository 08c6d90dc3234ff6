"""Types, constants and spec constants."""

from __future__ import annotations

import numbers
from typing import Any

from spv2llvm.errors import InvalidModuleError, LaunchError
from spv2llvm.ir import constants, op
from spv2llvm.ir.constants import i32
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.types import I1, Type
from spv2llvm.ir.values import Global, Inst, Value
from spv2llvm.mapping import calls, facts, opcodes
from spv2llvm.mapping.declarations import POINTER_TYPES, Decl, first
from spv2llvm.reader.annotations import reads_global, resolved
from spv2llvm.reader.checks import check_result, require
from spv2llvm.reader.context import HANDLERS, Body, ModuleContext, name_of, undefined
from spv2llvm.reader.ops import generic
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, Typed, join_words
from spv2llvm.spirv.operands import known, unpack

TYPES = [e.name for e in OP.by_number.values() if e.name.startswith("Type") and e.has_result]
SCALARS = ("Constant", "ConstantTrue", "ConstantFalse")
SPEC_SCALARS = tuple("Spec" + name for name in SCALARS)
COMPOSITES = (
    "ConstantComposite", "SpecConstantComposite", "ConstantCompositeReplicateEXT",
    "SpecConstantCompositeReplicateEXT",
)  # fmt: skip
# By an operand's place: its name, and its largest value.
IMAGE_OPERANDS = {
    2: ("Depth", 2), 3: ("Arrayed", 1), 4: ("MS", 1), 5: ("Sampled", 2), 7: ("AccessQualifier", 2),
}  # fmt: skip
PIPE_OPERANDS = {0: ("AccessQualifier", 2)}
# What only a driver can evaluate.
OPAQUE_CONSTANTS = (
    "ConstantSizeOfEXT", "ConstantDataKHR", "SpecConstantDataKHR", "SpecConstantTargetINTEL",
    "SpecConstantArchitectureINTEL", "SpecConstantCapabilitiesINTEL", "ConstantStringAMDX",
    "SpecConstantStringAMDX", "GraphConstantARM",
)  # fmt: skip
# Where these do not fold, SPIR-V lets the result be any value. LLVM would make it poison, or trap.
PARTIAL = op.DIVISIONS | op.SHIFTS
ON_FLOATS = {*opcodes.FLOAT_OPERATIONS.values(), "FMod"}
SPECIALISABLE = (facts.COMPUTES, facts.PURE)
# What LLVM allows in a constant expression.
ON_ADDRESSES = {op.GEP, op.ADD, op.SUB, op.XOR} | (op.CASTS - {op.ZEXT, op.SEXT})


class ConstantBuilder(FoldingBuilder):
    """Gives a constant wherever there is one. Work on addresses becomes a constant expression."""

    def pure(self, inst: Inst) -> Value:
        value = super().pure(inst)
        if not isinstance(value, Inst):
            return value
        opcode, type, operands = value.opcode, value.type, value.operands
        has_address = any(isinstance(each, (Global, constants.Expression)) for each in operands)
        if opcode in ON_ADDRESSES and (has_address or type.kind == "pointer"):
            return constants.Expression(value)
        if opcode in PARTIAL and all(v.known is not None or v.type.lanes for v in operands):
            if not type.lanes:
                return constants.zero(type)
            if all(map(constants.is_literal, operands)):
                rows = zip(*map(constants.parts, operands))
                return self.compose(type, [self.binary(opcode, x, y) for x, y in rows])
        return value


def _declare(context: ModuleContext, inst: Instruction) -> Decl:
    """Adds the declaration that an instruction makes."""
    entry = known(inst[0] & 0xFFFF)
    id, words = inst[1 + entry.has_type], inst[2 + entry.has_type :]
    decl = context.decls.get(id) or Decl("")
    if decl.depth or id in context.values:  # a forward pointer has no depth yet
        raise InvalidModuleError(f"%{id} is defined twice")
    if decl.op and entry.name not in POINTER_TYPES:
        raise InvalidModuleError(f"%{id} is declared as a forward pointer, and is no pointer")
    decl.op, decl.operands = entry.name, [context.decls[inst[1]]] if entry.has_type else []
    if entry.name in SCALARS or entry.name in SPEC_SCALARS:
        decl.operands += words
    else:
        for kind, value in unpack(entry.arguments, words):
            require(kind != "Raw", "it has too many operands")
            if kind.startswith("Id"):  # a constant may hold the address of a variable
                value = context.decls.get(value) or context.values.get(value) or undefined(value)
            decl.operands.append(value)
    decl.check()
    decl.measure()
    context.decls[id] = decl
    if id in context.names:
        decl.name = context.name(id)
    if entry.has_type:
        context.type_ids[id] = inst[1]
    annotate(context, id)
    return decl


def annotate(context: ModuleContext, id: int) -> None:
    """Gives a declaration its decorations and its members' names."""
    decl = context.decls[id]
    if id in context.decorations:
        decl.decorations = resolved(context, context.decorations[id])
    if decl.op == "TypeStruct":
        members = context.member_decorations.get(id, {})
        decl.members = {index: resolved(context, members[index]) for index in sorted(members)}
        decl.member_names = context.member_names.get(id, {})


@reads_global(*TYPES)
def declare_type(context: ModuleContext, inst: Instruction) -> None:
    decl = _declare(context, inst)
    if decl.op == "TypeVectorIdEXT" and decl.operands[1].known is not None:
        decl.op, decl.operands[1] = "TypeVector", decl.operands[1].known
        decl.check()
    if decl.op == "TypeArray" and decl.operands[1].known == 0:
        raise InvalidModuleError("an array has length 0")
    if decl.op in ("TypeImage", "TypePipe"):
        limited = IMAGE_OPERANDS if decl.op == "TypeImage" else PIPE_OPERANDS
        for at, (name, most) in limited.items():
            if at < len(decl.operands) and decl.operands[at] > most:
                raise InvalidModuleError(
                    f"its {name} operand is {decl.operands[at]}, and may be 0 to {most}"
                )


@reads_global("TypeForwardPointer")
def forward_pointer(context: ModuleContext, inst: Instruction) -> None:
    _, id, storage = inst
    context.decls.setdefault(id, Decl("TypePointer", storage, Decl("TypeVoid")))


def _scalar(type: Type, inst: Instruction) -> Value:
    name = name_of(inst)
    words = 0 if type is I1 else (type.width + 31) // 32
    if (type is I1) == name.endswith("Constant") or len(inst) != 3 + words:
        raise InvalidModuleError("the literal does not fit the type")
    return constants.from_bits(type, name.endswith("True") or join_words(inst[3:]))


@reads_global(*SCALARS)
def scalar(context: ModuleContext, inst: Instruction) -> None:
    _declare(context, inst)
    context.values[inst[2]] = _scalar(context.types[inst[1]], inst)


@reads_global("ConstantNull", "Undef", "PoisonKHR")
def filled(context: ModuleContext, inst: Instruction) -> None:
    decl, type = _declare(context, inst), context.types[inst[1]]
    make = {"Undef": constants.Undef, "PoisonKHR": constants.Poison}.get(decl.op, constants.zero)
    if decl.op == "ConstantNull" and type.name.endswith("Image"):  # LLVM has no null image
        make = constants.Undef
    context.values[inst[2]] = make(type)


def fit(value: Any, type: Type, what: str) -> Value:
    """A value that the user gave, in the type that the module declares."""
    if isinstance(value, Typed):
        if value.width == type.width:
            return constants.from_bits(type, value.bits)
        value = value.value
    number = value.item() if hasattr(value, "item") and getattr(value, "size", 0) == 1 else value
    if type.kind == "float" and isinstance(number, numbers.Real):
        return constants.number(type, float(number))
    if isinstance(number, numbers.Integral):
        least, most = (0, 1 << 32) if type is I1 else (-(1 << (type.width - 1)), 1 << type.width)
        if least <= int(number) < most:
            return constants.number(type, bool(number) if type is I1 else int(number))
    raise LaunchError(
        f"{what} has the type {'bool' if type is I1 else type}, which cannot hold {value!r}"
    )


@reads_global(*SPEC_SCALARS)
def spec_scalar(context: ModuleContext, inst: Instruction) -> None:
    decl, id, type = _declare(context, inst), inst[2], context.types[inst[1]]
    value, number = _scalar(type, inst), first(decl.decorations, "SpecId")
    given = context.options.spec_constants
    keys = [key for key in (number, decl.name) if key in given]
    if number is not None and keys:
        context.specialised.update(keys)
        value = fit(given[keys[0]], type, f"spec constant {keys[0]!r}")
    elif number is not None and not context.options.specialise_all:
        context.encoder.index(decl)
        arguments, context.defaults[id] = [i32(number), value], value
        context.deferred[id] = lambda r: _named(
            context.calls.call(r.b, "SpecConstant", type, arguments), decl
        )
        return
    decl.become(value)
    context.values[id] = value


def _named(value: Value, decl: Decl) -> Value:
    if isinstance(value, Inst) and not value.name:
        value.name = decl.name
    return value


@reads_global(*COMPOSITES, "SpecConstantOp")
def computed(context: ModuleContext, inst: Instruction) -> None:
    """A constant that an ordinary handler computes: now if it folds, and else in each function."""
    decl, id = _declare(context, inst), inst[2]
    decl.is_open = any(each.is_open for each in decl.operands if isinstance(each, Decl))
    if decl.op == "SpecConstantOp":
        operation = known(inst[3])
        if not operation.has_type or not any(operation.name in each for each in SPECIALISABLE):
            raise InvalidModuleError(f"Op{operation.name} cannot compute a spec constant")
        inst = (inst[3], *inst[1:3], *inst[4:])
        # An entry point's float controls apply to it, so it is computed where it is used.
        decl.is_open |= context.has_own_environment and operation.name in ON_FLOATS
    handler = HANDLERS.get(inst[0] & 0xFFFF, generic.read)

    def evaluate(r: Body) -> Value:
        value = handler(r, inst)
        assert value is not None
        check_result(r.types[inst[1]], value.type)
        return _named(value, decl)

    if not decl.is_open:
        body = Body(context, ConstantBuilder(context.module))
        value = evaluate(body)
        if value.is_constant:
            context.values[id] = value
            if decl.op.startswith("Spec"):
                decl.become(value)
            return
    context.deferred[id] = evaluate


def by_default(context: ModuleContext, id: int) -> Value:
    """An open constant if every spec constant keeps its default. Undefined if that is unknown."""
    body = Body(context, ConstantBuilder(context.module))
    body.values.update(context.defaults)
    value = body.values[id]
    return value if value.is_constant else constants.Undef(value.type)


@reads_global("ConstantSampler", "ConstantPipeStorage")
def as_call(context: ModuleContext, inst: Instruction) -> None:
    _declare(context, inst)
    context.deferred[inst[2]] = lambda r: generic.read(r, inst)


@reads_global(*OPAQUE_CONSTANTS)
def opaque(context: ModuleContext, inst: Instruction) -> None:
    decl = _declare(context, inst)
    if decl.op == "ConstantDataKHR" and not decl.is_open:
        type = context.types[inst[1]]
        require(type.kind == "array" and type.element.width, "its type is no array of numbers")
        bits, width = join_words(inst[3:]), type.element.width
        parts = [
            constants.from_bits(type.element, bits >> (at * width))
            for at in constants.members(type)
        ]
        context.values[inst[2]] = constants.Aggregate(type, parts)
    elif OP.by_name[decl.op].has_type:
        type, index = context.types[inst[1]], i32(context.encoder.index(decl))
        context.deferred[inst[2]] = lambda r: context.calls.call(r.b, calls.DECLARED, type, [index])
