"""Builds `run`: the loops over units and over a group's vectors, around the widened kernel."""

from __future__ import annotations

import math
from functools import partial

from spv2llvm.cpu import tiles
from spv2llvm.cpu.abi import AXES, Plan, Region, Site
from spv2llvm.cpu.analysis.divergence import Divergence, Flows
from spv2llvm.cpu.forms.addressed import BetweenStages, NextStage, Reload, Saved
from spv2llvm.cpu.forms.inputs import LaunchValue, Pattern, Position, RegionStart, ScratchStart
from spv2llvm.cpu.forms.kernel import ScalarKernel, VectorKernel
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.forms.unit import STAGED, VECTOR, Unit
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.cpu.vectorise import polling, positions
from spv2llvm.cpu.vectorise.context import Context, Invocations, Translations
from spv2llvm.cpu.vectorise.control_flow import Widener
from spv2llvm.cpu.vectorise.positions import Coordinate
from spv2llvm.cpu.vectorise.run_function import RunFunction
from spv2llvm.cpu.vectorise.scratch import Scratch
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.types import I32, I64, PTR, Type
from spv2llvm.ir.values import Return, Value


def _next_stages(flow: Divergence) -> tuple[list[int], bool]:
    """The stages that may follow one, and whether it may also end the kernel."""
    graph = flow.graph
    found = sorted({inst.stage for inst in graph.function.each() if isinstance(inst, NextStage)})
    returning = [block for block in flow.order if isinstance(block.terminator, Return)]
    return found, any(len(graph.predecessors[block]) > len(found) for block in returning)


