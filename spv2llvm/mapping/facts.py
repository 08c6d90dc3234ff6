"""What the grammar does not say about SPIR-V's instructions. Write `name in facts.PURE`.

A name is an opcode's without `Op`, or an extended instruction's with its prefix, as in `ocl_fmax`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from spv2llvm.lazy import Lazy
from spv2llvm.spirv.grammar import OP


class Fact:
    """The instructions whose whole name matches a pattern, or that are in a grammar's family."""

    def __init__(self, *patterns: str, families: Sequence[str] = ()) -> None:
        self._pattern, self._families = "|".join(patterns), families
        self._answers = Lazy(self._holds)

    def _holds(self, name: str) -> bool:
        if name in OP.by_name and OP.by_name[name].family in self._families:
            return True
        return bool(name and re.fullmatch(self._pattern, name))

    def __contains__(self, name: str) -> bool:
        return self._answers[name]


# Effects

# They neither read nor write memory, even if an operand is a pointer.
PURE = Fact(
    r"\w*(AccessChain|ArrayLength|TexelPointer)\w*", "SampledImage", "Image",
    r"ImageQuery(?!Lod)\w+", "ImageSparseTexelsResident", r"CooperativeMatrixLength\w+",
    "CooperativeMatrixGetCoordinateEXT", "BufferPointerEXT", "GenericCastToPtrExplicit", "Declared",
)  # fmt: skip
# They compute their result from their operands. On pointers or cooperative types they may do more.
COMPUTES = Fact(
    r"FDot\w+VALVE",
    families=(
        "Conversion", "Arithmetic", "Relational_and_Logical", "Bit", "Composite",
        "Constant-Creation",
    )
)  # fmt: skip
# The standard libraries' functions, which touch no memory but that behind their pointer operands.
STANDARD = Fact(r"ocl_(?!printf$)\w+", r"glsl_\w+")
# They read memory and write none.
READS = Fact(r"Image(?!Write)\w+", r"Fragment\w*FetchAMD", r"ocl_vload\w+")
ATOMIC = Fact(r"Atomic\w+")
# They end a block, and become a call followed by `unreachable`.
FINAL = Fact(
    "Kill", "TerminateInvocation", "IgnoreIntersectionKHR", "TerminateRayKHR", "EmitMeshTasksEXT",
    "AbortKHR",
)  # fmt: skip

# Other invocations

# Their result depends on which other invocations of the subgroup or the quad run them.
ACROSS_LANES = Fact(
    r"\w*ImplicitLod", "ImageQueryLod", r"DPd\w+", r"Fwidth\w*", r"GroupNonUniform\w+",
    r"Subgroup\w+KHR", r"amd_(Swizzle|Write|Mbcnt)\w+",
)  # fmt: skip
# Their first operand is the scope of the invocations that take part.
SCOPED = Fact(r"(Group|ControlBarrier)\w*")
# They may make another invocation's writes visible.
SYNCHRONISES = Fact(
    "FunctionPointerCallINTEL", families=("Barrier", "Atomic", "Group", "Non-Uniform", "Pipe")
)

# Operands and results


# They take their integer operands as unsigned, which shows in their mangled names.
UNSIGNED = Fact(
    r"(ocl_u_|(Atomic|Group|GroupNonUniform|glsl_|amd_)U[MC]|(Sat)?ConvertUTo|UConvert)\w*"
)
GIVES_UNSIGNED = Fact(r"\w*ToU\w*", "UConvert", r"UDot\w*")
# Their operands do not tell their result's type, so their symbols spell it.
RESULT_IN_NAME = Fact(
    r"(Sat|[USF])?Convert\w*", r"Image(Read|Sample|Fetch|Query|Gather|Dref|Sparse)\w*",
    r"ocl_(vload|nan)\w*", r"[SU]+Dot\w*", r"ReadClock\w*", r"Subgroup\w*BlockRead\w*",
)  # fmt: skip
# Their first operand is an image or a sampled image.
TAKES_IMAGE = Fact("SampledImage", r"Image(?!TexelPointer|SparseTexelsResident)\w*")
# Their operand is a type and not a value.
TAKES_TYPE = Fact(r"CooperativeMatrixLength\w+")
# Their result is an opaque object: an image, a sampler or an event.
GIVES_HANDLE = Fact("ConstantSampler", "SampledImage", "Image", "GroupAsyncCopy")
GIVES_TEXEL = Fact(
    r"Image(Sparse)?(Sample(?!Footprint)\w+|Fetch|Read|(Dref)?Gather)", "FragmentFetchAMD"
)
GIVES_BOOL = Fact("Is(Nan|Inf|Finite|Normal)", "SignBitSet", "Any", "All")
# They use a sampler.
SAMPLES = Fact(r"Image(Sparse)?(Sample\w*Lod|(Dref)?Gather)", "ImageQueryLod")
# A driver may fuse their multiplications and additions unless they are decorated NoContraction.
MAY_FUSE = Fact(
    "F(Add|Sub|Mul|Div|Rem)", "Dot", "glsl_(Fma|FMix|SmoothStep|Length|Distance|Cross|Normalize)",
    "glsl_(FaceForward|Reflect|Refract|Radians|Degrees)",
)  # fmt: skip
