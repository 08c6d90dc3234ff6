"""Optimises a module as far as it can be without asking more of a device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spv2llvm import sources, translate
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.native import verifier
from spv2llvm.ir.native.backend import FOR_GPUS
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.transforms.by_llvm import simplified
from spv2llvm.optimiser.idioms import Rewriter
from spv2llvm.optimiser.shields import Shields
from spv2llvm.reader.options import Options
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP, table
from spv2llvm.writer.capabilities.requirements import with_implied
from spv2llvm.writer.target import Target

# The second makes no new types or operations.
LEVELS = (
    (FOR_GPUS,),
    ("sroa", "sccp", "simplify_cfg", "new_gvn", "dead_store_elimination", "aggressive_dce"),
)


def _needs(module: spirv.Module) -> set[str]:
    """Its capabilities, with those that they imply, and its extensions."""
    insts, known = module.instructions, table("Capability").by_number
    capabilities = [inst[1] for inst in insts if (inst[0] & 0xFFFF) == OP["Capability"]]
    extensions = [inst[1:] for inst in insts if (inst[0] & 0xFFFF) == OP["Extension"]]
    found = with_implied(known[each].name for each in capabilities if each in known)
    return found | {spirv.unpack_string(words)[0] for words in extensions}


def _size(module: spirv.Module) -> int:
    """The instructions of its functions, apart from those that only name a line."""
    opcodes = [inst[0] & 0xFFFF for inst in module.instructions]
    start = opcodes.index(OP["Function"]) if OP["Function"] in opcodes else len(opcodes)
    return sum(each not in (OP["Line"], OP["NoLine"]) for each in opcodes[start:])


def _at_level(text: str, passes: Sequence[str]) -> str:
    """The second round folds what has turned out to be constant behind a shield."""
    module = parser.parse(text, keeps_records=True)
    for _ in range(2):
        shields = Shields(module)
        module = simplified(module, passes, keeps_records=True)
        shields.remove(module)
    return printer.module_text(module)


def _within(target: Target, given: spirv.Module) -> Target:
    """The module's own version and extensions, as far as the user allows them."""
    rules = [
        f"+{name}" for name in _needs(given) if name.startswith("SPV_") and target.allows(name)
    ]
    version = min(given.version, target.max_version)
    return target._replace(max_version=version, rules=("-all", *sorted(rules)))


def _results(
    given: sources.Input, options: Options, target: Target
) -> Iterator[tuple[str, spirv.Module]]:
    """In both languages, the most optimised first, and last the input itself.

    A level is passed over if its result cannot be written, or needs more than the input does.
    """
    if given.is_spirv or options != Options():
        text = verifier.canonical(translate.read_verified(given, options, keeps_bodies=False)[1])
    else:
        text = translate.printout(given)
    plain = spirv.decode(translate.write(given, target))
    within = _within(target, plain) if given.is_spirv else target
    for passes in LEVELS:
        try:
            better = _at_level(text, passes)
            written = spirv.decode(translate.write(sources.Input("ll", better), within))
        except UnsupportedError:
            continue
        if _needs(written) <= _needs(plain):
            yield better, Rewriter(written).run()
    if given.is_spirv and "Shader" not in _needs(plain):  # llvm-spirv's loop merges may be invalid
        plain = spirv.decode(translate.write(sources.Input("ll", text), target))
    yield text, plain


def to_llvm(given: sources.Input, options: Options) -> sources.Input:
    return sources.Input("ll", next(_results(given, options, Target()))[0])


def to_spirv(given: sources.Input, target: Target) -> sources.Input:
    """The smallest result. LLVM may take apart what one instruction did, such as a large copy."""
    options = Options(guards_divisions=not given.is_spirv, keeps_remainders=given.is_spirv)
    smallest = min((each for _, each in _results(given, options, target)), key=_size)
    return sources.Input("spv", spirv.encode(smallest))
