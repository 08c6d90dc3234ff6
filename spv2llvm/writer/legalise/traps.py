"""Writes `llvm.trap` without SPV_KHR_abort, which few drivers have.

A trap becomes a call of an empty function with a reserved name, and then a return. On a driver that
ends the invocation, and the reader turns the call back into `llvm.trap`. `OpUnreachable` would not
do: it lets a driver delete the test that guards the trap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.intrinsics import TRAP_MARKER, TRAPS
from spv2llvm.ir.transforms.inline import inline_calls
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Function, Inst, Module


def _marker(module: Module) -> Function:
    """The reader's output already has one."""
    marker = module.declare(TRAP_MARKER, types.function(VOID, []))
    if not marker.is_defined:
        marker.linkage = "internal"
        Builder(module, marker.append_basic_block()).ret()
    return marker


def _with_callers(module: Module, functions: list[Function]) -> set[Function]:
    """These functions, and all that can reach them through calls."""
    callers: dict[Function, list[Function]] = {}
    for function in module.functions:
        for inst in function.each():
            if isinstance(inst, Call):
                callers.setdefault(inst.callee, []).append(function)
    found, pending = set(functions), list(functions)
    while pending:
        new = set(callers.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def _following(insts: list[Inst]) -> Inst:
    return next(inst for inst in insts if inst.opcode is not op.DEBUG_RECORD)


def _return_at_traps(function: Function, traps: list[Function], trapping: set[Function]) -> None:
    """Also returns after a call that was not expected to come back, and now does."""
    result = function.ftype.return_type
    for block in function.blocks:
        insts = block.instructions
        for at, inst in enumerate(insts):
            if not isinstance(inst, Call) or inst.callee not in trapping:
                continue
            if inst.callee in traps:
                inst.callee, inst.operands = _marker(function.parent), []
            elif _following(insts[at + 1 :]).opcode is not op.UNREACHABLE:
                continue
            for phi in (phi for successor in block.successors for phi in successor.phis):
                phi.set_incoming(each for each in phi.incoming if each[1] is not block)
            del insts[at + 1 :]
            Builder(function.parent, block).ret(None if result is VOID else constants.zero(result))
            break


def lower(module: Module, roots: Sequence[Function], read_body: Callable[[Function], None]) -> None:
    """Functions that can trap are inlined into the roots, so that a return leaves them all."""
    named = [module.globals.get(f"llvm.{name}") for name in TRAPS]
    traps = [each for each in named if isinstance(each, Function)]
    if not traps:
        return
    for function in module.functions:
        read_body(function)
    trapping = _with_callers(module, traps)
    for root in filter(trapping.__contains__, roots):
        with suppress(UnsupportedError):  # where calls are recursive, only the function returns
            inline_calls(root, trapping.__contains__, notes_calls=True)
    for function in filter(trapping.__contains__, module.functions):
        _return_at_traps(function, traps, trapping)
