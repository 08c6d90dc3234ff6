"""What the caller gives, as the words of a launch. Anything that does not fit is a LaunchError."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import addressof, c_char
from types import SimpleNamespace
from typing import Any

import numpy as np

from spv2llvm.cpu.abi import SMALL
from spv2llvm.cpu.launch.elements import Elements
from spv2llvm.cpu.program import Slot
from spv2llvm.cpu.resources import Image, LocalMemory, Sampler
from spv2llvm.errors import LaunchError

Array = np.ndarray[Any, Any]
ARRAY: Any = np.ndarray  # whose stubs do not say that it is a buffer


USAGE = {
    "Kernel": "arguments and global_size, with local_size and global_offset if wanted",
    "GLCompute": "bindings, push_constants and groups",
    "Fragment": "size, inputs, bindings and push_constants",
    "Vertex": "inputs or size, bindings and push_constants, with global_offset if wanted",
}


def misuse(stage: str, what: str) -> LaunchError:
    return LaunchError(f"a {stage} entry point does not take {what}; it takes {USAGE[stage]}")


def only_key(given: Mapping[Any, Any], keys: Iterable[Any], label: str, keyword: str) -> Any:
    """Under which something that is known by all these keys was given."""
    found = [key for key in keys if key in given]
    if not found:
        raise LaunchError(f"{label} is missing from {keyword}")
    for key in found[1:]:
        if given[key] is not given[found[0]]:
            raise LaunchError(f"{label} is given twice, as {found[0]!r} and as {key!r}")
    return found[0]


def described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"numpy.{value.dtype}" if isinstance(value, np.generic) else type(value).__name__


def _from_dlpack(tensor: Any) -> Array:
    """Before DLPack 1.0 only writable memory was exported, yet NumPy takes it to be read-only."""
    array = np.from_dlpack(tensor)
    try:
        tensor.__dlpack__(max_version=(1, 0))
    except TypeError:
        face = array.__array_interface__ | {"data": (array.ctypes.data, False)}
        return np.asarray(SimpleNamespace(__array_interface__=face, owner=array))
    return array


def as_array(value: Any, label: str) -> Array:
    """The same memory, never a copy."""
    array: Array = value
    if not isinstance(value, np.ndarray):
        try:
            if isinstance(value, np.generic | str | Image | LocalMemory):
                raise TypeError
            is_dlpack = hasattr(value, "__dlpack__")
            array = _from_dlpack(value) if is_dlpack else np.asarray(memoryview(value))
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
        # Labels with addresses, as a writable view of the same bytes may be given too.
        self.read_only: list[tuple[str, int]] = []
        self.held: list[Any] = []

    def add(self, value: Any, label: str, elements: Elements | None = None) -> tuple[int, int]:
        """Its address and its size."""
        try:  # the quickest way to an address, which also shows that the array is writable
            if type(value) is not ARRAY or value.dtype.hasobject:
                raise TypeError
            held: Any = c_char.from_buffer(value)
            span = addressof(held), value.nbytes
        except (TypeError, ValueError, BufferError):
            if value is None:
                return 0, 0
            held = value = as_array(value, label)
            span = held.ctypes.data, held.nbytes
            if not held.flags.writeable:
                self.read_only.append((label, span[0]))
        if elements and value.dtype not in elements.fitting:
            elements.check(value.dtype, label)
        self.held.append(held)
        self.spans.append(span)
        return span

    def keep(self, words: Sequence[int]) -> int:
        """The address of a table."""
        self.held.append(np.array(words, np.uint64))
        return int(self.held[-1].ctypes.data)

    def facts(self) -> tuple[bool, bool]:
        """Whether any array needs 64-bit indices, and whether any two overlap."""
        is_large, overlap, end = False, False, 0
        for start, size in sorted(self.spans):
            is_large, overlap, end = is_large or size >= SMALL, overlap or start < end, start + size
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


def _fits(number: Any, dtype: np.dtype[Any]) -> bool:
    """SPIR-V does not say whether a kernel's integer is signed, so either reading will do."""
    if dtype.kind == "f":
        is_real = isinstance(number, numbers.Real | np.bool_)
        return is_real and not np.finfo(dtype).max.item() < abs(number) < np.inf
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    is_whole = isinstance(number, numbers.Integral | np.bool_)
    return is_whole and dtype.kind != "V" and -(1 << bits - 1) <= int(number) < 1 << bits


