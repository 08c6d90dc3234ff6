"""SPIR-V types and constants as a graph, and as metadata. docs/llvm-form.md gives the format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from spv2llvm import limits
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import Alloca
from spv2llvm.ir.values import Global, Module, Node, Value
from spv2llvm.mapping import metadata
from spv2llvm.mapping.metadata import malformed
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import DECORATION, OP, STORAGE, Entry
from spv2llvm.spirv.module import join_words, split_words

Decoration = tuple[Any, ...]  # its number, then its operands: words, strings and declarations
DECLARATIONS = "spirv.Declarations"
RELAXED, NON_WRITABLE = (DECORATION["RelaxedPrecision"],), (DECORATION["NonWritable"],)
OWN_SPACES = (SPACE["Function"], SPACE["Private"])
# What may follow a declaration's operands in its metadata, each with the kinds of its own operands.
ANNOTATIONS = {
    "Name": ["LiteralString"],
    "MemberName": ["LiteralInteger", "LiteralString"],
    "Decorate": ["Decoration"],
    "MemberDecorate": ["LiteralInteger", "Decoration"],
}
POINTER_TYPES = ("TypePointer", "TypeUntypedPointerKHR")
NUMBER_TYPES = ("TypeInt", "TypeFloat")
# By opcode: the types that its first operand may be. Any type will do for those not listed.
FIRST_OPERANDS = {
    "TypeVector": ("TypeBool", *NUMBER_TYPES, *POINTER_TYPES),
    "TypeMatrix": ("TypeVector",),
    **dict.fromkeys(("TypeSampledImage", "TypeVmeImageINTEL"), ("TypeImage",)),
    **dict.fromkeys(("Constant", "SpecConstant"), NUMBER_TYPES),
    **dict.fromkeys(
        ("ConstantTrue", "ConstantFalse", "SpecConstantTrue", "SpecConstantFalse"), ("TypeBool",)
    ),
}
# By opcode: the operands that must be types, besides a constant's first.
TYPE_OPERANDS = {
    **dict.fromkeys(("TypeStruct", "TypeFunction"), slice(None)),
    **dict.fromkeys(("TypeArray", "TypeRuntimeArray", "TypeImage", *FIRST_OPERANDS), slice(1)),
    "TypePointer": slice(1, 2),
}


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
    """The first operand of this decoration."""
    operands = find(decorations, name)
    return operands[0] if operands else default


def alignment(decorations: Iterable[Decoration]) -> int:
    """The strictest power of two that the Alignment decorations promise, or 0."""
    stated = DECORATION["Alignment"]
    return max([0, *[each[1] & -each[1] for each in decorations if each[0] == stated]])


class Decl:
    """A type or a constant. `op` is its opcode's name; a constant's first operand is its type."""

    name = ""
    decorations: Sequence[Decoration] = ()
    members: dict[int, list[Decoration]] = {}  # a struct's decorations, by member
    member_names: dict[int, str] = {}
    is_open = False  # whether it depends on a value that is chosen later, such as a spec constant
    depth = 0  # of nesting; 0 until it is measured

    def __init__(self, op: str, *operands: Any) -> None:
        self.op, self.operands = op, list(operands)

    @property
    def is_type(self) -> bool:
        return self.op.startswith("Type")

    @property
    def type(self) -> Decl | None:
        """Of a constant. None for a type, and for the few constants that have no type."""
        return self.operands[0] if OP.by_name[self.op].has_type else None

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
        """Of a pointer."""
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

    @property
    def parts(self) -> list[Decl]:
        """The declarations that it is made of. A pointee is not one, so they form no cycle."""
        operands = self.operands if self.op != "TypePointer" else ()
        return [each for each in operands if isinstance(each, Decl)]

    def measure(self) -> None:
        """Sets `depth` and `is_open` from those of its parts."""
        self.is_open, self.depth = _is_chosen_later(self.op), 1
        for part in self.parts:
            self.is_open |= part.is_open
            if part.depth >= self.depth:
                self.depth = part.depth + 1
        _check_nesting(self.depth)

    def check(self) -> None:
        """Raises unless the declarations among its operands are those that its opcode needs."""
        op, operands = self.op, self.operands
        places = TYPE_OPERANDS.get(op) or slice(int(OP.by_name[op].has_type))
        for each in operands[places]:
            if not isinstance(each, Decl) or not each.is_type:
                raise InvalidModuleError("an operand that must be a type is not one")
        if self.is_type and any(isinstance(each, Value) for each in operands):
            raise InvalidModuleError("an operand is neither a type nor a constant")
        if op in FIRST_OPERANDS and operands[0].op not in FIRST_OPERANDS[op]:
            raise InvalidModuleError(f"an Op{op} cannot be of an Op{operands[0].op}")
        if op in ("Constant", "SpecConstant"):
            types.integer(operands[0].operands[0])  # which refuses a width past the limit
        elif op == "TypeMatrix" and not 2 <= operands[1] <= 4:
            raise InvalidModuleError(f"a matrix has 2 to 4 columns, not {operands[1]}")
        elif op == "TypeArray":
            length_type = operands[1].type
            if not isinstance(length_type, Decl) or length_type.op != "TypeInt":
                raise InvalidModuleError("an array's length is not an integer constant")

    def check_kinds(self) -> None:
        """Raises unless it has the grammar's operands. One that is read from words always has."""
        entry = OP.by_name[self.op]
        kinds = ["IdRef"] * entry.has_type + entry.arguments
        if self.op in ("Constant", "SpecConstant"):
            kinds = ["IdRef", "LiteralInteger", "LiteralInteger*"]
        for kind, value in metadata.operands_of(kinds, self.operands):
            if kind == "Raw":
                raise InvalidModuleError("it has too many operands")
            if kind.startswith("Id") and isinstance(value, int):
                raise InvalidModuleError("an operand that must be a declaration is a number")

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
    """Writes declarations as metadata nodes of one module."""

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
            annotations: list[Sequence[Any]] = [("Name", decl.name)] if decl.name else []
            annotations += [("MemberName", *pair) for pair in decl.member_names.items()]
            annotations += [("Decorate", *decoration) for decoration in decl.decorations]
            annotations += [
                ("MemberDecorate", m, *d) for m, found in decl.members.items() for d in found
            ]
            self.nodes[decl].operands = [
                decl.op,
                *map(self._operand, decl.operands),
                *(self.module.node(*map(self._operand, each)) for each in annotations),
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
    """Reads declarations and decorations back from a module's metadata, and checks them."""

    def __init__(self, module: Module) -> None:
        self.decls: dict[Node, Decl] = {}
        self.pending: list[Node] = []
        self.decoded: dict[Node, list[Decoration]] = {}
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

    def _read(self, node: Node) -> None:
        decl, (name, *operands) = self.decls[node], node.plain or [None]
        if name not in OP.by_name or not is_declaration(OP.by_name[name]):
            raise InvalidModuleError(f"metadata {node.ref} is not a type or a constant")
        decl.op = name
        for operand in operands:
            kind = operand.operands[0] if isinstance(operand, Node) and operand.operands else None
            if kind in ANNOTATIONS:
                values = [*map(self._operand, operand.plain[1:])]
                metadata.check(operand, ANNOTATIONS[kind], values)
                _annotate(decl, kind, *values)
            else:
                decl.operands.append(self._operand(operand))

    def _fill(self) -> None:
        filled = []
        while self.pending:
            filled.append(self.pending.pop())
            self._read(filled[-1])
        for step in (Decl.check_kinds, Decl.check, _measure):  # each relies on those before it
            for node in filled:
                try:
                    step(self.decls[node])
                except InvalidModuleError as error:
                    raise malformed(node, str(error)) from None

    def decoration_list(self, node: Node) -> list[Decoration]:
        """Of a node that lists a node for each decoration."""
        if not isinstance(node, Node) or not all(isinstance(each, Node) for each in node.operands):
            raise InvalidModuleError("a list of decorations holds what is not a metadata node")
        if node not in self.decoded:
            found = [self.tuple(each) for each in node.operands]
            for each, decoration in zip(node.operands, found):
                metadata.check(each, ["Decoration"], decoration)
            self.decoded[node] = found
        return list(self.decoded[node])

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
        return [each for each in self.decoration_list(node) if each not in untrue]

    def type_of(self, value: Value) -> Decl | None:
        node = value.metadata.get("spirv.Type")
        if node and not self.decl(node).is_type:
            raise malformed(node, "it is not a type")
        return self.decl(node) if node else None


def _measure(decl: Decl, levels: int = 0) -> None:
    """Sets `depth` and `is_open` here and in all parts. A cycle without a pointer is too deep."""
    if decl.depth:
        return
    _check_nesting(levels)
    for part in decl.parts:
        _measure(part, levels + 1)
    decl.measure()


def _check_nesting(depth: int) -> None:
    if depth > limits.NESTING:
        raise UnsupportedError(f"it is nested past the limit of {limits.NESTING}")


def _annotate(decl: Decl, kind: str, *operands: Any) -> None:
    if kind == "Name":
        decl.name = operands[0]
    elif kind == "MemberName":
        decl.member_names = {**decl.member_names, operands[0]: operands[1]}
    elif kind == "Decorate":
        decl.decorations = [*decl.decorations, operands]
    else:
        decl.members = decl.members or {}
        decl.members.setdefault(operands[0], []).append(operands[1:])


def is_declaration(entry: Entry) -> bool:
    """Whether this instruction makes a type or a constant."""
    is_named_so = entry.name.startswith(("Type", "Undef", "Poison")) or "Constant" in entry.name
    return entry.has_result and is_named_so


def _is_chosen_later(op: str) -> bool:
    return op.startswith("SpecConstant") or op == "ConstantSizeOfEXT"
