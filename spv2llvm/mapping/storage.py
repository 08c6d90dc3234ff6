"""Storage classes and address spaces; addressing models, triples and data layouts."""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.spirv.grammar import STORAGE

# A class that is not listed keeps its own number, which is above 4000.
_SPACES = (
    "Function", "CrossWorkgroup", "UniformConstant", "Workgroup", "Generic", "DeviceOnlyALTERA",
    "HostOnlyALTERA", "Input", "Output", "CodeSectionINTEL", "Private", "StorageBuffer", "Uniform",
    "PushConstant", "AtomicCounter", "Image",
)  # fmt: skip
SPACE = {entry.name: number for number, entry in STORAGE.by_number.items()}
SPACE |= {name: space for space, name in enumerate(_SPACES)}
_CLASSES = {space: name for name, space in SPACE.items()}

EXPLICIT = frozenset({
    "Uniform", "StorageBuffer", "PushConstant", "PhysicalStorageBuffer", "ShaderRecordBufferKHR",
})  # fmt: skip

_KERNEL_VECTORS = "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
KERNEL_TARGETS = {
    32: ("spir-unknown-unknown", f"e-p:32:32-{_KERNEL_VECTORS}-G1"),
    64: ("spir64-unknown-unknown", f"e-{_KERNEL_VECTORS}-G1"),
}
# No vector has padding, as a scalar may follow a 3-vector directly.
SHADER_TARGET = (
    "spirv-unknown-vulkan",
    "e-i64:64-v24:8-v48:16-v64:32-v96:32-v128:32-v192:64-v256:64",
)


def address_space(storage_class: int) -> int:
    if storage_class not in STORAGE.by_number:
        raise UnsupportedError(f"storage class {storage_class} is not in the SPIR-V grammar")
    return SPACE[STORAGE.name(storage_class)]


def storage_class(space: int) -> str:
    if space not in _CLASSES:
        raise UnsupportedError(f"address space {space} has no storage class")
    return _CLASSES[space]


def is_shader(triple: str) -> bool:
    return "vulkan" in triple


def usual_layout(triple: str) -> str:
    """For a module that states no data layout."""
    if is_shader(triple):
        return SHADER_TARGET[1]
    return KERNEL_TARGETS[32 if re.match(r"spir(v32\S*)?(-|$)", triple) else 64][1]
