"""`spv2llvm opt --passes=A,B INPUT`: runs some of the writer's or the JIT's passes alone."""

from __future__ import annotations

import spv2llvm.cpu.opt as cpu
import spv2llvm.writer.opt as writer
from spv2llvm import sources
from spv2llvm.cli import files, options
from spv2llvm.vulkan import opt as vulkan

USAGE = "spv2llvm opt --passes=A,B [--print-after=A] [options] INPUT"
DESCRIPTION = """Runs passes of the writer or of the JIT, and prints the IR.
A pass that needs a later form than the input's runs after those that lead to that form.
What is printed can be given to opt again."""
EXAMPLES = """examples:
  spv2llvm opt --list                                   the passes, in their order
  spv2llvm opt --passes=legalise in.ll
  spv2llvm opt --passes=vectorise --cpu=neon --print-after=lower-memory in.spv"""
PIPELINES = {"the writer": writer, "the JIT": cpu, "--target=vulkan": vulkan}


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def _listing() -> str:
    lines = []
    for title, pipeline in PIPELINES.items():
        lines.append(f"passes of {title}:")
        for name, step in pipeline.PASSES.items():
            forms = f"{step.needs.name} -> {step.leaves.name}"
            lines.append(f"  {name:24}{forms:26}{step.summary}")
    return "\n".join(lines)


def main(words: list[str]) -> int:
    parser = options.Parser("spv2llvm opt", USAGE, DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add("input", nargs="?", metavar="INPUT", help="a module, or - for standard input")
    add("-o", "--output", default=files.STANDARD, help="a file (default: standard output)")
    add("--list", action="store_true", help="list the passes, with the forms they need and leave")
    add("--passes", type=_names, action="extend", default=[], metavar="A,B", help="in this order")
    add(
        "--print-after",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="print the IR after these too",
    )
    for pipeline in PIPELINES.values():
        pipeline.add_options(parser)
    given = parser.parse_intermixed_args(words)
    if given.list:
        print(_listing())
        return 0
    if not (given.input and given.passes):
        parser.error("an input and --passes are needed")
    named = {*given.passes, *given.print_after}
    if unknown := named.difference(*(each.PASSES for each in PIPELINES.values())):
        parser.error(f"there is no pass {min(unknown)!r}; see --list")
    chosen = next((each for each in PIPELINES.values() if named <= each.PASSES.keys()), None)
    if not chosen:
        parser.error("the writer's passes and the JIT's cannot run together")
    if files.identity(given.input) and files.identity(given.input) == files.identity(given.output):
        parser.error(f"the output would overwrite the input, {given.input}")
    with files.opened(given.input) as source, sources.translating():
        text = chosen.run(source, given.passes, given.print_after, given)
    files.write(given.output, text.encode(errors="surrogateescape"))
    return 0
