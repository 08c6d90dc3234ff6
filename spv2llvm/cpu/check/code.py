"""Writes the checker's runtime as IR. Every value is a 64-bit integer, an address included."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from spv2llvm.cpu.check.state import Layout
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.types import I64, PTR
from spv2llvm.ir.values import Function, Module, Value

Number = Expr | int
Routine = Callable[..., Number | None]  # of a `Code`, and then of its arguments


class Word:
    """A variable, or a word of memory."""

    def __init__(self, code: Code, address: Value) -> None:
        self._code, self._address = code, address

    def get(self) -> Expr:
        return Expr(self._code.b, self._code.b.load(I64, self._address, 8))

    def set(self, value: Number) -> None:
        self._code.b.store(self._code.number(value).value, self._address, 8)

    def raise_to(self, value: Number) -> None:
        self.set(self.get().max(value))


class Record:
    """The record at an address. A key is a field's name, or that and an index into the field."""

    def __init__(self, code: Code, layout: Layout, address: Expr) -> None:
        self._code, self._layout, self.address = code, layout, address

    def place(self, name: str, index: Number = 0) -> Expr:
        return self.address + ((self._code.number(index) + self._layout.places[name]) * 8)

    def word(self, key: str | tuple[str, Number]) -> Word:
        return self._code.word(self.place(key) if isinstance(key, str) else self.place(*key))

    def __getitem__(self, key: str | tuple[str, Number]) -> Expr:
        return self.word(key).get()

    def __setitem__(self, key: str | tuple[str, Number], value: Number) -> None:
        self.word(key).set(value)


class Code:
    """The body of one function."""

    def __init__(self, function: Function) -> None:
        self.b = FoldingBuilder(function.parent, function.append_basic_block())

    def number(self, value: Number) -> Expr:
        return value.to(I64) if isinstance(value, Expr) else Expr(self.b, i64(value))

    def word(self, address: Expr, index: Number = 0) -> Word:
        place = address + (self.number(index) * 8)
        return Word(self, self.b.cast(op.INTTOPTR, place.value, PTR))

    def record(self, layout: Layout, address: Expr, index: Number = 0) -> Record:
        return Record(self, layout, address + (self.number(index) * (8 * layout.words)))

    def variable(self, value: Number) -> Word:
        made = Word(self, self.b.alloca(I64, 8))
        made.set(value)
        return made

    def when(self, condition: Expr) -> AbstractContextManager[object]:
        return self.b.when(condition.value if condition.width == 1 else condition.ne(0).value)

    @contextmanager
    def rarely(self, condition: Expr) -> Iterator[None]:
        with self.b.when(condition.value) as branch:
            branch.set_metadata("prof", self.b.module.node("branch_weights", 1, 1000))
            yield

    @contextmanager
    def count(self, start: Number, stop: Number, step: int = 1) -> Iterator[Expr]:
        with self.b.count(self.number(start).value, self.number(stop).value, step) as index:
            yield Expr(self.b, index)

    @contextmanager
    def loop(self, goes_on: Callable[[], Expr]) -> Iterator[None]:
        head = self.b.new_block()
        self.b.jump(head)
        self.b.move(head)
        with self.when(goes_on()):
            yield
            self.b.jump(head)

    def ret(self, value: Number = 0) -> None:
        self.b.ret(self.number(value).value)

    def call(self, routine: Routine, *arguments: Number) -> Expr:
        """Of another routine, which is added to the module if it is new."""
        callee = define(self.b.module, routine.__name__, routine, len(arguments))
        callee.linkage = "internal"
        return Expr(self.b, self.b.call(callee, [self.number(each).value for each in arguments]))

    def call_library(self, name: str, *arguments: Number) -> Expr:
        values = [self.number(each).value for each in arguments]
        return Expr(self.b, self.b.call(self.b.declare(name, I64, values, ["nobuiltin"]), values))


def define(module: Module, name: str, routine: Routine, arity: int) -> Function:
    function = module.declare(name, types.function(I64, [I64] * arity), ["nounwind"])
    if not function.blocks:
        code = Code(function)
        code.ret(routine(code, *(Expr(code.b, each) for each in function.args)) or 0)
    return function
