"""The functions of the C library that front ends and LLVM's optimiser call.

Those of libm have equals in OpenCL.std. Those on strings and bytes are given definitions.
"""

from __future__ import annotations

import re

from spv2llvm.ir.types import DOUBLE, FLOAT, I32, Type

# By their parameters: f is the result's type, i an int and p a pointer.
MATHS = {
    "f": "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "floor lgamma log log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh "
    "tgamma trunc",
    "ff": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "fff": "fma",
    "fi": "ldexp scalbn",
    "fp": "frexp modf",
    "ffp": "remquo",
}
RENAMED = {"nearbyint": "rint", "roundeven": "rint", "scalbn": "ldexp"}
LIBM = {
    name + suffix: (RENAMED.get(name, name), type, parameters)
    for parameters, names in MATHS.items()
    for name in names.split()
    for suffix, type in (("", DOUBLE), ("f", FLOAT))
}


def in_opencl(name: str, signature: Type) -> str:
    """OpenCL.std's name for a function of libm. Empty if it is none, or has other types."""
    found, type, parameters = LIBM.get(name, ("", DOUBLE, ""))
    letters = {type: "f", I32: "i"}
    given = "".join("p" if t.kind == "pointer" else letters.get(t, "?") for t in signature.fields)
    return found if signature.return_type is type and given == parameters else ""


# Each routine is this loop, with a step of its own.
SCAN = """define internal {result} @{name}({parameters}) {{
start:
  br label %scan

scan:
  %at = phi {size} [ 0, %start ], [ %more, %step ]
  %is.within = {within}
  br i1 %is.within, label %step, label %none

step:
  %more = add {size} %at, 1
  %place = getelementptr {character}, {first} %first, {size} %at
  %own = load {character}, {first} %place, align 1
{step}
  br i1 %ends, label %end, label %scan

end:
  ret {result} {found}

none:
  ret {result} {nothing}
}}"""
MEASURE = "  %ends = icmp eq {character} %own, 0"
SEARCH = """  %wanted = trunc i32 %second to i8
  %ends = icmp eq i8 %own, %wanted"""
COMPARE = """  %other.place = getelementptr i8, {second} %second, {size} %at
  %other = load i8, {second} %other.place, align 1
  %left = zext i8 %own to i32
  %right = zext i8 %other to i32
  %difference = sub i32 %left, %right
"""
BYTES = COMPARE + "  %ends = icmp ne i32 %difference, 0"
STRINGS = (
    COMPARE
    + """  %differs = icmp ne i32 %difference, 0
  %is.last = icmp eq i8 %own, 0
  %ends = or i1 %differs, %is.last"""
)
POINTER, SIZE = r"ptr(?: addrspace\(\d+\))?", "i32|i64"
# Each with its result, its parameters, its step and what that finds.
ROUTINES = {
    "strlen": (SIZE, [POINTER], MEASURE, "%at"),
    "wcslen": (SIZE, [POINTER], MEASURE, "%at"),
    "memchr": (POINTER, [POINTER, "i32", SIZE], SEARCH, "%place"),
    "memcmp": ("i32", [POINTER, POINTER, SIZE], BYTES, "%difference"),
    "bcmp": ("i32", [POINTER, POINTER, SIZE], BYTES, "%difference"),
    "strcmp": ("i32", [POINTER, POINTER], STRINGS, "%difference"),
    "strncmp": ("i32", [POINTER, POINTER, SIZE], STRINGS, "%difference"),
}
DECLARATION = re.compile(rf"(?m)^declare (.*?) @({'|'.join(ROUTINES)})\((.*)$")
TYPE = re.compile(rf"(?<![\w(])(?:{POINTER}|i\d+|float|double)(?!\w)")


def _defined(declaration: re.Match[str]) -> str:
    """The declaration is left as it is if its types are not the library's."""
    before, name, after = declaration.groups()
    wanted, wanted_parameters, step, found = ROUTINES[name]
    (result, *_), types = [*TYPE.findall(before), ""], TYPE.findall(after)
    fits = len(types) == len(wanted_parameters) and all(map(re.fullmatch, wanted_parameters, types))
    if not (fits and re.fullmatch(wanted, result)) or (name == "memchr" and result != types[0]):
        return declaration[0]
    size = types[2] if types[2:] else result
    fields = {"size": size, "second": types[:2][-1], "first": types[0]}
    fields["character"] = "i32" if name == "wcslen" else "i8"
    convention = "spir_func " * ("spir_func" in before)
    return SCAN.format(
        **fields, name=name, result=result, found=found, step=step.format(**fields),
        parameters=", ".join(map("{} %{}".format, types, ("first", "second", "count"))),
        within=f"icmp ult {size} %at, {'%count' if types[2:] else -1}",
        nothing="null" if name == "memchr" else 0,
    ).replace("internal ", f"internal {convention}", 1)  # fmt: skip


def with_routines(text: str, outside: str) -> str:
    """LLVM's printout, with a definition in place of each such declaration in `outside`."""
    is_needed = any(f"@{name}(" in outside for name in ROUTINES)
    return DECLARATION.sub(_defined, text) if is_needed else text
