"""Prints modules as LLVM's text. Source names are kept, and other values are numbered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, count
from typing import Any, Final, TypeVar

from spv2llvm.ir import instructions as shapes
from spv2llvm.ir.text.names import identifier, quote
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import (
    UNNUMBERED,
    Argument,
    Block,
    Branch,
    Flags,
    Function,
    Global,
    Inst,
    Module,
    Node,
    Phi,
    Return,
    Switch,
    Terminator,
    UniqueNames,
    Unreachable,
    Value,
    Variable,
)
from spv2llvm.lazy import Lazy

OLDER_SPELLINGS: Final = {"captures(none)": "nocapture"}  # which more versions of LLVM read
NUMBERED: Final = [f"%{number}" for number in range(512)]
LONGEST_NAME: Final = 900  # LLVM refuses local names past 1024 characters
FLAGS: Final = Lazy[Flags, str](lambda flags: "".join(f"{flag} " for flag in flags))

Format = TypeVar("Format", bound=Callable[[Any], str])
FORMATS: dict[type[Inst], Callable[[Any], str]] = {}


def prints(*classes: type[Inst]) -> Callable[[Format], Format]:
    """Registers the function that gives an instruction's text, without its result or metadata."""

    def register(format: Format) -> Format:
        FORMATS.update(dict.fromkeys(classes, format))
        return format

    return register


def typed(values: Iterable[Value]) -> str:
    """Operands, each after its type."""
    texts = []
    for value in values:  # for a few, quicker than a comprehension
        texts.append(f"{value.type.text} {value.ref}")
    return ", ".join(texts)


@prints(shapes.Unary, shapes.Select, shapes.ExtractElement, shapes.InsertElement)
def _plain(inst: Inst) -> str:
    return f"{inst.opcode.name} {FLAGS[inst.flags]}{typed(inst.operands)}"


@prints(shapes.Binary)
def _binary(inst: shapes.Binary) -> str:
    left, right = inst.operands
    return f"{inst.opcode.name} {FLAGS[inst.flags]}{inst.type.text} {left.ref}, {right.ref}"


@prints(shapes.Compare)
def _compare(inst: shapes.Compare) -> str:
    (left, right), head = inst.operands, f"{inst.opcode.name} {FLAGS[inst.flags]}{inst.predicate}"
    return f"{head} {left.type.text} {left.ref}, {right.ref}"


@prints(shapes.Cast)
def _cast(inst: shapes.Cast) -> str:
    value, head = inst.operands[0], f"{inst.opcode.name} {FLAGS[inst.flags]}"
    return f"{head}{value.type.text} {value.ref} to {inst.type.text}"


def access_tail(inst: shapes.MemoryInst) -> str:
    """What follows the operands: the scope, the ordering and the alignment."""
    text = f", align {inst.align}" if inst.align else ""
    if not inst.ordering:
        return text
    scope = f" syncscope({quote(inst.syncscope)})" if inst.syncscope else ""
    failure = f" {inst.failure_ordering}" if isinstance(inst, shapes.CmpXchg) else ""
    return f"{scope} {inst.ordering}{failure}{text}"


@prints(shapes.Load)
def _load(inst: shapes.Load) -> str:
    head, address = "load atomic" if inst.ordering else "load", inst.operands[0]
    operands = f"{inst.type.text}, {address.type.text} {address.ref}"
    return f"{head} {FLAGS[inst.flags]}{operands}{access_tail(inst)}"


@prints(shapes.Store)
def _store(inst: shapes.Store) -> str:
    head = "store atomic" if inst.ordering else "store"
    return f"{head} {FLAGS[inst.flags]}{typed(inst.operands)}{access_tail(inst)}"


@prints(shapes.AtomicRMW)
def _update(inst: shapes.AtomicRMW) -> str:
    head = f"atomicrmw {FLAGS[inst.flags]}{inst.operation}"
    return f"{head} {typed(inst.operands)}{access_tail(inst)}"


@prints(shapes.CmpXchg, shapes.Fence)
def _ordered(inst: shapes.MemoryInst) -> str:
    return _plain(inst).rstrip() + access_tail(inst)


@prints(shapes.Alloca)
def _alloca(inst: shapes.Alloca) -> str:
    count = "".join(f", {value.type.text} {value.ref}" for value in inst.operands)
    align = f", align {inst.align}" if inst.align else ""
    space = f", addrspace({inst.type.addrspace})" if inst.type.addrspace else ""
    return f"alloca {inst.allocated.text}{count}{align}{space}"


@prints(shapes.Gep)
def _gep(inst: shapes.Gep) -> str:
    return f"getelementptr {FLAGS[inst.flags]}{inst.source.text}, {typed(inst.operands)}"


