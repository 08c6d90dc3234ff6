"""Takes one program through spv2llvm and through a driver, and compares with the model."""

import functools
import itertools
import pickle
import zlib
from collections import Counter

import front_ends
import model
from comparison import Failure, launch_of, problem
from remote import Remote, RemoteError
from runtimes import driver_variables
from source import source

ROUTES = ("original", "written", "optimised")
SHADER = "shader"  # the further route of a kernel
TIERS = ("quick", "hot", "quick", "hot", "1", "hot", "4", "quick", "16", "hot", "64")
SUBGROUP_SIZE = 8  # of lavapipe and of Intel's driver
DRIVERS = {
    "lavapipe": {"LP_NUM_THREADS": "1", "LP_NATIVE_VECTOR_WIDTH": str(32 * SUBGROUP_SIZE)},
    # PoCL's default way of running work-groups often fails on barriers beside loops.
    "PoCL": {"POCL_CPU_MAX_CU_COUNT": "1", "POCL_WORK_GROUP_METHOD": "cbs"},
    "Intel": {"CL_CONFIG_CPU_VECTORIZER_MODE": str(SUBGROUP_SIZE)},
}


@functools.cache
def ours():
    return Remote({"SPV2LLVM_CACHE": ""}, patience=120)


@functools.cache
def driver(name):
    variables = driver_variables(front_ends.TOOLS / name.lower())
    return Remote(variables | DRIVERS[name], patience=20)


@functools.cache
def cpus():
    return ours()("steps.runnable_cpus")


def is_beyond_pocl(node):
    """PoCL has only the subgroup operations of cl_khr_subgroups, and shuffles."""
    if node.op == "collective":
        return not node.detail.endswith(("add", "min", "max", "any", "all", "shuffle", "swap"))
    return node.op == "waterfall"


def lavapipe_lacks(program):
    """It takes a subgroup barrier for a work-group's, and then loses results or crashes."""
    return program.uses_subgroups and model.subgroups_wait_apart(program, SUBGROUP_SIZE)


def drivers_for(program):
    """The driver that runs it and any that gives a second opinion, each with its subgroup size.

    PoCL's subgroup is a row of the work-group, so it matches the model's only if there is one row.
    """
    if program.is_shader:
        return {} if lavapipe_lacks(program) else {"lavapipe": SUBGROUP_SIZE}
    has_rows = program.uses_subgroups and program.local[1] > 1
    if has_rows or any(map(is_beyond_pocl, program.body.walk())):
        return {}
    return {"PoCL": program.local[0], "Intel": SUBGROUP_SIZE}


