"""The module that `spv2llvm.to_llvm` gives."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from spv2llvm import float_mode
from spv2llvm.ir import values
from spv2llvm.ir.native import verifier, versions
from spv2llvm.ir.text import older
from spv2llvm.ir.text.renumbering import renumbered
from spv2llvm.ir.to_llvmlite.convert import Converter


class Module(ir.Module):
    """An llvmlite module whose objects are made when any of its attributes is first used.

    Making and printing them takes several times as long as translating does, and most callers only
    want the text, which is at hand.
    """

    other_lines: list[str]  # aliases, which llvmlite has no class for
    llvm_version = versions.CURRENT  # which its text is written for

    def __init__(self, source: values.Module, text: str, llvm_version: int) -> None:
        vars(self).update(_pending=(source, text), llvm_version=llvm_version)

    @property
    def is_untouched(self) -> bool:
        """Whether llvmlite's objects have yet to be made."""
        return "_pending" in vars(self)

    def _fill(self) -> bool:
        """Makes llvmlite's objects. False if they were there already."""
        if not self.is_untouched:
            return False
        source, _ = vars(self).pop("_pending")
        super().__init__(context=ir.Context())
        self.other_lines = source.other_lines
        with float_mode.default():
            Converter(source, self).run()
        return True

    def __getattr__(self, name: str) -> Any:
        if not self._fill():
            raise AttributeError(name)
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._fill()
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        self._fill()
        return vars(self)

    def __repr__(self) -> str:
        if self.is_untouched:
            return str(vars(self)["_pending"][1])
        with float_mode.default():
            text = "\n".join([super().__repr__(), *self.other_lines, ""])
        if self.llvm_version >= versions.CURRENT:
            return text
        return older.rewritten(verifier.canonical(renumbered(text)), self.llvm_version)
