"""OpenCL's subgroup and work-group functions. Those of a work-group use local memory."""

from __future__ import annotations

from functools import reduce

from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.types import I1, I8, I32
from spv2llvm.library import reductions
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.opcodes import SCOPE, SEMANTICS
from spv2llvm.mapping.storage import SPACE
from spv2llvm.vulkan.built_ins import subgroup_size
from spv2llvm.vulkan.kernel import Call, Kernel, whole

PREFIX = "GroupNonUniform"
# The instructions that give each invocation another's value, by Vulkan's name for them. Before
# SPIR-V 1.5 a broadcast needs a constant, so it becomes a shuffle.
MOVES = {
    **{PREFIX + name: name for name in (
        "BroadcastFirst", "Shuffle", "ShuffleXor", "ShuffleUp", "ShuffleDown", "RotateKHR",
    )},
    PREFIX + "Broadcast": "Shuffle",
}  # fmt: skip


def _in_subgroup(kernel: Kernel, name: str, before: Vector, x: Expr, after: Vector) -> Expr:
    """A narrow integer is widened, as Vulkan takes one only with a further feature.

    For a minimum or a maximum it lies in the top bits, so that the identity is the right one too.
    """
    if x.is_float or not 1 < x.width < 32:
        return kernel.op(PREFIX + name, x.type, SCOPE["Subgroup"], *before, x, *after)
    shift = 32 - x.width if name.endswith(("Min", "Max")) else 0
    wide = _in_subgroup(kernel, name, before, x.to(I32, False) << shift, after)
    return wide.lshr(shift).to(x.type)


def _moved(kernel: Kernel, name: str, x: Vector, *operands: Expr) -> Vector:
    words = [each.to(I32, False) for each in operands]
    return [_in_subgroup(kernel, name, [], lane, words) for lane in x]


@whole(" ".join(MOVES))
def move(call: Call, scope: Vector, x: Vector, *operands: Vector) -> Vector:
    return _moved(call.kernel, MOVES[call.name], x, *(each[0] for each in operands))


@whole("SubgroupShuffleINTEL SubgroupShuffleXorINTEL")
def shuffle(call: Call, x: Vector, operand: Vector) -> Vector:
    return _moved(call.kernel, "ShuffleXor" if "Xor" in call.name else "Shuffle", x, operand[0])


@whole("SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL")
def shuffle_two(call: Call, low: Vector, high: Vector, delta: Vector) -> Vector:
    """From two values laid end to end."""
    kernel = call.kernel
    (lane,), (size,) = map(kernel.built_in, ("SubgroupLocalInvocationId", "SubgroupSize"))
    at = lane + (delta[0] if "Down" in call.name else size - delta[0])
    firsts, seconds = (_moved(kernel, "Shuffle", each, at & (size - 1)) for each in (low, high))
    return [at.below(size).select(first, second) for first, second in zip(firsts, seconds)]


@whole("SubgroupBlockReadINTEL SubgroupBlockWriteINTEL")
def block_access(call: Call, address: Vector, data: Vector | None = None) -> Vector:
    kernel, type = call.kernel, data[0].type if data else call.type.scalar
    (lane,), (size,) = map(kernel.built_in, ("SubgroupLocalInvocationId", "SubgroupSize"))
    places = [
        kernel.offset(address[0].value, (lane + (size * at)) * kernel.layout.size(type))
        for at in range(len(data) if data else call.type.lanes or 1)
    ]
    for place, value in zip(places, data or ()):
        kernel.b.store(value.value, place)
    return [] if data else [kernel.read(type, place) for place in places]


@whole(PREFIX + "AllEqual")
def all_equal(call: Call, scope: Vector, x: Vector) -> Expr:
    lanes = [lane if lane.is_float or lane.width > 16 else lane.to(I32) for lane in x]
    return reduce(Expr.__and__, [call.kernel.op(call.name, I1, scope[0], lane) for lane in lanes])


@whole(" ".join(PREFIX + name for name in reductions.ARITHMETIC))
def non_uniform_arithmetic(
    call: Call, scope: Vector, operation: Vector, x: Vector, cluster: Vector | None = None
) -> Vector:
    name = call.name.removeprefix(PREFIX)
    return [_in_subgroup(call.kernel, name, operation, lane, cluster or []) for lane in x]


