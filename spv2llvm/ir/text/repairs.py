"""Mends IR that clang or the optimiser makes, but that LLVM 22's verifier refuses."""

from __future__ import annotations

import re

CALL = re.compile(r'\bcall spir_kernel void (@(?:"[^"\n]*"|[^\s(]+))\(')
DEFINITION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
LOOP_TOKEN = re.compile(r"  (%\S+) = .*convergence\.loop\(\).*\(token (%[^)]+)\)")
TOKEN_USE = re.compile(r"\(token (%[^)]+)\)")


def _separate_called_kernels(text: str) -> str:
    """Moves the body of a kernel that is called into a function, as clangs after 19 do.

    OpenCL C may call a kernel, and LLVM may not.
    """
    for ref in dict.fromkeys(CALL.findall(text)):
        start, callee = re.escape(f"spir_kernel void {ref}("), ref
        head = rf"^(define [^@\n]*{start}((?:.*%[^ ,()]+)?)\))(.*) \{{$"
        if match := re.search(head, text, re.MULTILINE):
            callee = re.sub(r'^@"?', r"\g<0>__clang_ocl_kern_imp_", ref)
            kernel, parameters, tail = match.groups()
            kept = "".join(re.findall(r" #\d+| !dbg !\d+", tail))
            tail = re.sub(r" !dbg !\d+", "", tail)
            both = (
                f"{kernel}{tail} {{\n"
                f"  call spir_func void {callee}({parameters})\n  ret void\n}}\n"
                f"define internal spir_func void {callee}({parameters}){kept} {{"
            )
            text = text[: match.start()] + both + text[match.end() :]
        for use in set(re.findall(rf"\b(?:call|declare[^@\n]*) {start}", text)):
            text = text.replace(use, use.replace(f"kernel void {ref}", f"func void {callee}"))
    return text


def _drop_stray_tokens(definition: re.Match[str]) -> str:
    """Removes the convergence tokens of loops that unrolling has removed.

    LLVM refuses a loop's token that follows another convergent call in its block. Such a token
    means the same as the outer one that it names, which takes its place.
    """
    lines, is_late = [], False
    outer: dict[str, str] = {}
    for line in definition[0].split("\n"):
        if is_late and (stray := LOOP_TOKEN.match(line)):
            outer[stray[1]] = stray[2]
            continue
        is_convergent = '"convergencectrl"' in line or "convergence.entry()" in line
        is_late = is_convergent or (is_late and line.startswith(" "))
        lines.append(line)

    def use(found: re.Match[str]) -> str:
        name = found[1]
        for _ in outer:  # which may form a cycle
            name = outer.get(name, name)
        return f"(token {name})"

    return TOKEN_USE.sub(use, "\n".join(lines))


def repaired(text: str) -> str:
    return DEFINITION.sub(_drop_stray_tokens, _separate_called_kernels(text))
