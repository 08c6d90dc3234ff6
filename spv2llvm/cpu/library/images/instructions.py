"""Image instructions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Format, Site
from spv2llvm.cpu.descriptors import Texel
from spv2llvm.cpu.library import stages
from spv2llvm.cpu.library.images.handles import choices, for_each_format, holder
from spv2llvm.cpu.library.images.sampling import Sampling
from spv2llvm.cpu.library.images.texels import Texels, complete
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.cpu.resources import Sampler
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import FLOAT, I1, I32, I64, Type
from spv2llvm.ir.values import VOLATILE, Function, Value
from spv2llvm.library.integers import limits_of
from spv2llvm.library.registry import Vector, union
from spv2llvm.mapping import facts, ignored
from spv2llvm.mapping.calls import name_of
from spv2llvm.spirv.grammar import OP, table
from spv2llvm.spirv.operands import enumerants

ORDERS = ("R", "RG", "RGB", "RGBA")


# The image operands that each kind of instruction honours, besides those that all do.
VISIBILITY = {"MakeTexelAvailable", "MakeTexelVisible", "NonPrivateTexel", "VolatileTexel"}
EXTENSIONS = {"SignExtend": "i", "ZeroExtend": "u"}  # with the kind of integer that each takes
WHEN_SAMPLING = {"Bias", "Lod", "Grad", "ConstOffset", "Offset", "MinLod"}
WHEN_GATHERING = {"Bias", "Lod", "ConstOffset", "Offset", "ConstOffsets", "Offsets"}
WHEN_ADDRESSING = {"Lod", "ConstOffset", "Offset", "Sample"}
Named = dict[str, list[Vector]]


def _named(call: Call, operands: Sequence[Vector], honoured: set[str]) -> Named:
    """The image operands, by name."""
    if not operands:
        return {}
    rest = iter(operands[1:])
    entries = enumerants("ImageOperands", call.literal(operands[0], "operand mask"))
    known = {*honoured, *VISIBILITY, *EXTENSIONS, *ignored.JIT["ImageOperands"]}
    for entry in entries:
        if entry.name not in known:
            raise UnsupportedError(f"Op{call.name} with the operand {entry.name} cannot be run")
    count = sum(len(entry.operands) for entry in entries)
    call.require(len(operands) == 1 + count, "lacks the operands that its mask names")
    call.require(all(each[0].width for each in operands), "has an operand that is no number")
    return {entry.name: [next(rest) for _ in entry.operands] for entry in entries}


def _apply(call: Call, named: Named, texels: Texels) -> None:
    """The operands that say how texels are read or written."""
    if "volatile" in call.postfixes or not VISIBILITY.isdisjoint(named):
        texels.flags = VOLATILE
    for name in EXTENSIONS.keys() & named.keys() if texels.format.kind != "f" else ():
        texels.format = texels.format._replace(kind=EXTENSIONS[name])


def _one(named: Named, *names: str) -> Vector:
    return next((named[name][0] for name in names if name in named), [])


def _texel_type(call: Call) -> Type:
    return call.type.fields[1] if "Sparse" in call.name else call.type


def _result(call: Call, channels: Vector) -> Vector:
    """A sparse instruction also says that every texel was there."""
    type = _texel_type(call)
    texel = [each.to(type.scalar) for each in complete(channels)[: type.lanes or 1]]
    return [call.kernel.number(call.type.fields[0], 0), *texel] if "Sparse" in call.name else texel


def _level(sampling: Sampling, named: Named) -> Expr:
    if "Lod" in named:
        return _one(named, "Lod")[0].to(FLOAT)
    slopes = named.get("Grad") or [
        [stages.derivative(sampling.kernel, each, axis) for each in sampling.given]
        for axis in (0, 1)
    ]
    level, bias = sampling.level_of_detail(slopes), _one(named, "Bias")
    return level + bias[0].to(FLOAT) if bias else level


@whole(" ".join(name for name in OP.by_name if name in facts.SAMPLES))
def sample(call: Call, sampled: Vector, coordinates: Vector, *rest: Vector) -> Vector:
    name, reference, channel = call.name, None, call.kernel.number(I32, 0)
    if "Dref" in name:
        reference, rest = rest[0][0], rest[1:]
    elif "Gather" in name:
        channel, rest = rest[0][0], rest[1:]
    named = _named(call, rest, WHEN_GATHERING if "Gather" in name else WHEN_SAMPLING)

    def action(texels: Texels, sampler: Sampler) -> Vector:
        _apply(call, named, texels)
        place, depth, axes = coordinates, reference, texels.shape.axes
        shape = texels.shape
        needed = axes + (shape.dim == "Cube") + ("Proj" in name)
        needed += shape.arrayed and name != "ImageQueryLod"
        call.require(len(place) >= needed, f"needs {needed} coordinates")
        if "Proj" in name:
            divisor = place[axes]
            place, depth = [each / divisor for each in place[:axes]], depth and depth / divisor
        sampling = Sampling(texels, sampler, _texel_type(call).scalar, place)
        sampling.reference, offset = depth and depth.to(FLOAT), _one(named, "ConstOffset", "Offset")
        if "Gather" in name:
            four = _one(named, "ConstOffsets", "Offsets")
            offsets = [four[at : at + 2] for at in range(0, len(four), 2)] or [offset]
            has_level = texels.format.has_mips and ("Lod" in named or "Bias" in named)
            chosen = sampling.limited(_level(sampling, named)) if has_level else None
            return _result(call, sampling.gather(channel, offsets, chosen))
        if not sampling.needs_level and name != "ImageQueryLod":
            return _result(call, sampling.sample(None, offset))
        level = _level(sampling, named)
        limited = sampling.limited(level, *_one(named, "MinLod"))
        if name == "ImageQueryLod":
            return [sampling.levels(limited), level + sampler.lod_bias]
        return _result(call, sampling.sample(limited, offset))

    return for_each_format(call, sampled[0], action, samples=True)


class Located(NamedTuple):
    inside: Expr
    level: Expr
    pixel: Expr  # 0 unless it is inside


def _locate(texels: Texels, coordinates: Vector, named: Named, verb: str) -> Located:
    kernel, shape = texels.kernel, texels.shape
    place = [each.to(I32) for each in coordinates]
    is_subpass = shape.dim == "SubpassData"
    offset = stages.pixel(kernel) if is_subpass else _one(named, "ConstOffset", "Offset")
    needed = shape.axes + shape.has_layers
    if len(place) < max(needed, len(offset)):
        raise InvalidModuleError(f"a texel of {texels.label} needs {needed} coordinates")
    for axis, step in enumerate(offset):
        place[axis] += step.to(I32)
    level = (_one(named, "Lod") or [kernel.number(I32, 0)])[0].to(I32)
    is_first = level.value.known == 0
    has_level = kernel.number(I1, 1) if is_first else level.below(texels.field("levels"))
    level = has_level.select(level, 0)
    sizes = texels.sizes(level)
    inside = reduce(Expr.__and__, [at.below(size) for at, size in zip(place, sizes)], has_level)
    for each in _one(named, "Sample") if shape.multisampled else ():
        inside &= each.to(I32).below(texels.field("samples"))
    if kernel.settings.bounds in abi.REPORTING:
        bits = abi.COORDINATE_BITS
        least, most = limits_of(bits, signed=True)
        shown = [
            (at.max(least).min(most) & (1 << bits) - 1).to(I64) << bits * axis
            for axis, at in enumerate(place[: len(sizes)])
        ]
        site = Site("texel", length=len(shown), words=(texels.label, verb))
        kernel.require(inside, site, union(shown))
    return Located(inside, level, inside.select(texels.index(place, sizes), 0))


def _mask(texels: Texels, pixel: Expr) -> Expr:
    kernel, samples = texels.kernel, texels.field("samples")
    if not texels.format.has_mask:
        return samples.lift(-1).lshr((8 - samples.min(8)) * 4) & 0x76543210
    start = texels.word(abi.IMAGE.index("fragment_mask"))
    return kernel.read(I32, kernel.offset(kernel.host(start), pixel.to(I64) * 4))


def _address(
    texels: Texels, at: Located, sample: Vector, is_fragment: bool = False
) -> tuple[Value, Expr]:
    """With whether that texel is there. A sample is stored as the fragment that the mask names."""
    kernel, inside = texels.kernel, at.inside
    if not texels.shape.multisampled:
        return texels.address(at.level, at.pixel), inside
    count, which = texels.field("samples"), sample[0].to(I32) if sample else at.level.lift(0)
    if texels.format.has_mask and not is_fragment:
        which = _mask(texels, at.pixel).lshr(which * 4 & 31) & 15
        inside &= which.below(count)
        if kernel.settings.bounds in abi.REPORTING:
            problem = f"found a fragment mask that names a fragment outside {texels.label}"
            kernel.require(which.below(count), Site(problem), which)
    index = texels.index([which.call("umin", count - 1), at.pixel], [count, count])
    return texels.address(at.level, index), inside


@whole("ImageFetch ImageRead ImageSparseFetch ImageSparseRead FragmentFetchAMD")
def read(call: Call, image: Vector, coordinates: Vector, *rest: Vector) -> Vector:
    is_fragment = call.name == "FragmentFetchAMD"
    named = {"Sample": list(rest)} if is_fragment else _named(call, rest, WHEN_ADDRESSING)

    def action(texels: Texels, _: None) -> Vector:
        _apply(call, named, texels)
        at = _locate(texels, coordinates, named, "read")
        address, inside = _address(texels, at, _one(named, "Sample"), is_fragment)
        channels = texels.read(address, _texel_type(call).scalar)
        exact = call.kernel.settings.bounds not in abi.DROPPING
        return _result(call, channels if exact else [inside.select(each, 0) for each in channels])

    return for_each_format(call, image[0], action)


@whole("FragmentMaskFetchAMD")
def read_mask(call: Call, image: Vector, coordinates: Vector) -> Vector:
    def action(texels: Texels, _: None) -> Vector:
        at = _locate(texels, coordinates, {}, "read")
        is_read = at.inside | (call.kernel.settings.bounds not in abi.DROPPING)
        return [is_read.select(_mask(texels, at.pixel), 0)]

    return for_each_format(call, image[0], action)


@whole("ImageWrite")
def write(call: Call, image: Vector, coordinates: Vector, texel: Vector, *rest: Vector) -> None:
    kernel, named = call.kernel, _named(call, rest, WHEN_ADDRESSING)
    kernel.written_images.update(choices(kernel, image[0])[0])

    def action(texels: Texels, _: None) -> Vector:
        _apply(call, named, texels)
        at = _locate(texels, coordinates, named, "wrote")
        address, inside = _address(texels, at, _one(named, "Sample"))
        # After a check that stops the launch, every lane that is left is inside.
        with kernel.b.when((inside | (kernel.settings.bounds == "error")).value):
            texels.write(address, texel)
        return []

    with stages.writing(kernel, None):
        for_each_format(call, image[0], action)


@whole("ImageTexelPointer")
def texel_pointer(call: Call, image: Vector, coordinates: Vector, sample: Vector) -> Expr:
    kernel = call.kernel
    value, slot, _ = holder(call, image)
    kernel.written_images.update(choices(kernel, value)[0])

    def action(texels: Texels, _: None) -> Vector:
        texels.require_words()
        at = _locate(texels, coordinates, {"Sample": [sample]}, "wrote")
        place, inside = _address(texels, at, sample)
        return [kernel.expr(kernel.b.cast(op.PTRTOINT, place, I64)), inside]

    call.require(slot.kind == "image", "needs a pointer to an image")
    address, inside = for_each_format(call, value, action, type=slot.type)
    pointer = kernel.host(address)
    kernel.pointees[pointer] = Texel(inside | (kernel.settings.bounds == "error"))
    return kernel.expr(pointer)


def _is_used_as_integers(function: Function, image: Value) -> bool:
    """Whether a kernel reads or writes integer texels of this image, and no others."""
    users, kinds, seen, pending = ssa.users(function), set(), {image}, [image]
    while pending:
        for user in users.get(pending.pop(), ()):
            name = name_of(user)
            if user.type.kind == "target" and user not in seen:
                seen.add(user)
                pending.append(user)
            elif name in ("ImageRead", "ImageSampleExplicitLod", "ImageWrite"):
                kinds.add((user.operands[2] if name == "ImageWrite" else user).type.scalar.kind)
    return kinds == {"int"}


def _data_type(format: Format, is_used_as_integers: bool) -> str:
    """An array does not say whether its integers are normalised. How the kernel uses them does."""
    if format.kind == "f":
        return "HalfFloat" if format.bits == 16 else "Float"
    if format.bits < 32 and not is_used_as_integers:
        return f"{'S' if format.kind == 'i' else 'U'}normInt{format.bits}"
    return f"{'Signed' if format.kind == 'i' else 'Unsigned'}Int{min(format.bits, 32)}"


@whole(
    "ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples "
    "ImageQueryOrder ImageQueryFormat"
)
def query(call: Call, image: Vector, level: Vector | None = None) -> Vector:
    kernel, what = call.kernel, call.name.removeprefix("ImageQuery")

    def action(texels: Texels, _: None) -> Vector:
        if what == "Order":
            order = ORDERS[texels.format.channels - 1]
            return [kernel.number(I32, table("ImageChannelOrder")[order])]
        if what == "Format":
            as_integers = _is_used_as_integers(kernel.program.function, call.inst.operands[0])
            data_type = _data_type(texels.format, as_integers)
            return [kernel.number(I32, table("ImageChannelDataType")[data_type])]
        if not what.startswith("Size"):
            return [texels.field(what.lower())]
        sizes = texels.sizes(level[0].to(I32) if level else kernel.number(I32, 0))
        return [*sizes[:2], sizes[2].udiv(6)] if texels.shape.dim == "Cube" else sizes

    found = for_each_format(call, image[0], action)
    return [each.to(call.type.scalar) for each in found[: call.type.lanes or 1]]


@whole("ImageSparseTexelsResident")
def is_resident(call: Call, code: Vector) -> Expr:
    return code[0].eq(0)
