"""Finds the capabilities, extensions and version that a module needs, from the grammar."""

from __future__ import annotations

from collections.abc import Iterable

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.values import Module
from spv2llvm.mapping.storage import is_shader
from spv2llvm.spirv.grammar import OP, Entry, just, table, version_text, version_word
from spv2llvm.writer.target import Target

FIRST = version_word("1.0")
CAPABILITY = table("Capability")
# What the grammar does not say: the least version that an extension is written against.
BASE_VERSIONS = {
    "SPV_KHR_ray_tracing": "1.4", "SPV_EXT_mesh_shader": "1.4",
    "SPV_KHR_subgroup_uniform_control_flow": "1.3",
    "SPV_KHR_workgroup_memory_explicit_layout": "1.4", "SPV_NV_shader_invocation_reorder": "1.4",
    "SPV_EXT_shader_invocation_reorder": "1.4", "SPV_KHR_vulkan_memory_model": "1.3",
    "SPV_KHR_quad_control": "1.3", "SPV_EXT_descriptor_heap": "1.4",
    "SPV_NV_cooperative_matrix2": "1.6", "SPV_NV_tensor_addressing": "1.6",
}  # fmt: skip
# Only a reader of the whole original could tell whether these were needed, so they are kept.
KEPT = (
    "VulkanMemoryModelDeviceScope", "SampledImageArrayDynamicIndexing",
    "StorageBufferArrayDynamicIndexing",
    "UniformBufferArrayDynamicIndexing", "StorageImageArrayDynamicIndexing",
    "ShaderViewportIndexLayerEXT",
    "InputAttachmentArrayDynamicIndexing", "UniformTexelBufferArrayDynamicIndexing", "ShaderLayer",
    "StorageTexelBufferArrayDynamicIndexing", "ShaderViewportIndex", "GeometryPointSize",
    "TessellationPointSize",
    "ImageGatherBiasLodAMD", "ImageReadWriteLodAMD", "Float16ImageAMD",
    "RayTraversalPrimitiveCullingKHR",
    "RayTracingOpacityMicromapEXT", "DescriptorHeapEXT",
    "WorkgroupMemoryExplicitLayout8BitAccessKHR",
    "WorkgroupMemoryExplicitLayout16BitAccessKHR", "CooperativeMatrixConversionsNV", "ClipDistance",
    "CullDistance", "CooperativeMatrixConversionsEXT",
)  # fmt: skip
DISTANCES = ("ClipDistance", "CullDistance")
# By the capability for arithmetic on a narrow type: those that allow it in storage alone.
STORAGE_16 = (
    "StorageBuffer16BitAccess", "UniformAndStorageBuffer16BitAccess", "StoragePushConstant16",
    "StorageInputOutput16",
)  # fmt: skip
STORAGE_8 = ("StorageBuffer8BitAccess", "UniformAndStorageBuffer8BitAccess", "StoragePushConstant8")
STORED = {"Int8": STORAGE_8, "Int16": STORAGE_16, "Float16": STORAGE_16}

Needs = tuple[dict[Entry, str], dict[int, str], dict[str, str], set[int]]


def with_implied(capabilities: Iterable[str]) -> set[str]:
    found, pending = set(), list(capabilities)
    while pending:
        found.add(name := CAPABILITY.by_name[pending.pop()].name)
        pending += CAPABILITY.by_name[name].capabilities
    return found


