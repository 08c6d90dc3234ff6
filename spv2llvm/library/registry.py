"""How library functions are declared."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import instructions
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, Type
from spv2llvm.library.emitter import Emitter
from spv2llvm.mapping.calls import builtin
from spv2llvm.mapping.opcodes import SCOPE

Vector = list[Expr]  # the scalars of any value
F = TypeVar("F", bound=Callable[..., Any])


class Call:
    """A call of a built-in function. Each back end has a subclass, with its own `kernel`."""

    def __init__(self, kernel: Emitter, inst: instructions.Call, name: str) -> None:
        self.kernel, self.inst, self.name, self.type = kernel, inst, name, inst.type
        found = builtin(inst)
        self.postfixes, self.rounding = (found.postfixes, found.rounding) if found else ((), "")
        self.sources = found.encodings("from") if found else []  # of operands that are small floats
        self.targets = found.encodings("to") if found else []  # of such a result

    def pointee(self, index: int) -> Type | None:
        """What an operand points to, if the callee's mangled name says."""
        found = builtin(self.inst)
        pointee = found.parameters[index].pointee if found and found.parameters[index:] else None
        return pointee.type if pointee else None

    def literal(self, operand: Vector, what: str) -> int:
        known = operand[0].value.known
        if known is None:
            raise UnsupportedError(f"the {what} of {self.name} is not a constant")
        return known

    def enumerant(self, operand: Vector, what: str, known: Container[int]) -> int:
        number = self.literal(operand, what)
        if number not in known:
            raise InvalidModuleError(f"{self.name} cannot have the {what} {number}")
        return number

    def require(self, holds: object, problem: str) -> None:
        """For a rule on operands that `signatures` has no letter for."""
        if not holds:
            raise InvalidModuleError(f"{self.name} {problem}")

    def is_work_group(self, scope: Vector) -> bool:
        """Of an execution scope. A wider one cannot be run, as groups do not all run at once."""
        name = SCOPE.name(self.literal(scope, "scope"))
        if name not in ("Workgroup", "Subgroup", "Invocation"):
            raise UnsupportedError(f"Op{self.name} with the execution scope {name} cannot be run")
        return name == "Workgroup"

    def fused(self, x: Expr, y: Expr, addend: Expr) -> Expr:
        """x * y + addend, in one rounding unless the shader forbids it."""
        strict = self.kernel.is_shader and "contract" not in self.inst.flags
        return x * y + addend if strict else x.fma(y, addend)


def _names(prefixed: str) -> list[str]:
    """`ocl_ a b` stands for `ocl_a ocl_b`. A word that ends in `_` or `.` is a prefix."""
    found, prefix = [], ""
    for word in prefixed.split():
        if word[-1] in "_.":
            prefix = word
        else:
            found.append(prefix + word)
    return found


def widened(x: Expr) -> Expr:
    """A half or a bfloat as a float; anything else as it is."""
    return x.to(FLOAT) if x.is_float and x.width == 16 else x


class Library(dict[str, Callable[..., Expr | Sequence[Expr] | None]]):
    """Functions by their names. Each takes the call and each argument's scalars."""

    def whole(self, listed: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.update(dict.fromkeys(_names(listed), function))
            return function

        return register

    def lanewise(self, listed: str, widen: bool = False) -> Callable[[F], F]:
        """For a function of the call and one scalar of each. `widen` runs halves as floats."""

        def register(function: F) -> F:
            self.whole(listed)(partial(_each_lane, function, widen))
            return function

        return register

    def formulas(self, table: dict[str, Callable[..., Expr]], widen: bool = False) -> None:
        """For functions of the scalars alone."""
        for listed, formula in table.items():
            self.lanewise(listed, widen)(lambda _, *row, formula=formula: formula(*row))

    def run(self, call: Call, *arguments: Vector) -> Vector:
        result = self[call.name](call, *arguments)
        return [result] if isinstance(result, Expr) else list(result or ())


def _each_lane(function: Callable[..., Expr], widen: bool, call: Call, *given: Vector) -> Vector:
    count, found = max(map(len, given)), []
    if any(count % len(argument) for argument in given if argument):
        raise InvalidModuleError(f"the operands of {call.name} differ in their lanes")
    for row in zip(*[argument * (count // len(argument)) for argument in given if argument]):
        if widen and row[0].width == 16:
            found.append(function(call, *map(widened, row)).to(row[0].type))
        else:
            found.append(function(call, *row))
    return found


FUNCTIONS = Library()  # those that are the same for every back end
whole, lanewise, formulas = FUNCTIONS.whole, FUNCTIONS.lanewise, FUNCTIONS.formulas


def union(values: Iterable[Expr]) -> Expr:
    """The bitwise or of one or more values."""
    return reduce(lambda left, right: left | right, values)


def pick(choices: Sequence[Expr], index: Expr) -> Expr:
    """The first, for an index out of range."""
    chosen = choices[0]
    for at, choice in enumerate(choices[1 : 1 << index.width], 1):
        chosen = index.eq(at).select(choice, chosen)
    return chosen
