"""The conversions that LLVM calls a library for, on CPUs that lack the instruction."""

from __future__ import annotations

from spv2llvm.jit.library.floats import bias, fraction_bits
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.fold import Folder
from spv2llvm.llvm.types import BFLOAT, DOUBLE, FLOAT, HALF, Type
from spv2llvm.llvm.values import Function, Module

CONVERSIONS = {
    "__extendhfsf2": (HALF, FLOAT),
    "__extendhfdf2": (HALF, DOUBLE),
    "__truncsfhf2": (FLOAT, HALF),
    "__truncdfhf2": (DOUBLE, HALF),
    "__truncsfbf2": (FLOAT, BFLOAT),
    "__truncdfbf2": (DOUBLE, BFLOAT),
}


def _widened(x: Expr, target: Type) -> Expr:
    """Moved into place, the bits are the number times a power of two, also for a subnormal."""
    bits, model = x.bits.to(types.integer(target.width), False), Expr(x.b, constants.zero(target))
    shift = fraction_bits(model) - fraction_bits(x)
    size = (bits & 0x7FFF) << shift
    scaled = (size.view(target) * 2.0 ** (bias(model) - bias(x))).bits
    special = size | model.lift(float("inf")).bits
    return (
        (bits & 0x7C00).eq(0x7C00).select(special, scaled) | bits.lshr(15) << target.width - 1
    ).view(target)


def _narrowed(x: Expr, target: Type) -> Expr:
    """Adding a large number makes the CPU round at the target's last place."""
    x, model = x.to(DOUBLE), Expr(x.b, constants.zero(target))
    digits, least = fraction_bits(model), 2.0 ** (1 - bias(model))
    size = abs(x).min(2.0 ** (bias(model) + 1))
    unit = (size.max(least).bits & -1 << 52).view(DOUBLE) * 2.0 ** (52 - digits)
    steps = (size + unit).bits - unit.bits
    bits = steps + (unit.bits.lshr(52) - (1023 + 52 - digits - bias(model) + 1) << digits)
    bits = x.is_nan.select(0x7FFF, bits) | x.bits.lshr(63) << 15
    return bits.to(types.I16).view(target)


def module(triple: str, data_layout: str) -> Module:
    made = Module(triple, data_layout)
    for name, (source, target) in CONVERSIONS.items():
        function = Function(made, types.function(target, [source]), name)
        b = Folder(made, function.append_basic_block())
        b.ret((_widened if source is HALF else _narrowed)(Expr(b, function.args[0]), target).value)
    return made
