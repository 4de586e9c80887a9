// One way to use OpenCL for each argument. forms.cl is in the working directory.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 64 };

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program forms;
static int numbers[2 * N];

#define CALL(call) check(call, __LINE__)
#define SET(kernel, index, value) CALL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static void check(cl_int status, int line) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "line %d: error %d\n", line, status);
    exit(2);
}

static char *read_file(const char *name, size_t *size) {
    char *bytes = calloc(1, 1 << 22);
    *size = fread(bytes, 1, 1 << 22, fopen(name, "rb"));
    return bytes;
}

static cl_program from_source(const char *text) {
    return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static cl_program built(cl_program program, const char *options) {
    CALL(clBuildProgram(program, 1, &device, options, NULL, NULL));
    return program;
}

static void start(void) {
    size_t size;
    for (int i = 0; i < 2 * N; i++) numbers[i] = i;
    CALL(clGetPlatformIDs(1, &platform, NULL));
    CALL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    forms = built(from_source(read_file("forms.cl", &size)), "");
}

static cl_mem new_buffer(cl_mem_flags flags) {
    return clCreateBuffer(context, flags, sizeof numbers, numbers, NULL);
}

// Makes a kernel whose first argument is this buffer.
static cl_kernel kernel_on(cl_program program, const char *name, cl_mem buffer) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    SET(kernel, 0, buffer);
    return kernel;
}

static cl_kernel adding(cl_program program, cl_mem buffer, int amount) {
    cl_kernel kernel = kernel_on(program, "add", buffer);
    SET(kernel, 1, amount);
    return kernel;
}

static void launch(cl_kernel kernel) {
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL));
}

static void print_sum(const int *data) {
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (long)data[i] * (i + 1);
    printf("%ld\n", sum);
}

static void print_buffer(cl_mem buffer) {
    int data[N];
    CALL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    print_sum(data);
}

static void launch_and_print(cl_program program, const char *name) {
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR);
    launch(kernel_on(program, name, buffer));
    print_buffer(buffer);
}

static void shapes(void) {
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR);
    // One reference is left, so the handle still stands for a buffer.
    CALL(clRetainMemObject(buffer));
    CALL(clReleaseMemObject(buffer));
    cl_kernel reverse = kernel_on(forms, "reverse", buffer);
    CALL(clSetKernelArg(reverse, 1, 8 * sizeof(int), NULL));
    CALL(clEnqueueNDRangeKernel(queue, reverse, 1, &(size_t){16}, &(size_t){32}, &(size_t){8}, 0,
                                NULL, NULL));
    print_buffer(buffer);
    launch(kernel_on(forms, "group_ids", buffer));
    launch(kernel_on(forms, "floats_in_bytes", buffer));
}

static void host_memory(void) {
    cl_mem buffer = new_buffer(CL_MEM_USE_HOST_PTR);
    int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL, NULL, NULL);
    *mapped = 1000;
    CALL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    launch(adding(forms, buffer, 1));
    print_buffer(buffer);

    cl_kernel add_from = kernel_on(forms, "add_from", buffer);
    cl_mem hidden = new_buffer(CL_MEM_COPY_HOST_PTR | CL_MEM_HOST_NO_ACCESS);
    SET(add_from, 1, hidden);
    launch(add_from);
    print_buffer(buffer);
}

static void svm(void) {
    struct { int *cells; int length; } *table = clSVMAlloc(context, CL_MEM_READ_WRITE, 16, 0);
    int *cells = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof numbers, 0);
    memcpy(cells, numbers, sizeof numbers);
    table->cells = cells + 3;
    table->length = 5;
    cl_kernel kernel = clCreateKernel(forms, "through_table", NULL);
    CALL(clSetKernelArgSVMPointer(kernel, 0, table));
    CALL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof cells, &cells));
    launch(kernel);

    kernel = clCreateKernel(forms, "through_integer", NULL);
    SET(kernel, 0, cells);
    launch(kernel);
    launch(adding(forms, clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof numbers, cells, NULL), 1));
    CALL(clFinish(queue));
    print_sum(cells);

    // Here an address is only a number, whose digits are the result.
    kernel = kernel_on(forms, "low_bits", new_buffer(CL_MEM_COPY_HOST_PTR));
    SET(kernel, 1, cells);
    launch(kernel);
}

