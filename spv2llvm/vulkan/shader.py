"""A module on its way from kernels to shaders, and the declarations that a shader needs."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir import types
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Function, Module, Value, Variable
from spv2llvm.mapping import entries
from spv2llvm.mapping.calls import Calls
from spv2llvm.mapping.declarations import Decl, Decoder, Decoration, Encoder
from spv2llvm.mapping.entries import EntryPoint
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import DECORATION, OP, table
from spv2llvm.vulkan.regions import KINDS, Kind, Region
from spv2llvm.writer.target import Target

TYPE = "spirv.Type"
AXES = "xyz"


def decoration(name: str, *operands: int) -> Decoration:
    return (DECORATION[name], *operands)


def at_binding(binding: int, set: int = 0) -> list[Decoration]:
    return [decoration("DescriptorSet", set), decoration("Binding", binding)]


def is_declared(value: Value) -> bool:
    """Whether it is a variable of the shader, and so no longer one of the kernel's."""
    return isinstance(value, Variable) and TYPE in value.metadata


class Shader:
    """What the passes share. They change `module` in place."""

    def __init__(self, module: Module, target: Target) -> None:
        self.target = target
        self.regions: dict[Value, Region] = {}  # by the variable that stands for each
        self.capabilities = ["Shader"]  # those that tell the writer which types it may compute in
        self.routines: dict[tuple[str, Type], Function] = {}
        self._decls: dict[Type, Decl] = {}
        self._spec_constants: dict[int, Decl] = {}
        self._built_ins: dict[str, Variable] = {}
        self.load(module)

    def load(self, module: Module) -> None:
        """Takes the module that LLVM has made of the one before."""
        self.module, self.layout = module, DataLayout(module.data_layout)
        self.decoder, self.encoder, self.calls = Decoder(module), Encoder(module), Calls(module)
        self.kernels: list[EntryPoint] = entries.entry_points(module, self.decoder)

    def state(self, capability: str) -> None:
        self.capabilities += [capability] * (capability not in self.capabilities)

    def add_region(self, root: Value, kind: Kind, name: str, size: int | Decl = 0) -> Region:
        number = (len(KINDS) * (len(self.regions) + 1)) + KINDS.index(kind)
        self.regions[root] = Region(number, kind, name, size)
        return self.regions[root]

    def stand_in(self, addrspace: int) -> Variable:
        """Stands for a region that has no variable, until the pointers are lowered."""
        return Variable(self.module, types.I8, "", addrspace)

    # Declarations

    def decl(self, type: Type) -> Decl:
        """Of a number, or of a vector of them."""
        if type not in self._decls:
            if type.lanes:
                made = Decl("TypeVector", self.decl(type.element), type.lanes)
            elif type.kind == "int":
                made = Decl("TypeInt", type.width, 0)
            else:
                made = Decl("TypeFloat", type.width, *[0] * (type is types.BFLOAT))
            self._decls[type] = made
        return self._decls[type]

    def signed(self, type: Type) -> Decl:
        """The same, but with integers as signed ones."""
        if type.scalar.kind != "int":
            return self.decl(type)
        scalar = Decl("TypeInt", type.scalar.width, 1)
        return Decl("TypeVector", scalar, type.lanes) if type.lanes else scalar

    def word(self, value: int) -> Decl:
        return Decl("Constant", self.decl(I32), value)

    def spec_constant(self, id: int, default: int, name: str) -> Decl:
        """Kernels share it if they use the same id, and it has the first one's name."""
        if id not in self._spec_constants:
            self._spec_constants[id] = made = Decl("SpecConstant", self.decl(I32), default)
            made.name, made.decorations = name, [decoration("SpecId", id)]
            self.encoder.index(made)
        return self._spec_constants[id]

    def computed(self, opcode: str, left: Decl, right: Decl) -> Decl:
        """Arithmetic that the driver does once the spec constants have their values."""
        return Decl("SpecConstantOp", self.decl(I32), OP[opcode], left, right)

    def free_size(self) -> list[Decl]:
        """The work-group size of a kernel that requires none."""
        return [self.spec_constant(at, 1, f"local_size_{axis}") for at, axis in enumerate(AXES)]

    def block(self, name: str, members: Sequence[tuple[str, int, Decl]]) -> Decl:
        """Each member has a name, an offset and a type."""
        made = Decl("TypeStruct", *(decl for _, _, decl in members))
        made.name, made.decorations = name, [decoration("Block")]
        made.members = {at: [decoration("Offset", each[1])] for at, each in enumerate(members)}
        made.member_names = {at: each[0] for at, each in enumerate(members) if each[0]}
        return made

    def laid_out_array(self, element: Type, count: int = 0) -> Decl:
        """For a block. Without a count, it fills the rest of the buffer."""
        made = Decl("TypeRuntimeArray", self.decl(element))
        if count:
            made = Decl("TypeArray", self.decl(element), self.word(count))
        made.decorations = [decoration("ArrayStride", element.bits // 8)]
        return made

    def variable(
        self, name: str, storage: str, type: Type, decl: Decl, notes: Sequence[Decoration] = ()
    ) -> Variable:
        """One that the host or the pipeline provides."""
        made = Variable(self.module, type, name, SPACE[storage])
        made.global_constant = storage != "StorageBuffer"
        made.set_metadata(TYPE, self.encoder.node(decl))
        if notes:
            made.set_metadata("spirv.Decorations", self.encoder.decorations(notes))
        return made

    def built_in(self, name: str, type: Type) -> Variable:
        if name not in self._built_ins:
            notes = [decoration("BuiltIn", table("BuiltIn")[name])]
            self._built_ins[name] = self.variable(name, "Input", type, self.decl(type), notes)
        return self._built_ins[name]
