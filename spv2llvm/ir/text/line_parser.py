"""One instruction from LLVM's own printout, with `%0`, `%1` and so on for its local names."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.layout import MOST_ALIGNMENT
from spv2llvm.ir.text.names import unquote
from spv2llvm.ir.text.syntax import Cursor, Names, number, result_type, shuffle_mask
from spv2llvm.ir.types import I1, VOID, Type
from spv2llvm.ir.values import BINARY, CASTS, Function, Inst, Value

FLAGS = re.compile(
    r"((?:(?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|weak"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*)(.*)"
)
FLAG_WORDS = frozenset(re.findall(r"\w+", FLAGS.pattern))
NO_NESTED_COMMA = re.compile(r"(?:[^<\[{(]++|\(\d++\)|<\d++ x \w++>|\[\d++ x \w++\])*+")
ORDERING = re.compile(
    r'(?: syncscope\(("[^"]*")\))?((?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+)'
    r"(?=, align|$)"
)
CALLEE = re.compile(r" ([@%][^\s(]+)\(")
SLOT = re.compile(r"%(\d+)")
WORD = re.compile(r"%\d+|-?\d[\w.+-]*")  # a slot or a number
BUNDLE = re.compile(r'"convergencectrl"\(token (%[^)]+)\)')


def split(text: str) -> list[str]:
    """At the commas outside brackets."""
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


class Slot(Value):
    """Stands for the value or the block that has the local name at this place in the line."""

    def __init__(self, ref: str, type: Type) -> None:
        self.place, self.type = int(ref[1:]), type


class LineParser:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.constants: dict[str, Value] = {}  # by their text, type included
        self.refs: Sequence[str] = ()  # the local names of the line at hand
        self.type_places: set[int] = set()  # of those that turn out to name types

    def parse(self, line: str, refs: Sequence[str]) -> Inst:
        self.refs, self.type_places = refs, set()
        opname, _, rest = line.removeprefix("%0 = ").partition(" ")
        return PARSERS.get(opname, _unknown)(self, opname, rest)

    def _type_name(self, slot: re.Match[str]) -> str:
        self.type_places.add(int(slot[1]))
        return "%" + self.refs[int(slot[1])]

    def _with_type_names(self, text: str) -> str:
        return SLOT.sub(self._type_name, text) if "%" in text else text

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
            return Slot(text, type)
        if type.width and text[0] in "-0123456789":
            return number(type, text)
        text = self._with_type_names(text)
        if (key := f"{type.text} {text}") not in self.constants:
            self.constants[key] = Cursor(text, self.names).constant(type)
        return self.constants[key]


def _block(ref: str) -> Slot:
    return Slot(ref, types.LABEL)


def _flags(text: str) -> tuple[str, str]:
    if text[: text.find(" ")] not in FLAG_WORDS:
        return "", text
    return FLAGS.match(text).groups()  # type: ignore[union-attr,return-value]


def _unknown(parser: LineParser, opname: str, rest: str) -> Inst:
    raise UnsupportedError(f"the instruction {opname} is not handled")


def _binary(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    first, second = split(rest)
    left = parser.typed(first)
    return Inst(opname, left.type, [left, parser.untyped(left.type, second)], None, flags)


def _compare(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    predicate, _, rest = rest.partition(" ")
    inst = _binary(parser, opname, rest)
    inst.type, inst.detail, inst.flags = inst.type.like(I1), predicate, flags
    return inst


def _cast(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    value, _, type = rest.rpartition(" to ")
    return Inst(opname, parser.type(type), [parser.typed(value)], None, flags)


def _plain(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    operands = [parser.typed(piece) for piece in split(rest)]
    type = operands[1].type if opname == "select" else result_type(opname, operands)
    mask = shuffle_mask(operands.pop()) if opname == "shufflevector" else None
    return Inst(opname, type, operands, mask, flags)


def _indexed(parser: LineParser, opname: str, rest: str) -> Inst:
    pieces, count = split(rest), 1 if opname == "extractvalue" else 2
    operands, indices = [parser.typed(p) for p in pieces[:count]], tuple(map(int, pieces[count:]))
    type = operands[0].type
    for index in indices if count == 1 else ():
        type = type.member(index)
    return Inst(opname, type, operands, indices)


def _address(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    element, *pieces = split(rest)
    operands = [parser.typed(piece) for piece in pieces]
    return Inst(opname, result_type(opname, operands), operands, parser.type(element), flags)


def _access(parser: LineParser, opname: str, rest: str) -> Inst:
    atomic = None
    if opname in ("atomicrmw", "cmpxchg", "fence") or rest.startswith("atomic "):
        rest = " " + rest.removeprefix("atomic ")
        if atomic := ORDERING.search(rest):
            rest = rest[1 : atomic.start()] + rest[atomic.end() :]
    flags, rest = _flags(rest)
    rest, _, align = rest.rpartition(", align ")
    if opname == "load":
        type, address = split(rest)
        inst = Inst(opname, parser.type(type), [parser.typed(address)], None, flags)
    elif opname == "atomicrmw":
        operation, _, rest = rest.partition(" ")
        operands = [parser.typed(piece) for piece in split(rest)]
        inst = Inst(opname, operands[1].type, operands, operation, flags)
    else:
        inst = Inst(opname, VOID, [parser.typed(p) for p in split(rest) if p], None, flags)
        if opname == "cmpxchg":
            inst.type = types.struct([inst.operands[1].type, I1])
    inst.align = min(int(align or 0), MOST_ALIGNMENT)
    if atomic:
        inst.syncscope, inst.ordering = unquote(atomic[1] or ""), atomic[2][1:]
    return inst


def _alloca(parser: LineParser, opname: str, rest: str) -> Inst:
    type, *pieces = split(rest)
    inst = Inst(opname, types.PTR, [], parser.type(type))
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


def _call(parser: LineParser, opname: str, rest: str) -> Inst:
    match = CALLEE.search(rest := " " + rest.removeprefix("call "))
    if not match or " asm " in rest[: match.start()]:
        what = "inline assembly" if " asm " in rest else "a call through a constant expression"
        raise UnsupportedError(f"{what} is not handled")
    head, ref = rest[1 : match.start()], match[1]
    rest, _, bundles = rest[match.end() :].partition(' [ "')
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
    if isinstance(callee, Function) and callee.ftype is type:
        inst = Inst("call", type.return_type, arguments, callee, flags)
    else:
        inst = Inst("call_indirect", type.return_type, [callee, *arguments], type, flags)
    if ref.startswith("@llvm.mem"):  # the alignment that all its pointers have
        pointers = [piece for piece in split(listed) if piece.startswith("ptr")]
        inst.align = min(_alignment(piece) for piece in pointers)
    if bundles and (token := BUNDLE.search('"' + bundles)):
        inst.token = parser.untyped(types.TOKEN, token[1])
    return inst


def _phi(parser: LineParser, opname: str, rest: str) -> Inst:
    flags, rest = _flags(rest)
    head, _, rest = rest.partition(" [ ")
    type, pairs = parser.type(head), [p.rpartition(", ") for p in rest[:-2].split(" ], [ ") if p]
    values = [parser.untyped(type, value) for value, _, _ in pairs]
    return Inst(opname, type, values, [_block(block) for _, _, block in pairs], flags)


def _branch(parser: LineParser, opname: str, rest: str) -> Inst:
    if rest[0] == "l":
        return Inst(opname, VOID, [], [_block(rest[6:])])
    condition, yes, no = rest.split(", label ")
    return Inst(opname, VOID, [parser.typed(condition)], [_block(yes), _block(no)])


def _switch(parser: LineParser, opname: str, rest: str) -> Inst:
    pieces = split(rest.replace(" [, ", ", ").removesuffix(" ["))
    targets = [_block(piece[6:]) for piece in pieces[1::2]]
    return Inst(opname, VOID, [parser.typed(piece) for piece in pieces[::2]], targets)


def _leave(parser: LineParser, opname: str, rest: str) -> Inst:
    return Inst(opname, VOID, [] if rest in ("", "void") else [parser.typed(rest)])


PARSERS: dict[str, Callable[[LineParser, str, str], Inst]] = {
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("icmp", "fcmp"), _compare),
    **dict.fromkeys(("fneg", "freeze", "select", "shufflevector"), _plain),
    **dict.fromkeys(("extractelement", "insertelement"), _plain),
    **dict.fromkeys(("extractvalue", "insertvalue"), _indexed),
    **dict.fromkeys(("load", "store", "atomicrmw", "cmpxchg", "fence"), _access),
    **dict.fromkeys(("call", "tail", "musttail", "notail"), _call),
    **dict.fromkeys(("ret", "unreachable"), _leave),
    "getelementptr": _address,
    "alloca": _alloca,
    "phi": _phi,
    "br": _branch,
    "switch": _switch,
}
