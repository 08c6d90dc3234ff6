; Byte offsets become indices, a chosen pointer a chosen index, and a difference one of offsets.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=access-chains %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=u32:1,1144201745,7,0 | FileCheck %s --check-prefix=OUT

; CHECK-NOT: getelementptr
; CHECK:     [[WORD:%\w+]] = call {{.*}}@spv2llvm.chain.p11(ptr addrspace(11) @data, i32 0, i32 1)
; CHECK:     [[BITS:%\w+]] = load i32, ptr addrspace(11) [[WORD]]
; CHECK:     lshr i32 [[BITS]], 16
; CHECK-NOT: {{getelementptr|ptrtoint}}
; CHECK:     !"chains"

; The second word is 0x44332211, so its third byte is 51. The last two words are 4 bytes apart.
; OUT: [12, 1144201745, 7, 51]

define void @main() {
  %x = load i32, ptr addrspace(11) @data
  %odd = trunc i32 %x to i1
  %third = getelementptr i8, ptr addrspace(11) @data, i64 6
  %byte = load i8, ptr addrspace(11) %third
  %word = zext i8 %byte to i32
  %near = getelementptr i32, ptr addrspace(11) @data, i32 2
  %far = getelementptr i32, ptr addrspace(11) @data, i32 3
  %chosen = select i1 %odd, ptr addrspace(11) %far, ptr addrspace(11) %near
  store i32 %word, ptr addrspace(11) %chosen
  %low = ptrtoint ptr addrspace(11) %near to i32
  %high = ptrtoint ptr addrspace(11) %far to i32
  %gap = sub i32 %high, %low
  %distance = mul i32 %gap, 3
  store i32 %distance, ptr addrspace(11) @data
  ret void
}
