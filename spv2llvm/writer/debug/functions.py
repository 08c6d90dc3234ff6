"""The debug instructions inside a function: scopes, lines, and the places of variables."""

from __future__ import annotations

from functools import cached_property

from spv2llvm.ir import constants
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.debug import Described
from spv2llvm.ir.instructions import Alloca, DebugRecord
from spv2llvm.ir.types import I1, I32, VOID, Type
from spv2llvm.ir.values import Argument, Block, Function, Inst, Node, Value
from spv2llvm.lazy import Lazy
from spv2llvm.writer.debug import expressions
from spv2llvm.writer.debug.entities import Entities
from spv2llvm.writer.debug.section import Operands
from spv2llvm.writer.emit.code import Code

Line = tuple[Described | None, int, int]  # a file, a line and a column


class FunctionDebug:
    """Adds to the code of a function that has a subprogram."""

    def __init__(self, entities: Entities, code: Code, function: Function) -> None:
        self.entities, self.section, self.out = entities, entities.section, code.out
        self.code, self.function, self.own = code, function, function.metadata["dbg"]
        self.places = Lazy(self._place)
        entities.functions[self.own] = function
        self.enter(function.blocks[0])

    def _emit(self, kind: str, operands: Operands) -> None:
        self.code.op("ExtInst", self.out.type(VOID), *self.section.encoded(kind, operands).words)

    def enter(self, block: Block) -> None:
        """A scope and a line last until the end of their block."""
        self.block = block
        self.scope: Operands | None = None
        self.line: Line | None = None

    def start(self) -> None:
        """Runs after the function's variables."""
        e = self.entities
        operands = {"described": e.ids[self.own], "function": e.symbols.function(self.function)}
        if not self.section.set.is_opencl:
            self._emit("FunctionDefinition", operands)

    def _place(self, node: Node) -> tuple[Operands, Line]:
        e, location = self.entities, self.entities.described[node]
        scope = e.at(location, "scope")
        operands = {"scope": e.scope(scope)}
        if outer := location.node_at("inlinedAt"):
            operands["inlined"] = e.ids[outer]
        return operands, (
            scope and e.at(scope, "file"),
            location.number("line"),
            location.number("column"),
        )

    def locate(self, inst: Inst) -> None:
        """Says where the next instruction is from. One that has no place keeps the scope."""
        node, is_opencl = inst.metadata.get("dbg"), self.section.set.is_opencl
        scope, line = self.places[node] if node else (self.scope, None)
        if line and not line[1] and self.entities.is_strict and not is_opencl:
            line = None  # spirv-val refuses a DebugLine of 0
        if scope and scope != self.scope:
            self._emit("Scope", scope)
        if line and line != self.line:
            file, number, column = line
            if is_opencl:
                self.code.effect("Line", self.out.string(file.path if file else ""), number, column)
            else:
                place = {
                    "line": number,
                    "last_line": number,
                    "column": column,
                    "last_column": column,
                }
                self._emit("Line", {"source": self.entities.source(file), **place})
        elif self.line and not line:
            self.code.effect("NoLine") if is_opencl else self._emit("NoLine", {})
        self.scope, self.line = scope, line

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.function)

    @cached_property
    def homes(self) -> dict[Value, Block]:
        return {inst: block for block in self.function.blocks for inst in block.instructions}

    def _may_be_named(self, type: Type) -> bool:
        """Whether a debug instruction can use such a value with no further capability or rule."""
        out = self.out
        if type.kind == "pointer":
            return out.flavour.has_addresses and out.decls.get(type) in out.ids
        if type.kind == "target" or (out.needs.only_stored and 1 < type.scalar.width < 32):
            return False
        return type in (I1, I32) or out.decls.get(type) in out.ids

    def _id(self, value: Value | None) -> int | None:
        """None if the passes have removed the value, or have moved it where it does not reach."""
        ids = self.code.ids
        if isinstance(value, (Alloca, Argument)):
            return (
                ids.get(value)
                if value.type.kind == "pointer" or self._may_be_named(value.type)
                else None
            )
        if isinstance(value, constants.NUMBERS) and not self._may_be_named(value.type):
            fits = value.type.width <= (64 if self.out.flavour.has_addresses else 32)
            return self.section.number(value.bits) if fits else None
        is_address = value and value.type.kind == "pointer" and self.out.flavour.has_addresses
        if not value or not ((is_address and value in ids) or self._may_be_named(value.type)):
            return None
        if isinstance(value, (*constants.NUMBERS, constants.Zero)):
            return ids[value]
        if isinstance(value, Inst) and value in ids:
            home = self.homes[value]
            return (
                ids[value] if home is self.block or self.graph.dominates(home, self.block) else None
            )
        if value.type.lanes and all(isinstance(each, constants.NUMBERS) for each in value.operands):
            return ids[value] if isinstance(value, constants.Aggregate) else None
        return ids.get(value)

    def record(self, record: DebugRecord) -> None:
        """Where a value cannot be stated it is undefined, so that a debugger shows no stale one."""
        words, value = expressions.words_of(record.expression), record.value
        computing, fragment = expressions.split_fragment(words)
        is_variable = isinstance(value, (Alloca, Argument)) and value.type.kind == "pointer"
        is_declared = record.is_address and is_variable and not (value and value.operands)
        if record.is_address and not is_declared:  # only a variable or a parameter can be declared
            words = [*computing, "DW_OP_deref", *fragment]
        id, expression = self._id(value), expressions.expression(self.section, words)
        if not (id and expression):
            if record.is_address:
                return
            type = value.type if value and self._may_be_named(value.type) else I32
            id = self.code.ids[constants.Undef(type)]
            expression = expressions.expression(self.section, fragment)
        self.locate(record)
        operands = {"variable": self.entities.ids[record.variable], "value": id}
        self._emit("Declare" if is_declared else "Value", {**operands, "expression": expression})
