"""Matches a call's arguments with what the entry point takes."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spv2llvm.errors import LaunchError
from spv2llvm.jit import abi, grids, textures
from spv2llvm.jit.abi import Plan
from spv2llvm.jit.arguments import Array, Memory, described, value_packer
from spv2llvm.jit.compiled import data_address
from spv2llvm.jit.grids import ONES, ZEROS, Grid, triple
from spv2llvm.jit.program import Program, Slot
from spv2llvm.jit.resources import LocalMemory
from spv2llvm.llvm.data import initial_bytes
from spv2llvm.llvm.values import Variable
from spv2llvm.reflection import Attribute, Binding

USAGE = {
    "Kernel": "arguments and global_size, with local_size and global_offset if wanted",
    "GLCompute": "bindings, push_constants and groups",
    "Fragment": "size, inputs, bindings and push_constants",
    "Vertex": "inputs or size, bindings and push_constants, with global_offset if wanted",
}


class Outputs(Mapping[Any, Array]):
    """A shader's outputs, by location, by name, or by built-in name such as "Position"."""

    discarded: Array | None = None
    """For a fragment shader: True at the pixels that were discarded. Their outputs are zero."""

    def __init__(self) -> None:
        self._arrays: dict[Any, Array] = {}
        self._aliases: dict[Any, Array] = {}

    def __getitem__(self, key: Any) -> Array:
        return self._arrays[key] if key in self._arrays else self._aliases[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


class Bound:
    """The arguments of one call."""

    others: Sequence[tuple[int, int, str]] = ()  # arrays reached by address: start, size and name
    formats: tuple[Any, ...] = ()
    image_words: Sequence[int] = ()
    images = 0
    size: Any = None
    outputs: Outputs | None = None

    def __init__(self) -> None:
        self.words: list[Any] = []
        self.memory = Memory()

    def add_other(self, array: Any, label: str) -> tuple[int, int]:
        span = self.memory.add(array, label)
        self.others = [*self.others, (*span, label)]
        return span


def _names(binding: Binding) -> list[Any]:
    decl = binding._memory.decl
    first = (
        [decl.member_names.get(0)] if len(decl.operands) == 1 and decl.op == "TypeStruct" else []
    )
    return [(binding.set, binding.binding), *filter(None, [binding.name, decl.name, *first])]


def _keys(program: Program, attribute: Attribute) -> list[Any]:
    """By which an input or an output is known, the usual one first."""
    if attribute.built_in:
        return [attribute.built_in, *filter(None, [attribute.name])]
    return [attribute.location, *filter(None, [attribute.name]), program.place(attribute)]


class Binder:
    def __init__(self, program: Program) -> None:
        self.program, self.stage, self.slots = (
            program,
            program.entry.stage,
            list(program.slots.values()),
        )
        self.textures = [slot for slot in self.slots if slot.kind in ("image", "sampler")]
        self.packers = {
            slot.word: value_packer(slot, program.regions[slot.region].size or 0, program.is_shader)
            for slot in self.slots
            if slot.kind == "value"
        }
        codes = [
            f"{8 * slot.words}s" if slot.kind == "value" else "Q" * slot.words
            for slot in self.slots
        ]
        self.layout = struct.Struct("".join(codes))
        counts = [1 if slot.kind == "value" else slot.words for slot in self.slots]
        self.places = [sum(counts[:at]) for at in range(len(counts))]  # in `Bound.words`
        self.locals = [at for at, slot in zip(self.places, self.slots) if slot.kind == "local"]
        self.arity = len(program.entry.arguments)
        self.bindings = [
            (slot, _names(slot.about))
            for slot in self.slots
            if slot.kind != "value" and isinstance(slot.about, Binding)
        ]
        self.known_names = {
            name for binding in program.reflection.bindings.values() for name in _names(binding)
        }
        self.keys = {
            slot.word: _keys(program, slot.about)
            for slot in self.slots
            if isinstance(slot.about, Attribute)
        }
        self.input_keys = [
            key
            for each in program.entry.inputs
            if not each.built_in
            for key in _keys(program, each)
        ]
        self.data = self._program_data()
        self.rest = self.slots[self.arity + len(self.bindings) :]

    def _program_data(self) -> dict[Variable, Array]:
        """Program-scope variables, which keep their values from one launch to the next."""
        program, layout = self.program, self.program.layout
        slots = {slot.about: slot for slot in self.slots if slot.kind == "data"}
        images = {variable: initial_bytes(variable, layout) for variable in slots}
        arrays = {variable: np.frombuffer(data, np.uint8) for variable, (data, _) in images.items()}
        width = layout.pointers[0] // 8
        for variable, (data, pointers) in images.items():
            for at, target, offset in pointers:
                start = (
                    data_address(slots[target].region, program.regions)
                    if width == 4
                    else arrays[target].ctypes.data
                )
                data[at : at + width] = ((start + offset) % (1 << 8 * width)).to_bytes(
                    width, "little"
                )
            arrays[variable].flags.writeable = not variable.global_constant
        return arrays

    def by_word(self, words: list[Any]) -> list[Any]:
        """With each value's bytes at the place of its first word."""
        found: list[Any] = []
        for slot, at in zip(self.slots, self.places):
            found += (
                [words[at]] * slot.words if slot.kind == "value" else words[at : at + slot.words]
            )
        return found

    def _misuse(self, what: str) -> LaunchError:
        return LaunchError(
            f"a {self.stage} entry point does not take {what}; it takes {USAGE[self.stage]}"
        )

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
            if self.program.is_shader:
                raise self._misuse("positional arguments")
            wanted = ", ".join(
                f"{each.type} {each.name}".strip() for each in self.program.entry.arguments
            )
            raise LaunchError(
                f"the kernel takes {self.arity} arguments ({wanted}), not {len(args)}"
            )
        for slot, value in zip(self.slots, args):
            if slot.kind == "buffer":
                words += add(value, slot.label)
            elif slot.kind == "value":
                words.append(self.packers[slot.word](value))
            elif slot.kind != "local":
                self._texture(bound, slot, [value])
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
            raise self._misuse("bindings or push_constants")
        if self.stage in ("Fragment", "Vertex"):
            inputs = self._start_stage(bound, {} if inputs is None else inputs, size)
        elif inputs is not None or size is not None:
            raise self._misuse("inputs or size")
        for slot in self.rest:
            if slot.kind == "value":
                if push_constants is None:
                    raise LaunchError(
                        f"the shader needs push_constants, with {', '.join(slot.about.dtype.names)}"
                    )
                words.append(self.packers[slot.word](push_constants))
            elif slot.kind == "data":
                words += add(self.data[slot.about], slot.label)
            else:
                words += add(
                    inputs[slot.word] if slot.kind == "input" else self._output(bound, slot),
                    slot.label,
                )
        if not isinstance(addressable, list | tuple):
            raise LaunchError(f"addressable is a list of arrays, not {described(addressable)}")
        for at, array in enumerate(addressable):
            bound.add_other(array, f"addressable[{at}]")
        if self.textures:
            bound.images = bound.memory.keep(list(bound.image_words))
        return bound

    def _texture(self, bound: Bound, slot: Slot, given: list[Any]) -> None:
        bound.image_words = table = list(bound.image_words)
        bound.formats += (textures.bind(slot, given, bound.memory, table),)

    def _resources(self, bound: Bound, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise LaunchError(
                f"bindings is a dict, by (set, binding) or by name; not {described(given)}"
            )
        memory, taken = bound.memory, 0
        for slot, names in self.bindings:
            for name in names:
                if name in given:
                    value, taken = given[name], taken + 1
                    break
            else:
                raise LaunchError(f"{slot.label} is missing from bindings")
            if slot.kind == "buffer" and value is not None:
                bound.words += memory.add(value, slot.label)
                continue
            count, values = slot.about.count, value if isinstance(value, list | tuple) else [value]
            if (
                value is None
                or not values
                or len(values) != (1 if count is None else count or len(values))
            ):
                raise LaunchError(
                    f"{slot.label} takes "
                    + (
                        f"a list of {count or 'one or more'} descriptors"
                        if count is not None
                        else f"one {slot.about.kind}"
                    )
                )
            if slot.kind == "buffers":
                spans = [
                    bound.add_other(each, f"element {at} of {slot.label}")
                    for at, each in enumerate(values)
                ]
                bound.words += memory.keep([word for span in spans for word in span]), len(spans)
            else:
                self._texture(bound, slot, list(values))
        if len(given) != taken or len(given) != len(self.bindings):
            self._unused(bound, given)

    def _unused(self, bound: Bound, given: Mapping[Any, Any]) -> None:
        """As in Vulkan, a set may hold more than a shader uses. Addresses may point into it."""
        used = set()
        for slot, names in self.bindings:
            keys = [name for name in dict.fromkeys(names) if name in given]
            if any(given[key] is not given[keys[0]] for key in keys):
                raise LaunchError(f"{slot.label} is given twice, as {keys[0]!r} and as {keys[1]!r}")
            used.update(keys)
        for key in given.keys() - used:
            if not (key in self.known_names or (isinstance(key, tuple) and len(key) == 2)):
                known = ", ".join(sorted(map(repr, self.known_names)))
                raise LaunchError(f"the shader has no binding {key!r}; it has {known or 'none'}")
            if isinstance(given[key], np.ndarray):
                bound.add_other(given[key], f"binding {key}")

    def _start_stage(self, bound: Bound, given: Mapping[Any, Any], size: Any) -> dict[int, Array]:
        """The inputs, by the word of their slot, each with a row for every invocation."""
        if not isinstance(given, Mapping):
            raise LaunchError(f"inputs is a dict, by location or by name; not {described(given)}")
        known = self.input_keys
        for key in given:
            if key not in known:
                raise LaunchError(f"the shader has no input {key!r}")
            if isinstance(key, int) and known.count(key) > 1:
                raise LaunchError(
                    f"several inputs share location {key}, "
                    "so give them by name or by (location, component)"
                )
        arrays = {}
        for slot in [slot for slot in self.rest if slot.kind == "input"]:
            key = next((key for key in self.keys[slot.word] if key in given), None)
            if key is None:
                raise LaunchError(f"{slot.label} is missing from inputs")
            try:
                arrays[slot.word] = slot, np.asarray(given[key])
            except ValueError:
                raise LaunchError(f"{slot.label} takes an array, not uneven lists") from None
        axes = 2 if self.stage == "Fragment" else 1
        shapes = [
            array.shape[:axes]
            for slot, array in arrays.values()
            if array.ndim == axes + len(slot.about.dtype.shape)
        ]
        wanted = "(width, height)" if axes == 2 else "the number of vertices"
        if size is None and not shapes:
            raise LaunchError(
                f"a {self.stage} shader needs size, which is {wanted}, or inputs that tell it"
            )
        bound.size, count = triple("size", shapes[0][::-1] if size is None else size, 1)
        if count != axes:
            raise LaunchError(f"size is {wanted}, not {size!r}")
        bound.outputs = Outputs()
        return {
            word: _attribute(slot, array, bound.size[:axes][::-1])
            for word, (slot, array) in arrays.items()
        }

    def _output(self, bound: Bound, slot: Slot) -> Array:
        outputs, attribute = bound.outputs, slot.about
        assert outputs is not None
        rows = bound.size[: 2 if self.stage == "Fragment" else 1][::-1]
        if not attribute:
            outputs.discarded = np.ones(rows, bool)
            return outputs.discarded
        array, keys = np.zeros(rows, attribute.dtype), self.keys[slot.word]
        outputs._arrays[next(key for key in [*keys, slot.label] if key not in outputs)] = array
        outputs._aliases |= dict.fromkeys(keys[1:], array)
        return array

    def refuse_read_only(self, plan: Plan, bound: Bound) -> None:
        fixed = bound.memory.read_only
        for slot, at in zip(self.slots, self.places):
            if (
                slot.region in plan.written
                and slot.kind in ("buffer", "data")
                and bound.words[at] in fixed
                and bound.words[at + 1]
            ):
                raise LaunchError(f"{slot.label} is read-only, and the kernel writes to it")
        labels = [
            slot.label for slot, formats in zip(self.textures, bound.formats) for _ in formats
        ]
        for number in plan.written_images:
            start = number * textures.RECORD_WORDS
            if any(
                word in fixed
                for word in bound.image_words[
                    start + len(abi.IMAGE) : start + textures.RECORD_WORDS
                ]
            ):
                raise LaunchError(f"{labels[number]} is read-only, and the kernel writes to it")

    def grid(
        self, global_size: Any, local_size: Any, global_offset: Any, groups: Any, size: Any
    ) -> Grid:
        given = {
            "global_size": global_size,
            "local_size": local_size,
            "global_offset": global_offset,
            "groups": groups,
        }
        for name, value in given.items():
            if value is not None and name not in USAGE[self.stage]:
                raise self._misuse(name)
        offset = ZEROS if global_offset is None else triple("global_offset", global_offset, 0)[0]
        stated = self.program.entry.local_size
        required = triple("the work-group size", stated, 1, 1)[0] if stated else None
        if size:
            return Grid(size, ONES, offset).checked()
        needed = "groups" if self.program.is_shader else "global_size"
        if given[needed] is None:
            raise LaunchError(f"a {self.stage} entry point needs {needed}")
        if self.program.is_shader:
            local = required or ONES
            x, y, z = (count * each for count, each in zip(triple("groups", groups, 1)[0], local))
            return Grid((x, y, z), local).checked()
        whole, axes = triple("global_size", global_size, 1)
        if local_size is None:
            return Grid(whole, required or grids.default_local(whole), offset, axes).checked()
        local, local_axes = triple("local_size", local_size, 1, 1)
        if local_axes != axes:
            raise LaunchError(f"global_size has {axes} dimensions, and local_size has {local_axes}")
        if required and local != required:
            raise LaunchError(f"the kernel requires a local_size of {required}, not {local}")
        return Grid(whole, local, offset, axes).checked()


def _attribute(slot: Slot, given: Array, rows: tuple[int, ...]) -> Array:
    """One value may stand for all rows. Floats are rounded to fit; integers must fit already."""
    dtype = slot.about.dtype
    shape = (*rows, *dtype.shape)
    if given.shape not in (shape, dtype.shape):
        raise LaunchError(f"{slot.label} takes an array of shape {shape}, not {given.shape}")
    if (
        given.dtype.kind not in ("iuf" if dtype.base.kind == "f" else "iu")
        and given.dtype != dtype.base
    ):
        raise LaunchError(f"{slot.label} takes {dtype.base}, not {given.dtype}")
    array = np.ascontiguousarray(np.broadcast_to(given, shape), dtype.base)
    if dtype.base.kind in "iu" and given.dtype != dtype.base and not (array == given).all():
        raise LaunchError(f"{slot.label} takes {dtype.base}, which cannot hold these values")
    return array
