"""`spv2llvm INPUT... [-o OUTPUT]`: reads the options, and translates one file or many."""

from __future__ import annotations

import argparse
import os
import sys

from spv2llvm.cli import files, flags, options
from spv2llvm.cli.convert import BINARY, FORMS, Request, convert
from spv2llvm.ir.native import versions
from spv2llvm.version import __version__
from spv2llvm.workers import cores

USAGE = """spv2llvm INPUT... [-o OUTPUT] [options]
       spv2llvm info INPUT [--json]
       spv2llvm run INPUT [ARGUMENT...] [options]
       spv2llvm opt --passes=A,B INPUT [options]"""
DESCRIPTION = """Translates between SPIR-V and LLVM IR.
An input's kind is read from its content, and an output's from its extension."""
EXAMPLES = """examples:
  spv2llvm in.spv -o out.ll         SPIR-V to LLVM IR (.ll or .bc)
  spv2llvm in.bc -o out.spv         LLVM IR to SPIR-V (.spv, .spvasm or .spt)
  spv2llvm in.spvasm -o out.spv     between the forms of SPIR-V
  spv2llvm k.cl -DN=4 -o k.spv      OpenCL C, GLSL or HLSL, through clang or glslang
  spv2llvm k.cl --target=vulkan     an OpenCL kernel as a compute shader
  spv2llvm in.spv                   the other language, as text on standard output
  spv2llvm a.spv shaders/ -o out/   many files, on all cores
  spv2llvm info in.spv              entry points, bindings and spec constants
  spv2llvm run --help               how to run a kernel or a shader

llvm-spirv's flags take one dash or two.
Exit status: 0 done, 1 an input was refused or the kernel failed, 2 wrong usage."""


def _parser() -> options.Parser:
    parser = options.Parser("spv2llvm", USAGE, DESCRIPTION, EXAMPLES)
    add, flag = parser.add_argument, parser.flag
    add("inputs", nargs="+", metavar="INPUT", help="a file, a folder, or - for standard input")
    add("-o", "--output", "--o", help="a file, a folder, or - for standard output")
    add("--to", choices=FORMS, help="the output's form, whatever its extension")
    add("-j", "--jobs", type=options.count, metavar="N", help="processes (default: one a core)")
    add("-O", dest="optimise", action="store_true", help="optimises with LLVM, safely for a GPU")
    options.add_choice_of_code(parser)
    options.add_compiler_options(parser)
    flags.add(parser)
    flag("version", "show the version", action="version", version=f"spv2llvm {__version__}")
    return parser


def _request(parser: options.Parser, given: argparse.Namespace, is_batch: bool) -> Request:
    text = "spvasm" if given.spirv_tools_dis else "spt" if given.spirv_text else None
    named = "" if is_batch else os.path.splitext(given.output or "")[1][1:].lower()
    form = given.to or (named if named in FORMS else None)
    if given.r and form not in (None, "ll", "bc"):
        parser.error(f"-r writes LLVM IR, not .{form}")
    if given.to_binary or given.to_text:
        form = "spv" if given.to_binary else "spvasm" if given.spirv_tools_dis else "spt"
    elif text and not given.r and form not in ("ll", "bc"):
        form = text
    is_file = not is_batch and files.would_be_file(given.output or files.STANDARD)
    if is_file and not form and (named or not given.r):
        parser.error(
            f"the name {given.output} does not say what to write: "
            f"end it in .{', .'.join(FORMS)}, or give --to"
        )
    return Request(
        form,
        "spv" if given.output else "spvasm",
        given.r or given.to_binary or given.to_text,
        flags.target(parser, given, "+all"),
        flags.reading(given),
        versions.checked(given.llvm_version),
        given.jobs or cores(),
        given.optimise,
        given.entry,
        given.target,
        options.build_of(given),
    )


def main(words: list[str]) -> int:
    parser = _parser()
    given = flags.parse(parser, words)
    (path, *others), output = given.inputs, given.output or files.STANDARD
    if given.spec_const_info:
        flags.list_spec_constants(given.inputs)
        return 0
    is_batch = bool(others) or os.path.isdir(path) or files.is_folder(output)
    request = _request(parser, given, is_batch)
    if is_batch:
        from spv2llvm.cli import batch

        return batch.main(parser, given.inputs, output, request)
    if files.identity(path) and files.identity(path) == files.identity(output):
        parser.error(f"the output would overwrite the input, {path}")
    with files.opened(path, request.build) as source:
        is_binary = request.form_for(source.is_spirv and not source.is_compiled) in BINARY
        if is_binary and output == files.STANDARD and sys.stdout.isatty():
            parser.error("binary output is not written to a terminal; use -o FILE")
        data = convert(source, request)
    files.write(output, data)
    return 0
