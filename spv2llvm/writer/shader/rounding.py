"""Spells out a shader's directed rounding where SPIR-V does not allow its decoration.

FPRoundingMode may only decorate an OpFConvert that is stored straight into 16-bit storage. The
optimiser may put a phi or a select between the two. The number is then rounded in its own type,
after which the conversion is exact.
"""

from __future__ import annotations

import math

from spv2llvm.ir import op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Inst, Value
from spv2llvm.mapping.calls import builtin
from spv2llvm.mapping.storage import storage_class
from spv2llvm.writer.legalise.builder import LegalBuilder

TO_WHOLE = {"rte": "roundeven", "rtz": "trunc", "rtp": "ceil", "rtn": "floor"}
# The bits of precision, and the greatest exponent.
FORMATS = {types.HALF: (11, 15), types.BFLOAT: (8, 127), types.FLOAT: (24, 127)}
STORAGE = ("StorageBuffer", "Uniform", "PhysicalStorageBuffer", "Output")


def _direction(inst: Inst) -> str:
    found = builtin(inst)
    return (
        found.rounding if found and found.name == "FConvert" and inst.type.scalar in FORMATS else ""
    )


def _may_be_decorated(inst: Inst, users: list[Inst]) -> bool:
    return (
        inst.type.scalar.width == 16
        and _direction(inst) in ("rte", "rtz")
        and all(
            user.opcode is op.STORE and storage_class(user.operands[1].type.addrspace) in STORAGE
            for user in users
        )
    )


def _rounded(b: LegalBuilder, x: Expr, target: Type, direction: str) -> Value:
    precision, greatest = FORMATS[target]
    pair = b.intrinsic("frexp", [x.value], types.struct([x.type, x.type.like(types.I32)]))
    last_place = Expr(b, b.extract(pair, 1)).max(2 - greatest) - precision
    near = x.call("ldexp", -last_place).call(TO_WHOLE[direction]).call("ldexp", last_place)
    largest = math.ldexp(2 - 2 ** (1 - precision), greatest)
    above = largest if direction in ("rtz", "rtn") else math.inf
    below = -largest if direction in ("rtz", "rtp") else -math.inf
    near = (near > largest).select(x.lift(above), (near < -largest).select(x.lift(below), near))
    return b.resize((abs(x) < math.inf).select(near, x).value, target)


def spell_out(function: Function, b: LegalBuilder) -> None:
    conversions = {inst for inst in function.each() if type(inst) is Call and _direction(inst)}
    if not conversions:
        return
    users = ssa.users(function)
    changes: dict[Value, Value] = {}
    for block in function.blocks:
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            if inst in conversions and not _may_be_decorated(inst, users.get(inst, [])):
                x, target = Expr(b, inst.operands[0]), inst.type.scalar
                if x.is_float:
                    is_exact = x.width < target.width
                    x = x.to(types.FLOAT) if x.width == 16 else x
                    changes[inst] = (
                        x.to(target).value if is_exact else _rounded(b, x, target, _direction(inst))
                    )
            b.out.append(inst)
    ssa.replace(function, changes)
