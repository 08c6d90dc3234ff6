"""What the grammar does not tell about `__spirv_` calls: their capabilities, and their limits."""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import I8, VOID, Type
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import Builtin
from spv2llvm.writer.emit.atomics import note_atomic
from spv2llvm.writer.emit.code import Code

TAKES_PLAIN_IMAGE = ("ImageRead", "ImageSparseRead", "ImageWrite")
GROUP_CAPABILITIES = (
    ["GroupNonUniformArithmetic"] * 3
    + ["GroupNonUniformClustered"]
    + ["GroupNonUniformPartitionedEXT"] * 5
)


def _is_image(c: Code, type: Type, name: str) -> bool:
    wanted = ["TypeImage"] if name in TAKES_PLAIN_IMAGE else ["TypeImage", "TypeSampledImage"]
    return type.kind == "target" and c.out.decl(type).op in wanted


def check(c: Code, inst: Call, name: str) -> None:
    """Refuses a call that no capability makes valid."""
    if name == "TaskSequenceCreateALTERA":
        raise UnsupportedError(f"spirv-val accepts no module with Op{name}")
    if re.fullmatch(r"Untyped\w*AccessChainKHR", name) and inst.operands[0].type.kind == "pointer":
        raise UnsupportedError(f"Op{name} is not given the type that its indices count in")
    if name in facts.TAKES_IMAGE and not _is_image(c, inst.operands[0].type, name):
        raise UnsupportedError(f"Op{name} needs an image, not {inst.operands[0].type}")
    if name.startswith("FDot2MixAcc") and str(inst.type.width) not in name:
        raise UnsupportedError(f"Op{name} cannot give {inst.type}")
    if name in facts.GIVES_HANDLE and inst.type.kind != "target":
        raise UnsupportedError(f"Op{name} cannot give {inst.type}")


def note(c: Code, inst: Call, found: Builtin, kinds: list[str]) -> None:
    """The capabilities that depend on more than the opcode."""
    out, name, operands = c.out, found.name, inst.operands
    need = out.needs.capability
    if name in facts.ATOMIC and "Flag" not in name:
        note_atomic(c, name, operands[-1].type if inst.type is VOID else inst.type)
    elif name.startswith("GroupNonUniform") and "GroupOperation" in kinds and "Ballot" not in name:
        need(GROUP_CAPABILITIES[operands[1].known or 0])
    elif (
        name in ("GroupNonUniformBroadcast", "GroupNonUniformQuadBroadcast")
        and not operands[2].is_constant
    ):
        out.needs.version("1.5", f"Op{name} from a lane that is not constant")
    elif re.fullmatch("[SU]+Dot(AccSat)?", name):
        type = operands[0].type
        vectors = "4x8Bit" if type is types.vector(I8, 4) else "All"
        need("DotProductInput" + (vectors if type.lanes else "4x8BitPacked"))
    elif name == "Dot" and inst.type is types.BFLOAT:
        need("BFloat16DotProductKHR")
    elif name.startswith("FDot2MixAcc"):
        is_bfloat = operands[0].type.scalar is types.BFLOAT
        halves = f"DotProductFloat16AccFloat{inst.type.width}VALVE"
        need("DotProductBFloat16AccVALVE" if is_bfloat else halves)
    else:
        c.note_call(inst, name)
