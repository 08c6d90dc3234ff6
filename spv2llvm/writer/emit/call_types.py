"""Checks the types in a `__spirv_` call that may have been written by hand.

The grammar gives the kinds of an instruction's operands, but not their types. Those are listed here
for the families that kernels use most, as one letter for the result and then one for each operand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.types import I1, I32, VOID, Type
from spv2llvm.ir.values import Inst
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.opencl.rules import Rules
from spv2llvm.mapping.storage import SPACE

READ_ONLY = (SPACE["UniformConstant"], SPACE["Input"], SPACE["PushConstant"])


def _is_float(type: Type) -> bool:
    return type.scalar.kind == "float"


def _is_integer(type: Type) -> bool:
    return type.scalar.kind == "int" and type.scalar is not I1


# By letter: what a type has to be, and the test of that. The test also gets the result's type.
CLASSES: dict[str, tuple[str, Callable[[Type, Type], bool]]] = {
    ".": ("anything", lambda type, result: True),
    "=": ("of the result's type", lambda type, result: type is result),
    "F": ("a float or floats", lambda type, result: _is_float(type)),
    "I": ("an integer or integers", lambda type, result: _is_integer(type)),
    "B": ("a bool or bools", lambda type, result: type.scalar is I1),
    "f": ("a float for each lane", lambda t, result: _is_float(t) and t.lanes == result.lanes),
    "i": ("an integer for each lane", lambda t, result: _is_integer(t) and t.lanes == result.lanes),
    "n": ("one integer", lambda type, result: _is_integer(type) and not type.lanes),
    "b": ("one bool", lambda type, result: type is I1),
    "4": ("four 32-bit integers", lambda type, result: type.lanes == 4 and type.element is I32),
    "p": ("a pointer", lambda type, result: type.kind == "pointer"),
    "w": (
        "a pointer to memory that can be written",
        lambda type, result: type.kind == "pointer" and type.addrspace not in READ_ONLY,
    ),
}
# The first row that matches decides. The last letter also stands for any further operands.
SIGNATURES: Rules[str] = Rules()
for _letters, _names in {
    ".npn": ["ocl_vloada?(_half)?n?"],
    "..nwn": [r"ocl_vstore\w*"],
    "F=w": ["ocl_(fract|modf|sincos|frexp|lgamma_r)"],
    "F==w": ["ocl_remquo"],
    "F=i": ["ocl_(ldexp|pown|rootn)", "glsl_Ldexp"],
    "If": ["ocl_ilogb", "ConvertFTo[SU]"],
    "Fi": ["ocl_nan", "Convert[SU]ToF"],
    "Ff": ["FConvert"],
    "Ii": ["[SU]Convert", r"SatConvert\w+", "ocl_[su]_upsample", "BitCount"],
    "FF": ["ocl_(fast_)?(length|distance)", "glsl_(Length|Distance)", "Dot"],
    ".==i": ["ocl_select"],
    ".=": ["ocl_bitselect"],
    ".p.": ["ocl_(printf|prefetch)"],
    "..": ["ocl_shuffle2?"],
    "I=": [
        r"ocl_([su]_\w+|clz|ctz|rotate|popcount)", "glsl_[SU](Abs|Sign|Min|Max|Clamp)",
        "BitReverse", *opcodes.BINARY,
    ],
    "F=": [
        r"ocl_\w+", "glsl_(A?(Sin|Cos|Tan|sin|cos|tan)[h2]?|[FN](Abs|Sign|Min|Max|Clamp|Mix))",
        "glsl_(Round(Even)?|Trunc|Floor|Ceil|Fract|Pow|Exp2?|Log2?|(Inverse)?Sqrt|Fma|Normalize)",
        r"FMod|FmaKHR|DPd\w+|Fwidth\w*", *opcodes.FLOAT_BINARY,
    ],
    "Bf": ["Is(Nan|Inf|Finite|Normal)|SignBitSet", *opcodes.FLOAT_COMPARES],
    "Bi": list(opcodes.INTEGER_COMPARES),
    "I==n": ["BitFieldInsert"],
    "I=n": ["BitField[SU]Extract"],
    ".p..": ["AtomicLoad"],
    ".w.": [r"Atomic(Store|Flag\w+)"],
    ".w..=": ["AtomicExchange"],
    "nw...=": [r"AtomicCompareExchange\w*"],
    "Fw..=": [r"AtomicF\w+"],
    "nw..=": [r"Atomic\w+"],
    "I..=n": [r"Group(NonUniform)?([ISU](Add|Mul|Min|Max)|Bitwise(And|Or|Xor))(KHR)?"],
    "F..=n": ["Group(NonUniform)?F(Add|Mul|Min|Max)(KHR)?"],
    "b.b": ["Group(NonUniform)?(All|Any|Elect)"],
    "4.b": ["GroupNonUniformBallot"],
    "..=I": [r"Group(NonUniform)?(Broadcast(First)?|Shuffle\w*|Quad(Broadcast|Swap)|RotateKHR)"],
}.items():  # fmt: skip
    SIGNATURES.add(*_names)(_letters)


def check(inst: Inst, found: Builtin, kinds: Sequence[str]) -> None:
    name, result = found.name, inst.type
    types = [result, *(each.type for each in inst.operands)]
    for at, (kind, type) in enumerate(zip(kinds, types[1:])):
        if kind in ("IdScope", "IdMemorySemantics") and type is not I32:
            raise UnsupportedError(f"operand {at} of {name} must be an i32, not {type}")
    if result is VOID and not found.imported and found.entry and found.entry.has_type:
        raise UnsupportedError(f"{name} has a result, and is called as if it had none")
    row = SIGNATURES.find(name)
    if not row or any(type.kind == "target" for type in types) or found.has_small_floats:
        return
    is_partitioned = "GroupOperation" in kinds and (inst.operands[1].known or 0) > 3
    for at, type in enumerate(types[:4] if is_partitioned else types):
        wanted, fits = CLASSES[row[0][min(at, len(row[0]) - 1)]]
        if not fits(type, result):
            what = f"operand {at - 1}" if at else "the result"
            raise UnsupportedError(f"{what} of {name} must be {wanted}, not {type}")
