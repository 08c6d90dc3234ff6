"""`spv2llvm info INPUT`: shows what a module takes and needs, as text or as JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from spv2llvm import api
from spv2llvm.cli import files, options
from spv2llvm.errors import printable
from spv2llvm.reflection import Attribute, Binding, DType, EntryPoint, Info, members

DESCRIPTION = "Shows a module's entry points, arguments, bindings, spec constants and capabilities."


def _plain(value: Any) -> Any:
    """The value in JSON's types. A dtype becomes its name, its `fields` or its `element`."""
    if dataclasses.is_dataclass(value):
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: _plain(getattr(value, name)) for name in shown}
    if isinstance(value, np.dtype):
        if value.shape:
            return {"element": _plain(value.base), "shape": list(value.shape)}
        fields = [
            {"name": name, "offset": offset, "dtype": _plain(dtype)}
            for name, offset, dtype in members(value)
        ]
        return {"size": value.itemsize, "fields": fields} if fields else value.name
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    is_odd = isinstance(value, bytes) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_odd else value


def _spelled(dtype: DType | None) -> str:
    if dtype is None:
        return ""
    base = f"struct of {dtype.base.itemsize} bytes" if dtype.base.names else dtype.base.name
    return base + "".join(f"[{length or ''}]" for length in dtype.shape)


def _layout(dtype: DType, indent: str) -> Iterator[str]:
    for name, offset, member in members(dtype):
        yield f"{indent}+{offset} {name}: {_spelled(member)}"
        yield from _layout(member.base, indent + "  ")


def _binding(binding: Binding) -> Iterator[str]:
    place = "" if binding.binding is None else f"binding ({binding.set}, {binding.binding}) "
    count = "" if binding.count is None else f"[{binding.count or ''}]"
    yield f"  {place}{binding.name}{count}: {binding.kind}"
    if binding.dtype is not None:
        yield from _layout(binding.sized(0), "    ")


def _attribute(direction: str, attribute: Attribute) -> str:
    place = attribute.built_in or attribute.location
    return f"  {direction} {place} {attribute.name}: {_spelled(attribute.dtype)}"


def _entry_point(entry: EntryPoint) -> Iterator[str]:
    yield f"entry point {entry.name}: {entry.stage}"
    if entry.local_size:
        size = " x ".join(str(each or "?") for each in entry.local_size)
        notes = [
            f"{axis} is set by spec constant {' and '.join(map(str, ids))}"
            for axis, ids in zip("xyz", entry.local_size_ids)
            if ids
        ]
        yield f"  local size: {size}" + f" by default ({'; '.join(notes)})" * bool(notes)
    for name, operands in entry.modes.items():
        if name not in ("LocalSize", "LocalSizeId"):
            yield " ".join(["  mode", name, *map(str, operands)])
    for index, argument in enumerate(entry.arguments):
        yield f"  argument {index} {argument.name}: {argument.type} ({argument.kind})"
    for binding in filter(None, [*entry.bindings, entry.push_constants]):
        yield from _binding(binding)
    yield from (_attribute("input", each) for each in entry.inputs)
    yield from (_attribute("output", each) for each in entry.outputs)


def _lines(info: Info) -> Iterator[str]:
    for entry in info.entry_points:
        yield from _entry_point(entry)
    used = [each for entry in info.entry_points for each in (*entry.bindings, entry.push_constants)]
    if unused := [binding for binding in info.bindings if binding not in used]:
        yield "used by no entry point:"
        yield from (line for binding in unused for line in _binding(binding))
    for constant in info.spec_constants:
        yield f"spec constant {constant.id} {constant.name}: {constant.dtype} = {constant.default}"
    yield f"capabilities: {', '.join(info.capabilities) or 'none stated'}"
    if info.extensions:
        yield f"extensions: {', '.join(info.extensions)}"


def spec_constant_list(info: Info) -> str:
    """The spec constants, in the layout that scripts written for llvm-spirv expect."""
    count = len(info.spec_constants)
    lines = [f"Number of scalar specialization constants in the module = {count}"]
    for constant in info.spec_constants:
        kind, size = constant.dtype.kind, constant.dtype.itemsize
        type = "i1" if kind == "b" else f"{'f' if kind == 'f' else 'i'}{8 * size}"
        lines.append(f"Spec const id = {constant.id}, size in bytes = {size}, type = {type}")
    return "\n".join(lines)


def main(words: list[str]) -> int:
    parser = options.Parser("spv2llvm info", "%(prog)s INPUT [--json]", DESCRIPTION, "")
    parser.add_argument(
        "input", metavar="INPUT", help="a module or source code, or - for standard input"
    )
    parser.add_argument("--json", action="store_true", help="as JSON")
    options.add_choice_of_code(parser)
    options.add_compiler_options(parser)
    given = parser.parse_args(words)
    with files.opened(given.input, options.build_of(given)) as source:
        info = api.info(source, target=given.target, entry=given.entry)
    if given.json:
        print(json.dumps(_plain(info), indent=2))
    else:
        print("\n".join(printable(line.replace(" :", ":")) for line in _lines(info)))
    return 0
