// The assert of SYCL's device library, which Intel's compiler supplies.

void __devicelib_assert_fail(const char *expression, const char *file, int line, const char *function,
                             ulong x, ulong y, ulong z, ulong local_x, ulong local_y, ulong local_z);

global const char EXPRESSION[] = "data[i] < 31", NAME[] = "asserts";

kernel void asserts(global int *data) {
    size_t i = get_global_id(0);
    if (data[i] >= 31) __devicelib_assert_fail(EXPRESSION, NAME, 10, NAME, i, 0, 0, i, 0, 0);
}
