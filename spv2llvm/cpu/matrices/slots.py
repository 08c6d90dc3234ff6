"""Decides where each matrix value is kept, so that few are ever copied.

This is register allocation, with slots for registers. Values that are never live together share a
slot, and those on the two sides of a copy are the first to be given the same one. A value that is
loaded from a variable, or only stored to one, may use the variable's own slot.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from spv2llvm.cpu.matrices.shapes import Shapes
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.instructions import (
    Alloca,
    Binary,
    Call,
    Cast,
    Compare,
    Gep,
    InsertValue,
    Load,
    Store,
    callee_name,
)
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Function, Inst, Phi, Value, Variable
from spv2llvm.mapping.calls import name_of

# Their result may have the type of an operand that is still read after some of it is written.
NOT_IN_PLACE = ("CooperativeMatrixMulAddNV",)


class Incoming(Value):
    """What a phi's predecessors write, and the phi then copies."""

    def __init__(self, phi: Phi) -> None:
        self.type = phi.type


class Step(NamedTuple):
    """What one instruction, or one copy for a phi, does with matrices."""

    defines: Value | None
    uses: list[Value]
    writes: Value | None = None  # a variable
    is_copy: bool = False  # of its only operand


def _is_address(value: Value) -> bool:
    """Whether it leads further into what its first operand points at."""
    return value.opcode in (op.GEP, op.ADDRSPACECAST) or name_of(value) == "AccessChain"


def _changes_one_part(value: Value) -> bool:
    return isinstance(value, InsertValue) or name_of(value) == "CompositeInsert"


def variable_type(variable: Value) -> Type | None:
    if isinstance(variable, Alloca):
        return variable.allocated
    return variable.value_type if isinstance(variable, Variable) else None


