"""Named passes, the forms of IR between them, and the running of a list of them.

A pass works on a *unit*: a function, with whatever its pipeline keeps beside it.

SPV2LLVM_VERIFY=1 runs a form's verifier after each pass, as the tests do.
SPV2LLVM_SKIP_PASSES=a,b leaves passes out, to find the one at fault or to see a test fail.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from spv2llvm.ir.verify import VerifierError

Unit = TypeVar("Unit")


class Form(Generic[Unit]):
    """A state of the IR between passes. `verify` raises `VerifierError` unless a unit is in it."""

    def __init__(self, name: str, verify: Callable[[Unit], None]) -> None:
        self.name, self.verify = name, verify


class Pass(Generic[Unit]):
    """A step that changes a unit in place. Its function's docstring says what it does."""

    def __init__(
        self, name: str, run: Callable[[Unit], None], needs: Form[Unit], leaves: Form[Unit]
    ) -> None:
        self.name, self.run, self.needs, self.leaves = name, run, needs, leaves

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]


def as_pass(
    name: str, needs: Form[Unit], leaves: Form[Unit] | None = None
) -> Callable[[Callable[[Unit], None]], Pass[Unit]]:
    """Makes a pass of a function. By default it leaves the form that it needs."""
    return lambda run: Pass(name, run, needs, leaves or needs)


class PassManager(Generic[Unit]):
    """Runs passes on units. `after` is told of each pass that has run, so that it can print."""

    def __init__(self, after: Callable[[Pass[Unit], Unit], None] | None = None) -> None:
        self.after = after
        self.verifies = os.environ.get("SPV2LLVM_VERIFY", "0") not in ("", "0")
        self.skipped = os.environ.get("SPV2LLVM_SKIP_PASSES", "").split(",")

    def run(self, passes: Iterable[Pass[Unit]], unit: Unit) -> None:
        for step in passes:
            if step.name not in self.skipped:
                step.run(unit)
            if self.verifies:
                try:
                    step.leaves.verify(unit)
                except VerifierError as error:
                    where = f"after {step.name}, the IR is not in the form `{step.leaves.name}`"
                    raise VerifierError(f"{where}: {error}") from None
            if self.after:
                self.after(step, unit)


def with_prerequisites(
    wanted: Sequence[Pass[Unit]], pipeline: Sequence[Pass[Unit]], form: Form[Unit]
) -> list[Pass[Unit]] | None:
    """The wanted passes, and before each those of the pipeline that make the form that it needs.

    `form` is the one that the unit starts in. Gives None if a pass needs a form that is past.
    """
    found: list[Pass[Unit]] = []
    for step in wanted:
        for lowering in pipeline:
            if form is step.needs:
                break
            if lowering.needs is form and lowering.leaves is not form:
                found.append(lowering)
                form = lowering.leaves
        if form is not step.needs:
            return None
        found.append(step)
        form = step.leaves
    return found
