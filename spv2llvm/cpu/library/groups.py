"""OpenCL's operations that a whole work-group or sub-group makes together."""

from __future__ import annotations

from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.library import ids, subgroups
from spv2llvm.cpu.library.atomics import meet
from spv2llvm.cpu.library.registry import Call, Vector, whole
from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.values import Value
from spv2llvm.mapping.calls import builtin
from spv2llvm.mapping.storage import SPACE

STEPS = {
    f"Group{name}" if name in subgroups.FIRST_ARITHMETIC else f"Group{name}KHR": step
    for name, step in subgroups.ARITHMETIC.items()
}


def _cell(flat: Flat, index: Expr | int, x: Expr) -> Value:
    """In local memory that has room for one scalar from each invocation, and one more."""
    if not flat.notes.exchange:
        size = 8 * (ids.group_size(flat) + 1)
        flat.notes.exchange = flat.local("a work-group function's memory", size)
    return flat.offset(flat.notes.exchange, index * flat.layout.size(x.type))


def _exchanged(flat: Flat, x: Expr, step: str, index: Expr | int) -> Expr:
    """Cell i + 1 has invocation i's value, or with a step, all values up to that one's."""
    flat.store_scalar(x.value, x.type, _cell(flat, ids.local_index(flat) + 1, x))
    flat.barrier()
    if step:
        with flat.b.when(ids.local_index(flat).eq(0).value):
            flat.store_scalar(subgroups.identity(step, x.type), x.type, _cell(flat, 0, x))
            with flat.b.count(constants.i32(0), ids.group_size(flat)) as at:
                cells = [_cell(flat, flat.expr(at) + k, x) for k in (0, 1)]
                total = combine(step, *(flat.read(x.type, cell) for cell in cells))
                flat.store_scalar(total.value, x.type, cells[1])
        flat.barrier()
    result = flat.read(x.type, _cell(flat, index, x))
    flat.barrier()
    return result


@whole(" ".join(STEPS))
def arithmetic(call: Call, scope: Vector, operation: Vector, x: Vector) -> Vector:
    flat, scan = call.flat, call.literal(operation, "operation")
    step = STEPS[call.name]
    if not call.is_work_group(scope):
        return subgroups.fold(call, step, scan, x, None)
    index: Expr | int = ids.group_size(flat)
    if scan != subgroups.REDUCE:
        index = ids.local_index(flat) + (scan == subgroups.INCLUSIVE)
    return [_exchanged(flat, lane, step, index) for lane in x]


@whole("GroupAll GroupAny")
def vote(call: Call, scope: Vector, x: Vector) -> Expr | Vector:
    if not call.is_work_group(scope):
        return subgroups.vote_or_shuffle(call, scope, x)
    step = "and" if call.name == "GroupAll" else "or"
    return _exchanged(call.flat, x[0], step, ids.group_size(call.flat))


@whole("GroupBroadcast")
def broadcast(call: Call, scope: Vector, x: Vector, source: Vector) -> Expr | Vector:
    flat = call.flat
    if not call.is_work_group(scope):
        return subgroups.vote_or_shuffle(call, scope, x, source)
    index = flat.number(flat.id_type, 0)
    for axis in reversed(range(len(source))):
        index = index * ids.local_size(flat, axis) + source[axis].to(flat.id_type)
    return [_exchanged(flat, lane, "", index + 1) for lane in x]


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
    flat, found = call.flat, builtin(call.inst)
    pointee = found.parameters[1].pointee if found else None
    element = pointee.type if pointee and pointee.type else types.I8
    size, counter = flat.layout.size(element), count[0].type
    _, destination, *_ = call.inst.operands
    to_local = destination.type.addrspace == SPACE["Workgroup"]
    if call.is_work_group(scope):
        start, step = ids.local_index(flat), flat.number(types.I32, ids.group_size(flat))
    else:
        start, step = ids.lane(flat), subgroups.active(flat).call("ctpop")
    with flat.b.count(start.to(counter).value, count[0].value, step.to(counter).value) as index:
        near, far = flat.expr(index) * size, flat.expr(index) * stride[0] * size
        places = (
            flat.offset(target[0].value, near if to_local else far),
            flat.offset(source[0].value, far if to_local else near),
        )
        flat.copy(*places, flat.number(flat.word_type, size))
    return event


@whole("GroupWaitEvents")
def wait(call: Call, scope: Vector, *_: Vector) -> None:
    meet(call, scope)
