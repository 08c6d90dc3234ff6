; OpenCL C's functions become instructions and built-in variables, signed or not as their names say.
; RUN: spv2llvm opt --passes=rename-opencl-calls %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv i32:-5,2,9 --global-size 3 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK:     load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalInvocationId
; CHECK:     call {{.*}}__spirv_ocl_s_clamp
; CHECK:     call {{.*}}__spirv_ocl_u_min
; CHECK-NOT: get_global_id

; Clamped, they are -1, 2 and 4. As an unsigned number, -1 is the greatest.
; OUT: [3, 2, 3]

declare i64 @_Z13get_global_idj(i32)
declare i32 @_Z5clampiii(i32, i32, i32)
declare i32 @_Z3minjj(i32, i32)

define spir_kernel void @limit(ptr addrspace(1) %data) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %p = getelementptr i32, ptr addrspace(1) %data, i64 %id
  %x = load i32, ptr addrspace(1) %p
  %clamped = call i32 @_Z5clampiii(i32 %x, i32 -1, i32 4)
  %least = call i32 @_Z3minjj(i32 %clamped, i32 3)
  store i32 %least, ptr addrspace(1) %p
  ret void
}
