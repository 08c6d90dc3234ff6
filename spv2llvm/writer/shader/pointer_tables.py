"""Splits a shader's local array or struct of pointers into one variable for each element.

A shader cannot keep a pointer in memory, and only a variable that is used whole can become a value.
So an access with an index that is not constant becomes a choice among the elements.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Alloca, ExtractValue, Gep, callee_name
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Inst, Phi, Value
from spv2llvm.writer.offsets import Offset, total

Elements = dict[int, Alloca]  # by offset


class TableSplitter:
    """Replaces the accesses to one function's tables by accesses to their elements."""

    def __init__(
        self, function: Function, layout: DataLayout, tables: Mapping[Value, Type]
    ) -> None:
        self.function, self.layout = function, layout
        self.b = FoldingBuilder(function.parent, function.blocks[0])
        self.elements: dict[Value, Elements] = {
            table: {at: self.b.alloca(leaf) for at, leaf in layout.leaves(type)}
            for table, type in tables.items()
        }

    def _place(self, address: Value) -> tuple[Elements, Offset] | None:
        offset = Offset()
        while isinstance(address, (Gep, Expression)):
            if isinstance(address, Expression):
                address = address.inst
            else:
                offset = offset.plus(*self.layout.steps(address.source, address.operands[1:]))
                address = address.operands[0]
        return (self.elements[address], offset) if address in self.elements else None

    def _choices(
        self, elements: Elements, offset: Offset, type: Type
    ) -> list[tuple[Value, Alloca]]:
        """Each variable that a scalar's access may mean, with the condition under which it does."""
        place = total(self.b, offset).value
        found = [
            (self.b.compare("eq", place, at), element)
            for at, element in elements.items()
            if element.allocated is type
        ]
        found = [(condition, element) for condition, element in found if condition.known != 0]
        if not found:
            raise UnsupportedError(f"a variable that holds pointers is used as {type}")
        return found

    def _load(self, elements: Elements, offset: Offset, type: Type) -> Value:
        b = self.b
        if type.is_aggregate or type.lanes:
            parts = [
                self._load(elements, offset.moved(self.layout.offset(type, at)), type.member(at))
                for at in constants.members(type)
            ]
            return b.compose(type, parts)
        (_, first), *others = self._choices(elements, offset, type)
        value: Value = b.load(type, first)
        for condition, element in others:
            value = b.select(condition, b.load(type, element), value)
        return value

    def _store(self, elements: Elements, offset: Offset, value: Value) -> None:
        b, type = self.b, value.type
        if type.is_aggregate or type.lanes:
            for at, part in enumerate(b.parts(value)):
                self._store(elements, offset.moved(self.layout.offset(type, at)), part)
            return
        for condition, element in self._choices(elements, offset, type):
            b.store(b.select(condition, value, b.load(type, element)), element)

    def run(self) -> None:
        b = self.b
        changes: dict[Value, Value] = {}
        for block in reverse_postorder(self.function.blocks[0]):
            original, block.instructions = block.instructions, []
            b.move(block)
            for inst in original:
                inst.operands = [changes.get(each, each) for each in inst.operands]
                place = (
                    self._place(inst.operands[-1]) if inst.opcode in (op.LOAD, op.STORE) else None
                )
                if place and inst.opcode is op.LOAD:
                    changes[inst] = self._load(*place, inst.type)
                elif place:
                    self._store(*place, inst.operands[0])
                elif isinstance(inst, ExtractValue):
                    changes[inst] = reduce(b.extract, inst.indices, inst.operands[0])
                else:
                    b.out.append(inst)
        ssa.replace(self.function, changes)
        ssa.remove_dead(self.function, self._is_kept)
        if any(self._place(each) for inst in self.function.each() for each in inst.operands):
            raise UnsupportedError("a variable that holds pointers can only be loaded and stored")

    def _is_kept(self, inst: Inst) -> bool:
        if callee_name(inst).startswith("llvm.lifetime"):
            return False
        return inst.opcode not in op.PURE and not isinstance(inst, (Phi, Alloca))


def split(function: Function, layout: DataLayout, tables: Mapping[Value, Type]) -> None:
    """`tables` are variables, local or global, each with the type that it holds."""
    if tables:
        TableSplitter(function, layout, tables).run()