def _fill_numbers(target: Array, value: Any, label: str) -> None:
    dtype = target.dtype
    try:
        given = np.array(value, object)
    except ValueError:  # arrays of different shapes
        given = np.array(None)
    if given.ndim == target.ndim > 0:
        lanes = given.shape[-1]
        if lanes < target.shape[-1] <= 2 * lanes <= 8:
            target = target[..., :lanes]  # the rest is padding
    if given.shape != target.shape or not all(_fits(each, dtype) for each in given.flat):
        wanted = f"{dtype} with shape {target.shape}" if target.shape else dtype
        raise LaunchError(f"{label} takes {wanted}, which cannot hold {value!r:.80}")
    if dtype.kind == "f":
        target[...] = given
    elif given.size:
        modulus = 2 if dtype.kind == "b" else 1 << 8 * dtype.itemsize
        bits = np.array([int(each) % modulus for each in given.flat], f"u{dtype.itemsize}")
        target[...] = bits.view(dtype).reshape(given.shape)


def _is_alike(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    is_whole = given.kind in "iub" and wanted.kind in "iub"
    return (is_whole or given.kind == wanted.kind) and given.itemsize == wanted.itemsize


def _value_bytes(value: Any, dtype: np.dtype[Any], label: str) -> bytes:
    """NumPy's values must have the right type already, unless they are records."""
    if not isinstance(value, np.generic | np.ndarray):
        return as_array(value, label).tobytes()
    data, scalar = value.tobytes(), dtype.base
    is_record = bool(scalar.names or value.dtype.names)
    fits = is_record or (_is_alike(value.dtype, scalar) and (dtype.shape or not value.ndim))
    if not fits or not value.dtype.isnative or value.dtype.hasobject:
        raise LaunchError(f"{label} takes a value of {dtype}, not {described(value)}")
    is_padded = not is_record and dtype.shape == (4,) and value.size == 3
    return data + bytes(scalar.itemsize) if is_padded else data


def value_packer(slot: Slot, size: int, pushed: Elements | None) -> Callable[[Any], bytes]:
    """`pushed` is given for push constants, which may be longer than the shader's block."""
    dtype: np.dtype[Any] = slot.dtype
    quick: dict[type, Callable[[Any], bytes]] = {}
    if not dtype.shape and dtype.kind in "iuf":
        if dtype.kind == "f":  # only the standard sizes refuse a number that is too large
            quick = dict.fromkeys((dtype.type, int, float), struct.Struct("=" + dtype.char).pack)
        else:
            alike = [np.dtype(f"{kind}{dtype.itemsize}") for kind in "iu"]
            quick = {each.type: struct.Struct(each.char).pack for each in alike}
            quick[int] = struct.Struct(dtype.char).pack

    def converted(value: Any) -> bytes:
        if isinstance(value, Image | Sampler | LocalMemory | str | None):
            raise LaunchError(f"{slot.label} takes a value of {dtype}, not {described(value)}")
        is_pythons = isinstance(value, numbers.Number | Mapping | tuple | list)
        if is_pythons and not isinstance(value, np.generic):
            block = np.zeros(1, dtype)
            fill(block[0, ...], value, slot.label)
            return block.tobytes()[:size]
        if pushed and isinstance(value, np.generic | np.ndarray):
            pushed.check(value.dtype, slot.label)
        data = _value_bytes(value, dtype, slot.label)
        if len(data) < size or (len(data) > size and not pushed):
            raise LaunchError(f"{slot.label} takes {size} bytes, not {len(data)}")
        return data[:size]

    def packed(value: Any) -> bytes:
        if type(value) is bytes and len(value) == size:
            return value
        try:
            return quick[type(value)](value)
        except (KeyError, struct.error, OverflowError):
            pass  # so that a refusal is not shown as caused by this
        return converted(value)

    return packed
