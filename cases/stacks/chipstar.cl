// A device variable is a global address: one kernel binds it to an allocation, and another fills that.
global ulong bias_address;

int device_library_clamp(int value, int limit);

kernel void bind_bias(global int *allocation) { bias_address = (ulong)allocation; }

kernel void init_bias(void) { *(global int *)bias_address = 40; }

kernel void add_bias(global int *out) {
    size_t i = get_global_id(0);
    out[i] = device_library_clamp(*(global int *)bias_address + (int)i, 42);
}
