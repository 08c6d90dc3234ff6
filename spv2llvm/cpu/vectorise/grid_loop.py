"""Builds `run`: the loops over units and over a group's vectors, around the widened kernel."""

from __future__ import annotations

import math

from spv2llvm import limits
from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import AXES, Region, Site
from spv2llvm.cpu.analysis.divergence import Divergence, analyse, dead_ends, split_inductions
from spv2llvm.cpu.forms.addressed import NextStage, Reload, Saved, Spill
from spv2llvm.cpu.forms.inputs import LaunchValue, Position, RegionStart, ScratchStart
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.passes import split_barriers
from spv2llvm.cpu.passes.lower_memory import Lowering
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.vectorise import polling, positions
from spv2llvm.cpu.vectorise.control_flow import Widener, repair_dominance
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.cpu.vectorise.positions import Coordinate
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import callee_name
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.types import I32, I64, PTR, Type
from spv2llvm.ir.values import Inst, Module, Return, Value

DIVERGED = (
    "went another way than the rest of its work-group, of which only a part reached a barrier"
)


class Driver:
    def __init__(self, lowering: Lowering, graph: Graph, width: int, row_lanes: int) -> None:
        self.lowering, self.flat = lowering, lowering.flat
        flat = self.flat
        module = Module(flat.machine.triple, machine.data_layout(flat.machine))
        self.x = Lanes(lowering, module, width, row_lanes)
        self.local = flat.variant.local if flat.settings.cooperates else None
        self.quads = flat.program.entry.stage == "Fragment" and flat.settings.uses_subgroups
        self.vectors = -(-math.prod(self.local) // width) if self.local else 1
        has_barrier = any(called(inst) == "jit.barrier" for inst in lowering.function.each())
        # In a stage, lanes that are on their way to a trap get there before any barrier fails.
        self.has_stages = has_barrier and (self.vectors > 1 or bool(dead_ends(graph)))
        if self.local:
            self.varying = positions.varying_in_group(self.local, width)
        else:
            self.varying = positions.varying_in_tile(width, row_lanes, self.quads)
        self.scratch = 0
        self.saved: dict[Saved, int] = {}

    def _reserve(self, size: int) -> int:
        start, self.scratch = self.scratch, self.scratch + round_up(size, 64)
        if self.scratch > limits.SCRATCH_BYTES:
            raise UnsupportedError(
                "a work-group needs more local and private memory "
                f"than the limit of {limits.SCRATCH_BYTES} bytes"
            )
        return start

    def build(self, graph: Graph) -> Module:
        x, lowering = self.x, self.lowering
        flow = analyse(lowering, graph, x.width, self.varying)
        if split_inductions(flow):
            flow = analyse(lowering, graph, x.width, self.varying)
        flows = [flow]
        if self.has_stages:
            stages = split_barriers.cut(lowering.function, flow.varying)
            flows = [
                analyse(lowering, loop_form.normalise(stage), x.width, self.varying)
                for stage in stages
            ]
        scratch = x.top.offset(x.worker, 8 * abi.WORKER_WORD["scratch"])
        self.scratch_start = x.top.load(PTR, scratch, 8)
        self.where = x.slots.new(I64), x.slots.new(I32)
        self._place_regions()
        self._bind_inputs()
        x.b.store(i32(polling.BUDGET), x.countdown)
        self._units(flows)
        self._finish()
        return x.module

    def _place_regions(self) -> None:
        regions, known = self.lowering.regions, len(self.flat.regions)
        for number, region in enumerate(regions):
            if region.kind == "local" and region.size is not None:
                regions[number] = region._replace(start=self._reserve(region.size))
            elif region.kind == "private" and number >= known:
                copies = self.x.width * (self.vectors if self.has_stages else 1)
                regions[number] = region._replace(start=self._reserve(region.lane_stride * copies))
            elif region.kind == "private":  # LLVM has put it in registers, or given it a new number
                regions[number] = region._replace(start=-1)

    def _load(self, type: Type, byte: int) -> Value:
        """From the launch, once."""
        return self.x.top.load(type, self.x.top.offset(self.x.launch, byte), 1)

    def _word(self, type: Type, name: str) -> Value:
        return self._load(type, 8 * abi.WORD[name])

    def _region_start(self, region: Region) -> Value:
        if region.kind == "buffer":
            return self._load(PTR, 8 * region.word)
        if region.kind == "launch":
            return self.x.top.offset(self.x.launch, 8 * region.word)
        start = self._load(I64, 8 * region.word) if region.size is None else i64(region.start)
        return self.x.top.offset(self.scratch_start, start)

    def _bind_inputs(self) -> None:
        x = self.x
        for argument, (source, _) in self.lowering.inputs.items():
            moves = isinstance(source, Position)
            if isinstance(source, LaunchValue):
                x.values[argument] = self._load(argument.type, source.byte)
            elif isinstance(source, ScratchStart):
                x.values[argument] = x.top.cast(op.PTRTOINT, self.scratch_start, I64)
            elif isinstance(source, RegionStart):
                x.values[argument] = self._region_start(self.lowering.regions[source.region])
                moves = self.lowering.is_interleaved(source.region)
            if not moves:
                x.invariant.add(argument)

    def _units(self, flows: list[Divergence]) -> None:
        """A row of units at a time, so that only x changes in the inner loop."""
        x, b, type = self.x, self.x.b, self.flat.id_type
        across, down = (x.expr(self._word(I64, f"units_{axis}")) for axis in "xy")
        before, head = b.block, b.new_block()
        b.jump(head)
        b.move(head)
        unit = b.phi(I64, [(x.first_unit, before)])
        with b.when(b.compare("ult", unit, x.last_unit)):
            row, start = x.expr(unit).udiv(across), x.expr(unit).urem(across)
            stop = across.call("umin", start + x.expr(x.last_unit) - x.expr(unit))
            rest = [row.urem(down), row.udiv(down)]
            with b.count(start.value, stop.value) as column:
                x.unit = (x.expr(unit) - start + x.expr(column)).value
                b.store(x.unit, self.where[0])
                place = [each.to(type) for each in (x.expr(column), *rest)]
                if self.local:
                    self._group(flows, place)
                else:
                    self._tile(flows[0], place)
            unit.add((x.expr(unit) - start + stop).value, b.block)
            b.jump(head)
        b.ret(i32(0))

    def _enter(self, found: dict[str, Coordinate]) -> None:
        x = self.x
        x.affine = {}
        for argument, (source, _) in self.lowering.inputs.items():
            if isinstance(source, Position) and (key := source.name) in found:
                x.values[argument] = x.b.resize(found[key].value, argument.type)
                if found[key].value.type.scalar is argument.type:
                    x.affine[argument] = found[key].shape
        x.b.store(x.vector_number, self.where[1])

    def _tile(self, flow: Divergence, place: list[Expr]) -> None:
        x, steps = self.x, (*positions.tile_size(self.x.width, self.x.row_lanes, self.quads), 1)
        found = positions.in_tile(x, [at * step for at, step in zip(place, steps)], self.quads)
        self._enter(found)

        def within(rounding: int) -> Value:
            mask: Value = x.all_lanes
            for axis in [axis for axis, step in zip("xy", steps) if step > 1]:
                size = x.expr(self._word(self.flat.id_type, f"size_{axis}"))
                size = (size + (rounding - 1)) & -rounding
                mask = x.b.and_(mask, x.b.compare("slt", found[axis].value, x.spread(size.value)))
            return mask

        x.entry_mask = within(2 if self.quads else 1)
        if self.quads:
            x.reporting = within(1)
        if (cost := Widener(x, flow, lambda inst: None).run()) >= polling.WORTH_COUNTING:
            polling.poll(x, cost)

    def _group(self, flows: list[Divergence], place: list[Expr]) -> None:
        x, b = self.x, self.x.b
        group = [
            at + x.expr(self._word(at.type, f"first_group_{axis}")) for at, axis in zip(place, AXES)
        ]
        starts, done = [b.new_block() for _ in flows], b.new_block()
        b.jump(starts[0])
        for number, (start, flow) in enumerate(zip(starts, flows)):
            b.move(start)
            targets = split_barriers.next_stages(flow.graph.function)
            ends = any(
                isinstance(block.terminator, Return)
                and len(flow.graph.predecessors[block]) > len(targets)
                for block in flow.order
            )
            following, cost = self._stage(flow, group, checks=len(targets) + ends > 1)
            if cost >= polling.WORTH_COUNTING or (targets and min(targets) <= number):
                polling.poll(x, cost)
            b.switch(following, done, [(i32(at), starts[at]) for at in targets])
        b.move(done)

    def _stage(self, flow: Divergence, group: list[Expr], checks: bool) -> tuple[Value, int]:
        """Gives the number of the next stage, or 0; and the cost for all vectors."""
        x, b, local = self.x, self.x.b, self.local or ()
        own, agreed = x.slots.new(I32), x.slots.new(I32)
        b.store(i32(0), agreed)
        before, body = b.block, b.new_block()
        b.jump(body)
        b.move(body)
        x.vector_number = number = b.phi(I32, [(i32(0), before)])
        vector = x.expr(number if self.vectors > 1 else i32(0)).to(self.flat.id_type)
        found = positions.in_group(x, local, group, vector, self.has_stages)
        self._enter(found)
        total = math.prod(local)
        x.entry_mask = x.all_lanes
        if total % x.width:
            x.entry_mask = b.compare("slt", found["local_index"].value, total)
        self._move_private(vector)
        b.store(i32(0), own)
        cost = Widener(x, flow, lambda inst: self._across_stages(inst, own)).run()
        if cost * self.vectors > polling.BUDGET:
            polling.poll(x, cost)
        following = x.expr(b.load(I32, own))
        if checks:
            same = following.eq(x.expr(b.load(I32, agreed))) | x.expr(number).eq(0)
            x.require(same.value, lambda: x.fault(x.site(Site(DIVERGED)), x.bits(x.entry_mask)))
        b.store(following.value, agreed)
        number.add(b.add(number, 1), b.block)
        after = b.new_block()
        has_more = b.compare("ult", number.operands[1], self.vectors)
        b.branch(has_more, body, after).set_metadata("llvm.loop", x.rolled())
        b.move(after)
        return following.value, cost * self.vectors

    def _move_private(self, vector: Expr) -> None:
        x = self.x
        for argument, (source, _) in self.lowering.inputs.items():
            if (
                isinstance(source, RegionStart)
                and self.has_stages
                and self.lowering.is_interleaved(key := source.region)
            ):
                region = self.lowering.regions[key]
                distance = vector.to(I64) * (region.lane_stride * x.width) + region.start
                x.values[argument] = x.b.offset(self.scratch_start, distance.value)

    def _saved(self, saved: Saved) -> tuple[Type, Value]:
        """Its type in memory, and its place."""
        x = self.x
        type = x.wide(saved.type) if saved.varies else saved.type
        size = round_up(_bytes(type), 8)
        if saved not in self.saved:
            self.saved[saved] = self._reserve(size * self.vectors)
        distance = x.expr(x.vector_number).to(I64) * size + self.saved[saved]
        return type, x.b.offset(self.scratch_start, distance.value)

    def _across_stages(self, inst: Spill | Reload | NextStage, stage: Value) -> None:
        x = self.x
        if isinstance(inst, NextStage):
            x.b.store(i32(inst.stage), stage)
        elif isinstance(inst, Reload):
            x.values[inst] = x.b.load(*self._saved(inst.saved), 8)
        else:
            value = x.get(inst.operands[0])
            value = x.spread(value) if inst.saved.varies else x.lane(value, x.first())
            x.b.store(value, self._saved(inst.saved)[1], 8)

    def _finish(self) -> None:
        x, b, function = self.x, self.x.b, self.x.function
        x.top.jump(function.blocks[1])
        function.blocks += [x.fault_block, x.stop_block]
        b.move(x.fault_block)
        site, lanes, index, region = x.fault_phis
        where = [b.load(slot.allocated, slot) for slot in self.where]
        for name, value in zip(abi.FAULT, (site, *where, lanes, index, region)):
            b.store(b.resize(value, I64), x.worker_word(name), 8)
        b.jump(x.stop_block)
        b.move(x.stop_block)
        b.ret(i32(1))
        repair_dominance(x)
        x.slots.promote()
        ssa.remove_dead(function, lambda inst: ssa.has_effect(inst) and not _is_query(inst))
        function.attributes = {
            "nounwind", '"prefer-vector-width"="512"', '"min-legal-vector-width"="512"',
            '"no-builtins"', '"probe-stack"="inline-asm"',
        }  # fmt: skip
        x.launch.attributes = ["noalias", "readonly"]


def _is_query(inst: Inst) -> bool:
    return callee_name(inst) == "spv2llvm_lookup"


def _bytes(type: Type) -> int:
    """No less than it takes on any CPU."""
    if type.kind == "struct":
        return 2 * len(type.fields) * max(map(_bytes, type.fields))
    return round_up(type.scalar.width or 64, 8) // 8 * (type.lanes or 1)
