; RUN: rm -f %t.spv
; RUN: not spv2llvm %s -o %t.spv 2>&1 | FileCheck %s
; RUN: not ls %t.spv

; CHECK: in @where: `call @llvm.returnaddress{{.*}}`: the intrinsic llvm.returnaddress has no SPIR-V form

target triple = "spir64-unknown-unknown"

define ptr @where() {
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}
