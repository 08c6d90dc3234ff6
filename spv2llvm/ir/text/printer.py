"""Modules as LLVM's text: source names are kept, and other values are numbered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, count
from typing import Any

from llvmlite import ir

from spv2llvm.ir.text.names import identifier, quote
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import (
    BINARY,
    CASTS,
    Argument,
    Block,
    Function,
    Global,
    Inst,
    Module,
    Value,
    Variable,
)

OLDER_SPELLINGS = {"captures(none)": "nocapture"}  # which more versions of LLVM read
NUMBERED = [f"%{number}" for number in range(512)]
LONGEST_NAME = 900  # LLVM refuses local names past 1024 characters


def _typed(values: Iterable[Value]) -> str:
    text = ""
    for value in values:  # for a few, quicker than a join
        text += f", {value.type.text} {value.ref}"
    return text[2:]


def _plain(inst: Inst) -> str:
    return f"{inst.opname} {inst.flags}{_typed(inst.operands)}"


def _binary(inst: Inst) -> str:
    left, right = inst.operands
    return f"{inst.opname} {inst.flags}{inst.type.text} {left.ref}, {right.ref}"


def _compare(inst: Inst) -> str:
    left, right = inst.operands
    return f"{inst.opname} {inst.flags}{inst.detail} {left.type.text} {left.ref}, {right.ref}"


def _cast(inst: Inst) -> str:
    value = inst.operands[0]
    return f"{inst.opname} {inst.flags}{value.type.text} {value.ref} to {inst.type.text}"


def _access(inst: Inst) -> str:
    """What follows the operands of an instruction on memory."""
    text = f", align {inst.align}" if inst.align else ""
    if not inst.ordering:
        return text
    scope = f" syncscope({quote(inst.syncscope)})" if inst.syncscope else ""
    return f"{scope} {inst.ordering}{text}"


def _load(inst: Inst) -> str:
    head, address = "load atomic" if inst.ordering else "load", inst.operands[0]
    return f"{head} {inst.flags}{inst.type.text}, {address.type.text} {address.ref}{_access(inst)}"


def _store(inst: Inst) -> str:
    head = "store atomic" if inst.ordering else "store"
    return f"{head} {inst.flags}{_typed(inst.operands)}{_access(inst)}"


def _alloca(inst: Inst) -> str:
    count = "".join(f", {value.type.text} {value.ref}" for value in inst.operands)
    space = f", addrspace({inst.type.addrspace})" if inst.type.addrspace else ""
    return f"alloca {inst.detail.text}{count}{_access(inst)}{space}"


def _shuffle(inst: Inst) -> str:
    mask = ", ".join([f"i32 {lane}" if lane >= 0 else "i32 poison" for lane in inst.detail])
    mask = f"<{mask}>" if any(inst.detail) else "zeroinitializer"
    return f"{_plain(inst)}, <{len(inst.detail)} x i32> {mask}"


def _abi_attributes(argument: Argument) -> list[str]:
    return [
        *[OLDER_SPELLINGS.get(word, word) for word in argument.attributes],
        *([f"byval({argument.by_value})"] if argument.by_value else []),
        *([f"sret({argument.returned_in})"] if argument.returned_in else []),
    ]


def _call(inst: Inst) -> str:
    callee = inst.detail
    arguments = ""
    for at, value in enumerate(inst.operands):
        words = ""
        if value.type.kind == "pointer" and at < len(callee.args):
            parameter = callee.args[at]
            if parameter.by_value or parameter.returned_in:
                words = " ".join(_abi_attributes(parameter)) + " "
        arguments += f", {value.type.text} {words}{value.ref}"
    type = callee.ftype if callee.ftype.var_arg else inst.type
    head = inst.flags + callee.calling_convention + " " if callee.calling_convention else inst.flags
    if callee.addrspace:
        head += f"addrspace({callee.addrspace}) "
    bundle = f' [ "convergencectrl"(token {inst.token.ref}) ]' if inst.token else ""
    if bundle and callee.name == "llvm.sideeffect":  # only a convergent call may have a token
        bundle = " convergent" + bundle
    return f"call {head}{type.text} {callee.ref}({arguments[2:]}){bundle}"


def _call_indirect(inst: Inst) -> str:
    callee, *arguments = inst.operands
    space = f"addrspace({callee.type.addrspace})"
    return f"call {inst.flags}{space} {inst.detail.text} {callee.ref}({_typed(arguments)})"


def _branch(inst: Inst) -> str:
    targets = inst.detail
    if not inst.operands:
        return f"br label {targets[0].ref}"
    return f"br i1 {inst.operands[0].ref}, label {targets[0].ref}, label {targets[1].ref}"


def _switch(inst: Inst) -> str:
    first, *cases = [_typed(pair) for pair in zip(inst.operands, inst.detail)]
    return f"switch {first} [\n" + "".join(f"    {case}\n" for case in cases) + "  ]"


def _phi(inst: Inst) -> str:
    text = f"phi {inst.flags}{inst.type.text}"
    for value, block in zip(inst.operands, inst.detail):
        text += f" [ {value.ref}, {block.ref} ],"
    return text.removesuffix(",")


def _indexed(inst: Inst) -> str:
    return f"{_plain(inst)}, {', '.join(map(str, inst.detail))}"


FORMATS: dict[str, Callable[[Inst], str]] = {
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("fneg", "freeze", "select", "extractelement", "insertelement"), _plain),
    "icmp": _compare,
    "fcmp": _compare,
    "load": _load,
    "store": _store,
    "alloca": _alloca,
    "getelementptr": lambda i: f"getelementptr {i.flags}{i.detail.text}, {_typed(i.operands)}",
    "atomicrmw": lambda i: f"atomicrmw {i.flags}{i.detail} {_typed(i.operands)}{_access(i)}",
    "cmpxchg": lambda i: _plain(i) + _access(i),
    "fence": lambda i: "fence" + _access(i),
    "shufflevector": _shuffle,
    "extractvalue": _indexed,
    "insertvalue": _indexed,
    "call": _call,
    "call_indirect": _call_indirect,
    "phi": _phi,
    "br": _branch,
    "switch": _switch,
    "ret": lambda i: _plain(i) if i.operands else "ret void",
    "unreachable": lambda _: "unreachable",
}


def _attachments(value: Value, separator: str) -> str:
    return "".join([f"{separator}!{name} {node.ref}" for name, node in value.metadata.items()])


def instruction_lines(insts: Iterable[Inst]) -> list[str]:
    lines = []
    for inst in insts:
        if type(inst) is not Inst:  # users may add llvmlite's own instructions to our blocks
            lines.append(f"  {inst}")
            continue
        text = FORMATS[inst.opname](inst)
        if inst.metadata:
            text += _attachments(inst, ", ")
        lines.append(f"  {text}" if inst.type is VOID else f"  {inst.ref} = {text}")
    return lines


def describe(inst: Inst) -> str:
    """For a message."""
    if inst.opname == "call":
        return f"call {inst.detail.ref}"
    return " ".join([inst.opname, *[str(inst.type)] * (inst.type is not VOID)])


def expression_text(inst: Inst) -> str:
    operands = _typed(inst.operands)
    if inst.opname in CASTS:
        return f"{inst.opname} ({operands} to {inst.type.text})"
    if inst.opname == "getelementptr":
        operands = f"{inst.detail.text}, {operands}"
    return f"{inst.opname} {inst.flags}({operands})"


def name_values(function: Function) -> None:
    taken: dict[str, int] = {}

    def unique(name: str) -> str:
        name = stem = name[:LONGEST_NAME]
        while name in taken:
            taken[stem] += 1
            name = f"{stem}.{taken[stem]}"
        taken[name] = 0
        return "%" + identifier(name)

    values: list[Any] = [*function.args]
    for block in function.blocks:
        values.append(block)
        values += block.instructions
    numbers = chain(NUMBERED, map("%{}".format, count(len(NUMBERED))))
    for value in values:
        if not value.name:
            if value.type is not VOID:
                value.ref = next(numbers)
        elif isinstance(value, Value) and value.type is not VOID:
            value.ref = unique(value.name)


def _with_repeated_edges(block: Block, repeats: dict[Block, int]) -> list[Inst]:
    """LLVM wants a phi entry for each edge, where we keep one for each predecessor."""
    phis = [phi.copy() for phi in block.phis]
    for phi in phis:
        pairs = [p for p in zip(phi.operands, phi.detail) for _ in range(repeats.get(p[1], 1))]
        phi.operands, phi.detail = [v for v, _ in pairs], [b for _, b in pairs]
    return phis + block.instructions[len(phis) :]


def _body(function: Function) -> list[str]:
    repeats: dict[Block, dict[Block, int]] = {}
    for block in function.blocks:
        targets = getattr(block.instructions[-1], "detail", None) if block.instructions else None
        if isinstance(targets, list) and len(targets) > 1 and len(set(targets)) < len(targets):
            for target, edges in Counter(targets).items():
                repeats.setdefault(target, {})[block] = edges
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
        " ".join([arg.type.text, *_abi_attributes(arg), *[arg.ref] * defined])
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
        f"{function.ref}({', '.join(parameters + ['...'] * type.var_arg)})",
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
    return " ".join(filter(None, words)) + section + align + _attachments(variable, ", ")


def global_text(value: Global) -> str:
    if isinstance(value, Function):
        return function_text(value)
    return _variable_text(value) if isinstance(value, Variable) else str(value)


def module_text(module: Module, text_of: Callable[[Value], str] = str) -> str:
    head = [
        f'target datalayout = "{module.data_layout}"',
        f"target triple = {quote(module.triple)}",
    ]
    variables = [*module.other_lines]
    functions: list[str] = []
    for value in module.globals.values():
        (functions if isinstance(value, ir.Function) else variables).append(text_of(value))
    named = [
        f"!{name} = !{{{', '.join([node.get_reference() for node in nodes.operands])}}}"
        for name, nodes in module.namedmetadata.items()
    ]
    structs = [type.get_declaration() for type in module.context.identified_types.values()]
    sections = [
        *map("\n".join, (head, structs, variables)),
        *[text.rstrip() for text in functions],  # llvmlite's own end in a line break
        *map("\n".join, (named, map(text_of, module.metadata))),
    ]
    *most, last = filter(None, sections)
    return "\n\n".join([*most, last + "\n"])
