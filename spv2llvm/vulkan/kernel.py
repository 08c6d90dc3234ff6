"""Emits the code of one kernel, or of one routine that kernels call."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.types import I32, VOID, Type
from spv2llvm.ir.values import Function, Value
from spv2llvm.library import registry
from spv2llvm.library.emitter import Emitter
from spv2llvm.library.maths.libm import ROUTINES
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.entries import EntryPoint
from spv2llvm.mapping.opcodes import SCOPE, SEMANTICS
from spv2llvm.mapping.storage import SPACE
from spv2llvm.vulkan.shader import Shader


def required_size(entry: EntryPoint) -> list[int] | None:
    """The work-group size, unless the launch chooses it."""
    if entry.mode("LocalSizeId"):
        raise UnsupportedError(f"the work-group size of {entry.function.ref} is a spec constant")
    size = entry.mode("LocalSize")
    return list(size) if size else None


class Routine(Emitter):
    """Emits the library's code with only what every Vulkan device has."""

    def __init__(self, shader: Shader, function: Function) -> None:
        self.shader, self.function, self.layout = shader, function, shader.layout
        self.b = FoldingBuilder(shader.module)

    def op(self, name: str, type: Type, *operands: Expr | int) -> Expr:
        """A SPIR-V instruction. A Python number is a 32-bit integer."""
        values = [i32(each) if isinstance(each, int) else each.value for each in operands]
        return self.expr(self.shader.calls.call(self.b, name, type, values))

    def scalars(self, value: Value) -> list[Expr]:
        if value.type.lanes or value.type.is_aggregate:
            return [each for part in self.b.parts(value) for each in self.scalars(part)]
        return [self.expr(value)]

    def assembled(self, type: Type, scalars: Iterable[Value]) -> Value:
        """The reverse of `scalars`."""
        rest = iter(scalars)
        if type.lanes or type.is_aggregate:
            parts = [self.assembled(type.member(at), rest) for at in constants.members(type)]
            return self.b.compose(type, parts)
        return next(rest)

    def vector(self, lanes: Sequence[Expr]) -> Expr:
        """One lane stays a scalar."""
        if len(lanes) == 1:
            return lanes[0]
        type = types.vector(lanes[0].type, len(lanes))
        return self.expr(self.b.compose(type, [lane.value for lane in lanes]))

    def offset(self, address: Value, distance: Expr | int) -> Value:
        return self.b.offset(address, distance if isinstance(distance, int) else distance.value)

    def read(self, type: Type, address: Value) -> Expr:
        return self.expr(self.b.load(type, address))

    def store(self, values: Iterable[Value], type: Type, address: Value) -> None:
        self.b.store(self.assembled(type, values), address, self.layout.align(type.scalar))

    def _routine(self, name: str, parameters: list[Type]) -> Function:
        shader, result = self.shader, parameters[0]
        if (name, result) not in shader.routines:
            symbol = f"spv2llvm.{name}.{result.intrinsic_name}"
            made = Function(shader.module, types.function(result, parameters), symbol)
            made.linkage, made.attributes = "internal", {"nounwind", "willreturn", "memory(none)"}
            shader.routines[name, result] = made
            inner = Routine(shader, made)
            inner.b.move(made.append_basic_block())
            inner.b.ret(ROUTINES[name](*map(inner.expr, made.args)).value)
        return shader.routines[name, result]

    def libm(
        self,
        name: str,
        arguments: Sequence[Expr],
        wanted: Expr | None = None,
        otherwise: Expr | None = None,
    ) -> Expr:
        b, type = self.b, arguments[0].type
        values = [registry.widened(each).value for each in arguments]
        routine = self._routine(name, [each.type for each in values])
        if not (wanted and otherwise):
            return self.expr(b.call(routine, values)).to(type)
        before = b.block
        with b.when(wanted.value):
            found = self.expr(b.call(routine, values)).to(type).value, b.block
        return self.expr(b.phi(type, [(otherwise.value, before), found]))


class Kernel(Routine):
    """Also knows where an invocation is in its launch."""

    def __init__(self, shader: Shader, entry: EntryPoint) -> None:
        super().__init__(shader, entry.function)
        self.entry, self.required = entry, required_size(entry)
        self._cells: dict[int, Value] = {}

    def built_in(self, name: str, lanes: int = 0) -> list[Expr]:
        type = types.vector(I32, lanes) if lanes else I32
        return self.scalars(self.b.load(type, self.shader.built_in(name, type)))

    def local_size(self) -> list[Expr]:
        if self.required:
            return [self.number(I32, each) for each in self.required]
        self.shader.free_size()
        return [self.op("SpecConstant", I32, axis, 1) for axis in range(3)]

    def group_size(self) -> Expr:
        x, y, z = self.local_size()
        return x * y * z

    def local_index(self) -> Expr:
        return self.built_in("LocalInvocationIndex")[0]

    def barrier(
        self, memories: int = SEMANTICS["WorkgroupMemory"], scope: str = "Workgroup"
    ) -> None:
        semantics = memories | SEMANTICS["AcquireRelease"]
        self.op("ControlBarrier", VOID, SCOPE[scope], SCOPE[scope], semantics)

    def cell(self, type: Type, index: Expr) -> Value:
        """The address of local memory in which each invocation has room for one such scalar."""
        shader, size = self.shader, max(self.layout.size(type), 4)
        if size not in self._cells:
            room: int | Decl
            if self.required:
                room = size * math.prod(self.required)
            else:
                room = shader.word(size)
                for each in shader.free_size():
                    room = shader.computed("IMul", room, each)
            self._cells[size] = shader.stand_in(SPACE["Workgroup"])
            shader.add_region(self._cells[size], "local", "", room)
        return self.offset(self._cells[size], index * size)


class Call(registry.Call):
    """A call in a kernel that becomes a shader."""

    kernel: Kernel


# The shared library's functions, and those that a shader has in another way.
FUNCTIONS = registry.Library(registry.FUNCTIONS)
whole, lanewise = FUNCTIONS.whole, FUNCTIONS.lanewise
