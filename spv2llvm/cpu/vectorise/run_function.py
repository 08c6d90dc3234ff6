"""The fixed parts of `run`, the function that the vectoriser makes."""

from __future__ import annotations

from spv2llvm import system
from spv2llvm.cpu import abi
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir import constants, types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Alloca, Load, Store, callee_name
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.types import I8, I32, I64, PTR, Type
from spv2llvm.ir.values import Block, Function, Inst, Module, Phi, Value

ATTRIBUTES = (
    "nounwind", '"prefer-vector-width"="512"', '"min-legal-vector-width"="512"', '"no-builtins"',
    *system.STACK_PROBES,
)  # fmt: skip


class RunFunction:
    """Its arguments, its variables and its exits. `top` builds what is computed once a call."""

    def __init__(self, cpu: Machine, width: int) -> None:
        module = Module(cpu.triple, machine.data_layout(cpu))
        self.function = Function(module, types.function(I32, [PTR, PTR, I64, I64]), "run")
        self.launch, self.worker, self.first_unit, self.last_unit = self.function.args
        self.top = VectorBuilder(self.function.append_basic_block(), width)
        self.allocas = Allocas(self.function)
        self.countdown = self.allocas.new(I32)  # to the next poll
        self.unit, self.vector = self.allocas.new(I64), self.allocas.new(I32)  # for a fault
        self.stop_block = Block(self.function)
        self._fault_block = Block(self.function)
        self._fault_phis = [Phi(type) for type in (I32, types.integer(max(width, 64)), I64, I32)]
        self._fault_block.instructions += self._fault_phis
        self._mover_fault: Block | None = None
        self.shapes: dict[tuple[int, ...], Value] = {}  # the constants that lanes.ll is given
        self._spare = self.top.alloca(types.array(I8, 0), 64)
        self.scratch = self.top.load(PTR, self._worker_word(self.top, "scratch"), 8)

    def _worker_word(self, b: Builder, name: str) -> Value:
        return b.offset(self.worker, 8 * abi.WORKER_WORD[name])

    def launch_value(self, type: Type, byte: int) -> Value:
        return self.top.load(type, self.top.offset(self.launch, byte), 1)

    def header_word(self, type: Type, name: str) -> Value:
        return self.launch_value(type, 8 * abi.WORD[name])

    def spare(self, size: int) -> Value:
        """At least so many bytes of the stack. All who ask get the same ones."""
        self._spare.allocated = types.array(I8, max(size, self._spare.allocated.count))
        return self._spare

    def fault(
        self,
        b: Builder,
        site: Value,
        lanes: Expr,
        index: Value | None = None,
        region: Value | None = None,
    ) -> None:
        """Ends the builder's block. `lanes` has a bit for each lane that may be the one."""
        index = b.resize(index, I64, True) if index else i64(0)
        values = site, lanes.to(self._fault_phis[1].type, False).value, index, region or i32(0)
        for phi, value in zip(self._fault_phis, values):
            phi.add(value, b.block)
        b.jump(self._fault_block)

    @property
    def mover_fault(self) -> Block:
        """Where to go when a routine of lanes.ll has left a fault in the spare bytes."""
        if not self._mover_fault:
            self._mover_fault = self.function.append_basic_block()
            b, type = VectorBuilder(self._mover_fault, 1), self._fault_phis[1].type
            lane, *rest = b.parts(b.load(types.struct([I64, I32, I64, I32]), self.spare(32)))
            bit = b.expr(constants.number(type, 1)) << b.expr(lane).to(type)
            self.fault(b, rest[0], bit, *rest[1:])
        return self._mover_fault

    def finish(self, b: Builder) -> None:
        """Adds the exits, and puts the variables in registers."""
        function = self.function
        self.top.jump(function.blocks[1])
        function.blocks += [self._fault_block, self.stop_block]
        b.move(self._fault_block)
        site, lanes, index, region = self._fault_phis
        where = [b.load(variable.allocated, variable) for variable in (self.unit, self.vector)]
        high = Expr(b, lanes).lshr(64).value if lanes.type.width > 64 else i64(0)
        for name, value in zip(abi.FAULT, (site, *where, lanes, high, index, region)):
            b.store(b.resize(value, I64), self._worker_word(b, name), 8)
        b.jump(self.stop_block)
        b.move(self.stop_block)
        b.ret(i32(1))
        self._repair_dominance()
        self.allocas.promote()
        ssa.remove_dead(function, _has_effect)
        function.attributes = set(ATTRIBUTES)
        self.launch.attributes = ["noalias", "readonly"]

    def _repair_dominance(self) -> None:
        """A block that no lane needs is skipped, so its values may not dominate their uses."""
        graph = Graph(self.function)
        graph.prune()
        homes: dict[Value, Block] = {i: block for block in graph.order for i in block.instructions}
        variables: dict[Value, Alloca] = {}
        tops: dict[Value, Block] = {}  # the last block before both its definition and all its uses
        for block in graph.order:
            loads: dict[Value, Load] = {}
            for inst in block.instructions:
                for at, value in enumerate(inst.operands):
                    place = inst.sources[at] if isinstance(inst, Phi) else block
                    home = homes.get(value, place)
                    if home is place or graph.dominates(home, place):
                        continue
                    if value not in variables:
                        variables[value], tops[value] = self.allocas.new(value.type), home
                    while not graph.dominates(tops[value], place):
                        tops[value] = graph.idom[tops[value]]
                    load = Load(value.type, variables[value])
                    if isinstance(inst, Phi):
                        place.instructions.insert(-1, load)
                    else:
                        load = loads.setdefault(value, load)
                    inst.operands[at] = load
            start = len(block.phis)
            block.instructions[start:start] = loads.values()
        for value, variable in variables.items():
            self.allocas.store_at_end(homes[value], value, variable)
            self.allocas.store_at_end(tops[value], constants.Undef(value.type), variable)
            if loop := graph.loop_of.get(homes[value]):  # no iteration needs an earlier one's value
                forget = Store(constants.Undef(value.type), variable)
                loop.header.instructions.insert(len(loop.header.phis), forget)


def _has_effect(inst: Inst) -> bool:
    return ssa.has_effect(inst) and callee_name(inst) != "spv2llvm_lookup"