@prints(shapes.Shuffle)
def _shuffle(inst: shapes.Shuffle) -> str:
    mask = ", ".join([f"i32 {lane}" if lane >= 0 else "i32 poison" for lane in inst.mask])
    mask = f"<{mask}>" if any(inst.mask) else "zeroinitializer"
    return f"{_plain(inst)}, <{len(inst.mask)} x i32> {mask}"


@prints(shapes.ExtractValue, shapes.InsertValue)
def _indexed(inst: shapes.MemberAccess) -> str:
    return f"{_plain(inst)}, {', '.join(map(str, inst.indices))}"


def abi_attributes(argument: Argument) -> list[str]:
    """All of a parameter's attributes, each as it is written."""
    words = [OLDER_SPELLINGS.get(word, word) for word in argument.attributes]
    if argument.by_value:
        words.append(f"byval({argument.by_value})")
    if argument.returned_in:
        words.append(f"sret({argument.returned_in})")
    return words


@prints(shapes.Call)
def _call(inst: shapes.Call) -> str:
    callee = inst.callee
    arguments: list[str] = []
    for value in inst.operands:
        type, words = value.type, ""
        if type.kind == "pointer" and len(arguments) < len(callee.args):
            parameter = callee.args[len(arguments)]
            if parameter.by_value or parameter.returned_in:
                words = " ".join(abi_attributes(parameter)) + " "
        arguments.append(f"{type.text} {words}{value.ref}")
    type = callee.ftype if callee.ftype.var_arg else inst.type
    head = FLAGS[inst.flags]
    if callee.calling_convention:
        head += callee.calling_convention + " "
    if callee.addrspace:
        head += f"addrspace({callee.addrspace}) "
    bundle = f' [ "convergencectrl"(token {inst.token.ref}) ]' if inst.token else ""
    if bundle and callee.name == "llvm.sideeffect":  # only a convergent call may have a token
        bundle = " convergent" + bundle
    return f"call {head}{type.text} {callee.ref}({', '.join(arguments)}){bundle}"


@prints(shapes.IndirectCall)
def _indirect_call(inst: shapes.IndirectCall) -> str:
    callee, *arguments = inst.operands
    convention = inst.calling_convention and f"{inst.calling_convention} "
    head = f"call {FLAGS[inst.flags]}{convention}addrspace({callee.type.addrspace})"
    return f"{head} {inst.signature.text} {callee.ref}({typed(arguments)})"


@prints(Branch)
def _branch(inst: Branch) -> str:
    targets = inst.targets
    if not inst.operands:
        return f"br label {targets[0].ref}"
    return f"br i1 {inst.operands[0].ref}, label {targets[0].ref}, label {targets[1].ref}"


@prints(Switch)
def _switch(inst: Switch) -> str:
    first, *cases = [typed(pair) for pair in zip(inst.operands, inst.targets)]
    return f"switch {first} [\n" + "".join(f"    {case}\n" for case in cases) + "  ]"


@prints(Return)
def _return(inst: Return) -> str:
    return _plain(inst) if inst.operands else "ret void"


@prints(Unreachable)
def _unreachable(inst: Unreachable) -> str:
    return "unreachable"


@prints(Phi)
def _phi(inst: Phi) -> str:
    pairs = []
    for at, value in enumerate(inst.operands):
        pairs.append(f" [ {value.ref}, {inst.sources[at].ref} ]")
    return f"phi {FLAGS[inst.flags]}{inst.type.text}{','.join(pairs)}"


def record_text(record: shapes.DebugRecord, value: str) -> str:
    """`value` is the text of its value, with the type."""
    kind, location = "declare" if record.is_address else "value", record.metadata["dbg"].ref
    return f"  #dbg_{kind}({value}, {record.variable.ref}, {record.expression}, {location})"


@prints(shapes.DebugRecord)
def _record(record: shapes.DebugRecord) -> str:
    value = record.value
    is_gone = isinstance(value, Global) and value.name not in value.parent.globals
    return record_text(
        record,
        typed([value]) if value and value.ref != UNNUMBERED and not is_gone else "ptr poison",
    )


def _attachments(value: Value, separator: str) -> str:
    return "".join([f"{separator}!{name} {node.ref}" for name, node in value.metadata.items()])


def instruction_lines(insts: Iterable[Inst]) -> list[str]:
    lines = []
    for inst in insts:
        text = FORMATS[type(inst)](inst)
        if inst.metadata and type(inst) is not shapes.DebugRecord:
            text += _attachments(inst, ", ")
        lines.append(f"  {text}" if inst.type is VOID else f"  {inst.ref} = {text}")
    return lines


