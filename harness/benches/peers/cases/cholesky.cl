#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void cholesky(global double *factor, global const double *scales) {
    local double a[16][16];
    int column = get_local_id(0), row = get_local_id(1);
    double scale = scales[get_group_id(0)];

    // Every element of this matrix's factor is the root of the scale.
    a[row][column] = scale * (min(row, column) + 1);
    for (int k = 0; k < get_local_size(0); k++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        double pivot = sqrt(a[k][k]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (column == k && row >= k)
            a[row][k] /= pivot;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (column > k && row >= column)
            a[row][column] -= a[row][k] * a[column][k];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    factor[get_group_id(0) * 256 + row * 16 + column] =
        a[max(row, column)][min(row, column)] / sqrt(scale);
}
