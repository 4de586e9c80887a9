// What the programs that use Level Zero share. The modules are in the working directory.

#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 32, BYTES = N * sizeof(int) };

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_module_handle_t forms;
static ze_command_queue_handle_t queue;
static ze_event_pool_handle_t pool;
static ze_event_handle_t events[2];

static const ze_command_queue_desc_t QUEUE = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
static const ze_device_mem_alloc_desc_t ON_DEVICE = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t ON_HOST = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static const ze_group_count_t ONE_GROUP = {1, 1, 1};

#define CALL(call) check(call, __LINE__)
#define SET(kernel, index, value) \
    CALL(zeKernelSetArgumentValue(kernel, index, sizeof(value), &(value)))

static inline void check(ze_result_t result, int line) {
    if (result == ZE_RESULT_SUCCESS) return;
    fprintf(stderr, "line %d: error %#x\n", line, result);
    exit(2);
}

static inline ze_module_desc_t read_module(const char *name) {
    uint8_t *bytes = malloc(1 << 16);
    size_t size = fread(bytes, 1, 1 << 16, fopen(name, "rb"));
    return (ze_module_desc_t){ZE_STRUCTURE_TYPE_MODULE_DESC, .inputSize = size, .pInputModule = bytes,
                              .pBuildFlags = ""};
}

static inline ze_module_handle_t build(ze_module_desc_t desc) {
    ze_module_handle_t module;
    CALL(zeModuleCreate(context, device, &desc, &module, NULL));
    return module;
}

static inline void start(void) {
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

static inline int *shared(void) {
    int *data;
    CALL(zeMemAllocShared(context, &ON_DEVICE, &ON_HOST, BYTES, 0, device, (void **)&data));
    for (int i = 0; i < N; i++) data[i] = i;
    return data;
}

// Makes a kernel whose first argument is this memory.
static inline ze_kernel_handle_t kernel_on(ze_module_handle_t module, const char *name, void *data) {
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    CALL(zeKernelCreate(module, &desc, &kernel));
    CALL(zeKernelSetGroupSize(kernel, N, 1, 1));
    SET(kernel, 0, data);
    return kernel;
}

static inline ze_kernel_handle_t adding(int *data, int amount) {
    ze_kernel_handle_t kernel = kernel_on(forms, "add", data);
    SET(kernel, 1, amount);
    return kernel;
}

static inline ze_command_list_handle_t new_list(void) {
    ze_command_list_handle_t list;
    ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    CALL(zeCommandListCreate(context, device, &desc, &list));
    return list;
}

static inline ze_command_list_handle_t new_immediate_list(void) {
    ze_command_list_handle_t list;
    CALL(zeCommandListCreateImmediate(context, device, &QUEUE, &list));
    return list;
}

static inline void append(ze_command_list_handle_t list, ze_kernel_handle_t kernel) {
    CALL(zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, NULL, 0, NULL));
    CALL(zeCommandListAppendBarrier(list, NULL, 0, NULL));
}

static inline void run(ze_kernel_handle_t kernel) {
    ze_command_list_handle_t list = new_list();
    append(list, kernel);
    CALL(zeCommandListClose(list));
    CALL(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CALL(zeCommandQueueSynchronize(queue, UINT64_MAX));
    CALL(zeCommandListDestroy(list));
}

static inline void print_sum(const int *data) {
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (long)data[i] * (i + 1);
    printf("%ld\n", sum);
}
