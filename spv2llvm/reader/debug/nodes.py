"""Makes LLVM's metadata for debug instructions.

A node is made empty when it is first named, and is filled in later. So entities may refer to each
other in any order, and in cycles.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from spv2llvm.ir.debug import register_unit, spelled
from spv2llvm.ir.text.names import quote
from spv2llvm.ir.values import Node
from spv2llvm.lazy import Lazy
from spv2llvm.mapping import debug_info
from spv2llvm.reader.debug.entities import Entities, Entity
from spv2llvm.reader.debug.layouts import Layouts

Describe = Callable[["Nodes", Entity], str]
DESCRIBE: dict[str, Describe] = {}  # by an entity's kind: gives the text of its node
SCOPES = ("CompilationUnit", "Function", "LexicalBlock", "TypeComposite", "Module")
CHECKSUM_DIGITS = dict(zip(debug_info.CHECKSUMS, (32, 40, 64)))


def describes(*kinds: str) -> Callable[[Describe], Describe]:
    def register(describe: Describe) -> Describe:
        DESCRIBE.update(dict.fromkeys(kinds, describe))
        return describe

    return register


def string(text: str) -> str:
    """A field's value, which is left out if it is empty."""
    return text and quote(text)


def flag_names(flags: int) -> str:
    names = [name for name, bit in debug_info.FLAGS.items() if flags & bit]
    return " | ".join(filter(None, [debug_info.ACCESSES[flags & 3], *names]))


def is_namespace(entity: Entity) -> bool:
    return entity.kind == "LexicalBlock" and "name" in entity.texts


def is_placeholder(entity: Entity) -> bool:
    """Whether it is the variable that the writer gives an array whose length is not known."""
    return entity.kind == "GlobalVariable" and not (entity.text("name") or entity["line"])


