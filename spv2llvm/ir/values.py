"""Instructions, blocks, functions and modules: lean subclasses of llvmlite's.

Values keep no list of their users, and instructions are numbered only when they are printed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

from llvmlite import ir
from llvmlite.ir._utils import NameScope

from spv2llvm.ir import types
from spv2llvm.ir.text.names import identifier, quote
from spv2llvm.ir.types import Struct, Type

BINARY = frozenset({
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem",
})  # fmt: skip
CASTS = frozenset({
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast",
})  # fmt: skip
PURE = BINARY | CASTS | {
    "icmp", "fcmp", "fneg", "select", "freeze", "extractelement", "insertelement", "shufflevector",
    "extractvalue", "insertvalue", "getelementptr",
}  # fmt: skip
TERMINATORS = frozenset({"br", "switch", "ret", "unreachable"})


class Value(ir.Value):
    type: Type
    ref = "%?"  # its text as an operand
    name = ""
    opname = ""  # an instruction's opcode, or which other kind of value this is
    operands: Any = ()
    detail: Any = None
    flags = ""  # such as "nuw nsw ", each with a space after it
    known: int | None = None  # of an integer constant, or of a vector that repeats one: unsigned
    is_constant = False
    metadata: dict[str, Node] = {}  # replaced, never changed in place

    __hash__ = object.__hash__
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    def get_reference(self) -> str:
        return self.ref

    def set_metadata(self, name: str, node: Node) -> None:
        self.metadata = {**self.metadata, name: node}

    def __repr__(self) -> str:
        return f"<{self.opname} {self.type} {self.ref}>"

    def __str__(self) -> str:
        return f"{self.type.text} {self.ref}"


class Inst(Value, ir.Instruction):
    """What `detail` holds, by opcode:

    icmp, fcmp          the predicate
    alloca              the allocated type; an operand, if any, is the count
    getelementptr       the source element type
    extractvalue, insertvalue, shufflevector   the indices (-1 for a poison lane)
    atomicrmw           the operation
    call                the callee; for "call_indirect" the function type, and operand 0 is called
    br, switch          the targets, the default first; a switch's cases follow its selector
    phi                 the predecessors, each once (the printer repeats one for each edge)
    """

    type: Type
    flags: str  # type: ignore[assignment]  # llvmlite keeps a list; printing text is faster
    align = 0
    ordering = ""  # of an atomic access; for cmpxchg, both orderings
    syncscope = ""
    token: Value | None = None  # a call's convergence token

    def __init__(
        self, opname: str, type: Type, operands: list[Value], detail: Any = None, flags: str = ""
    ) -> None:
        self.opname = opname
        self.type = type
        self.operands = operands
        self.detail = detail
        self.flags = flags

    def copy(self) -> Inst:
        twin = object.__new__(Inst)
        twin.__dict__.update(self.__dict__)
        twin.operands = list(self.operands)
        return twin

    def become(self, other: Value) -> None:
        """Takes another instruction's place, which saves changing this one's users."""
        self.__dict__ = vars(other) | {"name": self.name}

    @property
    def callee(self) -> Function:
        callee: Function = self.detail
        return callee

    @property
    def args(self) -> list[Value]:
        return list(self.operands)

    def __str__(self) -> str:
        from spv2llvm.ir.text.printer import instruction_lines

        return instruction_lines([self])[0].strip()


# Python sizes an instance for the attributes that its class has seen, and adding another is slow.
_first = Inst("", types.VOID, [])
_first.ref, _first.name, _first.align, _first.metadata, _first.parent = "", "", 0, {}, None


def add_incoming(phi: Value, value: Value, source: Block) -> None:
    phi.operands.append(value)
    phi.detail.append(source)


class Block(Value, ir.Block):
    parent: Function
    opname, type = "block", types.LABEL

    def __init__(self, parent: Function, name: str = "") -> None:
        self.parent, self.name, self.ref = parent, name, "%?"
        self.instructions: list[Inst] = []

    @property
    def scope(self) -> NameScope:
        return self.parent.scope

    @property
    def terminator(self) -> Any:
        last = self.instructions[-1:]
        return last[0] if last and last[0].opname in TERMINATORS else None

    @terminator.setter
    def terminator(self, _: object) -> None:
        """llvmlite's builder sets this, having appended the instruction."""

    @property
    def successors(self) -> list[Block]:
        return self.instructions[-1].detail or []

    @property
    def phis(self) -> list[Inst]:
        count = 0
        while self.instructions[count].opname == "phi":
            count += 1
        return self.instructions[:count]

    def retarget(self, old: Block, new: Block) -> None:
        last = self.instructions[-1]
        last.detail = [new if target is old else target for target in last.detail]

    def rename_predecessor(self, old: Block, new: Block) -> None:
        for phi in self.phis:
            phi.detail = [new if block is old else block for block in phi.detail]


class Argument(Value, ir.Argument):
    type: Type
    opname = "argument"
    attributes: Any = ()  # each as it is written, such as "align 4"
    by_value: Type | None = None  # byval's type
    returned_in: Type | None = None  # sret's type

    def __init__(self, type: Type, name: str = "") -> None:
        self.type, self.name = type, name


