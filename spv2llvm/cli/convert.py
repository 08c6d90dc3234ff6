"""Turns one input into the bytes of one output."""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm import sources, translate
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.native import process, verifier, versions
from spv2llvm.languages import Build
from spv2llvm.reader.options import Options
from spv2llvm.requests import prepared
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
    reading: Options
    llvm_version: int
    jobs: int  # how many processes may be used
    optimises: bool = False
    entry: str | None = None
    environment: str | None = None  # of `--target`
    build: Build = sources.PLAIN

    def form_for(self, is_spirv: bool) -> str:
        return self.form or ("ll" if is_spirv and not self.environment else self.spirv_form)


def convert(given: sources.Input, request: Request) -> bytes:
    form = request.form_for(given.is_spirv and not given.is_compiled)
    if request.needs_spirv and not given.is_spirv:
        raise InvalidModuleError("-r, -to-binary and -to-text take SPIR-V, and this is LLVM IR")
    is_changed = request.optimises or request.entry is not None or request.environment
    if is_changed or not (given.is_spirv and form.startswith("sp")):
        process.start(is_early=True)
    with sources.translating():
        if form.startswith("sp") and request.reading.spec_constants:
            raise UnsupportedError("--spec-const applies when the output is LLVM IR")
        if request.entry is not None or request.environment:
            given = prepared(given, request.entry, request.environment, request.target)
            request = request._replace(needs_spirv=False)
        if request.optimises:
            from spv2llvm.optimiser import levels

            if form.startswith("sp"):
                given = levels.to_spirv(given, request.target)
            else:
                given = levels.to_llvm(given, request.reading)
            request = request._replace(reading=Options(), needs_spirv=False)
        return (_spirv_as if form.startswith("sp") else _llvm_as)(form, given, request)


def _llvm_as(form: str, given: sources.Input, request: Request) -> bytes:
    if request.needs_spirv and request.target.is_limited:
        request.target.check(given.spirv(request.target.max_version))
    if given.is_spirv or request.reading != Options():
        text = translate.read_verified(given, request.reading, keeps_bodies=False)[1]
    else:
        text = verifier.canonical(given.content)
    text = translate.for_version(text, request.llvm_version)
    if form == "ll":
        return text.encode()
    if request.llvm_version < versions.CURRENT:
        return versions.assembled(text, request.llvm_version)
    return verifier.bitcode(text)


def _spirv_as(form: str, given: sources.Input, request: Request) -> bytes:
    binary = translate.write(given, request.target, request.jobs)
    if form == "spv":
        return binary
    from spv2llvm.spirv import assembly, spt

    show = spt.format if form == "spt" else assembly.disassemble
    return show(spirv.decode(binary)).encode(errors="surrogateescape")