class Check:
    """`counts` says what was done, and `failures` what went wrong.

    `excuses` are a driver's failures on the front end's own module, which spv2llvm never touched,
    or on a module that another driver runs correctly.
    """

    def __init__(self, program, compiled):
        self.program, self.compiled = program, compiled
        self.counts, self.failures, self.excuses = Counter(), [], []
        self.wanted = model.expected(program, program.subgroup_size)
        # llvm-spirv drops a trap, so a kernel that reaches one always comes as IR.
        converts = program.uses_llvm_spirv and self.wanted != model.TRAP
        spirv = front_ends.through_llvm_spirv(compiled) if converts else None
        self.is_spirv = program.is_shader or bool(spirv)
        self.modules = {"original": spirv or compiled}
        self.files = {"original.spv" if self.is_spirv else "original.bc": spirv or compiled}

    @property
    def findings(self):
        return self.failures + self.excuses

    def run(self, is_thorough):
        """The JIT runs every module and every CPU at least once; if thorough, every pair."""
        origin = "kernels from llvm-spirv" if self.is_spirv else "kernels as IR"
        self.counts["shaders" if self.program.is_shader else origin] += 1
        self.counts["reach a trap"] += self.wanted == model.TRAP
        self.translate()
        luck = zlib.crc32(self.program.name.encode())
        if is_thorough:
            pairs = itertools.product(ROUTES, cpus())
        else:
            turns = range(max(len(ROUTES), len(cpus())))
            pairs = [(ROUTES[n % len(ROUTES)], cpus()[(n + luck) % len(cpus())]) for n in turns]
        for route, cpu in pairs:
            self.on_jit(route, cpu)
        for route in ROUTES[1:] if is_thorough else [ROUTES[1 + bool((luck >> 8) % 3)]]:
            self.on_drivers(route)
        self.on_jit(SHADER, cpus()[luck % len(cpus())])
        self.on_lavapipe()

    def repeat(self, failure):
        """Only the step that failed."""
        if failure.route != "original":
            self.translate()
        if (failure.route, failure.place) == (SHADER, "lavapipe"):
            self.on_lavapipe()
        elif failure.place in DRIVERS:
            self.on_drivers(failure.route)
        elif failure.place.startswith("JIT"):
            self.on_jit(failure.route, failure.place.removeprefix("JIT for "))

    def translate(self):
        self.rewrite("written", "steps.read" if self.is_spirv else None, self.modules["original"])
        if not self.program.is_shader:
            self.rewrite(SHADER, None, self.modules["original"], "steps.as_shader")
        if spirv := self.modules.get("original" if self.is_spirv else "written"):
            if zlib.crc32(spirv) % 2:
                self.rewrite("optimised", "steps.optimised_ir", spirv)
            else:
                self.rewrite("optimised", None, spirv, "steps.optimise")

    def rewrite(self, route, to_ir, module, write="steps.write"):
        try:
            if to_ir:
                module = ours()(to_ir, module)
                self.files[f"{route}.ll"] = module.encode()
            spirv = self.files[f"{route}.spv"] = ours()(write, module)
            front_ends.validate(spirv, self.program.is_shader or route == SHADER)
            self.modules[route] = spirv
        except RemoteError as error:
            self.failures.append(Failure(route, "translation", str(error)))
        except front_ends.ToolError as error:
            self.failures.append(Failure(route, "spirv-val", str(error)))

    def on_jit(self, route, cpu):
        if route not in self.modules:
            return
        program, module = self.program, self.modules[route]
        options = {"subgroup_size": program.subgroup_size, "bounds": program.bounds}
        turn = (
            zlib.crc32(program.name.encode())
            + (3 * (*ROUTES, SHADER).index(route))
            + cpus().index(cpu)
        )
        options["tier"] = tier = TIERS[turn % len(TIERS)]
        options["as_shader"] = route == SHADER
        self.counts["JIT runs"] += 1
        if found := problem(program, self.wanted, ours(), "steps.run", module, cpu, **options):
            self.failures.append(Failure(route, f"JIT for {cpu}", f"{found} (tier {tier})"))

    def on_drivers(self, route):
        """Tries the drivers in turn until one is right, which shows that the module is."""
        if route not in self.modules:
            return
        module = self.untouched() if route == "original" else self.modules[route]
        program, failures = self.program, []
        answers = {name: model.expected(program, n) for name, n in drivers_for(program).items()}
        answers = {name: wanted for name, wanted in answers.items() if wanted != model.TRAP}
        self.counts["left out"] += not answers
        for name, wanted in answers.items():
            on = functools.partial(problem, program, wanted, driver(name), "drivers.run")
            if not (found := on(module)):
                self.counts[f"right on {name}"] += 1
                self.counts["overruled"] += len(failures)
                self.excuses += failures
                return
            if own := on(self.untouched()):
                self.counts[f"by {name}"] += 1
                self.excuses.append(Failure("original", name, own))
            else:
                failures.append(Failure(route, name, found))
        self.failures += failures

    def on_lavapipe(self):
        """A kernel as a shader."""
        program = self.program
        wanted = model.expected(program, SUBGROUP_SIZE) if SHADER in self.modules else model.TRAP
        if wanted != model.TRAP and not lavapipe_lacks(program):
            words = driver("lavapipe"), "drivers.run", self.modules[SHADER]
            if found := problem(program, wanted, *words, as_shader=True):
                self.failures.append(Failure(SHADER, "lavapipe", found))

    def untouched(self):
        """The program in a form that the driver takes, and that spv2llvm had no part in."""
        if self.is_spirv:
            return self.modules["original"]
        return front_ends.through_llvm_spirv(self.compiled) or source(self.program)

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        program = self.program
        (folder / f"source{front_ends.suffix(program)}").write_text(source(program))
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        (folder / "launch.pickle").write_bytes(pickle.dumps(launch_of(program)))
        problems = [f"{each.route}, {each.place}: {each.problem}" for each in self.findings]
        (folder / "report.txt").write_text("\n\n".join([program.settings, *problems, ""]))