class Global(Value):
    """A variable or a function."""

    is_constant = True
    linkage = ""
    section = ""
    align = 0

    def _enter(self, module: Module, name: str, addrspace: int) -> None:
        self.parent, self.type, self.addrspace = module, types.pointer(addrspace), addrspace
        self.name = module.scope.register(name or "unnamed", deduplicate=True)
        self.ref = "@" + identifier(self.name)
        module.globals[self.name] = self

    @property
    def is_local(self) -> bool:
        return self.linkage in ("internal", "private")

    def __str__(self) -> str:
        from spv2llvm.ir.text.printer import global_text

        return global_text(self)


def source_name(value: Value) -> str:
    return "" if value.name.partition(".")[0] == "unnamed" else value.name


class Variable(Global, ir.GlobalVariable):
    type: Type
    align: int
    opname = "variable"
    initializer: Any = None
    global_constant = False
    externally_initialized = False

    def __init__(self, module: Module, type: Type, name: str, addrspace: int = 0) -> None:
        self._enter(module, name, addrspace)
        self.value_type: Type = type


class Function(Global, ir.Function):
    type: Type
    opname = "function"
    calling_convention = ""
    return_attributes: Sequence[str] = ()
    has_unread_body = False  # the parser leaves bodies until they are asked for

    def __init__(self, module: Module, type: Type, name: str, addrspace: int = 0) -> None:
        self._enter(module, name, addrspace)
        self.ftype: Type = type
        self.args: Any = [Argument(parameter) for parameter in type.fields]
        self.blocks: list[Block] = []
        self.attributes: Any = set()

    @cached_property
    def scope(self) -> NameScope:  # type: ignore[override]
        return NameScope()

    @property
    def function_type(self) -> Type:
        return self.ftype

    @property
    def is_defined(self) -> bool:
        return self.has_unread_body or bool(self.blocks)

    def append_basic_block(self, name: str = "") -> Block:
        self.blocks.append(Block(self, name))
        return self.blocks[-1]

    def each(self) -> Iterator[Inst]:
        return chain.from_iterable(map(attrgetter("instructions"), self.blocks))

    def free_body(self) -> None:
        """Cuts the cycles, so that the memory is used again with the collector paused."""
        for block in self.blocks:
            for phi in block.phis:
                phi.operands = []
            block.instructions = []


class Node(Value, ir.MDValue):
    """A metadata node: a tuple of strings, values, nodes and None, or else just its `text`."""

    opname, type = "node", types.METADATA
    text = ""
    path: str | None = None  # of a debug scope's file, once it has been looked up

    def __init__(self, module: Module, operands: Iterable[Any] = (), text: str = "") -> None:
        self.parent, self.ref = module, f"!{len(module.metadata)}"
        if text:
            self.text = text
        else:
            self.operands = list(operands)
        module.metadata.append(self)

    @property
    def plain(self) -> list[Any]:
        """The operands, with each integer constant as an `int`."""
        return [v if getattr(v, "known", None) is None else v.known for v in self.operands]

    def __str__(self) -> str:
        return f"{self.ref} = {self.text or '!{' + ', '.join(map(_operand, self.operands)) + '}'}"


def _operand(value: Any) -> str:
    if isinstance(value, Value):
        return value.ref if value.opname == "node" else f"{value.type.text} {value.ref}"
    return "null" if value is None else "!" + quote(value)


class Module(ir.Module):
    def __init__(self, triple: str = "", data_layout: str = "") -> None:
        ir.Module.__init__(self, context=ir.Context())
        self.triple, self.data_layout = triple, data_layout
        self.other_lines: list[str] = []  # parsed and not understood, such as comdats
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def struct(self, name: str) -> Struct:
        """A new identified struct, opaque until it is defined."""
        made = Struct(self.context.scope.register(name or "struct", deduplicate=True))
        self.context.identified_types[made.name] = made
        return made

    def declare(self, name: str, type: Type, attributes: Iterable[str] = ()) -> Function:
        if name not in self.globals:
            Function(self, type, name).attributes.update(attributes)
        function: Function = self.globals[name]
        return function

    def node(self, *operands: Any) -> Node:
        """An `int` becomes an i32, and a tuple a node of its own."""
        from spv2llvm.ir.constants import number

        if operands not in self._nodes:
            made = [
                number(types.I32, v) if isinstance(v, int) else
                self.node(*v) if isinstance(v, tuple) else v
                for v in operands
            ]  # fmt: skip
            self._nodes[operands] = Node(self, made)
        return self._nodes[operands]

    def extend_named(self, name: str, *nodes: Node) -> None:
        """Adds to the named metadata, which is made if it is new."""
        self.namedmetadata.setdefault(name, ir.NamedMetaData(self)).operands += nodes

    def named(self, name: str) -> list[Node]:
        return list(self.namedmetadata[name].operands) if name in self.namedmetadata else []

    @property
    def variables(self) -> list[Variable]:
        return [value for value in self.globals.values() if isinstance(value, Variable)]

    def set_parents(self) -> None:
        """llvmlite's builder asks an instruction for its block. Nothing else here does."""
        for function in self.functions:
            for block in function.blocks:
                for inst in block.instructions:
                    inst.parent = block

    def __repr__(self) -> str:
        from spv2llvm.ir.text.printer import module_text

        return module_text(self)
