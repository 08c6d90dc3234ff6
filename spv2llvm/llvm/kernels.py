"""Calls of kernels, which OpenCL C allows and clang 19 makes, but LLVM 22 does not take."""

from __future__ import annotations

import re

CALL = re.compile(r'\bcall spir_kernel void (@(?:"[^"\n]*"|[^\s(]+))\(')


def separate_called(text: str) -> str:
    """In LLVM's printout, moves each called kernel's body to a function, as later clangs do."""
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
