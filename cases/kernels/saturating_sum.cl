// At -O2 this becomes llvm.sadd.sat.i8.
kernel void saturating_sum(global char *out, global const char *a, global const char *b) {
    size_t i = get_global_id(0);
    int sum = a[i] + b[i];
    out[i] = sum > 127 ? 127 : sum < -128 ? -128 : sum;
}
