"""Types, constants and spec constants."""

from __future__ import annotations

import numbers
from typing import Any

from spv2llvm import limits
from spv2llvm.errors import InvalidModuleError, LaunchError, UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.constants import i32
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.types import I1, Type
from spv2llvm.ir.values import Global, Inst, Value
from spv2llvm.mapping import calls
from spv2llvm.mapping.declarations import Decl, first, is_chosen_later
from spv2llvm.reader.annotations import notes, resolved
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
IMAGE_FLAGS = {"Depth": 2, "Arrayed": 1, "MS": 1, "Sampled": 2}  # each with its largest value
# What only a driver can evaluate.
OPAQUE_CONSTANTS = (
    "ConstantSizeOfEXT", "ConstantDataKHR", "SpecConstantDataKHR", "SpecConstantTargetINTEL",
    "SpecConstantArchitectureINTEL", "SpecConstantCapabilitiesINTEL", "ConstantStringAMDX",
    "SpecConstantStringAMDX", "GraphConstantARM",
)  # fmt: skip
# Where these do not fold, SPIR-V lets the result be any value. LLVM would make it poison, or trap.
PARTIAL = op.DIVISIONS | op.SHIFTS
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
    entry = known(inst[0] & 0xFFFF)
    id, words = inst[1 + entry.has_type], inst[2 + entry.has_type :]
    decl = context.decls.get(id) or Decl("")
    if decl.depth or id in context.values:  # a forward pointer has no depth yet
        raise InvalidModuleError(f"%{id} is defined twice")
    decl.op, decl.operands = entry.name, [context.decls[inst[1]]] if entry.has_type else []
    if entry.name in SCALARS or entry.name in SPEC_SCALARS:
        decl.operands += words
    else:
        for kind, value in unpack(entry.arguments, words):
            if kind.startswith("Id"):  # a constant may hold the address of a variable
                value = context.decls.get(value) or context.values.get(value) or undefined(value)
            decl.operands.append(value)
    decl.is_open, decl.depth = is_chosen_later(entry.name), 1
    for part in decl.operands if entry.name != "TypePointer" else ():
        if isinstance(part, Decl):
            decl.is_open |= part.is_open
            decl.depth = max(decl.depth, part.depth + 1)
    if decl.depth > limits.NESTING:
        raise UnsupportedError(f"it is nested past the limit of {limits.NESTING}")
    context.decls[id] = decl
    if id in context.names:
        decl.name = context.name(id)
    if entry.has_type:
        context.type_ids[id] = inst[1]
    annotate(context, id)
    return decl


def annotate(context: ModuleContext, id: int) -> None:
    decl = context.decls[id]
    if id in context.decorations:
        decl.decorations = resolved(context, context.decorations[id])
    if decl.op == "TypeStruct":
        members = context.member_decorations.get(id, {})
        decl.members = {index: resolved(context, members[index]) for index in sorted(members)}
        decl.member_names = context.member_names.get(id, {})


@notes(*TYPES)
def declare_type(context: ModuleContext, inst: Instruction) -> None:
    decl = _declare(context, inst)
    if decl.op == "TypeVectorIdEXT" and decl.operands[1].known is not None:
        decl.op, decl.operands[1] = "TypeVector", decl.operands[1].known
    if decl.op == "TypeArray" and decl.operands[1].known == 0:
        raise InvalidModuleError("an array has length 0")
    if decl.op == "TypeMatrix" and not 2 <= decl.operands[1] <= 4:
        raise InvalidModuleError(f"a matrix has 2 to 4 columns, not {decl.operands[1]}")
    if decl.op == "TypeImage":
        for (name, most), value in zip(IMAGE_FLAGS.items(), decl.operands[2:]):
            if value > most:
                raise InvalidModuleError(f"its {name} operand is {value}, and may be 0 to {most}")


@notes("TypeForwardPointer")
def forward_pointer(context: ModuleContext, inst: Instruction) -> None:
    _, id, storage = inst
    context.decls.setdefault(id, Decl("TypePointer", storage, Decl("TypeVoid")))


def _scalar(type: Type, inst: Instruction) -> Value:
    name = name_of(inst)
    words = 0 if type is I1 else (type.width + 31) // 32
    if (type is I1) == name.endswith("Constant") or len(inst) != 3 + words:
        raise InvalidModuleError("the literal does not fit the type")
    return constants.from_bits(type, name.endswith("True") or join_words(inst[3:]))


@notes(*SCALARS)
def scalar(context: ModuleContext, inst: Instruction) -> None:
    _declare(context, inst)
    context.values[inst[2]] = _scalar(context.types[inst[1]], inst)


@notes("ConstantNull", "Undef", "PoisonKHR")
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
        least, most = (0, 1 << 32) if type is I1 else (-(1 << type.width - 1), 1 << type.width)
        if least <= int(number) < most:
            return constants.number(type, bool(number) if type is I1 else int(number))
    raise LaunchError(
        f"{what} has the type {'bool' if type is I1 else type}, which cannot hold {value!r}"
    )


@notes(*SPEC_SCALARS)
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


@notes(*COMPOSITES, "SpecConstantOp")
def computed(context: ModuleContext, inst: Instruction) -> None:
    """By the handlers for functions: now if that gives a constant, and else in each function."""
    decl, id = _declare(context, inst), inst[2]
    decl.is_open = any(each.is_open for each in decl.operands if isinstance(each, Decl))
    if decl.op == "SpecConstantOp":
        inst = (inst[3], *inst[1:3], *inst[4:])
    handler = HANDLERS.get(inst[0] & 0xFFFF, generic.read)

    def evaluate(r: Body) -> Value:
        value = handler(r, inst)
        if value is None or value.type is not r.types[inst[1]]:
            raise TypeError("the result has another type")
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


@notes("ConstantSampler", "ConstantPipeStorage")
def as_call(context: ModuleContext, inst: Instruction) -> None:
    _declare(context, inst)
    context.deferred[inst[2]] = lambda r: generic.read(r, inst)


@notes(*OPAQUE_CONSTANTS)
def opaque(context: ModuleContext, inst: Instruction) -> None:
    decl = _declare(context, inst)
    if decl.op == "ConstantDataKHR" and not decl.is_open:
        type = context.types[inst[1]]
        bits, width = join_words(inst[3:]), type.element.width
        parts = [
            constants.from_bits(type.element, bits >> at * width) for at in constants.members(type)
        ]
        context.values[inst[2]] = constants.Aggregate(type, parts)
    elif OP.by_name[decl.op].has_type:
        type, index = context.types[inst[1]], i32(context.encoder.index(decl))
        context.deferred[inst[2]] = lambda r: context.calls.call(r.b, calls.DECLARED, type, [index])
