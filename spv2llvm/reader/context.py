"""What the reader knows about a module, and about the function that it is in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.debug import LineTable
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Flags, Function, Inst, Module, Phi, Value
from spv2llvm.lazy import Lazy
from spv2llvm.mapping import storage
from spv2llvm.mapping.calls import Calls
from spv2llvm.mapping.declarations import POINTER_TYPES, Decl, Decoration, Encoder
from spv2llvm.mapping.memory import Layouts, Memory
from spv2llvm.mapping.types import ValueTypes
from spv2llvm.reader.checks import TypeClass, wrong_type
from spv2llvm.reader.floats import Controls
from spv2llvm.reader.options import Options
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, unpack_string

if TYPE_CHECKING:
    from spv2llvm.reader.debug.functions import FunctionDebug

T = TypeVar("T")


def undefined(id: int) -> NoReturn:
    raise InvalidModuleError(f"%{id} is not defined")


class ModuleContext:
    """What has been read outside functions, by id. Asking a `Lazy` for an undefined id raises."""

    def __init__(self, source: spirv.Module, module: Module, options: Options) -> None:
        self.source, self.module, self.options = source, module, options
        self.is_shader = storage.is_shader(module.triple)
        self.encoder = Encoder(module)
        self.value_types = ValueTypes(module, self.encoder.index)
        self.layouts = Layouts(self.value_types)
        self.calls = Calls(module)
        self.lines = LineTable(module)

        self.names: dict[int, Instruction] = {}
        self.member_names: dict[int, dict[int, str]] = {}
        self.decorations: dict[int, list[Decoration]] = {}
        self.member_decorations: dict[int, dict[int, list[Decoration]]] = {}
        self.strings: dict[int, str] = {}
        self.sets: dict[int, str] = {}
        self.debug: dict[int, Instruction] = {}  # the debug instructions outside functions
        self.producer = ""  # the compiler that the debug information names

        self.decls: Lazy[int, Decl] = Lazy(undefined)
        self.types: Lazy[int, Type] = Lazy(lambda id: self.value_types.of(self.decls[id]))
        self.pointees: Lazy[int, Memory | None] = Lazy(self._pointee)  # by a pointer type's id
        self.type_ids: dict[int, int] = {}  # of the values outside functions
        self.values: dict[int, Value] = {}  # constants, variables and functions
        self.functions: dict[int, Function] = {}  # entry points too, which are not values
        # Values that each function has to make for itself, such as open spec constants.
        self.deferred: dict[int, Callable[[Body], Value]] = {}
        self.defaults: dict[int, Value] = {}  # of the open spec constants
        # By result type, set and number: the callee of an extended instruction on numbers.
        self.extended: dict[Sequence[int], Function] = {}
        self.non_uniform: set[int] = set()
        self.volatile: set[int] = set()  # pointers and images, of Volatile or Coherent memory
        self.only_coherent: set[int] = set()  # those among them that are not Volatile
        self.has_shared_blocks = False  # whether Workgroup storage has an explicit layout
        self.guards_divisions = self.is_shader  # whether one by zero only gives an undefined value
        self.has_own_environment = False  # whether an entry point rounds or flushes in another way
        self.has_float_controls = False  # whether any float operation may have a fast-math mode
        self.specialised: set[int | str] = set()

    def name(self, id: int) -> str:
        return unpack_string(self.names[id][2:])[0] if id in self.names else ""

    def pointer_type(self, id: int) -> Decl:
        """The declaration of a type that must be a pointer, typed or not."""
        decl = self.decls[id]
        if decl.op not in POINTER_TYPES:
            raise InvalidModuleError(f"%{id} is an Op{decl.op}, where a pointer type is needed")
        return decl

    def _pointee(self, id: int) -> Memory | None:
        decl = self.pointer_type(id)
        if decl.op == "TypeUntypedPointerKHR":
            return None
        if decl.storage == "Workgroup" and self.has_shared_blocks:  # it points into one of them
            return self.layouts.of(decl.element, True)
        return self.layouts.stored(decl.element, decl.storage)


class Body:
    """The state of the function that is being read. Each handler gets it, as `r`.

    Without a function, it evaluates a constant.
    """

    def __init__(
        self,
        context: ModuleContext,
        b: Builder,
        function: Function | None = None,
        controls: Controls | None = None,
    ) -> None:
        self.context, self.b = context, b
        self.types, self.decorations = context.types, context.decorations
        self.values: Lazy[int, Value] = Lazy(self._global)
        self.type_ids: Lazy[int, int] = Lazy(lambda id: context.type_ids.get(id) or undefined(id))
        self.blocks: Lazy[int, Block] = Lazy(lambda id: Block(b.function, context.name(id)))
        self.function = function
        self.controls = controls or Controls((), True)
        self.debug: FunctionDebug | None = None  # if it has more than lines
        self.prologue: list[Inst] = []  # what makes the `deferred` values that it uses
        self.phis: list[tuple[Phi, Instruction]] = []
        self.loops: dict[Block, tuple[Block, list[Any]]] = {}  # see `loops.Loops`
        self.pointees: dict[int, Memory] = {}  # where a pointer's type does not tell the layout

    def close(self) -> None:
        """Cuts the cycle through its values, as the collector is paused."""
        self.values.make = undefined

    def _global(self, id: int) -> Value:
        context, b = self.context, self.b
        if id not in context.deferred:
            return context.values.get(id) or undefined(id)
        saved, b.out, b.location = (b.out, b.location), self.prologue, {}
        value = context.deferred[id](self)
        b.out, b.location = saved
        return value

    def value(self, id: int, wanted: TypeClass) -> Value:
        """An operand, whose type must be in this class."""
        value = self.values[id]
        if not wanted.holds(value.type):
            raise wrong_type(f"%{id}", value.type, wanted)
        return value

    def typed(self, id: int, type: Type) -> Value:
        """An operand, which must have exactly this type."""
        value = self.values[id]
        if value.type is not type:
            raise wrong_type(f"%{id}", value.type, type)
        return value

    def result_type(self, type_id: int, wanted: TypeClass) -> Type:
        """The instruction's result type, which must be in this class."""
        type = self.types[type_id]
        if not wanted.holds(type):
            raise wrong_type("its result", type, wanted)
        return type

    def pointer_type(self, id: int) -> Decl:
        """The type of an operand that must be a pointer."""
        return self.context.pointer_type(self.type_ids[id])

    def type_of(self, id: int) -> Decl:
        return self.context.decls[self.type_ids[id]]

    def pointee(self, id: int) -> Memory | None:
        """The layout of what a pointer points at. None for an untyped pointer."""
        return self.pointees.get(id) or self.context.pointees[self.type_ids[id]]

    def flags(self, id: int, type: Type) -> Flags:
        """The fast-math flags of a result that is computed on this type."""
        return self.controls.flags(type, self.decorations.get(id))


Handler = Callable[[Body, Instruction], Value | None]
HANDLERS: dict[int, Handler] = {}  # by opcode: the handlers inside functions


def reads(*names: str) -> Callable[[Handler], Handler]:
    """Registers the handler of these instructions inside functions."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update({OP[name]: handler for name in names})
        return handler

    return register


def by_opcode(table: Mapping[str, T]) -> dict[int, T]:
    return {OP[name]: value for name, value in table.items()}


def name_of(inst: Instruction) -> str:
    return OP.name(inst[0] & 0xFFFF)
