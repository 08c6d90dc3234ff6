"""Names, strings and decorations: what a module says about ids before it defines them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spv2llvm.compiled import mypyc_attr
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.mapping.debug_info import PRODUCER
from spv2llvm.mapping.declarations import Decoration
from spv2llvm.reader.checks import require
from spv2llvm.reader.context import ModuleContext, name_of
from spv2llvm.spirv.grammar import DECORATION, OP
from spv2llvm.spirv.module import Instruction, unpack_string
from spv2llvm.spirv.operands import required, unpack

GlobalHandler = Callable[[ModuleContext, Instruction], None]
NOTES: dict[int, GlobalHandler] = {}  # by opcode: the handlers outside functions
# The decorations whose operands are just words, each with the number that it must have.
PLAIN = {
    number: len(required(entry.operands))
    for number, entry in DECORATION.by_number.items()
    if not any(kind.startswith(("Id", "LiteralString")) for kind in entry.operands)
}
# These name a variable or an alias scope. See `mapping/ignored.py`.
NAME_OTHER_IDS = ("CounterBuffer", "AliasScopeINTEL", "NoAliasINTEL")


@mypyc_attr(native_class=False)
class Reference(int):
    """An id among a decoration's operands, which is defined only later."""


def reads_global(*names: str) -> Callable[[GlobalHandler], GlobalHandler]:
    """Registers the handler of these instructions outside functions."""

    def register(handler: GlobalHandler) -> GlobalHandler:
        NOTES.update({OP[name]: handler for name in names})
        return handler

    return register


def operands_of(kind: str, words: Sequence[int]) -> tuple[Any, ...]:
    """An enumerant and its operands."""
    return tuple(Reference(v) if k.startswith("Id") else v for k, v in unpack([kind], words))


def _decoration(words: Sequence[int]) -> Decoration:
    if words[0] in PLAIN and len(words) > PLAIN[words[0]]:
        return tuple(words)
    if words[0] not in DECORATION.by_number:
        raise UnsupportedError(f"decoration {words[0]} is not in the SPIR-V grammar")
    if words[0] == DECORATION["ConditionalINTEL"]:
        raise UnsupportedError("the decoration ConditionalINTEL has no translation")
    return operands_of("Decoration", words)


def check_references(context: ModuleContext, inst: Instruction) -> None:
    """Refuses a decoration that `resolved` would leave out, unless it is safe to ignore."""
    decoration = _decoration(inst[2:])
    name = DECORATION.name(decoration[0])
    if not resolved(context, [decoration]) and name not in NAME_OTHER_IDS:
        raise UnsupportedError(f"the decoration {name} names what is not a type or a constant")


def resolved(context: ModuleContext, decorations: Sequence[Decoration]) -> list[Decoration]:
    """With each id as its declaration. One that names any other id is left out."""
    return [
        tuple(context.decls[each] if isinstance(each, Reference) else each for each in decoration)
        for decoration in decorations
        if all(each in context.decls for each in decoration if isinstance(each, Reference))
    ]


@reads_global("Decorate", "DecorateId", "DecorateString")
def decorate(context: ModuleContext, inst: Instruction) -> None:
    context.decorations.setdefault(inst[1], []).append(_decoration(inst[2:]))


@reads_global("MemberDecorate", "MemberDecorateString", "MemberDecorateIdEXT")
def decorate_member(context: ModuleContext, inst: Instruction) -> None:
    members = context.member_decorations.setdefault(inst[1], {})
    members.setdefault(inst[2], []).append(_decoration(inst[3:]))


@reads_global("GroupDecorate")
def decorate_group(context: ModuleContext, inst: Instruction) -> None:
    _, group, *targets = inst
    for target in targets:
        if target == group:
            raise InvalidModuleError("a group is applied to itself")
        own = context.decorations.setdefault(target, [])
        own += [each for each in context.decorations.get(group, ()) if each not in own]


@reads_global("GroupMemberDecorate")
def decorate_group_members(context: ModuleContext, inst: Instruction) -> None:
    _, group, *pairs = inst
    require(len(pairs) % 2 == 0, "its last target has no member")
    for target, member in zip(pairs[::2], pairs[1::2]):
        members = context.member_decorations.setdefault(target, {})
        members.setdefault(member, []).extend(context.decorations.get(group, ()))


@reads_global("Name")
def name(context: ModuleContext, inst: Instruction) -> None:
    context.names[inst[1]] = inst


@reads_global("MemberName")
def member_name(context: ModuleContext, inst: Instruction) -> None:
    context.member_names.setdefault(inst[1], {})[inst[2]] = unpack_string(inst[3:])[0]


@reads_global("String", "ExtInstImport")
def string(context: ModuleContext, inst: Instruction) -> None:
    found = context.strings if name_of(inst) == "String" else context.sets
    found[inst[1]] = unpack_string(inst[2:])[0]


@reads_global("Capability", "MemoryModel", "Source", "Extension", "SamplerImageAddressingModeNV")
def record(context: ModuleContext, inst: Instruction) -> None:
    kind, module = name_of(inst), context.module
    operands = unpack_string(inst[1:])[:1] if kind == "Extension" else inst[1:3]
    module.extend_named(f"spirv.{kind}", module.node(*operands))


@reads_global("ExtInst", "ExtInstWithForwardRefsKHR")
def debug(context: ModuleContext, inst: Instruction) -> None:
    context.debug[inst[2]] = inst


@reads_global("ModuleProcessed")
def process(context: ModuleContext, inst: Instruction) -> None:
    if (text := unpack_string(inst[1:])[0]).startswith(PRODUCER):
        context.producer = text.removeprefix(PRODUCER)


@reads_global(
    "Nop", "Line", "NoLine", "SourceContinued", "SourceExtension",
    "DecorationGroup", "AliasDomainDeclINTEL", "AliasScopeDeclINTEL", "AliasScopeListDeclINTEL",
)  # fmt: skip
def no_meaning(context: ModuleContext, inst: Instruction) -> None:
    """Nothing that is computed depends on these."""
