// Whole OpenCL programs, for the benchmarks of `zediff run`.
// Usage: program heavy ROUNDS | program small LAUNCHES

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 192, TILE = 8, CELLS = SIDE * SIDE };

static const char *SOURCE =
    "kernel void multiply(global float *c, global const float *a, global const float *b, int n) {\n"
    "    local float ta[8][8], tb[8][8];\n"
    "    int x = get_global_id(0), y = get_global_id(1), i = get_local_id(0), j = get_local_id(1);\n"
    "    float sum = 0;\n"
    "    for (int t = 0; t < n; t += 8) {\n"
    "        ta[j][i] = a[y * n + t + i];\n"
    "        tb[j][i] = b[(t + j) * n + x];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int k = 0; k < 8; k++) sum += ta[j][k] * tb[k][i];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    c[y * n + x] = sum;\n"
    "}\n"
    "kernel void blur(global float *out, global const float *in, int n) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    float sum = 0;\n"
    "    for (int j = -2; j <= 2; j++)\n"
    "        for (int i = -2; i <= 2; i++)\n"
    "            sum += in[clamp(y + j, 0, n - 1) * n + clamp(x + i, 0, n - 1)];\n"
    "    out[y * n + x] = sum / (25.0f * n);\n"
    "}\n"
    "kernel void hash(global uint *data, int rounds) {\n"
    "    uint h = data[get_global_id(0)];\n"
    "    for (int i = 0; i < rounds; i++) h = (h ^ h >> 15) * 2246822519u + i;\n"
    "    data[get_global_id(0)] = h;\n"
    "}\n";

static cl_command_queue queue;

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "error %d\n", status);
    exit(1);
}

// The kernel takes the buffers, and then one number.
static void launch(cl_kernel kernel, cl_uint count, const cl_mem *buffers, int number,
                   cl_uint dimensions, const size_t *items, const size_t *group) {
    for (cl_uint i = 0; i < count; i++) check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    check(clSetKernelArg(kernel, count, sizeof number, &number));
    check(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, items, group, 0, NULL, NULL));
    check(clFinish(queue));
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int is_heavy = strcmp(argv[1], "heavy") == 0;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel multiply = clCreateKernel(program, "multiply", NULL);
    cl_kernel blur = clCreateKernel(program, "blur", NULL);
    cl_kernel hash = clCreateKernel(program, "hash", NULL);

    static float numbers[CELLS];
    for (int i = 0; i < CELLS; i++) numbers[i] = i * 37 % 101 / 50.0f;
    size_t items = is_heavy ? CELLS : 64;
    cl_mem buffers[4];
    for (int i = 0; i < 4; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * items, numbers, NULL);
    }

    const size_t square[] = {SIDE, SIDE}, tile[] = {TILE, TILE};
    for (int round = 0; round < atoi(argv[2]); round++) {
        if (is_heavy) {
            launch(multiply, 3, buffers, SIDE, 2, square, tile);
            launch(blur, 2, (cl_mem[]){buffers[1], buffers[0]}, SIDE, 2, square, tile);
        }
        launch(hash, 1, &buffers[3], is_heavy ? 200 : 1, 1, &items, &(size_t){64});
    }
    return 0;
}
