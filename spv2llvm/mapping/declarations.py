"""SPIR-V types and constants as a graph, and as metadata. docs/llvm-form.md gives the format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import constants
from spv2llvm.ir.instructions import Alloca
from spv2llvm.ir.values import Global, Module, Node, Value
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import DECORATION, OP, STORAGE
from spv2llvm.spirv.module import join_words, split_words

Decoration = tuple[Any, ...]  # its number, then its operands: words, strings and declarations
DECLARATIONS = "spirv.Declarations"
RELAXED, NON_WRITABLE = (DECORATION["RelaxedPrecision"],), (DECORATION["NonWritable"],)
OWN_SPACES = (SPACE["Function"], SPACE["Private"])


def find(decorations: Iterable[Decoration], name: str) -> Sequence[Any] | None:
    """The operands of this decoration, if it is there."""
    number = DECORATION[name]
    for decoration in decorations:
        if decoration[0] == number:
            return decoration[1:]
    return None


def has(decorations: Iterable[Decoration], name: str) -> bool:
    return find(decorations, name) is not None


def first(decorations: Iterable[Decoration], name: str, default: Any = None) -> Any:
    operands = find(decorations, name)
    return operands[0] if operands else default


def alignment(decorations: Iterable[Decoration]) -> int:
    """The strictest power of two that the Alignment decorations promise, or 0."""
    stated = [each[1] for each in decorations if each[0] == DECORATION["Alignment"]]
    return max((number & -number for number in stated), default=0)


class Decl:
    """A type or a constant. `op` is its opcode's name; a constant's first operand is its type."""

    name = ""
    decorations: Sequence[Decoration] = ()
    members: dict[int, list[Decoration]] = {}  # a struct's decorations, by member
    member_names: dict[int, str] = {}
    is_open = False  # whether it depends on a value that is chosen later, such as a spec constant
    depth = 0

    def __init__(self, op: str, *operands: Any) -> None:
        self.op, self.operands = op, list(operands)

    @property
    def element(self) -> Decl:
        """Of a vector, a matrix or an array; or a pointer's pointee."""
        element: Decl = self.operands[self.op == "TypePointer"]
        return element

    @property
    def scalar(self) -> Decl:
        return self.element.scalar if self.op in ("TypeVector", "TypeMatrix") else self

    @property
    def is_signed(self) -> bool:
        return self.scalar.op == "TypeInt" and bool(self.scalar.operands[1])

    @property
    def is_array(self) -> bool:
        return self.op in ("TypeArray", "TypeRuntimeArray")

    @property
    def is_block(self) -> bool:
        return has(self.decorations, "Block") or has(self.decorations, "BufferBlock")

    @property
    def innermost(self) -> Decl:
        """What is left without the arrays around it."""
        return self.element.innermost if self.is_array else self

    @property
    def storage(self) -> str:
        return STORAGE.name(self.operands[0])

    @property
    def known(self) -> int | None:
        """The bits of a scalar constant that is not open."""
        if self.op == "Constant":
            width: int = self.operands[0].operands[0]
            return join_words(self.operands[1:]) % (1 << width)
        return {"ConstantNull": 0, "ConstantFalse": 0, "ConstantTrue": 1}.get(self.op)

    def member(self, index: int) -> Decl:
        member: Decl = self.operands[index] if self.op == "TypeStruct" else self.element
        return member

    def become(self, value: Value) -> None:
        """Turns a spec constant into this plain one."""
        type = self.operands[0]
        self.decorations = [d for d in self.decorations if d[0] != DECORATION["SpecId"]]
        self.op, self.operands, self.is_open = "ConstantNull", [type], False
        if value.type.width == 1:
            self.op = "ConstantTrue" if value.known else "ConstantFalse"
        elif isinstance(value, constants.NUMBERS):
            bits = constants.signed(value) if type.is_signed else value.bits
            self.op, self.operands = "Constant", [type, *split_words(bits, value.type.width)]
        elif isinstance(value, (constants.Aggregate, constants.Bytes)):
            self.op = "ConstantComposite"
            for index, part in enumerate(constants.parts(value)):
                self.operands.append(Decl("", type.member(index)))
                self.operands[-1].become(part)


