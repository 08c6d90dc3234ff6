; A record becomes a DebugDeclare or a DebugValue. What the writer inlines says where it was called.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv && spirv-dis %t.spv | FileCheck %s
; RUN: %llvm-spirv -r %t.spv -o - | llvm-dis-19 | FileCheck %s --check-prefix=THEIRS
; RUN: spv2llvm %s --spirv-debug-info-version=lines | FileCheck %s --check-prefix=LINES
; RUN: not spv2llvm run %t.spv i32:0 --global-size 1 2>&1 | FileCheck %s --check-prefix=TRAP

; CHECK: [[CALL:%[0-9]+]] = OpExtInst %void {{%[0-9]+}} DebugInlinedAt 7
; CHECK: DebugDeclare {{%[0-9]+}} %room
; CHECK: DebugValue [[N:%[0-9]+]] %n
; SPIR-V has no integer of 128 bits, so the variable is then undefined.
; CHECK: DebugValue [[N]] {{%[0-9]+}}
; CHECK: DebugScope {{%[0-9]+}} [[CALL]]
; CHECK-NEXT: OpLine {{%[0-9]+}} 2 3
; THEIRS: !DILocation(line: 2, column: 3, scope: {{![0-9]+}}, inlinedAt:
; LINES-NOT: OpExtInst
; LINES: OpLine
; LINES-NOT: OpExtInst
; TRAP: k.cl:2

target triple = "spir64-unknown-unknown"

define internal void @fail() !dbg !5 {
  call void @llvm.trap(), !dbg !DILocation(line: 2, column: 3, scope: !5)
  unreachable
}

define spir_kernel void @k(ptr addrspace(1) %data) !dbg !4 {
  %room = alloca i32
    #dbg_declare(ptr %room, !DILocalVariable(name: "room", scope: !4, type: !6), !DIExpression(), !8)
  %n = load i32, ptr addrspace(1) %data
    #dbg_value(i32 %n, !7, !DIExpression(), !8)
  %wide = zext i32 %n to i128
    #dbg_value(i128 %wide, !7, !DIExpression(), !8)
  call void @fail(), !dbg !8
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "k.cl", directory: "")
!3 = !DISubroutineType(types: !{null})
!4 = distinct !DISubprogram(name: "k", file: !2, line: 5, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!5 = distinct !DISubprogram(name: "fail", file: !2, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocalVariable(name: "n", scope: !4, file: !2, line: 6, type: !6)
!8 = !DILocation(line: 7, scope: !4)
