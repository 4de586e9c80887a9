// Launches the kernels of images.cl in the way that the argument names, and prints a checksum.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 6, HEIGHT = 4, LAYERS = 3, PIXEL_BYTES = sizeof(cl_float4) };

static const cl_image_format FLOATS = {CL_RGBA, CL_FLOAT};
static const cl_image_desc FLAT = {CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT};

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_int status;
static float numbers[WIDTH * HEIGHT * LAYERS * 4];

#define CALL(call) check(call, __LINE__)
#define SET(kernel, index, value) CALL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static void check(cl_int result, int line) {
    if (result == CL_SUCCESS && status == CL_SUCCESS) return;
    fprintf(stderr, "line %d: error %d\n", line, result ? result : status);
    exit(2);
}

static void start(void) {
    static char text[4096];
    const char *source = text;
    text[fread(text, 1, sizeof text - 1, fopen("images.cl", "r"))] = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) numbers[i] = i;

    cl_platform_id platform;
    cl_device_id device;
    CALL(clGetPlatformIDs(1, &platform, NULL));
    CALL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CALL(clBuildProgram(program, 1, &device, "", NULL, NULL));
}

static cl_mem image(cl_mem_flags flags, cl_image_format format, cl_image_desc shape) {
    if (!(flags & CL_MEM_USE_HOST_PTR)) flags |= CL_MEM_COPY_HOST_PTR;
    cl_mem created = clCreateImage(context, flags, &format, &shape, numbers, &status);
    CALL(status);
    return created;
}

static void launch(cl_kernel kernel, size_t width, size_t height) {
    size_t items[] = {width, height};
    CALL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, NULL, 0, NULL, NULL));
    CALL(clFinish(queue));
}

static void shift(cl_mem out, cl_mem in, cl_addressing_mode addressing, int distance) {
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, addressing, CL_FILTER_NEAREST, &status);
    cl_kernel kernel = clCreateKernel(program, "shift", &status);
    CALL(clRetainSampler(sampler));
    CALL(clReleaseSampler(sampler));
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    SET(kernel, 2, sampler);
    SET(kernel, 3, distance);
    launch(kernel, WIDTH, HEIGHT);
    CALL(clReleaseSampler(sampler));
}

static void flatten(cl_mem out) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D_ARRAY, WIDTH, HEIGHT, .image_array_size = LAYERS};
    cl_mem in = image(CL_MEM_READ_ONLY, FLOATS, shape);
    cl_kernel kernel = clCreateKernel(program, "flatten", &status);
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    launch(kernel, WIDTH, HEIGHT);
}

static cl_mem buffer(void) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, WIDTH * PIXEL_BYTES, numbers, &status);
}

static void reverse(cl_mem out, cl_mem storage, size_t items) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, WIDTH, .buffer = storage};
    cl_mem in = clCreateImage(context, CL_MEM_READ_ONLY, &FLOATS, &shape, NULL, &status);
    cl_kernel kernel = clCreateKernel(program, "reverse", &status);
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    launch(kernel, items, 1);
}

static void every_form(cl_mem out) {
    cl_mem hidden = image(CL_MEM_HOST_NO_ACCESS, FLOATS, FLAT);
    cl_mem bytes = image(CL_MEM_READ_WRITE, (cl_image_format){CL_BGRA, CL_UNORM_INT8}, FLAT);
    cl_image_desc with_gaps = FLAT;
    with_gaps.image_row_pitch = 2 * WIDTH * PIXEL_BYTES;
    cl_mem old = clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &FLOATS, WIDTH, HEIGHT, 0, numbers,
                                 &status);
    flatten(hidden);
    reverse(buffer(), buffer(), WIDTH);
    shift(bytes, image(CL_MEM_USE_HOST_PTR, FLOATS, with_gaps), CL_ADDRESS_CLAMP, -2);
    shift(old, bytes, CL_ADDRESS_NONE, 0);
    shift(out, hidden, CL_ADDRESS_CLAMP_TO_EDGE, 2);
}

static void beyond_limits(cl_mem out) {
    cl_mem storage = buffer();
    reverse(storage, storage, 1);
    shift(out, image(0, (cl_image_format){CL_A, CL_FLOAT}, FLAT), CL_ADDRESS_CLAMP, 0);
}

int main(int count, char **words) {
    start();
    cl_mem out = image(CL_MEM_WRITE_ONLY, FLOATS, FLAT);
    if (strcmp(words[1], "every_form") == 0) every_form(out);
    if (strcmp(words[1], "beyond_limits") == 0) beyond_limits(out);
    if (strcmp(words[1], "out_of_range") == 0) shift(out, image(0, FLOATS, FLAT), CL_ADDRESS_NONE, -1);

    float pixels[WIDTH * HEIGHT * 4];
    size_t origin[3] = {0}, size[] = {WIDTH, HEIGHT, 1};
    CALL(clEnqueueReadImage(queue, out, CL_TRUE, origin, size, 0, 0, pixels, 0, NULL, NULL));
    double sum = 0;
    for (int i = 0; i < WIDTH * HEIGHT * 4; i++) sum += pixels[i] * (i + 1);
    printf("%.0f\n", sum);
}
