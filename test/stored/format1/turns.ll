target datalayout = "e-i64:64-v24:8-v48:16-v64:32-v96:32-v128:32-v192:64-v256:64"
target triple = "spirv-unknown-vulkan"

%Counts = type { i32, [0 x i32] }

@gl_LocalInvocationIndex = external addrspace(7) constant i32, !spirv.Decorations !6, !spirv.Type !7
@unnamed = external addrspace(11) global %Counts, !spirv.Decorations !13, !spirv.Type !14
@picture = external addrspace(2) constant target("spirv.Image", float, 1, 0, 0, 0, 2, 3), !spirv.Decorations !24, !spirv.Type !25
@llvm.compiler.used = appending global [3 x ptr] [ptr addrspacecast (ptr addrspace(7) @gl_LocalInvocationIndex to ptr), ptr addrspacecast (ptr addrspace(11) @unnamed to ptr), ptr addrspacecast (ptr addrspace(2) @picture to ptr)], section "llvm.metadata"

define spir_func void @main() convergent nounwind {
  %1 = call token @llvm.experimental.convergence.entry()
  call void (...) @llvm.fake.use(token %1)
  %turns = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 0, i32 2)
  %scale = call spir_func float @_Z20__spirv_SpecConstantif(i32 1, float 1.000000e+00)
  %id = alloca i32
  %turn = alloca i32
  %2 = load i32, ptr addrspace(7) @gl_LocalInvocationIndex, align 4
  store i32 %2, ptr %id, align 4
  store i32 0, ptr %turn, align 4
  br label %3

3:
  %4 = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %1) ]
  call void (...) @llvm.fake.use(token %4)
  call void @llvm.sideeffect()
  br label %5

5:
  %6 = load i32, ptr %id, align 4
  %7 = urem i32 %6, %turns
  %8 = load i32, ptr %turn, align 4
  %9 = icmp eq i32 %7, %8
  br i1 %9, label %10, label %18

10:
  %11 = load i32, ptr %id, align 4
  %12 = getelementptr %Counts, ptr addrspace(11) @unnamed, i32 0, i32 0
  %13 = load i32, ptr addrspace(11) %12, align 4
  %14 = load i32, ptr %id, align 4
  %15 = call spir_func i32 @_Z27__spirv_GroupNonUniformIAddiii(i32 3, i32 0, i32 %14) [ "convergencectrl"(token %4) ]
  %16 = add i32 %13, %15
  %17 = getelementptr %Counts, ptr addrspace(11) @unnamed, i32 0, i32 1, i32 %11
  store i32 %16, ptr addrspace(11) %17, align 4
  br label %22

18:
  br label %19

19:
  %20 = load i32, ptr %turn, align 4
  %21 = add i32 %20, 1
  store i32 %21, ptr %turn, align 4
  br label %3

22:
  %23 = load target("spirv.Image", float, 1, 0, 0, 0, 2, 3), ptr addrspace(2) @picture, align 8
  %24 = load i32, ptr %id, align 4
  %25 = insertelement <2 x i32> poison, i32 %24, i64 0
  %26 = insertelement <2 x i32> %25, i32 1, i64 1
  %27 = load target("spirv.Image", float, 1, 0, 0, 0, 2, 3), ptr addrspace(2) @picture, align 8
  %28 = load i32, ptr %id, align 4
  %29 = insertelement <2 x i32> poison, i32 %28, i64 0
  %30 = insertelement <2 x i32> %29, i32 0, i64 1
  %31 = call contract spir_func <4 x float> @_Z25__spirv_ImageRead_Rfloat4PU3AS132__spirv_Image__float_1_0_0_0_2_3Dv2_i(target("spirv.Image", float, 1, 0, 0, 0, 2, 3) %27, <2 x i32> %30)
  %32 = insertelement <4 x float> poison, float %scale, i64 0
  %33 = shufflevector <4 x float> %32, <4 x float> poison, <4 x i32> zeroinitializer
  %34 = fmul contract <4 x float> %31, %33
  call spir_func void @_Z18__spirv_ImageWritePU3AS132__spirv_Image__float_1_0_0_0_2_3Dv2_iDv4_f(target("spirv.Image", float, 1, 0, 0, 0, 2, 3) %23, <2 x i32> %26, <4 x float> %34) [ "convergencectrl"(token %1) ]
  ret void
}

declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32) memory(none) nomerge nounwind willreturn

declare spir_func i32 @_Z27__spirv_GroupNonUniformIAddiii(i32, i32, i32) convergent memory(inaccessiblemem: read) nomerge nounwind willreturn

declare spir_func <4 x float> @_Z25__spirv_ImageRead_Rfloat4PU3AS132__spirv_Image__float_1_0_0_0_2_3Dv2_i(target("spirv.Image", float, 1, 0, 0, 0, 2, 3), <2 x i32>) memory(read) nomerge nounwind willreturn

declare spir_func float @_Z20__spirv_SpecConstantif(i32, float) memory(none) nomerge nounwind willreturn

declare spir_func void @_Z18__spirv_ImageWritePU3AS132__spirv_Image__float_1_0_0_0_2_3Dv2_iDv4_f(target("spirv.Image", float, 1, 0, 0, 0, 2, 3), <2 x i32>, <4 x float>) convergent nomerge nounwind

declare token @llvm.experimental.convergence.entry()

declare void @llvm.fake.use(...)

declare token @llvm.experimental.convergence.loop()

declare void @llvm.sideeffect()

!spirv.Capability = !{!0, !1, !2}
!spirv.MemoryModel = !{!3}
!spirv.Source = !{!4}
!spirv.Declarations = !{!8, !27, !30}
!spirv.EntryPoint = !{!36}
!spirv.ExecutionMode = !{!37}

!0 = !{i32 1}
!1 = !{i32 61}
!2 = !{i32 63}
!3 = !{i32 0, i32 1}
!4 = !{i32 2, i32 460}
!5 = !{i32 11, i32 29}
!6 = !{!5}
!7 = !{!"TypeInt", i32 32, i32 0}
!8 = !{!"SpecConstant", !7, i32 2, !9, !10}
!9 = !{!"Name", !"turns"}
!10 = !{!"Decorate", i32 1, i32 0}
!11 = !{i32 33, i32 0}
!12 = !{i32 34, i32 0}
!13 = !{!11, !12}
!14 = !{!"TypeStruct", !7, !15, !16, !17, !18, !19, !20, !21}
!15 = !{!"TypeRuntimeArray", !7, !22}
!16 = !{!"Name", !"Counts"}
!17 = !{!"MemberName", i32 0, !"first"}
!18 = !{!"MemberName", i32 1, !"counts"}
!19 = !{!"Decorate", i32 2}
!20 = !{!"MemberDecorate", i32 0, i32 35, i32 0}
!21 = !{!"MemberDecorate", i32 1, i32 35, i32 4}
!22 = !{!"Decorate", i32 6, i32 4}
!23 = !{i32 33, i32 1}
!24 = !{!23, !12}
!25 = !{!"TypeImage", !26, i32 1, i32 0, i32 0, i32 0, i32 2, i32 3}
!26 = !{!"TypeFloat", i32 32}
!27 = !{!"SpecConstant", !26, i32 1065353216, !28, !29}
!28 = !{!"Name", !"scale"}
!29 = !{!"Decorate", i32 1, i32 1}
!30 = !{!"ConstantComposite", !31, !32, !33, !33, !34}
!31 = !{!"TypeVector", !7, i32 3}
!32 = !{!"Constant", !7, i32 8}
!33 = !{!"Constant", !7, i32 1}
!34 = !{!"Decorate", i32 11, i32 25}
!35 = !{ptr addrspace(7) @gl_LocalInvocationIndex, ptr addrspace(11) @unnamed, ptr addrspace(2) @picture}
!36 = !{i32 5, ptr @main, !"main", !35}
!37 = !{ptr @main, i32 17, i32 8, i32 1, i32 1}
