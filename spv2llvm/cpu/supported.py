"""The execution modes and decorations that the JIT honours.

One that is neither here nor in `ignored.JIT` is refused by name, so a new one in the grammar cannot
change a result unseen.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.values import Function, Value
from spv2llvm.mapping import ignored
from spv2llvm.mapping.declarations import Decl, Decoder, Decoration
from spv2llvm.mapping.entries import MODE
from spv2llvm.spirv.grammar import DECORATION, table

HONOURED = {
    "ExecutionMode": {
        "ContractionOff", "DenormFlushToZero", "DerivativeGroupLinearKHR",
        "DerivativeGroupQuadsKHR", "FPFastMathDefault", "Initializer", "LocalSize", "LocalSizeId",
        "OriginLowerLeft", "OriginUpperLeft", "PixelCenterInteger", "RoundingModeRTZ",
        "SubgroupSize", "SubgroupsPerWorkgroup", "SubgroupsPerWorkgroupId",
    },
    "Decoration": {
        "ArrayStride", "ArrayStrideIdEXT", "Binding", "Block", "BufferBlock", "BuiltIn", "CPacked",
        "Coherent", "ColMajor", "Component", "DescriptorSet", "FPFastMathMode", "Flat",
        "FuncParamAttr", "Index", "LinkageAttributes", "Location", "MatrixStride", "NoContraction",
        "Offset", "OffsetIdEXT", "RowMajor", "SpecId", "Volatile",
    },
}  # fmt: skip
# On a conversion, the reader makes rounding and saturation part of the call's name. Anywhere else
# only this one can be run, and only where it is the default.
ROUND_TO_NEAREST = (DECORATION["FPRoundingMode"], table("FPRoundingMode")["RTE"])


def _require(kind: str, name: str, what: str) -> None:
    if name not in HONOURED[kind] and name not in ignored.JIT[kind]:
        raise UnsupportedError(f"the {what} {name} cannot be run")


def _in_type(decl: Decl, seen: set[Decl]) -> Iterator[Decoration]:
    pending = [decl]
    while pending:
        if (decl := pending.pop()) not in seen:
            seen.add(decl)
            yield from decl.decorations
            yield from (each for found in decl.members.values() for each in found)
            pending += [each for each in decl.operands if isinstance(each, Decl)]


def _decorations(decoder: Decoder, used: Iterable[Value], to_nearest: bool) -> Iterator[Decoration]:
    seen: set[Decl] = set()
    for value in used:
        yield from decoder.decorations(value)
        if decl := decoder.type_of(value):
            yield from _in_type(decl, seen)
        if isinstance(value, Function):
            lists = value.metadata.get("spirv.ParameterDecorations")
            for listed in lists.operands if lists else ():
                yield from decoder.decoration_list(listed)
            for inst in value.each():
                if "spirv.Decorations" in inst.metadata:
                    yield from _on_instruction(decoder, inst, to_nearest)


def _on_instruction(decoder: Decoder, inst: Value, to_nearest: bool) -> list[Decoration]:
    found = decoder.decorations(inst)
    is_nearest = to_nearest and inst.type.scalar.kind == "float"
    return [each for each in found if not (each == ROUND_TO_NEAREST and is_nearest)]


def check(kernel: SourceKernel) -> None:
    """Looks at the entry point, and at the functions and variables that it reaches."""
    decoder, entry = kernel.reflection.decoder, kernel.entry
    used = used_globals([kernel.function])
    for mode in entry.modes:
        _require("ExecutionMode", MODE.name(mode[0]), "execution mode")
    for each in used:
        if "spirv.Initializer" in each.metadata:
            raise UnsupportedError(f"{each.ref} has an initialiser that is no constant to LLVM")
    to_nearest = entry.mode("RoundingModeRTZ") is None
    for number in sorted({each[0] for each in _decorations(decoder, used, to_nearest)}):
        _require("Decoration", DECORATION.name(number), "decoration")
