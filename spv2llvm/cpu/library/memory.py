"""Instructions on pointers: copies, descriptors, and printing."""

from __future__ import annotations

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.descriptors import Buffer, BufferArray
from spv2llvm.cpu.forms.scalar import REPORTS
from spv2llvm.cpu.library import stages
from spv2llvm.cpu.library.images import handles
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64, PTR, VOID, Type
from spv2llvm.ir.values import VOLATILE, Value, Variable
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.opcodes import SEMANTICS
from spv2llvm.spirv.grammar import STORAGE

SPACES = {"Function": 0, "Workgroup": 1, "CrossWorkgroup": 2}  # as `jit.space` numbers them


@whole("llvm. memcpy memcpy.inline memmove memset memset.inline")
def copy(call: Call, target: Vector, source: Vector, size: Vector, volatile: Vector) -> None:
    kernel, given = call.kernel, source[0] if "memset" in call.name else source[0].value
    with stages.writing(kernel, call.inst.operands[0].type.addrspace):
        length = size[0].to(kernel.word_type, False)
        flags = VOLATILE if volatile[0].value.known else ()
        kernel.copy(target[0].value, given, length, "move" in call.name, flags)


@whole("llvm. masked.load masked.gather")
def masked_load(call: Call, address: Vector, mask: Vector, otherwise: Vector) -> Vector:
    kernel, type, found = call.kernel, call.type.scalar, []
    for place, wanted, other in zip(_lane_places(call, address, type, len(mask)), mask, otherwise):
        before = kernel.b.block
        with kernel.b.when(wanted.value):
            loaded = kernel.load_scalar(type, place), kernel.b.block
        found.append(kernel.expr(kernel.b.phi(other.type, [(other.value, before), loaded])))
    return found


@whole("llvm. masked.store masked.scatter")
def masked_store(call: Call, values: Vector, address: Vector, mask: Vector) -> None:
    kernel, (type, pointer, _) = call.kernel, (each.type.scalar for each in call.inst.operands)
    with stages.writing(kernel, pointer.addrspace):
        for place, wanted, value in zip(_lane_places(call, address, type, len(mask)), mask, values):
            with kernel.b.when(wanted.value):
                kernel.store_scalar(value.value, type, place)


def _lane_places(call: Call, address: Vector, type: Type, count: int) -> list[Value]:
    if len(address) == count:
        return [each.value for each in address]
    if type.width % 8:
        raise UnsupportedError(f"{call.name} of {type}, which is not whole bytes, cannot be run")
    size = call.kernel.layout.store_size(type)
    return [call.kernel.offset(address[0].value, at * size) for at in range(count)]


@whole("Load")
def visible_load(call: Call, address: Vector, *_: Vector) -> Vector:
    return list(map(call.kernel.expr, call.kernel.load(call.type, address[0].value, VOLATILE)))


@whole("Store")
def visible_store(call: Call, address: Vector, value: Vector, *_: Vector) -> None:
    pointer, stored = call.inst.operands[:2]
    with stages.writing(call.kernel, pointer.type.addrspace):
        call.kernel.store([each.value for each in value], stored.type, address[0].value, VOLATILE)


@whole("AccessChain")
def descriptor(call: Call, base: Vector, index: Vector | None = None, *further: Vector) -> Expr:
    """An element of an array of descriptors.

    For buffers, the launch has the number of the array's first one, and their count.
    """
    kernel, array = call.kernel, call.kernel.pointees.get(base[0].value)
    if not index:
        return base[0]
    if further:
        raise UnsupportedError("OpAccessChain with several indices of descriptors cannot be run")
    if not isinstance(array, BufferArray):
        return handles.element(kernel, handles.holder(call, base), index[0])
    slot = array.slot
    if slot.binding._variable.value_type.element.kind == "array":
        raise UnsupportedError(f"{slot.label} is an array of arrays of buffers")
    at = index[0].to(I64)
    exists = handles.check_index(kernel, slot.label, at, kernel.word(slot.word + 1))
    pointer = kernel.pseudo(
        "jit.buffer", PTR, [exists.select(kernel.word(slot.word) + at, 0).value]
    )
    kernel.pointees[pointer.value] = Buffer(kernel.pseudo("jit.size", I64, [pointer.value]))
    return pointer


@whole("ArrayLength UntypedArrayLengthKHR")
def array_length(call: Call, *operands: Vector) -> Expr:
    kernel, (*_, block, member) = call.kernel, operands
    buffer = kernel.pointees.get(block[0].value)
    reflection, source = kernel.program.reflection, call.inst.operands[-2]
    while source.opcode is op.CALL:
        source = source.operands[0]
    if (
        not isinstance(buffer, Buffer)
        or not isinstance(source, Variable)
        or source not in reflection.bindings
    ):
        raise UnsupportedError(
            "OpArrayLength cannot be run on a buffer that is chosen while running"
        )
    memory = reflection.bindings[source]._memory
    if call.name == "UntypedArrayLengthKHR":  # whose first operand names the block's type
        number = call.inst.operands[0].type.numbers[0]
        memory = reflection.layouts.of(reflection.decoder.listed[number], True)
    start, array = memory.members[call.enumerant(member, "member", range(len(memory.members)))]
    call.require(array.stride, "needs a member that is an array")
    return buffer.size.call("usub.sat", start).udiv(array.stride).to(call.type)


@whole("GenericCastToPtrExplicit")
def checked_cast(call: Call, address: Vector, storage: Vector) -> Expr:
    space = call.kernel.pseudo("jit.space", I32, [address[0].value])
    wanted = SPACES[
        STORAGE.name(call.enumerant(storage, "storage class", [STORAGE[each] for each in SPACES]))
    ]
    return space.eq(wanted).select(address[0], call.kernel.expr(constants.zero(PTR)))


@whole("GenericPtrMemSemantics")
def semantics_of(call: Call, address: Vector) -> Expr:
    space = call.kernel.pseudo("jit.space", I32, [address[0].value])
    return space.eq(SPACES["Workgroup"]).select(
        SEMANTICS["WorkgroupMemory"], space.lift(SEMANTICS["CrossWorkgroupMemory"])
    )


@whole("ocl_printf debug_DebugPrintf")
def print_formatted(call: Call, *arguments: Vector) -> Vector:
    """Only records its arguments, as words. Python formats them after the launch."""
    kernel, words = call.kernel, []
    call.require(call.type is VOID or call.type.kind == "int", "gives an integer or nothing")
    for lane in [lane for argument in arguments for lane in argument]:
        if lane.type is PTR:
            words.append(kernel.b.cast(op.PTRTOINT, lane.value, I64))
        else:
            words.append(lane.bits.to(I64, False).value)
    kinds = tuple((len(each), each[0].type.text) for each in arguments)
    with stages.writing(kernel, None):
        site = kernel.site(Site("print", printed=kinds))
        kernel.pseudo("jit.print", VOID, [site, *words], (*REPORTS, "nomerge"))
    return [] if call.type is VOID else [kernel.number(call.type, 0)]


@whole("ReadClockKHR amd_TimeAMD llvm.readcyclecounter")
def clock(call: Call, *_: Vector) -> Vector:
    call.require(call.type.bits == 64, "gives 64 bits")
    now = call.kernel.pseudo("jit.clock", I64, [], REPORTS)
    return [call.kernel.expr(each) for each in call.kernel.bitcast([now.value], call.type)]
