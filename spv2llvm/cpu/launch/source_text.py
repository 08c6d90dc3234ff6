"""Finds the text of a source line: in the module if it was embedded there, and else on disk."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from spv2llvm import sources
from spv2llvm.ir.debug import Described
from spv2llvm.ir.values import Module
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, unpack_string

DEBUG_SOURCE, DEBUG_SOURCE_CONTINUED = 35, 102  # in each of the sets of debug instructions
PREAMBLE = re.compile(r"\A(// OpModuleProcessed .*\n)+#line 1\n")  # which glslang adds
CHECKSUM = "//__CSK"  # starts what llvm-spirv puts in the place of a text
LARGEST_FILE, LONGEST_LINE = 1 << 26, 200


def _in_spirv(instructions: list[Instruction]) -> dict[str, str]:
    found: dict[str, str] = {}
    strings: dict[int, str] = {}
    file = ""
    for head, *words in instructions:
        opcode = head & 0xFFFF
        if opcode in (OP["String"], OP["ExtInstImport"]):
            strings[words[0]] = unpack_string(words[1:])[0]
        elif opcode == OP["Source"] and words[3:]:
            found[file := strings.get(words[2], "")] = unpack_string(words[3:])[0]
        elif opcode == OP["SourceContinued"] and file in found:
            found[file] += unpack_string(words)[0]
        elif opcode == OP["ExtInst"] and "DebugInfo" in strings.get(words[2], ""):
            texts = [strings.get(word, "") for word in words[4:]]
            if words[3] == DEBUG_SOURCE and texts[1:] and not texts[1].startswith(CHECKSUM):
                found[file := texts[0]] = texts[1]
            elif words[3] == DEBUG_SOURCE_CONTINUED and file in found:
                found[file] += "".join(texts)
    return found


def _in_ir(module: Module) -> dict[str, str]:
    files = [each for each in map(Described, module.metadata) if each.kind == "DIFile"]
    return {each.path: each.text("source") for each in files}


class SourceText:
    """Nothing is read until a line is asked for."""

    def __init__(self, source: sources.Input, module: Module) -> None:
        self._source, self._module = source, module

    @cached_property
    def _embedded(self) -> dict[str, str]:
        source = self._source
        found = _in_spirv(source.spirv().instructions) if source.is_spirv else _in_ir(self._module)
        return {name: PREAMBLE.sub("", text) for name, text in found.items() if text}

    def line(self, file: str, number: int) -> str:
        """Empty if it cannot be found."""
        for name, text in self._embedded.items():
            if file == name or file.endswith(f"/{name}"):
                return "".join(text.split("\n")[number - 1 : number]).strip()[:LONGEST_LINE]
        path = Path(file)
        with suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size < LARGEST_FILE:
                with path.open(encoding="utf-8-sig", errors="replace") as lines:
                    return "".join(islice(lines, number - 1, number)).strip()[:LONGEST_LINE]
        return ""
