//! The texts of cases that many tests use.

/// A case whose kernel has no parameters and does nothing.
pub const IDLE: &str = "[kernel]
spirv = '''
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %idle \"idle\"
%void = OpTypeVoid
%signature = OpTypeFunction %void
%idle = OpFunction %void None %signature
%start = OpLabel
OpReturn
OpFunctionEnd
'''
[launch]
groups = 2
group_size = 3
";

/// A case that keeps the reference busy for days, although no work-item exceeds the step limit.
pub const ENDLESS: &str = "[kernel]
spirv = '''
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %count \"count\"
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%zero = OpConstant %u32 0
%one = OpConstant %u32 1
%rounds = OpConstant %u32 5000000
%signature = OpTypeFunction %void
%count = OpFunction %void None %signature
%start = OpLabel
OpBranch %loop
%loop = OpLabel
%i = OpPhi %u32 %zero %start %next %loop
%next = OpIAdd %u32 %i %one
%goes_on = OpULessThan %bool %next %rounds
OpBranchConditional %goes_on %loop %end
%end = OpLabel
OpReturn
OpFunctionEnd
'''
[launch]
groups = 100000000
group_size = 1
";
