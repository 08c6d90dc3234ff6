"""Matches a call's arguments with what the entry point takes."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan
from spv2llvm.cpu.launch import regions, textures
from spv2llvm.cpu.launch.arguments import Array, Memory, described, misuse, only_key, value_packer
from spv2llvm.cpu.launch.attributes import Attributes, Outputs
from spv2llvm.cpu.launch.elements import Elements, elements_by_slot
from spv2llvm.cpu.launch.grids import Triple
from spv2llvm.cpu.launch.table import Other, Table
from spv2llvm.cpu.program import Program, Slot
from spv2llvm.cpu.resources import LocalMemory
from spv2llvm.errors import LaunchError
from spv2llvm.ir.values import Variable
from spv2llvm.reflection import Binding


class Bound:
    """The arguments of one call. Most calls leave the defaults alone, which saves making them."""

    others: Sequence[Other] = ()
    formats: tuple[Any, ...] = ()
    image_words: Sequence[int] = ()
    images = 0  # the address of those words
    size: Triple | None = None
    outputs: Outputs | None = None

    def __init__(self) -> None:
        self.words: list[Any] = []  # of which a value's bytes are one
        self.memory = Memory()

    def add_other(self, array: Any, label: str, elements: Elements | None = None) -> None:
        self.others = [*self.others, (*self.memory.add(array, label, elements), label)]

    def add_textures(self, slot: Slot, given: Sequence[Any]) -> None:
        formats, words = textures.bind(slot, given, self.memory)
        self.formats += (formats,)
        self.image_words = [*self.image_words, *words]


def _names(binding: Binding) -> dict[Any, int]:
    """Its keys, each with how strong its claim to that key is."""
    decl = binding._memory.decl
    has_one_member = decl.op == "TypeStruct" and len(decl.operands) == 1
    member = decl.member_names.get(0) if has_one_member else None
    names = [member, decl.name, binding.name, (binding.set, binding.binding)]
    return {name: claim for claim, name in enumerate(names) if name}


def _own_keys(bindings: Sequence[Binding]) -> list[list[Any]]:
    """For each, the keys to which no other binding has as strong a claim, the strongest first."""
    claims: dict[Any, list[tuple[int, Binding]]] = {}
    for binding in bindings:
        for name, claim in _names(binding).items():
            claims.setdefault(name, []).append((claim, binding))

    def owns(binding: Binding, name: Any, claim: int) -> bool:
        rivals = {(each.set, each.binding) for theirs, each in claims[name] if theirs >= claim}
        return rivals == {(binding.set, binding.binding)}

    return [
        [name for name, claim in reversed(_names(binding).items()) if owns(binding, name, claim)]
        for binding in bindings
    ]


class Binder:
    def __init__(self, program: Program, data: dict[Variable, Array]) -> None:
        self.program, self.stage = program, program.entry.stage
        self.slots = slots = list(program.slots.values())
        self.arity = len(program.entry.arguments)
        self.elements = elements_by_slot(program, slots)
        self.packers = {
            slot.word: value_packer(
                slot, program.regions[slot.region].size or 0, own if program.is_shader else None
            )
            for slot, own in zip(slots, self.elements)
            if slot.kind == "value"
        }
        codes = [f"{8 * s.words}s" if s.kind == "value" else "Q" * s.words for s in slots]
        self.layout = struct.Struct("".join(codes))
        counts = [1 if slot.kind == "value" else slot.words for slot in slots]
        self.places = list(accumulate(counts, initial=0))  # in `Bound.words`
        self.locals = [at for at, slot in zip(self.places, slots) if slot.kind == "local"]
        self.bindings = list(
            zip(slots[self.arity :], _own_keys(program.entry.bindings), self.elements[self.arity :])
        )
        declared = program.reflection.bindings.values()
        self.known_keys = {name for binding in declared for name in _names(binding)}
        block = program.entry.push_constants
        self.pushed = program.slots[block._variable] if block else None
        self.data = regions.program_data(program, data)
        self.attributes = Attributes(program) if self.stage in ("Fragment", "Vertex") else None

    def bind(
        self,
        args: Sequence[Any],
        bindings: Any,
        push_constants: Any,
        inputs: Any,
        size: Any,
        addressable: Sequence[Any],
    ) -> Bound:
        bound = Bound()
        words, add = bound.words, bound.memory.add
        if len(args) != self.arity:
            raise self._miscounted(len(args))
        for slot, value, elements in zip(self.slots, args, self.elements):
            if slot.kind == "buffer":
                words += add(value, slot.label, elements)
            elif slot.kind == "value":
                words.append(self.packers[slot.word](value))
            elif slot.kind != "local":
                bound.add_textures(slot, [value])
            elif isinstance(value, LocalMemory):
                words += 0, value.nbytes
            else:
                raise LaunchError(
                    f"{slot.label} is a local pointer, and takes spv2llvm.LocalMemory(nbytes), "
                    f"not {described(value)}"
                )
        if self.program.is_shader:
            self._resources(bound, {} if bindings is None else bindings)
        elif bindings is not None or push_constants is not None:
            raise misuse(self.stage, "bindings or push_constants")
        if self.pushed:
            if push_constants is None:
                members = ", ".join(self.pushed.dtype.names or ())
                raise LaunchError(f"the shader needs push_constants, with {members}")
            words.append(self.packers[self.pushed.word](push_constants))
        for slot, array in self.data:
            words += add(array, slot.label)
        if self.attributes:
            given = {} if inputs is None else inputs
            bound.size, arrays, bound.outputs = self.attributes.bind(given, size)
            for slot, array in zip(self.attributes.slots, arrays):
                words += add(array, slot.label)
        elif inputs is not None or size is not None:
            raise misuse(self.stage, "inputs or size")
        if not isinstance(addressable, list | tuple):
            raise LaunchError(f"addressable is a list of arrays, not {described(addressable)}")
        for at, array in enumerate(addressable):
            bound.add_other(array, f"addressable[{at}]")
        if bound.formats:
            bound.images = bound.memory.keep(bound.image_words)
        return bound

    def _miscounted(self, count: int) -> LaunchError:
        if self.program.is_shader:
            return misuse(self.stage, "positional arguments")
        parameters = self.program.entry.arguments
        wanted = ", ".join(f"{each.type} {each.name}".strip() for each in parameters)
        return LaunchError(f"the kernel takes {self.arity} arguments ({wanted}), not {count}")

    def _resources(self, bound: Bound, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise LaunchError(
                f"bindings is a dict, by (set, binding) or by name; not {described(given)}"
            )
        used = set()
        for slot, keys, elements in self.bindings:
            for key in keys:  # quicker than `only_key`, and enough if no key is left over
                if key in given:
                    break
            else:
                raise LaunchError(f"{slot.label} is missing from bindings")
            used.add(key)
            if slot.kind == "buffer" and given[key] is not None:
                bound.words += bound.memory.add(given[key], slot.label, elements)
            else:
                self._descriptors(bound, slot, given[key], elements)
        if len(used) < len(given):
            self._unused(bound, given)

    def _descriptors(self, bound: Bound, slot: Slot, value: Any, elements: Elements) -> None:
        count, values = slot.binding.count, value if isinstance(value, list | tuple) else [value]
        if count is None and (value is None or len(values) != 1):
            raise LaunchError(f"{slot.label} takes one {slot.binding.kind}")
        if value is None or not values or (count and len(values) != count):
            raise LaunchError(f"{slot.label} takes a list of {count or 'one or more'} descriptors")
        if slot.kind != "buffers":
            bound.add_textures(slot, values)
            return
        bound.words += len(bound.others) + 1, len(values)
        for at, array in enumerate(values):
            bound.add_other(array, f"element {at} of {slot.label}", elements)

    def _unused(self, bound: Bound, given: Mapping[Any, Any]) -> None:
        """As in Vulkan, a set may hold more than a shader uses. Addresses may point into it."""
        for slot, keys, _ in self.bindings:
            only_key(given, keys, slot.label, "bindings")
        used = {key for _, keys, _ in self.bindings for key in keys}
        for key in [key for key in given if key not in used]:
            if key not in self.known_keys and not (isinstance(key, tuple) and len(key) == 2):
                known = ", ".join(sorted(map(repr, self.known_keys)))
                raise LaunchError(f"the shader has no binding {key!r}; it has {known or 'none'}")
            if isinstance(given[key], np.ndarray):
                bound.add_other(given[key], f"binding {key}")

    def table(self, plan: Plan, bound: Bound) -> Table:
        words: list[Any] = []  # with a value's bytes at the place of each of its words
        for slot, at in zip(self.slots, self.places):
            if slot.kind == "value":
                words += [bound.words[at]] * slot.words
            else:
                words += bound.words[at : at + slot.words]
        pointer_bits = self.program.layout.pointers[0]
        return Table(plan, words, bound.memory, bound.others, pointer_bits)

    def refuse_read_only(self, plan: Plan, bound: Bound) -> None:
        written = [
            (slot.label, bound.words[at])
            for slot, at in zip(self.slots, self.places)
            if slot.region in plan.written
            and slot.kind in ("buffer", "data")
            and bound.words[at + 1]
        ]
        owners = [slot for slot, each in zip(self.program.textures, bound.formats) for _ in each]
        for number in plan.written_images:
            record = bound.image_words[number * abi.IMAGE_WORDS :][: abi.IMAGE_WORDS]
            written += [(owners[number].label, level) for level in record[len(abi.IMAGE) :]]
        for label, address in written:
            if (label, address) in bound.memory.read_only:
                raise LaunchError(f"{label} is read-only, and the kernel writes to it")
