"""The debug instructions inside functions: scopes, lines, and the places of variables."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir.builder import Builder
from spv2llvm.ir.debug import Location, spelled
from spv2llvm.ir.instructions import Call, DebugRecord, IndirectCall
from spv2llvm.ir.values import Node, Phi, Value
from spv2llvm.reader.context import Body, ModuleContext
from spv2llvm.reader.debug import expressions
from spv2llvm.reader.debug.entities import Entities, Entity
from spv2llvm.reader.debug.nodes import Nodes
from spv2llvm.reader.debug.scopes import column_of
from spv2llvm.reader.sections import FunctionSource
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction

EXTENDED = (OP["ExtInst"], OP["ExtInstWithForwardRefsKHR"])
NOT_INLINED = Entity()


class FunctionDebug:
    """Gives one function's instructions their locations, and adds its debug records."""

    def __init__(self, nodes: Nodes, function: Entity, b: Builder) -> None:
        self.nodes, self.entities, self.function, self.b = nodes, nodes.entities, function, b
        self.records: list[tuple[DebugRecord, int]] = []  # with the ids of their values
        self.enter()
        b.function.set_metadata("dbg", nodes.made[function])

    def enter(self) -> None:
        """A scope and a line last until the end of their block."""
        self.scope, self.inlined = self.function, NOT_INLINED
        self.place: Location | None = None

    def _is_here(self, scope: Entity, inlined: Entity) -> bool:
        """Whether a chain of calls leads from this function to the scope, as LLVM requires."""
        scopes = [
            scope,
            *(self.entities[e["scope"]] for e in self.entities.chain(inlined, "inlined")),
        ]
        functions = [self.nodes.function_of[each] for each in scopes]
        return all(functions) and functions[-1] is self.function

    def _location(self, place: Location, scope: Entity, inlined: Entity) -> dict[str, Node]:
        nodes, ref = self.nodes, self.nodes.made[scope].ref
        if place.line and place.file != nodes.path(scope["source"]):
            file = nodes.file_named(place.file)
            ref = nodes.shared[
                f"!DILexicalBlockFile(scope: {ref}, file: {file}, discriminator: 0)"
            ].ref
        text = spelled(
            "DILocation",
            line=str(place.line),
            column=column_of(place.column),
            scope=ref,
            inlinedAt=nodes.ref(inlined.id, "InlinedAt"),
        )
        return {"dbg": nodes.shared[text]}

    def move(self, place: Location | None) -> None:
        self.place = place
        self.b.location = self._location(place, self.scope, self.inlined) if place else {}

    def read(self, inst: Instruction) -> None:
        entity = self.entities.decode(inst)
        if entity.kind == "Line":
            self.move(Location(self.nodes.path(entity["source"]), entity["line"], entity["column"]))
        elif entity.kind == "NoLine":
            self.move(None)
        elif entity.kind in ("Scope", "NoScope"):
            self.scope, self.inlined = (
                self.entities[entity["scope"]],
                self.entities[entity["inlined"]],
            )
            if not self._is_here(self.scope, self.inlined):
                self.scope, self.inlined = self.function, NOT_INLINED
            self.move(self.place)
        elif entity.kind in ("Declare", "Value") and not self.b.block.is_terminated:
            self._record(entity)

    def _expression(self, entity: Entity, variable: Entity) -> str | None:
        """With the part of the variable that the instruction's indices select. None if unknown."""
        found, layouts = (
            expressions.operations(self.entities, entity["expression"]),
            self.nodes.layouts,
        )
        part = layouts.part(variable["base"], [*map(self.entities.constant, entity.rest)])
        if found is None or part is None:
            return None
        (offset, size), whole = part, layouts.size(variable["base"])
        if found and found[-1][0] == expressions.FRAGMENT:
            inner, size = found.pop()[1]
            offset += inner
        if (offset, size) == (0, whole):
            return expressions.text(found)
        if not size or (whole and offset + size > whole):
            return None
        return expressions.text([*found, (expressions.FRAGMENT, [offset, size])])

    def _record(self, entity: Entity) -> None:
        """A variable is in its own scope, wherever the instruction that names it stands."""
        nodes, variable, inlined = self.nodes, self.entities[entity["variable"]], self.inlined
        if variable.kind == "InlinedVariable":
            variable, inlined = (
                self.entities[variable["variable"]],
                self.entities[variable["inlined"]],
            )
        scope = self.entities[variable["parent"]]
        if variable.kind != "LocalVariable":
            return
        if (
            nodes.function_of[scope] is not nodes.function_of[self.scope]
            and inlined is self.inlined
        ):
            inlined = NOT_INLINED
        if not self._is_here(scope, inlined):
            return
        place = self.place or Location(nodes.path(variable["source"]), variable["line"], 0)
        expression = self._expression(entity, variable)
        record = DebugRecord(
            entity.kind == "Declare", nodes.made[variable], expression or "!DIExpression()"
        )
        record.metadata = self._location(place, scope, inlined)
        self.b.out.append(record)
        self.records.append((record, entity["value"] if expression else 0))

    def finish(self, r: Body) -> None:
        """A record may name a value that is defined after it, and may stand before a phi."""
        for record, id in self.records:
            value: Value | None = r.values.get(id) or r.context.values.get(id)
            record.value = value if value and value.type.kind not in ("void", "token") else None
        nowhere = self._location(Location("", 0, 0), self.function, NOT_INLINED)
        for block in self.b.function.blocks:
            block.instructions.sort(key=lambda inst: not isinstance(inst, Phi))
            for inst in block.instructions:
                if isinstance(inst, (Call, IndirectCall)) and "dbg" not in inst.metadata:
                    inst.metadata = inst.metadata | nowhere  # LLVM wants one, to inline it


class ModuleDebug:
    """Finds the DebugFunction of each function."""

    def __init__(self, entities: Entities) -> None:
        self.entities, self.nodes = entities, Nodes(entities)
        self.described = {each["function"]: each for each in entities.of_kind("Function")}
        self.taken: set[Entity] = set()  # LLVM lets each describe only one function

    def _own(self, body: Sequence[Instruction]) -> Entity | None:
        """The one that its DebugFunctionDefinition names, or else its first DebugScope."""
        for inst in body:
            if (inst[0] & 0xFFFF) in EXTENDED and inst[3] in self.entities.sets:
                entity = self.entities.decode(inst)
                if entity.kind == "FunctionDefinition":
                    return self.entities[entity["described"]]
                if entity.kind == "Scope" and not entity["inlined"]:
                    return self.nodes.function_of[self.entities[entity["scope"]]]
        return None

    def start(self, source: FunctionSource, b: Builder) -> FunctionDebug | None:
        function = self.described.get(source.id) or self._own(source.body)
        if not function or function.kind != "Function" or function in self.taken:
            return None
        self.taken.add(function)
        return FunctionDebug(self.nodes, function, b)


def of_module(context: ModuleContext) -> ModuleDebug | None:
    entities = Entities(context)
    return ModuleDebug(entities) if entities.of_kind("CompilationUnit") else None
