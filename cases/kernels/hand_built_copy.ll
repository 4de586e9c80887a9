; A copy, as a new compiler might first emit it. It has two faults: the built-in goes by its plain name, and the
; pointers have no addrspace(1).
target triple = "spir64-unknown-unknown"

declare spir_func i64 @get_global_id(i32)

define spir_kernel void @copy(i32* %dest, i32* %src) {
  %id = call spir_func i64 @get_global_id(i32 0)
  %from = getelementptr inbounds i32, i32* %src, i64 %id
  %to = getelementptr inbounds i32, i32* %dest, i64 %id
  %value = load i32, i32* %from, align 4
  store i32 %value, i32* %to, align 4
  ret void
}
