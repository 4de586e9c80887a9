// The kernels of opencl_forms.c and level_zero_forms.c.

struct row { global int *cells; int length; };

kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }

kernel void add_from(global int *data, global const int *other) {
    data[get_global_id(0)] += other[get_global_id(0)];
}

kernel void reverse(global int *data, local int *scratch) {
    size_t i = get_local_id(0);
    scratch[i] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = scratch[get_local_size(0) - 1 - i];
}

kernel void group_ids(global int *data) { data[get_global_id(0)] = get_group_id(0); }

kernel void through_table(global const struct row *table) {
    table->cells[get_global_id(0)] += table->length;
}

kernel void through_integer(ulong address) { ((global int *)address)[get_global_id(0)] += 1; }

kernel void through_disguise(ulong inverted) { ((global int *)~inverted)[get_global_id(0)] += 1; }

kernel void clear_forwards(global int *data, long count) {
    for (long i = 0; i < count; i += 4096) data[i] = 0;
}

kernel void low_bits(global int *data, ulong number) { data[get_global_id(0)] = number % 1000003; }

kernel void store_at(global int *data, long index) { data[index] = 1; }

kernel void floats_in_bytes(global char *data) {
    global float *floats = (global float *)data;
    floats[get_global_id(0)] = sin(1.1f + get_global_id(0));
}
