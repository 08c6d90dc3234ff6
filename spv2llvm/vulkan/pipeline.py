"""The passes from kernels to compute shaders, in their order."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm import sources, translate
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.passes import Form, Pass, PassManager, as_pass
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.transforms.by_llvm import simplified
from spv2llvm.ir.transforms.inline import inline_calls
from spv2llvm.ir.transforms.rewriting import expand_constants
from spv2llvm.ir.verify import verify_function
from spv2llvm.mapping import linkage, storage
from spv2llvm.mapping.declarations import DECLARATIONS
from spv2llvm.mapping.opencl import handles, leftovers
from spv2llvm.mapping.opencl.from_opencl import Rewriter
from spv2llvm.reader.options import Options
from spv2llvm.vulkan import accesses, arguments, built_ins, calls, entries, floats
from spv2llvm.vulkan.kernel import Kernel, Routine
from spv2llvm.vulkan.origins import Origins
from spv2llvm.vulkan.pointers import Pointers
from spv2llvm.vulkan.shader import Shader
from spv2llvm.vulkan.storage import Storage
from spv2llvm.writer.target import Target

CLEAN_UP = ("sroa", "aggressive_dce", "simplify_cfg", "aggressive_dce")


def _verify(shader: Shader) -> None:
    for kernel in shader.kernels:
        verify_function(kernel.function)


KERNELS = Form("kernels", _verify)
SHADERS = Form("shaders", _verify)


def _on_each(shader: Shader, step: Callable[[Kernel], None]) -> None:
    for entry in shader.kernels:
        step(Kernel(shader, entry))


@as_pass("flatten-kernels", KERNELS)
def flatten_kernels(shader: Shader) -> None:
    """Inlines all calls, and puts the variables that can be in registers there."""
    for entry in shader.kernels:
        inline_calls(entry.function, notes_calls=True)
        Rewriter(shader.module, shader.calls).rewrite(entry.function)
        entry.function.attributes = {"convergent", "nounwind"}
    shader.load(simplified(shader.module, ["sroa", "sccp", "simplify_cfg", "sroa"]))
    shader.module.named_metadata.pop(DECLARATIONS, None)


@as_pass("bind-arguments", KERNELS)
def bind_arguments(shader: Shader) -> None:
    """Turns the arguments into bindings, push constants and spec constants."""
    _on_each(shader, arguments.bind)


@as_pass("lower-calls", KERNELS)
def lower_calls(shader: Shader) -> None:
    """Puts Vulkan's instructions, or the library's code, in place of OpenCL's functions."""
    _on_each(shader, calls.lower)


@as_pass("lower-built-ins", KERNELS)
def lower_built_ins(shader: Shader) -> None:
    """Computes OpenCL's built-in variables from Vulkan's."""
    _on_each(shader, built_ins.lower)


@as_pass("guard-floats", KERNELS)
def guard_floats(shader: Shader) -> None:
    """Keeps square roots and divisions to the operands for which Vulkan defines them."""
    for function in [*(entry.function for entry in shader.kernels), *shader.routines.values()]:
        floats.guard(Routine(shader, function))


@as_pass("split-accesses", KERNELS)
def split_accesses(shader: Shader) -> None:
    """Splits copies, aggregates and unaligned accesses into aligned numbers and short vectors."""
    for entry in shader.kernels:
        expand_constants(entry.function)
    _on_each(shader, accesses.split)


@as_pass("lower-pointers", KERNELS)
def lower_pointers(shader: Shader) -> None:
    """Turns each pointer into a region and an offset, and each region into arrays."""
    kernels = [Kernel(shader, entry) for entry in shader.kernels]
    origins = list(map(Origins, kernels))  # all first, as kernels may share a variable
    arrays = Storage(shader)
    for kernel, found in zip(kernels, origins):
        Pointers(kernel, found, arrays).run()


@as_pass("make-entry-points", KERNELS, SHADERS)
def make_entry_points(shader: Shader) -> None:
    """Gives each kernel a compute shader's execution modes, and drops what is no longer used."""
    entries.finish(shader)
    shader.load(simplified(shader.module, CLEAN_UP))


PIPELINE: list[Pass[Shader]] = [
    flatten_kernels,
    bind_arguments,
    lower_calls,
    lower_built_ins,
    guard_floats,
    split_accesses,
    lower_pointers,
    make_entry_points,
]


def load(given: sources.Input, target: Target) -> Shader | None:
    """None if it is a shader already."""
    if given.is_spirv:
        given = sources.Input(
            "ll", translate.read_verified(given, Options(has_debug_info=False), False)[1]
        )
    text = translate.printout(given)
    module = parser.parse(leftovers.mended(text))
    if storage.is_shader(module.triple):
        return None
    module.data_layout = module.data_layout or storage.usual_layout(module.triple)
    handles.retype(module, lambda _: None)
    shader = Shader(module, target)
    linkage.add_constructors(module, shader.kernels)
    if not shader.kernels:
        raise UnsupportedError("the module has no kernel; name a function as the entry point")
    for kernel in shader.kernels:
        entries.check_modes(kernel)
    return shader


def as_shader(given: sources.Input, target: Target) -> sources.Input:
    """Each kernel as a compute shader, in SPIR-V. A shader stays as it is."""
    shader = load(given, target)
    if not shader:
        return given
    PassManager[Shader]().run(PIPELINE, shader)
    lowered = sources.Input("ll", printer.module_text(shader.module))
    return sources.Input("spv", translate.write(lowered, target._replace(debug_info="lines")))
