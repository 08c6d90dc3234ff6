"""Which SPIR-V may be written."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import LATEST, OP, version_text, version_word

VERSIONS = [f"1.{minor}" for minor in range(((LATEST >> 8) & 255) + 1)]

DEBUG_INFO = ("ocl-100", "nonsemantic-shader-100", "nonsemantic-shader-200", "legacy", "lines")


class Target(NamedTuple):
    """The latest version and the extensions that the user allows, and other choices."""

    max_version: int = LATEST
    # In llvm-spirv's syntax: a name or "all", after + or -. The last that matches decides.
    rules: tuple[str, ...] = ("+all",)
    contraction: str = "on"  # "on" follows the IR's flags; "off" fuses nothing, and "fast" all
    uses_mad: bool = True  # for `llvm.fmuladd`, which is otherwise a product and a sum
    imported_intrinsics: tuple[str, ...] = ()  # the prefixes of those that may become imports
    keeps_aux_data: bool = False  # whether attributes and metadata go into NonSemantic.AuxData
    debug_info: str = ""  # one of `DEBUG_INFO`; by default, the usual set of the flavour
    has_extra_operations: bool = False  # whether any set may have those of the 200 set
    writes_as_llvm_spirv: bool = False  # its debug types, also where spirv-val rejects them

    @staticmethod
    def of(max_version: Any, extensions: Iterable[str] | None) -> Target:
        version = str(max_version or VERSIONS[-1])
        if isinstance(max_version, tuple | list):
            version = ".".join(map(str, max_version))
        if version not in VERSIONS:
            raise UnsupportedError(
                f"the SPIR-V version must be one of {', '.join(VERSIONS)}, not {max_version!r}"
            )
        extensions = "all" if extensions is None else extensions
        names = extensions.split(",") if isinstance(extensions, str) else extensions
        rules = tuple(name if name[0] in "+-" else "+" + name for name in names if name)
        for rule in rules:
            if rule[1:] != "all" and not rule[1:].startswith("SPV_"):
                raise UnsupportedError(f"{rule[1:]!r} is not the name of a SPIR-V extension")
        return Target(version_word(version), rules)

    @property
    def is_limited(self) -> bool:
        return self.max_version < LATEST or any(rule[0] == "-" for rule in self.rules)

    def check(self, module: spirv.Module) -> None:
        """Refuses a module to be read that has a later version, or a forbidden extension."""
        if module.version > self.max_version:
            raise UnsupportedError(
                f"the module is SPIR-V {version_text(module.version)}, "
                f"and the most allowed is {version_text(self.max_version)}"
            )
        opcode = OP["Extension"]
        for inst in module.instructions:
            is_extension = (inst[0] & 0xFFFF) == opcode
            if is_extension and not self.allows(name := spirv.unpack_string(inst[1:])[0]):
                raise UnsupportedError(f"the module uses {name}, which is not allowed")

    def allows(self, extension: str) -> bool:
        return next(
            (rule[0] == "+" for rule in reversed(self.rules) if rule[1:] in ("all", extension)),
            False,
        )

    def names(self, extension: str) -> bool:
        """Whether the user asked for it by name, so that mere hints may use it too."""
        return self.allows(extension) and f"+{extension}" in self.rules
