"""Atomic operations, barriers and fences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from spv2llvm.cpu.check import marks
from spv2llvm.cpu.descriptors import Texel
from spv2llvm.cpu.forms.addressed import Update
from spv2llvm.cpu.forms.scalar import atomic
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import stages
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, CmpXchg, Load
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import VOLATILE, Value
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.opcodes import ATOMICS, ATOMICS_WITH_ONE, ORDERINGS

ORDERED = sum(set(ORDERINGS.values()))


@contextmanager
def _ordered(
    kernel: KernelBuilder, scope: int | None, semantics: int | None, is_load: bool = False
) -> Iterator[None]:
    """Around an atomic access: the fences that its semantics ask for."""
    if not is_load:
        _order(kernel, scope, semantics)
        marks.fence(kernel, "Release", scope, semantics)
    with marks.accesses(kernel, marks.ATOMIC):
        yield
    marks.fence(kernel, "Acquire", scope, semantics)
    _order(kernel, scope, semantics)


def ordered(kernel: KernelBuilder, access: Access) -> AbstractContextManager[None]:
    """The same for one of LLVM's instructions, which may be a plain one."""
    if not access.ordering:
        return nullcontext()
    on_failure = access.failure_ordering if isinstance(access, CmpXchg) else ""
    semantics = ORDERINGS[access.ordering] | ORDERINGS.get(on_failure, 0) | marks.EVERY_SPACE
    return _ordered(kernel, None, semantics, isinstance(access, Load))


def _ordered_call(
    call: Call, scope: Vector, semantics: Vector, is_load: bool = False
) -> AbstractContextManager[None]:
    known, own = semantics[0].value.known, marks.own_space(call.kernel, call.inst.operands[0])
    return _ordered(call.kernel, scope[0].value.known, known and (known | own), is_load)


def _order(kernel: KernelBuilder, scope: int | None, semantics: int | None) -> None:
    """A work-group stays on one thread, where program order is all that is needed."""
    if semantics is None or semantics & ORDERED:
        kernel.fence(scope not in marks.WITHIN_GROUP)


def _is_there(kernel: KernelBuilder, address: Value) -> Expr:
    """Under robust access, a pointer to a texel may stand for one outside its image."""
    pointee = kernel.pointees.get(address)
    return pointee.is_inside if isinstance(pointee, Texel) else kernel.expr(constants.TRUE)


def _may_write(kernel: KernelBuilder, address: Value) -> Expr:
    inside = _is_there(kernel, address)
    return inside & ~stages.is_helper(kernel) if stages.is_fragment(kernel) else inside


def _only_if(kernel: KernelBuilder, wanted: Expr, type: Type, perform: Callable[[], Expr]) -> Expr:
    """Zero in the other lanes."""
    if wanted.value.known:
        return perform()
    result = kernel.private("the result of an atomic operation", kernel.layout.size(type))
    kernel.store_scalar(constants.zero(type), type, result)
    with kernel.b.when(wanted.value):
        kernel.store_scalar(perform().value, type, result)
    return kernel.read(type, result)


def update(kernel: KernelBuilder, operation: Update, address: Value, values: Vector) -> Expr:
    """Volatile, so that LLVM leaves it as it is for the vectoriser."""

    def perform() -> Expr:
        operands = [each.value for each in values]
        return kernel.expr(atomic(kernel.b, operation, address, operands, VOLATILE))

    return _only_if(kernel, _may_write(kernel, address), values[0].type, perform)


@whole(" ".join([*ATOMICS, *ATOMICS_WITH_ONE]))
def read_modify_write(
    call: Call, address: Vector, scope: Vector, semantics: Vector, value: Vector | None = None
) -> Vector:
    kernel, is_flag = call.kernel, "Flag" in call.name
    operation = ATOMICS.get(call.name) or ATOMICS_WITH_ONE[call.name]
    value = value or [kernel.number(types.I32 if is_flag else call.type, 1)]
    places = [
        kernel.offset(address[0].value, at * lane.width // 8) for at, lane in enumerate(value)
    ]
    with _ordered_call(call, scope, semantics):
        old = [update(kernel, operation, place, [lane]) for place, lane in zip(places, value)]
    return [old[0].ne(0)] if is_flag else old


@whole("AtomicCompareExchange AtomicCompareExchangeWeak")
def compare_exchange(
    call: Call,
    address: Vector,
    scope: Vector,
    equal: Vector,
    _: Vector,
    new: Vector,
    expected: Vector,
) -> Expr:
    call.require(new[0].type is expected[0].type, "has values that differ in type")
    with _ordered_call(call, scope, equal):
        return update(call.kernel, "cmpxchg", address[0].value, [expected[0], new[0]])


@whole("AtomicLoad")
def load(call: Call, address: Vector, scope: Vector, semantics: Vector) -> Expr:
    with _ordered_call(call, scope, semantics, is_load=True):
        value = call.kernel.read(call.type, address[0].value, VOLATILE)
    return _is_there(call.kernel, address[0].value).select(value, 0)


@whole("AtomicStore AtomicFlagClear")
def store(
    call: Call, address: Vector, scope: Vector, semantics: Vector, value: Vector | None = None
) -> None:
    kernel = call.kernel
    (new,) = value or [kernel.number(types.I32, 0)]
    may_write = _may_write(kernel, address[0].value).value
    with _ordered_call(call, scope, semantics), kernel.b.when(may_write):
        kernel.store_scalar(new.value, new.type, address[0].value, VOLATILE)


@whole("MemoryBarrier")
def memory_barrier(call: Call, scope: Vector, semantics: Vector) -> None:
    known = scope[0].value.known, semantics[0].value.known
    _order(call.kernel, *known)
    for way in ("Acquire", "Release"):
        marks.fence(call.kernel, way, *known)


@whole("ControlBarrier")
def control_barrier(call: Call, who: Vector, scope: Vector, semantics: Vector) -> None:
    kernel, known = call.kernel, (scope[0].value.known, semantics[0].value.known)
    is_wide = known[0] not in marks.WITHIN_GROUP
    if is_wide:
        _order(kernel, *known)
        marks.fence(kernel, "Release", *known)
    meet(call, who)
    marks.met(kernel, call.is_work_group(who), *known)
    if is_wide:
        marks.fence(kernel, "Acquire", *known)


def meet(call: Call, scope: Vector) -> None:
    """Makes the invocations of a scope wait for each other."""
    if call.is_work_group(scope):
        call.kernel.barrier()
    else:
        call.kernel.subgroup_barrier()


@whole("BeginInvocationInterlockEXT EndInvocationInterlockEXT")
def interlock(call: Call) -> None:
    """No two invocations have the same pixel, so none has to wait."""
    call.kernel.fence()
