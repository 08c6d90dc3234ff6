"""Sampling, as Vulkan's chapter on image operations defines it. OpenCL's is a part of that."""

from __future__ import annotations

import itertools
from functools import reduce
from typing import NamedTuple

from spv2llvm.cpu.library.images.texels import Texels, complete
from spv2llvm.cpu.resources import COMPARISONS, Sampler
from spv2llvm.errors import LaunchError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, I32, Type
from spv2llvm.library.maths import elementary
from spv2llvm.library.registry import Vector, pick, union


class Face(NamedTuple):
    """The face of a cube that a direction points at."""

    along_x: Expr
    along_z: Expr
    negative: Expr

    @staticmethod
    def of(direction: Vector) -> Face:
        x, y, z = direction
        along_z = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
        along_x = ~along_z & (abs(x) > abs(y))
        return Face(along_x, along_z, along_z.select(z, along_x.select(x, y)) < 0)

    @property
    def number(self) -> Expr:
        negative = self.negative.to(I32)
        return self.along_z.select(negative + 4, self.along_x.select(negative, negative + 2))

    def project(self, vector: Vector) -> Vector:
        """Across the face, down it, and out through it."""
        x, y, _ = vector
        flipped = [self.negative.select(-each, each) for each in vector]
        across = self.along_z.select(flipped[0], self.along_x.select(-flipped[2], x))
        down = (self.along_z | self.along_x).select(-y, flipped[2])
        out = self.along_z.select(flipped[2], self.along_x.select(flipped[0], flipped[1]))
        return [across, down, out]


def _direction(face: Expr, across: Expr, down: Expr) -> Vector:
    one = across.lift(1)
    rows = [
        (one, -down, -across), (-one, -down, across), (across, one, down),
        (across, -one, -down), (across, -down, one), (-across, -down, -one),
    ]  # fmt: skip
    return [pick(column, face) for column in zip(*rows)]


def _floor(x: Expr) -> Expr:
    return x.call("floor")


def _wrapped(at: Expr, size: Expr, mode: str) -> Expr:
    """A texel's number under an address mode, as a float."""
    if mode == "repeat":
        return at - _floor(at / size) * size
    if mode == "mirrored_repeat":
        at = at - _floor(at / (size * 2)) * (size * 2)
        return at.min(size * 2 - 1 - at)
    return at.max(-1 - at) if mode == "mirror_clamp_to_edge" else at


def _inside(at: Expr, size: Expr) -> Expr:
    """As an index, whatever the float is."""
    return at.max(0).min(2.0**30).to(I32).min(size - 1)


def _blend(low: Vector, high: Vector, weight: Expr) -> Vector:
    return [b.fma(weight, a * (1 - weight)) for a, b in zip(low, high)]


