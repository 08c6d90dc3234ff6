"""A kernel as the front end made it, before it is scalar."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from spv2llvm.cpu.analysis.cooperation import is_subgroup_operation
from spv2llvm.ir.constants import Undef
from spv2llvm.ir.instructions import Alloca
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Value, Variable
from spv2llvm.mapping import calls, entries
from spv2llvm.mapping.declarations import first
from spv2llvm.mapping.storage import is_shader
from spv2llvm.reflection import Reflection
from spv2llvm.spirv.grammar import table

# The function that stands for a call through a pointer which leads to no function.
STRAY_CALL = "spv2llvm.stray_call"


class Unwritten(Undef):
    """The value of a variable before its first store."""

    def __init__(self, type: Type, variable: str = "") -> None:
        super().__init__(type)
        self.variable = variable

    def of_type(self, type: Type) -> Value:
        return Unwritten(type, self.variable)


def private_label(variable: Alloca) -> str:
    return f"the variable {variable.name!r}" if variable.name else "a private variable"


class SourceKernel:
    """An entry point of a module. Passes change its function in place."""

    def __init__(
        self,
        reflection: Reflection,
        entry: entries.EntryPoint,
        roots: Sequence[Function],
        checks: tuple[str, ...],
    ) -> None:
        """`roots` are all the functions that are launched: this one and any initialisers."""
        self.reflection, self.entry, self.roots = reflection, entry, roots
        self.checks = checks
        self.module, self.function = reflection.module, entry.function
        self.is_shader = is_shader(self.module.triple)
        self.calls = calls.Calls(self.module)

    def built_in(self, variable: Value) -> str:
        """Which built-in variable this is. Empty if it is none."""
        number = first(self.reflection.decoder.decorations(variable), "BuiltIn")
        return calls.built_in_name(variable) if number is None else table("BuiltIn").name(number)

    @cached_property
    def uses_subgroups(self) -> bool:
        """Whether anything that it computes could depend on the subgroup size.

        Ask once the kernel is in the form `canonical`. No later pass changes the answer.
        """
        variables = [v for v in used_globals([self.function]) if isinstance(v, Variable)]
        return any("Subgroup" in self.built_in(each) for each in variables) or any(
            map(is_subgroup_operation, self.function.each())
        )
