"""Rewrites LLVM's printout so that an older LLVM reads it.

Promises that the older one cannot spell are left out, other new syntax gets its former spelling,
and an operation that it lacks is refused by name.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.native.versions import CURRENT
from spv2llvm.ir.text.line_parser import split

STRING = re.compile(r'"[^"\n]*"')
HIDDEN = re.compile(r'"(\d+)"')
FAST_MATH = r"(?: (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc))+"
MASKED = re.compile(
    r"(?m)^(.* @llvm\.masked\.(load|gather|store|scatter)\.[^(]+\()(.*)(\)[^)\n]*)$"
)
# DWARF's numbers for the languages that got their names in LLVM 19.
LANGUAGES = {
    "HIP": 0x30, "GLSL": 0x34, "GLSL_ES": 0x35, "HLSL": 0x36, "OpenCL_CPP": 0x37,
    "CPP_for_OpenCL": 0x38, "SYCL": 0x39,
}  # fmt: skip

# Each table is by the first version that has what it lists.
ATTRIBUTES = {
    18: r"dead_on_unwind|writable|optdebug|coro_only_destroy_when_complete",
    19: r"range\([^)]*\)|initializes\(\(.*?\)\)|sanitize_numerical_stability|hybrid_patchable",
    20: r"noext|nodivergencesource|coro_elide_safe|sanitize_type|sanitize_realtime\w*",
    21: r"captures\((?!none\))[^)]*\)|dead_on_return",
    22: r"nocreateundeforpoison|sanitize_alloc_token",
}
DEBUG_FIELDS = {
    18: "source",  # which LLVM 17 wants on all files or on none
    20: "num_extra_inhabitants|specification",
    21: "atomGroup|atomRank|keyInstructions|enumKind|bitStride",
    22: "dataSize|sourceLanguageVersion",
}
INTRINSICS = {
    18: r"exp10",
    19: r"[su]cmp|tan|a(?:sin|cos|tan)|(?:sin|cos|tan)h|readsteadycounter"
    r"|vector\.(?:reverse|splice|(?:de)?interleave2)|experimental\.vector\.compress",
    20: r"atan2|sincos|m(?:in|ax)imumnum|stepvector|experimental\.memset\.pattern",
    21: r"modf|sincospi|vector\.(?:de)?interleave[3-8]",
    22: r"clmul|reloc\.none",
}
ATOMICS = {20: "usub_cond|usub_sat", 21: "fmaximum|fminimum"}
DEBUG_NODES = {21: "DISubrangeType|DIFixedPointType"}


def _splat(line: re.Match[str]) -> str:
    """A splat's type is the last vector type that is written before it."""

    def spelled(splat: re.Match[str]) -> str:
        lanes = int(re.findall(r"<(\d+) x ", line[0][: splat.start()])[-1])
        return f"<{', '.join([splat[1]] * lanes)}>"

    return re.sub(r"splat \(([^()]*)\)", spelled, line[0])


def _record_as_call(record: re.Match[str]) -> str:
    *operands, location = split(record[2])
    arguments = ", ".join(f"metadata {each}" for each in operands)
    return f"  call void @llvm.dbg.{record[1]}({arguments}), !dbg {location}"


def _records_as_calls(text: str) -> str:
    counts = {"declare": 3, "value": 3, "assign": 6, "label": 1}
    declarations = [
        f"declare void @llvm.dbg.{name}({', '.join(['metadata'] * count)})\n"
        for name, count in counts.items()
        if f" #dbg_{name}(" in text
    ]
    return re.sub(r"(?m)^    #dbg_(\w+)\((.*)\)$", _record_as_call, text) + "".join(declarations)


def _memory_effects(found: re.Match[str]) -> str:
    """Before LLVM 21, `errno` counts as any other memory, so a promise about it cannot be kept."""
    effects = [each for each in found[1].split(", ") if each != "errnomem: none"]
    return "" if "errnomem" in "".join(effects) else f" memory({', '.join(effects)})"


def _with_alignment(call: re.Match[str]) -> str:
    """The alignment of a masked access was an argument, and is now an attribute of its pointer."""
    head, operation, arguments, tail = call[1], call[2], split(call[3]), call[4]
    at = int(operation in ("store", "scatter"))
    stated = re.search(r" align (\d+)", arguments[at])
    arguments[at] = re.sub(r" align \d+", "", arguments[at])
    number = "immarg" if head.startswith("declare") else stated[1] if stated else "1"
    arguments.insert(at + 1, f"i32 {number}")
    return head + ", ".join(arguments) + tail