class Sampling:
    def __init__(self, texels: Texels, sampler: Sampler, type: Type, coordinates: Vector) -> None:
        self.texels, self.sampler, self.kernel = texels, sampler, texels.kernel
        self.type = FLOAT if type.kind == "float" else type
        self.reference: Expr | None = None
        shape, self.zero = texels.shape, texels.kernel.number(I32, 0)
        self.is_cube = shape.dim == "Cube"
        count = shape.axes + self.is_cube
        self.given = [each.to(FLOAT) for each in coordinates[:count]]
        self.place, self.layer = self.given, self.zero
        if shape.arrayed and coordinates[count:]:  # a query of the level has no layer
            layers = texels.field("layers").udiv(6 if self.is_cube else 1)
            self.layer = _inside(coordinates[count].to(FLOAT).call("roundeven"), layers)
        if self.is_cube:
            self.face = Face.of(self.given)
            *across, self.out = self.face.project(self.given)
            self.place = [(each / self.out).fma(0.5, 0.5) for each in across]
        self.normalized = sampler.normalized and shape.dim != "Rect"
        self.filters = {sampler.filter, sampler.min_filter or sampler.filter}

    @property
    def needs_level(self) -> bool:
        return self.texels.format.has_mips or len(self.filters) > 1

    def level_of_detail(self, slopes: list[Vector]) -> Expr:
        """From the coordinates' derivatives in x and in y."""
        sizes, lengths = [size.to(FLOAT) for size in self.texels.sizes(self.zero)], []
        for slope in slopes:
            slope = [each.to(FLOAT) for each in slope]
            if self.is_cube:
                *across, out = self.face.project(slope)
                slope = [
                    (d * 0.5 - (at - 0.5) * out) / self.out for d, at in zip(across, self.place)
                ]
            steps = [d * size if self.normalized else d for d, size in zip(slope, sizes)]
            lengths.append(reduce(Expr.__add__, [step * step for step in steps]))
        return elementary.log(self.kernel, lengths[0].max(lengths[1]), "2") * 0.5

    def limited(self, level: Expr, least: Expr | None = None) -> Expr:
        level = (level + self.sampler.lod_bias).max(self.sampler.min_lod)
        return (level.max(least) if least else level).min(self.sampler.max_lod)

    def levels(self, level: Expr) -> Expr:
        """Which to read: a whole number unless levels are blended."""
        within = level.max(0).min((self.texels.field("levels") - 1).to(FLOAT))
        blends = self.sampler.mip_filter == "linear" and self.type is FLOAT
        return within if blends else (within + 0.5).call("ceil") - 1

    def sample(self, level: Expr | None, offset: Vector) -> Vector:
        if not level or not self.texels.format.has_mips:
            return self._filtered(self.zero, level, offset)
        chosen, count = self.levels(level), self.texels.field("levels")
        texel = self._filtered(_inside(chosen, count), level, offset)
        if self.sampler.mip_filter == "nearest" or self.type is not FLOAT:
            return texel
        smaller = self._filtered(_inside(chosen + 1, count), level, offset)
        return _blend(texel, smaller, chosen - _floor(chosen))

    def _scaled(self, sizes: Vector, offset: Vector) -> Vector:
        place = [
            at * size.to(FLOAT) if self.normalized else at for at, size in zip(self.place, sizes)
        ]
        return [at + step.to(FLOAT) for at, step in zip(place, offset)] if offset else place

    def _filtered(self, number: Expr, level: Expr | None, offset: Vector) -> Vector:
        sampler, sizes = self.sampler, self.texels.sizes(number)
        place = self._scaled(sizes, offset)
        if "linear" not in self.filters or self.type is not FLOAT:
            return self._texel(number, sizes, [_floor(at) for at in place], False)
        corner = [_floor(at - 0.5) for at in place]
        weights = [at - 0.5 - low for at, low in zip(place, corner)]
        if level and len(self.filters) > 1:
            is_nearest = level > 0 if sampler.filter == "linear" else level <= 0
            weights = [is_nearest.select(_floor(weight + 0.5), weight) for weight in weights]
        steps = [step[::-1] for step in itertools.product((0, 1), repeat=len(corner))]
        places = [[at + k if k else at for at, k in zip(corner, step)] for step in steps]
        found = self._footprint(number, sizes, places)
        for weight in weights:
            found = [_blend(low, high, weight) for low, high in zip(found[::2], found[1::2])]
        return found[0]

    def gather(self, channel: Expr, offsets: list[Vector], level: Expr | None) -> Vector:
        """With one offset the four texels around the place; with four, one texel for each.

        They come from the nearest level, as a gather never blends.
        """
        number = self.zero
        if level:
            number = _inside((level + 0.5).call("ceil") - 1, self.texels.field("levels"))
        sizes = self.texels.sizes(number)
        steps = [(0, 1), (1, 1), (1, 0), (0, 0)] if len(offsets) == 1 else [(0, 0)] * 4
        places = [
            [_floor(at - 0.5) + k for at, k in zip(self._scaled(sizes, offset), step)]
            for step, offset in zip(steps, itertools.cycle(offsets))
        ]
        return [pick(complete(each), channel) for each in self._footprint(number, sizes, places)]

    def _footprint(self, number: Expr, sizes: Vector, places: list[Vector]) -> list[Vector]:
        """Only three texels meet at a cube's corner. Their mean stands in for the fourth."""
        found = [self._texel(number, sizes, place, True) for place in places]
        if not self.is_cube or self.type is not FLOAT:
            return found
        size, filled = sizes[0].to(FLOAT), []
        for at, (place, own) in enumerate(zip(places, found)):
            past_x, past_y = ((each < 0) | (each >= size) for each in place)
            means = [(a + b + c) / 3 for a, b, c in zip(*found[:at], *found[at + 1 :])]
            filled.append([(past_x & past_y).select(*pair) for pair in zip(means, own)])
        return filled

    def _texel(self, number: Expr, sizes: Vector, place: Vector, crosses_faces: bool) -> Vector:
        texels, outside, layer = self.texels, [], self.layer
        if self.is_cube:
            face, size = self.face.number, sizes[0].to(FLOAT)
            if crosses_faces:
                direction = _direction(face, *((at + 0.5) / size * 2 - 1 for at in place))
                reached = Face.of(direction)
                *across, out = reached.project(direction)
                face = reached.number
                place = [_floor((at / out).fma(0.5, 0.5) * size) for at in across]
            layer = layer * 6 + face
        else:
            place = [
                _wrapped(at, size.to(FLOAT), mode)
                for at, size, mode in zip(place, sizes, self.sampler.address)
            ]
            outside = [
                (at < 0) | (at >= size.to(FLOAT))
                for at, size, mode in zip(place, sizes, self.sampler.address)
                if mode == "clamp_to_border"
            ]
        index = texels.index([_inside(at, size) for at, size in zip(place, sizes)] + [layer], sizes)
        channels = texels.read(texels.address(number, index), self.type)
        if outside:
            beyond = union(outside)
            channels = [
                beyond.select(border, each) for border, each in zip(self.sampler.border, channels)
            ]
        return [self._compared(self.reference, channels[0])] if self.reference else channels

    def _compared(self, reference: Expr, depth: Expr) -> Expr:
        if not self.sampler.compare:
            raise LaunchError(
                f"{self.texels.label} is compared with a depth, so its sampler needs `compare`"
            )
        reference = reference.max(0).min(1) if self.texels.format.kind == "u" else reference
        predicate = COMPARISONS[self.sampler.compare]
        passes = self.kernel.b.compare(predicate, reference.value, depth.value)
        return self.kernel.expr(passes).to(FLOAT)
