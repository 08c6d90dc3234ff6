target datalayout = "e-i64:64-v24:8-v48:16-v64:32-v96:32-v128:32-v192:64-v256:64"
target triple = "spirv-unknown-vulkan"

%Settings = type { [2 x <2 x float>] }

@gl_FragCoord = external addrspace(7) constant <4 x float>, !spirv.Decorations !4, !spirv.Type !5
@picture = external addrspace(2) constant target("spirv.SampledImage", float, 1, 0, 0, 0, 1, 0), !spirv.Decorations !9, !spirv.Type !10
@colour = external addrspace(8) global <4 x float>, !spirv.Decorations !13, !spirv.Type !5
@unnamed = external addrspace(13) constant %Settings, !spirv.Type !14
@llvm.compiler.used = appending global [4 x ptr] [ptr addrspacecast (ptr addrspace(7) @gl_FragCoord to ptr), ptr addrspacecast (ptr addrspace(2) @picture to ptr), ptr addrspacecast (ptr addrspace(8) @colour to ptr), ptr addrspacecast (ptr addrspace(13) @unnamed to ptr)], section "llvm.metadata"

define spir_func void @main() convergent nounwind {
  %texel = alloca <4 x float>
  %1 = load float, ptr addrspace(7) @gl_FragCoord, align 4
  %2 = fcmp ogt float %1, 3.000000e+00
  br i1 %2, label %3, label %4

3:
  call spir_func void @_Z12__spirv_Killv()
  unreachable

4:
  %5 = load target("spirv.SampledImage", float, 1, 0, 0, 0, 1, 0), ptr addrspace(2) @picture, align 8
  %6 = load <4 x float>, ptr addrspace(7) @gl_FragCoord, align 4
  %7 = shufflevector <4 x float> %6, <4 x float> %6, <2 x i32> <i32 0, i32 1>
  %8 = fdiv contract <2 x float> %7, <float 4.000000e+00, float 2.000000e+00>
  %9 = call contract spir_func <4 x float> @_Z38__spirv_ImageSampleImplicitLod_Rfloat4PU3AS139__spirv_SampledImage__float_1_0_0_0_1_0Dv2_f(target("spirv.SampledImage", float, 1, 0, 0, 0, 1, 0) %5, <2 x float> %8)
  store <4 x float> %9, ptr %texel, align 4
  %10 = getelementptr %Settings, ptr addrspace(13) @unnamed, i32 0, i32 0
  %11 = getelementptr [4 x i8], ptr addrspace(13) %10, i32 1
  %12 = getelementptr [2 x <{ float, [4 x i8] }>], ptr addrspace(13) %10, i32 0, i32 0, i32 0
  %13 = getelementptr [2 x <{ float, [4 x i8] }>], ptr addrspace(13) %10, i32 0, i32 1, i32 0
  %14 = load float, ptr addrspace(13) %12, align 4
  %15 = load float, ptr addrspace(13) %13, align 4
  %16 = insertelement <2 x float> poison, float %14, i64 0
  %17 = insertelement <2 x float> %16, float %15, i64 1
  %18 = getelementptr [2 x <{ float, [4 x i8] }>], ptr addrspace(13) %11, i32 0, i32 0, i32 0
  %19 = getelementptr [2 x <{ float, [4 x i8] }>], ptr addrspace(13) %11, i32 0, i32 1, i32 0
  %20 = load float, ptr addrspace(13) %18, align 4
  %21 = load float, ptr addrspace(13) %19, align 4
  %22 = insertelement <2 x float> poison, float %20, i64 0
  %23 = insertelement <2 x float> %22, float %21, i64 1
  %24 = insertvalue [2 x <2 x float>] poison, <2 x float> %17, 0
  %25 = insertvalue [2 x <2 x float>] %24, <2 x float> %23, 1
  %26 = load <4 x float>, ptr %texel, align 4
  %27 = shufflevector <4 x float> %26, <4 x float> %26, <2 x i32> <i32 0, i32 1>
  %28 = extractvalue [2 x <2 x float>] %25, 0
  %29 = extractvalue [2 x <2 x float>] %25, 1
  %30 = extractelement <2 x float> %27, i32 0
  %31 = extractelement <2 x float> %27, i32 1
  %32 = insertelement <2 x float> poison, float %30, i64 0
  %33 = shufflevector <2 x float> %32, <2 x float> poison, <2 x i32> zeroinitializer
  %34 = fmul contract <2 x float> %28, %33
  %35 = insertelement <2 x float> poison, float %31, i64 0
  %36 = shufflevector <2 x float> %35, <2 x float> poison, <2 x i32> zeroinitializer
  %37 = fmul contract <2 x float> %29, %36
  %38 = fadd contract <2 x float> %34, %37
  %39 = getelementptr float, ptr addrspace(7) @gl_FragCoord, i32 1
  %40 = load float, ptr addrspace(7) %39, align 4
  %41 = call contract spir_func float @_Z12__spirv_DPdyf(float %40)
  %42 = getelementptr float, ptr %texel, i32 3
  %43 = load float, ptr %42, align 4
  %44 = extractelement <2 x float> %38, i32 0
  %45 = extractelement <2 x float> %38, i32 1
  %46 = insertelement <4 x float> poison, float %44, i64 0
  %47 = insertelement <4 x float> %46, float %45, i64 1
  %48 = insertelement <4 x float> %47, float %41, i64 2
  %49 = insertelement <4 x float> %48, float %43, i64 3
  store <4 x float> %49, ptr addrspace(8) @colour, align 4
  ret void
}

