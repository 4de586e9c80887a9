; Writes out the address of a private variable as if it were a global one.
target triple = "spir64-unknown-unknown"

define spir_kernel void @leak(i64 addrspace(1)* %out) {
  %slot = alloca i32, align 4
  %as_global = addrspacecast i32* %slot to i32 addrspace(1)*
  %address = ptrtoint i32 addrspace(1)* %as_global to i64
  store i64 %address, i64 addrspace(1)* %out, align 8
  ret void
}