def _share(kernel: Kernel, x: Expr, source: Expr) -> Expr:
    """The value that another invocation of the work-group has. A whole word is written."""
    held = x if x.width >= 32 else x.bits.to(I32, False)
    kernel.b.store(held.value, kernel.cell(x.type, kernel.local_index()))
    kernel.barrier()
    found = kernel.read(held.type, kernel.cell(x.type, source))
    kernel.barrier()
    return found if x.width >= 32 else found.to(x.bits.type).view(x.type)


def _scanned(kernel: Kernel, step: str, x: Expr) -> Expr:
    """All values up to this invocation's, combined. Each round reaches twice as far back."""
    b, own, before = kernel.b, kernel.local_index(), kernel.b.block
    loop, after = b.new_block(), b.new_block()
    b.jump(loop)
    b.move(loop)
    total, reach = (b.phi(each.type, [(each.value, before)]) for each in (x, own.lift(1)))
    is_first = own.below(kernel.expr(reach))
    earlier = _share(kernel, kernel.expr(total), is_first.select(own, own - kernel.expr(reach)))
    result = is_first.select(kernel.expr(total), combine(step, earlier, kernel.expr(total)))
    doubled = kernel.expr(reach) << 1
    total.add(result.value, b.block)
    reach.add(doubled.value, b.block)
    b.branch(doubled.below(kernel.group_size()).value, loop, after)
    b.move(after)
    return result


def _in_work_group(kernel: Kernel, step: str, scan: int, x: Expr) -> Expr:
    total = _scanned(kernel, step, x)
    if scan == reductions.INCLUSIVE:
        return total
    if scan == reductions.REDUCE:
        return _share(kernel, total, kernel.group_size() - 1)
    own = kernel.local_index()
    earlier = _share(kernel, total, own.call("umax", 1) - 1)
    return own.eq(0).select(kernel.expr(reductions.identity(step, x.type)), earlier)


@whole(" ".join(reductions.OF_GROUPS))
def arithmetic(call: Call, scope: Vector, operation: Vector, x: Vector) -> Vector:
    kernel, name = call.kernel, reductions.OF_GROUPS[call.name]
    scan = call.enumerant(operation, "operation", reductions.PLAIN_SCANS)
    if call.is_work_group(scope):
        return [_in_work_group(kernel, reductions.ARITHMETIC[name], scan, lane) for lane in x]
    return [_in_subgroup(kernel, name, operation, lane, []) for lane in x]


@whole("GroupAll GroupAny")
def vote(call: Call, scope: Vector, x: Vector) -> Expr:
    if not call.is_work_group(scope):
        return call.kernel.op(PREFIX + call.name.removeprefix("Group"), I1, scope[0], x[0])
    step = "and" if call.name == "GroupAll" else "or"
    return _in_work_group(call.kernel, step, reductions.REDUCE, x[0])


@whole("GroupBroadcast")
def broadcast(call: Call, scope: Vector, x: Vector, source: Vector) -> Vector:
    kernel = call.kernel
    if not call.is_work_group(scope):
        return _moved(kernel, "Shuffle", x, source[0])
    index = kernel.number(I32, 0)
    for at, size in reversed(list(zip(source, kernel.local_size()))):
        index = (index * size) + at.to(I32, False)
    return [_share(kernel, lane, index) for lane in x]


@whole("GroupAsyncCopy")
def copy(
    call: Call,
    scope: Vector,
    target: Vector,
    source: Vector,
    count: Vector,
    stride: Vector,
    event: Vector,
) -> Expr:
    """Done at once, shared among the invocations. The stride is that of global memory."""
    kernel, element = call.kernel, call.pointee(1) or I8
    size, to_local = kernel.layout.size(element), target[0].type.addrspace == SPACE["Workgroup"]
    if call.is_work_group(scope):
        start, step = kernel.local_index(), kernel.group_size()
    else:
        (start,), (step,) = kernel.built_in("SubgroupLocalInvocationId"), subgroup_size(kernel)
    with kernel.b.count(start.value, count[0].to(I32).value, step.value) as index:
        near, far = kernel.expr(index) * size, kernel.expr(index) * stride[0].to(I32) * size
        value = kernel.b.load(element, kernel.offset(source[0].value, far if to_local else near))
        kernel.b.store(value, kernel.offset(target[0].value, near if to_local else far))
    return kernel.expr(constants.zero(call.type))


@whole("GroupWaitEvents")
def wait(call: Call, scope: Vector, *_: Vector) -> None:
    memories = SEMANTICS["WorkgroupMemory"] | SEMANTICS["UniformMemory"]
    call.kernel.barrier(memories, "Workgroup" if call.is_work_group(scope) else "Subgroup")
