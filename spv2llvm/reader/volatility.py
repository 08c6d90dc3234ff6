"""Finds the pointers and images through which Volatile or Coherent memory is reached.

SPIR-V decorates the variable, the parameter or the struct member. LLVM marks each access, so the
decoration is followed through everything that passes a pointer on. Control flow is not looked at:
an access that may be to such memory is marked.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from spv2llvm.mapping.declarations import POINTER_TYPES, Decl, Decoration
from spv2llvm.reader.context import ModuleContext
from spv2llvm.reader.sections import FunctionSource, Sections
from spv2llvm.spirv.grammar import DECORATION, OP
from spv2llvm.spirv.module import Instruction
from spv2llvm.spirv.operands import known

# Their result leads to the same memory as one of their operands.
PASS_ON = {
    "CopyObject", "Select", "Phi", "Bitcast", "PtrCastToGeneric", "GenericCastToPtr",
    "GenericCastToPtrExplicit", "SampledImage", "Image", "RawAccessChainNV", "CompositeConstruct",
    "CompositeExtract", "CompositeInsert",
}  # fmt: skip


class Flows:
    """Where one decoration holds. A key is an id, or the declaration of a type in memory."""

    def __init__(self, context: ModuleContext, sections: Sections, decoration: Decoration) -> None:
        self.context, self.sections, self.decoration = context, sections, decoration
        self.type_ids = dict(context.type_ids)
        self.following: dict[Hashable, list[Hashable]] = {}
        self.starts: list[Hashable] = [
            id for id, found in context.decorations.items() if decoration in found
        ]
        self.holders: dict[Decl, bool] = {}

    def _type(self, id: int) -> Decl | None:
        return self.context.decls.get(self.type_ids.get(id, 0))

    def _holds_member(self, decl: Decl) -> bool:
        """Whether a member with the decoration is somewhere inside this type."""
        decl = decl.innermost
        if decl not in self.holders:
            self.holders[decl] = decl.op == "TypeStruct" and (
                any(self.decoration in found for found in decl.members.values())
                or any(map(self._holds_member, decl.operands))
            )
        return self.holders[decl]

    def _enters_member(self, inst: Instruction, name: str) -> bool:
        """Whether an access chain goes through a member with the decoration."""
        is_untyped, pointer = name.startswith("Untyped"), self._type(inst[3])
        if is_untyped:
            decl = self.context.decls[inst[3]]
        elif pointer and pointer.op == "TypePointer":
            decl = pointer.element
        else:
            return False
        for index in inst[4 + is_untyped + ("Ptr" in name) :]:
            if not self._holds_member(decl):
                break
            member = (self.context.decls[index].known or 0) if decl.op == "TypeStruct" else 0
            if self.decoration in decl.members.get(member, ()):
                return True
            if member >= len(decl.operands):
                break  # the chain's handler refuses it
            decl = decl.member(member)
        return False

    def _edges(
        self, function: FunctionSource, inst: Instruction
    ) -> Iterator[tuple[Hashable, Hashable]]:
        """Pairs of which the second has the decoration if the first has."""
        name = OP.name(inst[0] & 0xFFFF)
        if "AccessChain" in name and name not in PASS_ON:
            yield inst[3 + name.startswith("Untyped")], inst[2]
            if self._enters_member(inst, name):
                self.starts.append(inst[2])
        elif name in PASS_ON:
            end = {"CompositeExtract": 4, "CompositeInsert": 5, "GenericCastToPtrExplicit": 4}
            yield from ((operand, inst[2]) for operand in inst[3 : end.get(name)])
        elif name == "FunctionCall" and (callee := self.sections.functions.get(inst[3])):
            yield from zip(inst[4:], (parameter[2] for parameter in callee.parameters))
            yield callee.id, inst[2]
        elif name == "ReturnValue":
            yield inst[1], function.id
        elif name == "Store" and (stored := self._type(inst[2])):
            if stored.op in POINTER_TYPES or stored.op == "TypeImage":
                yield inst[2], stored
        elif name == "Load" and (loaded := self._type(inst[2])):
            yield loaded, inst[2]
            if loaded.innermost.op == "TypeImage":
                yield inst[3], inst[2]

    def marked(self) -> set[int]:
        """The ids that the decoration reaches."""
        functions = self.sections.functions.values()
        insts = [inst for each in functions for inst in (*each.parameters, *each.body)]
        self.type_ids |= {inst[2]: inst[1] for inst in insts if known(inst[0] & 0xFFFF).has_type}
        for function in functions:
            for inst in function.body:
                for source, target in self._edges(function, inst):
                    self.following.setdefault(source, []).append(target)
        found, pending = set(self.starts), list(self.starts)
        while pending:
            fresh = set(self.following.get(pending.pop(), ())) - found
            found |= fresh
            pending += fresh
        # An access to a whole struct is one to its members too.
        return {
            id
            for id in self.type_ids
            if id in found
            or (
                (type := self._type(id))
                and type.op == "TypePointer"
                and self._holds_member(type.element)
            )
        }


def reached(context: ModuleContext, sections: Sections, name: str) -> set[int]:
    """The ids of the pointers and images that may lead to memory with this decoration."""
    decoration = (DECORATION[name],)
    members = (each for found in context.member_decorations.values() for each in found.values())
    if not any(decoration in found for found in (*context.decorations.values(), *members)):
        return set()
    return Flows(context, sections, decoration).marked()
