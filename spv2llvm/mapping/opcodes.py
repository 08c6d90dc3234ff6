"""The instructions that SPIR-V and LLVM both have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from spv2llvm.ir import op
from spv2llvm.ir.instructions import AtomicOperation, Compare, Ordering, Predicate
from spv2llvm.ir.values import Flag, Inst
from spv2llvm.spirv.grammar import table

K = TypeVar("K")
V = TypeVar("V")

BINARY = {
    "IAdd": op.ADD, "ISub": op.SUB, "IMul": op.MUL, "UDiv": op.UDIV, "SDiv": op.SDIV,
    "UMod": op.UREM, "SRem": op.SREM, "BitwiseAnd": op.AND, "BitwiseOr": op.OR,
    "BitwiseXor": op.XOR,
}  # fmt: skip
FLOAT_BINARY = {"FAdd": op.FADD, "FSub": op.FSUB, "FMul": op.FMUL, "FDiv": op.FDIV, "FRem": op.FREM}
LOGICAL = {"LogicalAnd": op.AND, "LogicalOr": op.OR, "LogicalNotEqual": op.XOR}
SHIFTS = {
    "ShiftLeftLogical": op.SHL, "ShiftRightLogical": op.LSHR, "ShiftRightArithmetic": op.ASHR,
}  # fmt: skip

INTEGER_COMPARES: dict[str, Predicate] = {
    "IEqual": "eq", "INotEqual": "ne",
    "SLessThan": "slt", "SLessThanEqual": "sle", "SGreaterThan": "sgt", "SGreaterThanEqual": "sge",
    "ULessThan": "ult", "ULessThanEqual": "ule", "UGreaterThan": "ugt", "UGreaterThanEqual": "uge",
}  # fmt: skip
FLOAT_COMPARES: dict[str, Predicate] = {
    "Ordered": "ord", "Unordered": "uno",
    "FOrdLessThan": "olt", "FOrdLessThanEqual": "ole", "FOrdGreaterThan": "ogt",
    "FOrdGreaterThanEqual": "oge", "FOrdEqual": "oeq", "FOrdNotEqual": "one",
    "FUnordLessThan": "ult", "FUnordLessThanEqual": "ule", "FUnordGreaterThan": "ugt",
    "FUnordGreaterThanEqual": "uge", "FUnordEqual": "ueq", "FUnordNotEqual": "une",
}  # fmt: skip

CASTS = {
    "ConvertFToU": op.FPTOUI, "ConvertFToS": op.FPTOSI, "ConvertUToF": op.UITOFP,
    "ConvertSToF": op.SITOFP, "ConvertPtrToU": op.PTRTOINT, "ConvertUToPtr": op.INTTOPTR,
}  # fmt: skip
RESIZES = {
    "UConvert": (op.ZEXT, op.TRUNC), "SConvert": (op.SEXT,), "FConvert": (op.FPEXT, op.FPTRUNC),
}  # fmt: skip
INTRINSICS = {
    "BitCount": "ctpop", "BitReverse": "bitreverse", "FmaKHR": "fma",
    "ArithmeticFenceEXT": "arithmetic.fence",
}  # fmt: skip
WITH_OVERFLOW = {"IAddCarry": "uadd.with.overflow", "ISubBorrow": "usub.with.overflow"}

ATOMICS: dict[str, AtomicOperation] = {
    "AtomicExchange": "xchg", "AtomicIAdd": "add", "AtomicISub": "sub", "AtomicSMin": "min",
    "AtomicUMin": "umin", "AtomicSMax": "max", "AtomicUMax": "umax", "AtomicAnd": "and",
    "AtomicOr": "or", "AtomicXor": "xor", "AtomicFAddEXT": "fadd", "AtomicFMinEXT": "fmin",
    "AtomicFMaxEXT": "fmax",
}  # fmt: skip
# Those that have no operand, and stand for an operation with 1.
ATOMICS_WITH_ONE: dict[str, AtomicOperation] = {
    "AtomicIIncrement": "add", "AtomicIDecrement": "sub", "AtomicFlagTestAndSet": "xchg",
}  # fmt: skip
SCOPE, SEMANTICS = table("Scope"), table("MemorySemantics")
SYNC_SCOPES = {
    SCOPE["CrossDevice"]: "", SCOPE["Device"]: "device", SCOPE["Workgroup"]: "workgroup",
    SCOPE["Subgroup"]: "subgroup", SCOPE["Invocation"]: "singlethread",
    SCOPE["QueueFamily"]: "queuefamily",
}  # fmt: skip
ORDERINGS: dict[Ordering, int] = {
    "unordered": 0, "monotonic": 0, "acquire": SEMANTICS["Acquire"],
    "release": SEMANTICS["Release"], "acq_rel": SEMANTICS["AcquireRelease"],
    "seq_cst": SEMANTICS["SequentiallyConsistent"],
}  # fmt: skip

_MODE = table("FPFastMathMode")
FAST_MATH: dict[Flag, int] = {
    "reassoc": _MODE["AllowReassoc"], "nnan": _MODE["NotNaN"], "ninf": _MODE["NotInf"],
    "nsz": _MODE["NSZ"], "arcp": _MODE["AllowRecip"], "contract": _MODE["AllowContract"],
    "fast": _MODE["Fast"],
}  # fmt: skip
WRAPS: dict[str, Flag] = {"NoUnsignedWrap": "nuw", "NoSignedWrap": "nsw"}
ROUNDINGS = ("rte", "rtz", "rtp", "rtn")  # by FPRoundingMode
FUNCTION_CONTROLS = {"Inline": "alwaysinline", "DontInline": "noinline"}
PARAMETER_ATTRIBUTES = {
    "Zext": "zeroext", "Sext": "signext", "NoAlias": "noalias", "NoCapture": "captures(none)",
    "NoWrite": "readonly", "NoReadWrite": "readnone",
}  # fmt: skip


def inverse(names: Mapping[K, V]) -> dict[V, K]:
    return {value: key for key, value in names.items()}


FLOAT_OPERATIONS = inverse(FLOAT_BINARY) | {
    op.FNEG: "FNegate", op.FPTRUNC: "FConvert", op.FPEXT: "FConvert", op.SITOFP: "ConvertSToF",
    op.UITOFP: "ConvertUToF",
}  # fmt: skip
FLOAT_TESTS = {test: name for name, test in FLOAT_COMPARES.items() if name[0] == "F"}


def float_operation(inst: Inst) -> str:
    """SPIR-V's name for an instruction that rounds or sees subnormals. Empty for any other."""
    if isinstance(inst, Compare) and inst.opcode is op.FCMP:
        return FLOAT_TESTS.get(inst.predicate, "")
    return FLOAT_OPERATIONS.get(inst.opcode, "")
