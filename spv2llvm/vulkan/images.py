"""OpenCL's images and samplers, as a shader's.

Vulkan has no sampler that a shader can make, so one that the kernel declares is computed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, I32, VOID, Type
from spv2llvm.ir.values import Argument, Inst, Value
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import table
from spv2llvm.vulkan.kernel import Call, Kernel, Routine, whole
from spv2llvm.vulkan.shader import at_binding, decoration

HANDLES = ("SampledImage", "ConstantSampler")  # which are looked through, and then dropped
OPERAND, DIM, ADDRESSING = map(table, ("ImageOperands", "Dim", "SamplerAddressingMode"))
AXES = {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3}
READ_ONLY, WRITE_ONLY = 0, 1  # of AccessQualifier
SAMPLED, STORAGE = 1, 2  # as an image's type says how it is used
FIRST_OPERANDS = {"ImageRead": 2, "ImageSampleExplicitLod": 2, "ImageWrite": 3}  # before the mask


def _accesses(image: Value, users: Mapping[Value, Sequence[Inst]]) -> Iterator[Inst]:
    for user in users.get(image, ()):
        if name_of(user) == "SampledImage":
            yield from _accesses(user, users)
        elif name_of(user) in FIRST_OPERANDS:
            yield user
        elif not name_of(user).startswith("ImageQuery"):
            raise UnsupportedError("an image is chosen as the kernel runs, or is kept in memory")


def _texel(access: Inst) -> tuple[Type, bool]:
    """The type of its channels, and whether that is a signed integer."""
    name = name_of(access)
    type = (access.operands[2] if name == "ImageWrite" else access).type.scalar
    mask = [each.known or 0 for each in access.operands[FIRST_OPERANDS[name] :]][:1]
    is_signed = type.kind == "int" and any(each & OPERAND["SignExtend"] for each in mask)
    return FLOAT if type.kind == "float" else I32, is_signed


def bind(
    kernel: Kernel, index: int, argument: Argument, users: Mapping[Value, Sequence[Inst]]
) -> Value:
    """Declares it at the binding of its index, with the channels that the kernel uses."""
    shader, type, notes = kernel.shader, argument.type, at_binding(index)
    if type.name == "spirv.Sampler":
        decl = Decl("TypeSampler")
    elif type.name == "spirv.Image" and len(type.numbers) == 7:
        texels = set(map(_texel, _accesses(argument, users)))
        if len(texels) > 1:
            raise UnsupportedError(f"the image of argument {index} is used with several types")
        texel, is_signed = texels.pop() if texels else (FLOAT, False)
        dim, _, arrayed, multisampled, *_, access = type.numbers
        numbers = [dim, 0, arrayed, multisampled, STORAGE if access != READ_ONLY else SAMPLED, 0]
        decl = Decl(
            "TypeImage", shader.signed(texel) if is_signed else shader.decl(texel), *numbers
        )
        type = types.target("spirv.SignedImage" if is_signed else "spirv.Image", [texel], numbers)
        notes += [decoration("NonReadable")] * (access == WRITE_ONLY)
        notes += [decoration("Coherent")] * (access not in (READ_ONLY, WRITE_ONLY))
    else:
        raise UnsupportedError(f"argument {index} is a {type.name}, which a shader cannot be given")
    return kernel.b.load(type, shader.variable(argument.name, "UniformConstant", type, decl, notes))


class Image(NamedTuple):
    """An image of the shader."""

    kernel: Routine
    value: Expr

    @property
    def axes(self) -> int:
        return AXES[DIM.name(self.value.type.numbers[0])]

    @property
    def coordinates(self) -> int:
        """How many a texel has: also the layer of an array."""
        return self.axes + self.value.type.numbers[2]

    @property
    def is_sampled(self) -> bool:
        return self.value.type.numbers[4] == SAMPLED

    @property
    def has_levels(self) -> bool:
        dim, _, _, multisampled, *_ = self.value.type.numbers
        return self.is_sampled and not multisampled and dim != DIM["Buffer"]

    @property
    def texel(self) -> Type:
        return types.vector(self.value.type.fields[0], 4)

    def sizes(self, level: Expr | int = 0) -> Vector:
        type = types.vector(I32, self.coordinates) if self.coordinates > 1 else I32
        if self.has_levels:
            return self.kernel.scalars(
                self.kernel.op("ImageQuerySizeLod", type, self.value, level).value
            )
        return self.kernel.scalars(self.kernel.op("ImageQuerySize", type, self.value).value)

    def read(self, place: Vector, operands: Sequence[Expr | int] = ()) -> Vector:
        kernel, name = self.kernel, "ImageFetch" if self.is_sampled else "ImageRead"
        at = kernel.vector(place[: self.coordinates])
        return kernel.scalars(kernel.op(name, self.texel, self.value, at, *operands).value)


def _operands(call: Call, given: Sequence[Vector]) -> list[Expr | int]:
    """A mask and its operands, without the signedness, which the image's type says."""
    mask = call.literal(given[0], "operand mask") if given else 0
    mask &= ~(OPERAND["SignExtend"] | OPERAND["ZeroExtend"])
    return [mask, *map(call.kernel.vector, given[1:])] if mask else []


