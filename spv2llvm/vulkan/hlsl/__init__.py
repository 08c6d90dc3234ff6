"""Brings the IR that clang makes of HLSL into the LLVM form of a shader."""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants
from spv2llvm.ir.instructions import Alloca, Call
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.by_llvm import simplified
from spv2llvm.ir.transforms.inline import drop_unused, inline_calls
from spv2llvm.ir.transforms.rewriting import expand_constants
from spv2llvm.ir.values import Function, Module, Variable
from spv2llvm.mapping import entries
from spv2llvm.mapping.entries import MODE, EntryPoint, Mode
from spv2llvm.mapping.storage import SPACE, is_shader
from spv2llvm.vulkan.hlsl import intrinsics
from spv2llvm.vulkan.hlsl.resources import Resources
from spv2llvm.vulkan.kernel import Routine
from spv2llvm.vulkan.shader import Shader, is_declared
from spv2llvm.writer.legalise.type_rules import nested_types
from spv2llvm.writer.target import Target

PADDING = re.compile(r'target\("spirv\.Padding", (\d+)\)')
MODELS = {"compute": "GLCompute", "pixel": "Fragment", "vertex": "Vertex"}


def _attributes(function: Function) -> dict[str, str]:
    """Those that start with `hlsl.`, without that."""
    found = [re.fullmatch(r'"hlsl\.(\w+)"(?:="(.*)")?', each) for each in function.attributes]
    return {each[1]: (each[2] or "").replace("\\2C", ",") for each in found if each}


def _entry_point(function: Function) -> EntryPoint:
    stated = _attributes(function)
    stage, size = stated.pop("shader"), stated.pop("numthreads", "")
    if stage not in MODELS or stated:
        what = f"the attribute hlsl.{min(stated)}" if stated else f"the stage {stage}"
        raise UnsupportedError(f"{function.ref} has {what}, which is not handled")
    modes: list[Mode] = [(MODE["OriginUpperLeft"],)] * (stage == "pixel")
    modes += [(MODE["LocalSize"], *map(int, size.split(",")))] if size else []
    variables = function.parent.variables
    interface = [each for each in variables if each.addrspace in (SPACE["Input"], SPACE["Output"])]
    return EntryPoint(function.name, MODELS[stage], function, interface, modes)


def _holds_handle(variable: Variable) -> bool:
    return any(each.kind == "target" for each in nested_types(variable.value_type))


def _flatten(module: Module, function: Function) -> None:
    """Gives it all its code, and its own copy of the resources, so that LLVM can follow them."""
    inline_calls(function, notes_calls=True)
    expand_constants(function)
    held = [each for each in module.variables if each.is_local and _holds_handle(each)]
    copies = {each: Alloca(each.value_type) for each in held}
    function.blocks[0].instructions[1:1] = copies.values()  # after the convergence token
    ssa.replace(function, dict(copies.items()))
    function.attributes -= {"optnone", "noinline"}


def _keep_tokens_whole(function: Function) -> None:
    """LLVM wants a token on all convergent calls or on none. Those without one do not need it."""
    for inst in function.each():
        if isinstance(inst, Call) and not inst.token and "convergence" not in inst.callee.name:
            inst.callee.attributes.discard("convergent")


def lowered(text: str) -> str:
    """`text` is LLVM's own printout."""
    module = parser.parse(PADDING.sub(r"[\1 x i8]", text))
    if not is_shader(module.triple):
        raise UnsupportedError(f"HLSL has to be compiled for Vulkan, not for {module.triple}")
    for function in [each for each in module.functions if "shader" in _attributes(each)]:
        _flatten(module, function)
    shader = Shader(simplified(module, ["sroa"]), Target())
    module = shader.module
    functions = [each for each in module.functions if "shader" in _attributes(each)]
    resources = Resources(shader, functions)
    for function in functions:
        entries.record(_entry_point(function), shader.encoder)
        function.attributes = {"convergent", "nounwind"}
        expand_constants(function)
        resources.lower(Routine(shader, function))
        intrinsics.lower(Routine(shader, function))
        _keep_tokens_whole(function)
    for variable in module.variables:
        if variable.addrspace == SPACE["Workgroup"]:  # which clang sets to zero, and HLSL does not
            variable.initializer, variable.linkage = (
                constants.Undef(variable.value_type),
                "internal",
            )
    module.named_metadata.pop("hlsl.cbs", None)
    drop_unused(module, [*functions, *filter(is_declared, module.variables)])
    return printer.module_text(module)
