"""The reader's output as text that LLVM has verified.

The reader leaves most checks of types to LLVM. That takes half as long as the reading, so LLVM is
given the finished functions of a large module in pieces, while the rest is still being read.
"""

from __future__ import annotations

from functools import partial

from spv2llvm.errors import InvalidModuleError
from spv2llvm.lazy import Lazy
from spv2llvm.llvm import native
from spv2llvm.llvm.printer import module_text
from spv2llvm.llvm.values import Function, Value
from spv2llvm.reader.module import Reader
from spv2llvm.workers import Task

LEAST_PIECE = 300_000  # characters


def _passes(text: str) -> bool:
    try:
        native.verify(text)
    except InvalidModuleError:
        return False
    return True


def _stand_in(function: Function) -> str:
    """A call states its own type, so this is all that the verifier asks of a callee."""
    convergent = "convergent" if "convergent" in function.attributes else ""
    return f"declare void {function.ref}() addrspace({function.addrspace}) {convergent}"


def verified(reader: Reader, keeps_bodies: bool) -> str:
    module, texts, stand_ins = reader.module, Lazy[Value, str](str), Lazy(_stand_in)
    checks: list[Task[bool]] = []
    piece: set[Value] = set()
    size = 0

    def in_piece(value: Value) -> str:
        if isinstance(value, Function) and value in reader.sources and value not in piece:
            return stand_ins[value]
        return texts[value]

    for function in reader.functions():
        piece.add(function)
        size += len(texts[function])
        if not keeps_bodies:
            function.free_body()
        if size > LEAST_PIECE and not (checks and checks[-1].is_alive()):
            checks.append(Task(partial(_passes, module_text(module, in_piece))))
            piece, size = set(), 0
    if checks:
        checks.append(Task(partial(_passes, module_text(module, in_piece))))
    text = module_text(module, texts.__getitem__)
    if not (checks and all(check.result() for check in checks)):
        native.verify_translation(text)
    return text
