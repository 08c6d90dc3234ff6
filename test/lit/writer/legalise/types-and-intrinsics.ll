; An i128 is two limbs, a vector of five is its lanes, and an intrinsic is a formula or an instruction.
; RUN: spv2llvm opt --passes=legalise %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv u64:18446744073709551615,1 i32:1,2,3,4,5,0,0,0 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK-LABEL: define spir_kernel void @k(
; CHECK-NOT:     {{i128|5 x i32|@llvm}}
; CHECK:         icmp ult i64
; CHECK-NOT:     {{i128|5 x i32|@llvm}}
; CHECK:         call {{.*}}__spirv_ocl_s_max
; CHECK-NOT:     {{i128|5 x i32|@llvm}}
; CHECK:         ret void

; The carry reaches the high limb. The lanes add up to 15, which is 0x0F000000 once it is swapped.
; OUT: [0, 2]
; OUT: [251658240, 2, 3, 4, 5, 0, 0, 0]

define spir_kernel void @k(ptr addrspace(1) %wide, ptr addrspace(1) %lanes) {
  %x = load i128, ptr addrspace(1) %wide, align 8
  %y = add i128 %x, 1
  store i128 %y, ptr addrspace(1) %wide, align 8
  %v = load <5 x i32>, ptr addrspace(1) %lanes, align 4
  %sum = call i32 @llvm.vector.reduce.add(<5 x i32> %v)
  %most = call i32 @llvm.smax(i32 %sum, i32 -1)
  %swapped = call i32 @llvm.bswap(i32 %most)
  store i32 %swapped, ptr addrspace(1) %lanes
  ret void
}