declare spir_func void @_Z12__spirv_Killv() nomerge noreturn nounwind

declare spir_func <4 x float> @_Z38__spirv_ImageSampleImplicitLod_Rfloat4PU3AS139__spirv_SampledImage__float_1_0_0_0_1_0Dv2_f(target("spirv.SampledImage", float, 1, 0, 0, 0, 1, 0), <2 x float>) convergent memory(read) nomerge nounwind willreturn

declare spir_func float @_Z12__spirv_DPdyf(float) convergent memory(inaccessiblemem: read) nomerge nounwind willreturn

!spirv.Capability = !{!0}
!spirv.MemoryModel = !{!1}
!spirv.Source = !{!2}
!spirv.EntryPoint = !{!24}
!spirv.ExecutionMode = !{!25}

!0 = !{i32 1}
!1 = !{i32 0, i32 1}
!2 = !{i32 2, i32 460}
!3 = !{i32 11, i32 15}
!4 = !{!3}
!5 = !{!"TypeVector", !6, i32 4}
!6 = !{!"TypeFloat", i32 32}
!7 = !{i32 33, i32 0}
!8 = !{i32 34, i32 0}
!9 = !{!7, !8}
!10 = !{!"TypeSampledImage", !11}
!11 = !{!"TypeImage", !6, i32 1, i32 0, i32 0, i32 0, i32 1, i32 0}
!12 = !{i32 30, i32 0}
!13 = !{!12}
!14 = !{!"TypeStruct", !15, !16, !17, !18, !19, !20, !21}
!15 = !{!"TypeMatrix", !22, i32 2}
!16 = !{!"Name", !"Settings"}
!17 = !{!"MemberName", i32 0, !"turn"}
!18 = !{!"Decorate", i32 2}
!19 = !{!"MemberDecorate", i32 0, i32 4}
!20 = !{!"MemberDecorate", i32 0, i32 7, i32 8}
!21 = !{!"MemberDecorate", i32 0, i32 35, i32 0}
!22 = !{!"TypeVector", !6, i32 2}
!23 = !{ptr addrspace(7) @gl_FragCoord, ptr addrspace(2) @picture, ptr addrspace(8) @colour, ptr addrspace(13) @unnamed}
!24 = !{i32 4, ptr @main, !"main", !23}
!25 = !{ptr @main, i32 7}
