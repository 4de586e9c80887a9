target triple = "spirv64-unknown-unknown"

; oneDeviceVector{Float32}: a pointer, a size in bytes, the dimensions and the length.
%array = type { ptr addrspace(1), i64, [1 x i64], i64 }

declare spir_func i64 @_Z13get_global_idj(i32)

define spir_kernel void @_Z4axpy14oneDeviceArrayI7Float32Li1ELi1EES1_S0_(ptr byval(%array) align 8 %y, ptr byval(%array) align 8 %x, float %a) {
top:
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %length.at = getelementptr inbounds nuw i8, ptr %y, i64 24
  %length = load i64, ptr %length.at, align 8
  %inside = icmp slt i64 %i, %length
  br i1 %inside, label %work, label %done

work:
  %xs = load ptr addrspace(1), ptr %x, align 8
  %ys = load ptr addrspace(1), ptr %y, align 8
  %x.at = getelementptr inbounds float, ptr addrspace(1) %xs, i64 %i
  %y.at = getelementptr inbounds float, ptr addrspace(1) %ys, i64 %i
  %x.i = load float, ptr addrspace(1) %x.at, align 4
  %y.i = load float, ptr addrspace(1) %y.at, align 4
  %scaled = fmul float %a, %x.i
  %sum = fadd float %scaled, %y.i
  store float %sum, ptr addrspace(1) %y.at, align 4
  br label %done

done:
  ret void
}
