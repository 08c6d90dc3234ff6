"""Handles of images and samplers.

A handle holds an image's number in its low half, and a sampler's in its high half. Their formats
are part of the variant, so the code is made for just those that a handle can stand for.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Format, Site
from spv2llvm.cpu.descriptors import Choices, Descriptor, Holder
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library.images.texels import ImageType, Texels
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.cpu.program import Slot
from spv2llvm.cpu.resources import Sampler
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64, Type
from spv2llvm.ir.values import Value
from spv2llvm.library.registry import Vector, union

LOW_HALF = 0xFFFFFFFF
NOTHING = 0xFFFF  # under robust access, the number of what lies outside an array of descriptors
# By SamplerAddressingMode. With `None`, the kernel promises to stay inside.
ADDRESS_MODES = ("clamp_to_edge", "clamp_to_edge", "clamp_to_border", "repeat", "mirrored_repeat")


def _numbers(kernel: KernelBuilder, slot: Slot) -> list[int]:
    return [at for at, each in enumerate(kernel.descriptors.table) if each.slot is slot]


def _both_halves(number: Expr) -> Expr:
    return number | number << 32


def handle(kernel: KernelBuilder, slot: Slot) -> Expr:
    return _both_halves(kernel.number(I64, _numbers(kernel, slot)[0]))


def _place(kernel: KernelBuilder, holder: Holder) -> Value:
    address = kernel.private(holder.slot.label, 8)
    kernel.store_scalar(holder.handle.value, I64, address)
    kernel.pointees[address] = holder
    return address


def variable(kernel: KernelBuilder, slot: Slot) -> Value:
    return _place(kernel, Holder(handle(kernel, slot), slot, slot.binding._variable.value_type))


def check_index(kernel: KernelBuilder, label: str, index: Expr, count: Expr) -> Expr:
    """Whether an array of descriptors has this element."""
    if kernel.settings.bounds in abi.REPORTING and not index.below(count).value.known:
        kernel.require(index.below(count), Site("element", words=(label,)), index)
    return index.below(count)


def holder(call: Call, pointer: Vector) -> Holder:
    """The variable of images or samplers that an operand points at."""
    found = call.kernel.pointees.get(pointer[0].value)
    if not isinstance(found, Holder):
        raise UnsupportedError(f"Op{call.name} cannot be run on a pointer that is no descriptor's")
    return found


def element(kernel: KernelBuilder, array: Holder, index: Expr) -> Expr:
    start, slot, type = array
    if type.kind != "array":
        raise InvalidModuleError(f"{slot.label} is indexed more often than it has dimensions")
    numbers, first = _numbers(kernel, slot), start & LOW_HALF
    stride = max(kernel.layout.size(type.element) // 8, 1)
    index, count = index.to(I64), (numbers[-1] + 1 - first).max(0).udiv(stride)
    exists = check_index(kernel, slot.label, index, count)
    instead = NOTHING if kernel.settings.bounds in abi.DROPPING else numbers[0]
    value = _both_halves(exists.select(first + index * stride, instead))
    kernel.descriptors.choices[value.value] = numbers, numbers
    return kernel.expr(_place(kernel, Holder(value, slot, type.element)))


def _may_be_nothing(kernel: KernelBuilder, value: Expr) -> bool:
    known = value.value.known
    is_valid = known is not None and NOTHING not in (known & LOW_HALF, known >> 32)
    return kernel.settings.bounds in abi.DROPPING and not is_valid


def choices(kernel: KernelBuilder, value: Expr) -> Choices:
    """The images, and the samplers, that a handle may stand for."""
    known, every = value.value.known, range(len(kernel.descriptors.table))
    if known is not None and not _may_be_nothing(kernel, value):
        return [known & LOW_HALF], [known >> 32]
    return kernel.descriptors.choices.get(value.value, (every, every))


@whole("SampledImage")
def combine(call: Call, image: Vector, sampler: Vector) -> Expr:
    kernel, value = call.kernel, image[0] & LOW_HALF | sampler[0] & ~LOW_HALF
    kernel.descriptors.choices[value.value] = (
        choices(kernel, image[0])[0],
        choices(kernel, sampler[0])[1],
    )
    return value


@whole("Image")
def image_of(call: Call, sampled: Vector) -> Vector:
    return sampled


@whole("ConstantSampler")
def constant_sampler(call: Call, *operands: Vector) -> Expr:
    address = call.enumerant(operands[0], "addressing mode", range(len(ADDRESS_MODES)))
    normalized, linear = (call.literal(each, "operand") for each in operands[1:])
    filter, descriptors = "linear" if linear else "nearest", call.kernel.descriptors.table
    sampler = Sampler(filter, ADDRESS_MODES[address], normalized=bool(normalized))
    descriptors.append(Descriptor(None, None, sampler))
    return _both_halves(call.kernel.number(I64, len(descriptors) - 1))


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
    kernel, descriptors = call.kernel, call.kernel.descriptors.table
    shape = ImageType.of(type or call.inst.operands[0].type)
    images, samplers = choices(kernel, value)
    samplers = [each for each in samplers if descriptors[each].sampler] if samples else [0]
    groups: dict[tuple[Format, Sampler | None], list[tuple[int, int]]] = {}
    labels = {}
    for image in images:
        slot, format, _ = descriptors[image]
        if slot and format and ImageType.of(slot.type) == shape:
            labels[image] = slot.label
            for sampler in samplers:
                state = descriptors[sampler].sampler if samples else None
                key = format._replace(sampler=None), state
                groups.setdefault(key, []).append((image, sampler))

    number = value.to(I32)
    results: Vector = []
    for (format, state), pairs in groups.items():
        label = " or ".join(dict.fromkeys(labels[image] for image, _ in pairs))
        texels = Texels(kernel, label, number, shape, format)
        if len(groups) == 1 and not _may_be_nothing(kernel, value):
            return action(texels, state)
        chosen = _is_among(number, {image for image, _ in pairs})
        if samples:
            chosen &= _is_among(value.lshr(32), {sampler for _, sampler in pairs})
        before = kernel.b.block
        with kernel.b.when(chosen.value):
            made, end = action(texels, state), kernel.b.block
        results = [
            kernel.expr(kernel.b.phi(new.type, [(old.value, before), (new.value, end)]))
            for old, new in zip(results or [each.lift(0) for each in made], made)
        ]
    return results
