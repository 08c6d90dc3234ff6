"""Every way in which spv2llvm refuses something."""

from collections.abc import Sequence
from typing import NamedTuple


class Error(Exception):
    """The base of all refusals."""


class InvalidModuleError(Error):
    """The input is not well-formed SPIR-V or LLVM IR."""


class CompileError(InvalidModuleError):
    """The compiler of a source file has refused it. Its own messages follow the first line."""


class UnsupportedError(Error):
    """The input is well-formed, and uses something that is not handled."""


class LaunchError(Error):
    """The arguments do not fit the kernel."""


class Finding(NamedTuple):
    """One thing that a kernel did wrong. docs/checking.md lists the kinds."""

    kind: str
    lines: tuple[int, ...]  # of the source, in order; none if the module has no line information
    message: str

    def __str__(self) -> str:
        return self.message


class KernelError(Error):
    """The kernel went wrong while running. `kind` and `lines` are those of the first finding."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings) or [Finding("trap", (), message)]
        self.kind, self.lines, _ = self.findings[0]


class InternalError(Exception):
    """A bug in spv2llvm. It is no refusal, so code that expects an `Error` does not hide it."""

    def __str__(self) -> str:
        (cause,) = self.args
        return f"a bug in spv2llvm, whatever the input is: {type(cause).__name__}: {cause}"


def printable(text: str) -> str:
    """With control characters escaped, so that no name from a module can act on a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def located(error: Error, where: str) -> Error:
    """The same refusal, saying where."""
    return type(error)(f"{where}: {error}")
