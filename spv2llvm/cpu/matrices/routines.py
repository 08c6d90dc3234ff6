"""The functions that work on a whole matrix, as vector code for the CPU's own registers.

The scalar form calls one as `lanes.matrix.<name>`. Its name says all that decides its code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from spv2llvm.cpu.matrices.shapes import Shape
from spv2llvm.cpu.matrices.transposes import transpose
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir import types
from spv2llvm.ir.constants import i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import DOUBLE, FLOAT, I8, I32, I64, Type
from spv2llvm.ir.values import Value
from spv2llvm.library import small_floats
from spv2llvm.mapping.types import SMALL_FLOATS

FLOATS = {each.text: each for each in (types.HALF, types.BFLOAT, FLOAT, DOUBLE)}
ACCUMULATORS = 8  # registers: enough to hide the latency of two fused multiply-adds a cycle
LARGEST_SQUARE = 8  # that is transposed in registers
MOST_UNROLLED = 16  # vectors that one iteration of a copy moves


def component(shape: Shape, is_signed: bool) -> str:
    """How a routine's name spells the elements of a matrix, such as `half`, `E4M3` or `s8`."""
    if shape.encoding or shape.component.kind == "float":
        return shape.encoding or shape.component.text
    return f"{'s' if is_signed else 'u'}{shape.component.width}"


def _is_integer(component: str) -> bool:
    return component[0] in "su"


def _stored_type(component: str) -> Type:
    return (
        types.integer(int(component[1:])) if _is_integer(component) else FLOATS.get(component, I8)
    )


def _divisor(count: int, most: int) -> int:
    """The largest one that is no more than `most`."""
    return next(each for each in range(min(count, most), 0, -1) if count % each == 0)


def _loop(
    b: VectorBuilder,
    count: int,
    step: int,
    body: Callable[[Expr, list[Expr]], list[Expr]],
    carried: Sequence[Expr] = (),
) -> list[Expr]:
    """Runs the body for 0, `step` and so on. It takes and gives the values that are carried."""
    if count == step:
        return body(b.expr(i64(0)), list(carried))
    before, start, after = b.block, b.new_block(), b.new_block()
    b.jump(start)
    b.move(start)
    index, *phis = (
        b.phi(each.type, [(each, before)]) for each in [i64(0), *(c.value for c in carried)]
    )
    results = body(b.expr(index), [b.expr(phi) for phi in phis])
    following = b.expr(index) + step
    for phi, value in zip([index, *phis], [following, *results]):
        phi.add(value.value, b.block)
    b.branch_back(following.ne(count).value, start, after)
    b.move(after)
    return results


def _tiles(
    b: VectorBuilder,
    size: tuple[int, int],
    tile: tuple[int, int],
    body: Callable[[Expr, Expr], None],
) -> None:
    """Runs the body for the first row and the first column of each tile."""

    def band(row: Expr, _: list[Expr]) -> list[Expr]:
        def one(column: Expr, _: list[Expr]) -> list[Expr]:
            body(row, column)
            return []

        return _loop(b, size[1], tile[1], one)

    _loop(b, size[0], tile[0], band)


class Lines(NamedTuple):
    """Rows of elements in memory, at a fixed distance from each other."""

    b: VectorBuilder
    start: Value
    stride: Expr | int  # bytes
    element: Type

    def address(self, row: Expr, column: Expr, down: int = 0, across: int = 0) -> Value:
        """Of the element so many rows and columns past another."""
        b, size = self.b, self.element.width // 8
        corner = b.offset(self.start, (row * self.stride + column * size).value)
        return b.offset(corner, (row.lift(down) * self.stride + across * size).value)

    def load(self, lanes: int, row: Expr, column: Expr, down: int = 0, across: int = 0) -> Expr:
        """With no lanes, a scalar."""
        type = types.vector(self.element, lanes) if lanes else self.element
        return self.b.expr(self.b.load(type, self.address(row, column, down, across), 1))

    def store(self, value: Value, row: Expr, column: Expr, down: int = 0, across: int = 0) -> None:
        self.b.store(value, self.address(row, column, down, across), 1)


