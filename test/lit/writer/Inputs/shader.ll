; What makes a compute shader of a test's @main: one invocation, and the buffer @data of words.
target triple = "spirv-unknown-vulkan"

@data = external addrspace(11) global { [0 x i32] }, !spirv.Type !900, !spirv.Decorations !902

!spirv.EntryPoint = !{!903}
!spirv.ExecutionMode = !{!904}
!900 = !{!"TypeStruct", !901, !{!"Decorate", i32 2}, !{!"MemberDecorate", i32 0, i32 35, i32 0}}
!901 = !{!"TypeRuntimeArray", !{!"TypeInt", i32 32, i32 0}, !{!"Decorate", i32 6, i32 4}}
!902 = !{!{i32 34, i32 0}, !{i32 33, i32 0}}
!903 = !{i32 5, ptr @main, !"main"}
!904 = !{ptr @main, i32 17, i32 1, i32 1, i32 1}
