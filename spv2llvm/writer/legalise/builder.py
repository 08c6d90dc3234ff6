"""A builder that takes any LLVM operation, and emits only what SPIR-V has.

A value whose type SPIR-V lacks is a `Pieces`, which no instruction ever sees. So an expansion can
be written on the original types, and is legalised as it is built.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Final

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import Aggregate, Float, Undefined, Zero
from spv2llvm.ir.expr import Expr, repacked
from spv2llvm.ir.floats import from_wide_integer, to_wide_integer
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import (
    Compare,
    ExtractValue,
    Gep,
    InsertValue,
    MemberAccess,
    Select,
    Shuffle,
)
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.types import BFLOAT, FLOAT, I1, I8, I16, I32, I64, Type
from spv2llvm.ir.values import Function, Inst, Value
from spv2llvm.mapping.calls import Calls
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.instructions import CHAIN, FLOAT_CASTS
from spv2llvm.writer.legalise import wide
from spv2llvm.writer.legalise.type_rules import TypeRules

ORDER_TESTS: Final = {"true", "false", "ord", "uno"}  # the float comparisons that a shader lacks


DROPPED_IF_UNUSED: Final = op.PURE | {op.PHI, CHAIN}


def lacks_bfloat(name: str, used: Sequence[Type]) -> bool:
    """Whether this instruction is given a bfloat, and takes only the other floats."""
    return name.startswith(("ocl_", "glsl_", "Is", "SignBit")) and any(
        each.scalar is BFLOAT for each in used
    )


def is_kept(inst: Inst) -> bool:
    """Whether it stays even if its result is unused. Loads and calls always do."""
    return inst.opcode not in DROPPED_IF_UNUSED


class Pieces(Value):
    """The lanes, the members or the limbs of a value."""

    def __init__(self, type: Type, parts: Sequence[Value]) -> None:
        self.type, self.parts = type, list(parts)


class MutableValue:
    """A value that changes along the control flow that an expansion builds."""

    def __init__(self, b: LegalBuilder, value: Value) -> None:
        self.b, self.type = b, value.type
        self.allocas = [b.allocas.new(leaf) for leaf in b.type_rules.leaves(value.type)]
        self.set(value)

    def set(self, value: Value) -> None:
        for alloca, leaf in zip(self.allocas, self.b.leaves(value)):
            self.b.store(leaf, alloca)

    def get(self) -> Value:
        return self.b.assemble(
            self.type, iter([self.b.load(alloca.allocated, alloca) for alloca in self.allocas])
        )


class LegalBuilder(FoldingBuilder):
    """Folds and legalises each instruction as it is built. `expand` does so for intrinsics."""

    def __init__(
        self,
        function: Function,
        type_rules: TypeRules,
        calls: Calls,
        needs: Requirements,
        expand: Callable[..., Value],
    ) -> None:
        super().__init__(function.parent)
        self.type_rules, self.calls, self.needs, self.expand = type_rules, calls, needs, expand
        self.flavour, self.layout, self.allocas = (
            type_rules.flavour,
            type_rules.layout,
            Allocas(function),
        )

    def variable(self, value: Value) -> MutableValue:
        return MutableValue(self, value)

    def pieces(self, value: Value) -> list[Value]:
        """Of a value whose type is not legal, or else the value's own lanes or members."""
        if isinstance(value, Pieces):
            return value.parts
        if value.type.kind != "int":
            return constants.parts(value) if constants.is_literal(value) else super().parts(value)
        limbs = self.type_rules.parts(value.type)
        return [
            constants.from_bits(limb, (value.known or 0) >> (64 * at))
            for at, limb in enumerate(limbs)
        ]

    def leaves(self, value: Value) -> list[Value]:
        """The legal values that it consists of."""
        if self.type_rules.is_legal(value.type):
            return [value]
        return [leaf for part in self.pieces(value) for leaf in self.leaves(part)]

    def assemble(self, type: Type, leaves: Iterator[Value]) -> Value:
        """The reverse of `leaves`."""
        if self.type_rules.is_legal(type):
            return next(leaves)
        return Pieces(type, [self.assemble(part, leaves) for part in self.type_rules.parts(type)])

    def pack(self, value: Value) -> Value:
        """As one legal value, to be passed to or returned from a function."""
        leaves = self.leaves(value)
        return (
            leaves[0]
            if len(leaves) == 1
            else self.compose(self.type_rules.packed(value.type), leaves)
        )

    def unpack(self, value: Value, type: Type) -> Value:
        if type.kind == value.type.kind == "int":  # another module may leave the spare bits set
            return self.resize(value, type)
        return self.assemble(
            type, iter([value] if len(self.type_rules.leaves(type)) == 1 else self.parts(value))
        )

    def compose(self, type: Type, parts: Sequence[Value]) -> Value:
        if type.size == len(parts) and not self.type_rules.is_legal(type):
            return Pieces(type, parts)
        return super().compose(type, parts)

    def splat(self, value: Value, lanes: int) -> Value:
        return self.compose(types.vector(value.type, lanes), [value] * lanes) if lanes else value

    def intrinsic(
        self, name: str, arguments: Sequence[Value], type: Type | None = None, *overloads: Type
    ) -> Value:
        return self.expand(self, name, type or arguments[0].type, list(arguments))

    def op(self, name: str, type: Type, arguments: Sequence[Value]) -> Value:
        """The `__spirv_` call for a SPIR-V instruction."""
        if lacks_bfloat(name, [type, *(each.type for each in arguments)]):
            return self._on_bfloats(name, type, arguments)
        return self.calls.call(self, name, type, arguments)

    def _on_bfloats(self, name: str, type: Type, arguments: Sequence[Value]) -> Value:
        """A float holds every bfloat, and has the same range."""
        if name == "ocl_nan":
            return ((Expr(self, arguments[0]).to(I16, False) & 0x3F) | 0x7FC0).view(BFLOAT).value
        if name in ("ocl_nextafter", "ocl_select") or any(
            each.type.kind == "pointer" for each in arguments
        ):
            raise UnsupportedError(f"{name} on bfloat has no SPIR-V form")
        wider = [self.resize(v, FLOAT) if v.type.scalar is BFLOAT else v for v in arguments]
        if type.scalar is not BFLOAT:
            return self.op(name, type, wider)
        return self.resize(self.op(name, type.like(FLOAT), wider), BFLOAT)

    def lanewise(
        self, type: Type, operands: Sequence[Value], action: Callable[..., Value]
    ) -> Value:
        columns = [
            self.pieces(v) if v.type.lanes or v.type.is_aggregate else [v] * type.size
            for v in operands
        ]
        return self.compose(type, [action(*row) for row in zip(*columns)])

    def pure(self, inst: Inst) -> Value:
        legal, type, operands = self.type_rules.is_legal, inst.type, inst.operands
        opcode, first = inst.opcode, operands[0]
        if isinstance(inst, Gep):
            return self._address(inst)
        if opcode is op.FREEZE:
            return self._frozen(first)
        if opcode is op.SELECT:
            return self._select(type, *operands)
        if not (legal(type) and all(legal(operand.type) for operand in operands)):
            return self._in_pieces(inst)
        if I1 in (first.type.scalar, type.scalar) and (found := self._on_bools(inst)):
            return found
        if isinstance(inst, Compare) and inst.predicate in ORDER_TESTS:
            return self._ordered(type, operands, inst.predicate)
        if opcode in (op.EXTRACTELEMENT, op.INSERTELEMENT) and operands[-1].type is I1:
            operands[-1] = self.resize(operands[-1], I32)
        return super().pure(inst)

    def _by_lane(self, inst: Inst) -> Value:
        element = inst.type.element
        return self.lanewise(
            inst.type, inst.operands, lambda *row: self.pure(inst.like(element, [*row], inst.flags))
        )

    def _ordered(self, type: Type, operands: list[Value], predicate: str) -> Value:
        if predicate in ("true", "false"):
            return constants.number(type, predicate == "true")
        unknown = [
            each
            for each in dict.fromkeys(operands)
            if not isinstance(each, Zero) and (not isinstance(each, Float) or each.bits)
        ]
        either: Value = constants.zero(type)
        for each in unknown:
            either = self.or_(either, self.op("IsNan", type, [each]))
        return either if predicate == "uno" else self.not_(either)

    def _frozen(self, value: Value) -> Value:
        """Only an undefined constant can differ between its uses, so it becomes zero."""
        if isinstance(value, Undefined):
            return constants.zero(value.type)
        if isinstance(value, (Aggregate, Pieces)):
            parts = [self._frozen(part) for part in self.pieces(value)]
            return (
                Pieces(value.type, parts)
                if isinstance(value, Pieces)
                else constants.Aggregate(value.type, parts)
            )
        return value

    def _select(self, type: Type, condition: Value, yes: Value, no: Value) -> Value:
        if type.is_aggregate or not self.type_rules.is_legal(type):
            conditions = (
                self.pieces(condition)
                if condition.type.lanes
                else [condition] * len(self.pieces(yes))
            )
            parts = list(map(self.select, conditions, self.pieces(yes), self.pieces(no)))
            return Pieces(type, parts) if type.kind == "int" else self.compose(type, parts)
        if type.kind == "target" and not (
            self.flavour.can_select_images
            and "Cooperative" not in type.name
            and "Declared" not in type.name
        ):
            chosen = self.variable(no)
            with self.when(condition):
                chosen.set(yes)
            return chosen.get()
        test = condition if condition.type.lanes else self.splat(condition, type.lanes)
        return super().pure(Select(test, yes, no))

    def _on_bools(self, inst: Inst) -> Value | None:
        opcode, type, operands = inst.opcode, inst.type, inst.operands
        x, y = Expr(self, operands[0]), Expr(self, operands[-1])
        if opcode in op.BINARY and opcode not in op.BITWISE:
            return wide.on_bools(opcode, x, y).value
        if isinstance(inst, Compare) and x.width == 1 and inst.predicate not in ("eq", "ne"):
            return wide.compare_bools(inst.predicate, x, y).value
        if opcode in (op.ZEXT, op.SEXT, op.UITOFP, op.SITOFP):
            return self.select(x.value, constants.number(type, -1 if opcode in op.SIGNED else 1), 0)
        if opcode in (op.TRUNC, op.FPTOUI, op.FPTOSI, op.PTRTOINT):
            number = x.value if opcode is op.TRUNC else self.cast(opcode, x.value, type.like(I32))
            return (Expr(self, number) & 1).ne(0).value
        if opcode is op.INTTOPTR:
            return self.cast(opcode, self.resize(x.value, I32), type)
        return self._bitcast(x.value, type) if opcode is op.BITCAST else None

    def _bitcast(self, value: Value, type: Type) -> Value:
        lanes = self.pieces(value) if value.type.lanes else [value]
        return self.compose(type, repacked([Expr(self, each) for each in lanes], type))

    def _in_pieces(self, inst: Inst) -> Value:
        opcode, type, operands = inst.opcode, inst.type, inst.operands
        first = operands[0]
        if isinstance(inst, MemberAccess):
            parts, member, rest = list(self.pieces(first)), inst.indices[0], inst.indices[1:]
            if isinstance(inst, ExtractValue):
                return reduce(self.extract, rest, parts[member])
            new = operands[1]
            parts[member] = self.pure(InsertValue(parts[member], new, rest)) if rest else new
            return self.compose(type, parts)
        if opcode in (op.EXTRACTELEMENT, op.INSERTELEMENT):
            lanes, index = self.pieces(first), Expr(self, self.resize(operands[-1], I32))
            if opcode is op.INSERTELEMENT:
                return self.compose(
                    type,
                    [
                        self.select(index.eq(at).value, operands[1], lane)
                        for at, lane in enumerate(lanes)
                    ],
                )
            return reduce(
                lambda found, at: self.select(index.eq(at).value, lanes[at], found),
                range(1, len(lanes)),
                lanes[0],
            )
        if isinstance(inst, Shuffle):
            lanes = [*self.pieces(first), *self.pieces(operands[1]), constants.Undef(type.element)]
            return self.compose(type, [lanes[at] for at in inst.mask])
        if opcode is op.BITCAST and type.scalar.kind != "pointer":
            return self._bitcast(first, type)
        if type.lanes:
            return self._by_lane(inst)
        if opcode in op.CASTS:
            return self._convert(opcode, first, type)
        width, (x, y) = first.type.width, map(self._limbs, operands)
        if isinstance(inst, Compare):
            return wide.compare(inst.predicate, x, y, width).value
        if len(x) > 1 and opcode in op.DIVISIONS:
            return self._divided(opcode, *(Expr(self, each) for each in operands)).value
        return Pieces(type, [limb.value for limb in wide.binary(opcode, x, y, width)])

    def _divided(self, opcode: Opcode, x: Expr, y: Expr) -> Expr:
        """Long division: each iteration of a loop finds one bit of the quotient."""
        if opcode in op.SIGNED:
            result = self._divided(op.UDIV if opcode is op.SDIV else op.UREM, abs(x), abs(y))
            return ((x ^ y if opcode is op.SDIV else x) < 0).select(-result, result)
        quotient, rest = (self.variable(each.value) for each in (x, x.lift(0)))
        with self.count(constants.i32(0), x.width):
            bits, held = Expr(self, quotient.get()), Expr(self, rest.get())
            doubled = (held << 1) | bits.lshr(x.width - 1)
            fits = (held < 0) | ~doubled.below(y)
            rest.set(fits.select(doubled - y, doubled).value)
            quotient.set(((bits << 1) | fits.to(x.type)).value)
        return Expr(self, (quotient if opcode is op.UDIV else rest).get())

    def _limbs(self, value: Value) -> list[Expr]:
        return [Expr(self, each) for each in self.leaves(value)]

    def _convert(self, opcode: Opcode, value: Value, type: Type) -> Value:
        x, signed = Expr(self, value), opcode in op.SIGNED
        if opcode in (op.TRUNC, op.ZEXT, op.SEXT):
            if value.type is I1:
                return self.select(value, constants.number(type, -1 if signed else 1), 0)
            if type is I1:
                return self._limbs(value)[0].to(I1).value
            limbs = wide.cut(
                wide.resized(self._limbs(value), x.width, self.type_rules.leaves(type), signed),
                type.width,
            )
            return self.assemble(type, (limb.value for limb in limbs))
        width = type.width if type.kind == "int" else x.width
        if width > 64 and opcode in FLOAT_CASTS:
            made = to_wide_integer(x, type) if x.is_float else from_wide_integer(x, type, signed)
            return made.value
        word = I64 if width > 32 else I32
        if type.kind == "int":
            return self.resize(self.cast(opcode, value, word), type)
        return self.cast(opcode, self.resize(value, word, signed), type)

    # Memory

    def _address(self, inst: Gep) -> Value:
        type, operands, source, flags = inst.type, inst.operands, inst.source, inst.flags
        if type.lanes:
            return self._by_lane(inst)
        word = types.integer(self.layout.bits(type))
        base, *indices = operands
        indices = [
            v
            if self.type_rules.is_legal(v.type) and v.type is not I1
            else self.resize(v, word, True)
            for v in indices
        ]
        is_storable = self.type_rules.is_storable(source)
        if not self.flavour.has_addresses or (is_storable and self.layout.size(source)):
            return super().pure(Gep(source, base, indices, flags))
        start, terms = self.layout.steps(source, indices)
        distance = sum(
            (Expr(self, v).to(word) * stride for v, stride in terms),
            Expr(self, constants.number(word, start)),
        )
        return super().pure(Gep(I8, base, [distance.value], flags))

    def offset(self, address: Value, distance: Value | int | float) -> Value:
        word = types.integer(self.layout.bits(address.type))
        return self.gep(
            I8,
            address,
            [distance if isinstance(distance, Value) else constants.number(word, distance)],
        )