def _result(call: Call, channels: Vector) -> Vector:
    return [each.to(call.type.scalar) for each in channels[: call.type.lanes or 1]]


@whole("ImageRead")
def read(call: Call, image: Vector, place: Vector, *rest: Vector) -> Vector:
    return _result(call, Image(call.kernel, image[0]).read(place, _operands(call, rest)))


@whole("ImageWrite")
def write(call: Call, handle: Vector, place: Vector, texel: Vector, *rest: Vector) -> None:
    kernel, image = call.kernel, Image(call.kernel, handle[0])
    channels = [each.to(image.texel.scalar) for each in texel]
    at, whole = kernel.vector(place[: image.coordinates]), kernel.vector((channels * 4)[:4])
    kernel.op("ImageWrite", VOID, image.value, at, whole, *_operands(call, rest))


@whole("ImageQuerySize ImageQuerySizeLod")
def size(call: Call, image: Vector, level: Vector | None = None) -> Vector:
    return _result(call, Image(call.kernel, image[0]).sizes(level[0].to(I32) if level else 0))


@whole("ImageQueryLevels ImageQuerySamples")
def count(call: Call, image: Vector) -> Expr:
    return call.kernel.op(call.name, I32, image[0]).to(call.type)


class Tap(NamedTuple):
    """A texel along one axis that a sample blends in."""

    at: Expr
    weight: Expr
    is_inside: Expr


# From a normalised coordinate to one between 0 and 1.
WRAPS: dict[str, Callable[[Expr], Expr]] = {
    "Repeat": lambda s: s - s.call("floor"),
    "RepeatMirrored": lambda s: abs(s - ((s * 0.5).call("roundeven") * 2)),
}


def _taps(at: Expr, size: Expr, addressing: str, is_normalised: bool, blends: bool) -> list[Tap]:
    """As in OpenCL's section on image addressing and filtering."""
    weights = [at.to(FLOAT).lift(1)]
    if at.is_float:
        extent = size.to(FLOAT)
        at = WRAPS[addressing](at) if addressing in WRAPS else at
        at = (at * extent if is_normalised else at) - (0.5 if blends else 0)
        at = at.max(-2).min(extent + 1)
        if blends:
            weights = [1 - (at - at.call("floor")), at - at.call("floor")]
        at = at.call("floor").to(I32)
    found = []
    for step, weight in enumerate(weights):
        index = at + step
        if addressing == "Repeat":
            index = (index < 0).select(index + size, (index >= size).select(index - size, index))
        is_inside = index.below(size) | (addressing != "Clamp")
        found.append(Tap(index.min(size - 1).max(0), weight, is_inside))
    return found


def _computed_sample(call: Call, image: Image, sampler: Value, place: Vector) -> Vector:
    mode, is_normalised, is_linear = (each.known or 0 for each in sampler.operands)
    sizes, blends = image.sizes(), bool(is_linear) and image.texel.scalar is FLOAT
    taps = [
        _taps(at, size, ADDRESSING.name(mode), bool(is_normalised), blends)
        for at, size in zip(place[: image.axes], sizes)
    ]
    layer = [
        (at.call("roundeven").max(0).min(2.0**30).to(I32) if at.is_float else at)
        .min(size - 1)
        .max(0)
        for at, size in list(zip(place, sizes))[image.axes :]
    ]
    total: Vector = []
    for corner in product(*taps):
        is_inside = reduce(Expr.__and__, [tap.is_inside for tap in corner])
        texel = [
            is_inside.select(each, 0) for each in image.read([tap.at for tap in corner] + layer)
        ]
        if len(taps[0]) > 1:
            weight = reduce(Expr.__mul__, [tap.weight for tap in corner])
            texel = [each * weight for each in texel]
        total = [before + each for before, each in zip(total, texel)] or texel
    return total


@whole("ImageSampleExplicitLod")
def sample(call: Call, sampled: Vector, place: Vector, *rest: Vector) -> Vector:
    kernel, pair = call.kernel, sampled[0].value
    if name_of(pair) != "SampledImage":
        raise UnsupportedError("a sampled image is chosen as the kernel runs")
    image, sampler = Image(kernel, kernel.expr(pair.operands[0])), pair.operands[1]
    if name_of(sampler) == "ConstantSampler":
        level = rest[1][0].value if len(rest) == 2 else None
        if not level or getattr(level, "real", math.nan) != 0:
            raise UnsupportedError("a sampler that the kernel declares can only read level 0")
        return _result(call, _computed_sample(call, image, sampler, place))
    # An integer names a texel, whose middle is half further on.
    at = [
        each if each.is_float else each.to(FLOAT) + 0.5 * (axis < image.axes)
        for axis, each in enumerate(place)
    ]
    own = image.value.type
    type = types.target(own.name.replace("Image", "SampledImage"), own.fields, own.numbers)
    combined = kernel.op("SampledImage", type, image.value, kernel.expr(sampler))
    operands = [combined, kernel.vector(at[: image.coordinates]), *_operands(call, rest)]
    return _result(call, kernel.scalars(kernel.op(call.name, image.texel, *operands).value))
