"""The command as it behaves through a link named `llvm-spirv`: with that program's defaults."""

from __future__ import annotations

import argparse
import os
import sys

from spv2llvm.cli import files, flags, options
from spv2llvm.cli.convert import BINARY, Request, convert
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.native import versions
from spv2llvm.version import __version__
from spv2llvm.workers import cores

USAGE = "llvm-spirv [options] [INPUT]"
DESCRIPTION = """spv2llvm in the place of llvm-spirv: LLVM IR to SPIR-V, or with -r to bitcode.
No extension is used unless --spirv-ext allows it."""
EXAMPLES = """examples:
  llvm-spirv in.bc                  writes in.spv
  llvm-spirv -r in.spv              writes in.bc
  llvm-spirv -to-text in.spv        writes in.spt"""


def _form(given: argparse.Namespace) -> str:
    """The flags alone decide it, whatever the output is called."""
    if given.r or given.to_binary:
        return "bc" if given.r else "spv"
    if given.spirv_tools_dis:
        return "spvasm"
    return "spt" if given.to_text or given.spirv_text else "spv"


def _default_output(path: str, form: str) -> str:
    extension = "spv" if form == "spvasm" else form
    return path if path == files.STANDARD else f"{os.path.splitext(path)[0]}.{extension}"


def main(words: list[str]) -> int:
    parser = options.Parser("llvm-spirv", USAGE, DESCRIPTION, EXAMPLES)
    parser.add_argument("input", nargs="?", default=files.STANDARD, metavar="INPUT")
    parser.add_argument("-o", "--o", dest="output", help="a file, or - for standard output")
    parser.flag("version", "show the version", action="store_true")
    flags.add(parser)
    parser.set_defaults(spirv_target_env="CL1.2", spirv_builtin_format="function")
    given = flags.parse(parser, words)
    llvm_version = versions.checked(given.llvm_version)
    if given.version:  # build scripts look for the second line
        print(f"spv2llvm {__version__}\n  LLVM version {llvm_version}.0.0")
        return 0
    if given.spec_const_info:
        flags.list_spec_constants([given.input])
        return 0
    form, takes_spirv = _form(given), given.r or given.to_binary or given.to_text
    output = given.output or _default_output(given.input, form)
    if form in BINARY and output == files.STANDARD and sys.stdout.isatty():
        parser.error("binary output is not written to a terminal; use -o FILE")
    target = flags.target(parser, given, "-all")._replace(writes_as_llvm_spirv=True)
    reading = flags.reading(given)._replace(specialise_all=True)
    request = Request(form, form, takes_spirv, target, reading, llvm_version, cores())
    with files.opened(given.input) as source:
        if source.is_spirv and not takes_spirv:
            raise InvalidModuleError("this is SPIR-V, which needs -r, -to-text or -to-binary")
        data = convert(source, request)
    files.write(output, data)
    return 0
