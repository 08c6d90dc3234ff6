"""The one table of what is left out on purpose, each row with the reason why that is safe.

Everything else that a module can say is honoured, or carried into the output, or refused by name.
The tests build a module for each enumerant of the grammar, and hold every stage to this table.
"""

from __future__ import annotations

Reasons = dict[str, str]  # by name


def _because(reason: str, names: str) -> Reasons:
    return dict.fromkeys(names.split(), reason)


# SPIR-V that does not come back from the reader and the writer, by the grammar's kind of operand.
# A decoration that has a row may still come back where it is on a shader's interface or a function.
ROUND_TRIP: dict[str, Reasons] = {
    "Decoration": _because(
        "It is a promise. Code that is right with it is right without it.",
        "Alignment NoSignedWrap NoUnsignedWrap Restrict RestrictPointer NonWritable NonReadable "
        "Uniform UniformId AliasScopeINTEL NoAliasINTEL",
    )
    | _because("Addresses are written as numbers, which may always alias.", "AliasedPointer")
    | _because("It permits less precision.", "RelaxedPrecision")
    | _because("It matters only for a descriptor's index, where it is kept.", "NonUniform")
    | _because("It is only for reflection.", "CounterBuffer UserSemantic UserTypeGOOGLE"),
    "MemoryAccess": _because(
        "It is a promise. Code that is right with it is right without it.",
        "Aligned AliasScopeINTELMask NoAliasINTELMask",
    )
    | _because("It is a hint about caches, and is left out of a sized copy.", "Nontemporal"),
}

# LLVM IR that the writer leaves out, by kind.
# The JIT leaves out the same. "*" stands for any that is not honoured, and is not refused.
WRITER: dict[str, Reasons] = {
    "attribute": _because(
        "It is a promise. Code that is right with it is right without it.",
        "allocalign allockind allocptr allocsize byref dead_on_return dead_on_unwind "
        "dereferenceable dereferenceable_or_null elementtype immarg initializes memory "
        "mustprogress nocallback nocreateundeforpoison nodivergencesource nofpclass nofree nonnull "
        "norecurse noreturn nosync noundef nounwind range readnone returned speculatable "
        "vscale_range willreturn writable writeonly",
    )
    | _because(
        "It holds back an optimiser, and a driver assumes the like of all SPIR-V.",
        "builtin convergent nobuiltin noduplicate nomerge null_pointer_is_valid",
    )
    | _because(
        "It is a hint about speed, size or debugging.",
        "cold hot inlinehint minsize noimplicitfloat optdebug optforfuzzing optsize",
    )
    | _because("No device raises floating-point exceptions or changes its rounding.", "strictfp")
    | _because(
        "It is about a CPU's registers, stack or object files.",
        "alignstack fn_ret_thunk_extern hybrid_patchable inreg jumptable nest nocf_check noext "
        "nonlazybind noredzone safestack shadowcallstack speculative_load_hardening ssp sspreq "
        "sspstrong swiftasync swiftself uwtable",
    )
    | _because(
        "It directs a pass that has run by now, or never will.",
        "coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation "
        "noprofile nosanitize_bounds nosanitize_coverage sanitize_address sanitize_alloc_token "
        "sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_numerical_stability "
        "sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type skipprofile",
    ),
    "string attribute": {"*": "It permits something, or tunes another target's code."},
    "call attribute": {"*": "It repeats what the callee says, or is a promise or a hint."},
    "flag": _because("It is a promise.", "disjoint exact inrange nneg nsw nusw nuw samesign")
    | _because("It permits something.", "afn reassoc weak tail")
    | _because("Nothing depends on the depth of a device's stack.", "musttail notail")
    | _because("No driver removes or repeats an atomic operation.", "volatile"),
    "syncscope": {"*": "The widest scope is written, which includes it."},
    "operand bundle": {"*": "Only `llvm.assume` may have one, and there it is a promise."},
    "global": _because(
        "It is about object files and their linkers.",
        "comdat dllexport dllimport dso_local hidden local_unnamed_addr partition protected "
        "section unnamed_addr",
    )
    | _because("Nothing throws, and nothing collects garbage.", "gc personality")
    | _because("A name that is missing is then the linker's error.", "extern_weak")
    | _because("A variable has one name; the linker reports a use of another.", "alias")
    | _because(
        "It holds notes for other tools.", "llvm.cmdline llvm.embedded.module llvm.embedded.object"
    )
    | _because(
        "It changes no result. A kernel honours it, and a shader has no use for it.",
        "llvm.compiler.used llvm.global.annotations llvm.used",
    ),
    "metadata": {"*": "It is a promise, a hint or a note, which LLVM lets any pass drop."},
}

