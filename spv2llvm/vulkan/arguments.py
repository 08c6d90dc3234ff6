"""Gives a kernel's arguments their places among a shader's resources."""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.expr import Expr, repacked
from spv2llvm.ir.instructions import Alloca
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import FLOAT, I1, I8, I32, VOID, Type
from spv2llvm.ir.values import Argument, Value, Variable
from spv2llvm.mapping.declarations import Decl, has
from spv2llvm.mapping.opencl.argument_info import pointee_scalar, stated
from spv2llvm.mapping.storage import SPACE
from spv2llvm.vulkan import images
from spv2llvm.vulkan.kernel import Kernel

FIRST_SIZE = 3  # the id of the spec constant that has the bytes of argument 0, if that is local
DEFAULT_SIZE = 16


class Member(NamedTuple):
    """An argument's bytes among the push constants."""

    argument: Argument
    type: Type
    start: int
    end: int


def _alignment(kernel: Kernel, argument: Argument) -> int:
    """As in OpenCL C. Only the attribute knows of a struct that is `aligned` or packed."""
    aligns = [int(each[6:]) for each in argument.attributes if each.startswith("align ")]
    if argument.by_value and aligns:
        return aligns[0]
    return kernel.layout.align(argument.by_value or argument.type)


def _members(kernel: Kernel) -> list[Member]:
    found: list[Member] = []
    for argument in kernel.function.args:
        if argument.by_value or argument.type.kind not in ("pointer", "target"):
            type = argument.by_value or argument.type
            start = round_up(found[-1].end if found else 0, _alignment(kernel, argument))
            found.append(Member(argument, type, start, start + kernel.layout.size(type)))
    return found


def _is_plain(member: Member) -> bool:
    """Whether a block can hold it in its own type, with no further device feature."""
    return member.type.scalar.width in (32, 64) and not member.argument.by_value


def _own_type(kernel: Kernel, member: Member) -> Decl:
    shader, type = kernel.shader, member.type
    if type.lanes in (0, 2, 3, 4):
        spelled = stated(kernel.function, "base_type", kernel.function.args.index(member.argument))
        return shader.decl(type) if spelled.startswith("u") else shader.signed(type)
    return shader.laid_out_array(type.scalar, type.lanes)


def _push_constants(kernel: Kernel, members: list[Member]) -> Variable:
    """Structs and narrow numbers are declared as the words that hold them."""
    runs: list[list[Member]] = []  # of those that share a word
    for member in members:
        if runs and member.start < round_up(runs[-1][-1].end, 4):
            runs[-1].append(member)
        elif member.end > member.start:
            runs.append([member])
    shader, rows = kernel.shader, []
    for run in runs:
        start, end = run[0].start & -4, round_up(run[-1].end, 4)
        if _is_plain(run[0]):
            decl = _own_type(kernel, run[0])
            if run[0].type.scalar is types.I64:
                shader.state("Int64")
        else:
            count = (end - start) // 4
            decl = shader.laid_out_array(I32, count) if count > 1 else shader.decl(I32)
        rows.append(("_".join(each.argument.name for each in run), start, decl))
    whole = types.array(I8, round_up(members[-1].end, 4))
    return shader.variable("", "PushConstant", whole, shader.block("arguments", rows))


def _pushed(kernel: Kernel, block: Variable, type: Type, start: int) -> Value:
    """A number or a vector, from wherever it lies."""
    b, size = kernel.b, kernel.layout.store_size(type)
    if type.scalar.width in (32, 64) and not start % 4:
        step = type.scalar.width // 8
        lanes = [b.load(type.scalar, b.offset(block, start + at)) for at in range(0, size, step)]
        return b.compose(type, lanes)
    words = [kernel.read(I32, b.offset(block, at & -4)) for at in range(start, start + size)]
    parts: list[Expr] = [word.lshr(8 * (at & 3)).to(I8) for at, word in enumerate(words, start)]
    return b.compose(type, repacked(parts, type))


def _by_value(kernel: Kernel, block: Variable, member: Member) -> Value:
    """A struct is copied, as a kernel may change it, and may index it in any way."""
    b, (argument, type, start, end) = kernel.b, member
    if type.scalar.width and not argument.by_value:
        return (
            _pushed(kernel, block, type, start) if type is not I1 else _bool(kernel, block, start)
        )
    copy = b.emit(Alloca(type))
    copy.name, unit = argument.name, I8 if (start | end) % 4 else I32
    for at in range(0, end - start, unit.width // 8):
        b.store(_pushed(kernel, block, unit, start + at), b.offset(copy, at))
    return (
        b.cast(op.ADDRSPACECAST, copy, argument.type) if argument.by_value else b.load(type, copy)
    )


def _bool(kernel: Kernel, block: Variable, start: int) -> Value:
    return kernel.b.compare("ne", _pushed(kernel, block, I8, start), 0)


def _is_restrict(kernel: Kernel, index: int, argument: Argument) -> bool:
    node = kernel.function.metadata.get("spirv.ParameterDecorations")
    notes = kernel.shader.decoder.decoration_list(node.operands[index]) if node else []
    is_stated = "restrict" in stated(kernel.function, "type_qual", index)
    return is_stated or "noalias" in argument.attributes or has(notes, "Restrict")


def _pointer(kernel: Kernel, index: int, argument: Argument) -> Value:
    shader = kernel.shader
    root = shader.stand_in(argument.type.addrspace)
    if argument.type.addrspace == SPACE["Workgroup"]:
        name = f"{argument.name or f'argument_{index}'}_bytes"
        size = shader.spec_constant(FIRST_SIZE + index, DEFAULT_SIZE, name)
        shader.add_region(root, "local", argument.name, size)
    else:
        region = shader.add_region(root, "buffer", argument.name)
        region.binding, region.is_restrict = index, _is_restrict(kernel, index, argument)
        pointee = pointee_scalar(kernel.function, index)
        region.declared = pointee if pointee in (I32, FLOAT) else None
    return root


def bind(kernel: Kernel) -> None:
    """Leaves the function without parameters."""
    function, b = kernel.function, kernel.b
    if function.ftype.return_type is not VOID:
        raise UnsupportedError(f"the entry point {function.ref} returns a value")
    for index, argument in enumerate(function.args):
        argument.name = stated(function, "name", index) or argument.name
    entry, users = function.blocks[0], ssa.users(function)
    body, entry.instructions = entry.instructions, []
    b.move(entry)
    changes: dict[Value, Value] = {}
    if members := [each for each in _members(kernel) if each.end > each.start]:
        block = _push_constants(kernel, members)
        changes = {each.argument: _by_value(kernel, block, each) for each in members}
    for index, argument in enumerate(function.args):
        if argument.type.kind == "target":
            changes[argument] = images.bind(kernel, index, argument, users)
        elif argument.by_value and argument not in changes:  # an empty struct
            changes[argument] = b.cast(op.ADDRSPACECAST, b.emit(Alloca(I32)), argument.type)
        elif argument not in changes:
            changes[argument] = _pointer(kernel, index, argument)
    entry.instructions += body
    ssa.replace(function, changes)
    function.args, function.ftype = [], types.function(VOID, [])
