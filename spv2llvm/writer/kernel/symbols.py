"""A kernel's variables and signatures, in which each pointer needs a type to point at."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import Aggregate, Bytes
from spv2llvm.ir.instructions import Gep
from spv2llvm.ir.types import I8, VOID, Type
from spv2llvm.ir.values import Argument, Function, Value, Variable
from spv2llvm.lazy import remembered
from spv2llvm.mapping import mangling, opcodes
from spv2llvm.mapping.calls import built_in_name
from spv2llvm.mapping.declarations import Decl, Decoration
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.opencl import argument_info
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table
from spv2llvm.spirv.module import MOST_WORDS
from spv2llvm.writer.emit import decorations
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.emit.symbols import Compound, Symbols, Used, is_defined
from spv2llvm.writer.flavour import KERNEL
from spv2llvm.writer.legalise.type_rules import TypeRules

# A pointer's SPIR-V type: its storage class, and what it is taken to point at.
PointerType = tuple[str, Type]

MOST_PARTS = MOST_WORDS - 3  # of a constant composite
ATTRIBUTE = table("FunctionParameterAttribute")
ATTRIBUTES = {
    word: ATTRIBUTE[name]
    for name, word in opcodes.PARAMETER_ATTRIBUTES.items()
    if name != "NoReadWrite"
}
ATTRIBUTE_OF, ALIGNMENT = DECORATION["FuncParamAttr"], DECORATION["Alignment"]
C_TYPES = {name: type for name, type in mangling.SCALARS.values() if type is not VOID}
C_TYPES |= {
    f"{name}{n}": types.vector(t, n) for name, t in C_TYPES.items() for n in KERNEL.vector_lanes
}


class KernelSymbols(Symbols):
    """Chooses what each variable and parameter points at, as LLVM's pointers do not say."""

    def __init__(
        self,
        out: Output,
        type_rules: TypeRules,
        compound: Compound,
        read_body: Callable[[Function], None],
    ) -> None:
        super().__init__(out, type_rules, compound)
        self.read_body = read_body
        self.parameter_types: dict[Function, tuple[PointerType | None, ...]] = {}
        self.declare_pointer = remembered(self._declare_pointer)
        self.function_type = remembered(self._function_type)

    def _declare_pointer(self, type: PointerType) -> int:
        return self.out.pointer(type[0], self.out.type(type[1]))

    def type_of_constant(self, pointer: Value) -> PointerType:
        if isinstance(pointer, Variable):
            return self.storage(pointer), self.held(pointer)
        if isinstance(pointer, Function):
            return "CodeSectionINTEL", self.type_rules.signature(pointer.ftype)
        return self.out.storage(pointer.type), I8

    # Variables

    def storage(self, variable: Value) -> str:
        if built_in_name(variable):
            return "Input"
        own = storage_class(variable.type.addrspace)
        return "CrossWorkgroup" if own in ("Function", "Generic", "Private") else own

    def held(self, variable: Variable) -> Type:
        """An initialiser that is too long for one instruction is cut into several."""
        type = self.stored_type(variable)
        if isinstance(variable.initializer, (Aggregate, Bytes)) and type.count > MOST_PARTS:
            counts = [min(MOST_PARTS, type.count - at) for at in range(0, type.count, MOST_PARTS)]
            return types.struct([types.array(type.element, count) for count in counts])
        return type

    def _needs_initialiser(self, storage: str) -> bool:
        return storage == "UniformConstant"

    def _initial_value(self, variable: Variable, value: Value, decl: Decl, used: Used) -> int:
        if (cut := self.held(variable)) is not value.type:
            parts = (constants.part(value, at) for at in range(value.type.count))
            value = Aggregate(cut, [Aggregate(f, list(islice(parts, f.count))) for f in cut.fields])
        return self.compound(value, used)

    def _decorate(self, id: int, variable: Variable, memory: Memory | None) -> None:
        out, built_in = self.out, built_in_name(variable)
        if built_in:
            out.mark(id, "BuiltIn", table("BuiltIn")[built_in])
        elif "spirv.Initializer" in variable.metadata and not variable.initializer:
            decorations.add(out, id, out.decoder.decorations(variable))  # it only looks external
        else:
            self.link(id, variable, is_defined(variable))
        own: list[Decoration] = [(DECORATION["Constant"],)] if variable.global_constant else []
        decorations.add(out, id, own if built_in else [*own, (ALIGNMENT, variable.align)])

    # Functions

    def parameter_decorations(self, argument: Argument) -> list[Decoration]:
        if not self.type_rules.is_legal(argument.type):
            return []
        words = argument.attributes
        found = [(ATTRIBUTE_OF, ATTRIBUTES[word]) for word in words if word in ATTRIBUTES]
        if argument.by_value or argument.returned_in:
            found.append((ATTRIBUTE_OF, ATTRIBUTE["ByVal" if argument.by_value else "Sret"]))
        return found + [(ALIGNMENT, int(word[6:])) for word in words if word.startswith("align ")]

    def _signature(self, function: Function, type: Type, stated: Decl | None) -> Decl:
        self.parameter_types[function] = pointers = tuple(
            self._parameter(function, at, stated) if each.kind == "pointer" else None
            for at, each in enumerate(type.fields)
        )
        return self.function_type((type, pointers))

    def _function_type(self, key: tuple[Type, tuple[PointerType | None, ...]]) -> Decl:
        decl, (type, pointers) = self.out.decl, key
        decls = [
            Decl("TypePointer", STORAGE[pointer[0]], decl(pointer[1])) if pointer else decl(each)
            for pointer, each in zip(pointers, type.fields)
        ]
        return Decl("TypeFunction", decl(type.return_type), *decls)

    def _parameter(self, function: Function, index: int, stated: Decl | None) -> PointerType:
        """A pointee is only a guess: every use casts the pointer to what it needs."""
        argument: Argument = function.args[index]
        if copied := argument.by_value or argument.returned_in:
            return storage_class(argument.type.addrspace), self.type_rules.stored(copied)
        for guess in (self._by_name, self._by_use):
            found = guess(function, index)
            if stated and stated.operands[index + 1].op == "TypePointer":
                found = self.out.value_types.of(stated.operands[index + 1].element)
            if found and found is not VOID and self.type_rules.is_storable(found):
                return self.out.storage(argument.type), found
        return self.out.storage(argument.type), I8

    def _by_name(self, function: Function, index: int) -> Type | None:
        if spelled := argument_info.stated(function, "base_type", index):
            return C_TYPES.get(spelled.removesuffix("*"))
        parameters = mangling.demangle(function.name)[1]
        pointee = parameters[index].pointee if len(parameters) == len(function.args) else None
        return pointee and pointee.type

    def _by_use(self, function: Function, index: int) -> Type | None:
        self.read_body(function)
        argument = function.args[index]
        for inst in function.each():
            if argument in inst.operands[inst.opcode is op.STORE :][:1]:
                if isinstance(inst, Gep) and inst.source is not I8:
                    return inst.source
                if inst.opcode in (op.LOAD, op.STORE):
                    return (inst.operands[0] if inst.opcode is op.STORE else inst).type
        return None
