"""The JIT's half of `spv2llvm opt`: runs passes by name, and prints the kernel."""

from __future__ import annotations

import argparse
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from spv2llvm import sources
from spv2llvm.cpu import abi, loading, pipeline, supported
from spv2llvm.cpu.abi import Variant
from spv2llvm.cpu.check.options import kinds
from spv2llvm.cpu.forms import text
from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.forms.unit import LLVM, Specialisation, Unit
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.targets import MACHINES
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.passes import Form, Pass, PassManager, with_prerequisites
from spv2llvm.ir.verify import VerifierError

PASSES: Mapping[str, Pass[Unit]] = {step.name: step for step in pipeline.PIPELINE}
FORMS = {step.leaves.name: step.leaves for step in pipeline.PIPELINE}
DEFAULT_GROUP = (256, 1, 1)
FOR_SOURCE = (
    "entry",
    "local_size",
    "subgroup_size",
    "bounds",
    "check",
    "may_overlap",
    "quick",
    "known",
    "width",
)


def _size(given: str) -> tuple[int, int, int]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){0,2}", given):
        raise argparse.ArgumentTypeError("it takes one to three positive numbers, such as 8x8")
    x, y, z, *_ = [*map(int, given.split("x")), 1, 1]
    return x, y, z


def _known(given: str) -> abi.Known:
    if not re.fullmatch(r"\d+=\d+(,\d+=\d+)*", given):
        raise argparse.ArgumentTypeError("it takes bytes of the launch with values, such as 272=64")
    return tuple((int(byte), int(value)) for byte, value in re.findall(r"(\d+)=(\d+)", given))


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("options of the JIT's passes").add_argument
    add("--cpu", choices=list(MACHINES), help="any of these, on any host (default: the host)")
    add("--entry", metavar="NAME", help="the entry point, if there are several")
    add("--local-size", type=_size, metavar="XxYxZ", help="(default: the kernel's own, or 256)")
    add("--subgroup-size", type=int, choices=abi.SUBGROUP_SIZES)
    add("--bounds", choices=abi.BOUNDS, help="(default: error)")
    add("--check", metavar="KINDS", help="the checker's, such as race,undefined")
    add("--may-overlap", action="store_true", help="compile for buffers that share memory")
    add("--quick", action="store_true", help="make a first launch's code, not a hot kernel's")
    add("--known", type=_known, metavar="BYTE=N,...", help="32-bit words that never change")
    add("--width", type=int, choices=abi.WIDTHS, help="the lanes of a vector")


def _specialise(source: SourceKernel, options: argparse.Namespace) -> Specialisation:
    program = Program(source, ())
    if program.textures:
        raise UnsupportedError("the code depends on the images' formats, which only a launch has")
    x, y, z = options.local_size or program.entry.local_size or DEFAULT_GROUP
    tuning = None if options.quick else abi.Tuning(options.known or (), options.width or 0)
    variant = Variant((x, y, z), True, 64, False, False, options.may_overlap, (), tuning)
    variant = variant._replace(has_wild_pointers=options.may_overlap)
    size = program.subgroup_size(options.subgroup_size)
    settings = program.settings(options.bounds or "error", size)
    return Specialisation(program, variant, settings, MACHINES.get(options.cpu) or machine.chosen())


def _scalar_unit(content: str, form: Form[Unit], options: argparse.Namespace) -> Unit:
    for name in FOR_SOURCE:
        if getattr(options, name):
            flag = "--" + name.replace("_", "-")
            raise UnsupportedError(f"{flag} comes too late for a kernel that is already scalar")
    unit = Unit(text.parse_kernel(content, MACHINES.get(options.cpu)))
    try:
        form.verify(unit)
    except VerifierError as error:
        raise InvalidModuleError(f"the kernel is not in the form `{form.name}`: {error}") from None
    return unit


def run(
    source: sources.Input,
    passes: Sequence[str],
    print_after: Collection[str],
    options: argparse.Namespace,
) -> str:
    """The text after these passes, following that after each pass in `print_after`."""
    stated = text.form_name(source.content) if source.form == "ll" else ""
    if stated and stated not in FORMS:
        raise InvalidModuleError(f"there is no form {stated!r}")
    form = FORMS[stated] if stated else LLVM
    steps = with_prerequisites([PASSES[name] for name in passes], pipeline.PIPELINE, form)
    if steps is None:
        raise UnsupportedError(
            f"these passes cannot run in this order on the form `{form.name}`; see --list"
        )
    if stated:
        unit = _scalar_unit(source.content, form, options)
    else:
        module, _ = loading.load_module(source, options.entry, {})
        chosen = loading.source_kernels(module, options.entry, kinds(options.check or False))[0]
        supported.check(chosen)
        unit = Unit(chosen, partial(_specialise, options=options))
    dumps = []

    def dump(step: Pass[Unit], unit: Unit) -> None:
        if step.name in print_after:
            dumps.append(f"; after {step.name}\n{text.unit_text(unit, step.leaves)}")

    PassManager(dump).run(steps, unit)
    return "".join([*dumps, text.unit_text(unit, steps[-1].leaves)])