class Copy(NamedTuple):
    """Copies rows of elements. It takes a pointer, an offset and a stride for the target, and then
    for the source. `rows` and `columns` are the source's.
    """

    size: int  # of an element
    rows: int
    columns: int
    transposes: bool

    @property
    def name(self) -> str:
        verb = "transpose" if self.transposes else "copy"
        return f"{verb}.{self.rows}x{self.columns}x{self.size}"

    def build(self, b: VectorBuilder, arguments: Sequence[Value], _: Target) -> None:
        element = types.integer(8 * self.size)
        target, source = (
            Lines(b, b.offset(pointer, offset), b.expr(stride), element)
            for pointer, offset, stride in (arguments[:3], arguments[3:])
        )
        if self.transposes:
            both = self.rows | self.columns
            rows = columns = min(both & -both, LARGEST_SQUARE)
        else:
            rows = _divisor(self.rows, MOST_UNROLLED)
            columns = _divisor(self.columns, (4 * b.width) // self.size)

        def move(row: Expr, column: Expr) -> None:
            vectors = [source.load(columns, row, column, down).value for down in range(rows)]
            if self.transposes:
                vectors, row, column = transpose(b, vectors), column, row
            for down, vector in enumerate(vectors):
                target.store(vector, row, column, down)

        _tiles(b, (self.rows, self.columns), (rows, columns), move)


class Product(NamedTuple):
    """D = A B + C. It takes a pointer, and then the offsets of A, B, C, D and some spare bytes.

    Each element adds its products to C's in order, at no less than 32 bits, and is rounded once.
    D may be C.
    """

    rows: int
    columns: int
    depth: int
    components: tuple[str, ...]  # of A, B, C and D
    saturates: bool

    @property
    def name(self) -> str:
        verb = "saturating_product" if self.saturates else "product"
        return f"{verb}.{self.rows}x{self.columns}x{self.depth}.{'_'.join(self.components)}"

    @property
    def is_known(self) -> bool:
        """Whether SPIR-V says what it computes."""
        if _is_integer(self.components[3]):
            return all(map(_is_integer, self.components))
        return not self.saturates

    @property
    def _sum_type(self) -> Type:
        is_wide = any(_stored_type(each).width == 64 for each in self.components)
        if _is_integer(self.components[3]):
            return I64 if is_wide else I32
        return DOUBLE if is_wide else FLOAT

    @property
    def spare_bytes(self) -> int:
        """For some rows of A, in the type of the sums."""
        return ACCUMULATORS * self.depth * (self._sum_type.width // 8)

    def _widened(self, x: Expr, matrix: int) -> Expr:
        component = self.components[matrix]
        if component in SMALL_FLOATS:
            x = small_floats.decode(x, component)
        return x.to(self._sum_type, signed=component[0] == "s")

    def _narrowed(self, total: Expr, addend: Callable[[], Expr]) -> Expr:
        """An element of D. If it saturates, C's has not been added yet."""
        component, stored = self.components[3], _stored_type(self.components[3])
        if component in SMALL_FLOATS:
            return small_floats.encode(total, component)
        if not self.saturates:
            return total.to(stored)
        return total.to(stored).call(f"{component[0]}add.sat", addend().to(stored))

    def build(self, b: VectorBuilder, arguments: Sequence[Value], target: Target) -> None:
        start, *offsets = arguments
        sum_type, depth = self._sum_type, self.depth
        elements = [*map(_stored_type, self.components), sum_type]
        lengths = depth, self.columns, self.columns, self.columns, depth
        first, second, addend, result, spare = (
            Lines(b, b.offset(start, offset), length * (element.width // 8), element)
            for offset, element, length in zip(offsets, elements, lengths)
        )
        register = (32 * b.width) // sum_type.width
        lanes = _divisor(self.columns, register)
        across = _divisor(self.columns // lanes, 2)
        down = _divisor(self.rows, ACCUMULATORS // across)
        places = [(row, at * lanes) for row in range(down) for at in range(across)]
        zero = b.expr(i64(0))
        is_staged = first.element is not sum_type

        def stage(row: Expr) -> None:
            """Widens rows of A, so that each element can be broadcast by a load."""
            count = _divisor(depth, register)

            def widen(_: Expr, column: Expr) -> None:
                for each in range(down):
                    wide = self._widened(first.load(count, row, column, each), 0)
                    spare.store(wide.value, zero, column, each)

            _tiles(b, (1, depth), (1, count), widen)

        def tile(row: Expr, column: Expr) -> None:
            def added(place: tuple[int, int]) -> Expr:
                return self._widened(addend.load(lanes, row, column, *place), 2)

            def step(k: Expr, sums: list[Expr]) -> list[Expr]:
                factors, top = (spare, zero) if is_staged else (first, row)
                left = [b.splat(factors.load(0, top, k, each).value, lanes) for each in range(down)]
                right = {
                    at: self._widened(second.load(lanes, k, column, 0, at), 1)
                    for _, at in places[:across]
                }
                return [
                    _multiply_add(b.expr(left[each]), right[at], total, target)
                    for (each, at), total in zip(places, sums)
                ]

            nothing = b.expr(b.splat(zero.to(sum_type).value, lanes))
            sums = [nothing if self.saturates else added(place) for place in places]
            for place, total in zip(places, _loop(b, depth, 1, step, sums)):
                value = self._narrowed(total, partial(added, place))
                result.store(value.value, row, column, *place)

        def band(row: Expr, _: Expr) -> None:
            if is_staged:
                stage(row)
            _tiles(b, (1, self.columns), (1, across * lanes), lambda _, at: tile(row, at))

        _tiles(b, (self.rows, 1), (down, 1), band)


def _multiply_add(x: Expr, y: Expr, total: Expr, target: Target) -> Expr:
    """The CPU alone decides on fusing, so that all code for one CPU gives the same bits."""
    return x.call("fma", y, total) if x.is_float and target.has_fma else x * y + total


def named(name: str) -> Copy | Product:
    """The reverse of each routine's `name`."""
    verb, sizes, *components = name.split(".")
    rows, columns, third = map(int, sizes.split("x"))
    if components:
        return Product(rows, columns, third, tuple(components[0].split("_")), verb != "product")
    return Copy(third, rows, columns, verb == "transpose")
