"""A product of two extended numbers whose high half is taken is OpUMulExtended or its twin."""

from __future__ import annotations

from collections.abc import Mapping

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Binary
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Inst, Value
from spv2llvm.mapping.calls import Calls
from spv2llvm.writer.legalise.builder import is_kept
from spv2llvm.writer.legalise.type_rules import TypeRules

EXTENSIONS = {op.ZEXT: "UMulExtended", op.SEXT: "SMulExtended"}


def _factors(product: Inst, type_rules: TypeRules) -> list[Value] | None:
    """As they were before they were extended to twice their width."""
    left, right = product.operands
    narrow = left.operands[0].type
    width = narrow.scalar.width
    if 2 * width != product.type.scalar.width or width < 8 or not type_rules.is_legal(narrow):
        return None
    if right.known is not None:
        above_least = right.known
        if left.opcode is op.SEXT:
            above_least = constants.signed(right) + (1 << (width - 1))
        fits = 0 <= above_least < (1 << width)
        return [left.operands[0], constants.number(narrow, right.known)] if fits else None
    if right.opcode is left.opcode and right.operands[0].type is narrow:
        return [left.operands[0], right.operands[0]]
    return None


def _halves(product: Inst, narrow: Type, users: Mapping[Value, list[Inst]]) -> dict[Inst, int]:
    """Each truncation with the half that it takes, if these are all the uses and one is high."""
    shifts = [
        user
        for user in users.get(product, ())
        if user.opcode in (op.LSHR, op.ASHR) and user.operands[1].known == narrow.scalar.width
    ]
    halves = {user: 0 for user in users.get(product, ()) if user not in shifts}
    halves |= {user: 1 for shift in shifts for user in users.get(shift, ())}
    fits = shifts and all(user.opcode is op.TRUNC and user.type is narrow for user in halves)
    return halves if fits else {}


def find_wide(function: Function, calls: Calls, type_rules: TypeRules) -> None:
    products = {
        inst
        for inst in function.each()
        if type(inst) is Binary and inst.opcode is op.MUL and inst.operands[0].opcode in EXTENSIONS
    }
    if not products:
        return
    b, users = Builder(function.parent), ssa.users(function)
    changes: dict[Value, Value] = {}
    for block in function.blocks:
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            factors = _factors(inst, type_rules) if inst in products else None
            if factors and (halves := _halves(inst, narrow := factors[0].type, users)):
                name = EXTENSIONS[inst.operands[0].opcode]
                pair = calls.call(b, name, types.struct([narrow, narrow]), factors)
                changes |= {user: b.extract(pair, half) for user, half in halves.items()}
            b.out.append(inst)
    if changes:
        ssa.replace(function, changes)
        ssa.remove_dead(function, is_kept)
