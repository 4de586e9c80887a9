// The functions of Intel's extensions for matrices, which clang does not declare.

#ifdef cl_intel_subgroup_matrix_multiply_accumulate
#define ZEDIFF_MAD(name, sum, a, b) \
    __attribute__((overloadable)) sum intel_sub_group_##name(a, b, sum);
#define ZEDIFF_ROWS(name, sum, a, b) \
    ZEDIFF_MAD(name, sum, a, b) ZEDIFF_MAD(name, sum##2, a##2, b) \
    ZEDIFF_MAD(name, sum##4, a##4, b) ZEDIFF_MAD(name, sum##8, a##8, b)
#define ZEDIFF_INTEGERS(bits, k) \
    ZEDIFF_ROWS(i##bits##_i##bits##_matrix_mad_##k, int, int, int8) \
    ZEDIFF_ROWS(i##bits##_u##bits##_matrix_mad_##k, int, int, uint8) \
    ZEDIFF_ROWS(u##bits##_i##bits##_matrix_mad_##k, int, uint, int8) \
    ZEDIFF_ROWS(u##bits##_u##bits##_matrix_mad_##k, int, uint, uint8) \
    ZEDIFF_ROWS(i##bits##_i##bits##_matrix_mad_##k, int, short, int8) \
    ZEDIFF_ROWS(i##bits##_u##bits##_matrix_mad_##k, int, short, uint8) \
    ZEDIFF_ROWS(u##bits##_i##bits##_matrix_mad_##k, int, ushort, int8) \
    ZEDIFF_ROWS(u##bits##_u##bits##_matrix_mad_##k, int, ushort, uint8)
ZEDIFF_INTEGERS(8, k32)
ZEDIFF_INTEGERS(4, k64)
ZEDIFF_ROWS(f16_f16_matrix_mad_k16, float, int, int8)
ZEDIFF_ROWS(f16_f16_matrix_mad_k16, float, short, int8)
ZEDIFF_ROWS(bf16_bf16_matrix_mad_k16, float, int, int8)
ZEDIFF_ROWS(bf16_bf16_matrix_mad_k16, float, short, int8)
ZEDIFF_ROWS(bf16_bf16_matrix_mad_k16, short, short, int8)
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
ZEDIFF_ROWS(f16_f16_matrix_mad_k16, half, short, int8)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif

#ifdef cl_intel_subgroup_matrix_multiply_accumulate_tf32
ZEDIFF_MAD(tf32_tf32_matrix_mad_k8, float, float, float8)
ZEDIFF_MAD(tf32_tf32_matrix_mad_k8, float2, float, float8)
ZEDIFF_MAD(tf32_tf32_matrix_mad_k8, float4, float2, float8)
ZEDIFF_MAD(tf32_tf32_matrix_mad_k8, float8, float4, float8)
float intel_convert_tfloat32_as_float(float);
float2 intel_convert_tfloat322_as_float2(float2);
float3 intel_convert_tfloat323_as_float3(float3);
float4 intel_convert_tfloat324_as_float4(float4);
float8 intel_convert_tfloat328_as_float8(float8);
float16 intel_convert_tfloat3216_as_float16(float16);
#endif
#undef ZEDIFF_INTEGERS
#undef ZEDIFF_ROWS
#undef ZEDIFF_MAD
#endif

#ifdef cl_intel_subgroup_2d_block_io
#define ZEDIFF_MOVE(name, element) __attribute__((overloadable)) \
    void intel_sub_group_2d_block_##name(__global void *, int, int, int, int2, __private element *);
#define ZEDIFF_PREFETCH(name) __attribute__((overloadable)) \
    void intel_sub_group_2d_block_prefetch_##name(__global void *, int, int, int, int2);
#define ZEDIFF_READ(name, element) ZEDIFF_MOVE(read_##name, element) ZEDIFF_PREFETCH(name)
#define ZEDIFF_WRITE(name, element) ZEDIFF_MOVE(write_##name, element)
#define ZEDIFF_UP_TO_8(declare, bits, columns, element) \
    declare(bits##_1##columns, element) declare(bits##_2##columns, element) \
    declare(bits##_4##columns, element) declare(bits##_8##columns, element)
#define ZEDIFF_READS(bits, columns, element) ZEDIFF_UP_TO_8(ZEDIFF_READ, bits, columns, element) \
    ZEDIFF_READ(bits##_16##columns, element) ZEDIFF_READ(bits##_32##columns, element)
ZEDIFF_READS(8b, r32x1c, ushort)
ZEDIFF_READS(8b, r32x2c, ushort)
ZEDIFF_READS(16b, r16x1c, ushort)
ZEDIFF_READS(16b, r16x2c, ushort)
ZEDIFF_READS(32b, r8x1c, uint)
ZEDIFF_READS(32b, r8x2c, uint)
ZEDIFF_READS(32b, r16x1c, uint)
ZEDIFF_READ(8b_8r16x4c, uchar)
ZEDIFF_READ(8b_16r16x4c, uchar)
ZEDIFF_READ(8b_32r16x4c, uchar)
ZEDIFF_PREFETCH(8b_32r16x1c)
ZEDIFF_PREFETCH(8b_32r16x2c)
ZEDIFF_MOVE(read_transform_8b_32r16x1c, uint)
ZEDIFF_MOVE(read_transform_8b_32r16x2c, uint)
ZEDIFF_MOVE(read_transform_8b_32r16x4c, uint)
ZEDIFF_MOVE(read_transform_16b_16r16x1c, uint)
ZEDIFF_MOVE(read_transform_16b_16r16x2c, uint)
ZEDIFF_MOVE(read_transform_16b_32r16x1c, uint)
ZEDIFF_MOVE(read_transform_16b_32r16x2c, uint)
ZEDIFF_MOVE(read_transpose_32b_16r8x1c, uint)
ZEDIFF_MOVE(read_transpose_32b_32r8x1c, uint)
ZEDIFF_UP_TO_8(ZEDIFF_WRITE, 8b, r16x1c, uchar)
ZEDIFF_UP_TO_8(ZEDIFF_WRITE, 8b, r32x1c, ushort)
ZEDIFF_UP_TO_8(ZEDIFF_WRITE, 16b, r16x1c, ushort)
ZEDIFF_UP_TO_8(ZEDIFF_WRITE, 32b, r16x1c, uint)
#undef ZEDIFF_READS
#undef ZEDIFF_UP_TO_8
#undef ZEDIFF_WRITE
#undef ZEDIFF_READ
#undef ZEDIFF_PREFETCH
#undef ZEDIFF_MOVE
#endif
