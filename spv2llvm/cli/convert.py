"""Turns one input into the bytes of one output."""

from __future__ import annotations

from typing import Any, NamedTuple

from spv2llvm import sources, translate
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.native import process, verifier
from spv2llvm.spirv import module as spirv
from spv2llvm.writer.target import Target

FORMS = ("spv", "spvasm", "spt", "ll", "bc")
BINARY = ("spv", "bc")


class Request(NamedTuple):
    """What the command line asks to be done with each input."""

    form: str | None  # of the output; None stands for the other language
    spirv_form: str  # what LLVM IR becomes by default
    needs_spirv: bool  # whether LLVM IR is refused as input
    target: Target
    target_env: str
    spec_constants: dict[int | str, Any]
    jobs: int  # how many processes may be used

    def form_for(self, is_spirv: bool) -> str:
        return self.form or ("ll" if is_spirv else self.spirv_form)


def convert(given: sources.Input, request: Request) -> bytes:
    form = request.form_for(given.is_spirv)
    if request.needs_spirv and not given.is_spirv:
        raise InvalidModuleError("-r, -to-binary and -to-text take SPIR-V, and this is LLVM IR")
    if not (given.is_spirv and form.startswith("sp")):
        process.start(is_early=True)
    with sources.translating():
        if form.startswith("sp"):
            if request.spec_constants:
                raise UnsupportedError("--spec-const applies when the output is LLVM IR")
            return _spirv_as(form, given, request)
        if given.is_spirv or request.spec_constants or request.target_env != "SPV-IR":
            text = translate.read_verified(
                given, request.spec_constants, request.target_env, False
            )[1]
        else:
            text = verifier.canonical(given.content)
        return verifier.bitcode(text) if form == "bc" else text.encode()


def _spirv_as(form: str, given: sources.Input, request: Request) -> bytes:
    binary = translate.write(given, request.target, request.jobs)
    if form == "spv":
        return binary
    from spv2llvm.spirv import assembly, spt

    show = spt.format if form == "spt" else assembly.disassemble
    return show(spirv.decode(binary)).encode(errors="surrogateescape")
