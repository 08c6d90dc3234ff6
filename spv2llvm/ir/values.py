"""Values, and what holds them: blocks, functions and modules.

Phis and branches are here because they refer to blocks; `instructions` has the other instructions.
A value keeps no list of its users, and instructions are numbered only when they are printed.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Final, Literal, Self

from spv2llvm.compiled import copied, mypyc_attr
from spv2llvm.ir import op, types
from spv2llvm.ir.text.names import identifier, quote
from spv2llvm.ir.types import VOID, Struct, Type

Flag = Literal[
    "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "volatile", "weak",
    "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc",
]  # fmt: skip
Flags = tuple[Flag, ...]  # in the order in which they are printed
VOLATILE: Flags = ("volatile",)
CONTRACT: Flags = ("contract",)
MOST_KEPT: Final = 1 << 14  # how many constants of one type are kept to be used again
UNNUMBERED: Final = "%?"  # the text of a local value that has not been printed

# Values share these, so neither may be changed in place.
NO_OPERANDS: Final[list[Value]] = []
NO_METADATA: Final[dict[str, Node]] = {}


@mypyc_attr(serializable=True, allow_interpreted_subclasses=True)
class Value:
    """Anything that can be an operand.

    Every value has an opcode, operands and flags, so that a pattern can be matched without first
    testing for an instruction.
    """

    type: Type
    spelling = ""  # `ref`, once it is known
    name = ""
    opcode = op.NONE
    operands = NO_OPERANDS
    flags: Flags = ()
    known: int | None = None  # the unsigned bits of an integer constant, or of a splat of one
    is_constant = False
    metadata = NO_METADATA  # replaced, never changed in place

    @property
    def ref(self) -> str:
        """Its text as an operand. A constant's is made when it is first printed."""
        if not self.spelling:
            self.spelling = self.spell()
        return self.spelling

    def spell(self) -> str:
        return UNNUMBERED

    def set_metadata(self, name: str, node: Node) -> None:
        self.metadata = {**self.metadata, name: node}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.type} {self.ref}>"


class Integer(Value):
    """An integer constant. It is here because metadata needs it; `constants` has the others."""

    is_constant = True

    def __init__(self, type: Type, bits: int) -> None:
        self.type, self.known, self.bits = type, bits, bits

    def spell(self) -> str:
        bits, width = self.bits, self.type.width
        if width == 1:
            return "true" if bits else "false"
        return str(bits - (1 << width) if bits >> (width - 1) else bits)


def integer(type: Type, bits: int) -> Integer:
    """An integer constant, with `bits` cut to the type's width.

    Equal constants are one object until a type has `MOST_KEPT` of them, so do not rely on `is`.
    """
    bits &= (1 << type.width) - 1
    made: Integer | None = type.constants.get(bits)
    if made is None:
        if len(type.constants) > MOST_KEPT:
            type.constants = {}
        made = type.constants[bits] = Integer(type, bits)
    return made


class Inst(Value):
    """An instruction. Each shape of instruction has a subclass, with its own fields."""

    token: Inst | None = None  # its convergence token

    @property
    def immediate(self) -> Hashable:
        """What decides its result besides its opcode, its type, its flags and its operands."""
        return None

    def copy(self) -> Self:
        twin = copied(self)
        twin.operands = list(self.operands)
        return twin

    def like(self, type: Type, operands: list[Value], flags: Flags = ()) -> Self:
        """The same operation on other operands, with no name, metadata or token."""
        twin = copied(self)
        twin.type, twin.operands, twin.flags = type, operands, flags
        twin.name, twin.metadata, twin.token = "", NO_METADATA, None
        return twin


class Phi(Inst):
    """Chooses a value by the block that control came from.

    It has one entry for each predecessor. LLVM wants one for each edge, which the printer adds.
    """

    opcode = op.PHI

    def __init__(self, type: Type, incoming: Iterable[tuple[Value, Block]] = ()) -> None:
        self.type, self.operands = type, []
        self.sources: list[Block] = []  # the predecessor that each operand comes from
        for value, source in incoming:
            self.operands.append(value)
            self.sources.append(source)

    @property
    def incoming(self) -> Iterator[tuple[Value, Block]]:
        return zip(self.operands, self.sources)

    def add(self, value: Value, source: Block) -> None:
        self.operands.append(value)
        self.sources.append(source)

    def value_from(self, source: Block) -> Value:
        return self.operands[self.sources.index(source)]

    def set_incoming(self, incoming: Iterable[tuple[Value, Block]]) -> None:
        pairs = list(incoming)
        self.operands, self.sources = [v for v, _ in pairs], [block for _, block in pairs]

    def copy(self) -> Self:
        twin = super().copy()
        twin.sources = list(self.sources)
        return twin


