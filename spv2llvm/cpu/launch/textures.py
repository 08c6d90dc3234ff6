"""Images and samplers, checked against the types that a kernel declares for them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Format
from spv2llvm.cpu.launch.arguments import Array, Memory, as_array, described
from spv2llvm.cpu.library.images.texels import SIZES, ImageType
from spv2llvm.cpu.program import Slot
from spv2llvm.cpu.resources import Image, Sampler
from spv2llvm.errors import LaunchError

DEFAULT_SAMPLER = Sampler()
STATED_FORMAT = re.compile(r"(Rgba|Rg|R)(\d+)(f|Snorm|i|ui|)")
STATED_KINDS = {"f": "f", "Snorm": "i", "i": "i", "ui": "u", "": "u"}  # NumPy's


def _sizes(texels: Array, shape: ImageType, label: str) -> dict[str, int]:
    layers = ["layers"] if shape.has_layers else []
    samples = ["samples"] if shape.multisampled else []
    names, given = [*layers, *reversed(SIZES[: shape.axes]), *samples, "channels"], texels.shape
    if shape.dim == "Cube" and shape.arrayed and given[1:2] == (6,) and texels.ndim == 5:
        given = (6 * given[0], *given[2:])
    if len(given) != len(names) or given[-1] > 4 or not 0 < min(given) <= max(given) < 1 << 31:
        raise LaunchError(
            f"{label} takes texels of shape ({', '.join(names)}), "
            f"with 1 to 4 channels; not {texels.shape}"
        )
    sizes = dict(zip(names, given))
    if shape.dim == "Cube":
        has_faces = sizes["layers"] % 6 == 0 if shape.arrayed else sizes["layers"] == 6
        if sizes["width"] != sizes["height"] or not has_faces:
            raise LaunchError(
                f"{label} is a cube, which takes six square layers; not {texels.shape}"
            )
    return sizes


def _check_type(slot: Slot, shape: ImageType, texels: Array) -> None:
    dtype, type = texels.dtype, slot.type
    if dtype.kind not in "iuf" or dtype.itemsize > 8 or not dtype.isnative:
        raise LaunchError(f"{slot.label} cannot hold texels of {dtype}")
    if type.fields[0].kind == "int" and dtype.kind != ("i" if "Signed" in type.name else "u"):
        sign = "signed" if "Signed" in type.name else "unsigned"
        raise LaunchError(f"{slot.label} takes {sign} integers, not {dtype}")
    if stated := STATED_FORMAT.fullmatch(shape.format):
        channels, bits, suffix = stated.groups()
        wanted = np.dtype(f"{STATED_KINDS[suffix]}{int(bits) // 8}")
        if (dtype, texels.shape[-1]) != (wanted, len(channels)):
            raise LaunchError(
                f"{slot.label} has the format {shape.format}: "
                f"{len(channels)} channels of {wanted}, not {texels.shape[-1]} of {dtype}"
            )


def _record(slot: Slot, image: Any, memory: Memory) -> tuple[Format, list[int]]:
    label, shape = slot.label, ImageType.of(slot.type)
    if not isinstance(image, Image):
        raise LaunchError(f"{label} takes a spv2llvm.Image, not {described(image)}")
    if not isinstance(image.sampler, Sampler | None):
        raise LaunchError(
            f"the sampler of {label} must be a spv2llvm.Sampler, not {described(image.sampler)}"
        )
    if not isinstance(image.mips, list | tuple):
        raise LaunchError(f"the mips of {label} are a list of arrays, not {described(image.mips)}")
    texels = as_array(image.texels, label)
    sizes = _sizes(texels, shape, label)
    _check_type(slot, shape, texels)
    levels = [texels, *(as_array(level, label) for level in image.mips)]
    if len(levels) > abi.MOST_LEVELS:
        raise LaunchError(f"{label} has more than {abi.MOST_LEVELS} mip levels")
    for number, level in enumerate(levels[1:], 1):
        wanted = {
            name: max(size >> number, 1) if name in SIZES else size for name, size in sizes.items()
        }
        if _sizes(level, shape, label) != wanted or level.dtype != texels.dtype:
            raise LaunchError(
                f"mip level {number} of {label} takes {texels.dtype} "
                f"with shape {tuple(wanted.values())}, not {described(level)}"
            )
    fields = sizes | {"levels": len(levels), "fragment_mask": 0}
    if image.fragment_mask is not None:
        mask = as_array(image.fragment_mask, f"the fragment mask of {label}")
        if not shape.multisampled or mask.shape != texels.shape[:-2] or mask.dtype != np.uint32:
            raise LaunchError(
                f"a fragment mask has a uint32 for each pixel of a multisampled image; "
                f"{label} got {described(mask)}"
            )
        fields["fragment_mask"] = memory.add(mask, label)[0]
    words = [fields.get(name, 1) for name in abi.IMAGE]
    words += [memory.add(level, label)[0] for level in levels]
    sampler = (image.sampler or DEFAULT_SAMPLER) if "Sampled" in slot.type.name else None
    kind, bits = texels.dtype.kind, 8 * texels.itemsize
    has_mips, has_mask = len(levels) > 1, image.fragment_mask is not None
    return Format(kind, bits, sizes["channels"], has_mips, has_mask, sampler), words


def bind(slot: Slot, given: Sequence[Any], memory: Memory) -> tuple[tuple[Any, ...], list[int]]:
    """The descriptors' formats, and their records for the launch's table."""
    formats: list[Format | Sampler] = []
    table: list[int] = []
    for each in given:
        if slot.kind == "sampler" and not isinstance(each, Sampler):
            raise LaunchError(f"{slot.label} takes a spv2llvm.Sampler, not {described(each)}")
        format, words = (each, []) if slot.kind == "sampler" else _record(slot, each, memory)
        formats.append(format)
        table += words + [0] * (abi.IMAGE_WORDS - len(words))
    return tuple(formats), table
