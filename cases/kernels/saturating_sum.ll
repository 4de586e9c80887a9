; LLVM's optimiser makes this intrinsic of a sum that is clamped to the range of a char.
target triple = "spir64"

define spir_kernel void @saturating_sum(i8 addrspace(1)* %out, i8 addrspace(1)* %a, i8 addrspace(1)* %b) {
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %a_at = getelementptr inbounds i8, i8 addrspace(1)* %a, i64 %id
  %b_at = getelementptr inbounds i8, i8 addrspace(1)* %b, i64 %id
  %out_at = getelementptr inbounds i8, i8 addrspace(1)* %out, i64 %id
  %left = load i8, i8 addrspace(1)* %a_at, align 1
  %right = load i8, i8 addrspace(1)* %b_at, align 1
  %sum = call i8 @llvm.sadd.sat.i8(i8 %left, i8 %right)
  store i8 %sum, i8 addrspace(1)* %out_at, align 1
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)
declare i8 @llvm.sadd.sat.i8(i8, i8)
