kernel void smooth(global float *values, local float *ring, uint steps) {
    size_t me = get_local_id(0), size = get_local_size(0);
    float value = values[get_global_id(0)];
    for (uint step = 0; step < steps; step++) {
        ring[me] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        float left = ring[(me + size - 1) % size], right = ring[(me + 1) % size];
        barrier(CLK_LOCAL_MEM_FENCE);
        value = sqrt((left * left + right * right) / 2.0f) + 0.25f;
    }
    values[get_global_id(0)] = value;
}