class Encoder:
    """Declarations as metadata nodes of one module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.nodes: dict[Decl, Node] = {}
        self.pending: list[Decl] = []
        self.indices: dict[Decl, int] = {}

    def _operand(self, operand: Any) -> Any:
        if isinstance(operand, int):
            return constants.i32(operand)
        if not isinstance(operand, Decl):
            return operand
        if operand not in self.nodes:
            self.nodes[operand] = Node(self.module)
            self.pending.append(operand)
        return self.nodes[operand]

    def tuple(self, operands: Iterable[Any]) -> Node:
        made = self.module.node(*map(self._operand, operands))
        self._fill()
        return made

    def node(self, decl: Decl) -> Node:
        made: Node = self._operand(decl)
        self._fill()
        return made

    def _fill(self) -> None:
        while self.pending:  # pointers make cycles, and chains of any length
            decl = self.pending.pop()
            notes: list[Sequence[Any]] = [("Name", decl.name)] if decl.name else []
            notes += [("MemberName", *pair) for pair in decl.member_names.items()]
            notes += [("Decorate", *decoration) for decoration in decl.decorations]
            notes += [("MemberDecorate", m, *d) for m, found in decl.members.items() for d in found]
            self.nodes[decl].operands = [
                decl.op,
                *map(self._operand, decl.operands),
                *(self.module.node(*map(self._operand, note)) for note in notes),
            ]

    def decorations(self, decorations: Iterable[Decoration]) -> Node:
        return self.module.node(*map(self.tuple, decorations))

    def index(self, decl: Decl) -> int:
        """Its place in the module's list, by which types and calls can name it."""
        if decl not in self.indices:
            self.indices[decl] = len(self.indices)
            self.module.extend_named(DECLARATIONS, self.node(decl))
        return self.indices[decl]


class Decoder:
    def __init__(self, module: Module) -> None:
        self.decls: dict[Node, Decl] = {}
        self.pending: list[Node] = []
        self.openness: dict[Decl, bool] = {}
        self.listed = [self.decl(node) for node in module.named(DECLARATIONS)]

    def _operand(self, operand: Any) -> Any:
        if not isinstance(operand, Node):
            return operand
        if operand not in self.decls:
            self.decls[operand] = Decl("")
            self.pending.append(operand)
        return self.decls[operand]

    def tuple(self, node: Node) -> tuple[Any, ...]:
        made = tuple(map(self._operand, node.plain))
        self._fill()
        return made

    def decl(self, node: Node) -> Decl:
        made: Decl = self._operand(node)
        self._fill()
        return made

    def _fill(self) -> None:
        filled = []
        while self.pending:
            node = self.pending.pop()
            decl = self.decls[node]
            decl.op, *operands = node.plain
            if decl.op not in OP.by_name:
                raise InvalidModuleError(f"metadata {node.ref} is not a type or a constant")
            for operand in operands:
                kind = operand.operands[0] if isinstance(operand, Node) else None
                if kind not in ("Name", "MemberName", "Decorate", "MemberDecorate"):
                    decl.operands.append(self._operand(operand))
                else:
                    annotate(decl, *map(self._operand, operand.plain))
            filled.append(decl)
        for decl in filled:
            decl.is_open = self._is_open(decl)

    def _is_open(self, decl: Decl) -> bool:
        if decl not in self.openness:
            parts = [each for each in decl.operands if isinstance(each, Decl)]
            self.openness[decl] = decl.op != "TypePointer" and (
                is_chosen_later(decl.op) or any(map(self._is_open, parts))
            )
        return self.openness[decl]

    def decorations(self, value: Value) -> list[Decoration]:
        """Those in its metadata, but for hints that the optimiser may have made untrue."""
        node = value.metadata.get("spirv.Decorations")
        if not node:
            return []
        untrue = []
        if not isinstance(value, (Global, Alloca)):
            untrue = [] if "afn" in value.flags or "fast" in value.flags else [RELAXED]
        elif value.type.addrspace in OWN_SPACES:
            untrue = [NON_WRITABLE]  # its initialiser may have become a store
        return [each for each in map(self.tuple, node.operands) if each not in untrue]

    def type_of(self, value: Value) -> Decl | None:
        node = value.metadata.get("spirv.Type")
        return self.decl(node) if node else None


def annotate(decl: Decl, kind: str, *operands: Any) -> None:
    if kind == "Name":
        decl.name = operands[0]
    elif kind == "MemberName":
        decl.member_names = {**decl.member_names, operands[0]: operands[1]}
    elif kind == "Decorate":
        decl.decorations = [*decl.decorations, operands]
    else:
        decl.members = decl.members or {}
        decl.members.setdefault(operands[0], []).append(operands[1:])


def is_chosen_later(op: str) -> bool:
    return op.startswith("SpecConstant") or op == "ConstantSizeOfEXT"