class Slots:
    """The answers for one function."""

    def __init__(self, function: Function, shapes: Shapes, in_variables: bool) -> None:
        """`in_variables` says whether a value may use the slot of a variable."""
        self._shapes, self._users = shapes, ssa.users(function)
        self._graph = Graph(function)
        self.incoming = {
            phi: Incoming(phi) for block in function.blocks for phi in block.phis if self._has(phi)
        }
        self._exposed = set(self._exposed_variables(function))
        self.stored_by: dict[Value, Store] = {}  # values that are made in their variable's slot
        self.order = {
            block: self._sink(block) if in_variables else block.instructions
            for block in self._graph.order
        }
        self._steps = {block: list(self._block_steps(block)) for block in self._graph.order}
        # Loads whose variable does not change while they are live.
        self.left_in_variable: set[Value] = {
            inst
            for inst in function.each()
            if in_variables and isinstance(inst, Load) and self._has(inst)
            if self.variable(inst.pointer) not in self._exposed
        }
        self._conflicts: dict[Value, set[Value]] = {}
        self._find_conflicts()
        self._leaders: dict[Value, Value] = {}
        self._share()

    def _has(self, value: Value) -> bool:
        """Whether it is computed, and is a matrix or has some among its members."""
        return not value.is_constant and bool(self._shapes.inside(value.type))

    def variable(self, pointer: Value) -> Value | None:
        """The variable that it points into, if that holds matrices."""
        while _is_address(pointer) or (pointer.is_constant and pointer.operands):
            pointer = pointer.operands[0]
        type = variable_type(pointer)
        return pointer if type and self._shapes.inside(type) else None

    def slot(self, value: Value) -> Value:
        """One value that stands for all those in the same slot."""
        while value in self._leaders:
            value = self._leaders[value]
        return value

    def _exposed_variables(self, function: Function) -> Iterator[Value]:
        """Those that may be written by more than the stores which name them."""
        for inst in function.each():
            if _is_address(inst) or isinstance(inst, Load):
                continue
            name = callee_name(inst)
            for operand in inst.operands[:1] if isinstance(inst, Store) else inst.operands:
                variable = operand.type.kind == "pointer" and self.variable(operand)
                if variable and name.startswith("llvm.mem"):
                    raise UnsupportedError(f"{name} cannot be run on cooperative matrices")
                if variable and not name.startswith("llvm.lifetime"):
                    yield variable

    def _touches_no_matrix(self, inst: Inst) -> bool:
        if isinstance(inst, Load):
            return not (self.variable(inst.pointer) or self._exposed)
        return isinstance(inst, (Binary, Cast, Compare, Gep))

    def _sink(self, block: Block) -> list[Inst]:
        """Moves each call whose result is only stored to that store, where the address is known."""
        order: list[Inst] = []
        waiting: Inst | None = None
        for inst in block.instructions:
            if waiting and self._touches_no_matrix(inst):
                order.append(inst)
                continue
            if waiting:
                order.append(waiting)
                if isinstance(inst, Store) and self._users.get(waiting) == [inst]:
                    self.stored_by[waiting] = inst
            gives_matrix = isinstance(inst, Call) and self._shapes.of(inst.type)
            stays = name_of(inst) in NOT_IN_PLACE or _changes_one_part(inst)
            waiting = inst if gives_matrix and not stays else None
            if not waiting:
                order.append(inst)
        return order

    def _block_steps(self, block: Block) -> Iterator[Step]:
        for inst in self.order[block]:
            uses = [each for each in inst.operands if self._has(each)]
            if isinstance(inst, Phi):
                if inst in self.incoming:
                    yield Step(inst, [self.incoming[inst]], is_copy=True)
            elif inst in self.stored_by:
                yield Step(None, uses, self.variable(self.stored_by[inst].pointer))
            elif isinstance(inst, Store):
                if inst.value not in self.stored_by:
                    yield Step(None, uses, self.variable(inst.pointer))
            elif uses or self._has(inst):
                yield Step(inst if self._has(inst) else None, uses)
        for successor in dict.fromkeys(block.successors):
            for phi in [each for each in successor.phis if each in self.incoming]:
                source = [each for each in [phi.value_from(block)] if self._has(each)]
                yield Step(self.incoming[phi], source, is_copy=True)

    def _live_out(self) -> dict[Block, set[Value]]:
        live_in: dict[Block, set[Value]] = {block: set() for block in self._steps}
        live_out, changed = dict(live_in), True
        while changed:
            changed = False
            for block in reversed(self._graph.order):
                live_out[block] = set().union(*(live_in[each] for each in block.successors))
                live = set(live_out[block])
                for step in reversed(self._steps[block]):
                    live = (live - {step.defines}) | set(step.uses)
                changed |= live != live_in[block]
                live_in[block] = live
        return live_out

    def _find_conflicts(self) -> None:
        conflicts = self._conflicts
        for block, live in self._live_out().items():
            for step in reversed(self._steps[block]):
                if step.writes:
                    self.left_in_variable -= {
                        each
                        for each in live & self.left_in_variable
                        if self.variable(each.operands[0]) is step.writes
                    }
                if made := step.defines:
                    live = live - {made}
                    others = live - set(step.uses) if step.is_copy else live
                    if name_of(made) in NOT_IN_PLACE:
                        others = others | set(step.uses)
                    conflicts.setdefault(made, set()).update(others)
                    for other in others:
                        conflicts.setdefault(other, set()).add(made)
                live = live | set(step.uses)

    def _merge(self, first: Value, second: Value) -> bool:
        """Puts two values in one slot, if they can share one."""
        first, second = self.slot(first), self.slot(second)
        if first is second:
            return True
        if first.type is not second.type or not self.left_in_variable.isdisjoint((first, second)):
            return False
        if any(self.slot(each) is second for each in self._conflicts[first]):
            return False
        self._leaders[second] = first
        self._conflicts[first] |= self._conflicts[second]
        return True

    def _share(self) -> None:
        """Later copies come first, as those at the end of a loop's body are run most often."""
        steps = [step for block in self._graph.order for step in self._steps[block]]
        for made, uses, _, is_copy in reversed(steps):
            if made and (is_copy or _changes_one_part(made)):
                for each in uses:
                    self._merge(each, made)
        slots: list[Value] = []
        for made in dict.fromkeys(self.slot(step.defines) for step in steps if step.defines):
            is_own = made not in self.left_in_variable
            if is_own and not any(self._merge(each, made) for each in slots):
                slots.append(made)