SPELLINGS: list[tuple[int, str | re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    # LLVM leaves these unused declarations behind when it upgrades older IR.
    (22, r"(?m)^declare void @llvm\.lifetime\.\w+\.i64\(.*\n", ""),
    (22, r"(?m)^(declare void @llvm\.lifetime\.[^(]+\()", r"\1i64 immarg, "),
    (22, r"(call \S* ?void @llvm\.lifetime\.[^(]+\()", r"\1i64 -1, "),
    (22, MASKED, _with_alignment),
    (22, r" ptrtoaddr ", " ptrtoint "),
    (22, r", target_mem\d: \w+|target_mem\d: \w+, ", ""),
    (22, r" memory\(target_mem\d: \w+\)", ""),
    (21, r" memory\(([^)]*errnomem[^)]*)\)", _memory_effects),
    (21, r" captures\(none\)", " nocapture"),
    (21, r"DW_CC_LLVM_DeviceKernel", "DW_CC_LLVM_OpenCLKernel"),
    (20, r" icmp samesign ", " icmp "),
    (20, rf"( = fp(?:trunc|ext)){FAST_MATH}", r"\1"),
    (20, rf"( call| phi){FAST_MATH}(?= (?:\w+ )?\{{)", r"\1"),
    (20, r"(?m)^(?:  (?:\w+ )?call|declare) .*@llvm\.fake\.use\(.*\n", ""),
    (19, r"( = trunc)(?: n[su]w)+", r"\1"),
    (19, r" uitofp nneg ", " uitofp "),
    (19, r"(getelementptr(?: inbounds)?)(?: nusw| nuw| inrange\([^)]*\))+", r"\1"),
    (19, rf"DW_LANG_({'|'.join(LANGUAGES)})\b", lambda name: str(LANGUAGES[name[1]])),
    (18, r" zext nneg ", " zext "),
    (18, r" or disjoint ", " or "),
    (18, r"(?m)^.* splat \(.*$", _splat),
    (18, r"(@llvm\.stack(?:save|restore))\.p0\(", r"\1("),
    (18, r"DIDerivedType\(tag: DW_TAG_variable", "DIDerivedType(tag: DW_TAG_member"),
]


def _newer(table: dict[int, str], version: int) -> str:
    """A pattern for what the table lists and this version lacks."""
    return "|".join(each for since, each in table.items() if since > version) or "(?!)"


def _refuse_new_operations(text: str, version: int) -> None:
    for pattern in (
        rf"@(llvm\.(?:experimental\.constrained\.)?(?:{_newer(INTRINSICS, version)}))[.(]",
        rf" (atomicrmw (?:volatile )?(?:{_newer(ATOMICS, version)})) ",
        rf" !({_newer(DEBUG_NODES, version)})\(",
        r" (#dbg_declare_value)\(",
    ):
        if found := re.search(pattern, text):
            raise UnsupportedError(f"LLVM {version} has no {found[1]}")


def _without_empty_groups(text: str) -> str:
    for number in re.findall(r"(?m)^attributes #(\d+) = \{ \}$", text):
        text = re.sub(rf"(?m)^attributes #{number} .*\n| #{number}\b", "", text)
    return text


def rewritten(text: str, version: int) -> str:
    """`text` is LLVM's own printout."""
    if version >= CURRENT:
        return text
    strings: list[str] = []  # which are put aside, as they may hold anything

    def hide(string: re.Match[str]) -> str:
        strings.append(string[0])
        return f'"{len(strings) - 1}"'

    text = re.sub(r"(?m)^; Function Attrs:.*\n", "", STRING.sub(hide, text))
    _refuse_new_operations(text, version)
    text = re.sub(rf" (?:{_newer(ATTRIBUTES, version)})(?=[ ,)\n])", "", text)
    text = re.sub(rf", (?:{_newer(DEBUG_FIELDS, version)}): [^,)]+", "", text)
    for since, pattern, replacement in SPELLINGS:
        if version < since:
            text = re.sub(pattern, replacement, text)
    if version < 19:
        text = _records_as_calls(text)
    return HIDDEN.sub(lambda number: strings[int(number[1])], _without_empty_groups(text))
