"""Adds decorations to an id that may have some already, so that none is written twice."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir.layout import MOST_ALIGNMENT
from spv2llvm.mapping.declarations import Decoration
from spv2llvm.spirv.grammar import DECORATION
from spv2llvm.writer.emit.output import Output

ALIGNMENT = DECORATION["Alignment"]

REPEATABLE = {DECORATION["FuncParamAttr"], DECORATION["UserSemantic"]}


def prepare(out: Output, decorations: Sequence[Decoration]) -> None:
    """Declares the ids that they name, which must come before the id that they decorate."""
    for decoration in decorations:
        out.decorations[decoration]


def add(out: Output, id: int, decorations: Sequence[Decoration]) -> None:
    """They replace those of the same kinds that this id was just given.

    Of several alignments the strictest is kept. An address that is a multiple of 12 is one of 4, so
    one that is no power of two becomes the greatest power of two that divides it.
    """
    if not decorations:
        return
    section, kinds = out.sections["decorations"], {each[0] for each in decorations} - REPEATABLE
    start = len(section)
    while start and section[start - 1] and section[start - 1][1] == id:
        start -= 1
    replaced = [tuple(inst[2:]) for inst in section[start:] if inst[2] in kinds]
    section[start:] = [inst for inst in section[start:] if inst[2] not in kinds]
    alignments = [each[1] & -each[1] for each in (*replaced, *decorations) if each[0] == ALIGNMENT]
    out.decorate_all(id, [each for each in decorations if each[0] != ALIGNMENT])
    if any(alignments):
        out.mark(id, "Alignment", min(max(alignments), MOST_ALIGNMENT))
