; Each piece of newer syntax gets a spelling that the older LLVM reads. Strings are left alone.
; RUN: spv2llvm %s --to ll --llvm-version=19 | llvm-as-19 | llvm-dis-19 | FileCheck %s
; RUN: spv2llvm %s --to ll --llvm-version=17 -o %t.ll && llvm-as-19 %t.ll -o %t.bc
; RUN: FileCheck %s --check-prefix=OLDEST < %t.ll
; RUN: spv2llvm %s --to ll | sed s/llvm.maxnum/llvm.maximumnum/ > %t.new.ll
; RUN: not spv2llvm %t.new.ll --to ll --llvm-version=19 2>&1 | FileCheck %s --check-prefix=REFUSED
; RUN: not spv2llvm %s --to ll --llvm-version=16 2>&1 | FileCheck %s --check-prefix=TOO-OLD

; CHECK: c" icmp samesign splat (i32 1)"
; CHECK: ptr nocapture initializes((0, 4)) %p, ptr %q
; CHECK: call void @llvm.lifetime.start.p0(i64 -1, ptr %room)
; CHECK: icmp ult i32
; CHECK: @llvm.masked.load.v2i32.p0(ptr %next, i32 8,
; CHECK: @llvm.masked.store.v2i32.p0(<2 x i32> %sum, ptr %p, i32 4,
; OLDEST: define float @f(ptr nocapture %p, ptr %q, i32 %n, <2 x i1> %mask, double %x)
; OLDEST: zext i32 %n
; OLDEST: getelementptr inbounds i8
; OLDEST: add <2 x i32> %lanes, <i32 3, i32 3>
; OLDEST: call void @llvm.dbg.value(metadata i32 %n, metadata !{{[0-9]+}}, metadata !DIExpression()), !dbg
; REFUSED: LLVM 19 has no llvm.maximumnum
; TOO-OLD: 17 or later

@text = constant [28 x i8] c" icmp samesign splat (i32 1)"

define float @f(ptr captures(none) initializes((0, 4)) %p, ptr captures(address) dead_on_return %q, i32 range(i32 0, 9) %n, <2 x i1> %mask, double %x) nocreateundeforpoison !dbg !3 {
  %room = alloca i32
  call void @llvm.lifetime.start.p0(ptr %room)
  %less = icmp samesign ult i32 %n, 4
  %wide = zext nneg i32 %n to i64
  %next = getelementptr inbounds nuw i8, ptr %p, i64 %wide
  %lanes = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr align 8 %next, <2 x i1> %mask, <2 x i32> poison)
  %sum = add <2 x i32> %lanes, splat (i32 3)
  call void @llvm.masked.store.v2i32.p0(<2 x i32> %sum, ptr align 4 %p, <2 x i1> %mask)
    #dbg_value(i32 %n, !4, !DIExpression(), !5)
  %narrow = fptrunc nnan double %x to float
  %most = call float @llvm.maxnum.f32(float %narrow, float 1.0)
  ret float %most
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_SYCL, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, type: !DISubroutineType(cc: DW_CC_LLVM_DeviceKernel, types: !{}), spFlags: DISPFlagDefinition, unit: !1, keyInstructions: true)
!4 = !DILocalVariable(name: "n", scope: !3)
!5 = !DILocation(line: 1, scope: !3, atomGroup: 1, atomRank: 1)
