target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
target triple = "spir64-unknown-unknown"

%"class.sycl::_V1::detail::array" = type { [1 x i64] }
%"class.sycl::_V1::id" = type { %"class.sycl::_V1::detail::array" }

@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>, align 32

declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32)

; An accessor arrives as a pointer and an offset, and the body works on generic pointers.
define weak_odr spir_kernel void @_ZTSZ4mainE5Scale(i32 addrspace(1)* %_arg_out, %"class.sycl::_V1::id"* byval(%"class.sycl::_V1::id") align 8 %_arg_offset, i32 addrspace(1)* %_arg_usm) {
entry:
  %offset.at = getelementptr inbounds %"class.sycl::_V1::id", %"class.sycl::_V1::id"* %_arg_offset, i64 0, i32 0, i32 0, i64 0
  %offset = load i64, i64* %offset.at, align 8
  %ids = load <3 x i64>, <3 x i64> addrspace(1)* @__spirv_BuiltInGlobalInvocationId, align 32
  %i = extractelement <3 x i64> %ids, i64 0
  %factor = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 0, i32 1)
  %from = getelementptr inbounds i32, i32 addrspace(1)* %_arg_usm, i64 %i
  %from.generic = addrspacecast i32 addrspace(1)* %from to i32 addrspace(4)*
  %value = load i32, i32 addrspace(4)* %from.generic, align 4
  %product = mul nsw i32 %value, %factor
  %place = add i64 %offset, %i
  %to = getelementptr inbounds i32, i32 addrspace(1)* %_arg_out, i64 %place
  %to.generic = addrspacecast i32 addrspace(1)* %to to i32 addrspace(4)*
  store i32 %product, i32 addrspace(4)* %to.generic, align 4
  ret void
}

!spirv.Source = !{!0}
!0 = !{i32 4, i32 100000}
