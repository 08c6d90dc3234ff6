"""HLSL's resources: a handle for each becomes a variable with a binding and a layout."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import AtomicRMW, Call, Gep, Load, Store
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import I8, I32, VOID, Type
from spv2llvm.ir.values import Function, Inst, Value, Variable
from spv2llvm.library.registry import pick
from spv2llvm.mapping import calls
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import STORAGE
from spv2llvm.vulkan.hlsl.intrinsics import name_of
from spv2llvm.vulkan.images import Image
from spv2llvm.vulkan.kernel import Routine
from spv2llvm.vulkan.shader import TYPE, Shader, at_binding, decoration
from spv2llvm.writer.offsets import linear, total

BUFFER = "spirv.VulkanBuffer"  # with its contents, its storage class, and whether it is written
# For each call that makes a handle: which operands are its set, and its binding or its order.
MAKERS = {
    "handlefrombinding": (0, 1), "handlefromimplicitbinding": (1, 0),
    "counterhandlefrombinding": (2, 1), "counterhandlefromimplicitbinding": (2, 1),
}  # fmt: skip


def _operation(inst: Value) -> str:
    """Of a call of `llvm.spv.resource.*`."""
    kind, _, rest = name_of(inst).partition(".")
    return rest.partition(".")[0] if kind == "resource" else ""


def _stated(maker: Inst) -> tuple[int, int]:
    group, number = (maker.operands[at].known for at in MAKERS[_operation(maker)])
    if group is None or number is None:
        raise UnsupportedError("the binding of a resource is not a constant")
    return group, number


def _is_padding(type: Type) -> bool:
    return type.kind == "array" and type.element is I8


class Texel(NamedTuple):
    """What a pointer into an image stands for."""

    image: Image
    place: Expr
    channel: Expr


class Resources:
    """Declares the resources of a module, and rewrites the accesses to them."""

    def __init__(self, shader: Shader, functions: Sequence[Function]) -> None:
        self.shader, self.layout = shader, shader.layout
        self._variables: dict[tuple[int, int, Type], Variable] = {}
        self._members: dict[Value, tuple[Variable, int]] = {}  # of cbuffers, with their offsets
        self._texels: dict[Value, Texel] = {}
        insts = [inst for function in functions for inst in function.each()]
        self._implicit = self._free_bindings([each for each in insts if _operation(each) in MAKERS])
        handles = {inst.pointer: inst.value for inst in insts if isinstance(inst, Store)}
        for holder, *members in (node.operands for node in shader.module.named("hlsl.cbs")):
            if isinstance(maker := handles.get(holder), Call):
                self._constant_buffer(maker, members)
        for variable in shader.module.variables:
            self._describe(variable)

    def _free_bindings(self, makers: list[Inst]) -> dict[tuple[int, int], int]:
        """Those without a stated binding take the lowest free ones of their sets, in order."""
        taken = {_stated(each) for each in makers if "implicit" not in _operation(each)}
        found = {}
        for group, order in sorted(
            {_stated(each) for each in makers if "implicit" in _operation(each)}
        ):
            found[group, order] = next(at for at in count() if (group, at) not in taken)
            taken.add((group, found[group, order]))
        return found

    def _laid_out(self, type: Type) -> Decl:
        """With LLVM's offsets and strides. HLSL has no bytes, so an array of them is padding."""
        if type.kind == "array":
            element = I32 if type.element is I8 else type.element  # of a ByteAddressBuffer
            return self._array(element, type.count, self.layout.size(element))
        if type.kind != "struct":
            return self.shader.signed(type)
        head, last = type.fields[0], type.fields[-1]
        if (
            len(type.fields) == 2
            and head.kind == "array"
            and head.element.fields[:1] == (last,)
            and _is_padding(head.element.fields[-1])
        ):
            # In a cbuffer, the last element of an array stands apart, as it has no padding.
            return self._array(last, head.count + 1, self.layout.size(head.element))
        rows = [("", self.layout.offset(type, at), field) for at, field in enumerate(type.fields)]
        made = self._block(type.name.removeprefix("struct."), rows)
        made.decorations = []
        return made

    def _array(self, element: Type, length: int, stride: int) -> Decl:
        made = Decl("TypeRuntimeArray", self._laid_out(element))
        if length:
            made = Decl("TypeArray", made.element, self.shader.word(length))
        made.decorations = [decoration("ArrayStride", stride)]
        return made

    def _block(self, name: str, rows: Sequence[tuple[str, int, Type]]) -> Decl:
        kept = [row for row in rows if not (_is_padding(row[2]) and row[2].count)]
        return self.shader.block(name, [(own, at, self._laid_out(type)) for own, at, type in kept])

    def _describe(self, variable: Variable) -> None:
        """Gives the push constants, and a stage's inputs and outputs, their SPIR-V types."""
        type, decl = variable.value_type, None
        if variable.addrspace == SPACE["PushConstant"]:
            decl = self._laid_out(type)
            decl.decorations, variable.externally_initialized = [decoration("Block")], False
        elif variable.addrspace in (SPACE["Input"], SPACE["Output"]) and type.scalar.width:
            decl, variable.externally_initialized = self.shader.decl(type), False
        if decl:
            variable.set_metadata(TYPE, self.shader.encoder.node(decl))

    def _constant_buffer(self, maker: Call, members: Sequence[Value | None]) -> None:
        """Its members are globals, and have offsets in which a 3-vector takes only its 12 bytes."""
        rows, offsets, at, rest = [], dict[Value, int](), 0, iter(members)
        for field in maker.type.fields[0].fields:
            member = None if _is_padding(field) else next(rest)
            rows.append((member.name if member else "", at, field))
            offsets |= {member: at} if member else {}
            at += self.layout.store_size(field)
        variable = self._variable(maker, self._block(_name(maker), rows))
        self._members |= {member: (variable, at) for member, at in offsets.items()}

    def _variable(self, maker: Inst, block: Decl | None = None) -> Variable:
        group, number = _stated(maker)
        number = self._implicit[group, number] if "implicit" in _operation(maker) else number
        key, type, notes = (group, number, maker.type), maker.type, at_binding(number, group)
        if key in self._variables:
            return self._variables[key]
        if type.name == BUFFER:
            storage, decl = (
                STORAGE.name(type.numbers[0]),
                block or self._block(_name(maker), [("", 0, type.fields[0])]),
            )
            notes += [decoration("NonWritable")] * (storage != "Uniform" and not type.numbers[1])
            type = types.struct(type.fields)
        elif type.name in ("spirv.Image", "spirv.SignedImage"):
            texel = (self.shader.signed if "Signed" in type.name else self.shader.decl)(
                type.fields[0]
            )
            storage, decl = "UniformConstant", Decl("TypeImage", texel, *type.numbers)
        else:
            raise UnsupportedError(f"a resource of the type {type} is not handled")
        length = _main_handle(maker).operands[2].known or 0
        if length != 1:
            length = length if 0 < length < 1 << 31 else 0  # -1 stands for any number
            decl = (
                Decl("TypeArray", decl, self.shader.word(length))
                if length
                else Decl("TypeRuntimeArray", decl)
            )
            type = types.array(type, length)
        self._variables[key] = self.shader.variable(_name(maker), storage, type, decl, notes)
        return self._variables[key]

    def _descriptor(self, r: Routine, handle: Value) -> Value:
        """A pointer to the block or the image."""
        if not isinstance(handle, Inst) or _operation(handle) not in MAKERS:
            raise UnsupportedError(
                "a resource is chosen as the shader runs, other than by an index"
            )
        variable, index = self._variable(handle), _main_handle(handle).operands[3]
        if variable.value_type.kind != "array":
            return variable
        differs = _operation(index) == "nonuniformindex"
        operands = [variable, index.operands[0] if differs else index]
        return r.shader.calls.call(
            r.b, "AccessChain", variable.type, operands, "_nonuniform" * differs
        )

    def _image(self, r: Routine, handle: Value) -> Image:
        return Image(r, r.read(handle.type, self._descriptor(r, handle)))

    def _call(self, r: Routine, inst: Inst, operation: str) -> Value | None:
        b, (handle, *rest) = r.b, inst.operands
        if operation == "getpointer" and handle.type.name != BUFFER:
            self._texels[inst] = Texel(self._image(r, handle), r.expr(rest[0]), r.number(I32, 0))
            return None
        if operation == "getpointer":
            return b.gep(handle.type.fields[0], self._descriptor(r, handle), [i32(0), rest[0]])
        if operation == "getdimensions" and handle.type.name != BUFFER:
            return r.vector(self._image(r, handle).sizes()).value
        if operation == "getdimensions":
            length = r.op("ArrayLength", I32, r.expr(self._descriptor(r, handle)), 0)
            return (length * 4 if _is_padding(handle.type.fields[0]) else length).value
        if operation == "updatecounter":  # which gives the place that is added or taken away
            step = r.expr(rest[0]).to(I32)
            update = AtomicRMW("add", self._descriptor(r, handle), step.value)
            update.syncscope = "device"
            return (r.expr(b.emit(update)) + step.min(0)).value
        raise UnsupportedError(f"the intrinsic llvm.spv.resource.{operation} is not handled")

    def _on_texel(self, r: Routine, inst: Inst, texel: Texel) -> Value | None:
        """A store of fewer than four channels reads the others first."""
        image, place, channel = texel
        if isinstance(inst, Gep):
            start, terms = self.layout.steps(inst.source, inst.operands[1:])
            steps = total(r.b, linear(terms, start)).udiv(image.texel.element.width // 8)
            self._texels[inst] = texel._replace(channel=channel + steps)
            return None
        if not isinstance(inst, (Load, Store)) or inst.ordering:
            raise UnsupportedError("a texel can only be loaded or stored")
        old = image.read(r.scalars(place.value))
        if isinstance(inst, Load):
            lanes = [pick(old, channel + at) for at in range(inst.type.lanes or 1)]
            return r.vector(lanes).view(inst.type.scalar).value
        new = r.scalars(r.expr(inst.value).view(image.texel.element).value)
        lanes = [
            (at - channel).below(len(new)).select(pick(new, at - channel), old[at])
            for at in range(4)
        ]
        r.op("ImageWrite", VOID, image.value, place, r.vector(lanes))
        return None

    def lower(self, r: Routine) -> None:
        def rule(inst: Inst) -> Value | None:
            for at, operand in enumerate(inst.operands):
                if operand in self._members:
                    inst.operands[at] = r.b.offset(*self._members[operand])
            texel = next(
                (self._texels[each] for each in inst.operands if each in self._texels), None
            )
            if texel:
                return self._on_texel(r, inst, texel)
            if isinstance(inst, Store) and inst.value.type.name == BUFFER:  # of a cbuffer
                return None
            operation = _operation(inst)
            if operation in MAKERS or operation in ("", "nonuniformindex"):
                return inst
            return self._call(r, inst, operation)

        rewrite(r.function, r.b, rule)
        ssa.remove_dead(
            r.function,
            lambda inst: (
                ssa.has_effect(inst)
                and not _operation(inst)
                and calls.name_of(inst) not in ("ImageRead", "ImageFetch")
            ),
        )


def _main_handle(maker: Value) -> Value:
    """That of the buffer, if this is its counter's."""
    return maker.operands[0] if _operation(maker).startswith("counter") else maker


def _name(maker: Value) -> str:
    text = _main_handle(maker).operands[4]
    data = text.initializer if isinstance(text, Variable) else None
    name = (
        data.data.rstrip(b"\0").decode(errors="replace")
        if isinstance(data, constants.Bytes)
        else ""
    )
    return f"{name}_counter" if _main_handle(maker) is not maker else name
