; The high half of a product is taken from one instruction, with the signedness of its factors.
; RUN: spv2llvm opt --passes=extended-products %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv i32:-2,3 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK-NOT: mul i64
; CHECK:     [[U:%\w+]] = call {{.*}}UMulExtended{{.*}}(i32 %x, i32 %y)
; CHECK:     extractvalue { i32, i32 } [[U]], 1
; CHECK:     call {{.*}}SMulExtended{{.*}}(i32 %x, i32 %y)

; (2^32 - 2) * 3 = 2 * 2^32 + (2^32 - 6), and -2 * 3 = -6.
; OUT: [2, -1]

define spir_kernel void @high(ptr addrspace(1) %p) {
  %q = getelementptr i32, ptr addrspace(1) %p, i64 1
  %x = load i32, ptr addrspace(1) %p
  %y = load i32, ptr addrspace(1) %q
  %ux = zext i32 %x to i64
  %uy = zext i32 %y to i64
  %u = mul i64 %ux, %uy
  %u.top = lshr i64 %u, 32
  %u.high = trunc i64 %u.top to i32
  store i32 %u.high, ptr addrspace(1) %p
  %sx = sext i32 %x to i64
  %sy = sext i32 %y to i64
  %s = mul i64 %sx, %sy
  %s.top = lshr i64 %s, 32
  %s.high = trunc i64 %s.top to i32
  store i32 %s.high, ptr addrspace(1) %q
  ret void
}
