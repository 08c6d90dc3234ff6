"""Image instructions.

A handle holds an image's number in its low half, and a sampler's in its high half. Their formats
are part of the variant, so the code is made for just those that a handle can stand for.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from spv2llvm.jit import abi
from spv2llvm.jit.abi import Site
from spv2llvm.jit.flat import Flat
from spv2llvm.jit.library import stages
from spv2llvm.jit.library.registry import Call, Vector, union, whole
from spv2llvm.jit.library.sampling import Sampling
from spv2llvm.jit.library.texels import Format, Shape, Texels, complete
from spv2llvm.jit.program import Slot
from spv2llvm.jit.resources import Sampler
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.types import FLOAT, I1, I32, I64, Type
from spv2llvm.llvm.values import Value
from spv2llvm.spirv.grammar import OP, table
from spv2llvm.spirv.operands import enumerants

CONSTANT_ADDRESS_MODES = (
    "clamp_to_edge",
    "clamp_to_edge",
    "clamp_to_border",
    "repeat",
    "mirrored_repeat",
)
ORDERS = ("R", "RG", "RGB", "RGBA")


class Descriptor(NamedTuple):
    slot: Slot | None
    format: Format | None
    sampler: Sampler | None


def _descriptors(flat: Flat) -> list[Descriptor]:
    """By number, in the order of the launch's table."""
    if "descriptors" not in flat.state:
        slots = [slot for slot in flat.program.slots.values() if slot.kind in ("image", "sampler")]
        flat.state["descriptors"] = [
            Descriptor(slot, each, each.sampler)
            if slot.kind == "image"
            else Descriptor(slot, None, each)
            for slot, formats in zip(slots, flat.variant.formats)
            for each in formats
        ]
    found: list[Descriptor] = flat.state["descriptors"]
    return found


def _numbers(flat: Flat, slot: Slot) -> list[int]:
    return [at for at, each in enumerate(_descriptors(flat)) if each.slot is slot]


def _both_halves(number: Expr) -> Expr:
    return number | number << 32


def handle(flat: Flat, slot: Slot) -> Expr:
    return _both_halves(flat.number(I64, _numbers(flat, slot)[0]))


def _holder(flat: Flat, value: Expr, slot: Slot) -> Value:
    address = flat.private(slot.label, 8)
    flat.store_scalar(value.value, I64, address)
    flat.state["handle", address], flat.state["slot", address] = value, slot
    return address


def variable(flat: Flat, slot: Slot) -> Value:
    return _holder(flat, handle(flat, slot), slot)


def checked_index(flat: Flat, label: str, index: Expr, count: Expr) -> Expr:
    index = index.to(I64)
    if flat.settings.bounds == "error" and not index.below(count).value.known:
        flat.require(index.below(count), Site("element", arguments=(label,)), index)
    return index.below(count).select(index, 0)


