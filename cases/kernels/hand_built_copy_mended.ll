; The copy of hand_built_copy.ll, with the built-in mangled and the pointers global.
target triple = "spir64-unknown-unknown"

declare spir_func i64 @_Z13get_global_idj(i32)

define spir_kernel void @copy(i32 addrspace(1)* %dest, i32 addrspace(1)* %src) {
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr inbounds i32, i32 addrspace(1)* %src, i64 %id
  %to = getelementptr inbounds i32, i32 addrspace(1)* %dest, i64 %id
  %value = load i32, i32 addrspace(1)* %from, align 4
  store i32 %value, i32 addrspace(1)* %to, align 4
  ret void
}

; With this, the translator turns the call into SPIR-V's own built-in. Without it the call stays an import, which
; Intel's compiler supplies.
!opencl.ocl.version = !{!0}
!0 = !{i32 1, i32 2}
