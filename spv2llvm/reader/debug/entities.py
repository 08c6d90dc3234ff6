"""Debug instructions by their ids, with their operands by name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spv2llvm.errors import InvalidModuleError
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.debug_info import DebugSet, debug_set, is_debug_set
from spv2llvm.reader.context import ModuleContext
from spv2llvm.spirv.module import Instruction

LONGEST_CHAIN = 10_000  # of parents or base types, past which they must form a cycle
TEMPLATE_PARTS = ("TypeTemplateTemplateParameter", "TypeTemplateParameterPack")


class Entity:
    """One debug instruction. An operand that is missing is 0, or an empty string."""

    def __init__(self, id: int = 0, kind: str = "InfoNone") -> None:
        self.id, self.kind = id, kind
        self.words: dict[str, int] = {}  # the values of numbers, and all other ids
        self.texts: dict[str, str] = {}
        self.rest: Sequence[int] = ()
        self.has_literals = False

    def __getitem__(self, key: str) -> int:
        return self.words.get(key, 0)

    def text(self, key: str) -> str:
        return self.texts.get(key, "")


class Entities:
    """Decodes a module's debug instructions, also where llvm-spirv departs from their grammar."""

    def __init__(self, context: ModuleContext) -> None:
        self.context = context
        self.sets = {id: debug_set(name) for id, name in context.sets.items() if is_debug_set(name)}
        self.by_id = Lazy(self._entity)
        self.listed = [self.by_id[id] for id, inst in context.debug.items() if inst[3] in self.sets]

    def __getitem__(self, id: int) -> Entity:
        """A template stands for what it describes. Any other id gives a DebugInfoNone."""
        found = self.by_id[id]
        return self.by_id[found["target"]] if found.kind == "TypeTemplate" else found

    def of_kind(self, *kinds: str) -> list[Entity]:
        return [each for each in self.listed if each.kind in kinds]

    def chain(self, entity: Entity, key: str) -> Iterator[Entity]:
        """The entity, the one that its operand of this name gives, and so on."""
        for _ in range(LONGEST_CHAIN):
            if entity.kind == "InfoNone":
                return
            yield entity
            entity = self[entity[key]]
        raise InvalidModuleError(
            f"the {key} of the debug instruction %{entity.id} leads back to it"
        )

    def constant(self, id: int) -> int | None:
        value = self.context.values.get(id) or self.context.defaults.get(id)
        return value.known if value else None

    def _entity(self, id: int) -> Entity:
        inst = self.context.debug.get(id)
        return self.decode(inst) if inst and inst[3] in self.sets else Entity()

    def _layout(self, own: DebugSet, kind: str, words: Sequence[int]) -> list[tuple[str, str]]:
        layout = own.operands.get(kind, [])
        if kind == "ImportedEntity" and len(words) > len(layout):
            return [*layout[:2], ("", "unused"), *layout[2:]]
        if kind == "InlinedAt" and len(words) > 1 and not own.is_opencl:
            has_column = self.constant(words[1]) is not None
            return [("#", "line"), *[("#", "column")] * has_column, *layout[-2:]]
        return layout

    def decode(self, inst: Instruction) -> Entity:
        own, words, strings = self.sets[inst[3]], inst[5:], self.context.strings
        kind = own.names.get(inst[4], "Unknown")
        if kind in TEMPLATE_PARTS and len(words) > 1:  # llvm-spirv swaps their numbers
            kind = TEMPLATE_PARTS[words[1] not in strings]
        made, layout = Entity(inst[2], kind), self._layout(own, kind, words)
        made.has_literals, made.rest = own.is_opencl, words[len(layout) :]
        for (mark, key), word in zip(layout, words):
            if mark == '"':
                made.texts[key] = strings.get(word, "")
            elif key == "argument":  # see `argument_numbers`
                made.words[key] = word
            elif mark == "$" or (mark == "#" and not own.is_opencl):
                made.words[key] = self.constant(word) or 0
            else:
                made.words[key] = word
        return made

    def argument_numbers(self) -> dict[Entity, int]:
        """Of the parameters. llvm-spirv writes these as literals in every set."""
        found = [each for each in self.of_kind("LocalVariable") if each["argument"]]
        numbers = {each: self.constant(each["argument"]) for each in found}
        are_ids = None not in numbers.values()
        return {
            each: (numbers[each] or 0) if are_ids and not each.has_literals else each["argument"]
            for each in found
        }
