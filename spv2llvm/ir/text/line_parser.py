"""Parses one instruction, whose local names have been replaced by `%0`, `%1` and so on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import cast

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import instructions as shapes
from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import AtomicOperation, Ordering, Predicate
from spv2llvm.ir.layout import MOST_ALIGNMENT
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.text.names import unquote
from spv2llvm.ir.text.signatures import CONVENTION
from spv2llvm.ir.text.syntax import FLAG_WORDS, Cursor, Names, number, operation
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import (
    Block,
    Branch,
    Flags,
    Function,
    Inst,
    Phi,
    Return,
    Switch,
    Unreachable,
    Value,
)

NO_NESTED_COMMA = re.compile(r"(?:[^<\[{(]++|\(\d++\)|<\d++ x \w++>|\[\d++ x \w++\])*+")
ORDERING = re.compile(
    r'(?: syncscope\(("[^"]*")\))?((?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+)'
    r"(?=, align|$)"
)
CALLEE = re.compile(r" ([@%][^\s(]+)\(")
LOCAL = re.compile(r"%(\d+)")
WORD = re.compile(r"%\d+|-?\d[\w.+-]*")  # a local name or a number
MAX_ERROR = re.compile(r'"fpbuiltin-max-error"="(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)')
BUNDLE = re.compile(r'"convergencectrl"\(token (%[^)]+)\)')
REFUSED_ATTRIBUTES = ("inalloca", "preallocated", "swifterror")  # of an argument or an `alloca`
REFUSED = re.compile(rf" ({'|'.join(REFUSED_ATTRIBUTES)})[ ,()]")


def split(text: str) -> list[str]:
    """Splits a list at the commas that are outside all brackets."""
    pieces = text.split(", ")
    if len(pieces) == 1 or NO_NESTED_COMMA.fullmatch(text):
        return pieces
    joined: list[str] = []
    start = depth = 0
    for end, piece in enumerate(pieces, 1):
        depth += sum(map(piece.count, "<[{(")) - sum(map(piece.count, ">]})"))
        if not depth:
            joined.append(", ".join(pieces[start:end]))
            start = end
    return joined


class Placeholder(Inst):
    """Stands for the value whose name is at a place in the line."""

    def __init__(self, ref: str, type: Type) -> None:
        self.place, self.type = int(ref[1:]), type


class Label(Block):
    """Stands for the block whose name is at a place in the line."""

    def __init__(self, ref: str) -> None:
        self.place = int(ref[1:])


class LineParser:
    """Makes the model of an instruction, whose local operands are placeholders."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.constants: dict[str, Value] = {}  # by their text, type included
        self.refs: Sequence[str] = ()  # the local names of the line at hand
        self.type_places: set[int] = set()  # the places of those that turn out to name types

    def parse(self, line: str, refs: Sequence[str]) -> Inst:
        self.refs, self.type_places = refs, set()
        name, _, rest = line.removeprefix("%0 = ").partition(" ")
        opcode = op.CALL if name in ("tail", "musttail", "notail") else op.BY_NAME.get(name)
        if not opcode:
            raise UnsupportedError(f"the instruction {name} is not handled")
        if refused := REFUSED.search(line):
            raise UnsupportedError(f"the attribute {refused[1]} is not handled")
        return PARSERS[opcode](self, opcode, rest)

    def _type_name(self, local: re.Match[str]) -> str:
        self.type_places.add(int(local[1]))
        return "%" + self.refs[int(local[1])]

    def _with_type_names(self, text: str) -> str:
        return LOCAL.sub(self._type_name, text) if "%" in text else text

    def type(self, text: str) -> Type:
        return self.names.parsed(Cursor.first_type, self._with_type_names(text))

    def typed(self, text: str) -> Value:
        head, _, last = text.rpartition(" ")
        if WORD.fullmatch(last):
            return self.untyped(self.type(head), last)
        if (text := self._with_type_names(text)) not in self.constants:
            self.constants[text] = Cursor(text, self.names).typed()
        return self.constants[text]

    def untyped(self, type: Type, text: str) -> Value:
        if text[0] == "%":
            return Placeholder(text, type)
        if type.width and text[0] in "-0123456789":
            return number(type, text)
        text = self._with_type_names(text)
        if (key := f"{type.text} {text}") not in self.constants:
            self.constants[key] = Cursor(text, self.names).constant(type)
        return self.constants[key]


