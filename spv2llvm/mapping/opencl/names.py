"""The names of OpenCL C's built-ins, as tables that serve both directions."""

from __future__ import annotations

import re

from spv2llvm.ir import types
from spv2llvm.ir.instructions import Predicate
from spv2llvm.ir.types import Type
from spv2llvm.mapping.opcodes import SCOPE, SEMANTICS
from spv2llvm.spirv.grammar import table

# The function: its BuiltIn, and its value for a dimension above 2 (None if it takes no dimension).
WORK_ITEMS = {
    "get_global_id": ("GlobalInvocationId", 0), "get_local_id": ("LocalInvocationId", 0),
    "get_group_id": ("WorkgroupId", 0), "get_global_offset": ("GlobalOffset", 0),
    "get_global_size": ("GlobalSize", 1), "get_local_size": ("WorkgroupSize", 1),
    "get_num_groups": ("NumWorkgroups", 1), "get_enqueued_local_size": ("EnqueuedWorkgroupSize", 1),
    "get_work_dim": ("WorkDim", None), "get_global_linear_id": ("GlobalLinearId", None),
    "get_local_linear_id": ("LocalInvocationIndex", None),
    "get_sub_group_size": ("SubgroupSize", None),
    "get_max_sub_group_size": ("SubgroupMaxSize", None),
    "get_num_sub_groups": ("NumSubgroups", None), "get_sub_group_id": ("SubgroupId", None),
    "get_enqueued_num_sub_groups": ("NumEnqueuedSubgroups", None),
    "get_sub_group_local_id": ("SubgroupLocalInvocationId", None),
    **{
        f"get_sub_group_{test}_mask": (f"Subgroup{test.title()}Mask", None)
        for test in ("eq", "ge", "gt", "le", "lt")
    },
}  # fmt: skip
# Float functions that OpenCL.std names otherwise. Integer ones gain `s_` or `u_`.
FLOAT_NAMES = {"min": "fmin_common", "max": "fmax_common", "clamp": "fclamp"}
COMPARISONS: dict[str, Predicate] = {
    "isequal": "oeq", "isnotequal": "une", "isgreater": "ogt", "isgreaterequal": "oge",
    "isless": "olt", "islessequal": "ole", "islessgreater": "one", "isordered": "ord",
    "isunordered": "uno",
}  # fmt: skip
TESTS = {
    "isfinite": "IsFinite",
    "isinf": "IsInf",
    "isnan": "IsNan",
    "isnormal": "IsNormal",
    "signbit": "SignBitSet",
}
# Instructions whose operands are the function's arguments.
DIRECT = {
    "dot": "Dot", "bit_reverse": "BitReverse", "bitfield_insert": "BitFieldInsert",
    "bitfield_extract_signed": "BitFieldSExtract", "bitfield_extract_unsigned": "BitFieldUExtract",
    "get_image_num_samples": "ImageQuerySamples", "get_image_num_mip_levels": "ImageQueryLevels",
    "get_default_queue": "GetDefaultQueue", "create_user_event": "CreateUserEvent",
    "retain_event": "RetainEvent", "release_event": "ReleaseEvent",
    "is_valid_event": "IsValidEvent",
    "set_user_event_status": "SetUserEventStatus", "enqueue_marker": "EnqueueMarker",
    "capture_event_profiling_info": "CaptureEventProfilingInfo",
    "is_valid_reserve_id": "IsValidReserveId",
    "__read_pipe_2": "ReadPipe", "__write_pipe_2": "WritePipe",
    "__read_pipe_4": "ReservedReadPipe", "__write_pipe_4": "ReservedWritePipe",
    "__reserve_read_pipe": "ReserveReadPipePackets",
    "__reserve_write_pipe": "ReserveWritePipePackets",
    "__commit_read_pipe": "CommitReadPipe", "__commit_write_pipe": "CommitWritePipe",
    "__get_pipe_num_packets_ro": "GetNumPipePackets",
    "__get_pipe_num_packets_wo": "GetNumPipePackets",
    "__get_pipe_max_packets_ro": "GetMaxPipePackets",
    "__get_pipe_max_packets_wo": "GetMaxPipePackets",
    "__read_pipe_2_bl": "ReadPipeBlockingALTERA", "__write_pipe_2_bl": "WritePipeBlockingALTERA",
    "intel_sub_group_shuffle": "SubgroupShuffleINTEL",
    "intel_sub_group_shuffle_xor": "SubgroupShuffleXorINTEL",
    "intel_sub_group_shuffle_up": "SubgroupShuffleUpINTEL",
    "intel_sub_group_shuffle_down": "SubgroupShuffleDownINTEL",
}  # fmt: skip
BLOCK_QUERIES = {
    "__get_kernel_work_group_size_impl": "GetKernelWorkGroupSize",
    "__get_kernel_preferred_work_group_size_multiple_impl": (
        "GetKernelPreferredWorkGroupSizeMultiple"
    ),
    "__get_kernel_max_sub_group_size_for_ndrange_impl": "GetKernelNDrangeMaxSubGroupSize",
    "__get_kernel_sub_group_count_for_ndrange_impl": "GetKernelNDrangeSubGroupCount",
}
# After `atomic_`, `atom_` or `atomic_fetch_`: the opcode for signed, unsigned and float operands.
ATOMICS = {
    "add": ("IAdd", "IAdd", "FAddEXT"), "sub": ("ISub", "ISub", "FAddEXT"),
    "min": ("SMin", "UMin", "FMinEXT"), "max": ("SMax", "UMax", "FMaxEXT"),
    **{name: (op,) * 3 for name, op in {
        "and": "And", "or": "Or", "xor": "Xor", "xchg": "Exchange", "exchange": "Exchange",
        "inc": "IIncrement", "dec": "IDecrement", "cmpxchg": "CompareExchange", "load": "Load",
        "store": "Store", "flag_test_and_set": "FlagTestAndSet", "flag_clear": "FlagClear",
    }.items()},
}  # fmt: skip
# By OpenCL C's memory_scope and memory_order, and by the bits of cl_mem_fence_flags.
SCOPES = [SCOPE[name] for name in ("Invocation", "Workgroup", "Device", "CrossDevice", "Subgroup")]
ORDERS = [
    SEMANTICS[name]
    for name in (
        "Relaxed",
        "Acquire",
        "Acquire",
        "Release",
        "AcquireRelease",
        "SequentiallyConsistent",
    )
]
FENCES = [SEMANTICS[name] for name in ("WorkgroupMemory", "CrossWorkgroupMemory", "ImageMemory")]

