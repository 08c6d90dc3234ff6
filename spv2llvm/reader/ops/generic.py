"""Instructions that LLVM has no word for become calls, by the grammar alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import I8, VOID, Type
from spv2llvm.ir.values import Function, Value, Variable
from spv2llvm.mapping import facts, opcodes
from spv2llvm.mapping.calls import TRANSPOSED
from spv2llvm.mapping.declarations import Decl, first, has
from spv2llvm.mapping.storage import SPACE
from spv2llvm.mapping.types import DECLARED, small_float
from spv2llvm.reader.context import Body, ModuleContext
from spv2llvm.spirv.grammar import OP, Entry, table
from spv2llvm.spirv.module import Instruction
from spv2llvm.spirv.operands import known, unpack

NOT_IN_FUNCTIONS = {"Annotation", "Mode-Setting", "Type-Declaration", "Debug", "Extension"}
TEXEL_READS = ("ImageRead", "ImageSparseRead")
SHARED_TEXEL = table("ImageOperands")["VolatileTexel"] | table("ImageOperands")["MakeTexelVisible"]


def declared(context: ModuleContext, decl: Decl) -> Value:
    """A value that stands for a type, layout and all."""
    return constants.Poison(types.target(DECLARED, [], [context.encoder.index(decl)]))


def string(context: ModuleContext, text: str) -> Value:
    data = constants.Bytes(text.encode(errors="surrogateescape") + b"\0")
    variable = Variable(context.module, data.type, "string", SPACE["UniformConstant"])
    variable.linkage, variable.global_constant, variable.initializer = "private", True, data
    return variable


def _argument(r: Body, id: int) -> Value:
    context = r.context
    if id in context.strings and id not in context.values:
        context.values[id] = string(context, context.strings[id])
    decl = context.decls.get(id)
    if decl and decl.is_type:
        type = r.types[id]
        return constants.Poison(type) if type.kind == "target" else declared(context, decl)
    return r.values[id]


def _operand(r: Body, kind: str, word: Any) -> Value:
    if kind == "Raw":
        raise InvalidModuleError("it has too many operands")
    if isinstance(word, str):
        return string(r.context, word)
    return _argument(r, word) if kind.startswith("Id") else constants.i32(word)


def _encoding(side: str, type: Decl) -> str:
    encoding = small_float(type)
    return f"_{side}{encoding}" if encoding else ""


def _postfix(r: Body, id: int) -> str:
    """What a symbol says of saturation, rounding and transposition."""
    decorations = r.decorations.get(id, ())
    rounding = first(decorations, "FPRoundingMode")
    saturated = has(decorations, "SaturatedConversion")
    saturated |= has(decorations, "SaturatedToLargestFloat8NormalConversionEXT")
    if rounding is not None and rounding >= len(opcodes.ROUNDINGS):
        raise InvalidModuleError(f"{rounding} is not an FPRoundingMode")
    postfix = "_sat" * saturated + ("" if rounding is None else "_" + opcodes.ROUNDINGS[rounding])
    return postfix + f"_{TRANSPOSED}" * has(decorations, "CooperativeMatrixTransposeEXT")


def call(
    r: Body,
    name: str,
    type: Type,
    id: int,
    kinds: Sequence[str],
    words: Sequence[int],
    postfix: str = "",
) -> Call:
    """Ids are passed as their values, and all other operands as i32 constants."""
    values, ids = r.values, words
    if len(kinds) == len(words) == kinds.count("IdRef"):
        arguments = [values.get(word) or _argument(r, word) for word in words]
    else:
        operands = unpack(kinds, words)
        arguments = [_operand(r, kind, word) for kind, word in operands]
        ids = [word for _, word in operands]
    pointee = I8
    for argument, word in zip(arguments, ids):
        if argument.type.kind == "pointer" and not isinstance(argument, Function):
            has_type = word in r.type_ids or word in r.context.type_ids
            # A matrix's stride counts in its pointee, and in bytes if the pointer has none.
            counts_bytes = (
                has_type and "Cooperative" in name and r.type_of(word).op != "TypePointer"
            )
            memory = r.pointee(word) if has_type and not counts_bytes else None
            pointee = memory.type if memory and memory.type.scalar.width else pointee
    flags = r.flags(id, type) if type.scalar.kind == "float" else ()
    return r.context.calls.call(r.b, name, type, arguments, postfix, pointee, flags)


def _is_misplaced(entry: Entry) -> bool:
    return entry.family in NOT_IN_FUNCTIONS or entry.name.startswith(("Function", "Type"))


def _can_be_call(entry: Entry) -> bool:
    """Graphs and inline assembly are declared outside functions, where a call cannot stand."""
    outside = entry.family == "Graph" or entry.name.startswith("Asm")
    return not (_is_misplaced(entry) or outside or (entry.has_result and not entry.has_type))


CALLS = {number for number, entry in OP.by_number.items() if _can_be_call(entry)}


def _reads_volatile(r: Body, inst: Instruction) -> bool:
    """Whether another invocation's write may make two equal reads of an image differ."""
    _, _, _, image, _, *operands = inst
    return image in r.context.volatile or bool(operands and (operands[0] & SHARED_TEXEL))


def read(r: Body, inst: Instruction) -> Value:
    """The handler of every instruction that has none of its own."""
    entry = known(inst[0] & 0xFFFF)
    if entry.number not in CALLS:
        if _is_misplaced(entry):
            raise InvalidModuleError("it cannot stand here")
        raise UnsupportedError("it has no translation")
    type, id = (r.types[inst[1]], inst[2]) if entry.has_type else (VOID, 0)
    postfix = "_nonuniform" if id in r.context.non_uniform and "AccessChain" in entry.name else ""
    if entry.family == "Conversion":
        source = r.type_ids.get(inst[3]) or r.context.type_ids.get(inst[3], inst[1])
        decls = r.context.decls
        postfix = (
            _postfix(r, id) + _encoding("from", decls[source]) + _encoding("to", decls[inst[1]])
        )
    elif entry.name == "FDot4MixAcc32VALVE":
        postfix = "".join(_encoding("from", r.type_of(each)) for each in inst[3:5])
    elif entry.name in opcodes.FLOAT_BINARY:
        postfix = _postfix(r, id)
    elif entry.name in TEXEL_READS and _reads_volatile(r, inst):
        postfix = "_volatile"
    value = call(r, entry.name, type, id, entry.arguments, inst[1 + 2 * entry.has_type :], postfix)
    if entry.name == "BufferPointerEXT" and r.context.decls[inst[1]].op == "TypePointer":
        value.set_metadata("spirv.Type", r.context.encoder.node(r.context.decls[inst[1]].element))
    if entry.name in facts.FINAL:
        r.b.unreachable()
    return value