class Terminator(Inst):
    """The last instruction of a block. Its `targets` are replaced, never changed in place."""

    type = VOID
    targets: Sequence[Block] = ()


class Branch(Terminator):
    """A jump, or with a condition a choice: the first target if it holds, else the second."""

    opcode = op.BR

    def __init__(self, targets: Sequence[Block], condition: Value | None = None) -> None:
        self.targets, self.operands = targets, [condition] if condition else []


class Switch(Terminator):
    """Chooses a target by an integer.

    The first operand is that integer and the first target is the default. Each later operand is the
    case that leads to the target at the same index.
    """

    opcode = op.SWITCH

    def __init__(
        self, selector: Value, default: Block, cases: Sequence[tuple[Value, Block]]
    ) -> None:
        self.operands = [selector, *(value for value, _ in cases)]
        self.targets = [default, *(target for _, target in cases)]


class Return(Terminator):
    """Leaves the function."""

    opcode = op.RET

    def __init__(self, value: Value | None = None) -> None:
        self.operands = [value] if value else []


class Unreachable(Terminator):
    """Ends a block whose end control never reaches."""

    opcode = op.UNREACHABLE

    def __init__(self) -> None:
        self.operands = []


class Block(Value):
    """A basic block: phis, then other instructions, then one terminator."""

    type = types.LABEL

    def __init__(self, parent: Function, name: str = "") -> None:
        self.parent, self.name = parent, name
        self.instructions: list[Inst] = []

    @property
    def is_terminated(self) -> bool:
        return bool(self.instructions) and isinstance(self.instructions[-1], Terminator)

    @property
    def terminator(self) -> Terminator:
        """The last instruction. The block must be terminated."""
        return self.instructions[-1]  # type: ignore[return-value]

    @property
    def successors(self) -> Sequence[Block]:
        last: Terminator = self.instructions[-1]  # type: ignore[assignment]
        return last.targets

    @property
    def phis(self) -> list[Phi]:
        found = []
        for inst in self.instructions:
            if not isinstance(inst, Phi):
                break
            found.append(inst)
        return found

    def retarget(self, old: Block, new: Block) -> None:
        last = self.terminator
        last.targets = [new if target is old else target for target in last.targets]

    def rename_predecessor(self, old: Block, new: Block) -> None:
        for phi in self.phis:
            phi.sources = [new if block is old else block for block in phi.sources]


class Argument(Value):
    """A parameter of a function."""

    attributes: Sequence[str] = ()  # each as it is written, such as "align 4"
    by_value: Type | None = None  # byval's type
    returned_in: Type | None = None  # sret's type

    def __init__(self, type: Type, name: str = "") -> None:
        self.type, self.name = type, name

    def copy(self) -> Argument:
        twin = Argument(self.type, self.name)
        twin.spelling, twin.attributes = self.spelling, list(self.attributes)
        twin.by_value, twin.returned_in = self.by_value, self.returned_in
        return twin


class Global(Value):
    """A variable or a function. As a value, it is its own address."""

    is_constant = True
    linkage = ""
    section = ""
    align = 0

    def __init__(self, module: Module, name: str, addrspace: int) -> None:
        self.attributes: set[str] = set()  # each as it is written
        self.parent, self.type, self.addrspace = module, types.pointer(addrspace), addrspace
        self.name = module.global_names.register(name or "unnamed")
        self.spelling = "@" + identifier(self.name)
        module.globals[self.name] = self

    @property
    def is_local(self) -> bool:
        return self.linkage in ("internal", "private")


def source_name(value: Value) -> str:
    """The name that a global's author gave it, or "" if we made one up."""
    return "" if value.name.partition(".")[0] == "unnamed" else value.name


class Variable(Global):
    """A global variable. Without an initialiser, it is defined elsewhere."""

    initializer: Value | None = None
    global_constant = False
    externally_initialized = False

    def __init__(self, module: Module, type: Type, name: str, addrspace: int = 0) -> None:
        super().__init__(module, name, addrspace)
        self.value_type = type