GROUP_SCOPES = {"work_group": SCOPE["Workgroup"], "sub_group": SCOPE["Subgroup"]}
GROUP_OPERATIONS = ("reduce", "scan_inclusive", "scan_exclusive", "clustered_reduce")  # by number
GROUP_ARITHMETIC = {  # for signed, unsigned and float operands
    "add": ("IAdd", "IAdd", "FAdd"), "mul": ("IMul", "IMul", "FMul"),
    "min": ("SMin", "UMin", "FMin"), "max": ("SMax", "UMax", "FMax"),
    **{name: (f"Bitwise{name.title()}",) * 3 for name in ("and", "or", "xor")},
    **{f"logical_{name}": (f"Logical{name.title()}",) * 3 for name in ("and", "or", "xor")},
}  # fmt: skip
# After `sub_group_` or `work_group_`: the opcode, and any GroupOperation.
GROUP_OTHERS = {
    "all": ("GroupAll",), "any": ("GroupAny",), "broadcast": ("GroupBroadcast",),
    "reserve_read_pipe": ("GroupReserveReadPipePackets",),
    "commit_read_pipe": ("GroupCommitReadPipe",),
    "reserve_write_pipe": ("GroupReserveWritePipePackets",),
    "commit_write_pipe": ("GroupCommitWritePipe",),
    **{name: ("GroupNonUniform" + op, *rest) for name, (op, *rest) in {
        "elect": ["Elect"], "non_uniform_all": ["All"], "non_uniform_any": ["Any"],
        "non_uniform_all_equal": ["AllEqual"], "non_uniform_broadcast": ["Broadcast"],
        "broadcast_first": ["BroadcastFirst"], "ballot": ["Ballot"],
        "inverse_ballot": ["InverseBallot"], "ballot_bit_extract": ["BallotBitExtract"],
        "ballot_bit_count": ["BallotBitCount", "reduce"],
        "ballot_inclusive_scan": ["BallotBitCount", "scan_inclusive"],
        "ballot_exclusive_scan": ["BallotBitCount", "scan_exclusive"],
        "ballot_find_lsb": ["BallotFindLSB"], "ballot_find_msb": ["BallotFindMSB"],
        "shuffle": ["Shuffle"], "shuffle_xor": ["ShuffleXor"], "shuffle_up": ["ShuffleUp"],
        "shuffle_down": ["ShuffleDown"], "rotate": ["RotateKHR"], "clustered_rotate": ["RotateKHR"],
    }.items()},
}  # fmt: skip
PRIVATE_CASTS = {"to_global": "CrossWorkgroup", "to_local": "Workgroup", "to_private": "Function"}
# What OpenCL C's channel enumerations add to SPIR-V's.
CHANNEL_QUERIES = {
    "get_image_channel_order": ("ImageQueryOrder", 0x10B0),
    "get_image_channel_data_type": ("ImageQueryFormat", 0x10D0),
}
OPAQUE_NAMES = {"Event": "event", "DeviceEvent": "clk_event", "ReserveId": "reserve_id"}
ACCESSES = {"read_only": "ro", "write_only": "wo", "read_write": "rw"}  # in AccessQualifier's order
# After `ocl_` in a mangled name.
MANGLED_IMAGE = re.compile(r"image([123])d(_buffer)?(_array)?(_msaa)?(_depth)?_(ro|wo|rw)")
MANGLED_OTHERS = {
    "sampler": "Sampler", "event": "Event", "clkevent": "DeviceEvent", "queue": "Queue",
    "reserveid": "ReserveId",
}  # fmt: skip
BUFFER = table("Dim")["Buffer"]


