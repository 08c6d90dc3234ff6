"""Variables in functions, access chains, loads and stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.instructions import Alloca, Gep
from spv2llvm.ir.layout import align_at
from spv2llvm.ir.types import I8, VOID, Type
from spv2llvm.ir.values import Flags, Value
from spv2llvm.mapping.declarations import Decl, alignment, first
from spv2llvm.mapping.memory import COHERENT, Memory
from spv2llvm.reader.checks import INTEGER, POINTER, require
from spv2llvm.reader.context import Body, ModuleContext, by_opcode, name_of, reads
from spv2llvm.reader.ops import generic
from spv2llvm.spirv.grammar import table
from spv2llvm.spirv.module import Instruction
from spv2llvm.spirv.operands import Words

ACCESS = table("MemoryAccess")
VOLATILE, ALIGNED, NONTEMPORAL = ACCESS["Volatile"], ACCESS["Aligned"], ACCESS["Nontemporal"]
# The Vulkan memory model's operands, which LLVM's load and store cannot say.
AVAILABLE, VISIBLE = ACCESS["MakePointerAvailable"], ACCESS["MakePointerVisible"]
VISIBILITY = AVAILABLE | VISIBLE | ACCESS["NonPrivatePointer"]
IN_BOUNDS: Flags = ("inbounds",)
CHAINS = {  # whether it is untyped, whether its first index steps over the base, and its flags
    f"{untyped}{in_bounds}{steps}AccessChain{'KHR' * bool(untyped)}": (
        bool(untyped), bool(steps), IN_BOUNDS if in_bounds else ()
    )
    for untyped in ("", "Untyped") for in_bounds in ("", "InBounds") for steps in ("", "Ptr")
}  # fmt: skip
CHAIN_KINDS = by_opcode(CHAINS)
ZERO = i32(0)


def _member(memory: Memory, index: Value) -> int:
    if index.known is None or index.known >= len(memory.members):
        raise InvalidModuleError(f"an index selects no member of an Op{memory.decl.op}")
    return index.known


class Path:
    """Gathers indices into as few getelementptr instructions as the layout allows."""

    def __init__(self, b: Builder, address: Value, memory: Memory, flags: Flags = ()) -> None:
        self.b, self.address, self.memory, self.flags = b, address, memory, flags
        self.source = memory.type
        self.indices: list[Value] = [ZERO]

    def jump(self, stride: int, index: Value, memory: Memory) -> None:
        """Steps by `index * stride` bytes, to a part that the LLVM type has no index for."""
        fits = stride == memory.size
        self.address = self.end()
        self.source = memory.type if fits else types.array(I8, stride) if stride > 1 else I8
        self.indices = [index]
        if not fits:
            self.address = self.end()
            self.source, self.indices = memory.type, [ZERO]
        self.memory = memory

    def enter(self, index: Value) -> None:
        """Steps to a member or an element."""
        memory = self.memory
        before: list[Value]
        if memory.element:
            part, path, stride, before = memory.element, memory.paths[0], memory.stride, [index]
        else:
            member = _member(memory, index)
            (offset, part), path = memory.members[member], memory.paths[member]
            stride, index, before = 1, i32(offset), []
        if path is None:
            self.jump(stride, index, part)
        else:
            self.indices += [*before, *map(i32, path)]
            self.memory = part

    def end(self) -> Value:
        """The address that has been reached."""
        if len(self.indices) == 1 and self.indices[0].known == 0:
            return self.address
        return self.b.gep(self.source, self.address, self.indices, self.flags)


@reads(*CHAINS)
def access_chain(r: Body, inst: Instruction) -> Value:
    untyped, steps, flags = CHAIN_KINDS[inst[0] & 0xFFFF]
    context, type_id, id, base = r.context, inst[1], inst[2], inst[3 + untyped]
    address, pointer = r.values[base], r.pointer_type(base)
    indices = [r.value(each, INTEGER) for each in inst[4 + untyped :]]
    memory = (
        context.layouts.stored(context.decls[inst[3]], pointer.storage)
        if untyped
        else r.pointee(base)
    )
    if memory is None:
        raise InvalidModuleError("its base is an untyped pointer")
    # A kernel's `p[i]` is common enough to skip the `Path`.
    if steps and len(indices) == 1 and not (pointer.decorations or memory.is_open) and memory.size:
        return r.b.pure(Gep(memory.type, address, indices, flags))
    path = Path(r.b, address, memory, flags)
    if steps and indices[0].known != 0:
        if memory.is_open or first(pointer.decorations, "ArrayStrideIdEXT"):
            return generic.read(r, inst)
        path.jump(_pointer_stride(r, pointer, memory.size), indices[0], memory)
    for at in range(steps, len(indices)):
        opaque = path.memory.is_open or path.memory.type.kind == "target"
        descriptors = context.is_shader and _is_descriptor_array(path.memory.decl, pointer.storage)
        # A descriptor heap has no type, so only the whole instruction says what is indexed.
        if untyped and (opaque or (descriptors and "spirv.Type" not in address.metadata)):
            return generic.read(r, inst)
        if opaque or descriptors:
            postfix = "_uniform" if descriptors and not indices[at].is_constant else ""
            postfix = "_nonuniform" if id in context.non_uniform else postfix
            address = context.calls.call(
                r.b, "AccessChain", address.type, [path.end(), indices[at]], postfix
            )
            path = Path(r.b, address, _inside(r, path.memory, indices[at], pointer.storage), flags)
        else:
            path.enter(indices[at])
    if path.memory is not context.pointees[type_id]:
        r.pointees[id] = path.memory
    return path.end()


def _pointer_stride(r: Body, pointer: Decl, size: int) -> int:
    """A pointer's ArrayStride counts only where the storage has an explicit layout."""
    is_shared = pointer.storage == "Workgroup"
    if pointer.storage in ("Function", "Private") or (
        is_shared and not r.context.has_shared_blocks
    ):
        return size if pointer.op == "TypePointer" else first(pointer.decorations, "ArrayStride", 1)
    stride: int = first(pointer.decorations, "ArrayStride", size)
    return stride


