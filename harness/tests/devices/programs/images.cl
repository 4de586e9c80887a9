// Each pixel takes the colour of the one that lies `distance` to its right.
kernel void shift(write_only image2d_t out, read_only image2d_t in, sampler_t sampler, int distance) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, sampler, at + (int2)(distance, 0)));
}

// Adds up the layers.
kernel void flatten(write_only image2d_t out, read_only image2d_array_t in) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int layer = 0; layer < get_image_array_size(in); layer++) {
        sum += read_imagef(in, (int4)(at, layer, 0));
    }
    write_imagef(out, at, sum);
}

kernel void reverse(global float4 *out, read_only image1d_buffer_t in) {
    int x = get_global_id(0);
    out[x] = read_imagef(in, get_image_width(in) - 1 - x);
}
