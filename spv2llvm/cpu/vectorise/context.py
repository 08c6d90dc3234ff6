"""Where an instruction is being vectorised, and the control flow that depends on its lanes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.vector_builder import Results, VectorBuilder
from spv2llvm.cpu.vectorise.run_function import RunFunction
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import Undefined, i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64, Type
from spv2llvm.ir.values import Block, Value

MOST_COPIED = 200  # affine forms that a side path starts with


class Affine(NamedTuple):
    """In each row, active lane i holds start + (i * stride), in the value's own arithmetic."""

    starts: tuple[Value, ...]  # one for each row, or one that all rows share
    stride: int = 0
    conditions: tuple[Value, ...] = ()  # it is true only where these hold
    offsets: tuple[int, ...] = ()  # in place of a stride: what each lane of the vector adds


class Translations:
    """What each value of the scalar kernel has become."""

    def __init__(self) -> None:
        self.made: dict[Value, Value] = {}  # a vector if it varies, and else a scalar
        self.parts: dict[Value, Results] = {}  # of each read
        self.invariant: set[Value] = set()  # those that are the same throughout a launch
        self.guesses: set[Value] = set()  # the conditions of affine forms that may often fail
        # These refer to instructions, so they hold only in the block that is being built.
        self.affine: dict[Value, Affine | None] = {}


class Invocations(NamedTuple):
    """Those that one vector runs."""

    unit: Value
    vector: Value  # its number within its work-group
    present: Value  # the lanes that have an invocation
    reporting: Value  # the lanes whose faults count: not those that only complete a quad


@dataclass(frozen=True)
class Context:
    """All that vectorising an instruction needs. Each block has its own, with its own mask."""

    kernel: ScalarKernel
    run: RunFunction
    b: VectorBuilder
    values: Translations
    invocations: Invocations
    mask: Value  # the active lanes
    varying: Container[Value] = ()
    used: Container[Value] = ()  # the values that are an operand of something

    @property
    def target(self) -> Target:
        return self.kernel.target

    @property
    def width(self) -> int:
        return self.b.width

    @property
    def row_lanes(self) -> int:
        return self.kernel.facts.tile.row_lanes

    @property
    def rows(self) -> int:
        return self.kernel.facts.tile.rows

    def get(self, value: Value) -> Value:
        """A vector if it varies, and else a scalar."""
        if value.is_constant:
            return constants.zero(value.type) if isinstance(value, Undefined) else value
        return self.values.made[value]

    def vector(self, value: Value) -> Value:
        return self.b.spread(self.get(value))

    # The active lanes

    def is_full(self) -> bool:
        """Whether all lanes are known to be active."""
        return self.mask.known == 1

    @property
    def active_lanes(self) -> list[bool]:
        """Whether each is active, if that is known when compiling; and else empty."""
        is_known = constants.is_literal(self.mask)
        return [bool(each.known) for each in constants.parts(self.mask)] if is_known else []

    def bits(self) -> Expr:
        return self.b.bits(self.mask)

    def first(self) -> Expr:
        return self.b.first(self.mask)

    def ends(self, with_idle: bool = False) -> tuple[Expr, Expr]:
        """The first and the last active lane of a row."""
        if with_idle or self.is_full() or self.rows > 1:
            return self.b.expr(i32(0)), self.b.expr(i32(self.row_lanes - 1))
        return self.first(), (self.width - 1 - self.bits().count_zeros("ctlz")).to(I32, False)

    # Control flow

    @contextmanager
    def aside(self, block: Block) -> Iterator[None]:
        """Builds a side path. What the main path has made stays available to it afterwards."""
        b, values = self.b, self.values
        current, made, affine = b.block, b.made, values.affine
        b.move(block)
        values.affine = dict(affine) if len(affine) < MOST_COPIED else {}
        yield
        b.move(current)
        b.made, values.affine = made, affine

    def choose(
        self, condition: Value, usual: Callable[[], Results], rare: Callable[[], Results]
    ) -> Results:
        """Branches on a scalar. Gives the results of the side that is taken."""
        if condition.known is not None:
            return usual() if condition.known else rare()
        b, ways = self.b, []
        *starts, after = (b.new_block() for _ in range(3))
        b.branch_likely(condition, *starts)
        for start, build in zip(starts, (usual, rare)):
            with self.aside(start):
                results = build()
                ways.append([(value, b.block) for value in results])
                b.jump(after)
        b.continue_in(after)
        return [b.phi(pair[0][0].type, pair) for pair in zip(*ways)]

    def require(self, holds: Value, report: Callable[[], None]) -> None:
        """Goes on only if a scalar holds. `report` builds the fault."""
        if holds.known != 1:
            good, bad = self.b.new_block(), self.b.new_block()
            self.b.branch_likely(holds, good, bad)
            with self.aside(bad):
                report()
            self.b.continue_in(good)

    def require_each(
        self, holds: Value, site: Value, index: Value, region: Value | None = None
    ) -> None:
        """The same in every active lane. The operands may be vectors or scalars."""
        b, reporting = self.b, self.invocations.reporting
        watched = b.and_(self.mask, reporting)
        if not holds.type.lanes and reporting.known == 1:
            bad, fine = watched, holds
        else:
            bad = b.both(watched, b.not_(b.spread(holds)))
            fine = b.bits(bad).eq(0).value

        def report() -> None:
            lane = b.first(bad)
            bit = b.bits(bad).lift(1) << lane.to(types.integer(self.width), False)
            self.run.fault(b, site, bit, b.lane(index, lane), region and b.lane(region, lane))

        self.require(fine, report)

    def each_lane(
        self,
        mask: Value,
        operands: Results,
        result_types: Sequence[Type],
        action: Callable[..., Results],
    ) -> Results:
        """A loop over the lanes of the mask. `action` takes the lane's number and its operands."""
        b = self.b
        if self.width == 1:
            only, zeros = b.expr(i32(0)), [constants.zero(type) for type in result_types]
            scalars = [b.lane(operand, only) for operand in operands]
            found = self.choose(b.any(mask), lambda: action(only, *scalars), lambda: zeros)
            return [b.spread(each) for each in found]
        vectors = [each for each in dict.fromkeys(operands) if each.type.lanes]
        homes, used = {}, 0
        for key, type in [*((v, v.type.element) for v in vectors), *enumerate(result_types)]:
            start, used = used, used + ((max(type.width or 64, 8) * self.width) // 8)
            homes[key] = b.offset(self.run.spare(used), start)
        for vector in vectors:
            b.store(vector, homes[vector], 1)
        for at, type in enumerate(result_types):
            b.store(constants.zero(b.wide(type)), homes[at], 1)
        bits, before, body, after = b.bits(mask), b.block, b.new_block(), b.new_block()
        b.branch(bits.ne(0).value, body, after)
        with self.aside(body):
            left = b.phi(bits.type, [(bits.value, before)])
            lane = b.expr(left).count_zeros("cttz").to(I64, False)

            def own(vector: Value) -> Value:
                type = vector.type.element
                return b.load(type, b.gep(type, homes[vector], [lane.value]), 1)

            scalars = [own(each) if each.type.lanes else each for each in operands]
            for at, result in enumerate(action(lane.to(I32), *scalars)):
                b.store(result, b.gep(result.type, homes[at], [lane.value]), 1)
            rest = b.expr(left) & (b.expr(left) - 1)
            left.add(rest.value, b.block)
            b.branch_back(rest.ne(0).value, body, after)
        b.continue_in(after)
        return [b.load(b.wide(type), homes[at], 1) for at, type in enumerate(result_types)]
