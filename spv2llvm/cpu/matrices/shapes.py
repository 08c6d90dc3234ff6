"""What the JIT needs to know about the type of a cooperative matrix."""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm import limits
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.types import Type
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.opcodes import SCOPE
from spv2llvm.mapping.types import DECLARED, small_float
from spv2llvm.reflection import Reflection

KHR = "spirv.CooperativeMatrixKHR"
NAMES = (KHR, "spirv.CooperativeMatrixNV")
ACCUMULATOR = 2  # of CooperativeMatrixUse


class Shape(NamedTuple):
    """A matrix type, without its use, which makes no difference to how it is stored."""

    component: Type
    scope: int
    rows: int
    columns: int
    encoding: str = ""  # of a float that LLVM holds as an integer
    is_signed: bool = False  # only NV's first version says this in its types

    @property
    def elements(self) -> int:
        return self.rows * self.columns

    @property
    def extent(self) -> tuple[int, int, int]:
        """Matrices in which this is equal give each invocation the same elements."""
        return self.scope, self.rows, self.columns

    @property
    def size(self) -> int:
        """The bytes of one element."""
        return self.component.width // 8

    @property
    def spans_group(self) -> bool:
        """Whether a whole work-group shares it, and not a subgroup."""
        return self.scope == SCOPE["Workgroup"]

    @property
    def transposed(self) -> Shape:
        return self._replace(rows=self.columns, columns=self.rows)

    def resized(self, rows: int, columns: int) -> Type:
        """The type of a matrix that holds the same bits in other rows and columns."""
        return types.target(KHR, [self.component], [self.scope, rows, columns, ACCUMULATOR])


def _checked(shape: Shape) -> Shape:
    if shape.scope not in (SCOPE["Subgroup"], SCOPE["Workgroup"]):
        scope = SCOPE.name(shape.scope)
        raise UnsupportedError(f"a cooperative matrix of {scope} scope cannot be run")
    if shape.component.width not in (8, 16, 32, 64):
        raise UnsupportedError(f"a cooperative matrix of {shape.component} cannot be run")
    if not shape.elements:
        raise InvalidModuleError("a cooperative matrix has no elements")
    if shape.elements > limits.VALUE_ELEMENTS:
        raise UnsupportedError(
            f"a cooperative matrix is past the limit of {limits.VALUE_ELEMENTS} elements"
        )
    return shape


class Shapes:
    """Answers for the types of one module."""

    def __init__(self, reflection: Reflection) -> None:
        self._reflection = reflection
        self._shapes: Lazy[Type, Shape | None] = Lazy(self._shape)
        self._inside: Lazy[Type, frozenset[Shape]] = Lazy(self._find_inside)

    def of(self, type: Type) -> Shape | None:
        """None unless the type is a matrix."""
        return self._shapes[type]

    def needed(self, type: Type, user: str) -> Shape:
        """For an operand or a result that has to be a matrix."""
        shape = self._shapes[type]
        if not shape:
            raise InvalidModuleError(f"{user} needs a cooperative matrix, not {type}")
        return shape

    def inside(self, type: Type) -> frozenset[Shape]:
        """Those of the type itself, or of its members at any depth."""
        return self._inside[type]

    def _find_inside(self, type: Type) -> frozenset[Shape]:
        if shape := self.of(type):
            return frozenset({shape})
        return frozenset().union(*map(self.inside, type.member_types))

    def _shape(self, type: Type) -> Shape | None:
        if type.kind != "target":
            return None
        if type.name in NAMES:
            if len(type.fields) != 1 or len(type.numbers) < 3:
                raise InvalidModuleError(f"{type} lacks its component type, its scope or its size")
            scope, rows, columns = type.numbers[:3]
            return _checked(Shape(type.fields[0], scope, rows, columns))
        listed = self._reflection.decoder.listed
        if type.name != DECLARED or not type.numbers or type.numbers[0] >= len(listed):
            return None
        decl = listed[type.numbers[0]]
        if not decl.op.startswith("TypeCooperativeMatrix"):
            return None
        element = decl.element
        scope, rows, columns = (each.known for each in decl.operands[1:4])
        if None in (scope, rows, columns):
            raise UnsupportedError("the size or the scope of a cooperative matrix is not constant")
        component = self._reflection.layouts.values.of(element)
        shape = Shape(component, scope, rows, columns, small_float(element), element.is_signed)
        return _checked(shape)
