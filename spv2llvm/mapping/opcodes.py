"""The instructions that SPIR-V and LLVM both have."""

from __future__ import annotations

from spv2llvm.spirv.grammar import table

BINARY = {
    "IAdd": "add", "ISub": "sub", "IMul": "mul", "UDiv": "udiv", "SDiv": "sdiv", "UMod": "urem",
    "SRem": "srem", "BitwiseAnd": "and", "BitwiseOr": "or", "BitwiseXor": "xor",
}  # fmt: skip
FLOAT_BINARY = {"FAdd": "fadd", "FSub": "fsub", "FMul": "fmul", "FDiv": "fdiv", "FRem": "frem"}
LOGICAL = {"LogicalAnd": "and", "LogicalOr": "or", "LogicalNotEqual": "xor"}
SHIFTS = {"ShiftLeftLogical": "shl", "ShiftRightLogical": "lshr", "ShiftRightArithmetic": "ashr"}

_ORDERS = {"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge"}
_EQUALITIES = {"Equal": "eq", "NotEqual": "ne"}
INTEGER_COMPARES = {f"I{name}": test for name, test in _EQUALITIES.items()} | {
    sign + name: sign.lower() + test for sign in "SU" for name, test in _ORDERS.items()
}
FLOAT_COMPARES = {"Ordered": "ord", "Unordered": "uno"} | {
    f"F{order}{name}": order[0].lower() + test
    for order in ("Ord", "Unord")
    for name, test in (_ORDERS | _EQUALITIES).items()
}

CASTS = {
    "ConvertFToU": "fptoui", "ConvertFToS": "fptosi", "ConvertUToF": "uitofp",
    "ConvertSToF": "sitofp", "ConvertPtrToU": "ptrtoint", "ConvertUToPtr": "inttoptr",
}  # fmt: skip
RESIZES = {"UConvert": ("zext", "trunc"), "SConvert": ("sext",), "FConvert": ("fpext", "fptrunc")}
INTRINSICS = {
    "BitCount": "ctpop", "BitReverse": "bitreverse", "FmaKHR": "fma",
    "ArithmeticFenceEXT": "arithmetic.fence",
}  # fmt: skip
WITH_OVERFLOW = {"IAddCarry": "uadd.with.overflow", "ISubBorrow": "usub.with.overflow"}

ATOMICS = {
    "AtomicExchange": "xchg", "AtomicIAdd": "add", "AtomicISub": "sub", "AtomicSMin": "min",
    "AtomicUMin": "umin", "AtomicSMax": "max", "AtomicUMax": "umax", "AtomicAnd": "and",
    "AtomicOr": "or", "AtomicXor": "xor", "AtomicFAddEXT": "fadd", "AtomicFMinEXT": "fmin",
    "AtomicFMaxEXT": "fmax",
}  # fmt: skip
SCOPE, SEMANTICS = table("Scope"), table("MemorySemantics")
SYNC_SCOPES = {
    SCOPE["CrossDevice"]: "", SCOPE["Device"]: "device", SCOPE["Workgroup"]: "workgroup",
    SCOPE["Subgroup"]: "subgroup", SCOPE["Invocation"]: "singlethread",
    SCOPE["QueueFamily"]: "queuefamily",
}  # fmt: skip
ORDERINGS = {
    "unordered": 0, "monotonic": 0, "acquire": SEMANTICS["Acquire"],
    "release": SEMANTICS["Release"], "acq_rel": SEMANTICS["AcquireRelease"],
    "seq_cst": SEMANTICS["SequentiallyConsistent"],
}  # fmt: skip

FAST_MATH = {
    flag: table("FPFastMathMode")[name]
    for flag, name in {
        "reassoc": "AllowReassoc", "nnan": "NotNaN", "ninf": "NotInf", "nsz": "NSZ",
        "arcp": "AllowRecip", "contract": "AllowContract", "fast": "Fast",
    }.items()
}  # fmt: skip
WRAPS = {"NoUnsignedWrap": "nuw", "NoSignedWrap": "nsw"}
ROUNDINGS = ("rte", "rtz", "rtp", "rtn")  # by FPRoundingMode
FUNCTION_CONTROLS = {"Inline": "alwaysinline", "DontInline": "noinline"}
PARAMETER_ATTRIBUTES = {
    "Zext": "zeroext", "Sext": "signext", "NoAlias": "noalias", "NoCapture": "captures(none)",
    "NoWrite": "readonly", "NoReadWrite": "readnone",
}  # fmt: skip

# Instructions that end a block, and become a call followed by `unreachable`.
FINAL = frozenset({
    "Kill", "TerminateInvocation", "IgnoreIntersectionKHR", "TerminateRayKHR", "EmitMeshTasksEXT",
    "AbortKHR",
})  # fmt: skip


def inverse(names: dict[str, str]) -> dict[str, str]:
    return {value: key for key, value in names.items()}
