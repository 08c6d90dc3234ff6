"""What the library needs from the back end for which it emits code."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence

from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value


class Emitter(ABC):
    """Emits one invocation's work, for a CPU or for a compute shader."""

    b: FoldingBuilder
    layout: DataLayout
    is_shader: bool = False  # whether the source is one, so that Vulkan's rules hold for it
    has_fma: bool = False  # whether `Expr.fma` is sure to round only once
    # Whether a float's function may be computed in double, at little cost and on any device.
    has_cheap_doubles: bool = False
    natives: Collection[str] = ()  # the operations that `native` takes

    def expr(self, value: Value) -> Expr:
        return Expr(self.b, value)

    def number(self, type: Type, value: float) -> Expr:
        return Expr(self.b, constants.number(type, value))

    def native(self, name: str, type: Type, arguments: Sequence[Value]) -> Expr:
        raise NotImplementedError(name)

    @abstractmethod
    def libm(
        self,
        name: str,
        arguments: Sequence[Expr],
        wanted: Expr | None = None,
        otherwise: Expr | None = None,
    ) -> Expr:
        """The function that C has under this name, only in the invocations that want it."""

    @abstractmethod
    def offset(self, address: Value, distance: Expr | int) -> Value: ...

    @abstractmethod
    def read(self, type: Type, address: Value) -> Expr:
        """Loads a scalar."""

    @abstractmethod
    def store(self, values: Iterable[Value], type: Type, address: Value) -> None:
        """Stores a value of this type, which is given as its scalars."""
