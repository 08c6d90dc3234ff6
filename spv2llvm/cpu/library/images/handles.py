"""Handles of images and samplers.

A handle holds an image's number in its low half, and a sampler's in its high half. Their formats
are part of the variant, so the code is made for just those that a handle can stand for.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spv2llvm.cpu.abi import Format, Site
from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.launch.resources import Sampler
from spv2llvm.cpu.library.images.texels import Shape, Texels
from spv2llvm.cpu.library.registry import Call, Vector, union, whole
from spv2llvm.cpu.notes import Choices, Descriptor, Holder
from spv2llvm.cpu.program import Slot
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64, Type
from spv2llvm.ir.values import Value

LOW_HALF = 0xFFFFFFFF
NOTHING = 0xFFFF  # under robust access, the number of what lies outside an array of descriptors
# By SamplerAddressingMode. With `None`, the kernel promises to stay inside.
ADDRESS_MODES = ("clamp_to_edge", "clamp_to_edge", "clamp_to_border", "repeat", "mirrored_repeat")


def _numbers(flat: Flat, slot: Slot) -> list[int]:
    return [at for at, each in enumerate(flat.notes.descriptors) if each.slot is slot]


def _both_halves(number: Expr) -> Expr:
    return number | number << 32


def handle(flat: Flat, slot: Slot) -> Expr:
    return _both_halves(flat.number(I64, _numbers(flat, slot)[0]))


def _place(flat: Flat, holder: Holder) -> Value:
    address = flat.private(holder.slot.label, 8)
    flat.store_scalar(holder.handle.value, I64, address)
    flat.notes.holders[address] = holder
    return address


def variable(flat: Flat, slot: Slot) -> Value:
    return _place(flat, Holder(handle(flat, slot), slot, slot.binding._variable.value_type))


def check_index(flat: Flat, label: str, index: Expr, count: Expr) -> Expr:
    """Whether an array of descriptors has this element."""
    if flat.settings.bounds == "error" and not index.below(count).value.known:
        flat.require(index.below(count), Site("element", words=(label,)), index)
    return index.below(count)


def element(flat: Flat, array: Expr, index: Expr) -> Expr:
    start, slot, type = flat.notes.holders[array.value]
    numbers, first = _numbers(flat, slot), start & LOW_HALF
    stride = max(flat.layout.size(type.element) // 8, 1)
    index, count = index.to(I64), (numbers[-1] + 1 - first).max(0).udiv(stride)
    exists = check_index(flat, slot.label, index, count)
    instead = NOTHING if flat.settings.bounds == "robust" else numbers[0]
    value = _both_halves(exists.select(first + index * stride, instead))
    flat.notes.choices[value.value] = numbers, numbers
    return flat.expr(_place(flat, Holder(value, slot, type.element)))


def _may_be_nothing(flat: Flat, value: Expr) -> bool:
    known = value.value.known
    is_valid = known is not None and NOTHING not in (known & LOW_HALF, known >> 32)
    return flat.settings.bounds == "robust" and not is_valid


def choices(flat: Flat, value: Expr) -> Choices:
    """The images, and the samplers, that a handle may stand for."""
    known, every = value.value.known, range(len(flat.notes.descriptors))
    if known is not None and not _may_be_nothing(flat, value):
        return [known & LOW_HALF], [known >> 32]
    return flat.notes.choices.get(value.value, (every, every))


@whole("SampledImage")
def combine(call: Call, image: Vector, sampler: Vector) -> Expr:
    flat, value = call.flat, image[0] & LOW_HALF | sampler[0] & ~LOW_HALF
    flat.notes.choices[value.value] = choices(flat, image[0])[0], choices(flat, sampler[0])[1]
    return value


@whole("Image")
def image_of(call: Call, sampled: Vector) -> Vector:
    return sampled


@whole("ConstantSampler")
def constant_sampler(call: Call, *operands: Vector) -> Expr:
    address, normalized, linear = (call.literal(each, "operand") for each in operands)
    filter, descriptors = "linear" if linear else "nearest", call.flat.notes.descriptors
    sampler = Sampler(filter, ADDRESS_MODES[address], normalized=bool(normalized))
    descriptors.append(Descriptor(None, None, sampler))
    return _both_halves(call.flat.number(I64, len(descriptors) - 1))


def _is_among(number: Expr, numbers: set[int]) -> Expr:
    return union([number.eq(each) for each in sorted(numbers)])


def for_each_format(
    call: Call,
    value: Expr,
    action: Callable[[Texels, Any], Vector],
    samples: bool = False,
    type: Type | None = None,
) -> Vector:
    """Emits `action` once for each format that the handle may have, or format and sampler."""
    flat, descriptors = call.flat, call.flat.notes.descriptors
    shape = Shape.of(type or call.inst.operands[0].type)
    images, samplers = choices(flat, value)
    samplers = [each for each in samplers if descriptors[each].sampler] if samples else [0]
    groups: dict[tuple[Format, Sampler | None], list[tuple[int, int]]] = {}
    labels = {}
    for image in images:
        slot, format, _ = descriptors[image]
        if slot and format and Shape.of(slot.type) == shape:
            labels[image] = slot.label
            for sampler in samplers:
                state = descriptors[sampler].sampler if samples else None
                key = format._replace(sampler=None), state
                groups.setdefault(key, []).append((image, sampler))
    number = value.to(I32)
    results: Vector = []
    for (format, state), pairs in groups.items():
        label = " or ".join(dict.fromkeys(labels[image] for image, _ in pairs))
        texels = Texels(flat, label, number, shape, format)
        if len(groups) == 1 and not _may_be_nothing(flat, value):
            return action(texels, state)
        chosen = _is_among(number, {image for image, _ in pairs})
        if samples:
            chosen &= _is_among(value.lshr(32), {sampler for _, sampler in pairs})
        before = flat.b.block
        with flat.b.when(chosen.value):
            made, end = action(texels, state), flat.b.block
        results = [
            flat.expr(flat.b.phi(new.type, [(old.value, before), (new.value, end)]))
            for old, new in zip(results or [each.lift(0) for each in made], made)
        ]
    return results
