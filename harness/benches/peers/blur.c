// Blurs an image as `images.rs` has zediff do, because Oclgrind's own files cannot hold an image.
// Usage: blur SOURCE_TEXT u8|f32

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 1024, GROUP_SIDE = 16, CHANNELS = SIDE * SIDE * 4 };

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "error %d\n", status);
    exit(1);
}

int main(int count, char **words) {
    if (count != 3) return 2;
    const char *source = words[1];
    int has_floats = strcmp(words[2], "f32") == 0;

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "blur", &status);
    check(status);

    void *pixels = malloc(CHANNELS * sizeof(float));
    for (int index = 0; index < CHANNELS; index++) {
        if (has_floats) {
            ((float *)pixels)[index] = index;
        } else {
            ((unsigned char *)pixels)[index] = index;
        }
    }
    cl_image_format format = {CL_RGBA, has_floats ? CL_FLOAT : CL_UNORM_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, SIDE, SIDE};
    cl_mem out = clCreateImage(context, CL_MEM_WRITE_ONLY, &format, &shape, NULL, &status);
    check(status);
    cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    cl_mem in = clCreateImage(context, flags, &format, &shape, pixels, &status);
    check(status);

    check(clSetKernelArg(kernel, 0, sizeof out, &out));
    check(clSetKernelArg(kernel, 1, sizeof in, &in));
    size_t items[] = {SIDE, SIDE}, group[] = {GROUP_SIDE, GROUP_SIDE};
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, 0, NULL, NULL));
    check(clFinish(queue));
    return 0;
}