static void usm(void) {
    clSharedMemAllocINTEL_fn allocate =
        clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL");
    clSetKernelArgMemPointerINTEL_fn set =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgMemPointerINTEL");
    int *data = allocate(context, device, NULL, sizeof numbers, 0, NULL);
    memcpy(data, numbers, sizeof numbers);
    cl_kernel kernel = clCreateKernel(forms, "add_from", NULL);
    CALL(set(kernel, 0, data));
    CALL(set(kernel, 1, data + N));
    launch(kernel);
    CALL(clFinish(queue));
    print_sum(data);
}

static void il(void) {
    size_t size;
    char *module = read_file("constant.spv", &size);
    cl_program program = clCreateProgramWithIL(context, module, size, NULL);
    CALL(clSetProgramSpecializationConstant(program, 3, sizeof(int), &(int){41}));
    launch_and_print(built(program, ""), "constant");
}

static void linked(void) {
    cl_program header = from_source("int step_size(void);");
    cl_program parts[] = {
        from_source("int step_size(void) { return STEP; }"),
        from_source("#include \"given.h\"\n#include <on_disk.h>\n"
                    "kernel void k(global int *p) { p[get_global_id(0)] += STEP * step_size() + DISK; }"),
    };
    CALL(clCompileProgram(parts[0], 1, &device, "-DSTEP=7", 0, NULL, NULL, NULL, NULL));
    CALL(clCompileProgram(parts[1], 1, &device, "-DSTEP=100 -I include", 1, &header,
                          &(const char *){"given.h"}, NULL, NULL));
    // What counts is the header as the compiler saw it.
    fclose(fopen("include/on_disk.h", "w"));
    launch_and_print(clLinkProgram(context, 1, &device, "", 2, parts, NULL, NULL, NULL), "k");
}

static void launch_binary(const unsigned char *bytes, size_t size) {
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &bytes, NULL, NULL);
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR);
    launch(adding(built(program, ""), buffer, 2));
    print_buffer(buffer);
}

static void own_binary(void) {
    size_t size;
    CALL(clGetProgramInfo(forms, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *bytes = malloc(size);
    CALL(clGetProgramInfo(forms, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL));
    fwrite(bytes, 1, size, fopen("forms.bin", "wb"));
    launch_binary(bytes, size);
}

static void foreign_binary(void) {
    size_t size;
    char *bytes = read_file("forms.bin", &size);
    launch_binary((unsigned char *)bytes, size);
}

static void user_event(void) {
    cl_event go = clCreateUserEvent(context, NULL);
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR);
    cl_kernel kernel = adding(forms, buffer, 3);
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 1, &go, NULL));
    launch(kernel);
    CALL(clSetUserEventStatus(go, CL_COMPLETE));
    print_buffer(buffer);
}

static void *on_thread(void *unused) {
    cl_command_queue own = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_kernel kernel = adding(forms, new_buffer(CL_MEM_COPY_HOST_PTR), 1);
    for (int i = 0; i < 25; i++) {
        CALL(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL));
    }
    CALL(clFinish(own));
    return unused;
}

static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, on_thread, NULL);
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

// The child leaves OpenCL alone, as it must, and ends with the parent's descriptors open.
static void forks(void) {
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR);
    launch(adding(forms, buffer, 1));
    if (fork() == 0) _exit(0);
    wait(NULL);
    launch(adding(forms, buffer, 1));
    print_buffer(buffer);
}