def describe(inst: Inst) -> str:
    """A few words that tell a user which instruction is meant."""
    if isinstance(inst, shapes.Call):
        return f"call {inst.callee.ref}"
    return inst.opcode.name if inst.type is VOID else f"{inst.opcode.name} {inst.type}"


def name_values(function: Function) -> None:
    """Sets the `ref` of its arguments, blocks and instructions."""
    names = UniqueNames()
    values: list[Value] = [*function.args]
    for block in function.blocks:
        values.append(block)
        values += block.instructions
    numbers = chain(NUMBERED, map("%{}".format, count(len(NUMBERED))))
    for value in values:
        if value.type is VOID:
            continue
        if value.name:
            value.spelling = "%" + identifier(names.register(value.name[:LONGEST_NAME]))
        else:
            value.spelling = next(numbers)


def repeated_edges(function: Function) -> dict[Block, dict[Block, int]]:
    """LLVM wants a phi entry for each edge, where we keep one for each predecessor.

    Gives the number of edges by target and by source, for sources that repeat a target.
    """
    repeats: dict[Block, dict[Block, int]] = {}
    for block in function.blocks:
        last = block.instructions[-1] if block.instructions else None
        targets = last.targets if isinstance(last, Terminator) else ()
        if len(targets) > 1 and len(set(targets)) < len(targets):
            for target, edges in Counter(targets).items():
                repeats.setdefault(target, {})[block] = edges
    return repeats


def _with_repeated_edges(block: Block, repeats: dict[Block, int]) -> list[Inst]:
    phis = [phi.copy() for phi in block.phis]
    for phi in phis:
        phi.set_incoming(pair for pair in phi.incoming for _ in range(repeats.get(pair[1], 1)))
    return [*phis, *block.instructions[len(phis) :]]


def _body(function: Function) -> list[str]:
    repeats = repeated_edges(function)
    lines: list[str] = []
    for block in function.blocks:
        if lines or block.name:
            lines.append(f"\n{block.ref[1:]}:" if lines else f"{block.ref[1:]}:")
        insts = block.instructions
        if block in repeats:
            insts = _with_repeated_edges(block, repeats[block])
        lines += instruction_lines(insts)
    return lines


def function_text(function: Function) -> str:
    name_values(function)
    defined, type = bool(function.blocks), function.ftype
    parameters = [
        " ".join([arg.type.text, *abi_attributes(arg), *[arg.ref] * defined])
        for arg in function.args
    ]
    attachments = _attachments(function, " ")[1:]
    words = [
        "define" if defined else "declare",
        "" if defined else attachments,
        function.linkage,
        function.calling_convention,
        *function.return_attributes,
        type.return_type.text,
        f"{function.ref}({', '.join(parameters + (['...'] * type.var_arg))})",
        f"addrspace({function.addrspace})" if function.addrspace else "",
        *sorted(function.attributes),
        attachments if defined else "",
    ]
    head = " ".join(filter(None, words))
    return "\n".join([head + " {", *_body(function), "}"]) if defined else head


def _variable_text(variable: Variable) -> str:
    words = [
        f"{variable.ref} =",
        variable.linkage or ("" if variable.initializer else "external"),
        f"addrspace({variable.addrspace})" if variable.addrspace else "",
        "externally_initialized" if variable.externally_initialized else "",
        "constant" if variable.global_constant else "global",
        variable.value_type.text,
        variable.initializer.ref if variable.initializer else "",
    ]
    section = f", section {quote(variable.section)}" if variable.section else ""
    align = f", align {variable.align}" if variable.align else ""
    tail = " ".join([_attachments(variable, ", "), *sorted(variable.attributes)])
    return " ".join(filter(None, words)) + section + align + tail


def definition(value: Global | Node) -> str:
    """Its lines in the module's text."""
    if isinstance(value, Function):
        return function_text(value)
    if isinstance(value, Variable):
        return _variable_text(value)
    assert isinstance(value, Node)
    return value.definition


def module_text(module: Module, text_of: Callable[[Global | Node], str] = definition) -> str:
    head = [
        f'target datalayout = "{module.data_layout}"',
        f"target triple = {quote(module.triple)}",
    ]
    variables = [*module.other_lines]
    functions: list[str] = []
    for value in module.globals.values():
        (functions if isinstance(value, Function) else variables).append(text_of(value))
    named = [
        f"!{name} = !{{{', '.join([node.ref for node in nodes])}}}"
        for name, nodes in module.named_metadata.items()
    ]
    structs = [type.definition for type in module.structs.values()]
    sections = [
        *map("\n".join, (head, structs, variables)),
        *functions,
        *map("\n".join, (named, map(text_of, module.metadata))),
    ]
    *others, last = filter(None, sections)
    return "\n\n".join([*others, last + "\n"])  # which spares a copy of the whole text
