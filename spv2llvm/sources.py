"""Tells what kind of module an input holds, from its content."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from spv2llvm import float_mode
from spv2llvm.errors import Error, InternalError, InvalidModuleError, UnsupportedError
from spv2llvm.ir.native.helper import BITCODE_MAGIC
from spv2llvm.languages import Build, is_source
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import LATEST

FIRST_WORDS = r"(?s)(?:\s++|;[^\n]*+)*+(.{0,200})"
ASSEMBLY = r"(%\S+\s+=\s+)?Op[A-Z]\w*(\s|$)|!(0x)?[\da-fA-F]+\s+[^=\s]"
LLVM = r"(target|source_filename|define|declare|attributes|module)\b|[%@!$^]"
LANGUAGES = (
    (r"#\s*version\b|\bgl_[A-Z]|\blayout\s*\(", "GLSL", "name it .comp, .frag or .vert"),
    (r"\bSV_[A-Z]|\[numthreads|\bcbuffer\b", "HLSL", "name it .hlsl"),
    (r"\b(__)?kernel\b|\bget_global_id\b", "OpenCL C", "name it .cl"),
    (r"@(compute|vertex|fragment)\b", "WGSL", "run `naga in.wgsl out.spv` first"),
)
PLAIN = Build()


class Input(NamedTuple):
    """A module as it was given, in one of the five forms."""

    form: str  # spv, spvasm, spt, ll or bc
    content: Any  # bytes for the binary forms, and else text
    is_compiled: bool = False  # whether it was made from source code just now

    @property
    def is_spirv(self) -> bool:
        return self.form.startswith("sp")

    def spirv(self, version: int = LATEST) -> spirv.Module:
        """`version` is for assembly that does not state its own."""
        if self.form == "spv":
            return spirv.decode(self.content)
        from spv2llvm.spirv import assembly, spt

        return (
            spt.parse(self.content)
            if self.form == "spt"
            else assembly.assemble(self.content, version)
        )


def load(source: Any, build: Build = PLAIN) -> Input:
    """`source` is a path, bytes, text or an llvmlite module. A file of source code is compiled."""
    if isinstance(source, Input):
        return source
    if isinstance(source, os.PathLike):
        return load_file(os.fspath(source), build)
    if build.options:
        raise UnsupportedError("options are for a file of OpenCL C, GLSL or HLSL, and this is none")
    if any(cls.__module__.startswith("llvmlite.") for cls in type(source).__mro__):
        return Input("ll", _llvmlite_text(source))
    if not isinstance(source, str):
        data = source if type(source) is bytes else bytes(memoryview(source))
        if data.startswith(spirv.MAGIC_BYTES + BITCODE_MAGIC):
            return Input("bc" if data.startswith(BITCODE_MAGIC) else "spv", data)
        source = data.decode("utf-8-sig", "surrogateescape")
    text = source.removeprefix("\ufeff").replace("\r\n", "\n")
    return Input(_text_form(text), text)


def load_file(path: str, build: Build = PLAIN) -> Input:
    with open(path, "rb", buffering=0) as file:
        data = file.read()
    if not is_source(path) or data.startswith(spirv.MAGIC_BYTES + BITCODE_MAGIC):
        return load(data, build)
    from spv2llvm.compilers import compiled

    return load(compiled(path, data, build))._replace(is_compiled=True)


def _llvmlite_text(module: Any) -> str:
    """Without the names that llvmlite makes up, which would pass for the author's."""
    from llvmlite import ir

    from spv2llvm.ir.text.renumbering import renumbered
    from spv2llvm.ir.to_llvmlite.module import Module

    is_untouched = isinstance(module, Module) and module.is_untouched
    is_printed_by_llvmlite = isinstance(module, ir.Module) and not is_untouched
    return renumbered(str(module)) if is_printed_by_llvmlite else str(module)


def _text_form(text: str) -> str:
    start = re.match(FIRST_WORDS, text)[1]  # type: ignore[index]
    if start.startswith(str(spirv.MAGIC)):
        return "spt"
    if re.match(ASSEMBLY, start):
        return "spvasm"
    if re.match(LLVM, start) and not re.match(LANGUAGES[-1][0], start):
        return "ll"
    for pattern, language, advice in LANGUAGES:
        if re.search(pattern, text):
            raise InvalidModuleError(
                f"this looks like {language} source; keep it in a file, and {advice}"
            )
    if re.fullmatch(r"[^\n]+\.(spv|spvasm|spt|ll|bc|cl|comp|frag|vert|[gh]lsl)", text):
        raise InvalidModuleError(
            f"a str is read as a module's text; for a file, pass pathlib.Path({text!r})"
        )
    if not start:
        raise InvalidModuleError("the input is empty")
    raise InvalidModuleError(
        f"the input is neither SPIR-V nor LLVM IR: it starts with {start[:16]!r}"
    )


@contextmanager
def translating() -> Iterator[None]:
    """What all translating and compiling runs in.

    It pauses the cyclic collector, which would more than double the time, and computes constants in
    the default floating-point mode. An exception that no check has raised on purpose is our bug,
    and is reported as that.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with float_mode.default():
            yield
    except RecursionError:
        raise UnsupportedError("types, constants or metadata are nested too deeply") from None
    except (Error, InternalError, OSError, MemoryError):
        raise
    except Exception as error:
        raise InternalError(error) from error
    finally:
        if was_enabled:
            gc.enable()