def _is_descriptor_array(decl: Decl, storage: str) -> bool:
    if storage in ("Uniform", "StorageBuffer"):
        return decl.is_array and decl.innermost.is_block
    return decl.is_array and storage == "UniformConstant"


def _inside(r: Body, memory: Memory, index: Value, storage: str) -> Memory:
    """The part that an index selects, where only a call can compute its address."""
    if memory.members or not any(part.is_type for part in memory.decl.parts[:1]):
        member = _member(memory, index)
        return memory.members[member][1]
    return memory.element or r.context.layouts.stored(memory.decl.element, storage)


class Access:
    """Emits a load or a store with its memory operands, in parts if the layout needs that."""

    align = 0
    nontemporal = False
    flags: Flags = ()
    is_only_coherent = False  # whether it is `volatile` for no other reason than Coherent
    mask = 0  # unless it has one of the Vulkan memory model's operands
    scopes: Mapping[int, Value] = {}  # by their bits in the mask

    def __init__(self, r: Body, words: Sequence[int], pointer: int = 0) -> None:
        self.r, self.used = r, 0  # how many of the words are its own
        # An image's variable holds only its handle. What is volatile is the texels.
        if pointer in r.context.volatile and r.pointer_type(pointer).storage != "UniformConstant":
            self.flags, self.is_only_coherent = ("volatile",), pointer in r.context.only_coherent
        if not words:
            return
        mask = words[0]
        require(len(words) > 1 or not (mask & ALIGNED), "the operand of Aligned is missing")
        self.align = words[1] if mask & ALIGNED else 0
        self.used = 1 + bool(mask & ALIGNED)
        if mask & ~ALIGNED:
            if mask & VOLATILE:
                self.flags, self.is_only_coherent = ("volatile",), False
            self.nontemporal = bool(mask & NONTEMPORAL)
            operands = Words(words).walk(["MemoryAccess"])
            scopes = [r.values[word] for kind, word in operands if kind == "IdScope"]
            self.used = len(operands)
            if mask & VISIBILITY:
                self.mask = mask & (VISIBILITY | VOLATILE | NONTEMPORAL)
                self.scopes = dict(zip([bit for bit in (AVAILABLE, VISIBLE) if mask & bit], scopes))

    def _visibility(self, own: int) -> list[Value]:
        """The operands of a call. `own` is the bit for its direction: a copy's mask has both."""
        if not self.mask:
            return []
        other = (AVAILABLE | VISIBLE) ^ own
        return [i32(self.mask & ~other), *([self.scopes[own]] if own in self.scopes else [])]

    def _align(self, memory: Memory, offset: int) -> int:
        if not self.align:
            return memory.align if self.r.context.is_shader else 0
        return align_at(self.align, offset)

    def _finish(self, inst: Value) -> Value:
        if self.nontemporal:
            inst.set_metadata("nontemporal", self.r.context.module.node(1))
        if self.is_only_coherent:
            inst.set_metadata(COHERENT, self.r.context.module.node())
        return inst

    def _parts(self, address: Value, memory: Memory) -> list[tuple[Value, Memory, int]]:
        constants.check_size(self.r.context.value_types.of(memory.decl))
        found = []
        for index, (offset, part) in enumerate(memory.parts()):
            path = Path(self.r.b, address, memory)
            path.enter(i32(index))
            found.append((path.end(), part, offset))
        return found

    def load(self, address: Value, memory: Memory, start: int = 0) -> Value:
        b, context = self.r.b, self.r.context
        type = memory.type if memory.is_plain else context.value_types.of(memory.decl)
        if (self.mask and memory.is_plain) or (type.kind == "target" and not memory.is_plain):
            return context.calls.call(b, "Load", type, [address, *self._visibility(VISIBLE)])
        if memory.is_plain:
            return self._finish(b.load(type, address, self._align(memory, start), self.flags))
        parts = self._parts(address, memory)
        return b.compose(type, [self.load(at, part, start + offset) for at, part, offset in parts])

    def store(self, value: Value, address: Value, memory: Memory, start: int = 0) -> None:
        b = self.r.b
        if (self.mask and memory.is_plain) or (value.type.kind == "target" and not memory.is_plain):
            self.r.context.calls.call(
                b, "Store", VOID, [address, value, *self._visibility(AVAILABLE)]
            )
        elif memory.is_plain:
            self._finish(b.store(value, address, self._align(memory, start), self.flags))
        else:
            parts, members = self._parts(address, memory), b.parts(value)
            require(len(parts) == len(members), "its value does not have the type of the memory")
            for (at, part, offset), member in zip(parts, members):
                self.store(member, at, part, start + offset)


