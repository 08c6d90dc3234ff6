"""A builder with the idioms of vector code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import ExtractElement
from spv2llvm.ir.types import I1, I32, Type
from spv2llvm.ir.values import Block, Node, Value

Results = Sequence[Value]


class VectorBuilder(FoldingBuilder):
    """Builds code for vectors of `width` lanes. A value that all lanes share may stay a scalar."""

    def __init__(self, block: Block, width: int) -> None:
        super().__init__(block.parent.parent, block)
        self.width = width
        self.all_lanes = constants.number(types.vector(I1, width), 1)

    def expr(self, value: Value) -> Expr:
        return Expr(self, value)

    # Vectors

    def wide(self, type: Type) -> Type:
        """The type that holds one of these for each lane."""
        if type.kind == "struct":
            return types.struct([self.wide(field) for field in type.fields])
        return types.vector(type, self.width)

    def spread(self, value: Value) -> Value:
        """A scalar in every lane; a vector as it is."""
        if value.type.kind != "struct":
            return value if value.type.lanes else self.splat(value, self.width)
        if value.type.fields[0].lanes:
            return value
        parts = [self.spread(part) for part in self.parts(value)]
        return self.compose(self.wide(value.type), parts)

    def iota(self, type: Type) -> Value:
        """Each lane's number."""
        return constants.vector_of(type, range(self.width))

    def lane(self, vector: Value, index: Expr) -> Value:
        """One lane of a vector; a scalar as it is."""
        if not vector.type.lanes:
            return vector
        return self.pure(ExtractElement(vector, (index & (self.width - 1)).value))

    def concatenate(self, pieces: Sequence[Value]) -> Value:
        """The number of pieces must be a power of two."""
        while len(pieces) > 1:
            mask = range(2 * pieces[0].type.lanes)
            pieces = [self.shuffle(low, high, mask) for low, high in zip(pieces[::2], pieces[1::2])]
        return pieces[0]

    def padded(self, vector: Value, lanes: int) -> Value:
        """With further lanes, which hold anything."""
        own = vector.type.lanes
        return self.shuffle(vector, None, [*range(own), *[-1] * (lanes - own)])

    def slices(self, vector: Value, lanes: int) -> list[Value]:
        return [
            self.shuffle(vector, None, range(at, at + lanes))
            for at in range(0, vector.type.lanes, lanes)
        ]

    # Masks

    def both(self, mask: Value, condition: Value) -> Value:
        """The lanes of the mask in which the condition holds. It may be poison in the others."""
        is_defined = condition.is_constant or mask.known == 1
        return self.and_(mask, condition if is_defined else self.freeze(condition))

    def bits(self, mask: Value) -> Expr:
        """A mask as an integer."""
        return self.expr(self.bitcast(mask, types.integer(self.width)))

    def any(self, mask: Value) -> Value:
        return self.bits(mask).ne(0).value

    def first(self, mask: Value) -> Expr:
        """The number of its first lane."""
        if mask.known == 1:
            return self.expr(i32(0))
        return self.bits(mask).count_zeros("cttz").to(I32, False)

    def all_of(self, conditions: Sequence[Value]) -> Value:
        always: Value = constants.TRUE
        return reduce(self.and_, conditions, always)

    # Control flow and calls

    def branch_likely(self, condition: Value, likely: Block, unlikely: Block) -> None:
        weights = self.module.node("branch_weights", 4000, 1)
        self.branch(condition, likely, unlikely).set_metadata("prof", weights)

    def branch_back(self, condition: Value, body: Block, after: Block) -> None:
        """Closes a loop that LLVM must not unroll."""
        node = Node(self.module)
        node.operands = [node, self.module.node("llvm.loop.unroll.disable")]
        self.branch(condition, body, after).set_metadata("llvm.loop", node)

    def continue_in(self, block: Block) -> None:
        """Moves to a block that the current one dominates, so its values are still reused."""
        made = self.made
        self.move(block)
        self.made = made

    def call_intrinsic(self, symbol: str, type: Type, arguments: Sequence[Value]) -> Value:
        """By its whole name, and never shared with an earlier call."""
        return self.call(self.declare(symbol, type, arguments), arguments)

    def call_runtime(self, name: str, type: Type, arguments: Sequence[Value]) -> Value:
        """A function of the runtime, or of the C library."""
        return self.call(self.declare(name, type, arguments, ["nounwind"]), arguments)
