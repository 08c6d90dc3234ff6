"""Builds loops over a matrix's elements, in the place of one instruction of the source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.matrices.shapes import Shape, Shapes
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.constants import Poison, i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import I8, I32, PTR, VOID, Type
from spv2llvm.ir.values import Block, Function, Value
from spv2llvm.mapping.calls import name_of

# On a VectorExtractDynamic: its index counts all of a matrix's elements, whoever owns them.
ANYWHERE = "anywhere"


class Element(NamedTuple):
    """One of an invocation's own elements."""

    own: Value  # its index among them
    row: Expr
    column: Expr


class Expansion:
    """Emits what stands for one call, at the end of a block."""

    def __init__(self, source: SourceKernel, shapes: Shapes, inst: Call, block: Block) -> None:
        self.source, self.shapes, self.inst, self.name = source, shapes, inst, name_of(inst)
        self.b = FoldingBuilder(source.module, block)
        self.b.location = {key: node for key, node in inst.metadata.items() if key == "dbg"}

    def expr(self, value: Value) -> Expr:
        return Expr(self.b, value)

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise InvalidModuleError(f"{self.name} {problem}")

    def literal(self, value: Value, what: str) -> int:
        if value.known is None:
            raise UnsupportedError(f"the {what} of {self.name} is not a constant")
        return value.known

    def shape(self, type: Type) -> Shape:
        return self.shapes.needed(type, self.name)

    def instruction(
        self,
        name: str,
        type: Type,
        operands: Sequence[Value],
        postfix: str = "",
        pointee: Type = I8,
    ) -> Value:
        """A `__spirv_` call. One that others take part in must not be inside a new loop."""
        made = self.source.calls.call(self.b, name, type, operands, postfix, pointee)
        made.token = self.inst.token if "convergent" in made.callee.attributes else None
        return made

    def call_back(self, function: Value, type: Type, arguments: Sequence[Value]) -> Value:
        signature = types.function(type, [each.type for each in arguments])
        if not isinstance(function, Function) or function.ftype is not signature:
            raise InvalidModuleError(f"{self.name} needs a function of the type {signature}")
        made = self.b.call(function, arguments)
        made.token = self.inst.token
        return made

    def meet(self, shape: Shape) -> None:
        """Waits for all who share a matrix."""
        self.instruction("ControlBarrier", VOID, [i32(shape.scope), i32(shape.scope), i32(0)])

    @contextmanager
    def each_element(self, type: Type) -> Iterator[Element]:
        b, matrix = self.b, Poison(type)
        with b.count(i32(0), self.instruction("CooperativeMatrixLengthKHR", I32, [matrix])) as own:
            pair = types.vector(I32, 2)
            place = self.instruction("CooperativeMatrixGetCoordinateEXT", pair, [matrix, own])
            yield Element(own, *map(self.expr, b.parts(place)))

    def get(self, matrix: Value, element: Element) -> Value:
        component = self.shape(matrix.type).component
        return self.instruction("VectorExtractDynamic", component, [matrix, element.own])

    def peek(self, matrix: Value, row: Expr, column: Expr) -> Value:
        """Any invocation's element. There must be a `meet` before and after."""
        shape = self.shape(matrix.type)
        operands = [matrix, (row * shape.columns + column).value]
        return self.instruction("VectorExtractDynamic", shape.component, operands, f"_{ANYWHERE}")

    def put(self, variable: Value, element: Element, value: Value) -> None:
        """Writes an element of a variable that holds a matrix."""
        self.b.store(value, self.instruction("AccessChain", PTR, [variable, element.own]))
