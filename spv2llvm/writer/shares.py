"""Writes many functions on several cores, to the very module that one core would write.

A forked process writes its share of the functions, with negative ids for all that it makes. Those
are then renumbered to follow the earlier shares, without the declarations that these already have.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, Final, NamedTuple

from spv2llvm import workers
from spv2llvm.ir.values import Function
from spv2llvm.mapping.calls import built_in_name
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction
from spv2llvm.writer.capabilities.requirements import Needs
from spv2llvm.writer.units import Program

Write = Callable[[Function], None]  # runs the passes on a function, and emits it
LEAST_TEXT = 300_000  # characters in a share, below which a fork does not pay
FIRST_ID: Final = -(1 << 29)
TYPED = {number for number, entry in OP.by_number.items() if entry.has_type}


class Share(NamedTuple):
    """What a process has added to its `Program`. Names stand for functions and variables."""

    id_count: int
    made: list[tuple[tuple[Any, ...], int]]
    sections: dict[str, list[Instruction]]
    ids: dict[str, int]
    new_built_ins: dict[str, tuple[str, str]]  # each variable's BuiltIn, and the text of its type
    references: dict[str, list[str]]
    bodies: dict[str, array[int]]
    unfused: list[str]
    needs: Needs
    spans_workgroup: bool


def _write(program: Program, write: Write, functions: Sequence[Function]) -> Share | None:
    out, symbols = program.out, program.symbols
    made, references = len(out.made), len(symbols.references)
    variables = len(program.module.variables)
    out.bound, out.sections = FIRST_ID, {name: [] for name in out.sections}
    for function in functions:
        write(function)
    if "TypeForwardPointer" in out.opcodes:  # types in a cycle have no key to be found by
        return None
    return Share(
        out.bound - FIRST_ID,
        list(islice(out.made.items(), made, None)),
        out.sections,
        {value.name: id for value, id in symbols.ids.items() if id < 0},
        {
            v.name: (built_in_name(v), v.value_type.text)
            for v in program.module.variables[variables:]
        },
        {
            value.name: [each.name for each in used]
            for value, used in islice(symbols.references.items(), references, None)
        },
        {function.name: out.bodies[function] for function in functions},
        [function.name for function in program.symbols.unfused],
        out.needs.so_far(),
        out.spans_workgroup,
    )


def _renumbered(words: list[int], final: list[int]) -> list[int]:
    return [final[word - FIRST_ID] if word < 0 else word for word in words]


def _take(program: Program, share: Share) -> bool:
    """False if the share does not go with the earlier ones."""
    out, symbols, named = program.out, program.symbols, program.module.globals
    for name, (built_in, text) in share.new_built_ins.items():
        variable = program.calls.variable(built_in, program.parser.type(text))
        if (variable.name, variable.value_type.text) != (name, text):
            return False

    earlier = {id: symbols.ids[named[n]] for n, id in share.ids.items() if named[n] in symbols.ids}
    functions = {id for name, id in share.ids.items() if isinstance(named[name], Function)}
    for key, id in share.made:  # each after those that it is made of
        if found := out.made.get(tuple(map(earlier.get, key, key))):
            earlier[id] = found
    final: list[int] = []
    for id in sorted(earlier):
        final += out.new_ids(id - FIRST_ID - len(final))
        final.append(earlier[id])
    final += out.new_ids(share.id_count - len(final))

    repeated = earlier.keys() - functions  # a function is described where it is written
    for name, insts in share.sections.items():
        kept = [inst for inst in insts if inst[1 + ((inst[0] & 0xFFFF) in TYPED)] not in repeated]
        out.sections[name].append(_renumbered([*chain.from_iterable(kept)], final))
    for key, id in share.made:
        parts = [final[n - FIRST_ID] if type(n) is int and n < 0 else n for n in key]
        out.made[tuple(parts)] = final[id - FIRST_ID]
    symbols.ids |= {named[name]: final[id - FIRST_ID] for name, id in share.ids.items()}
    for name, used in share.references.items():
        symbols.references[named[name]] = dict.fromkeys([named[each] for each in used])
    for name, words in share.bodies.items():
        function = named[name]
        assert isinstance(function, Function)
        out.bodies[function] = array("I", _renumbered(words.tolist(), final))
    program.symbols.unfused.update(named[name] for name in share.unfused)
    out.needs.add(share.needs)
    out.spans_workgroup |= share.spans_workgroup
    return True


def write(program: Program, write: Write, functions: Sequence[Function], jobs: int) -> None:
    """What another process fails at is done here, so any error is the usual one."""
    sizes = [program.parser.size(function) for function in functions]
    first, *others = workers.shares(functions, sizes, LEAST_TEXT, jobs)
    with workers.forked([partial(_write, program, write, each) for each in others]) as results:
        for function in first:
            write(function)
        for own, share in zip(others, results):
            if not (share and _take(program, share)):
                for function in own:
                    write(function)
