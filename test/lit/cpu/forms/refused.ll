; A text that is not in the form that it states is refused, and so is a pass for an earlier form.
; RUN: not spv2llvm opt --passes=vectorise %s 2>&1 | FileCheck %s
; RUN: not spv2llvm opt --passes=simplify %s 2>&1 | FileCheck %s --check-prefix=LATE

; CHECK: the kernel is not in the form `addressed`: `store`: it works on a pointer
; LATE:  these passes cannot run in this order on the form `addressed`

;; form addressed
;; input 0: region=1
;; region 0: name='', kind='buffer', size=0
;; region 1: name='y', kind='buffer', word=28
define void @kernel(ptr %y) {
  store i32 1, ptr %y
  ret void
}
