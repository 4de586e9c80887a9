// One way to use Level Zero for each argument. The modules are in the working directory.

#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 32, BYTES = N * sizeof(int) };

static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_module_handle_t forms;
static ze_command_queue_handle_t queue;
static ze_event_handle_t events[2];

static const ze_command_queue_desc_t QUEUE = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
static const ze_device_mem_alloc_desc_t ON_DEVICE = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t ON_HOST = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static const ze_group_count_t ONE_GROUP = {1, 1, 1};

#define CALL(call) check(call, __LINE__)
#define SET(kernel, index, value) \
    CALL(zeKernelSetArgumentValue(kernel, index, sizeof(value), &(value)))

static void check(ze_result_t result, int line) {
    if (result == ZE_RESULT_SUCCESS) return;
    fprintf(stderr, "line %d: error %#x\n", line, result);
    exit(2);
}

static ze_module_desc_t read_module(const char *name) {
    uint8_t *bytes = malloc(1 << 16);
    size_t size = fread(bytes, 1, 1 << 16, fopen(name, "rb"));
    return (ze_module_desc_t){ZE_STRUCTURE_TYPE_MODULE_DESC, .inputSize = size, .pInputModule = bytes,
                              .pBuildFlags = ""};
}

static ze_module_handle_t build(ze_module_desc_t desc) {
    ze_module_handle_t module;
    CALL(zeModuleCreate(context, device, &desc, &module, NULL));
    return module;
}

static void start(void) {
    ze_driver_handle_t driver;
    ze_event_pool_handle_t pool;
    ze_event_pool_desc_t pool_desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                      .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 2};
    CALL(zeInit(0));
    CALL(zeDriverGet(&(uint32_t){1}, &driver));
    CALL(zeDeviceGet(driver, &(uint32_t){1}, &device));
    CALL(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    CALL(zeCommandQueueCreate(context, device, &QUEUE, &queue));
    CALL(zeEventPoolCreate(context, &pool_desc, 1, &device, &pool));
    for (uint32_t i = 0; i < 2; i++) {
        CALL(zeEventCreate(pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC, .index = i}, &events[i]));
    }
    forms = build(read_module("forms.spv"));
}

static int *shared(void) {
    int *data;
    CALL(zeMemAllocShared(context, &ON_DEVICE, &ON_HOST, BYTES, 0, device, (void **)&data));
    for (int i = 0; i < N; i++) data[i] = i;
    return data;
}

// Makes a kernel whose first argument is this memory.
static ze_kernel_handle_t kernel_on(ze_module_handle_t module, const char *name, void *data) {
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    CALL(zeKernelCreate(module, &desc, &kernel));
    CALL(zeKernelSetGroupSize(kernel, N, 1, 1));
    SET(kernel, 0, data);
    return kernel;
}

static ze_kernel_handle_t adding(int *data, int amount) {
    ze_kernel_handle_t kernel = kernel_on(forms, "add", data);
    SET(kernel, 1, amount);
    return kernel;
}

static ze_command_list_handle_t new_list(void) {
    ze_command_list_handle_t list;
    ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    CALL(zeCommandListCreate(context, device, &desc, &list));
    return list;
}

static ze_command_list_handle_t new_immediate_list(void) {
    ze_command_list_handle_t list;
    CALL(zeCommandListCreateImmediate(context, device, &QUEUE, &list));
    return list;
}

static void append(ze_command_list_handle_t list, ze_kernel_handle_t kernel) {
    CALL(zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, NULL, 0, NULL));
    CALL(zeCommandListAppendBarrier(list, NULL, 0, NULL));
}