class Function(Global):
    """A function. One that has no body is only a declaration."""

    calling_convention = ""
    return_attributes: Sequence[str] = ()
    has_unread_body = False  # the parser leaves bodies until they are asked for

    def __init__(self, module: Module, type: Type, name: str, addrspace: int = 0) -> None:
        super().__init__(module, name, addrspace)
        self.ftype = type
        self.args = [Argument(parameter) for parameter in type.fields]
        self.blocks: list[Block] = []

    @property
    def is_defined(self) -> bool:
        return self.has_unread_body or bool(self.blocks)

    def append_basic_block(self, name: str = "") -> Block:
        self.blocks.append(Block(self, name))
        return self.blocks[-1]

    def each(self) -> Iterator[Inst]:
        """All its instructions."""
        return chain.from_iterable(map(attrgetter("instructions"), self.blocks))

    def free_body(self) -> None:
        """Drops the instructions and cuts their cycles, as the collector may be paused."""
        for block in self.blocks:
            for phi in block.phis:
                phi.operands = []
            block.instructions = []


class Node:
    """A metadata node.

    Its operands are strings, values, nodes and None. A node that is no tuple, such as a source
    location, has only its `text`.
    """

    path: str | None = None  # of a debug scope's file, once it has been looked up

    def __init__(self, module: Module, operands: Iterable[Any] = (), text: str = "") -> None:
        self.parent, self.ref, self.text = module, f"!{len(module.metadata)}", text
        self._operands = None if text else list(operands)
        module.metadata.append(self)

    @property
    def operands(self) -> list[Any]:
        if self._operands is None:
            self._operands = self.parse_operands()
        return self._operands

    @operands.setter
    def operands(self, operands: list[Any]) -> None:
        self._operands = operands

    def parse_operands(self) -> list[Any]:
        """Those of a node that was made from its text."""
        return []

    @property
    def plain(self) -> list[Any]:
        """The operands, with each integer constant as an `int`."""
        return [v if getattr(v, "known", None) is None else v.known for v in self.operands]

    @property
    def definition(self) -> str:
        """Its line in the module's text."""
        return f"{self.ref} = {self.text or '!{' + ', '.join(map(_operand, self.operands)) + '}'}"


def _operand(value: Value | Node | str | None) -> str:
    if isinstance(value, Node):
        return value.ref
    if isinstance(value, Value):
        return f"{value.type.text} {value.ref}"
    return "null" if value is None else "!" + quote(value)


class UniqueNames:
    """Gives each name once. A name that is taken gets a number after it."""

    def __init__(self) -> None:
        self.taken: dict[str, int] = {}  # each with the last number that was put after it

    def register(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            self.taken[wanted] += 1
            name = f"{wanted}.{self.taken[wanted]}"
        self.taken[name] = 0
        return name


class Module:
    """Globals, named struct types and metadata. `printer.module_text` gives its text."""

    def __init__(self, triple: str = "", data_layout: str = "") -> None:
        self.triple, self.data_layout = triple, data_layout
        self.globals: dict[str, Global] = {}
        self.structs: dict[str, Struct] = {}
        self.metadata: list[Node] = []
        self.named_metadata: dict[str, list[Node]] = {}
        self.other_lines: list[str] = []  # parsed and not understood, such as comdats
        self.global_names, self._struct_names = UniqueNames(), UniqueNames()
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def struct(self, name: str) -> Struct:
        """A new identified struct, opaque until it is defined."""
        made = Struct(self._struct_names.register(name or "struct"))
        self.structs[made.name] = made
        return made

    def declare(self, name: str, type: Type, attributes: Iterable[str] = ()) -> Function:
        """The function of this name, which is added if it is new."""
        found = self.globals.get(name)
        if not isinstance(found, Function):
            found = Function(self, type, name)
            found.attributes.update(attributes)
        return found

    def node(self, *operands: Any) -> Node:
        """The node with these operands. An `int` becomes an i32, and a tuple a node of its own."""
        if operands not in self._nodes:
            made = [
                integer(types.I32, v) if isinstance(v, int) else
                self.node(*v) if isinstance(v, tuple) else v
                for v in operands
            ]  # fmt: skip
            self._nodes[operands] = Node(self, made)
        return self._nodes[operands]

    def extend_named(self, name: str, *nodes: Node) -> None:
        """Adds to the named metadata, which is made if it is new."""
        self.named_metadata.setdefault(name, []).extend(nodes)

    def named(self, name: str) -> list[Node]:
        return list(self.named_metadata.get(name, ()))

    @property
    def variables(self) -> list[Variable]:
        return [value for value in self.globals.values() if isinstance(value, Variable)]

    @property
    def functions(self) -> list[Function]:
        return [value for value in self.globals.values() if isinstance(value, Function)]
