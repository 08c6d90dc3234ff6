"""What LLVM calls a library for where the CPU has no instruction: small floats, and i128.

There is also `roundeven`, which the C libraries of Windows and macOS lack.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.text.printer import module_text
from spv2llvm.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, Type
from spv2llvm.ir.values import Function, Module
from spv2llvm.library.maths.floats import bias, fraction_bits

I128 = types.integer(128)
WRITTEN_OUT = types.integer(256)  # for which LLVM makes code of its own, and calls nothing
MODES = {HALF: "hf", BFLOAT: "bf", FLOAT: "sf", DOUBLE: "df"}


class Routine(NamedTuple):
    result: Type
    parameters: list[Type]
    body: Callable[..., Expr]  # of the arguments and the result's type


def _widened(x: Expr, target: Type) -> Expr:
    """Moved into place, the bits are the number times a power of two, also for a subnormal."""
    bits, model = x.bits.to(types.integer(target.width), False), Expr(x.b, constants.zero(target))
    shift = fraction_bits(model) - fraction_bits(x)
    size = (bits & 0x7FFF) << shift
    scaled = (size.view(target) * 2.0 ** (bias(model) - bias(x))).bits
    special = size | model.lift(float("inf")).bits
    unsigned = (bits & 0x7C00).eq(0x7C00).select(special, scaled)
    return (unsigned | bits.lshr(15) << target.width - 1).view(target)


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


def _divided(opcode: Opcode, x: Expr, y: Expr, target: Type) -> Expr:
    left, right = (each.to(WRITTEN_OUT, opcode in op.SIGNED).value for each in (x, y))
    return Expr(x.b, x.b.binary(opcode, left, right)).to(target)


def _round_to_even(x: Expr, target: Type) -> Expr:
    """Kernels run in the default rounding mode."""
    return x.call("rint")


def _routines() -> Iterator[tuple[str, Routine]]:
    for wide in (FLOAT, DOUBLE):
        yield "roundeven" + "f" * (wide is FLOAT), Routine(wide, [wide], _round_to_even)
        yield f"__extendhf{MODES[wide]}2", Routine(wide, [HALF], _widened)
        for narrow in (HALF, BFLOAT):
            yield f"__trunc{MODES[wide]}{MODES[narrow]}2", Routine(narrow, [wide], _narrowed)
    for name, opcode in {"div": op.SDIV, "udiv": op.UDIV, "mod": op.SREM, "umod": op.UREM}.items():
        yield f"__{name}ti3", Routine(I128, [I128, I128], partial(_divided, opcode))


ROUTINES = dict(_routines())
SYMBOL = re.compile("|".join(ROUTINES).encode())


def needed(code: bytes) -> set[str]:
    """The routines that an object file names."""
    return {name.decode() for name in SYMBOL.findall(code)}


def text(name: str, triple: str, layout: str) -> str:
    """A module that defines one routine.

    On Windows, LLVM passes such a routine an i128 by its address, and takes one back as a vector.
    """
    module, (result, parameters, body) = Module(triple, layout), ROUTINES[name]
    is_windows = "windows" in triple
    given = [types.PTR if is_windows and each is I128 else each for each in parameters]
    returned = types.vector(types.I64, 2) if is_windows and result is I128 else result
    function = Function(module, types.function(returned, given), name)
    b = FoldingBuilder(module, function.append_basic_block())
    arguments = [
        each if each.type is type else b.load(type, each, 8)
        for each, type in zip(function.args, parameters)
    ]
    b.ret(b.bitcast(body(*(Expr(b, each) for each in arguments), result).value, returned))
    return module_text(module)
