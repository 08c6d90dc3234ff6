"""A module's variables, constants and function signatures."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import NUMBERS, Aggregate, Blank, Bytes, Expression, Undefined, Zero
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.text.parser import Alias
from spv2llvm.ir.types import I1, I8, Type
from spv2llvm.ir.values import Argument, Function, Global, Value, Variable, source_name
from spv2llvm.mapping.declarations import Decl, Decoration, has
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.metadata import malformed
from spv2llvm.spirv.grammar import OP, STORAGE, table
from spv2llvm.spirv.module import split_words
from spv2llvm.writer.emit import decorations
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.legalise.type_rules import TypeRules

LINKAGE = table("LinkageType")
Used = dict[Value, None]  # the variables and functions that something refers to, in order
# Declares an aggregate or an expression, and notes what it refers to.
Compound = Callable[[Value, Used], int]


def is_defined(variable: Variable) -> bool:
    """An initialiser that depends on spec constants is in metadata."""
    return bool(variable.initializer) or "spirv.Initializer" in variable.metadata


class Symbols(ABC):
    """Declares each variable, constant and function type when it is first used.

    Each flavour has a subclass.
    """

    def __init__(self, out: Output, type_rules: TypeRules, compound: Compound) -> None:
        self.out, self.type_rules, self.compound = out, type_rules, compound
        self.ids: dict[Value, int] = {}
        self.references: dict[Value, Used] = {}  # what each function or variable uses
        self.signatures: dict[Function, Decl] = {}
        self.unfused: set[Value] = set()  # the functions in which products may not be fused
        self.parameters: dict[Value, Decl] = {}  # what a shader's pointer parameters point at
        # By callee: the type, the set and the number with which a plain OpExtInst starts.
        self.extended: dict[Function, tuple[int, ...]] = {}
        self.numbers: dict[Value, int] = {}
        self.spec_constants: set[int] = set()
        self.has_fast_math_default = False
        self.aliases: dict[Variable, Alias] = {}  # whose names these are exported under
        self.keeps_wraps = out.target.names("SPV_KHR_no_integer_wrap_decoration")

    # Variables

    @abstractmethod
    def storage(self, variable: Value) -> str:
        """Its storage class."""

    @abstractmethod
    def _initial_value(self, variable: Variable, value: Value, decl: Decl, used: Used) -> int:
        """Declares its initialiser, which has its `stored_type`."""

    @abstractmethod
    def _decorate(self, id: int, variable: Variable, memory: Memory | None) -> None:
        """Adds its decorations and its linkage."""

    def _check(self, variable: Variable, storage: str) -> None:  # noqa: B027 (a hook)
        """Refuses a variable that the flavour cannot have."""

    def _needs_initialiser(self, storage: str) -> bool:
        """Whether a variable there must have one, even if it is undefined."""
        return False

    def _is_interface(self, value: Global) -> bool:
        """Whether it is the host that provides it, and not the linker."""
        return False

    def is_kept(self, variable: Variable) -> bool:
        """Whether a variable that is visible outside is written even if nothing uses it."""
        return is_defined(variable)

    def pointee(self, root: Value) -> Memory | None:
        """The declared layout of what a variable or a parameter holds, if it has one."""
        return None

    def held(self, variable: Variable) -> Type:
        """The type that it is declared with, unless it has a `pointee`."""
        return self.stored_type(variable)

    def stored_type(self, variable: Variable) -> Type:
        """A type that SPIR-V has, with room for its bytes."""
        type = variable.value_type
        if type.kind == "array" and not type.count and self.type_rules.is_storable(type.element):
            return types.array(type.element, 1)
        return self.type_rules.stored(type)

    def link(self, id: int, value: Global, is_own: bool) -> None:
        out, stated = self.out, self.out.decoder.decorations(value)
        decorations.add(out, id, stated)
        is_said = has(stated, "LinkageAttributes") or has(stated, "BuiltIn")
        alias = self.aliases.get(value) if isinstance(value, Variable) else None
        is_named = alias or (source_name(value) and not value.is_local)
        if is_named and not (is_said or self._is_interface(value)):
            # A weak definition may not be discarded, as a LinkOnceODR one may.
            merges = (alias or value).linkage.startswith("linkonce") and out.target.allows(
                "SPV_KHR_linkonce_odr"
            )
            kind = "Import" if not is_own else "LinkOnceODR" if merges else "Export"
            out.mark(id, "LinkageAttributes", (alias or value).name, LINKAGE[kind])

    def variable(self, variable: Variable) -> int:
        out = self.out
        if variable in self.ids:
            if not self.ids[variable]:
                raise UnsupportedError(
                    f"the initialiser of {variable.ref} refers to itself, which SPIR-V cannot say"
                )
            return self.ids[variable]
        if "spirv.Constant" in variable.metadata:
            self.references[variable] = {}
            return out.declare(self._stated_constant(variable, "spirv.Constant"))
        self.ids[variable], used = 0, self.references.setdefault(variable, {})
        storage, memory = self.storage(variable), self.pointee(variable)
        self._check(variable, storage)
        decl = memory.decl if memory else out.decl(self.held(variable))
        initialiser = self._initialiser(variable, decl, storage, used)
        if "spirv.Untyped" in variable.metadata:
            type = out.once("declarations", "TypeUntypedPointerKHR", [STORAGE[storage]])
            opcode = "UntypedVariableKHR"
            operands = [out.declare(decl), *initialiser] if memory else []
        else:
            type = out.pointer(storage, out.declare(decl))
            opcode, operands = "Variable", initialiser
        decorations.prepare(out, out.decoder.decorations(variable))
        id = self.ids[variable] = out.new_id()
        out.add("declarations", opcode, [type, id, STORAGE[storage], *operands])
        out.name(id, source_name(variable))
        self._decorate(id, variable, memory)
        return id

    def _initialiser(self, variable: Variable, decl: Decl, storage: str, used: Used) -> list[int]:
        out, value = self.out, variable.initializer
        if "spirv.Initializer" in variable.metadata:
            return [self._open_initialiser(variable, decl)]
        if not value or (isinstance(value, Undefined) and not self._needs_initialiser(storage)):
            return []
        is_null = isinstance(value, NUMBERS) and not value.bits
        if isinstance(value, Blank) or (is_null and storage == "Workgroup"):
            return [out.once("declarations", "ConstantNull", [], [out.declare(decl)])]
        held = self.stored_type(variable)
        if held is not variable.value_type:
            data, pointers = initial_bytes(variable, self.type_rules.layout)
            if pointers:
                raise UnsupportedError(
                    f"{variable.ref} holds addresses beside types that SPIR-V lacks"
                )
            step, data = (
                held.element.width // 8,
                data.ljust(self.type_rules.layout.size(held), b"\0"),
            )
            words = [
                int.from_bytes(data[at : at + step], "little") for at in range(0, len(data), step)
            ]
            value = constants.Aggregate(
                held, [constants.from_bits(held.element, word) for word in words]
            )
        return [self._initial_value(variable, value, decl, used)]

    def _stated_constant(self, variable: Variable, key: str) -> Decl:
        node = variable.metadata[key]
        decl = self.out.decoder.decl(node)
        if decl.is_type or (key == "spirv.Initializer" and not decl.type):
            raise malformed(node, f"!{key} needs a constant")
        return decl

    def _open_initialiser(self, variable: Variable, decl: Decl) -> int:
        out = self.out
        stated = self._stated_constant(variable, "spirv.Initializer")
        id, type = out.declare(stated), out.declare(decl)
        if out.declare(stated.operands[0]) == type:
            return id
        if variable.value_type is not types.I1:
            raise UnsupportedError(
                f"{variable.ref} has an initialiser of spec constants with another layout"
            )
        choices = [self._literal(constants.from_bits(I8, bit)) for bit in (1, 0)]
        byte = self.spec_operation("Select", out.type(I8), id, *choices)
        return out.composite("SpecConstantComposite", type, [byte])

    # Constants

    def spec_operation(self, name: str, type: int, *operands: int) -> int:
        """An OpSpecConstantOp."""
        id = self.out.once("declarations", "SpecConstantOp", [OP[name], *operands], [type])
        self.spec_constants.add(id)
        self.out.needs.need(OP.by_name[name], f"Op{name}")
        return id

    def _literal(self, value: Value) -> int:
        """A number, or what fills a whole type."""
        type, words = value.type, []
        if type is I1 and value.known is not None:
            name = "ConstantTrue" if value.known else "ConstantFalse"
        elif isinstance(value, NUMBERS):
            name, words = "Constant", split_words(value.bits, type.width)
        else:
            lacks_null = type.kind == "target" and re.search("Image|Sampler|Pipe", type.name)
            name = "ConstantNull" if isinstance(value, Zero) and not lacks_null else "Undef"
        return self.out.once("declarations", name, words, [self.out.type(type)])

    def constant(self, value: Value, used: Used) -> int:
        if isinstance(value, Variable):
            used[value] = None
            return self.variable(value)
        if isinstance(value, Function):
            used[value] = None
            type = self.out.pointer("CodeSectionINTEL", self.out.declare(self.signature(value)))
            return self.out.once(
                "declarations", "ConstantFunctionPointerINTEL", [self.function(value)], [type]
            )
        if isinstance(value, (Aggregate, Bytes, Expression)):
            return self.compound(value, used)
        id = self._literal(value)
        if isinstance(value, NUMBERS):
            self.numbers[value] = id
        return id

    # Functions

    def function(self, function: Function) -> int:
        if function not in self.ids:
            self.ids[function] = self.out.new_id()
        return self.ids[function]

    def signature(self, function: Function) -> Decl:
        """Its OpTypeFunction."""
        if function not in self.signatures:
            type, stated = (
                self.type_rules.signature(function.ftype),
                self.out.decoder.type_of(function),
            )
            if stated and stated.op != "TypeFunction":
                raise malformed(function.metadata["spirv.Type"], "it is not a function's type")
            if stated and len(stated.operands) != len(type.fields) + 1:
                stated = None  # the optimiser has removed a parameter
            self.signatures[function] = self._signature(function, type, stated)
        return self.signatures[function]

    @abstractmethod
    def _signature(self, function: Function, type: Type, stated: Decl | None) -> Decl:
        """`type` is its legal LLVM type, and `stated` what its metadata says."""

    def parameter_decorations(self, argument: Argument) -> list[Decoration]:
        """Those that stand for its LLVM attributes."""
        return []
