"""The two translations, as the API, the command and the JIT all use them.

Each imports only what it needs, to keep starting quick.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from spv2llvm import sources
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.native import process, verifier, versions
from spv2llvm.reader.options import Options
from spv2llvm.spirv import module as spirv
from spv2llvm.workers import Task
from spv2llvm.writer.target import Target

if TYPE_CHECKING:
    from spv2llvm.ir.values import Module

SpecConstants = Mapping[Any, Any]
TARGET_ENVS = ("SPV-IR", "CL1.2", "CL2.0")


def read(given: sources.Input, options: Options) -> Module:
    """SPIR-V as LLVM IR that has not been verified."""
    from spv2llvm.reader import module as reader

    return reader.read(given.spirv(), options)


def printout(given: sources.Input) -> str:
    """LLVM IR as LLVM prints it, in the form that the writer and the JIT take."""
    return _without_hlsl(verifier.canonical(given.content))


def _without_hlsl(text: str) -> str:
    if '"hlsl.shader"=' not in text[text.rfind("\n}\n") + 1 :]:  # attributes follow the functions
        return text
    from spv2llvm.vulkan import hlsl

    return verifier.canonical(hlsl.lowered(text))


def parse(given: sources.Input) -> Module:
    """LLVM IR, once LLVM has verified it."""
    from spv2llvm.ir.text import parser

    return parser.parse(printout(given), keeps_records=True)


def read_verified(given: sources.Input, options: Options, keeps_bodies: bool) -> tuple[Module, str]:
    """The module and its text. LLVM IR goes through SPIR-V, which is where the options apply."""
    process.start()
    from spv2llvm.reader import text
    from spv2llvm.reader.module import Reader

    source = given if given.is_spirv else as_spirv(given)
    module = source.spirv()
    reader = Reader(module, options)
    try:
        return reader.module, text.verified(reader, keeps_bodies)
    except (InvalidModuleError, RecursionError) as error:
        if not reader.has_debug_info:
            raise
        problem = str(error) if isinstance(error, InvalidModuleError) else "a type contains itself"
    # Debug information has no part in what a module means, so a fault in it is no reason to refuse.
    reader = Reader(module, options._replace(has_debug_info=False))
    found = reader.module, text.verified(reader, keeps_bodies)
    warnings.warn(f"only the lines of the debug information are kept: {problem}", stacklevel=3)
    return found


def for_version(text: str, llvm_version: int) -> str:
    """Verified IR, as that version of LLVM reads it."""
    if llvm_version >= versions.CURRENT:
        return text
    from spv2llvm.ir.text import older

    return older.rewritten(verifier.canonical(text), llvm_version)


def write(given: sources.Input, target: Target, jobs: int = 1) -> bytes:
    """With several `jobs`, this process may be forked."""
    if given.is_spirv:
        return spirv.encode(given.spirv(target.max_version))
    process.start()
    ask = partial(verifier.canonical, given.content)
    wait = Task(ask).result if jobs > 1 else ask  # LLVM works during the import
    from spv2llvm.writer import pipeline as writer

    return writer.write(_without_hlsl(wait()), target, jobs)


def as_spirv(given: sources.Input) -> sources.Input:
    """LLVM IR, written with the default options."""
    return sources.load(write(given, Target.of(None, None)))
