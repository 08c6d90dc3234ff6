"""OpenCL's loads and stores of vectors and of halves."""

from __future__ import annotations

from spv2llvm.ir.types import HALF, Type
from spv2llvm.ir.values import Value
from spv2llvm.library.conversions import to_float
from spv2llvm.library.registry import Call, Vector, whole
from spv2llvm.mapping.opcodes import ROUNDINGS

HALF_LOADS = "ocl_ vload_half vload_halfn vloada_halfn"
HALF_STORES = (
    "ocl_ vstore_half vstore_half_r vstore_halfn vstore_halfn_r vstorea_halfn vstorea_halfn_r"
)


def places_of(call: Call, index: Vector, address: Vector, type: Type, count: int) -> list[Value]:
    kernel, size = call.kernel, call.kernel.layout.size(type)
    stride = 4 if count == 3 and "a_half" in call.name else count
    start = kernel.offset(address[0].value, index[0] * (stride * size))
    return [kernel.offset(start, at * size) for at in range(count)]


def rounding_of(call: Call, mode: Vector | None) -> str:
    return ROUNDINGS[call.enumerant(mode, "rounding mode", range(len(ROUNDINGS)))] if mode else ""


@whole(f"ocl_vloadn {HALF_LOADS}")
def vector_load(call: Call, index: Vector, address: Vector, *_: Vector) -> Vector:
    kernel, type = call.kernel, HALF if "half" in call.name else call.type.scalar
    places = places_of(call, index, address, type, call.type.lanes or 1)
    return [kernel.read(type, place).to(call.type.scalar) for place in places]


@whole(f"ocl_vstoren {HALF_STORES}")
def vector_store(
    call: Call, data: Vector, index: Vector, address: Vector, mode: Vector | None = None
) -> None:
    if "half" in call.name:
        data = [to_float(lane, HALF, rounding_of(call, mode)) for lane in data]
    for lane, place in zip(data, places_of(call, index, address, data[0].type, len(data))):
        call.kernel.store([lane.value], lane.type, place)


@whole("ocl_prefetch UntypedPrefetchKHR")
def prefetch(call: Call, *_: Vector) -> None:
    """A hint, which the device's own caches make needless."""
