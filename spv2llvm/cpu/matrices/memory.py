"""Where a work-group keeps its cooperative matrices, and which invocation owns each element.

Each subgroup has a *share* of every slot: a whole matrix, or with Workgroup scope, a run of its
elements. A *handle* is the offset of the share of the invocation's own subgroup. Within a share,
element e of lane i is at e * lanes + i.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import ids
from spv2llvm.cpu.matrices.shapes import Shape, Shapes
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.types import I32, I64, VOID
from spv2llvm.ir.values import Value

ALIGNMENT = 64
NOWHERE = 1 << 31  # an offset past the end, at which robust access reads zero and writes nothing
ROUTINE = (
    "nounwind", "willreturn", "convergent", "nomerge",
    "memory(argmem: readwrite, inaccessiblemem: readwrite)",
)  # fmt: skip
APART = (
    "ran a cooperative matrix operation without the rest of its subgroup, "
    "or with other operands than theirs"
)


class MatrixMemory:
    """One local region, which grows as slots are reserved."""

    def __init__(self, kernel: KernelBuilder, shapes: Shapes) -> None:
        settings, group = kernel.settings, ids.group_size(kernel)
        if not (settings.cooperates and settings.uses_subgroups):
            raise UnsupportedError(
                "a cooperative matrix can only be run in a kernel or a compute shader "
                "that has an instruction on whole matrices"
            )
        self.kernel, self.shapes = kernel, shapes
        self.lanes = min(settings.subgroup_size, group)
        if group % self.lanes:
            raise LaunchError(
                f"cooperative matrices need whole subgroups, and a work-group of {group} "
                f"invocations is no multiple of the subgroup size {self.lanes}"
            )
        self.subgroups = group // self.lanes
        self._region, self._size = kernel.add_region("the cooperative matrices", "local", 0), 0
        self.start = kernel.region(self._region)
        self._spares: dict[int, int] = {}  # by their size

    # Slots

    def reserve(self, size: int) -> int:
        """Gives the offset of so many new bytes."""
        start, self._size = self._size, self._size + round_up(size, ALIGNMENT)
        if self._size >= NOWHERE:
            raise UnsupportedError(f"cooperative matrices are past the limit of {NOWHERE} bytes")
        regions = self.kernel.regions
        regions[self._region] = regions[self._region]._replace(size=self._size)
        return start

    def spare(self, size: int) -> int:
        """The offset of so many bytes, which a routine may use while it runs."""
        if size not in self._spares:
            self._spares[size] = self.reserve(size)
        return self._spares[size]

    def _owners(self, shape: Shape) -> int:
        return self.lanes * (self.subgroups if shape.spans_group else 1)

    def length(self, shape: Shape) -> int:
        """The most elements that one invocation owns."""
        return -(-shape.elements // self._owners(shape))

    def _share(self, shape: Shape) -> int:
        return self.length(shape) * self.lanes * shape.size

    def slot_size(self, shape: Shape) -> int:
        return round_up(self._share(shape) * self.subgroups, ALIGNMENT)

    def handle(self, slot: Expr | int, shape: Shape) -> Expr:
        """For a matrix in the slot that starts at this offset."""
        return ids.subgroup_id(self.kernel).to(I64, False) * self._share(shape) + slot

    def new_slot(self, shape: Shape) -> Expr:
        """Gives its handle, which is computed once, at the start of the kernel."""
        with self.kernel.at_start():
            handle = self.handle(self.reserve(self.slot_size(shape)), shape)
        return self.kernel.expr(handle.value)

    def whole(self, handle: Expr, shape: Shape) -> Expr:
        """The offset of the matrix's first element, which another subgroup may own."""
        return handle - self.handle(0, shape) if shape.spans_group else handle

    # Elements

    def place(self, shape: Shape, index: Expr) -> Expr:
        """Which of the matrix's elements, counted row by row, is the invocation's own `index`."""
        place = index.to(I32) * self.lanes + ids.lane(self.kernel)
        if shape.spans_group:
            place += ids.subgroup_id(self.kernel).to(I32) * (self.length(shape) * self.lanes)
        return place

    def is_even(self, shape: Shape) -> bool:
        """Whether all invocations own the same number of elements. Else the rest is padding."""
        return shape.elements % self._owners(shape) == 0

    def own_length(self, shape: Shape) -> Expr:
        """The elements that this invocation owns."""
        most = self.kernel.number(I32, self.length(shape))
        if self.is_even(shape):
            return most
        following = most.lift(shape.elements).call("usub.sat", self.place(shape, most.lift(0)))
        return (following + (self.lanes - 1)).udiv(self.lanes).call("umin", most)

    def at(self, offset: Expr, shape: Shape, place: Expr) -> Value:
        """The address of the element that lies so many places past an offset."""
        return self.kernel.offset(self.start, offset + place.to(I64, False) * shape.size)

    def element(self, handle: Expr, shape: Shape, index: Expr) -> Value:
        """The address of one of the invocation's own elements."""
        return self.at(handle, shape, index.to(I32) * self.lanes + ids.lane(self.kernel))

    def checked(self, handle: Expr, index: Expr, count: int, name: str) -> tuple[Expr, Expr]:
        """A handle and an index that are safe to use, where the index has to be below `count`."""
        kernel, inside = self.kernel, index.to(I64).below(count)
        if kernel.settings.bounds in abi.DROPPING:
            handle = inside.select(handle, NOWHERE)
        if kernel.settings.bounds in abi.REPORTING and inside.value.known != 1:
            kernel.require(inside, Site("element", words=(name,)), index)
        return handle, index.to(I64).call("umin", count - 1)

    @contextmanager
    def each_element(self, shape: Shape, with_padding: bool = True) -> Iterator[Expr]:
        """A loop over the indices of the invocation's own elements."""
        kernel = self.kernel
        with kernel.b.count(i32(0), self.length(shape)) as counter:
            index = kernel.expr(counter)
            if with_padding or self.is_even(shape):
                yield index
            else:
                with kernel.b.when(self.place(shape, index).below(shape.elements).value):
                    yield index

    def read(self, handle: Expr, shape: Shape, index: Expr) -> Expr:
        return self.kernel.read(shape.component, self.element(handle, shape, index))

    def write(self, handle: Expr, shape: Shape, index: Expr, value: Expr) -> None:
        self.kernel.store_scalar(value.value, value.type, self.element(handle, shape, index))

    def fill(self, target: Expr, shape: Shape, value: Expr) -> None:
        with self.each_element(shape) as index:
            self.write(target, shape, index, value)

    def copy(self, target: Expr, source: Expr, shape: Shape) -> None:
        if target.value is not source.value:
            with self.each_element(shape) as index:
                self.write(target, shape, index, self.read(source, shape, index))

    # Whole matrices

    @contextmanager
    def together(self, shape: Shape) -> Iterator[None]:
        """Around code that touches elements which other invocations own."""
        kernel = self.kernel
        if shape.spans_group:
            kernel.barrier()
        else:
            kernel.fence()
        yield
        if shape.spans_group:
            kernel.barrier()

    def run(self, shape: Shape, routine: str, operands: Sequence[Value]) -> None:
        """Calls one of `routines`, once for all who share a matrix. Use it inside `together`."""
        kernel = self.kernel
        is_first = ids.subgroup_id(kernel).eq(0)
        with kernel.b.when(is_first.value) if shape.spans_group else nullcontext():
            site = kernel.site(Site(APART, finding="barrier"))
            kernel.pseudo(f"lanes.matrix.{routine}", VOID, [site, *operands], ROUTINE)
