"""Checks that a call of a built-in function has operands that the library's code can take.

A module may declare one with any types. The grammar says how many operands there are, and a row of
`SIGNATURES` what they are: a letter for the result, and then one for each operand. LLVM has
checked the calls of its own intrinsics.
"""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import instructions
from spv2llvm.ir.types import FLOAT, I1, I8, I32, VOID, Type
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.opencl.rules import Rules
from spv2llvm.spirv.grammar import Entry


def _is_float(type: Type) -> bool:
    return type.scalar.kind == "float"


def _is_integer(type: Type) -> bool:
    return type.scalar.kind == "int" and type.scalar.width > 1


def _is_number(type: Type) -> bool:
    return bool(type.scalar.width)


def _is_texel(type: Type) -> bool:
    if type.kind == "struct":  # of a sparse instruction
        return type.size == 2 and _is_integer(type.fields[0]) and _is_number(type.fields[1])
    return _is_number(type)


def _is_image(type: Type) -> bool:
    return type.name.endswith("Image") and len(type.numbers) >= 6


def _is_pair(type: Type) -> bool:
    is_pair = type.kind == "struct" and type.size == 2
    return is_pair and all(map(_is_number, type.fields))


# The types that share a capital letter must also have the same scalars.
CLASSES: dict[str, tuple[str, Callable[[Type], bool]]] = {
    "F": ("of floats", _is_float),
    "I": ("of integers", _is_integer),
    "N": ("of numbers", _is_number),
    "B": ("of bools", lambda type: type.scalar is I1),
    "V": ("a vector of floats", lambda type: _is_float(type) and type.lanes > 1),
    "C": ("three or four floats", lambda type: _is_float(type) and type.lanes in (3, 4)),
    "f": ("of floats", _is_float),
    "i": ("of integers", _is_integer),
    "n": ("of numbers", _is_number),
    "P": ("of numbers or pointers", lambda type: _is_number(type) or type.kind == "pointer"),
    "s": ("one number or pointer", lambda type: bool(type.width) or type.kind == "pointer"),
    "1": ("one integer", lambda type: _is_integer(type) and not type.lanes),
    "S": ("one number", lambda type: bool(type.width)),
    "b": ("one bool", lambda type: type is I1),
    "3": ("three or four i32s", lambda type: type.scalar is I32 and type.lanes in (3, 4)),
    "w": ("of i32s", lambda type: type.scalar is I32),
    "v": ("a vector of numbers", lambda type: _is_number(type) and type.lanes > 1),
    "p": ("a pointer", lambda type: type.kind == "pointer"),
    "m": ("an image", _is_image),
    "h": ("a handle", lambda type: type.kind == "target"),
    "t": ("a texel", _is_texel),
    "2": ("a pair of results", _is_pair),
    "-": ("void", lambda type: type is VOID),
    ".": ("a value", lambda type: type is not VOID and _has_scalars(type)),
    "?": ("anything", lambda type: True),
}
MASKS, MOST_OPERANDS = ("ImageOperands", "MemoryAccess"), 1 << 16
GROUP = "Group(NonUniform)?"
# The first row that matches decides. The last letter also stands for any further operands.
SIGNATURES: Rules[str] = Rules()
for _names, _letters in {
    # Memory
    "ocl_vloadn": "n1p1", r"ocl_vloada?_half\w*": "f1p1",
    "ocl_vstoren": "-n1p", r"ocl_vstorea?_half\w*": "-f1p1",
    "ocl_printf|debug_DebugPrintf": "?.", "ocl_prefetch|UntypedPrefetchKHR|AbortKHR": "-?",
    "Load": ".p?", "Store": "-p.?", "AccessChain|GenericCastToPtrExplicit": "pp1",
    "ArrayLength|GenericPtrMemSemantics": "1p1", "UntypedArrayLengthKHR": "1hp1",
    "AtomicStore": "-p11s", "AtomicFlagClear": "-p1", "AtomicFlagTestAndSet": "bp1",
    "AtomicLoad": "Sp1", "AtomicExchange": "Np11N", r"AtomicCompareExchange\w*": "1p1",
    r"AtomicF\w+": "Fp11F", "AtomicI(In|De)crement": "1p1", r"Atomic\w+": "Ip11I",
    r"\w+Barrier|Kill|TerminateInvocation|DemoteToHelperInvocation|\w+InterlockEXT": "-1",
    "ReadClockKHR|amd_TimeAMD": "i1", "IsHelperInvocationEXT": "b",
    # Groups
    "GroupAsyncCopy": "?1pp11?", "GroupWaitEvents": "-1?",
    rf"{GROUP}F(Add|Mul|Min|Max)\w*": "F11Fi", rf"{GROUP}Logical\w+": "B11Bi",
    rf"{GROUP}([ISU](Add|Mul|Min|Max)|Bitwise)\w*": "I11Ii",
    f"{GROUP}(All|Any|Elect)": "b1b", "GroupNonUniformAllEqual": "b1n",
    "GroupNonUniformBallot": "31b", "GroupNonUniformPartitionEXT": "3n",
    "GroupNonUniform(InverseBallot|BallotBitExtract)": "b1i1",
    "GroupNonUniformBallotBitCount": "111i", r"GroupNonUniformBallotFind\w+": "11i",
    r"GroupNonUniformQuad\w+KHR|Subgroup(All|Any)KHR": "bb", "GroupBroadcast": "P1Pi",
    r"GroupNonUniform\w+": "N1N1", "SubgroupBallotKHR": "3b", "SubgroupAllEqualKHR": "bn",
    "SubgroupShuffle(Up|Down)INTEL": "NNNw", "amd_WriteInvocationAMD": "NNNw",
    "SubgroupBlockReadINTEL": "np", "SubgroupBlockWriteINTEL": "-pn", r"Subgroup\w+": "NN1",
    "amd_MbcntAMD": "11", r"amd_Swizzle\w+": "NN3",
    # Images
    "SampledImage|Image": "hh", "ConstantSampler": "h1", "ImageTexelPointer": "ppi1",
    "ImageSparseTexelsResident": "b1", "ImageQueryLod": "fmf", r"ImageQuery\w+": "im1",
    "ImageWrite": "-min1.", "FragmentFetchAMD": "nmi1", "FragmentMaskFetchAMD": "1mi",
    r"Image\w*Dref\w+": "tmff1.", r"Image\w*Gather": "tmf11.", r"Image\w*Sample\w+": "tmn1.",
    r"Image\w+": "tmi1.", "glsl_InterpolateAtOffset": "fpf", r"glsl_Interpolate\w+": "fp1",
    # These run only on cooperative matrices, whose own code checks them.
    r"Co(operativeMatrix|mposite)\w+|VectorExtractDynamic|MatrixTimesScalar|Bitcast": "?",
    # Conversions
    "ConvertFTo[SU]": "if", "Convert[SU]ToF": "fi", "FConvert": "ff", "ocl_ilogb": "if",
    r"[SU]Convert|SatConvert\w+|glsl_Find\w+": "ii", "glsl_PackDouble2x32": "Sw", "ocl_nan": "fn",
    r"glsl_Pack\w+": "1V", r"glsl_Unpack\w+": "vS",
    # Integers
    "ocl_[su]_upsample": "iII", "I(Not)?Equal": "BII", "Any|All": "bB", "ExpectKHR": "NNN",
    "SNegate|I(Add|Sub|Mul)|[SU]Div": "II",
    "ocl_select": "NNNi", "ocl_bitselect": "NN", "ocl_shuffle": "NNi", "ocl_shuffle2": "NNNi",
    "BitFieldInsert": "III1", r"BitField\w+": "II1", r"[SU]+Dot\w*": "1ii1",
    r"ocl_([su]_\w+|clz|ctz|rotate|popcount)|\w+INTEL": "II",
    r"glsl_[SU](Abs|Sign|Min|Max|Clamp)|amd_[SU]M\w+": "II",
    # Floats
    r"Is\w+|SignBitSet": "BF", "ocl_(fract|modf|sincos|frexp|lgamma_r)": "FFp",
    "ocl_remquo": "FFFp", r"glsl_\w+Struct": "2f", "ocl_(ldexp|pown|rootn)|glsl_Ldexp": "FFi",
    r"FDot\w+VALVE": "FVVF", r"F(Ord|Unord)\w+": "BFF",
    "glsl_Cross|ocl_cross": "CC", "glsl_Refract": "FFFf", r"\w+": "FF",
}.items():  # fmt: skip
    SIGNATURES.add(_names)(_letters)


