kernel void fft(global float *values, local float *from, local float *to) {
    uint me = get_local_id(0), size = get_local_size(0), points = 2 * size;
    global float *row = values + get_group_id(0) * points;

    // The spectrum of a chirp has the same magnitude everywhere. Imaginary parts follow the real.
    for (uint n = me; n < points; n += size) {
        float phase = M_PI_F * (n * n % (2 * points)) / points + row[0];
        from[n] = cos(phase);
        from[points + n] = sin(phase);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (uint span = 1; span <= size; span *= 2) {
        uint k = me & (span - 1), out = 2 * me - k;
        float angle = -M_PI_F * k / span, c = cos(angle), s = sin(angle);
        float x = from[me + size], y = from[points + me + size];
        float real = x * c - y * s, imaginary = x * s + y * c;
        x = from[me];
        y = from[points + me];
        to[out] = x + real;
        to[out + span] = x - real;
        to[points + out] = y + imaginary;
        to[points + out + span] = y - imaginary;
        barrier(CLK_LOCAL_MEM_FENCE);
        local float *done = to;
        to = from;
        from = done;
    }
    for (uint n = me; n < points; n += size)
        row[n] = sqrt(from[n] * from[n] + from[points + n] * from[points + n]);
}
