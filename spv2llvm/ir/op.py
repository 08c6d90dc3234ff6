"""The opcodes, and the sets of them that passes ask about. Write `inst.opcode is op.ADD`."""

from __future__ import annotations

from typing import Final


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


NONE: Final = Opcode("none")  # of a value that is no instruction
INDIRECT_CALL: Final = Opcode("indirect call")  # which LLVM also spells `call`
DEBUG_RECORD: Final = Opcode("debug record")  # which to LLVM is no instruction

# Integer arithmetic
ADD: Final = _llvm("add")
SUB: Final = _llvm("sub")
MUL: Final = _llvm("mul")
UDIV: Final = _llvm("udiv")
SDIV: Final = _llvm("sdiv")
UREM: Final = _llvm("urem")
SREM: Final = _llvm("srem")
SHL: Final = _llvm("shl")
LSHR: Final = _llvm("lshr")
ASHR: Final = _llvm("ashr")
AND: Final = _llvm("and")
OR: Final = _llvm("or")
XOR: Final = _llvm("xor")

# Float arithmetic
FADD: Final = _llvm("fadd")
FSUB: Final = _llvm("fsub")
FMUL: Final = _llvm("fmul")
FDIV: Final = _llvm("fdiv")
FREM: Final = _llvm("frem")
FNEG: Final = _llvm("fneg")

# Casts
TRUNC: Final = _llvm("trunc")
ZEXT: Final = _llvm("zext")
SEXT: Final = _llvm("sext")
FPTRUNC: Final = _llvm("fptrunc")
FPEXT: Final = _llvm("fpext")
FPTOUI: Final = _llvm("fptoui")
FPTOSI: Final = _llvm("fptosi")
UITOFP: Final = _llvm("uitofp")
SITOFP: Final = _llvm("sitofp")
PTRTOINT: Final = _llvm("ptrtoint")
PTRTOADDR: Final = _llvm("ptrtoaddr")
INTTOPTR: Final = _llvm("inttoptr")
BITCAST: Final = _llvm("bitcast")
ADDRSPACECAST: Final = _llvm("addrspacecast")

# Other values
ICMP: Final = _llvm("icmp")
FCMP: Final = _llvm("fcmp")
SELECT: Final = _llvm("select")
FREEZE: Final = _llvm("freeze")
EXTRACTELEMENT: Final = _llvm("extractelement")
INSERTELEMENT: Final = _llvm("insertelement")
SHUFFLEVECTOR: Final = _llvm("shufflevector")
EXTRACTVALUE: Final = _llvm("extractvalue")
INSERTVALUE: Final = _llvm("insertvalue")
GEP: Final = _llvm("getelementptr")
PHI: Final = _llvm("phi")

# Memory and calls
ALLOCA: Final = _llvm("alloca")
LOAD: Final = _llvm("load")
STORE: Final = _llvm("store")
ATOMICRMW: Final = _llvm("atomicrmw")
CMPXCHG: Final = _llvm("cmpxchg")
FENCE: Final = _llvm("fence")
CALL: Final = _llvm("call")

# Terminators
BR: Final = _llvm("br")
SWITCH: Final = _llvm("switch")
RET: Final = _llvm("ret")
UNREACHABLE: Final = _llvm("unreachable")

DIVISIONS: Final = frozenset({UDIV, SDIV, UREM, SREM})
REMAINDERS: Final = frozenset({UREM, SREM})
SHIFTS: Final = frozenset({SHL, LSHR, ASHR})
BITWISE: Final = frozenset({AND, OR, XOR})
FLOAT_BINARY: Final = frozenset({FADD, FSUB, FMUL, FDIV, FREM})
BINARY: Final = DIVISIONS | SHIFTS | BITWISE | FLOAT_BINARY | {ADD, SUB, MUL}
COMMUTATIVE: Final = BITWISE | {ADD, MUL}  # of those on integers
SIGNED: Final = frozenset(
    {SDIV, SREM, ASHR, SEXT, SITOFP, FPTOSI}
)  # they take an integer as signed
CASTS: Final = frozenset({
    TRUNC, ZEXT, SEXT, FPTRUNC, FPEXT, FPTOUI, FPTOSI, UITOFP, SITOFP, PTRTOINT, PTRTOADDR,
    INTTOPTR, BITCAST, ADDRSPACECAST,
})  # fmt: skip
# Each lane of the result depends only on the same lane of the operands.
LANEWISE: Final = BINARY | CASTS | {ICMP, FCMP, FNEG, SELECT}
# They compute a value from their operands, and do nothing else.
PURE: Final = LANEWISE | {
    FREEZE, EXTRACTELEMENT, INSERTELEMENT, SHUFFLEVECTOR, EXTRACTVALUE, INSERTVALUE, GEP,
}  # fmt: skip
TERMINATORS: Final = frozenset({BR, SWITCH, RET, UNREACHABLE})
