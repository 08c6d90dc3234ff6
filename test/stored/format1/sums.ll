target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

%struct.Settings = type { i32, i16 }

@weights = addrspace(2) constant [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 4
@sums.shared = internal addrspace(3) global [4 x i32] undef, align 4
@__spirv_BuiltInLocalInvocationId = external addrspace(7) constant <3 x i64>
@__spirv_BuiltInGlobalInvocationId = external addrspace(7) constant <3 x i64>

define spir_kernel void @sums(ptr addrspace(1) nocapture readonly align 4 %0, ptr addrspace(1) nocapture align 4 %1, ptr addrspace(1) align 4 %2, ptr nocapture readonly align 4 byval(%struct.Settings) %3) convergent nounwind !kernel_arg_addr_space !8 !kernel_arg_access_qual !9 !kernel_arg_type !10 !kernel_arg_base_type !10 !kernel_arg_type_qual !11 {
  %5 = load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInLocalInvocationId, align 32
  %6 = extractelement <3 x i64> %5, i32 0
  %7 = select i1 true, i64 %6, i64 0
  %8 = load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalInvocationId, align 32
  %9 = extractelement <3 x i64> %8, i32 0
  %10 = select i1 true, i64 %9, i64 0
  %11 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %10
  %12 = load i32, ptr addrspace(1) %11, align 4
  %13 = getelementptr inbounds [4 x i32], ptr addrspace(2) @weights, i32 0, i64 %7
  %14 = load i32, ptr addrspace(2) %13, align 4
  %15 = mul nsw i32 %14, %12
  %16 = getelementptr inbounds [4 x i32], ptr addrspace(3) @sums.shared, i32 0, i64 %7
  store i32 %15, ptr addrspace(3) %16, align 4
  call spir_func void @_Z22__spirv_ControlBarrieriii(i32 2, i32 2, i32 272)
  %17 = load i32, ptr %3, align 4
  br label %18

18:
  %19 = phi i64 [ 0, %4 ], [ %24, %18 ]
  %20 = phi i32 [ %17, %4 ], [ %23, %18 ]
  %21 = getelementptr inbounds [4 x i32], ptr addrspace(3) @sums.shared, i32 0, i64 %19
  %22 = load i32, ptr addrspace(3) %21, align 4
  %23 = add nsw i32 %22, %20
  %24 = add i64 %19, 1
  %25 = icmp ugt i64 %24, %7
  br i1 %25, label %26, label %18, !llvm.loop !12

26:
  %27 = getelementptr inbounds i8, ptr %3, i64 4
  %28 = load i16, ptr %27, align 4
  %29 = sext i16 %28 to i32
  %30 = mul nsw i32 %23, %29
  %31 = call spir_func i32 @_Z17__spirv_ocl_s_maxii(i32 %30, i32 0)
  %32 = load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalInvocationId, align 32
  %33 = extractelement <3 x i64> %32, i32 0
  %34 = select i1 true, i64 %33, i64 0
  %35 = getelementptr inbounds i32, ptr addrspace(1) %1, i64 %34
  store i32 %31, ptr addrspace(1) %35, align 4
  %36 = atomicrmw add ptr addrspace(1) %2, i32 %23 syncscope("workgroup") monotonic, align 4
  ret void
}

declare spir_func void @_Z22__spirv_ControlBarrieriii(i32, i32, i32) convergent nomerge nounwind

declare spir_func i32 @_Z17__spirv_ocl_s_maxii(i32, i32) memory(none) nounwind willreturn

!spirv.Capability = !{!0, !1, !2, !3, !4, !5}
!spirv.MemoryModel = !{!6}
!spirv.Source = !{!7}

!0 = !{i32 4}
!1 = !{i32 5}
!2 = !{i32 6}
!3 = !{i32 11}
!4 = !{i32 22}
!5 = !{i32 39}
!6 = !{i32 2, i32 2}
!7 = !{i32 3, i32 102000}
!8 = !{i32 1, i32 1, i32 1, i32 0}
!9 = !{!"none", !"none", !"none", !"none"}
!10 = !{!"int*", !"int*", !"int*", !"struct Settings"}
!11 = !{!"const", !"", !"", !"const"}
!12 = !{!12, !13}
!13 = !{!"llvm.loop.unroll.disable"}
