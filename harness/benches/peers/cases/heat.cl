#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void heat(global double *decay, global const double *heights, uint steps) {
    local double plate[18][18];
    int x = get_local_id(0) + 1, y = get_local_id(1) + 1;
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    if (y == 1)
        plate[0][x] = plate[17][x] = plate[x][0] = plate[x][17] = 0.0;
    double height = heights[get_group_id(1) * get_num_groups(0) + get_group_id(0)];
    double start = height * sin(M_PI * x / 17.0) * sin(M_PI * y / 17.0), value = start;
    for (uint step = 0; step < steps; step++) {
        plate[y][x] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = 0.25 * (plate[y][x - 1] + plate[y][x + 1] + plate[y - 1][x] + plate[y + 1][x]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    decay[i] = value / start;
}
