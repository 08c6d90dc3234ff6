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


# What Python raises when operands lack the number, kind or type that an instruction requires.
# Translation is not slowed by testing for each; the loop over the instructions catches these.
MISFITS = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, StopIteration)


def located(error: Error, where: str) -> Error:
    """The same refusal, saying where."""
    return type(error)(f"{where}: {error}")
