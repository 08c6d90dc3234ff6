"""Arithmetic on IR values, written with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Predicate
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value

Method = Callable[["Expr", "Expr | float"], "Expr"]


def _operator(integer: Opcode, real: Opcode = op.NONE, swapped: bool = False) -> Method:
    def method(self: Expr, other: Expr | float) -> Expr:
        left, right = (self.lift(other), self) if swapped else (self, self.lift(other))
        opcode = real if self.is_float else integer
        return Expr(self.b, self.b.binary(opcode, left.value, right.value))

    return method


def _comparison(integer: Predicate, real: Predicate) -> Method:
    def method(self: Expr, other: Expr | float) -> Expr:
        predicate = real if self.is_float else integer
        return Expr(self.b, self.b.compare(predicate, self.value, self.lift(other).value))

    return method


class Expr:
    """A value, with the builder that its operators emit to.

    Operators read integers as signed, and compare floats as ordered, except for `ne`.
    """

    __slots__ = ("b", "value")

    def __init__(self, builder: Builder, value: Value) -> None:
        self.b, self.value = builder, value

    __add__ = __radd__ = _operator(op.ADD, op.FADD)
    __mul__ = __rmul__ = _operator(op.MUL, op.FMUL)
    __sub__ = _operator(op.SUB, op.FSUB)
    __rsub__ = _operator(op.SUB, op.FSUB, swapped=True)
    __truediv__ = _operator(op.SDIV, op.FDIV)
    __rtruediv__ = _operator(op.SDIV, op.FDIV, swapped=True)
    __mod__, udiv, urem = _operator(op.SREM, op.FREM), _operator(op.UDIV), _operator(op.UREM)
    __and__, __or__, __xor__ = _operator(op.AND), _operator(op.OR), _operator(op.XOR)
    __lshift__, __rshift__, lshr = _operator(op.SHL), _operator(op.ASHR), _operator(op.LSHR)
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    eq, ne = _comparison("eq", "oeq"), _comparison("ne", "une")
    below, above = _comparison("ult", "olt"), _comparison("ugt", "ogt")  # integers as unsigned

    def __neg__(self) -> Expr:
        if self.is_float:
            return Expr(self.b, self.b.fneg(self.value))
        return 0 - self

    def __invert__(self) -> Expr:
        return self ^ -1

    def __abs__(self) -> Expr:
        if self.is_float:
            return self.call("fabs")
        return Expr(self.b, self.b.intrinsic("abs", [self.value, constants.FALSE]))

    @property
    def type(self) -> Type:
        return self.value.type

    @property
    def width(self) -> int:
        return self.value.type.scalar.width

    @property
    def is_float(self) -> bool:
        return self.value.type.scalar.kind == "float"

    @property
    def bits(self) -> Expr:
        return self.view(types.integer(self.width))

    @property
    def is_nan(self) -> Expr:
        return Expr(self.b, self.b.compare("uno", self.value, 0))

    def lift(self, other: Expr | float) -> Expr:
        """A Python number as a constant of this type."""
        if isinstance(other, Expr):
            return other
        return Expr(self.b, constants.number(self.type, other))

    def frozen(self) -> Expr:
        return Expr(self.b, self.b.freeze(self.value))

    def view(self, scalar: Type) -> Expr:
        return Expr(self.b, self.b.bitcast(self.value, self.type.like(scalar)))

    def to(self, scalar: Type, signed: bool = True) -> Expr:
        """The same number in another type. A bool is 0 or 1."""
        signed = signed and self.width > 1
        if {self.type.scalar, scalar} == {types.HALF, types.BFLOAT}:  # LLVM has no such cast
            return self.to(types.FLOAT).to(scalar)
        if self.type.scalar.kind == scalar.kind:
            return Expr(self.b, self.b.resize(self.value, scalar, signed))
        if self.is_float:
            opcode = op.FPTOSI if signed else op.FPTOUI
        else:
            opcode = op.SITOFP if signed else op.UITOFP
        return Expr(self.b, self.b.cast(opcode, self.value, self.type.like(scalar)))

    def select(self, yes: Expr | float, no: Expr | float) -> Expr:
        """One of the two must be an `Expr`."""
        model = yes if isinstance(yes, Expr) else no
        if not isinstance(model, Expr):
            raise TypeError("neither choice has a type")
        return Expr(self.b, self.b.select(self.value, model.lift(yes).value, model.lift(no).value))

    def call(self, intrinsic: str, *others: Expr | float) -> Expr:
        arguments = [self.value, *(self.lift(other).value for other in others)]
        return Expr(self.b, self.b.intrinsic(intrinsic, arguments))

    def min(self, other: Expr | float) -> Expr:
        """For floats, `other` if either is a NaN."""
        return (self < other).select(self, other) if self.is_float else self.call("smin", other)

    def max(self, other: Expr | float) -> Expr:
        return (self > other).select(self, other) if self.is_float else self.call("smax", other)

    def fma(self, factor: Expr | float, addend: Expr | float) -> Expr:
        """Fused where the machine can."""
        return self.call("fmuladd", factor, addend)

    def safe_divisor(self, dividend: Expr, signed: bool) -> Expr:
        """1 where the division would trap: by 0, or with a quotient that overflows."""
        traps = self.eq(0)
        if signed and (self.value.known is None or self.eq(-1).value.known):
            traps |= self.eq(-1) & dividend.eq(1 << (self.width - 1))
        return traps.select(1, self)

    def count_zeros(self, intrinsic: str) -> Expr:
        return Expr(self.b, self.b.intrinsic(intrinsic, [self.value, constants.FALSE]))

    def polynomial(self, coefficients: Sequence[float]) -> Expr:
        """The constant term first."""
        total = self.lift(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total.fma(self, coefficient)
        return total


def repacked(lanes: Sequence[Expr], type: Type) -> list[Value]:
    """A bitcast on scalars: the lanes of `type` that hold the same bits as these lanes."""
    parts, word = [lane.bits for lane in lanes], types.integer(type.scalar.width)
    width, found = parts[0].width, []
    for start in range(0, type.bits, word.width):
        total = Expr(lanes[0].b, constants.zero(word))
        for at in range(start // width, ((start + word.width - 1) // width) + 1):
            shift = (at * width) - start
            total |= parts[at].lshr(max(-shift, 0)).to(word, False) << max(shift, 0)
        found.append(total.view(type.scalar).value)
    return found