# SPIR-V that makes no difference to what the JIT computes, by the grammar's kind of operand.
JIT: dict[str, Reasons] = {
    "ExecutionMode": _because(
        "It asks for what the JIT always does.",
        "ArithmeticPoisonKHR DenormPreserve FloatingPointModeIEEEINTEL MaximallyReconvergesKHR "
        "QuadDerivativesKHR RequireFullQuadsKHR RoundingModeRTE Shader64BitIndexingEXT "
        "SignedZeroInfNanPreserve SubgroupUniformControlFlowKHR",
    )
    | _because(
        "It is for the stages around a shader, which are not run. Outputs are given as written.",
        "DepthGreater DepthLess DepthReplacing DepthUnchanged EarlyAndLateFragmentTestsAMD "
        "EarlyFragmentTests PostDepthCoverage StencilRefGreaterBackAMD StencilRefGreaterFrontAMD "
        "StencilRefLessBackAMD StencilRefLessFrontAMD StencilRefReplacingEXT "
        "StencilRefUnchangedBackAMD StencilRefUnchangedFrontAMD Xfb",
    )
    | _because(
        "No two invocations have the same pixel.",
        "NonCoherentColorAttachmentReadEXT NonCoherentDepthAttachmentReadEXT "
        "NonCoherentStencilAttachmentReadEXT PixelInterlockOrderedEXT PixelInterlockUnorderedEXT "
        "SampleInterlockOrderedEXT SampleInterlockUnorderedEXT ShadingRateInterlockOrderedEXT "
        "ShadingRateInterlockUnorderedEXT",
    )
    | _because(
        "It is a promise or a hint, for a GPU's or an FPGA's compiler.",
        "LocalSizeHint LocalSizeHintId MaxWorkDimINTEL MaxWorkgroupSizeINTEL "
        "MaximumRegistersIdINTEL MaximumRegistersINTEL NamedMaximumRegistersINTEL "
        "NoGlobalOffsetINTEL NumSIMDWorkitemsINTEL RegisterMapInterfaceINTEL "
        "SchedulerTargetFmaxMhzINTEL StreamingInterfaceINTEL VecTypeHint",
    )
    | _because("A kernel's variables end with it, so nothing could see its work.", "Finalizer"),
    "Decoration": _because(
        "It is a promise, or it permits something.",
        "AliasScopeINTEL Alignment AlignmentId Constant MaxByteOffset MaxByteOffsetId NoAliasINTEL "
        "NoSignedWrap NoUnsignedWrap NonReadable NonWritable RelaxedPrecision Restrict "
        "RestrictPointer Uniform UniformId",
    )
    | _because(
        "It asks for what the JIT always does.",
        "Aliased AliasedPointer Invariant NonUniform ReferencedIndirectlyINTEL",
    )
    | _because(
        "It is for the stages around a shader, which are not run. The inputs are taken as given.",
        "Centroid ExplicitInterpAMD InputAttachmentIndex NoPerspective OverrideCoverageNV "
        "PerPrimitiveEXT PerVertexKHR PerViewNV Sample SecondaryViewportRelativeNV Stream "
        "ViewportRelativeNV XfbBuffer XfbStride",
    )
    | _because(
        "It informs a tool or the host, and changes no result.",
        "CounterBuffer GLSLPacked GLSLShared HostAccessDraftINTEL HostAccessINTEL UTFEncodedKHR "
        "UserSemantic UserTypeGOOGLE",
    )
    | _because(
        "It tunes a GPU's caches or calls, or an FPGA's circuit.",
        "BankBitsALTERA BankwidthALTERA BufferLocationALTERA BurstCoalesceALTERA "
        "CacheControlLoadINTEL CacheControlStoreINTEL CacheSizeALTERA ConduitKernelArgumentALTERA "
        "DontStaticallyCoalesceALTERA DoublepumpALTERA ForcePow2DepthALTERA "
        "FuseLoopsInFunctionALTERA ImplementInRegisterMapALTERA InitModeALTERA "
        "ImplementInCSRINTEL InitModeDraftINTEL "
        "InitiationIntervalALTERA LatencyControlConstraintALTERA LatencyControlLabelALTERA "
        "MMHostInterfaceAddressWidthALTERA MMHostInterfaceDataWidthALTERA "
        "MMHostInterfaceLatencyALTERA MMHostInterfaceMaxBurstALTERA "
        "MMHostInterfaceReadWriteModeALTERA MMHostInterfaceWaitRequestALTERA MathOpDSPModeALTERA "
        "MaxConcurrencyALTERA MaxPrivateCopiesALTERA MaxReplicatesALTERA MemoryALTERA MergeALTERA "
        "NumbanksALTERA PipelineEnableALTERA PrefetchALTERA RegisterALTERA "
        "RegisterMapKernelArgumentALTERA SimpleDualPortALTERA SinglepumpALTERA "
        "StableKernelArgumentALTERA StackCallINTEL StallEnableALTERA StallFreeALTERA "
        "StridesizeALTERA TrueDualPortALTERA WordsizeALTERA",
    ),
    "MemoryAccess": _because(
        "It is a promise or a hint.", "AliasScopeINTELMask Aligned NoAliasINTELMask Nontemporal"
    ),
    "ImageOperands": _because("It is a hint.", "Nontemporal"),
}
