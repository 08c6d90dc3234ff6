"""Subclasses of llvmlite's classes, for what LLVM 22 can say and llvmlite cannot print.

llvmlite itself is never patched, as Numba may share it.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir


class SpelledType(ir.Type):
    """A type that llvmlite lacks, known by its text: bfloat, token or a target type."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpelledType) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)


class SpelledConstant(ir.Constant):
    """A constant known by its text, such as poison, a NaN with its payload, or an expression."""

    def __init__(self, type: ir.Type, text: str) -> None:
        self.type, self.constant = type, text

    def get_reference(self) -> str:
        return str(self.constant)


class Node(ir.MDValue):
    """A metadata node. It may refer to itself, and one of debug information is only text."""

    def __init__(self, module: ir.Module, text: str) -> None:
        self.number, self.text = len(module.metadata), text
        super().__init__(module, (), str(self.number))

    def get_reference(self) -> str:
        return f"!{self.number}"

    def descr(self, buf: list[str]) -> None:
        if self.text:
            buf.append(self.text)
        else:
            super().descr(buf)

    __eq__ = object.__eq__
    __hash__ = object.__hash__


class FunctionAttributes(ir.FunctionAttributes):
    """A set that takes any attribute of a function, such as `memory(none)`."""

    add = set.add


class ArgumentAttributes(ir.ArgumentAttributes):
    """A set that takes any attribute of a parameter, such as `byval(i32)`."""

    add = set.add


def _text_without_metadata(value: Any, describe: Any) -> tuple[str, list[str]]:
    """What llvmlite prints for a value if it has no metadata, and the metadata."""
    attachments, value.metadata, parts = value.metadata, {}, list[str]()
    describe(parts)
    value.metadata = attachments
    return "".join(parts).rstrip(), [f"!{k} {v.get_reference()}" for k, v in attachments.items()]


class Function(ir.Function):
    """A function that may be in an address space, and may have metadata if only declared."""

    ftype: Any

    def __init__(self, module: ir.Module, type: ir.Type, name: str, addrspace: int) -> None:
        super().__init__(module, type, name)
        self.type, self.addrspace = type.as_pointer(addrspace), addrspace

    def descr_prototype(self, buf: list[str]) -> None:
        text, attachments = _text_without_metadata(self, super().descr_prototype)
        if self.addrspace:
            listed = ", ".join([*map(str, self.args), *["..."] * self.ftype.var_arg])
            head = f"{self.get_reference()}({listed})"
            text = text.replace(head, f"{head} addrspace({self.addrspace})", 1)
        keyword, _, rest = text.partition(" ")
        words = [text, *attachments] if self.blocks else [keyword, *attachments, rest]
        buf.append(" ".join(words) + "\n")


class ExternallyInitialised(ir.GlobalVariable):
    """A variable whose initialiser the host may replace."""

    def descr(self, buf: list[str]) -> None:
        parts: list[str] = []
        super().descr(parts)
        tail = f"{'constant' if self.global_constant else 'global'} {self.value_type}"
        buf.append("".join(parts).replace(tail, f"externally_initialized {tail}", 1))


class Complete(ir.Instruction):
    """A mixin that prints flags and metadata, for llvmlite's classes that leave them out."""

    def suffix(self) -> str:
        """What follows the operands."""
        return ""

    def descr(self, buf: list[str]) -> None:
        text, attachments = _text_without_metadata(self, super().descr)
        text = text.replace(self.opname, " ".join([self.opname, *self.flags]), 1)
        buf.append(", ".join([text + self.suffix(), *attachments]))


class Cast(Complete, ir.CastInstr):
    """A cast that may have flags, such as `nneg`."""


class Gep(Complete, ir.GEPInstr):
    """A `getelementptr` that may have flags, such as `nuw`."""


class Load(Complete, ir.LoadInstr):
    """A load that may have the flag `volatile`."""


class Store(Complete, ir.StoreInstr):
    """A store that may have the flag `volatile`."""


class AtomicLoad(Complete, ir.LoadAtomicInstr):
    """An atomic load. Its `ordering` starts with any sync scope."""


class AtomicStore(Complete, ir.StoreAtomicInstr):
    """An atomic store. Its `ordering` starts with any sync scope."""


class Aligned(Complete):
    """An atomic update that may state its alignment. Its `ordering` starts with any sync scope."""

    align = 0

    def suffix(self) -> str:
        return f", align {self.align}" if self.align else ""


class AtomicRMW(Aligned, ir.AtomicRMW):
    """An `atomicrmw`."""


class CmpXchg(Aligned, ir.CmpXchg):
    """A `cmpxchg`."""


class Fence(Complete, ir.Fence):
    """A fence that may have metadata."""


class ExtractElement(Complete, ir.ExtractElement):
    """An `extractelement` that may have metadata."""


class InsertElement(Complete, ir.InsertElement):
    """An `insertelement` that may have metadata."""


class Unreachable(Complete, ir.Unreachable):
    """An `unreachable` that may have metadata."""


class Alloca(Complete, ir.AllocaInstr):
    """An `alloca` that may be in an address space."""

    type: Any

    def suffix(self) -> str:
        return f", addrspace({self.type.addrspace})" if self.type.addrspace else ""


class Call(Complete, ir.CallInstr):
    """A call that may have a convergence token."""

    token: ir.Instruction | None = None

    def suffix(self) -> str:
        return f' [ "convergencectrl"(token {self.token.get_reference()}) ]' if self.token else ""


class _CallThroughPointer(ir.Instruction):
    """Prints an indirect call. llvmlite's own call needs a typed pointer as its callee."""

    signature: ir.Type
    cconv = ""

    def descr(self, buf: list[str]) -> None:
        pointer, *arguments = self.operands
        listed = ", ".join(f"{each.type} {each.get_reference()}" for each in arguments)
        space = f"{self.cconv} addrspace({pointer.type.addrspace})".lstrip()
        buf.append(f"call {space} {self.signature} {pointer.get_reference()}({listed})")


class IndirectCall(Complete, _CallThroughPointer):
    """A call through the first operand."""


class DebugRecord(ir.Instruction):
    """A `#dbg_declare` or a `#dbg_value`. Its operand, if it has one, is its value."""

    pattern = ""  # its text, with `{}` in the place of the value

    def __init__(self, block: ir.Block) -> None:
        super().__init__(block, ir.VoidType(), "dbg", [])

    def descr(self, buf: list[str]) -> None:
        values = [f"{each.type} {each.get_reference()}" for each in self.operands]
        buf.append(self.pattern.format(*values or ["ptr poison"]))
