"""What the library tells the checker while it emits a kernel. Unchecked, these emit nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.check import state
from spv2llvm.cpu.forms.scalar import ACCESS, ACROSS_LANES, REPORTS
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.ir.constants import i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I64, VOID
from spv2llvm.ir.values import Value
from spv2llvm.mapping.opcodes import SCOPE, SEMANTICS
from spv2llvm.mapping.storage import SPACE

HOOK = (*REPORTS, "willreturn", "nomerge")
ATOMIC, ASYNCHRONOUS = 1, 2  # as the metadata ACCESS has them
BOTH_WAYS = SEMANTICS["AcquireRelease"] | SEMANTICS["SequentiallyConsistent"]
SPACE_BITS = {
    state.LOCAL: SEMANTICS["WorkgroupMemory"],
    state.GLOBAL: SEMANTICS["CrossWorkgroupMemory"] | SEMANTICS["UniformMemory"],
    state.IMAGES: SEMANTICS["ImageMemory"],
}
EVERY_SPACE = sum(SPACE_BITS.values())
WITHIN_GROUP = {SCOPE[name] for name in ("Workgroup", "Subgroup", "Invocation")}


def follows_values(checks: tuple[str, ...]) -> bool:
    return not {"uninitialised", "undefined"}.isdisjoint(checks)


def hook(kernel: KernelBuilder, name: str, *numbers: int, own: Value | None = None) -> None:
    """A call of the checker's runtime, with constants and with an operand for each lane."""
    attributes = (*ACROSS_LANES, "nomerge") if name == "subgroup_barrier" else HOOK
    kernel.pseudo(f"jit.check.{name}", VOID, [*map(i64, numbers), own or i64(0)], attributes)


@contextmanager
def accesses(kernel: KernelBuilder, kind: int) -> Iterator[None]:
    """The loads and stores that are emitted inside are of this kind. 0 is for plain ones."""
    b, usual = kernel.b, kernel.b.location
    if kind and kernel.settings.checks:
        b.location = usual | {ACCESS: kernel.module.node(kind)}
    yield
    b.location = usual


def _spaces(semantics: int | None) -> int:
    """A bit for each that they name. Semantics that are not known are taken to name all."""
    named = EVERY_SPACE if semantics is None else semantics
    return sum(1 << space for space, bits in SPACE_BITS.items() if named & bits)


def own_space(kernel: KernelBuilder, pointer: Value) -> int:
    """The semantics that an atomic has without naming them. In OpenCL, it orders its own space."""
    local, shared = SPACE_BITS[state.LOCAL], SPACE_BITS[state.GLOBAL]
    spaces = {SPACE["Workgroup"]: local, SPACE["CrossWorkgroup"]: shared}
    return 0 if kernel.program.is_shader else spaces.get(pointer.type.addrspace, local | shared)


def fence(kernel: KernelBuilder, way: str, scope: int | None, semantics: int | None) -> None:
    """The half of a fence that is its `way`: Release or Acquire."""
    applies = semantics is None or semantics & (SEMANTICS[way] | BOTH_WAYS)
    if "race" in kernel.settings.checks and applies and _spaces(semantics):
        hook(kernel, f"{way.lower()}_fence", _spaces(semantics), scope not in WITHIN_GROUP)


def met(kernel: KernelBuilder, is_whole: bool, scope: int | None, semantics: int | None) -> None:
    """Just after a barrier of the whole work-group, or else of a subgroup."""
    if {"race", "undefined"}.isdisjoint(kernel.settings.checks) or scope == SCOPE["Invocation"]:
        return
    is_whole &= scope != SCOPE["Subgroup"]
    hook(kernel, "barrier" if is_whole else "subgroup_barrier", _spaces(semantics))


def undefined(kernel: KernelBuilder, value: Expr, when: Expr, origin: Site) -> Expr:
    """The value, which `track-undefined` then follows where the condition holds."""
    if origin.kind not in kernel.settings.checks or not value.width or when.value.known == 0:
        return value
    return kernel.pseudo(
        "jit.undefined", value.type, [value.value, when.value, kernel.site(origin)]
    )


def offset_of(kernel: KernelBuilder, address: Value) -> Expr:
    """From the start of its buffer or its variable."""
    if address in kernel.origins:
        return kernel.expr(kernel.origins[address][1]).to(I64)
    return kernel.pseudo("jit.offset", I64, [address])