class Nodes:
    """The nodes of one module's entities, and what has to be looked up to describe them."""

    def __init__(self, entities: Entities) -> None:
        self.entities, self.context = entities, entities.context
        self.module, self.layouts = self.context.module, Layouts(entities)
        self.made = Lazy(self._start)
        self.pending: list[Entity] = []
        self.shared = Lazy[str, Node](lambda text: Node(self.module, text=text))
        self.files = Lazy(self._file)
        self.function_of = Lazy(self._function_of)
        self.units = entities.of_kind("CompilationUnit")
        self.arguments = entities.argument_numbers()
        self.owners = {
            entities[id]: each for each in entities.of_kind("TypeComposite") for id in each.rest
        }
        self.templates = {
            entities[each.id]: each.rest for each in entities.of_kind("TypeTemplate") if each.rest
        }
        self.methods: dict[Entity, list[Entity]] = defaultdict(list)  # by their class
        for each in entities.of_kind("FunctionDeclaration"):
            self.methods[entities[each["parent"]]].append(each)
        # What a function or a compilation unit lists, although no code may name it.
        self.held: dict[Entity, list[Entity]] = defaultdict(list)
        self.continued: dict[Entity, str] = defaultdict(str)  # the rest of each source's text
        self._sort()
        # An LLVM with assertions aborts if an import comes before its file in the text.
        for each in entities.of_kind("ImportedEntity"):
            self.files[each["source"]]

    def _sort(self) -> None:
        source, numbered = Entity(), set()
        for each in self.entities.listed:
            if each.kind == "Source":
                source = each
            elif each.kind == "SourceContinued":
                self.continued[source] += each.text("text")
            elif each.kind in ("LocalVariable", "ImportedEntity"):
                function = self.function_of[self.entities[each["parent"]]]
                self.held[function or self.unit_of(each)].append(each)
                if (function, self.arguments.get(each)) in numbered:  # LLVM allows only one
                    self.arguments.pop(each, None)
                numbered.add((function, self.arguments.get(each)))
            elif is_placeholder(each):
                continue
            elif each.kind in ("GlobalVariable", "TypeEnum", "TypeComposite", "Typedef"):
                self.held[self.unit_of(each)].append(each)

    def _start(self, entity: Entity) -> Node:
        self.pending.append(entity)
        return Node(self.module, text="!{}")

    def _function_of(self, scope: Entity) -> Entity | None:
        """The function that this is, or is a block of."""
        for each in self.entities.chain(scope, "parent"):
            if is_namespace(each) or not each.kind.startswith("LexicalBlock"):
                return each if each.kind == "Function" else None
        return None

    def unit_of(self, entity: Entity) -> Entity:
        *_, outermost = self.entities.chain(entity, "parent")
        return outermost if outermost.kind == "CompilationUnit" else self.units[0]

    def ref(self, id: int, *kinds: str) -> str:
        """Empty unless the entity's kind starts with one of these."""
        entity = self.entities[id]
        is_wanted = entity.kind.startswith(kinds) and entity.kind in DESCRIBE
        return self.made[entity].ref if is_wanted else ""

    def type(self, id: int) -> str:
        entity = self.entities[id]
        is_void = entity.text("name") == debug_info.VOID and entity.kind == "TypeBasic"
        found = "null" if is_void else self.ref(id, "Type") or "null"
        if entity.id and (name := self.context.name(id)):  # see the writer's `typedef`
            text = spelled("DIDerivedType", tag="DW_TAG_typedef", name=quote(name), baseType=found)
            return self.shared[text].ref
        return found

    def scope(self, entity: Entity) -> str:
        """The one that it is in. Outside any other, LLVM leaves it out."""
        parent = self.entities[entity["parent"]]
        return "" if parent.kind == "CompilationUnit" else self.ref(parent.id, *SCOPES)

    def listed(self, refs: Iterable[str]) -> str:
        return self.shared[f"!{{{', '.join(filter(None, refs))}}}"].ref

    def template_parameters(self, entity: Entity) -> str:
        ids = self.templates.get(entity)
        return self.listed(self.ref(id, "TypeTemplate") for id in ids) if ids else ""

    def path(self, id: int) -> str:
        """Of a DebugSource, or of the string that llvm-spirv 19 puts in its place."""
        return self.context.strings.get(id) or self.entities[id].text("file")

    def file_named(self, path: str, **fields: str) -> str:
        folder, _, name = path.rpartition("/") if path.rfind("/") > 0 else ("", "", path)
        return self.shared[
            spelled("DIFile", filename=quote(name), directory=quote(folder), **fields)
        ].ref

    def _file(self, id: int) -> str:
        source, strings = self.entities[id], self.context.strings
        rest, kind, digits = list(source.rest), "", ""
        if len(rest) > 1 and (number := self.entities.constant(rest[0])) is not None:
            kind, digits = debug_info.CHECKSUMS[min(number, 2)], strings.get(rest[1], "")
            del rest[:2]
        text = "".join(strings.get(each, "") for each in rest) + self.continued[source]
        if text.startswith(debug_info.CHECKSUM):
            (kind, _, digits), text = text.removeprefix(debug_info.CHECKSUM).partition(":"), ""
        if not re.fullmatch(f"[0-9a-fA-F]{{{CHECKSUM_DIGITS.get(kind, 0)}}}", digits) or not digits:
            return self.file_named(self.path(id), source=string(text))
        checksum = {"checksumkind": f"CSK_{kind}", "checksum": quote(digits)}
        return self.file_named(self.path(id), **checksum, source=string(text))

    def place(self, entity: Entity) -> dict[str, object]:
        return {"file": self.files[entity["source"]], "line": entity["line"]}

    def finish(self) -> None:
        """Lists the compilation units, and fills in every node."""
        for unit in self.units:
            register_unit(self.made[unit])
        if self.units[0]["dwarf"]:
            version = self.module.node(7, "Dwarf Version", self.units[0]["dwarf"])
            self.module.extend_named("llvm.module.flags", version)
        for entity in self.pending:  # which grows meanwhile
            self.made[entity].text = DESCRIBE[entity.kind](self, entity)
