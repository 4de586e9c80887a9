kernel void softmax(global float *entropy, global const float *scores, local float *partial) {
    size_t me = get_local_id(0), size = get_local_size(0);
    global const float *row = scores + get_group_id(0) * size * 4;

    float largest = row[me];
    for (int k = 1; k < 4; k++)
        largest = fmax(largest, row[k * size + me]);
    partial[me] = largest;
    for (size_t half_size = size / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < half_size)
            partial[me] = fmax(partial[me], partial[me + half_size]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    largest = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0.0f, weighted = 0.0f;
    for (int k = 0; k < 4; k++) {
        float score = row[k * size + me] - largest, weight = exp(score);
        sum += weight;
        weighted += weight * score;
    }
    partial[me] = sum;
    partial[size + me] = weighted;
    for (size_t half_size = size / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < half_size) {
            partial[me] += partial[me + half_size];
            partial[size + me] += partial[size + me + half_size];
        }
    }
    if (me == 0)
        entropy[get_group_id(0)] = log(partial[0]) - partial[size] / partial[0];
}
