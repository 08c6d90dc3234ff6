"""What the caller gives, as the words of a launch. Anything that does not fit is a LaunchError."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Callable, Mapping
from ctypes import addressof, c_char
from typing import Any

import numpy as np

from spv2llvm.errors import LaunchError
from spv2llvm.jit.program import Slot
from spv2llvm.jit.resources import Image, LocalMemory, Sampler

Array = np.ndarray[Any, Any]
ARRAY: Any = np.ndarray  # whose stubs do not say that it is a buffer


def described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"numpy.{value.dtype}" if isinstance(value, np.generic) else type(value).__name__


def as_array(value: Any, label: str) -> Array:
    """The same memory, never a copy."""
    array: Array = value
    if not isinstance(value, np.ndarray):
        try:
            if isinstance(value, np.generic | str | Image | LocalMemory):
                raise TypeError
            array = (
                np.from_dlpack(value)
                if hasattr(value, "__dlpack__")
                else np.asarray(memoryview(value))
            )
        except (TypeError, ValueError, BufferError, RuntimeError):
            raise LaunchError(
                f"{label} takes an array in the CPU's memory, not {described(value)}"
            ) from None
    if array.dtype.hasobject:
        raise LaunchError(f"{label} takes an array of numbers, not of Python objects")
    if not array.flags.c_contiguous:
        raise LaunchError(
            f"{label} takes a C-contiguous array, and this one is strided; "
            "see numpy.ascontiguousarray"
        )
    return array


class Memory:
    """The arrays of one launch."""

    __slots__ = ("held", "read_only", "spans")

    def __init__(self) -> None:
        self.spans: list[tuple[int, int]] = []
        self.read_only: list[int] = []  # addresses
        self.held: list[Any] = []

    def add(self, value: Any, label: str) -> tuple[int, int]:
        """Its address and its size."""
        try:  # the quickest way to an address, which also shows that the array is writable
            if type(value) is not ARRAY or value.dtype.hasobject:
                raise TypeError
            held: Any = c_char.from_buffer(value)
            span = addressof(held), value.nbytes
        except (TypeError, ValueError, BufferError):
            if value is None:
                return 0, 0
            held = as_array(value, label)
            span = held.ctypes.data, held.nbytes
            if not held.flags.writeable:
                self.read_only.append(span[0])
        self.held.append(held)
        self.spans.append(span)
        return span

    def keep(self, words: list[int]) -> int:
        """The address of a table."""
        self.held.append(np.array(words, np.uint64))
        return int(self.held[-1].ctypes.data)

    def facts(self, large: int) -> tuple[bool, bool]:
        """Whether any array is this large, and whether any two overlap."""
        is_large, overlap, end = False, False, 0
        for start, size in sorted(self.spans):
            is_large, overlap, end = is_large or size >= large, overlap or start < end, start + size
        return is_large, overlap


def fill(target: Array, value: Any, label: str) -> None:
    """Assigns numbers, sequences and mappings to part of a block, if nothing is lost by it."""
    dtype = target.dtype
    if dtype.names and not target.shape and isinstance(value, Mapping | tuple | list):
        given = value if isinstance(value, Mapping) else dict(zip(dtype.names, value))
        if set(given) != set(dtype.names) or len(value) != len(dtype.names):
            raise LaunchError(
                f"{label} takes the members {', '.join(dtype.names)}; "
                f"it was given {', '.join(map(str, value)) or 'none'}"
            )
        for name in dtype.names:
            fill(target[name], given[name], f"{name} of {label}")
    elif dtype.names == ("value",):
        fill(target["value"], value, label)
    elif dtype.names and isinstance(value, tuple | list) and len(value) == len(target):
        for index, part in enumerate(value):
            fill(target[index, ...], part, label)
    else:
        _fill_numbers(target, value, label)


def _fill_numbers(target: Array, value: Any, label: str) -> None:
    dtype, given = target.dtype, np.array(value, object)
    if (
        given.ndim == target.ndim > 0
        and given.shape[-1] < target.shape[-1] <= 2 * given.shape[-1] <= 8
    ):
        target = target[..., : given.shape[-1]]  # the rest is padding
    kind = numbers.Real if dtype.kind == "f" else numbers.Integral
    if (
        given.shape == target.shape
        and not dtype.names
        and all(isinstance(each, kind | np.bool_) for each in given.flat)
    ):
        bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
        if dtype.kind == "f":
            if all(not np.finfo(dtype).max.item() < abs(each) < np.inf for each in given.flat):
                target[...] = given
                return
        elif dtype.kind != "V" and all(-(1 << bits - 1) <= each < 1 << bits for each in given.flat):
            target[...] = (
                np.array([int(each) % (1 << bits) for each in given.flat], f"u{dtype.itemsize}")
                .view(dtype)
                .reshape(given.shape)
            )
            return
    wanted = f"{dtype}" + f" with shape {target.shape}" * bool(target.shape)
    raise LaunchError(f"{label} takes {wanted}, which cannot hold {value!r:.80}")


def value_bytes(
    value: Any, dtype: np.dtype[Any], size: int, label: str, may_be_longer: bool = False
) -> bytes:
    """NumPy's values and bytes must have the right type already; Python's are converted."""
    if isinstance(value, numbers.Number | Mapping | tuple | list) and not isinstance(
        value, np.generic
    ):
        block = np.zeros(1, dtype)
        fill(block[0, ...], value, label)
        return block.tobytes()[:size]
    data = (
        value.tobytes()
        if isinstance(value, np.generic | np.ndarray)
        else as_array(value, label).tobytes()
    )
    if isinstance(value, np.generic | np.ndarray) and not (dtype.base.names or value.dtype.names):
        kinds = {
            each.kind.replace("u", "i").replace("b", "i") for each in (dtype.base, value.dtype)
        }
        if (
            len(kinds) > 1
            or value.dtype.itemsize != dtype.base.itemsize
            or (value.ndim and not dtype.shape)
        ):
            raise LaunchError(f"{label} takes a value of {dtype}, not {described(value)}")
        data += bytes(dtype.base.itemsize) * (dtype.shape == (4,) and value.size == 3)
    if len(data) < size or (len(data) > size and not may_be_longer):
        raise LaunchError(f"{label} takes {size} bytes, not {len(data)}")
    return data[:size]


def value_packer(slot: Slot, size: int, may_be_longer: bool) -> Callable[[Any], bytes]:
    dtype: np.dtype[Any] = slot.about.dtype
    quick: dict[type, Callable[[Any], bytes]] = {}
    if not dtype.shape and dtype.kind in "iuf":
        if dtype.kind == "f":  # only the standard sizes refuse a number that is too large
            quick = dict.fromkeys((dtype.type, int, float), struct.Struct("=" + dtype.char).pack)
        else:
            alike = [np.dtype(f"{kind}{dtype.itemsize}") for kind in "iu"]
            quick = {each.type: struct.Struct(each.char).pack for each in alike}
            quick[int] = struct.Struct(dtype.char).pack

    def packed(value: Any) -> bytes:
        if type(value) is bytes and len(value) == size:
            return value
        try:
            return quick[type(value)](value)
        except (KeyError, struct.error, OverflowError):
            if isinstance(value, Image | Sampler | LocalMemory | str) or value is None:
                raise LaunchError(
                    f"{slot.label} takes a value of {dtype}, not {described(value)}"
                ) from None
            return value_bytes(value, dtype, size, slot.label, may_be_longer)

    return packed
