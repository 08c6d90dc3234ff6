; A shader's variables have no addresses, so the writer must not make one up.
; RUN: cat %S/../Inputs/shader.ll %s | not spv2llvm - -o %t.spv 2>&1 | FileCheck %s

; CHECK: in @main: `store`: a shader's pointer has no address

define void @main() {
  %address = ptrtoint ptr addrspace(11) @data to i32
  store i32 %address, ptr addrspace(11) @data
  ret void
}