def memory_at(r: Body, pointer: int, type: Decl) -> Memory:
    """What a pointer points at, which for an untyped one is the type of the access."""
    memory = r.pointee(pointer)
    if memory and (memory.decl is type or r.type_of(pointer).op == "TypePointer"):
        return memory
    return r.context.layouts.stored(type, r.pointer_type(pointer).storage)


def _is_simple(memory: Memory, words: Sequence[int], type: Type) -> bool:
    """Whether this is the common access, which is one instruction and can skip `Access`'s work."""
    return (
        memory.is_plain
        and memory.type is type
        and (not words or (len(words) == 2 and words[0] == ALIGNED))
    )


@reads("Load")
def load(r: Body, inst: Instruction) -> Value:
    type_id, pointer, words = inst[1], inst[3], inst[4:]
    address, memory, type = r.values[pointer], r.pointee(pointer), r.types[type_id]
    if memory and _is_simple(memory, words, type) and pointer not in r.context.volatile:
        return r.b.load(type, address, words[1] if words else memory.align * r.context.is_shader)
    return Access(r, words, pointer).load(address, memory_at(r, pointer, r.context.decls[type_id]))


@reads("Store")
def store(r: Body, inst: Instruction) -> None:
    pointer, operand, words = inst[1], inst[2], inst[3:]
    address, memory, value = r.values[pointer], r.pointee(pointer), r.values[operand]
    if memory and _is_simple(memory, words, value.type) and pointer not in r.context.volatile:
        r.b.store(value, address, words[1] if words else memory.align * r.context.is_shader)
    else:
        Access(r, words, pointer).store(value, address, memory_at(r, pointer, r.type_of(operand)))


