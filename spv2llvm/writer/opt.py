"""Runs some of the writer's passes alone and prints the IR, for `spv2llvm opt`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from itertools import takewhile

from spv2llvm import sources, translate
from spv2llvm.errors import Error, InvalidModuleError, UnsupportedError
from spv2llvm.ir.native import verifier
from spv2llvm.ir.passes import Form, Pass, PassManager, with_prerequisites
from spv2llvm.ir.text.printer import module_text
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.values import Function, Value
from spv2llvm.ir.verify import VerifierError
from spv2llvm.reader.options import Options
from spv2llvm.writer import forms, text
from spv2llvm.writer.kernel import pipeline as kernel
from spv2llvm.writer.pipeline import in_function, load
from spv2llvm.writer.shader import pipeline as shader
from spv2llvm.writer.target import Target
from spv2llvm.writer.units import Pipeline, Program, Unit

PIPELINES = (kernel.PIPELINE, shader.PIPELINE)
AnyPass = Pass[Program] | Pass[Unit]


def _all_passes() -> dict[str, AnyPass]:
    on_modules: list[AnyPass] = [step for each in PIPELINES for step in each.module_passes]
    on_functions: list[AnyPass] = [step for each in PIPELINES for step in each.function_passes]
    return {step.name: step for step in on_modules + on_functions}


PASSES = _all_passes()


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--spirv-ext", metavar="+A,-B", help="for the writer: the extensions that it may use"
    )


def _functions_in(constant: Value | None) -> list[Function]:
    if isinstance(constant, Function):
        return [constant]
    return [each for part in constant.operands for each in _functions_in(part)] if constant else []


def _units(program: Program) -> list[Unit]:
    """Parses the bodies. A local function that is no longer used is dropped, as in writing."""
    module = program.module
    for function in module.functions:
        program.parser.body(function)
    held = [each for variable in module.variables for each in _functions_in(variable.initializer)]
    used = used_globals([*program.roots(), *held])
    for function in module.functions:
        if function.blocks and function not in used:
            del module.globals[function.name]
    units = [Unit(program, function) for function in module.functions if function.blocks]
    for unit in units:
        text.restore(unit)
    return units


def _plan(
    pipeline: Pipeline, form: Form[Unit], names: Sequence[str]
) -> tuple[list[Pass[Program]], list[Pass[Unit]]]:
    """The passes on the module and then those on each function, with what leads to their forms."""
    on_module = {step.name: step for step in pipeline.module_passes}
    on_functions = {step.name: step for step in pipeline.function_passes}
    if others := [name for name in names if name not in (on_module | on_functions)]:
        raise UnsupportedError(f"the pass {others[0]} is not for a {pipeline.flavour.name}")
    first = [on_module[name] for name in takewhile(on_module.__contains__, names)]
    rest = names[len(first) :]
    if on_module.keys().isdisjoint(rest) and (form is forms.LLVM or not first):
        wanted = [on_functions[name] for name in rest]
        planned = with_prerequisites(wanted, pipeline.function_passes, form)
        if planned is not None:
            return first, planned
    raise UnsupportedError(
        f"from the form `{form.name}`, these passes cannot run in this order; see --list"
    )


def _printed_after(
    given: str, target: Target, names: Sequence[str], count: int | None = None
) -> tuple[str, list[str]]:
    """The IR after so many of the planned passes, or after all; and the names of them all."""
    program, pipeline = load(given, target)
    form = text.form_of(program.module)
    on_module, on_functions = _plan(pipeline, form, names)
    planned = [step.name for step in on_module] + [step.name for step in on_functions]
    if count is not None:
        on_module, on_functions = on_module[:count], on_functions[: max(count - len(on_module), 0)]
    PassManager[Program]().run(on_module, program)
    units = _units(program)
    for unit in units:
        try:
            _check_input(unit, form)
            PassManager[Unit]().run(on_functions, unit)
        except Error as error:
            raise in_function(error, unit.function) from None
    return text.printed(program, units, on_functions[-1].leaves if on_functions else form), planned


def _check_input(unit: Unit, form: Form[Unit]) -> None:
    """The text may have been written by hand, so here a failure is not our bug."""
    try:
        if form is not forms.LLVM:
            form.verify(unit)
    except VerifierError as error:
        raise InvalidModuleError(f"it is not in the form `{form.name}`: {error}") from None


def run(
    source: sources.Input, passes: Sequence[str], print_after: Collection[str], options: Namespace
) -> str:
    """Printing changes the module, so each dump comes from a run of its own."""
    target = Target.of(None, options.spirv_ext)
    given = verifier.canonical(
        module_text(translate.read(source, Options(has_debug_info=False)))
        if source.is_spirv
        else source.content
    )
    result, planned = _printed_after(given, target, passes)
    dumps = [
        f"; after {name}\n{_printed_after(given, target, passes, at + 1)[0]}"
        for at, name in enumerate(planned[:-1])
        if name in print_after
    ]
    return "\n".join([*dumps, f"; after {planned[-1]}\n{result}"]) if print_after else result