static void run(ze_kernel_handle_t kernel) {
    ze_command_list_handle_t list = new_list();
    append(list, kernel);
    CALL(zeCommandListClose(list));
    CALL(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CALL(zeCommandQueueSynchronize(queue, UINT64_MAX));
    CALL(zeCommandListDestroy(list));
}

static void print_sum(const int *data) {
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (long)data[i] * (i + 1);
    printf("%ld\n", sum);
}

// One list runs three times on other data, and has one kernel twice with other arguments.
static void again(void) {
    int *data = shared(), *on_device, *on_host;
    ze_fence_handle_t fence;
    CALL(zeMemAllocDevice(context, &ON_DEVICE, BYTES, 0, device, (void **)&on_device));
    CALL(zeMemAllocHost(context, &ON_HOST, BYTES, 0, (void **)&on_host));
    CALL(zeFenceCreate(queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));

    ze_command_list_handle_t list = new_list();
    append(list, adding(data, 1000));
    CALL(zeCommandListReset(list));
    CALL(zeCommandListAppendMemoryCopy(list, on_device, data, BYTES, NULL, 0, NULL));
    CALL(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ze_kernel_handle_t kernel = kernel_on(forms, "add_from", on_device);
    SET(kernel, 1, on_host);
    append(list, kernel);
    SET(kernel, 1, data);
    append(list, kernel);
    CALL(zeCommandListAppendMemoryCopy(list, data, on_device, BYTES, NULL, 0, NULL));
    CALL(zeCommandListClose(list));
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < N; i++) on_host[i] = round * i;
        CALL(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
        CALL(zeFenceHostSynchronize(fence, UINT64_MAX));
        CALL(zeFenceReset(fence));
        print_sum(data);
    }
}

static void arguments(void) {
    int *data = shared();
    ze_kernel_handle_t kernel = kernel_on(forms, "reverse", data);
    CALL(zeKernelSetArgumentValue(kernel, 1, BYTES, NULL));
    CALL(zeKernelSetGroupSize(kernel, 8, 1, 1));
    CALL(zeKernelSetGlobalOffsetExp(kernel, 16, 0, 0));
    run(kernel);

    struct { int *cells; int length; } *table = (void *)shared();
    table->cells = data;
    kernel = kernel_on(forms, "through_table", table);
    CALL(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    run(kernel);
    print_sum(data);

    ze_module_desc_t desc = read_module("constant.spv");
    desc.pConstants = &(ze_module_constants_t){1, &(uint32_t){3}, &(const void *){&(int){41}}};
    run(kernel_on(build(desc), "constant", data));
    print_sum(data);
}

// The first launch waits for the host, and the second for the first.
static void signalled_later(void) {
    int *data = shared();
    ze_command_list_handle_t first = new_immediate_list(), second = new_immediate_list();
    CALL(zeCommandListAppendLaunchKernel(first, adding(data, 1), &ONE_GROUP, events[1], 1, &events[0]));
    data[0] = 100;
    CALL(zeEventHostSignal(events[0]));
    CALL(zeEventHostSynchronize(events[1], UINT64_MAX));
    CALL(zeEventHostReset(events[0]));
    CALL(zeCommandListAppendLaunchKernel(second, adding(data, 2), &ONE_GROUP, events[0], 1, &events[1]));
    CALL(zeEventHostSynchronize(events[0], UINT64_MAX));
    print_sum(data);
}

static void overrun(void) { run(adding(shared() + 1, 1)); }

static void linked(void) {
    ze_module_desc_t caller = read_module("caller.spv"), callee = read_module("callee.spv");
    caller.pBuildFlags = callee.pBuildFlags = "-library-compilation";
    ze_module_handle_t modules[] = {build(callee), build(caller)};
    CALL(zeModuleDynamicLink(2, modules, NULL));
    run(kernel_on(modules[1], "caller", shared()));

    ze_module_program_exp_desc_t program = {
        ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, .count = 2,
        .inputSizes = (size_t[]){callee.inputSize, caller.inputSize},
        .pInputModules = (const uint8_t *[]){callee.pInputModule, caller.pInputModule},
        .pBuildFlags = (const char *[]){"", ""},
    };
    caller.pNext = &program;
    run(kernel_on(build(caller), "caller", shared() + 1));
}

static void with_arguments(void) {
    ze_result_t (*launch)(ze_command_list_handle_t, ze_kernel_handle_t, ze_group_count_t, ze_group_count_t,
                          void **, void *, ze_event_handle_t, uint32_t, ze_event_handle_t *) =
        dlsym(RTLD_DEFAULT, "zeCommandListAppendLaunchKernelWithArguments");
    int *data = shared();
    void *values[] = {&data, &(size_t){8 * sizeof(int)}};
    CALL(launch(new_immediate_list(), kernel_on(forms, "reverse", shared()), (ze_group_count_t){4, 1, 1},
                (ze_group_count_t){8, 1, 1}, values, NULL, events[0], 0, NULL));
    CALL(zeEventHostSynchronize(events[0], UINT64_MAX));
    print_sum(data);
}

#define FORM(name) {#name, name}
static const struct { const char *name; void (*run)(void); } FORMS[] = {
    FORM(again), FORM(arguments), FORM(signalled_later), FORM(overrun), FORM(linked), FORM(with_arguments),
};

// An argument that names no form is a module whose kernel has that name too, and takes a pointer.
int main(int argc, char **argv) {
    start();
    if (argc < 2) return 0;
    for (size_t i = 0; i < sizeof FORMS / sizeof *FORMS; i++) {
        if (strcmp(argv[1], FORMS[i].name) == 0) return FORMS[i].run(), 0;
    }
    run(kernel_on(build(read_module(argv[1])), argv[1], shared()));
}
