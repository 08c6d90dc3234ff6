"""The inputs and outputs of fragment and vertex shaders: arrays with a row for each invocation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from spv2llvm.cpu.launch.arguments import Array, described, only_key
from spv2llvm.cpu.launch.grids import Triple, triple
from spv2llvm.cpu.program import Program, Slot
from spv2llvm.errors import LaunchError
from spv2llvm.reflection import Attribute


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


def _keys(program: Program, attribute: Attribute) -> list[Any]:
    """By which an input or an output is known, the usual one first."""
    if attribute.built_in:
        return [attribute.built_in, *filter(None, [attribute.name])]
    return [attribute.location, *filter(None, [attribute.name]), program.place(attribute)]


@contextmanager
def allocating(size: tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except (MemoryError, ValueError):  # NumPy raises the second for what no address can reach
        raise LaunchError(f"there is not enough memory for a size of {size}") from None


class Attributes:
    def __init__(self, program: Program) -> None:
        self.stage = program.entry.stage
        self.axes = 2 if self.stage == "Fragment" else 1
        self.inputs, self.outputs = program.slots_of("input"), program.slots_of("output")
        self.slots = [*self.inputs, *self.outputs]
        self.keys = {slot.word: _keys(program, slot.attribute) for slot in self.slots if slot.about}
        declared = [each for each in program.entry.inputs if not each.built_in]
        self.known_keys = [key for each in declared for key in _keys(program, each)]

    def bind(self, inputs: Any, size: Any) -> tuple[Triple, list[Array], Outputs]:
        """The size of the launch, an array for each of `slots`, and the call's result."""
        given = self._given(inputs)
        whole = self._size(given, size)
        rows, outputs = whole[: self.axes][::-1], Outputs()
        with allocating(rows[::-1]):
            arrays = [_input(slot, array, rows) for slot, array in zip(self.inputs, given)]
            arrays += [self._output(outputs, slot, rows) for slot in self.outputs]
        return whole, arrays, outputs

    def _given(self, inputs: Any) -> list[Array]:
        if not isinstance(inputs, Mapping):
            raise LaunchError(f"inputs is a dict, by location or by name; not {described(inputs)}")
        for key in inputs:
            if key not in self.known_keys:
                raise LaunchError(f"the shader has no input {key!r}")
            if not isinstance(key, str | tuple) and self.known_keys.count(key) > 1:
                raise LaunchError(
                    f"several inputs share location {key}, "
                    "so give them by name or by (location, component)"
                )
        arrays = []
        for slot in self.inputs:
            key = only_key(inputs, self.keys[slot.word], slot.label, "inputs")
            try:
                arrays.append(np.asarray(inputs[key]))
            except ValueError:
                raise LaunchError(f"{slot.label} takes an array, not uneven lists") from None
        return arrays

    def _size(self, given: list[Array], size: Any) -> Triple:
        shapes = [
            array.shape[: self.axes]
            for slot, array in zip(self.inputs, given)
            if array.ndim == self.axes + len(slot.dtype.shape)
        ]
        wanted = "(width, height)" if self.axes == 2 else "the number of vertices"
        if size is None and not shapes:
            raise LaunchError(
                f"a {self.stage} shader needs size, which is {wanted}, or inputs that tell it"
            )
        whole, axes = triple("size", shapes[0][::-1] if size is None else size, 1)
        if axes != self.axes:
            raise LaunchError(f"size is {wanted}, not {size!r}")
        return whole

    def _output(self, outputs: Outputs, slot: Slot, rows: tuple[int, ...]) -> Array:
        if not slot.about:
            outputs.discarded = np.ones(rows, bool)
            return outputs.discarded
        array, keys = np.zeros(rows, slot.dtype), self.keys[slot.word]
        outputs._arrays[next(key for key in [*keys, slot.label] if key not in outputs)] = array
        outputs._aliases |= dict.fromkeys(keys[1:], array)
        return array


def _input(slot: Slot, given: Array, rows: tuple[int, ...]) -> Array:
    """One value may stand for all rows. Floats are rounded to fit; integers must fit already."""
    dtype = slot.dtype
    shape = (*rows, *dtype.shape)
    if given.shape not in (shape, dtype.shape):
        raise LaunchError(f"{slot.label} takes an array of shape {shape}, not {given.shape}")
    kinds = "iuf" if dtype.base.kind == "f" else "iu"
    if given.dtype.kind not in kinds and given.dtype != dtype.base:
        raise LaunchError(f"{slot.label} takes {dtype.base}, not {given.dtype}")
    array = np.ascontiguousarray(np.broadcast_to(given, shape), dtype.base)
    if dtype.base.kind in "iu" and given.dtype != dtype.base and not (array == given).all():
        raise LaunchError(f"{slot.label} takes {dtype.base}, which cannot hold these values")
    return array
