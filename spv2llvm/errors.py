"""Every way in which spv2llvm refuses something."""


class Error(Exception):
    """The base of all refusals."""


class InvalidModuleError(Error):
    """The input is not well-formed SPIR-V or LLVM IR."""


class UnsupportedError(Error):
    """The input is well-formed, and uses something that is not handled."""


class LaunchError(Error):
    """The arguments do not fit the kernel."""


class KernelError(Error):
    """The kernel went wrong while running."""


class InternalError(Exception):
    """A bug in spv2llvm. It is no refusal, so code that expects an `Error` does not hide it."""

    def __str__(self) -> str:
        (cause,) = self.args
        return f"a bug in spv2llvm, whatever the input is: {type(cause).__name__}: {cause}"


def located(error: Error, where: str) -> Error:
    """The same refusal, saying where."""
    return type(error)(f"{where}: {error}")
