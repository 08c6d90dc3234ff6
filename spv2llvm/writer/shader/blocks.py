"""Gives a buffer a block type of its own, if it is accessed otherwise than those that share it.

NVIDIA's driver takes a variable's NonWritable to hold for all variables of its type, and then reads
an old value from one that was just written. LLVM merges equal metadata, and so such types.
"""

from __future__ import annotations

from spv2llvm.compiled import fields
from spv2llvm.ir.values import Module, Variable
from spv2llvm.mapping.declarations import Decl, Decoder, Decoration, Encoder
from spv2llvm.spirv.grammar import DECORATION

PROMISES = [(DECORATION[name],) for name in ("NonWritable", "NonReadable", "Restrict")]


def _with_promises(decl: Decl, promises: list[Decoration]) -> Decl:
    """The same block, or array of blocks, with these on each member."""
    twin = Decl(decl.op, *decl.operands)
    for name, value in fields(decl).items():
        setattr(twin, name, value)
    if decl.is_array:
        twin.operands = [_with_promises(decl.element, promises), *decl.operands[1:]]
    else:
        twin.members = {
            at: list(dict.fromkeys([*decl.members.get(at, ()), *promises]))
            for at in range(len(decl.operands))
        }
    return twin


def separate(module: Module, decoder: Decoder) -> None:
    sharers: dict[Decl, list[tuple[Variable, Decl, list[Decoration]]]] = {}
    for variable in module.variables:
        if (decl := decoder.type_of(variable)) and decl.innermost.is_block:
            notes = decoder.decorations(variable)
            promises: list[Decoration] = [each for each in PROMISES if each in notes]
            sharers.setdefault(decl.innermost, []).append((variable, decl, promises))
    encoder = Encoder(module)
    encoder.nodes = {decl: node for node, decl in decoder.decls.items()}
    for rows in sharers.values():
        for variable, decl, promises in rows:
            if promises and any(others != promises for _, _, others in rows):
                variable.set_metadata("spirv.Type", encoder.node(_with_promises(decl, promises)))
