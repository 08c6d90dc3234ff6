"""The state of the vectoriser, and the idioms that all its parts use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.passes.lower_memory import Lowering
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import Undefined, i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import ExtractElement
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.types import I1, I8, I32, I64, PTR, Type
from spv2llvm.ir.values import Block, Function, Module, Node, Value

Results = Sequence[Value]


class Affine(NamedTuple):
    """In each row, active lane i holds start + i * stride, in the value's own arithmetic."""

    starts: tuple[Value, ...]  # one for each row, or one that all rows share
    stride: int = 0
    conditions: tuple[Value, ...] = ()


class Lanes:
    def __init__(self, lowering: Lowering, module: Module, width: int, row_lanes: int) -> None:
        self.lowering, self.flat, self.module = lowering, lowering.flat, module
        self.machine, self.bounds = self.flat.machine, self.flat.settings.bounds
        # A vector is `rows` rows of `row_lanes` lanes; within a row, x counts up.
        self.width, self.row_lanes, self.rows = width, row_lanes, width // row_lanes
        self.function = Function(module, types.function(I32, [PTR, PTR, I64, I64]), "run")
        self.launch, self.worker, self.first_unit, self.last_unit = self.function.args
        self.top = FoldingBuilder(module, self.function.append_basic_block())
        self.b = FoldingBuilder(module, self.function.append_basic_block())
        self.slots = Allocas(self.function)

        self.values: dict[Value, Value] = {}  # a scalar or a vector
        self.varying: set[Value] = set()
        self.invariant: set[Value] = set()  # the same throughout a launch
        self.parts: dict[Value, Results] = {}  # of each read
        self.affine: dict[Value, Affine | None] = {}
        self.all_lanes: Value = constants.number(types.vector(I1, width), 1)
        self.mask: Value = self.all_lanes
        self.entry_mask: Value = self.all_lanes
        self.reporting: Value = self.all_lanes  # the lanes whose faults count
        self.fault_block = Block(self.function)
        self.fault_phis = [
            FoldingBuilder(module, self.fault_block).phi(type) for type in (I32, I64, I64, I32)
        ]
        self.spare = self.top.alloca(types.array(I8, 0), 64)
        self.stop_block = Block(self.function)
        self.countdown = self.slots.new(I32)
        self.used: set[Value] = set()
        self.unit: Value = i64(0)
        self.vector_number: Value = i32(0)  # within its work-group

    def expr(self, value: Value) -> Expr:
        return Expr(self.b, value)

    def wide(self, type: Type) -> Type:
        if type.kind == "struct":
            return types.struct([self.wide(field) for field in type.fields])
        return types.vector(type, self.width)

    def get(self, value: Value) -> Value:
        """A vector if it varies, and else a scalar."""
        if value.is_constant:
            return constants.zero(value.type) if isinstance(value, Undefined) else value
        found: Value = self.values[value]
        return found

    def spread(self, value: Value) -> Value:
        if value.type.kind != "struct":
            return value if value.type.lanes else self.b.splat(value, self.width)
        if value.type.fields[0].lanes:
            return value
        parts = [self.spread(part) for part in self.b.parts(value)]
        return self.b.compose(self.wide(value.type), parts)

    def frozen(self, value: Value) -> Value:
        """Idle lanes may hold poison, which would spread to whatever looks at all lanes."""
        return self.expr(value).frozen().value

    def vector(self, value: Value) -> Value:
        return self.spread(self.get(value))

    def iota(self, type: Type) -> Value:
        return constants.vector_of(type, range(self.width))

    def concatenate(self, pieces: Sequence[Value]) -> Value:
        """Of a power of two of vectors."""
        while len(pieces) > 1:
            mask = range(2 * pieces[0].type.lanes)
            pieces = [
                self.b.shuffle(low, high, mask) for low, high in zip(pieces[::2], pieces[1::2])
            ]
        return pieces[0]

    def slices(self, vector: Value, lanes: int) -> list[Value]:
        return [
            self.b.shuffle(vector, None, range(at, at + lanes))
            for at in range(0, vector.type.lanes, lanes)
        ]

    # Masks

    def is_full(self, mask: Value | None = None) -> bool:
        return (mask or self.mask).known == 1

    def both(self, mask: Value, condition: Value) -> Value:
        is_defined = condition.is_constant or self.is_full(mask)
        return self.b.and_(mask, condition if is_defined else self.frozen(condition))

    def bits(self, mask: Value | None = None) -> Expr:
        return self.expr(self.b.bitcast(mask or self.mask, types.integer(self.width)))

    def any(self, mask: Value) -> Value:
        return self.bits(mask).ne(0).value

    def ends(self, with_idle: bool = False) -> tuple[Expr, Expr]:
        """The first and the last active lane of a row."""
        if with_idle or self.is_full() or self.rows > 1:
            return self.expr(i32(0)), self.expr(i32(self.row_lanes - 1))
        return self.first(), (self.width - 1 - self.bits().count_zeros("ctlz")).to(I32, False)

    def first(self, mask: Value | None = None) -> Expr:
        if self.is_full(mask):
            return self.expr(i32(0))
        return self.bits(mask).count_zeros("cttz").to(I32, False)

    def lane(self, vector: Value, index: Expr) -> Value:
        if not vector.type.lanes:
            return vector
        index &= self.width - 1
        return self.b.pure(ExtractElement(vector, index.value))

    # Control flow

    def branch(self, condition: Value, likely: Block, unlikely: Block) -> None:
        weights = self.module.node("branch_weights", 4000, 1)
        self.b.branch(condition, likely, unlikely).set_metadata("prof", weights)

    @contextmanager
    def aside(self, block: Block) -> Iterator[None]:
        """Builds a side path. What the main path has made stays available to it afterwards."""
        b = self.b
        current, made, affine = b.block, b.made, self.affine
        b.move(block)
        self.affine = dict(affine) if len(affine) < 200 else {}
        yield
        b.move(current)
        b.made, self.affine = made, affine

    def continue_in(self, block: Block) -> None:
        made = self.b.made
        self.b.move(block)
        self.b.made = made

    def choose(
        self, condition: Value, usual: Callable[[], Results], rare: Callable[[], Results]
    ) -> Results:
        if condition.known is not None:
            return usual() if condition.known else rare()
        b, ways = self.b, []
        *starts, after = (b.new_block() for _ in range(3))
        self.branch(condition, *starts)
        for start, build in zip(starts, (usual, rare)):
            with self.aside(start):
                results = build()
                ways.append([(value, b.block) for value in results])
                b.jump(after)
        self.continue_in(after)
        return [b.phi(pair[0][0].type, pair) for pair in zip(*ways)]

    def site(self, site: Site) -> Value:
        self.flat.sites.append(site)
        return i32(len(self.flat.sites) - 1)

    def fault(
        self, site: Value, lanes: Expr, index: Value | None = None, region: Value | None = None
    ) -> None:
        """Ends the block. `lanes` has a bit for each lane that may be the one."""
        index = self.b.resize(index, I64, True) if index else i64(0)
        values = site, lanes.to(I64, False).value, index, region or i32(0)
        for phi, value in zip(self.fault_phis, values):
            phi.add(value, self.b.block)
        self.b.jump(self.fault_block)

    def require(self, holds: Value, report: Callable[[], None]) -> None:
        if holds.known != 1:
            good, bad = self.b.new_block(), self.b.new_block()
            self.branch(holds, good, bad)
            with self.aside(bad):
                report()
            self.continue_in(good)

    def require_each(
        self, holds: Value, site: Value, index: Value, region: Value | None = None
    ) -> None:
        """In every active lane. The other operands may be vectors or scalars."""
        watched = self.b.and_(self.mask, self.reporting)
        if not holds.type.lanes and self.is_full(self.reporting):
            bad, fine = watched, holds
        else:
            bad = self.both(watched, self.b.not_(self.spread(holds)))
            fine = self.bits(bad).eq(0).value

        def report() -> None:
            lane = self.first(bad)
            bit = self.expr(i64(1)) << lane.to(I64)
            self.fault(site, bit, self.lane(index, lane), region and self.lane(region, lane))

        self.require(fine, report)

    def each_lane(
        self,
        mask: Value,
        operands: Results,
        result_types: Sequence[Type],
        action: Callable[..., Results],
    ) -> Results:
        """A loop over the active lanes. `action` takes the lane's number and its operands."""
        b = self.b
        if self.width == 1:
            only, zeros = self.expr(i32(0)), [constants.zero(type) for type in result_types]
            scalars = [self.lane(operand, only) for operand in operands]
            found = self.choose(self.any(mask), lambda: action(only, *scalars), lambda: zeros)
            return [self.spread(each) for each in found]
        vectors = [each for each in dict.fromkeys(operands) if each.type.lanes]
        homes, used = {}, 0
        for key, type in [*((v, v.type.element) for v in vectors), *enumerate(result_types)]:
            homes[key] = b.offset(self.spare, used)
            used += max(type.width or 64, 8) * self.width // 8
        self.spare.allocated = types.array(I8, max(used, self.spare.allocated.count))
        for vector in vectors:
            b.store(vector, homes[vector], 1)
        for at, type in enumerate(result_types):
            b.store(constants.zero(self.wide(type)), homes[at], 1)
        bits, before, body, after = self.bits(mask), b.block, b.new_block(), b.new_block()
        b.branch(bits.ne(0).value, body, after)
        with self.aside(body):
            left = b.phi(bits.type, [(bits.value, before)])
            lane = self.expr(left).count_zeros("cttz").to(I64, False)

            def own(vector: Value) -> Value:
                type = vector.type.element
                return b.load(type, b.gep(type, homes[vector], [lane.value]), 1)

            scalars = [own(each) if each.type.lanes else each for each in operands]
            for at, result in enumerate(action(lane.to(I32), *scalars)):
                b.store(result, b.gep(result.type, homes[at], [lane.value]), 1)
            rest = self.expr(left) & self.expr(left) - 1
            left.add(rest.value, b.block)
            b.branch(rest.ne(0).value, body, after).set_metadata("llvm.loop", self.rolled())
        self.continue_in(after)
        return [b.load(self.wide(type), homes[at], 1) for at, type in enumerate(result_types)]

    def rolled(self) -> Node:
        node = Node(self.module)
        node.operands = [node, self.module.node("llvm.loop.unroll.disable")]
        return node

    def all_of(self, conditions: Sequence[Value]) -> Value:
        always: Value = constants.TRUE
        return reduce(self.b.and_, conditions, always)

    # Calls, and the runtime

    def worker_word(self, name: str) -> Value:
        return self.b.offset(self.worker, 8 * abi.WORKER_WORD[name])

    def intrinsic(self, symbol: str, type: Type, arguments: Results) -> Value:
        """By its whole name, and never shared with an earlier call."""
        return self.b.call(self.b.declare(symbol, type, arguments), arguments)

    def call(self, name: str, type: Type, arguments: Results) -> Value:
        return self.b.call(self.b.declare(name, type, arguments, ["nounwind"]), arguments)
