"""Which types SPIR-V has, and what stands for the others."""

from __future__ import annotations

from spv2llvm.ir import constants, types
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import I1, Type
from spv2llvm.ir.values import Module
from spv2llvm.lazy import remembered
from spv2llvm.mapping import storage
from spv2llvm.writer.capabilities.type_needs import MOST_MEMBERS
from spv2llvm.writer.flavour import Flavour
from spv2llvm.writer.legalise import wide


def nested_types(type: Type) -> list[Type]:
    """It, and the members of aggregates at any depth. Each comes once, however it is shared."""
    parts, seen = [type], {type}
    for part in parts:  # which grows meanwhile
        parts += set(part.member_types) - seen
        seen.update(part.member_types)
    return parts


class TypeRules:
    """Tells which types a flavour has, as values and in memory."""

    def __init__(self, module: Module, flavour: Flavour) -> None:
        self.flavour = flavour
        self.layout = DataLayout(module.data_layout)
        self.opencl = DataLayout(
            storage.KERNEL_TARGETS[32 if self.layout.pointers[0] == 32 else 64][1]
        )
        self.is_legal = remembered(self._is_legal)
        self.is_storable = remembered(self._is_storable)
        self.signature = remembered(self._signature)

    def _is_legal(self, type: Type) -> bool:
        if type.lanes:
            lanes = self.flavour.vector_lanes
            element = type.element
            return type.lanes in lanes and element.kind != "pointer" and self.is_legal(element)
        if type.is_aggregate:
            is_empty = type.kind == "array" and not type.count
            return not is_empty and all(map(self.is_legal, type.member_types))
        return type.kind != "int" or type.width in (1, 8, 16, 32, 64)

    def _is_storable(self, type: Type) -> bool:
        """Whether its SPIR-V form has the same bytes. A kernel keeps a bool as a byte."""
        if not self.is_legal(type) or (
            type.scalar is I1 and (type.lanes or self.flavour.has_addresses)
        ):
            return False
        if type.is_aggregate and (
            len(type.fields) > MOST_MEMBERS or not all(map(self.is_storable, type.member_types))
        ):
            return False
        if not self.flavour.has_addresses or type.kind in ("void", "function"):
            return True
        return self.layout.size(type) == self.opencl.size(type) and all(
            self.layout.offset(type, at) == self.opencl.offset(type, at)
            for at in range(len(type.fields) * type.is_aggregate)
        )

    def parts(self, type: Type) -> list[Type]:
        if type.kind == "int":
            return wide.limb_types(type.width, self.flavour.least_unit.width)
        return [type.member(index) for index in constants.members(type)]

    def leaves(self, type: Type) -> list[Type]:
        if self.is_legal(type):
            return [type]
        return [leaf for part in self.parts(type) for leaf in self.leaves(part)]

    def packed(self, type: Type) -> Type:
        """What carries it into and out of a function."""
        leaves = self.leaves(type)
        return leaves[0] if len(leaves) == 1 else types.struct(leaves)

    def _signature(self, type: Type) -> Type:
        parameters = [self.packed(each) for each in type.fields]
        return types.function(self.packed(type.return_type), parameters, type.var_arg)

    def stored(self, type: Type) -> Type:
        """What a variable of this type is declared as."""
        if self.is_storable(type):
            return type
        size = self.layout.size(type)
        unit = self.flavour.least_unit
        return types.array(unit, max(-(-8 * size // unit.width), 1))
