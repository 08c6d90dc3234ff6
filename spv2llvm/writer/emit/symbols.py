"""A module's variables, constants and function signatures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import NUMBERS, Aggregate, Blank, Bytes, Expression, Undefined, Zero
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.instructions import Alloca, Gep
from spv2llvm.ir.text.parser import Alias
from spv2llvm.ir.types import I8, VOID, Type
from spv2llvm.ir.values import Argument, Function, Global, Value, Variable, source_name
from spv2llvm.lazy import remembered
from spv2llvm.mapping import mangling
from spv2llvm.mapping.calls import built_in_name, name_of
from spv2llvm.mapping.declarations import Decl, Decoration, has
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import EXPLICIT, storage_class
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table
from spv2llvm.spirv.module import MOST_WORDS
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.emit import decorations
from spv2llvm.writer.emit.code import Place
from spv2llvm.writer.emit.initialisers import ConstantCode, literal
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.legalise.legal_types import Types

MOST_PARTS = MOST_WORDS - 3  # of a constant composite
LINKAGE = table("LinkageType")
C_TYPES = {name: type for name, type in mangling.SCALARS.values() if type is not VOID}
C_TYPES |= {
    f"{name}{n}": types.vector(t, n) for name, t in C_TYPES.items() for n in (2, 3, 4, 8, 16)
}


def is_defined(variable: Variable) -> bool:
    """An initialiser that depends on spec constants is in metadata."""
    return bool(variable.initializer) or "spirv.Initializer" in variable.metadata


class Signature(NamedTuple):
    decl: Decl
    places: Sequence[Place | None]  # of a kernel's pointers


class Symbols:
    def __init__(self, out: Output, kinds: Types, read_body: Callable[[Function], None]) -> None:
        self.out, self.kinds, self.read_body = out, kinds, read_body
        self.ids: dict[Value, int] = {}
        self.references: dict[Value, dict[Value, None]] = {}  # what each function or variable uses
        self.signatures: dict[Function, Signature] = {}
        self.parameters: dict[Value, Decl] = {}  # what a shader's pointer parameters point at
        # By callee: the type, the set and the number with which a plain OpExtInst starts.
        self.extended: dict[Function, tuple[int, ...]] = {}
        self.numbers: dict[Value, int] = {}
        self.pointer_type = remembered(self._pointer_type)
        self.kernel_signature = remembered(self._kernel_signature)
        self.spec_constants: set[int] = set()
        self.has_fast_math_default = False
        self.aliases: dict[Variable, Alias] = {}  # whose names these are exported under
        self.keeps_wraps = out.target.names("SPV_KHR_no_integer_wrap_decoration")

    # Variables

    def storage(self, variable: Value) -> str:
        if not self.out.is_shader and built_in_name(variable):
            return "Input"
        own = storage_class(variable.type.addrspace)
        if own in ("Function", "Generic") or (own == "Private" and not self.out.is_shader):
            return "Private" if self.out.is_shader else "CrossWorkgroup"
        return own

    def held(self, variable: Variable) -> Type:
        """A kernel's initialiser that is too long for one instruction is cut into several."""
        type, value = self._whole(variable), variable.initializer
        is_listed = isinstance(value, (Aggregate, Bytes))
        if is_listed and type.count > MOST_PARTS and not self.out.is_shader:
            counts = [min(MOST_PARTS, type.count - at) for at in range(0, type.count, MOST_PARTS)]
            return types.struct([types.array(type.element, count) for count in counts])
        return type

    def _whole(self, variable: Variable) -> Type:
        type = variable.value_type
        if type.kind == "array" and not type.count and self.kinds.is_storable(type.element):
            return types.array(type.element, 1)
        return self.kinds.stored(type)

    def place(self, pointer: Value) -> Place:
        """Of a constant."""
        if isinstance(pointer, Variable):
            return self.storage(pointer), self.held(pointer)
        if isinstance(pointer, Function):
            return "CodeSectionINTEL", self.kinds.signature(pointer.ftype)
        return self.out.storage(pointer.type), I8

    def _pointer_type(self, place: Place) -> int:
        return self.out.pointer(place[0], self.out.type(place[1]))

    def pointee(self, root: Value) -> Memory | None:
        """What a shader's variable, parameter or texel pointer holds. None if it is untyped."""
        out = self.out
        if isinstance(root, Variable):
            decl = out.decoder.type_of(root)
            if not decl and "spirv.Untyped" in root.metadata:
                return None
            if not decl and self.storage(root) in EXPLICIT:
                raise UnsupportedError(
                    f"{root.ref} is in {self.storage(root)} storage, and has no !spirv.Type "
                    "to give its layout"
                )
            return out.layouts.stored(decl or out.decl(self.held(root)), self.storage(root))
        if name_of(root) == "ImageTexelPointer":
            image = root.operands[0]
            while not isinstance(image, Variable):
                image = image.operands[0]
            held = self.pointee(image)
            return out.layouts.of(held.decl.innermost.operands[0], False) if held else None
        decl = (
            out.decl(root.allocated)
            if isinstance(root, Alloca)
            else self.parameters.get(root) or out.decoder.type_of(root)
        )
        return out.layouts.stored(decl, storage_class(root.type.addrspace)) if decl else None

    def link(self, id: int, value: Global, is_own: bool) -> None:
        out, stated = self.out, self.out.decoder.decorations(value)
        decorations.add(out, id, stated)
        is_said = has(stated, "LinkageAttributes") or has(stated, "BuiltIn")
        is_interface = (
            out.is_shader
            and isinstance(value, Variable)
            and storage_class(value.addrspace) not in ("Workgroup", "Private")
        )
        alias = self.aliases.get(value) if isinstance(value, Variable) else None
        is_named = alias or (source_name(value) and not value.is_local)
        if is_named and not (is_said or is_interface):
            # A weak definition may not be discarded, as a LinkOnceODR one may.
            merges = (alias or value).linkage.startswith("linkonce") and out.target.allows(
                "SPV_KHR_linkonce_odr"
            )
            kind = "Import" if not is_own else "LinkOnceODR" if merges else "Export"
            out.mark(id, "LinkageAttributes", (alias or value).name, LINKAGE[kind])

    def variable(self, variable: Variable) -> int:
        out, name = self.out, "" if self.out.is_shader else built_in_name(variable)
        if variable in self.ids:
            if not self.ids[variable]:
                raise UnsupportedError(
                    f"the initialiser of {variable.ref} refers to itself, which SPIR-V cannot say"
                )
            return self.ids[variable]
        if "spirv.Constant" in variable.metadata:
            self.references[variable] = {}
            return out.declare(out.decoder.decl(variable.metadata["spirv.Constant"]))
        self.ids[variable], used = 0, self.references.setdefault(variable, {})
        storage, memory = self.storage(variable), self.pointee(variable) if out.is_shader else None
        if out.is_shader:
            self._check_in_shader(variable, storage)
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
        if name:
            out.mark(id, "BuiltIn", table("BuiltIn")[name])
        elif (out.is_shader and storage == "Workgroup" and decl.is_block) or (
            "spirv.Initializer" in variable.metadata and (out.is_shader or not variable.initializer)
        ):  # which are not LLVM's to optimise, and so only look external
            decorations.add(out, id, out.decoder.decorations(variable))
        else:
            self.link(id, variable, is_defined(variable))
        if memory:
            type_needs.in_storage(decl, storage, out.needs)
        elif not out.is_shader:
            own: list[Decoration] = [(DECORATION["Constant"],)] * variable.global_constant
            own += [(DECORATION["Alignment"], variable.align)] * (not name)
            decorations.add(out, id, own)
        return id

    def _check_in_shader(self, variable: Variable, storage: str) -> None:
        value = variable.initializer
        is_set = value and not isinstance(value, Undefined)
        if storage == "CrossWorkgroup" or (is_set and storage == "UniformConstant"):
            raise UnsupportedError(f"a shader cannot keep {variable.ref} in {storage} storage")
        is_zero = isinstance(value, Zero) or (isinstance(value, NUMBERS) and not value.bits)
        if storage == "Workgroup" and is_set and not is_zero:
            raise UnsupportedError(f"{variable.ref} is in Workgroup storage, and is not all zeros")

    def _initialiser(
        self, variable: Variable, decl: Decl, storage: str, used: dict[Value, None]
    ) -> list[int]:
        out, value = self.out, variable.initializer
        if "spirv.Initializer" in variable.metadata:
            return [self._open_initialiser(variable, decl)]
        if not value or (
            isinstance(value, Undefined) and (out.is_shader or storage != "UniformConstant")
        ):
            return []
        is_null = isinstance(value, NUMBERS) and not value.bits
        if isinstance(value, Blank) or (is_null and storage == "Workgroup"):
            return [out.once("declarations", "ConstantNull", [], [out.declare(decl)])]
        held = self._whole(variable)
        if held is not variable.value_type:
            data, pointers = initial_bytes(variable, self.kinds.layout)
            if pointers:
                raise UnsupportedError(
                    f"{variable.ref} holds addresses beside types that SPIR-V lacks"
                )
            step, data = held.element.width // 8, data.ljust(self.kinds.layout.size(held), b"\0")
            words = [
                int.from_bytes(data[at : at + step], "little") for at in range(0, len(data), step)
            ]
            value = constants.Aggregate(
                held, [constants.from_bits(held.element, word) for word in words]
            )
        if (cut := self.held(variable)) is not held:
            parts = (constants.part(value, at) for at in range(held.count))
            pieces = [constants.Aggregate(f, list(islice(parts, f.count))) for f in cut.fields]
            value = constants.Aggregate(cut, pieces)
        return [
            self._declared(value, decl) if out.is_shader else ConstantCode(self).stored(value, used)
        ]

    def _open_initialiser(self, variable: Variable, decl: Decl) -> int:
        out = self.out
        stated = out.decoder.decl(variable.metadata["spirv.Initializer"])
        id, type = out.declare(stated), out.declare(decl)
        if out.declare(stated.operands[0]) == type:
            return id
        if variable.value_type is not types.I1:
            raise UnsupportedError(
                f"{variable.ref} has an initialiser of spec constants with another layout"
            )
        choices = [literal(out, constants.from_bits(I8, bit)) for bit in (1, 0)]
        byte = ConstantCode(self).op("Select", out.type(I8), id, *choices)
        return out.composite("SpecConstantComposite", type, [byte])

    def _declared(self, value: Value, decl: Decl) -> int:
        """A shader's constant, in the type that its variable states."""
        made = Decl("", decl)
        made.become(constants.zero(value.type) if isinstance(value, Undefined) else value)
        return self.out.declare(made)

    def constant(self, value: Value, used: dict[Value, None]) -> int:
        if isinstance(value, Variable):
            used[value] = None
            return self.variable(value)
        if isinstance(value, Function):
            used[value] = None
            type = self.out.pointer(
                "CodeSectionINTEL", self.out.declare(self.signature(value).decl)
            )
            return self.out.once(
                "declarations", "ConstantFunctionPointerINTEL", [self.function(value)], [type]
            )
        if isinstance(value, (Aggregate, Bytes, Expression)):
            return ConstantCode(self).stored(value, used)
        id = literal(self.out, value)
        if isinstance(value, NUMBERS):
            self.numbers[value] = id
        return id

    # Functions

    def function(self, function: Function) -> int:
        if function not in self.ids:
            self.ids[function] = self.out.new_id()
        return self.ids[function]

    def signature(self, function: Function) -> Signature:
        if function not in self.signatures:
            self.signatures[function] = self._signature(function)
        return self.signatures[function]

    def _signature(self, function: Function) -> Signature:
        out, type = self.out, self.kinds.signature(function.ftype)
        stated = out.decoder.type_of(function)
        stated = stated if stated and len(stated.operands) == len(type.fields) + 1 else None
        if not out.is_shader:
            places = [
                self._parameter(function, at, stated) if each.kind == "pointer" else None
                for at, each in enumerate(type.fields)
            ]
            return self.kernel_signature((type, tuple(places)))
        if not stated:
            decls = [out.decl(type.return_type)]
            for argument, each in zip(function.args, type.fields):
                held = self.parameters.get(argument)
                decls.append(
                    Decl("TypePointer", STORAGE["Function"], held) if held else out.decl(each)
                )
            stated = Decl("TypeFunction", *decls)
        return Signature(stated, [None] * len(type.fields))

    def _kernel_signature(self, key: tuple[Type, tuple[Place | None, ...]]) -> Signature:
        decl, (type, places) = self.out.decl, key
        decls = [
            Decl("TypePointer", STORAGE[place[0]], decl(place[1])) if place else decl(each)
            for place, each in zip(places, type.fields)
        ]
        return Signature(Decl("TypeFunction", decl(type.return_type), *decls), places)

    def _parameter(self, function: Function, index: int, stated: Decl | None) -> Place:
        """A pointee is only a guess: every use casts the pointer to what it needs."""
        argument: Argument = function.args[index]
        if copied := argument.by_value or argument.returned_in:
            return storage_class(argument.type.addrspace), self.kinds.stored(copied)
        for guess in (self._by_name, self._by_use):
            found = guess(function, index)
            if stated and stated.operands[index + 1].op == "TypePointer":
                found = self.out.value_types.of(stated.operands[index + 1].element)
            if found and found is not VOID and self.kinds.is_storable(found):
                return self.out.storage(argument.type), found
        return self.out.storage(argument.type), I8

    def _by_name(self, function: Function, index: int) -> Type | None:
        node = function.metadata.get("kernel_arg_base_type")
        if node and index < len(node.operands):
            return C_TYPES.get(str(node.operands[index]).removesuffix("*"))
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
