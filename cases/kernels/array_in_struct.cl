// Clang passes the struct as a private pointer marked ByVal, which drivers take.
typedef struct {
    long values[2];
} Wrapper;

kernel void add_both(global long *out, Wrapper wrapper) {
    out[0] = wrapper.values[0] + wrapper.values[1];
}
