"""Between floats of 8 bits or fewer, and the `i8` in whose low bits LLVM holds each."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.types import I8, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.types import SMALL_FLOATS, small_float
from spv2llvm.writer.emit.code import Code

# By a float's width: how many of them make whole bytes, and the type of those.
PACKED = {4: (2, I8), 6: (4, types.vector(I8, 3))}


def declaration(encoding: str, type: Type) -> Decl:
    """For a scalar or a vector of `i8`."""
    if encoding not in SMALL_FLOATS:
        raise UnsupportedError(f"{encoding} is not an encoding of small floats")
    if type.scalar is not I8:
        raise UnsupportedError(f"a float of the encoding {encoding} is an i8, not {type}")
    scalar = Decl("TypeFloat", *SMALL_FLOATS[encoding])
    return Decl("TypeVector", scalar, type.lanes) if type.lanes else scalar


def _is_part_of_byte(decl: Decl) -> bool:
    return bool(small_float(decl)) and decl.scalar.operands[0] < 8


def as_declared(c: Code, value: Value, decl: Decl) -> int:
    """`Code.as_declared`, also for floats that no bitcast of an `i8` gives."""
    if not _is_part_of_byte(decl):
        return c.as_declared(value, decl)
    return c.op("BitcastExtractEXT", c.out.declare(decl), c.ids[value], c.ids[constants.i32(0)])


def from_declared(c: Code, id: int, decl: Decl, type: Type) -> int:
    """The reverse. Such a float is repeated until it fills whole bytes, and the first is masked."""
    if not _is_part_of_byte(decl):
        return c.from_declared(id, decl, type)
    out, width = c.out, decl.scalar.operands[0]
    (count, packed), scalar, byte = PACKED[width], out.declare(decl.scalar), out.type(I8)
    repeated, found = out.declare(Decl("TypeVector", decl.scalar, count)), []
    for lane in [c.op("CompositeExtract", scalar, id, at) for at in range(type.lanes)] or [id]:
        whole = c.op("CompositeConstruct", repeated, *[lane] * count)
        bits = c.op("Bitcast", out.type(packed), whole)
        first = c.op("CompositeExtract", byte, bits, 0) if packed.lanes else bits
        found.append(c.op("BitwiseAnd", byte, first, c.ids[constants.number(I8, (1 << width) - 1)]))
    return c.op("CompositeConstruct", out.type(type), *found) if type.lanes else found[0]
