"""What the grammar does not tell about types: their capabilities, and their limits."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.mapping.declarations import Decl, has
from spv2llvm.mapping.opcodes import SCOPE
from spv2llvm.mapping.types import small_float
from spv2llvm.spirv.grammar import table
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.flavour import Flavour

MOST_MEMBERS = 16383
NUMBERS = {
    ("TypeInt", 8): "Int8",
    ("TypeInt", 16): "Int16",
    ("TypeInt", 64): "Int64",
    ("TypeFloat", 64): "Float64",
}
# By storage class: what 8-bit and 16-bit numbers in it need.
NARROW_STORAGE = {
    "StorageBuffer": {8: "StorageBuffer8BitAccess", 16: "StorageBuffer16BitAccess"},
    "PhysicalStorageBuffer": {8: "StorageBuffer8BitAccess", 16: "StorageBuffer16BitAccess"},
    "Uniform": {8: "UniformAndStorageBuffer8BitAccess", 16: "UniformAndStorageBuffer16BitAccess"},
    "PushConstant": {8: "StoragePushConstant8", 16: "StoragePushConstant16"},
    "Input": {16: "StorageInputOutput16"},
    "Output": {16: "StorageInputOutput16"},
}
COMPOSITES = ("TypeStruct", "TypeArray", "TypeRuntimeArray", "TypeVector", "TypeMatrix")
STORAGE_IMAGES = {"1D": "Image1D", "Rect": "ImageRect", "Buffer": "ImageBuffer"}


def _numbers(decl: Decl) -> list[Decl]:
    """The types of the numbers in it. Each part is visited once, however often it is shared."""
    parts, seen = [decl], {decl}
    for part in parts:  # which grows meanwhile
        if part.op in COMPOSITES:
            inner = part.operands if part.op == "TypeStruct" else [part.element]
            parts += set(inner) - seen
            seen.update(inner)
    return [part for part in parts if part.op in ("TypeInt", "TypeFloat")]


def _capability(number: Decl) -> str:
    if number.op == "TypeFloat" and number.operands == [16]:
        return "Float16"
    return NUMBERS.get((number.op, number.operands[0]), "")


def computed_with(decl: Decl, needs: Requirements) -> None:
    """The narrow numbers in this type are used for more than storage."""
    names = set(map(_capability, _numbers(decl))) if needs.only_stored else set()
    for name in sorted(names & needs.only_stored.keys()):
        needs.capability(name)


def _image(decl: Decl, flavour: Flavour) -> list[str]:
    texel, number, _, arrayed, multisampled, sampled, _, *access = decl.operands
    dim, arrayed, multisampled = table("Dim").name(number), bool(arrayed), bool(multisampled)
    wide = ["Int64ImageEXT"] * (texel.op == "TypeInt" and texel.operands[0] == 64)
    if flavour.image_capability:
        return [flavour.image_capability, *["ImageReadWrite"] * (access == [2]), *wide]
    is_storage = sampled == 2 and dim != "SubpassData"
    return [
        *[STORAGE_IMAGES.get(dim, "")] * is_storage,
        *["ImageCubeArray" if is_storage else "SampledCubeArray"] * (dim == "Cube" and arrayed),
        *["StorageImageMultisample"] * (is_storage and multisampled),
        *["ImageMSArray"] * (is_storage and multisampled and arrayed),
        *wide,
    ]


def in_storage(decl: Decl, storage: str, needs: Requirements) -> None:
    """For a shader's variable, or what a buffer address points at."""
    inner = decl.innermost
    narrow = NARROW_STORAGE.get(
        "StorageBuffer" if has(inner.decorations, "BufferBlock") else storage, {}
    )
    for width in sorted({number.operands[0] for number in _numbers(decl)} & narrow.keys()):
        needs.capability(narrow[width])
    if not narrow:
        computed_with(decl, needs)
    if decl.op == "TypeRuntimeArray" and storage in ("Uniform", "StorageBuffer", "UniformConstant"):
        needs.capability("RuntimeDescriptorArray")
    if storage == "Workgroup" and inner.is_block:
        needs.capability("WorkgroupMemoryExplicitLayoutKHR")


def _matrix_scope(decl: Decl) -> int | None:
    scope: int | None = decl.operands[1].known if decl.op == "TypeCooperativeMatrixKHR" else None
    return scope


def spans_workgroup(decl: Decl) -> bool:
    return _matrix_scope(decl) == SCOPE["Workgroup"]


def check(decl: Decl) -> None:
    """Refuses a type that no capability makes valid."""
    op, operands, scope = decl.op, decl.operands, _matrix_scope(decl)
    if op.startswith(("TypeAvc", "TypeBufferSurface")):
        raise UnsupportedError(f"spirv-val accepts no module with Op{op}")
    if op == "TypeInt" and operands[0] not in (8, 16, 32, 64):
        raise UnsupportedError(f"i{operands[0]} inside an opaque type has no SPIR-V form")
    if op == "TypeStruct" and len(operands) > MOST_MEMBERS:
        raise UnsupportedError(
            f"a struct value of {len(operands)} members is past SPIR-V's limit of {MOST_MEMBERS}"
        )
    if scope not in (None, SCOPE["Workgroup"], SCOPE["Subgroup"]):
        raise UnsupportedError(f"a cooperative matrix cannot have {SCOPE.name(scope or 0)} scope")


def note(decl: Decl, needs: Requirements, flavour: Flavour) -> None:
    op, operands, names = decl.op, decl.operands, []
    if op in ("TypeInt", "TypeFloat"):
        name = _capability(decl)
        name = flavour.half_capability if name == "Float16" else name
        names = [needs.only_stored.get(name, name)]
    elif op == "TypeVector" and operands[1] > 4:
        names = ["Vector16" if operands[1] in flavour.vector_lanes else "LongVectorEXT"]
    elif not op.startswith("Type") and operands and isinstance(operands[0], Decl):
        computed_with(operands[0], needs)  # a constant
    elif op == "TypeImage":
        names = _image(decl, flavour)
    elif op == "TypeCooperativeMatrixKHR" and decl.element.op == "TypeFloat":
        if small_float(decl.element):
            names = ["Float8CooperativeMatrixEXT"]
        elif decl.element.operands[1:]:  # the only other encoding
            names = ["BFloat16CooperativeMatrixKHR"]
    elif op == "TypePointer" and decl.storage == "PhysicalStorageBuffer":
        in_storage(decl.element, decl.storage, needs)
    for name in filter(None, names):
        needs.capability(name)