def _has_scalars(type: Type) -> bool:
    return not type.is_aggregate or (type.size > 0 and any(map(_has_scalars, type.member_types)))


def _counts(entry: Entry) -> range:
    """Of the operands that an instruction may have. A mask brings operands of its own."""
    kinds = entry.arguments
    least = sum(not kind.endswith(("?", "*")) for kind in kinds)
    is_open = any(kind.endswith("*") or kind.startswith(MASKS) for kind in kinds)
    return range(least, (MOST_OPERANDS if is_open else len(kinds)) + 1)


def check_count(name: str, entry: Entry, call: instructions.Call) -> None:
    if len(call.operands) not in _counts(entry) and name != "AbortKHR":  # whose type may be implied
        raise InvalidModuleError(f"{name} cannot have {len(call.operands)} operands")


def check(builtin: Builtin, entry: Entry, call: instructions.Call) -> None:
    name = builtin.name
    check_count(name, entry, call)
    found = [call.type, *(each.type for each in call.operands)]
    row, shared = SIGNATURES.find(name), dict[str, Type]()
    assert row
    small = [0] * len(builtin.encodings("to")) + [*range(1, len(builtin.encodings("from")) + 1)]
    for at in small:  # such a float is an `i8` to LLVM
        if at >= len(found) or found[at].scalar is not I8:
            raise InvalidModuleError(f"{name} names the encoding of something that is no i8")
        found[at] = found[at].like(FLOAT)
    for at, type in enumerate(found):
        letter = row[0][min(at, len(row[0]) - 1)]
        wanted, fits = CLASSES[letter]
        first = shared.setdefault(letter, type) if letter.isupper() else type
        if not fits(type) and type.kind == "target" and name in facts.COMPUTES:
            raise UnsupportedError(f"Op{name} cannot be run on {type}")
        if not fits(type) or first.scalar is not type.scalar:
            what = f"operand {at - 1}" if at else "the result"
            wanted = f"of {first.scalar}" if fits(type) else wanted
            raise InvalidModuleError(f"{what} of {name} must be {wanted}, not {type}")
