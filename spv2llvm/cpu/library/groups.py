"""OpenCL's operations that a whole work-group or sub-group makes together."""

from __future__ import annotations

from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.check import copies, marks
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import ids, subgroups
from spv2llvm.cpu.library.atomics import meet
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.values import Value
from spv2llvm.library import reductions
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.storage import SPACE


def _cell(kernel: KernelBuilder, index: Expr | int, x: Expr) -> Value:
    return kernel.offset(kernel.exchange, index * kernel.layout.size(x.type))


def _exchanged(kernel: KernelBuilder, x: Expr, step: str, index: Expr | int) -> Expr:
    """Cell i + 1 has invocation i's value, or with a step, all values up to that one's."""
    kernel.store_scalar(x.value, x.type, _cell(kernel, ids.local_index(kernel) + 1, x))
    kernel.barrier()
    if step:
        with kernel.b.when(ids.local_index(kernel).eq(0).value):
            kernel.store_scalar(reductions.identity(step, x.type), x.type, _cell(kernel, 0, x))
            with kernel.b.count(constants.i32(0), ids.group_size(kernel)) as at:
                cells = [_cell(kernel, kernel.expr(at) + k, x) for k in (0, 1)]
                total = combine(step, *(kernel.read(x.type, cell) for cell in cells))
                kernel.store_scalar(total.value, x.type, cells[1])
        kernel.barrier()
    result = kernel.read(x.type, _cell(kernel, index, x))
    kernel.barrier()
    return result


@whole(" ".join(reductions.OF_GROUPS))
def arithmetic(call: Call, scope: Vector, operation: Vector, x: Vector) -> Vector:
    kernel, scan = call.kernel, call.enumerant(operation, "operation", reductions.PLAIN_SCANS)
    step = reductions.ARITHMETIC[reductions.OF_GROUPS[call.name]]
    if not call.is_work_group(scope):
        return subgroups.fold(call, step, scan, x, None)
    index: Expr | int = ids.group_size(kernel)
    if scan != reductions.REDUCE:
        index = ids.local_index(kernel) + (scan == reductions.INCLUSIVE)
    return [_exchanged(kernel, lane, step, index) for lane in x]


@whole("GroupAll GroupAny")
def vote(call: Call, scope: Vector, x: Vector) -> Expr | Vector:
    if not call.is_work_group(scope):
        return subgroups.vote_or_shuffle(call, scope, x)
    step = "and" if call.name == "GroupAll" else "or"
    return _exchanged(call.kernel, x[0], step, ids.group_size(call.kernel))


@whole("GroupBroadcast")
def broadcast(call: Call, scope: Vector, x: Vector, source: Vector) -> Expr | Vector:
    kernel = call.kernel
    if not call.is_work_group(scope):
        return subgroups.vote_or_shuffle(call, scope, x, source)
    call.require(len(source) <= len(AXES), "has a local id with more than three axes")
    index = kernel.number(kernel.id_type, 0)
    for axis in reversed(range(len(source))):
        index = index * ids.local_size(kernel, axis) + source[axis].to(kernel.id_type)
    return [_exchanged(kernel, lane, "", index + 1) for lane in x]


@whole("GroupAsyncCopy")
def copy(
    call: Call,
    scope: Vector,
    target: Vector,
    source: Vector,
    count: Vector,
    stride: Vector,
    event: Vector,
) -> Vector:
    """Done at once, shared among the invocations. The stride is that of global memory."""
    kernel, element = call.kernel, call.pointee(1) or types.I8
    size, counter = kernel.layout.size(element), count[0].type
    _, destination, *_ = call.inst.operands
    to_local = destination.type.addrspace == SPACE["Workgroup"]
    if call.is_work_group(scope):
        start, step = ids.local_index(kernel), kernel.number(types.I32, ids.group_size(kernel))
    else:
        start, step = ids.lane(kernel), subgroups.active(kernel).call("ctpop")
    copies.started(kernel, [target[0], source[0], count[0], stride[0]])
    each = kernel.b.count(start.to(counter).value, count[0].value, step.to(counter).value)
    with marks.accesses(kernel, marks.ASYNCHRONOUS), each as index:
        near, far = kernel.expr(index) * size, kernel.expr(index) * stride[0] * size
        places = (
            kernel.offset(target[0].value, near if to_local else far),
            kernel.offset(source[0].value, far if to_local else near),
        )
        kernel.copy(*places, kernel.number(kernel.word_type, size))
    return event


@whole("GroupWaitEvents")
def wait(call: Call, scope: Vector, *_: Vector) -> None:
    meet(call, scope)
    copies.waited(call.kernel)