def _flags(text: str) -> tuple[Flags, str]:
    """The flags at the start of the text, and the text that follows them."""
    flags: Flags = ()
    while flag := FLAG_WORDS.get(text[: text.find(" ")]):
        flags, text = (*flags, flag), text[len(flag) + 1 :]
    return flags, text


def _pair(parser: LineParser, text: str) -> tuple[Value, Value]:
    """Two operands, of which only the first has its type written."""
    first, second = split(text)
    left = parser.typed(first)
    return left, parser.untyped(left.type, second)


def _binary(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    return shapes.Binary(opcode, *_pair(parser, rest), flags)


def _compare(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    predicate, _, rest = rest.partition(" ")
    return shapes.Compare(opcode, cast(Predicate, predicate), *_pair(parser, rest), flags)


def _cast(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    value, _, type = rest.rpartition(" to ")
    return shapes.Cast(opcode, parser.typed(value), parser.type(type), flags)


def _plain(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    return operation(opcode, [parser.typed(piece) for piece in split(rest)], flags)


def _extract_value(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    aggregate, *indices = split(rest)
    return shapes.ExtractValue(parser.typed(aggregate), tuple(map(int, indices)))


def _insert_value(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    aggregate, member, *indices = split(rest)
    path = tuple(map(int, indices))
    return shapes.InsertValue(parser.typed(aggregate), parser.typed(member), path)


def _gep(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    source, *pieces = split(rest)
    address, *indices = [parser.typed(piece) for piece in pieces]
    return shapes.Gep(parser.type(source), address, indices, flags)


def _access(parser: LineParser, opcode: Opcode, rest: str, flags: Flags) -> shapes.MemoryInst:
    if opcode is op.FENCE:
        return shapes.Fence("")
    first, *others = split(rest)
    operands = [parser.typed(piece) for piece in others]
    if opcode is op.LOAD:
        return shapes.Load(parser.type(first), operands[0], flags=flags)
    if opcode is op.STORE:
        return shapes.Store(parser.typed(first), operands[0], flags=flags)
    if opcode is op.CMPXCHG:
        return shapes.CmpXchg(parser.typed(first), operands[0], operands[1], flags)
    name, _, pointer = first.partition(" ")
    return shapes.AtomicRMW(cast(AtomicOperation, name), parser.typed(pointer), operands[0], flags)


def _memory(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    atomic = None
    if opcode not in (op.LOAD, op.STORE) or rest.startswith("atomic "):
        rest = " " + rest.removeprefix("atomic ")
        if atomic := ORDERING.search(rest):
            rest = rest[1 : atomic.start()] + rest[atomic.end() :]
    flags, rest = _flags(rest)
    rest, _, align = rest.rpartition(", align ")
    inst = _access(parser, opcode, rest, flags)
    inst.align = min(int(align or 0), MOST_ALIGNMENT)
    if atomic:
        orderings = cast(list[Ordering], atomic[2].split())
        inst.syncscope, inst.ordering = unquote(atomic[1] or ""), orderings[0]
        if isinstance(inst, shapes.CmpXchg):
            inst.failure_ordering = orderings[1]
    return inst


def _alloca(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    type, *pieces = split(rest)
    inst = shapes.Alloca(parser.type(type))
    for piece in pieces:
        if piece.startswith("align "):
            inst.align = min(int(piece[6:]), MOST_ALIGNMENT)
        elif piece.startswith("addrspace"):
            inst.type = types.pointer(int(piece[10:-1]))
        else:
            inst.operands.append(parser.typed(piece))
    return inst


def _alignment(argument: str) -> int:
    found = re.search(r" align (\d+) ", argument)
    return min(int(found[1]), MOST_ALIGNMENT) if found else 1


def _call(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    match = CALLEE.search(rest := " " + rest.removeprefix("call "))
    if not match or " asm " in rest[: match.start()]:
        what = "inline assembly" if " asm " in rest else "a call through a constant expression"
        raise UnsupportedError(f"{what} is not handled")
    head, ref = rest[1 : match.start()], match[1]
    rest, _, bundles = rest[match.end() :].partition(' [ "')
    if bundles and ref != "@llvm.assume":  # whose bundles are only promises
        for tag in re.findall(r'"([^"]*)"\(', '"' + bundles):
            if tag != "convergencectrl":
                raise UnsupportedError(f'the operand bundle "{tag}" is not handled')
    listed = rest[: rest.rfind(")")]
    arguments = [parser.typed(piece) for piece in split(listed)] if listed else []
    flags, type = _flags(head)[0], parser.type(head)
    if type.kind != "function":
        type = types.function(type, [argument.type for argument in arguments])
    if ref[0] == "@":
        callee = parser.names.global_value(ref)
    else:
        space = re.search(r"addrspace\((\d+)\) ", re.sub(r"ptr addrspace", "", head))
        callee = parser.untyped(types.pointer(int(space[1]) if space else 0), ref)
    inst: Inst
    if isinstance(callee, Function) and callee.ftype is type:
        inst = call = shapes.Call(callee, arguments, flags)
        if ref.startswith("@llvm.mem"):
            call.align = min(_alignment(each) for each in split(listed) if each.startswith("ptr"))
        elif ref.startswith("@llvm.fpbuiltin."):
            group = parser.names.attribute_groups.get(rest.rpartition(" ")[2], ())
            stated = MAX_ERROR.search(" ".join([*group, *callee.attributes]))
            call.max_error = float(stated[1]) if stated else None
    else:
        inst = indirect = shapes.IndirectCall(type, callee, arguments, flags)
        indirect.calling_convention = next(filter(CONVENTION.fullmatch, head.split()), "")
    if bundles and (token := BUNDLE.search('"' + bundles)):
        inst.token = Placeholder(token[1], types.TOKEN)
    return inst


def _phi(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    flags, rest = _flags(rest)
    head, _, rest = rest.partition(" [ ")
    type, pairs = parser.type(head), [p.rpartition(", ") for p in rest[:-2].split(" ], [ ") if p]
    phi = Phi(type, [(parser.untyped(type, value), Label(ref)) for value, _, ref in pairs])
    phi.flags = flags
    return phi


def _branch(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    if rest[0] == "l":
        return Branch([Label(rest[6:])])
    condition, yes, no = rest.split(", label ")
    return Branch([Label(yes), Label(no)], parser.typed(condition))


def _switch(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    pieces = split(rest.replace(" [, ", ", ").removesuffix(" ["))
    pairs = [(parser.typed(v), Label(to[6:])) for v, to in zip(pieces[::2], pieces[1::2])]
    return Switch(*pairs[0], pairs[1:])


def _return(parser: LineParser, opcode: Opcode, rest: str) -> Inst:
    return Return(None if rest == "void" else parser.typed(rest))


PARSERS: dict[Opcode, Callable[[LineParser, Opcode, str], Inst]] = {
    **dict.fromkeys(op.BINARY, _binary),
    **dict.fromkeys(op.CASTS, _cast),
    **dict.fromkeys((op.ICMP, op.FCMP), _compare),
    **dict.fromkeys((op.FNEG, op.FREEZE, op.SELECT, op.SHUFFLEVECTOR), _plain),
    **dict.fromkeys((op.EXTRACTELEMENT, op.INSERTELEMENT), _plain),
    **dict.fromkeys((op.LOAD, op.STORE, op.ATOMICRMW, op.CMPXCHG, op.FENCE), _memory),
    op.EXTRACTVALUE: _extract_value,
    op.INSERTVALUE: _insert_value,
    op.GEP: _gep,
    op.ALLOCA: _alloca,
    op.CALL: _call,
    op.PHI: _phi,
    op.BR: _branch,
    op.SWITCH: _switch,
    op.RET: _return,
    op.UNREACHABLE: lambda *_: Unreachable(),
}