class Requirements:
    """Collects what is needed as the module is written, and then `resolve`s it."""

    def __init__(self, module: Module, target: Target) -> None:
        self.target, self._is_shader = target, is_shader(module.triple)
        self.entries: dict[Entry, str] = {}  # with what to call each in a message
        self.versions: dict[int, str] = {}
        self.extensions: dict[str, str] = {}
        self.heads: set[int] = set()  # the first words of the functions' instructions
        # Where several would do, the one that the original module had is taken.
        self.stated = {
            CAPABILITY.name(node.plain[0])
            for node in module.named("spirv.Capability")
            if node.operands
        }
        self.stated |= {node.plain[0] for node in module.named("spirv.Extension") if node.operands}
        self.implied = with_implied(name for name in self.stated if name in CAPABILITY.by_name)
        # The narrow types that the original only stored, each with the capability for that.
        self.only_stored = {
            arithmetic: storage
            for arithmetic, storages in STORED.items()
            for storage in storages
            if storage in self.stated and self.lacked(arithmetic)
        }
        for name in KEPT:
            if name in self.stated:
                self.capability(name)

    def lacked(self, capability: str) -> bool:
        """Whether there was an original shader, and it did without this capability."""
        return "Shader" in self.implied and capability not in self.implied

    def need(self, entry: Entry, what: str) -> None:
        if entry.kind == "BuiltIn" and entry.name in DISTANCES and self.lacked(entry.name):
            return  # a member of gl_PerVertex needs its capability only if it is used
        if entry.capabilities or entry.extensions or entry.version != FIRST:
            self.entries.setdefault(entry, what)

    def capability(self, name: str) -> None:
        self.need(CAPABILITY.by_name[name], f"the capability {name}")
        self.entries.setdefault(just(name), name)

    def version(self, text: str, what: str) -> None:
        self.versions.setdefault(version_word(text), what)

    def extension(self, name: str, what: str) -> None:
        self.extensions.setdefault(name, what)

    def so_far(self) -> Needs:
        return self.entries, self.versions, self.extensions, self.heads

    def add(self, needs: Needs) -> None:
        entries, versions, extensions, heads = needs
        self.entries |= entries | self.entries
        self.versions |= versions | self.versions
        self.extensions |= extensions | self.extensions
        self.heads |= heads

    def permits(self, entry: Entry) -> bool:
        if entry.version is not None and entry.version <= self.target.max_version:
            return True
        if entry.extensions or entry.version is not None:
            return any(map(self.target.allows, entry.extensions))
        return any(self.permits(CAPABILITY.by_name[name]) for name in entry.capabilities)

    def is_asked_for(self, extension: str, capability: str, entry: Entry) -> bool:
        """For what few drivers have: whether the user names it, or the original module had it."""
        return self.target.names(extension) or (capability in self.stated and self.permits(entry))

    def _prefer(self, names: Iterable[str]) -> str:
        return min(
            names,
            key=lambda name: (
                name == "Kernel" and self._is_shader,
                name not in self.stated,
                "KHR" not in name and "EXT" not in name and name[-1].isupper(),
            ),
        )

    def _capabilities(self) -> list[str]:
        declared: dict[str, None] = {}
        implied: set[str] = set()
        for entry, what in sorted(
            self.entries.items(), key=lambda item: len(item[0].capabilities) > 1
        ):
            names = [CAPABILITY.by_name[name].name for name in entry.capabilities]
            if (
                names
                and entry is not CAPABILITY.by_name.get(entry.name)
                and declared.keys().isdisjoint(names)
            ):
                if len(names) > 1 and not implied.isdisjoint(names):
                    continue
                chosen = self._prefer(
                    [n for n in names if self.permits(CAPABILITY.by_name[n])] or names
                )
                declared[chosen] = None
                self.entries.setdefault(CAPABILITY.by_name[chosen], what)
                implied |= with_implied(CAPABILITY.by_name[chosen].capabilities)
        return [
            name
            for name in declared
            if name not in implied or name in ("Shader", "Kernel", "Addresses")
        ]

    def resolve(self) -> tuple[int, list[str], list[str]]:
        """The version, the capabilities and the extensions.

        An extension is preferred to a later version, which fewer drivers take.
        """
        for opcode in sorted({head & 0xFFFF for head in self.heads}):
            self.need(OP.by_number[opcode], f"Op{OP.name(opcode)}")
        capabilities, target = self._capabilities(), self.target
        usable = {entry: list(filter(target.allows, entry.extensions)) for entry in self.entries}
        for entry, what in self.entries.items():
            # What became core together with its capability is enabled by that one's extension.
            if any(
                usable.get(CAPABILITY.by_name[name])
                for name in entry.capabilities
                if CAPABILITY.by_name[name].version == entry.version
            ):
                continue
            if not usable[entry] and entry.version is not None:
                self.versions.setdefault(
                    entry.version,
                    f"{what}, without {entry.extensions[0]}," if entry.extensions else what,
                )
            elif not usable[entry] and entry.extensions:
                self.extension(entry.extensions[0], what)
        version = max(self.versions, default=FIRST)
        for entry, what in sorted(self.entries.items(), key=lambda item: len(usable[item[0]]) > 1):
            is_core = entry.version is not None and entry.version <= version
            if usable[entry] and not is_core and self.extensions.keys().isdisjoint(usable[entry]):
                self.extension(self._prefer(usable[entry]), what)
        for name, what in self.extensions.items():
            if not target.allows(name):
                raise UnsupportedError(f"{what} needs the extension {name}, which is not allowed")
            self.version(BASE_VERSIONS.get(name, "1.0"), name)
        version = max(self.versions, default=FIRST)
        if version > target.max_version:
            raise UnsupportedError(
                f"{self.versions[version]} needs SPIR-V {version_text(version)}, "
                f"and the most allowed is {version_text(target.max_version)}"
            )
        return version, capabilities, sorted(self.extensions)
