"""Where in the source an instruction came from.

A location is text, with a `file:line` on a line for each call that led there, and last its own.
In the scalar form, the calls are kept in front of the file's name, where LLVM leaves them alone.
"""

from __future__ import annotations

import re

from spv2llvm.ir.debug import Location, location_at, location_of
from spv2llvm.ir.values import Block, Inst, Node

INLINED_AT = re.compile(r"inlinedAt: !(\d+)")
MOST_CALLS = 8


def with_calls(node: Node, depth: int = MOST_CALLS) -> Location | None:
    """Of a `!dbg` node in the source form."""
    own, outer = location_at(node), INLINED_AT.search(node.text)
    if not own:
        return None
    call = with_calls(node.parent.metadata[int(outer[1])], depth - 1) if outer and depth else None
    file = own.file.replace("\n", " ")
    return own._replace(file=f"{as_text(call)}\n{file}" if call else file)


def as_text(where: Location | None) -> str:
    return f"{where.file}:{where.line}" if where else ""


def of(inst: Inst) -> str:
    """In the scalar form, or a later one."""
    return as_text(location_of(inst))


def near_end(block: Block) -> str:
    return next(filter(None, map(of, reversed(block.instructions))), "")


def frames(location: str) -> list[tuple[str, int]]:
    """Each file with its line, the innermost first."""
    parts = [each.rpartition(":") for each in reversed(location.split("\n")) if each]
    return [(file, int(line)) for file, _, line in parts]