def opaque_name(type: Type) -> str:
    """Such as `image2d_array`, for a target type."""
    name = type.name.removeprefix("spirv.")
    if name != "Image":
        return OPAQUE_NAMES.get(name, name.lower())
    dim, depth, arrayed, multisampled = type.numbers[:4]
    stem = "image1d_buffer" if dim == BUFFER else f"image{dim + 1}d"
    return stem + "_array" * bool(arrayed) + "_msaa" * bool(multisampled) + "_depth" * (depth == 1)


def mangled_name(type: Type) -> str:
    """Such as `image2d_array_ro` or `clkevent`, for a target type."""
    name = opaque_name(type)
    if "Image" in type.name and len(type.numbers) == 7:  # the last is its access qualifier
        return f"{name}_{list(ACCESSES.values())[type.numbers[-1]]}"
    return name.replace("_", "") if name in OPAQUE_NAMES.values() else name


def opaque_type(mangled: str) -> Type | None:
    """The reverse of `mangled_name`."""
    if match := MANGLED_IMAGE.fullmatch(mangled):
        size, buffer, arrayed, multisampled, depth, access = match.groups()
        shape = [BUFFER if buffer else int(size) - 1, *map(bool, (depth, arrayed, multisampled))]
        numbers = [*map(int, shape), 0, 0, list(ACCESSES.values()).index(access)]
        return types.target("spirv.Image", [types.VOID], numbers)
    return types.target("spirv." + MANGLED_OTHERS[mangled]) if mangled in MANGLED_OTHERS else None
