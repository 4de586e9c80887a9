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