def element(flat: Flat, array: Expr, index: Expr) -> Expr:
    slot = flat.state["slot", array.value]
    numbers, inner = (
        _numbers(flat, slot),
        flat.state.get(("type", array.value), slot.about._variable.value_type).element,
    )
    stride, first = (
        max(flat.layout.size(inner) // 8, 1),
        flat.state["handle", array.value] & 0xFFFFFFFF,
    )
    at = checked_index(flat, slot.label, index, (numbers[-1] + 1 - first).udiv(stride))
    value = _both_halves(first + at * stride)
    flat.state["choices", value.value] = numbers, numbers
    address = _holder(flat, value, slot)
    flat.state["type", address] = inner
    return flat.expr(address)


def _choices(flat: Flat, value: Expr) -> tuple[Sequence[int], Sequence[int]]:
    """The images, and the samplers, that a handle may stand for."""
    known, every = value.value.known, range(len(_descriptors(flat)))
    if known is not None:
        return [known & 0xFFFFFFFF], [known >> 32]
    found: tuple[Sequence[int], Sequence[int]] = flat.state.get(
        ("choices", value.value), (every, every)
    )
    return found


@whole("SampledImage")
def combine(call: Call, image: Vector, sampler: Vector) -> Expr:
    flat, value = call.flat, image[0] & 0xFFFFFFFF | sampler[0] & -1 << 32
    flat.state["choices", value.value] = _choices(flat, image[0])[0], _choices(flat, sampler[0])[1]
    return value


@whole("Image")
def image_of(call: Call, sampled: Vector) -> Vector:
    return sampled


@whole("ConstantSampler")
def constant_sampler(call: Call, *operands: Vector) -> Expr:
    address, normalized, linear = (call.literal(each, "operand") for each in operands)
    sampler = Sampler(
        "linear" if linear else "nearest",
        CONSTANT_ADDRESS_MODES[address],
        normalized=bool(normalized),
    )
    descriptors = _descriptors(call.flat)
    descriptors.append(Descriptor(None, None, sampler))
    return _both_halves(call.flat.number(I64, len(descriptors) - 1))


def _for_each_format(
    call: Call,
    value: Expr,
    action: Callable[[Texels, Any], Vector],
    samples: bool = False,
    type: Type | None = None,
) -> Vector:
    flat, descriptors = call.flat, _descriptors(call.flat)
    shape = Shape.of(type or call.inst.operands[0].type)
    images, samplers = _choices(flat, value)
    groups: dict[tuple[Format, Sampler | None], list[tuple[int, int]]] = {}
    labels = {}
    for image in images:
        slot, format, _ = descriptors[image]
        if slot and format and Shape.of(slot.type) == shape:
            labels[image] = slot.label
            for sampler in (
                [each for each in samplers if descriptors[each].sampler] if samples else [0]
            ):
                key = (
                    format._replace(sampler=None),
                    descriptors[sampler].sampler if samples else None,
                )
                groups.setdefault(key, []).append((image, sampler))
    number = value.to(I32)
    results: list[tuple[Type, Value]] = []
    for (format, sampler_state), pairs in groups.items():
        label = " or ".join(dict.fromkeys(labels[image] for image, _ in pairs))
        texels = Texels(flat, label, number, shape, format)
        if len(groups) == 1:
            return action(texels, sampler_state)
        chosen = _is_among(number, {image for image, _ in pairs})
        if samples:
            chosen &= _is_among(value.lshr(32), {sampler for _, sampler in pairs})
        with flat.b.when(chosen.value):
            made = action(texels, sampler_state)
            results = results or [(each.type, flat.private("a texel", 8)) for each in made]
            for each, (part, address) in zip(made, results):
                flat.store_scalar(each.value, part, address)
    return [flat.expr(flat.load_scalar(part, address)) for part, address in results]


def _is_among(number: Expr, numbers: set[int]) -> Expr:
    return union([number.eq(each) for each in sorted(numbers)])


def _named(call: Call, operands: Sequence[Vector]) -> dict[str, list[Vector]]:
    """The image operands, by name."""
    rest = iter(operands[1:])
    entries = (
        enumerants("ImageOperands", call.literal(operands[0], "operand mask")) if operands else []
    )
    return {entry.name: [next(rest) for _ in entry.operands] for entry in entries}


def _one(named: dict[str, list[Vector]], *names: str) -> Vector:
    return next((named[name][0] for name in names if name in named), [])


def _result(call: Call, channels: Vector) -> Vector:
    """A sparse instruction also says that every texel was there."""
    type = call.type.fields[1] if "Sparse" in call.name else call.type
    texel = [each.to(type.scalar) for each in complete(channels)[: type.lanes or 1]]
    return [call.flat.number(call.type.fields[0], 0), *texel] if "Sparse" in call.name else texel


def _scalar(call: Call) -> Type:
    return (call.type.fields[1] if "Sparse" in call.name else call.type).scalar


@whole(
    " ".join(
        name
        for name in OP.by_name
        if re.fullmatch(r"Image(Sparse)?(Sample\w*Lod|(Dref)?Gather)|ImageQueryLod", name)
    )
)
def sample(call: Call, sampled: Vector, coordinates: Vector, *rest: Vector) -> Vector:
    flat, name = call.flat, call.name
    extra, rest = (rest[0][0], rest[1:]) if re.search("Dref|Gather", name) else (None, rest)
    named, reference = _named(call, rest), extra if "Dref" in name else None

    def action(texels: Texels, sampler: Sampler) -> Vector:
        place, depth, axes = coordinates, reference, texels.shape.axes
        if "Proj" in name:
            place, depth = (
                [each / place[axes] for each in place[:axes]],
                depth and depth / place[axes],
            )
        sampling = Sampling(texels, sampler, _scalar(call), place)
        sampling.reference, offset = depth and depth.to(FLOAT), _one(named, "ConstOffset", "Offset")
        if "Gather" in name:
            four = _one(named, "ConstOffsets", "Offsets")
            channel = flat.number(I32, 0) if reference or not extra else extra
            return _result(
                call,
                sampling.gather(
                    channel, [four[at : at + 2] for at in range(0, len(four), 2)] or [offset]
                ),
            )
        if not sampling.needs_level and name != "ImageQueryLod":
            return _result(call, sampling.sample(None, offset))
        if "Lod" in named:
            level = named["Lod"][0][0].to(FLOAT)
        else:
            slopes = named.get("Grad") or [
                [stages.derivative(flat, each, axis) for each in sampling.given] for axis in (0, 1)
            ]
            level = reduce(
                Expr.__add__,
                [
                    sampling.level_of_detail(slopes),
                    *(each.to(FLOAT) for each in _one(named, "Bias")),
                ],
            )
        if name == "ImageQueryLod":
            return [sampling.levels(sampling.limited(level)), level + sampler.lod_bias]
        return _result(
            call, sampling.sample(sampling.limited(level, *_one(named, "MinLod")), offset)
        )

    return _for_each_format(call, sampled[0], action, samples=True)


class Located(NamedTuple):
    inside: Expr
    level: Expr
    pixel: Expr  # 0 unless it is inside


def _locate(
    texels: Texels, coordinates: Vector, named: dict[str, list[Vector]], verb: str
) -> Located:
    flat, shape = texels.flat, texels.shape
    place = [each.to(I32) for each in coordinates]
    for axis, step in enumerate(
        stages.pixel(flat) if shape.dim == "SubpassData" else _one(named, "ConstOffset", "Offset")
    ):
        place[axis] += step.to(I32)
    level = (_one(named, "Lod") or [flat.number(I32, 0)])[0].to(I32)
    has_level = (
        level.below(texels.field("levels")) if level.value.known != 0 else flat.number(I1, 1)
    )
    level = has_level.select(level, 0)
    sizes = texels.sizes(level)
    inside = reduce(Expr.__and__, [at.below(size) for at, size in zip(place, sizes)], has_level)
    for each in _one(named, "Sample") if shape.multisampled else ():
        inside &= each.to(I32).below(texels.field("samples"))
    if flat.settings.bounds == "error":
        shown = [
            (at.max(-(1 << 20)).min((1 << 20) - 1) & (1 << 21) - 1).to(I64) << 21 * k
            for k, at in enumerate(place[: len(sizes)])
        ]
        flat.require(
            inside,
            Site("texel", length=len(shown), arguments=(texels.label, verb)),
            union(shown),
        )
    return Located(inside, level, inside.select(texels.index(place, sizes), 0))


def _mask(texels: Texels, pixel: Expr) -> Expr:
    flat, samples = texels.flat, texels.field("samples")
    if not texels.format.has_mask:
        return samples.lift(-1).lshr((8 - samples.min(8)) * 4) & 0x76543210
    start = flat.peek(texels.record + 8 * abi.IMAGE.index("fragment_mask"))
    return flat.expr(flat.load_scalar(I32, flat.offset(flat.host(start), pixel.to(I64) * 4)))


def _address(
    texels: Texels, at: Located, sample: Vector, is_fragment: bool = False
) -> tuple[Value, Expr]:
    """With whether that texel is there. A sample is stored as the fragment that the mask names."""
    flat, inside = texels.flat, at.inside
    if not texels.shape.multisampled:
        return texels.address(at.level, at.pixel), inside
    count, which = texels.field("samples"), sample[0].to(I32) if sample else at.level.lift(0)
    if texels.format.has_mask and not is_fragment:
        which = _mask(texels, at.pixel).lshr(which * 4 & 31) & 15
        inside &= which.below(count)
        if flat.settings.bounds == "error":
            problem = f"found a fragment mask that names a fragment outside {texels.label}"
            flat.require(which.below(count), Site(problem), which)
    index = texels.index([which.call("umin", count - 1), at.pixel], [count, count])
    return texels.address(at.level, index), inside


@whole("ImageFetch ImageRead ImageSparseFetch ImageSparseRead FragmentFetchAMD")
def read(call: Call, image: Vector, coordinates: Vector, *rest: Vector) -> Vector:
    is_fragment = call.name == "FragmentFetchAMD"
    named = {"Sample": list(rest)} if is_fragment else _named(call, rest)

    def action(texels: Texels, _: None) -> Vector:
        at = _locate(texels, coordinates, named, "read")
        address, inside = _address(texels, at, _one(named, "Sample"), is_fragment)
        channels = texels.read(address, _scalar(call))
        exact = call.flat.settings.bounds != "robust"
        return _result(call, channels if exact else [inside.select(each, 0) for each in channels])

    return _for_each_format(call, image[0], action)


@whole("FragmentMaskFetchAMD")
def read_mask(call: Call, image: Vector, coordinates: Vector) -> Vector:
    def action(texels: Texels, _: None) -> Vector:
        at = _locate(texels, coordinates, {}, "read")
        is_read = at.inside | (call.flat.settings.bounds != "robust")
        return [is_read.select(_mask(texels, at.pixel), 0)]

    return _for_each_format(call, image[0], action)


@whole("ImageWrite")
def write(call: Call, image: Vector, coordinates: Vector, texel: Vector, *rest: Vector) -> None:
    flat, named = call.flat, _named(call, rest)
    flat.written_images.update(_choices(flat, image[0])[0])

    def action(texels: Texels, _: None) -> Vector:
        at = _locate(texels, coordinates, named, "wrote")
        address, inside = _address(texels, at, _one(named, "Sample"))
        # After a check that stops the launch, every lane that is left is inside.
        with flat.b.when((inside | (flat.settings.bounds == "error")).value):
            texels.write(address, texel)
        return []

    with stages.writing(flat, None):
        _for_each_format(call, image[0], action)


@whole("ImageTexelPointer")
def texel_pointer(call: Call, image: Vector, coordinates: Vector, sample: Vector) -> Expr:
    flat = call.flat
    value, slot = flat.state["handle", image[0].value], flat.state["slot", image[0].value]
    flat.written_images.update(_choices(flat, value)[0])

    def action(texels: Texels, _: None) -> Vector:
        texels.require_words()
        at = _locate(texels, coordinates, {"Sample": [sample]}, "wrote")
        place, inside = _address(texels, at, sample)
        return [flat.expr(flat.b.cast("ptrtoint", place, I64)), inside]

    address, inside = _for_each_format(call, value, action, type=slot.type)
    pointer = flat.host(address)
    flat.state["inside", pointer] = inside | (flat.settings.bounds == "error")
    return flat.expr(pointer)


def _data_type(format: Format) -> str:
    """The array does not say whether its integers are normalised, so small ones are taken to be."""
    if format.kind == "f":
        return "HalfFloat" if format.bits == 16 else "Float"
    if format.bits < 32:
        return f"{'S' if format.kind == 'i' else 'U'}normInt{format.bits}"
    return f"{'Signed' if format.kind == 'i' else 'Unsigned'}Int32"


@whole(
    "ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples "
    "ImageQueryOrder ImageQueryFormat"
)
def query(call: Call, image: Vector, level: Vector | None = None) -> Vector:
    flat, what = call.flat, call.name.removeprefix("ImageQuery")

    def action(texels: Texels, _: None) -> Vector:
        if what == "Order":
            return [
                flat.number(I32, table("ImageChannelOrder")[ORDERS[texels.format.channels - 1]])
            ]
        if what == "Format":
            return [flat.number(I32, table("ImageChannelDataType")[_data_type(texels.format)])]
        if not what.startswith("Size"):
            return [texels.field(what.lower())]
        sizes = texels.sizes(level[0].to(I32) if level else flat.number(I32, 0))
        return [*sizes[:2], sizes[2].udiv(6)] if texels.shape.dim == "Cube" else sizes

    return [
        each.to(call.type.scalar)
        for each in _for_each_format(call, image[0], action)[: call.type.lanes or 1]
    ]


@whole("ImageSparseTexelsResident")
def is_resident(call: Call, code: Vector) -> Expr:
    return code[0].eq(0)
