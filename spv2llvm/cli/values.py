"""Parses the arguments of `spv2llvm run`, and turns its results into text or files."""

from __future__ import annotations

import io
import re
from types import ModuleType
from typing import Any

import numpy as np

from spv2llvm.cli.options import number
from spv2llvm.cpu.launch.arguments import Array, fill
from spv2llvm.cpu.resources import FILTERS, LocalMemory, Sampler
from spv2llvm.errors import LaunchError

ARRAY = re.compile(r"([a-z]+\d*)(?:\[(\d+(?:[x,]\d+)*)\])?(?::(.*))?")
C_TYPES = {"char": "i8", "short": "i16", "int": "i32", "long": "i64"}
C_TYPES |= {f"u{name}": f"u{short[1:]}" for name, short in C_TYPES.items()}
C_TYPES |= {"half": "f16", "float": "f32", "double": "f64"}
SCALAR = re.compile(r"(i|u|f)(?:nt|int|loat)?(8|16|32|64)")
EXTENSIONS = (".npy", ".png")


def _pillow() -> ModuleType:
    try:
        from PIL import Image
    except ImportError:
        raise LaunchError("PNG files need Pillow: pip install 'spv2llvm[png]'") from None
    return Image


def is_file(word: str) -> bool:
    return word.lower().endswith(EXTENSIONS)


def is_blank(word: str) -> bool:
    """Whether it is an array of zeros, which is there to be written."""
    return word.endswith("]") and bool(ARRAY.fullmatch(word))


def _load(path: str) -> Array:
    with open(path, "rb") as file:
        try:
            if path.lower().endswith(".npy"):
                array = np.lib.format.read_array(file, allow_pickle=False)
                return np.require(array, array.dtype.newbyteorder("="), ("C", "W"))
            picture = _pillow().open(file, formats=["PNG"])
            if picture.mode.startswith("I"):  # 16-bit grey, which conversion would clip
                grey = np.array(picture, np.uint16)
                return np.dstack([grey, grey, grey, np.full_like(grey, 0xFFFF)])
            return np.array(picture.convert("RGBA"))
        except LaunchError:
            raise
        except Exception as error:  # the decoders raise many kinds
            raise LaunchError(f"{path} cannot be read: {error}") from None


def _numbers(text: str) -> list[Any]:
    first, dots, last = text.partition("..")
    return list(range(int(first), int(last))) if dots else list(map(number, text.split(",")))


def _array(word: str, type: str, shape: str | None, content: str | None) -> Array:
    scalar = SCALAR.fullmatch(C_TYPES.get(type, type))
    if not scalar or not (shape or content):
        raise ValueError
    numbers = _numbers(content or "0")
    given = np.zeros(len(numbers), f"{scalar[1]}{int(scalar[2]) // 8}")
    fill(given, numbers, repr(word))
    if not shape:
        return given
    lengths = [int(each) for each in re.split("[x,]", shape)]
    return np.full(lengths, given[0]) if given.size == 1 else given.reshape(lengths)


def sampler(text: str) -> Sampler:
    """Parses words such as `nearest,repeat` or `linear,clamp_to_edge,unnormalized`."""
    words = text.split(",")
    modes = tuple(word for word in words if word not in (*FILTERS, "unnormalized"))
    filter = "nearest" if "nearest" in words else "linear"
    return Sampler(filter, modes or "clamp_to_edge", normalized="unnormalized" not in words)


def parse(word: str) -> Any:
    kind, _, rest = word.partition(":")
    if is_file(word):
        return _load(word)
    try:
        if kind in ("local", "sampler"):
            return LocalMemory(int(rest)) if kind == "local" else sampler(rest or "linear")
        if word not in ("true", "false", "nan", "inf") and (found := ARRAY.fullmatch(word)):
            return _array(word, *found.groups())
        return _numbers(word) if "," in word else number(word)
    except (ValueError, TypeError, OverflowError):
        raise LaunchError(
            f"{word!r} is not a value, such as 2.5, x.npy, f32[16], i32:1,2,3 or local:1024"
        ) from None


def shown(array: Array) -> str:
    """The array as text. No element is left out, and each has enough digits to be read back."""
    if array.ndim > 1:
        return f"[{', '.join(map(shown, array))}]"
    return f"[{', '.join(map(str, array))}]" if array.ndim else str(array)


def encoded(path: str, array: Array) -> bytes:
    stream = io.BytesIO()
    if not path.lower().endswith(".png"):
        np.save(stream, array)
        return stream.getvalue()
    if array.dtype.kind == "f":
        array = np.rint(np.clip(np.nan_to_num(array), 0, 1) * 255).astype(np.uint8)
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.dtype != np.uint8 or not pixels.size:
        raise LaunchError(f"{path}: a PNG takes floats or bytes, shaped (height, width, channels)")
    if pixels.shape[2] == 2:  # red and green, not grey and alpha
        pixels = np.dstack([pixels, np.zeros_like(pixels[..., 0])])
    _pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(stream, "PNG")
    return stream.getvalue()
