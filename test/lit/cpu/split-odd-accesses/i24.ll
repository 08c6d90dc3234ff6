; Three bytes move as two and one.
; RUN: spv2llvm opt --passes=split-odd-accesses --cpu=avx512 %s | FileCheck %s
; RUN: spv2llvm opt --passes=split-odd-accesses --cpu=avx2 %s | FileCheck %s
; RUN: spv2llvm opt --passes=split-odd-accesses --cpu=neon %s | FileCheck %s

;; form simplified
;; input 0: region=1
;; input 1: region=2
;; region 0: name='', kind='buffer', size=0
;; region 1: name='y', kind='buffer', word=28
;; region 2: name='x', kind='buffer', word=30

; CHECK:      load i16, ptr %region2
; CHECK:      [[REST:%.+]] = getelementptr i8, ptr %region2, i64 2
; CHECK-NEXT: load i8, ptr [[REST]]
; CHECK:      store i16 {{.+}}, ptr %region1
; CHECK:      store i8
define void @kernel(ptr %y, ptr %x) {
  %v = load i24, ptr %x, align 1
  store i24 %v, ptr %y, align 1
  ret void
}