@reads("CopyMemory", "CopyMemorySized")
def copy_memory(r: Body, inst: Instruction) -> None:
    sized = name_of(inst) == "CopyMemorySized"
    target, source, words = inst[1], inst[2], inst[3 + sized :]
    writing = Access(r, words, target)
    reading = Access(r, words[writing.used :] or words, source)
    if sized:
        if mask := (writing.mask | reading.mask) & VISIBILITY:
            name = ACCESS.name(mask & -mask)
            raise UnsupportedError(f"{name} on a copy of a number of bytes has no translation")
        volatile = bool(writing.flags or reading.flags)
        pointers = r.value(target, POINTER), r.value(source, POINTER)
        r.b.copy_memory(*pointers, r.value(inst[3], INTEGER), volatile)
        return
    memory = r.pointee(source) or r.pointee(target)
    if not memory:
        raise InvalidModuleError("both pointers are untyped")
    value = reading.load(r.values[source], memory_at(r, source, memory.decl))
    writing.store(value, r.values[target], memory_at(r, target, memory.decl))


def _pointee_type(context: ModuleContext, type_id: int) -> Decl:
    pointer = context.pointer_type(type_id)
    require(pointer.op == "TypePointer", "its result is an untyped pointer")
    return pointer.element


def variable_parts(context: ModuleContext, inst: Instruction) -> tuple[Decl | None, Sequence[int]]:
    """A variable's data type, and its initialiser if it has one."""
    if name_of(inst) == "Variable":
        return _pointee_type(context, inst[1]), inst[4:]
    return context.decls[inst[4]] if inst[4:] else None, inst[5:]


@reads("Variable", "UntypedVariableKHR")
def variable(r: Body, inst: Instruction) -> Value:
    decl, initialiser = variable_parts(r.context, inst)
    if not decl or r.types[inst[1]] is not types.PTR:
        raise InvalidModuleError("a function's variable needs a type and the storage Function")
    memory = r.context.layouts.of(decl, False)
    r.context.layouts.data.size(memory.type)  # which refuses one past the limit
    address = r.b.emit(Alloca(memory.type))
    address.align = alignment(r.decorations.get(inst[2], ()))
    for id in initialiser:
        Access(r, ()).store(r.values[id], address, memory)
    return address


@reads("VariableLengthArrayINTEL")
def variable_length_array(r: Body, inst: Instruction) -> Value:
    _, type_id, _, length = inst
    memory = r.context.layouts.of(_pointee_type(r.context, type_id), False)
    return r.b.emit(Alloca(memory.type, r.value(length, INTEGER)))


@reads("LifetimeStart", "LifetimeStop")
def lifetime(r: Body, inst: Instruction) -> None:
    """Outside its lifetime memory is merely undefined, so only a whole variable is marked."""
    _, pointer, size = inst
    address = r.values[pointer]
    if isinstance(address, Alloca) and size in (0, r.context.layouts.data.size(address.allocated)):
        name = "start" if name_of(inst) == "LifetimeStart" else "end"
        r.b.call(r.b.declare(f"llvm.lifetime.{name}.p0", VOID, [address]), [address])


@reads("PtrDiff")
def pointer_difference(r: Body, inst: Instruction) -> Value:
    _, type_id, _, left, right = inst
    b, memory = r.b, r.pointee(left)
    stride = _pointer_stride(r, r.pointer_type(left), memory.size if memory else 1)
    word = types.integer(r.context.layouts.data.bits(r.values[left].type))
    ends = [b.cast(op.PTRTOINT, r.value(each, POINTER), word) for each in (left, right)]
    distance = b.sub(*ends)
    if r.context.is_shader and r.pointer_type(left).storage != "PhysicalStorageBuffer":
        distance = b.resize(distance, types.I32)  # as a shader's offsets are
    return b.resize(
        b.binary(op.SDIV, distance, stride), r.result_type(type_id, INTEGER), signed=True
    )


@reads("SizeOf")
def size_of(r: Body, inst: Instruction) -> Value:
    _, type_id, _, pointer = inst
    decl = r.context.decls.get(pointer) or r.type_of(pointer)
    pointee = decl.element if decl.op == "TypePointer" else decl
    size = r.context.layouts.of(pointee, False).size
    return constants.number(r.result_type(type_id, INTEGER), size)


@reads("RawAccessChainNV")
def raw_access_chain(r: Body, inst: Instruction) -> Value:
    _, _, _, base, stride, index, offset, *robustness = inst
    if any(robustness):
        return generic.read(r, inst)
    b, (step, element, start) = r.b, (r.value(id, INTEGER) for id in (stride, index, offset))
    scaled = b.mul(b.resize(element, types.I64), b.resize(step, types.I64))
    return b.offset(r.value(base, POINTER), b.add(scaled, b.resize(start, types.I64)))