class GridLoop:
    """Emits the loops, supplies the kernel's inputs, and keeps values from stage to stage."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel, self.description, self.tile = kernel, kernel.description, kernel.facts.tile
        self.flows = kernel.analysis(Flows).stages
        self.run = RunFunction(kernel.target.machine, self.tile.width)
        self.b = VectorBuilder(self.run.function.append_basic_block(), self.tile.width)
        self.scratch, self.values = Scratch(kernel), Translations()

    def build(self) -> VectorKernel:
        kernel, facts = self.kernel, self.kernel.facts
        self._supply_constant_inputs()
        self.b.store(i32(polling.BUDGET), self.run.countdown)
        kernel.target.avoid_miscompilation(self.run.top)
        self._units()
        self.run.finish(self.b)
        registers = max(self.tile.width // kernel.target.lanes, 1)
        plan = Plan(
            width=self.tile.width,
            row_lanes=self.tile.row_lanes,
            quads=self.description.quads,
            scratch=self.scratch.size,
            cost=facts.cost * kernel.vectors * registers,
            regions=self.scratch.regions,
            written=sorted(facts.written),
            written_images=sorted(facts.written_images),
            needs_table=facts.needs_table,
            assumed=tuple(pair for pair in self.description.known if pair[0] in facts.assumed),
            other_widths=facts.other_widths,
            sites=kernel.sites,
            origins=facts.origins,
        )
        return VectorKernel(self.b.module, plan)

    # Inputs

    def _region_start(self, region: Region) -> Value:
        run, byte = self.run, 8 * region.word
        if region.kind == "buffer":
            return run.launch_value(PTR, byte)
        if region.kind == "launch":
            return run.top.offset(run.launch, byte)
        if region.size is not None:
            return run.top.offset(run.scratch, region.start)
        start, size = (Expr(run.top, run.launch_value(I64, byte + at)) for at in (0, 8))
        return run.top.offset(run.scratch, (start + (size * region.start)).value)

    def _supply_constant_inputs(self) -> None:
        run, made = self.run, self.values.made
        for argument, (source, _) in self.kernel.inputs.items():
            moves = isinstance(source, Position)
            if isinstance(source, LaunchValue):
                made[argument] = run.launch_value(argument.type, source.byte)
            elif isinstance(source, Pattern):
                made[argument] = constants.vector_of(argument.type, source.lanes)
            elif isinstance(source, ScratchStart):
                made[argument] = run.top.cast(op.PTRTOINT, run.scratch, I64)
            elif isinstance(source, RegionStart):
                made[argument] = self._region_start(self.scratch.regions[source.region])
                moves = source.region in self.kernel.facts.interleaved
            if not moves:
                self.values.invariant.add(argument)

    def _supply_positions(self, found: dict[str, Coordinate], vector: Value) -> None:
        self.values.affine = {}
        for argument, name in self.kernel.positions().items():
            if name not in found:
                raise UnsupportedError(f"an invocation of this kernel has no position {name!r}")
            value, affine = found[name]
            self.values.made[argument] = self.b.resize(value, argument.type)
            if value.type.scalar is argument.type:
                self.values.affine[argument] = affine
        self.b.store(vector, self.run.vector)

    def _supply_private_memory(self, vector: Expr) -> None:
        """With stages, each vector has its own part of an interleaved region."""
        for argument, (source, _) in self.kernel.inputs.items():
            if isinstance(source, RegionStart) and source.region in self.kernel.facts.interleaved:
                region = self.scratch.regions[source.region]
                distance = vector.to(I64) * (region.lane_stride * self.tile.width) + region.start
                self.values.made[argument] = self.b.offset(self.run.scratch, distance.value)

    def _context(self, invocations: Invocations) -> Context:
        return Context(self.kernel, self.run, self.b, self.values, invocations, invocations.present)

    # Loops

    def _units(self) -> None:
        """A row of units at a time, so that only x changes in the inner loop."""
        run, b = self.run, self.b
        across, down = (b.expr(run.header_word(I64, f"units_{axis}")) for axis in "xy")
        before, head = b.block, b.new_block()
        b.jump(head)
        b.move(head)
        first = b.phi(I64, [(run.first_unit, before)])
        with b.when(b.compare("ult", first, run.last_unit)):
            row, start = b.expr(first).udiv(across), b.expr(first).urem(across)
            stop = across.call("umin", start + b.expr(run.last_unit) - b.expr(first))
            rest = [row.urem(down), row.udiv(down)]
            with b.count(start.value, stop.value) as column:
                unit = (b.expr(first) - start + b.expr(column)).value
                b.store(unit, run.unit)
                place = [each.to(self.description.id_type) for each in (b.expr(column), *rest)]
                if self.description.group:
                    self._group(unit, place, self.description.group)
                else:
                    self._one_vector(unit, place)
            first.add((b.expr(first) - start + stop).value, b.block)
            b.jump(head)
        self.kernel.target.avoid_miscompilation(b)
        b.ret(i32(0))

    def _one_vector(self, unit: Value, place: list[Expr]) -> None:
        b, quads = self.b, self.description.quads
        steps = (*tiles.tile_size(self.tile.width, self.tile.row_lanes, quads), 1)
        found = positions.in_tile(b, self.tile, place, quads)
        self._supply_positions(found, i32(0))

        def within(rounding: int) -> Value:
            mask = b.all_lanes
            for axis in [axis for axis, step in zip("xy", steps) if step > 1]:
                known = self.kernel.assume_header(f"size_{axis}")
                if known and known % steps[AXES.index(axis)] == 0:
                    continue
                size = b.expr(self.run.header_word(self.description.id_type, f"size_{axis}"))
                size = (size + (rounding - 1)) & -rounding
                mask = b.and_(mask, b.compare("slt", found[axis].value, b.spread(size.value)))
            return mask

        present = within(2 if quads else 1)
        ctx = self._context(Invocations(unit, i32(0), present, within(1) if quads else b.all_lanes))
        if (cost := Widener(ctx, self.flows[0]).run()) >= polling.WORTH_COUNTING:
            polling.poll(ctx, cost, self.flows[0].order)

    def _group(self, unit: Value, place: list[Expr], local: tuple[int, ...]) -> None:
        b = self.b
        group = [
            at + b.expr(self.run.header_word(at.type, f"first_group_{axis}"))
            for at, axis in zip(place, AXES)
        ]
        starts, done = [b.new_block() for _ in self.flows], b.new_block()
        between = self._context(Invocations(unit, i32(0), b.all_lanes, b.all_lanes))
        b.jump(starts[0])
        for number, (start, flow) in enumerate(zip(starts, self.flows)):
            b.move(start)
            targets, may_end = _next_stages(flow)
            following, cost = self._stage(flow, unit, group, local, len(targets) + may_end > 1)
            if cost >= polling.WORTH_COUNTING or (targets and min(targets) <= number):
                polling.poll(between, cost, flow.order)
            b.switch(following, done, [(i32(at), starts[at]) for at in targets])
        b.move(done)

    def _stage(
        self, flow: Divergence, unit: Value, group: list[Expr], local: tuple[int, ...], forks: bool
    ) -> tuple[Value, int]:
        """A loop over a group's vectors. Gives the number of the next stage, or 0; and the cost.

        If the stage `forks`, the vectors are checked to agree on the next one.
        """
        b, run, vectors, total = self.b, self.run, self.kernel.vectors, math.prod(local)
        own, agreed = run.allocas.new(I32), run.allocas.new(I32)
        b.store(i32(0), agreed)
        before, body = b.block, b.new_block()
        b.jump(body)
        b.move(body)
        number = b.phi(I32, [(i32(0), before)])
        vector = b.expr(number if vectors > 1 else i32(0)).to(self.description.id_type)
        has_stages = len(self.flows) > 1
        found = positions.in_group(b, self.tile, local, group, vector, has_stages)
        self._supply_positions(found, number)
        present = b.all_lanes
        if total % b.width:
            present = b.compare("slt", found["local_index"].value, total)
        if has_stages:
            self._supply_private_memory(vector)
        b.store(i32(0), own)
        ctx = self._context(Invocations(unit, number, present, b.all_lanes))
        cost = Widener(ctx, flow, partial(self._between_stages, own)).run()
        if cost * vectors > polling.BUDGET:
            polling.poll(ctx, cost, flow.order)
        following = b.expr(b.load(I32, own))
        if forks:
            same = following.eq(b.expr(b.load(I32, agreed))) | b.expr(number).eq(0)
            ctx.require(same.value, lambda: self._diverged(ctx, following, b.load(I32, agreed)))
        b.store(following.value, agreed)
        number.add(b.add(number, 1), b.block)
        after = b.new_block()
        b.branch_back(b.compare("ult", number.operands[1], vectors), body, after)
        b.move(after)
        return following.value, cost * vectors

    def _diverged(self, ctx: Context, own: Expr, others: Value) -> None:
        """The site has the location of the barrier before each stage, and the index two stages."""
        b, kernel, places = self.b, self.kernel, [""] * len(self.flows)
        for block in [block for stage in kernel.stages for block in stage.blocks]:
            where = ""
            for inst in block.instructions:
                if called(inst) == "jit.barrier":
                    where = kernel.sites[inst.operands[0].known or 0].location
                elif isinstance(inst, NextStage):
                    places[inst.stage] = where
        site = kernel.add_site(Site("diverged", words=tuple(places), finding="barrier"))
        self.run.fault(b, site, ctx.bits(), (own.to(I64) | (b.expr(others).to(I64) << 32)).value)

    # Between stages

    def _saved(self, ctx: Context, saved: Saved) -> tuple[Type, Value]:
        """Its type in memory, and its address."""
        b = self.b
        type = b.wide(saved.type) if saved.varies else saved.type
        start, stride = self.scratch.saved(saved, type)
        distance = b.expr(ctx.invocations.vector).to(I64) * stride + start
        return type, b.offset(self.run.scratch, distance.value)

    def _between_stages(self, next_stage: Value, ctx: Context, inst: BetweenStages) -> None:
        b = self.b
        if isinstance(inst, NextStage):
            b.store(i32(inst.stage), next_stage)
        elif isinstance(inst, Reload):
            self.values.made[inst] = b.load(*self._saved(ctx, inst.saved), 8)
        else:
            value = ctx.get(inst.operands[0])
            value = b.spread(value) if inst.saved.varies else b.lane(value, ctx.first())
            b.store(value, self._saved(ctx, inst.saved)[1], 8)


@as_pass("vectorise", STAGED, VECTOR)
def vectorise(unit: Unit) -> None:
    """Makes each invocation a lane of a vector, in loops over a range of the launch's units."""
    unit.state = GridLoop(unit.kernel).build()
