"""Finding, reading and writing the texels of one image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Format
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.errors import LaunchError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, I32, I64, Type
from spv2llvm.ir.values import Flags, Value
from spv2llvm.library import conversions
from spv2llvm.library.integers import saturate
from spv2llvm.library.registry import Vector
from spv2llvm.spirv.grammar import table

KINDS = {"f": "float", "i": "int", "u": "uint"}
SIZES = ("width", "height", "depth")


class ImageType(NamedTuple):
    """What an image's type says."""

    dim: str
    arrayed: bool
    multisampled: bool
    format: str

    @staticmethod
    def of(type: Type) -> ImageType:
        dim, _, arrayed, multisampled, _, format = type.numbers[:6]
        format_name = table("ImageFormat").name(format)
        return ImageType(table("Dim").name(dim), bool(arrayed), bool(multisampled), format_name)

    @property
    def axes(self) -> int:
        return {"1D": 1, "Buffer": 1, "3D": 3}.get(self.dim, 2)

    @property
    def has_layers(self) -> bool:
        return self.arrayed or self.dim == "Cube"


class Texels:
    def __init__(
        self, kernel: KernelBuilder, label: str, number: Expr, shape: ImageType, format: Format
    ) -> None:
        self.kernel, self.label, self.shape, self.format = kernel, label, shape, format
        self.number = number
        self.flags: Flags = ()  # of its loads and stores
        is_float = format.kind == "f"
        self.channel = types.FLOATS[format.bits] if is_float else types.integer(format.bits)

    def word(self, index: Expr | int) -> Expr:
        """Of the image's record in the launch's table."""
        table = self.kernel.word(abi.WORD["images"])
        return self.kernel.peek(table, self.number * abi.IMAGE_WORDS + index)

    def field(self, name: str) -> Expr:
        return self.word(abi.IMAGE.index(name)).to(I32)

    def sizes(self, level: Expr) -> Vector:
        """Along each axis, and then the number of layers if there are any."""
        sizes = [self.field(name) for name in SIZES[: self.shape.axes]]
        if level.value.known != 0:
            sizes = [size.lshr(level & 31).max(1) for size in sizes]
        return [*sizes, self.field("layers")] if self.shape.has_layers else sizes

    def index(self, place: Sequence[Expr], sizes: Sequence[Expr]) -> Expr:
        """The first coordinate changes fastest."""
        type = self.kernel.id_type
        pairs = [(at.to(type, False), size.to(type, False)) for at, size in zip(place, sizes)]
        total, _ = pairs.pop()
        for at, size in reversed(pairs):
            total = total * size + at
        return total

    def address(self, level: Expr, index: Expr) -> Value:
        kernel, start = self.kernel, self.word(len(abi.IMAGE))
        distance = index.to(I64) * (self.format.channels * self.format.bits // 8)
        base = kernel.host(start)
        if level.value.known != 0:  # one base for all lanes, whatever their levels
            distance = self.word(level + len(abi.IMAGE)) - start + distance
        return kernel.offset(base, distance)

    def _unit(self) -> Type:
        """Small channels move together."""
        bits = self.format.bits * self.format.channels
        is_small = self.format.bits < 32 and bits in (16, 32, 64)
        return types.integer(bits) if is_small else self.channel

    def _require_fit(self, type: Type) -> None:
        format = self.format
        reads_as_float = format.kind == "f" or format.bits <= 16
        if not (reads_as_float if type.kind == "float" else format.kind != "f"):
            wanted = "floats, or 8-bit or 16-bit integers" if type.kind == "float" else "integers"
            raise LaunchError(
                f"{self.label} is used as an image of {wanted}, "
                f"and holds {KINDS[format.kind]}{format.bits}"
            )

    def require_words(self) -> None:
        if self.format.channels != 1 or self.format.bits < 32:
            raise LaunchError(
                f"{self.label} is used atomically, so it needs one channel of 32 or 64 bits"
            )

    def read(self, address: Value, type: Type) -> Vector:
        """The channels that there are, as floats or integers of this type."""
        kernel, unit, format = self.kernel, self._unit(), self.format
        self._require_fit(type)
        size = kernel.layout.size(unit)
        units = [
            kernel.load_scalar(unit, kernel.offset(address, at), self.flags)
            for at in range(0, format.bits * format.channels // 8, size)
        ]
        if unit is not self.channel:
            units = kernel.bitcast(units, types.vector(self.channel, format.channels))
        channels = [kernel.expr(each) for each in units]
        if type.kind == "float" and format.kind != "f":
            channels = [conversions.from_normalised(each, format.kind == "i") for each in channels]
        return [each.to(type, format.kind == "i") for each in channels]

    def write(self, address: Value, texel: Vector) -> None:
        kernel, unit, format, signed = (
            self.kernel,
            self._unit(),
            self.format,
            self.format.kind == "i",
        )
        self._require_fit(texel[0].type)
        channels = complete(texel)[: format.channels]
        if format.kind == "f":
            channels = [each.to(self.channel) for each in channels]
        elif texel[0].is_float:
            channels = [
                conversions.to_normalised(each.to(FLOAT), self.channel, signed) for each in channels
            ]
        else:
            channels = [saturate(each, signed, self.channel, signed) for each in channels]
        units = [each.value for each in channels]
        for at, value in enumerate(units if unit is self.channel else kernel.bitcast(units, unit)):
            place = kernel.offset(address, at * kernel.layout.size(unit))
            kernel.store_scalar(value, unit, place, self.flags)


def complete(channels: Vector) -> Vector:
    """Missing colours are 0, and a missing alpha is 1."""
    return channels + [channels[0].lift(value) for value in (0, 0, 0, 1)[len(channels) :]]
