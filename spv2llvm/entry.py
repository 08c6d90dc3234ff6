"""Keeps one entry point of a module, which may be any function, and only what that reaches."""

from __future__ import annotations

from spv2llvm import sources, translate
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.text import printer
from spv2llvm.ir.text.names import identifier
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.transforms.inline import drop_unused, used_globals
from spv2llvm.ir.types import PTR, VOID
from spv2llvm.ir.values import Function, Module, Value
from spv2llvm.mapping import entries
from spv2llvm.mapping.declarations import Decoder
from spv2llvm.mapping.mangling import demangle
from spv2llvm.mapping.storage import SPACE, is_shader
from spv2llvm.reader.options import Options

GLOBAL = types.pointer(SPACE["CrossWorkgroup"])
MOST_NAMED = 12  # functions in a message


def _find(module: Module, name: str) -> Function:
    """An entry point of this name, or else a function whose name it is with or without mangling."""
    known = [(each.name, each.function) for each in entries.entry_points(module, Decoder(module))]
    if not is_shader(module.triple):
        defined = [each for each in module.functions if each.is_defined]
        known += [(each.name, each) for each in defined]
        known += [(demangle(each.name)[0], each) for each in defined] * (name not in dict(known))
    found = list({function: None for own, function in known if own == name})
    if len(found) != 1:
        listed = list(dict.fromkeys(each.name for each in found) or dict(known))
        names = ", ".join(map(repr, listed[:MOST_NAMED])) + ", ..." * (len(listed) > MOST_NAMED)
        problem = "several entry points" if found else "no entry point"
        raise LaunchError(f"the module has {problem} {name!r}; it has {names or 'no function'}")
    return found[0]


def _as_kernel(function: Function, name: str) -> Function:
    """A kernel that calls it. A pointer in address space 0 becomes a buffer."""
    module = function.parent
    # Numba gives a null pointer as the result of a function that has none.
    if function.ftype.return_type not in (VOID, PTR) or function.ftype.var_arg:
        raise UnsupportedError(f"{function.ref} returns a value or is variadic, so it is no kernel")
    arguments = [each.copy() for each in function.args]
    for argument in arguments:
        argument.type = GLOBAL if argument.type is PTR and not argument.by_value else argument.type
    del module.globals[function.name], module.global_names.taken[function.name]
    kernel = Function(module, types.function(VOID, [each.type for each in arguments]), name)
    kernel.args, kernel.calling_convention = arguments, "spir_kernel"
    function.name = module.global_names.register(function.name)
    function.spelling, module.globals[function.name] = "@" + identifier(function.name), function
    b = Builder(module, kernel.append_basic_block())
    pairs = zip(arguments, function.args)
    b.call(function, [b.cast(op.ADDRSPACECAST, given, wanted.type) for given, wanted in pairs])
    b.ret()
    return kernel


def select(given: sources.Input, name: str) -> sources.Input:
    """As LLVM IR."""
    if given.is_spirv:
        given = sources.Input("ll", translate.read_verified(given, Options(), False)[1])
    parser = Parser(translate.printout(given))
    module, parser.body_parser.keeps_records = parser.module, True
    chosen = _find(module, name)
    # Lists such as that of the constructors, and a shader's resources.
    roots: list[Value] = [each for each in module.variables if each.name.startswith("llvm.global_")]
    for key, at in ((entries.ENTRY_POINTS, 1), (entries.MODES, 0)):
        module.named_metadata[key] = [
            each for each in module.named(key) if each.operands[at] is chosen
        ]
    roots += [
        v for node in module.named(entries.ENTRY_POINTS) for v in node.operands[3].operands if v
    ]
    used = used_globals([chosen, *roots], parser.body)
    if not is_shader(module.triple) and chosen.calling_convention != "spir_kernel":
        chosen = _as_kernel(chosen, name)
    for each in used - {chosen}:
        if isinstance(each, Function) and each.blocks:
            each.linkage = "internal"
            each.calling_convention = each.calling_convention.replace("spir_kernel", "spir_func")
    drop_unused(module, [chosen, *roots])
    return sources.Input("ll", printer.module_text(module))
