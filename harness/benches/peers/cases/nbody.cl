kernel void nbody(global float *potential, global const float *angle, local float *tile) {
    size_t me = get_local_id(0), size = get_local_size(0);
    float own = angle[get_global_id(0)];
    float x = cos(own), y = sin(own), sum = 0.0f;
    for (size_t first = 0; first < get_global_size(0); first += size) {
        float other = angle[first + me];
        tile[me] = cos(other);
        tile[size + me] = sin(other);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t j = 0; j < size; j++) {
            float dx = tile[j] - x, dy = tile[size + j] - y;
            sum += rsqrt(dx * dx + dy * dy + 0.25f);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    potential[get_global_id(0)] = sum / get_global_size(0);
}
