"""llvm-spirv's flags, which the command takes under either of its names."""

from __future__ import annotations

import argparse
import re

from spv2llvm import api
from spv2llvm.cli import files, options
from spv2llvm.errors import Error
from spv2llvm.ir.native import versions
from spv2llvm.reader.options import Options
from spv2llvm.translate import TARGET_ENVS
from spv2llvm.writer.target import DEBUG_INFO, Target

SWITCHES = {
    "to-binary": "SPIR-V text to binary",
    "to-text": "SPIR-V to llvm-spirv's text",
    "spirv-text": "write SPIR-V as llvm-spirv's text",
    "spirv-tools-dis": "write SPIR-V as assembly",
    "spec-const-info": "list the spec constants",
    "spirv-preserve-auxdata": "carry attributes and metadata in NonSemantic.AuxData",
    "spirv-allow-extra-diexpressions": "use the debug operations of the 200 set in any set",
}
# Switches that change nothing here, each with the reason.
WITHOUT_EFFECT = {
    "spirv-lower-const-expr": "constant expressions always become instructions",
    "spirv-gen-kernel-arg-name-md": "argument names are always kept",
    "spirv-emit-function-ptr-addr-space": "a function's address is always in CodeSectionINTEL",
    "spirv-verify-regularize-passes": "it checks passes that only llvm-spirv has",
}
MAD, UNKNOWN_INTRINSICS = "spirv-replace-fmuladd-with-ocl-mad", "spirv-allow-unknown-intrinsics"
TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _truth(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return TRUTHS[text.lower()]


def add(parser: options.Parser) -> None:
    flag = parser.flag
    parser.add_argument("-r", "--r", action="store_true", help="insist on SPIR-V to LLVM IR")
    for name, help in SWITCHES.items():
        flag(name, help, action="store_true")
    flag("spirv-ext", "extensions that may be used", action="append", metavar="+A,-B")
    flag("spirv-max-version", "the newest SPIR-V that may be written", metavar="1.N")
    flag("spirv-target-env", "how built-ins are named in LLVM IR", choices=TARGET_ENVS)
    flag("spirv-builtin-format", "what built-in variables become", choices=("function", "global"))
    flag("spirv-debug-info-version", "the debug instructions to write", choices=DEBUG_INFO)
    flag("spirv-fp-contract", "whether products may be fused", choices=("on", "off", "fast"))
    flag(UNKNOWN_INTRINSICS, "import those with these prefixes", action="append", metavar="A,B")
    flag("spirv-ext-inst", argparse.SUPPRESS, choices=("none", "OpenCL.std"))
    flag(MAD, argparse.SUPPRESS, type=_truth, default=True)
    for name in WITHOUT_EFFECT:
        flag(name, argparse.SUPPRESS, action="store_true")
    flag("llvm-version", "write IR that this older LLVM reads", type=options.count, metavar="N")
    parser.spec_constants()


def _respelled(word: str) -> list[str]:
    """As argparse takes it. LLVM's tools let any switch have a value, but only after `=`."""
    found = re.fullmatch(r"--?([\w-]+)(?:=(.*))?", word)
    name, value = found.groups() if found else ("", None)
    if value is None and name in (MAD, UNKNOWN_INTRINSICS):
        return [f"--{name}={'true' if name == MAD else 'llvm.'}"]
    if value and value.lower() in TRUTHS and name in (*SWITCHES, *WITHOUT_EFFECT, "r"):
        return [f"--{name}"] * TRUTHS[value.lower()]
    return [word]


def parse(parser: options.Parser, words: list[str]) -> argparse.Namespace:
    given = parser.parse_intermixed_args([each for word in words for each in _respelled(word)])
    if given.r + given.to_binary + given.to_text > 1:
        parser.error("-r, -to-binary and -to-text exclude each other")
    if given.llvm_version and given.llvm_version < versions.OLDEST:
        parser.error(f"the LLVM version must be {versions.OLDEST} or later")
    return given


def target(parser: options.Parser, given: argparse.Namespace, extensions: str) -> Target:
    """`extensions` are those that may be written if the flag is not given. All may be read."""
    stated = given.spirv_ext or []
    rules = ["+all", *stated] if given.r else stated or [extensions]
    if given.spirv_preserve_auxdata or "nonsemantic" in (given.spirv_debug_info_version or ""):
        rules.insert(0 if stated else 1, "+SPV_KHR_non_semantic_info")  # unless it is forbidden
    try:
        made = Target.of(given.spirv_max_version, ",".join(rules))
    except Error as error:
        parser.error(str(error))
    prefixes = ",".join(given.spirv_allow_unknown_intrinsics or ())
    return made._replace(
        contraction=given.spirv_fp_contract or "on",
        uses_mad=given.spirv_replace_fmuladd_with_ocl_mad and given.spirv_ext_inst != "none",
        debug_info=given.spirv_debug_info_version or "",
        has_extra_operations=given.spirv_allow_extra_diexpressions,
        imported_intrinsics=tuple(filter(None, prefixes.split(","))),
        keeps_aux_data=given.spirv_preserve_auxdata,
    )


def reading(given: argparse.Namespace) -> Options:
    return Options(
        dict(given.spec_const),
        target_env=given.spirv_target_env or "SPV-IR",
        built_ins_as_calls=given.spirv_builtin_format == "function",
        keeps_aux_data=given.spirv_preserve_auxdata,
    )


def list_spec_constants(paths: list[str]) -> None:
    from spv2llvm.cli import info

    for path in paths:
        with files.opened(path) as source:
            print(info.spec_constant_list(api.info(source)))