static void beyond_a_case(void) {
    cl_mem whole = clCreateBuffer(context, 0, 4096, NULL, NULL);
    CALL(clEnqueueFillBuffer(queue, whole, numbers + 1, sizeof(int), 0, 4096, 0, NULL, NULL));
    cl_buffer_region region = {0, 2048};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    cl_kernel kernel = kernel_on(forms, "add_from", whole);
    SET(kernel, 1, part);
    launch(kernel);

    kernel = clCreateKernel(forms, "through_integer", NULL);
    int *on_host = numbers;
    SET(kernel, 0, on_host);
    launch(kernel);

    cl_program program = built(from_source("global int calls;\n"
        "kernel void count(global int *p) { if (!get_global_id(0)) *p = ++calls; }"), "-cl-std=CL2.0");
    launch_and_print(program, "count");
    launch_and_print(program, "count");

    program = built(from_source("kernel void k(global int *p) { p[get_global_id(0)] = 1; }"), "-cl-std=CL2.0");
    kernel = kernel_on(program, "k", whole);
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){10}, &(size_t){4}, 0, NULL, NULL));
}

static void mistakes(void) {
    cl_program program = from_source("kernel void k(global int *p) { no such thing }");
    printf("%d\n", clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(forms, "add", NULL);
    printf("%d\n", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL));
    launch(adding(forms, new_buffer(CL_MEM_COPY_HOST_PTR), 1));
}

static void store_at(cl_long index) {
    cl_kernel kernel = kernel_on(forms, "store_at", new_buffer(CL_MEM_COPY_HOST_PTR));
    SET(kernel, 1, index);
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CALL(clFinish(queue));
}

static void segfault(void) {
    cl_kernel kernel = adding(forms, NULL, 1);
    store_at(0);
    launch(kernel);
    CALL(clFinish(queue));
}

// Every second launch has a race.
static void races(void) {
    cl_program program = built(from_source("kernel void race(global int *p) { *p += 1; }"), "");
    cl_kernel race = kernel_on(program, "race", new_buffer(CL_MEM_COPY_HOST_PTR));
    cl_kernel kernel = adding(forms, new_buffer(CL_MEM_COPY_HOST_PTR), 1);
    for (int i = 0; i < 3; i++) {
        launch(kernel);
        launch(race);
    }
}

static void is_killed(void) {
    store_at(0);
    raise(SIGKILL);
}

static void kills_zediff(void) {
    store_at(0);
    kill(getppid(), SIGKILL);
    for (int i = 0; i < 2000; i++) store_at(1);
}

static void sleeps(void) {
    store_at(0);
    kill(getppid(), SIGTERM);
    pause();
}

// Launches the largest group that the device and the kernel allow, and says what else they offer.
static void largest(void) {
    static char extensions[1 << 14];
    size_t of_device, of_kernel;
    cl_ulong local_bytes;
    cl_device_fp_config doubles;
    cl_kernel kernel = clCreateKernel(forms, "group_ids", NULL);
    CALL(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof of_device, &of_device, NULL));
    CALL(clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL));
    CALL(clGetDeviceInfo(device, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof doubles, &doubles, NULL));
    CALL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    CALL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof of_kernel, &of_kernel, NULL));
    printf("groups of %zu and %zu, local memory fits: %d, doubles: %d %d\n", of_device, of_kernel,
           local_bytes <= 64 << 10, doubles != 0, strstr(extensions, "fp64") != NULL);

    size_t items = 1 << 16;
    cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, items * sizeof(int), NULL, NULL);
    SET(kernel, 0, data);
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &of_kernel, 0, NULL, NULL));
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

#define FORM(name) {#name, name}
static const struct { const char *name; void (*run)(void); } FORMS[] = {
    FORM(shapes), FORM(host_memory), FORM(svm), FORM(usm), FORM(il), FORM(linked), FORM(own_binary),
    FORM(foreign_binary), FORM(user_event), FORM(threads), FORM(forks), FORM(beyond_a_case),
    FORM(mistakes), FORM(segfault), FORM(races), FORM(is_killed), FORM(kills_zediff), FORM(sleeps),
    FORM(largest),
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < sizeof FORMS / sizeof *FORMS; i++) {
        if (strcmp(argv[1], FORMS[i].name) != 0) continue;
        start();
        FORMS[i].run();
        CALL(clFinish(queue));
        puts("done");
        return 0;
    }
    return 2;
}
