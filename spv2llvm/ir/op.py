"""The opcodes, and the sets of them that passes ask about. Write `inst.opcode is op.ADD`."""

from __future__ import annotations


class Opcode:
    """What an instruction does. Each exists once. A pass may define more for its own form."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


BY_NAME: dict[str, Opcode] = {}  # those that LLVM has


def _llvm(name: str) -> Opcode:
    BY_NAME[name] = Opcode(name)
    return BY_NAME[name]


NONE = Opcode("none")  # of a value that is no instruction
INDIRECT_CALL = Opcode("indirect call")  # which LLVM also spells `call`
DEBUG_RECORD = Opcode("debug record")  # which to LLVM is no instruction

# Integer arithmetic
ADD = _llvm("add")
SUB = _llvm("sub")
MUL = _llvm("mul")
UDIV = _llvm("udiv")
SDIV = _llvm("sdiv")
UREM = _llvm("urem")
SREM = _llvm("srem")
SHL = _llvm("shl")
LSHR = _llvm("lshr")
ASHR = _llvm("ashr")
AND = _llvm("and")
OR = _llvm("or")
XOR = _llvm("xor")

# Float arithmetic
FADD = _llvm("fadd")
FSUB = _llvm("fsub")
FMUL = _llvm("fmul")
FDIV = _llvm("fdiv")
FREM = _llvm("frem")
FNEG = _llvm("fneg")

# Casts
TRUNC = _llvm("trunc")
ZEXT = _llvm("zext")
SEXT = _llvm("sext")
FPTRUNC = _llvm("fptrunc")
FPEXT = _llvm("fpext")
FPTOUI = _llvm("fptoui")
FPTOSI = _llvm("fptosi")
UITOFP = _llvm("uitofp")
SITOFP = _llvm("sitofp")
PTRTOINT = _llvm("ptrtoint")
PTRTOADDR = _llvm("ptrtoaddr")
INTTOPTR = _llvm("inttoptr")
BITCAST = _llvm("bitcast")
ADDRSPACECAST = _llvm("addrspacecast")

# Other values
ICMP = _llvm("icmp")
FCMP = _llvm("fcmp")
SELECT = _llvm("select")
FREEZE = _llvm("freeze")
EXTRACTELEMENT = _llvm("extractelement")
INSERTELEMENT = _llvm("insertelement")
SHUFFLEVECTOR = _llvm("shufflevector")
EXTRACTVALUE = _llvm("extractvalue")
INSERTVALUE = _llvm("insertvalue")
GEP = _llvm("getelementptr")
PHI = _llvm("phi")

# Memory and calls
ALLOCA = _llvm("alloca")
LOAD = _llvm("load")
STORE = _llvm("store")
ATOMICRMW = _llvm("atomicrmw")
CMPXCHG = _llvm("cmpxchg")
FENCE = _llvm("fence")
CALL = _llvm("call")

# Terminators
BR = _llvm("br")
SWITCH = _llvm("switch")
RET = _llvm("ret")
UNREACHABLE = _llvm("unreachable")

DIVISIONS = frozenset({UDIV, SDIV, UREM, SREM})
REMAINDERS = frozenset({UREM, SREM})
SHIFTS = frozenset({SHL, LSHR, ASHR})
BITWISE = frozenset({AND, OR, XOR})
FLOAT_BINARY = frozenset({FADD, FSUB, FMUL, FDIV, FREM})
BINARY = DIVISIONS | SHIFTS | BITWISE | FLOAT_BINARY | {ADD, SUB, MUL}
COMMUTATIVE = BITWISE | {ADD, MUL}  # of those on integers
SIGNED = frozenset({SDIV, SREM, ASHR, SEXT, SITOFP, FPTOSI})  # they take an integer as signed
CASTS = frozenset({
    TRUNC, ZEXT, SEXT, FPTRUNC, FPEXT, FPTOUI, FPTOSI, UITOFP, SITOFP, PTRTOINT, PTRTOADDR,
    INTTOPTR, BITCAST, ADDRSPACECAST,
})  # fmt: skip
# Each lane of the result depends only on the same lane of the operands.
LANEWISE = BINARY | CASTS | {ICMP, FCMP, FNEG, SELECT}
# They compute a value from their operands, and do nothing else.
PURE = LANEWISE | {
    FREEZE, EXTRACTELEMENT, INSERTELEMENT, SHUFFLEVECTOR, EXTRACTVALUE, INSERTVALUE, GEP,
}  # fmt: skip
TERMINATORS = frozenset({BR, SWITCH, RET, UNREACHABLE})
