// Uses one part of a whole Level Zero driver for each argument, and checks what comes back.

#include <dlfcn.h>
#include <pthread.h>

#include "level_zero_helpers.h"

#define EXPECT(condition) check((condition) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN, __LINE__)
#define NO_EVENTS NULL, 0, NULL

// Debian 12's headers are older than these.
enum { IP_VERSION = 0x1000f, COUNTER_BASED_POOL = 0x20014 };
struct one_number { ze_structure_type_t stype; void *pNext; uint32_t number; };

static void *on_device(size_t size) {
    void *start;
    CALL(zeMemAllocDevice(context, &ON_DEVICE, size, 0, device, &start));
    return start;
}

static ze_event_handle_t new_event(ze_event_pool_flags_t flags, void *chain) {
    ze_event_pool_handle_t own_pool;
    ze_event_handle_t event;
    ze_event_pool_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, chain,
                                 flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    CALL(zeEventPoolCreate(context, &desc, 1, &device, &own_pool));
    CALL(zeEventCreate(own_pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
    return event;
}

static void copy(void *to, const void *from, size_t size) {
    ze_command_list_handle_t list;
    ze_command_queue_desc_t desc = QUEUE;
    desc.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    CALL(zeCommandListCreateImmediate(context, device, &desc, &list));
    CALL(zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENTS));
    CALL(zeCommandListDestroy(list));
}

static void properties(void) {
    struct one_number unknown = {0x7000, NULL, 7}, version = {IP_VERSION};
    ze_eu_count_ext_t units = {ZE_STRUCTURE_TYPE_EU_COUNT_EXT, &version};
    ze_device_properties_t newer = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, &units};
    ze_device_properties_t older = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    if (!getenv("ZE_ENABLE_PARAMETER_VALIDATION")) version.pNext = &unknown;
    CALL(zeDeviceGetProperties(device, &newer));
    CALL(zeDeviceGetProperties(device, &older));
    EXPECT(unknown.number == 7 && newer.pNext == &units);
    EXPECT(newer.timerResolution * older.timerResolution == 1000000000);
    EXPECT(units.numTotalEUs == older.numSlices * older.numSubslicesPerSlice * older.numEUsPerSubslice);
    printf("%#x %#x\n", older.deviceId, version.number);

    uint32_t count = 1, sides[3];
    ze_device_memory_properties_t memory = {ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    CALL(zeDeviceGetMemoryProperties(device, &count, &memory));
    EXPECT(count == 1 && memory.totalSize >= older.maxMemAllocSize);

    int *data = shared();
    ze_kernel_handle_t kernel = adding(data, 1);
    CALL(zeKernelSuggestGroupSize(kernel, 3000, 7, 1, &sides[0], &sides[1], &sides[2]));
    EXPECT(3000 % sides[0] == 0 && 7 % sides[1] == 0 && sides[0] * sides[1] > 32);
    CALL(zeKernelSetGroupSize(kernel, sides[0], sides[1], sides[2]));
    EXPECT(zeKernelSetGroupSize(kernel, 64, 64, 1) == ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);

    void *base;
    size_t size;
    ze_device_handle_t owner;
    ze_memory_allocation_properties_t allocation = {ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    CALL(zeMemGetAddressRange(context, data + 5, &base, &size));
    CALL(zeMemGetAllocProperties(context, data + 5, &allocation, &owner));
    EXPECT(base == data && size == BYTES && allocation.type == ZE_MEMORY_TYPE_SHARED && owner == device);
    CALL(zeMemGetAllocProperties(context, &size, &allocation, NULL));
    EXPECT(allocation.type == ZE_MEMORY_TYPE_UNKNOWN);
    run(adding(data, 1));
}

static void transfers(void) {
    char block[4][5][6], back[4][5][6] = {0}, text[12] = {0};
    for (size_t i = 0; i < sizeof block; i++) ((char *)block)[i] = i;
    char *memory = on_device(sizeof block);
    ze_command_list_handle_t list = new_immediate_list();
    ze_copy_region_t inner = {1, 2, 1, 3, 2, 2}, packed = {0, 0, 0, 3, 2, 2};
    CALL(zeCommandListAppendMemoryCopyRegion(list, memory, &packed, 3, 6, block, &inner, 6, 30, NO_EVENTS));
    CALL(zeCommandListAppendMemoryCopyRegion(list, back, &inner, 6, 30, memory, &packed, 3, 6, NO_EVENTS));
    for (int z = 0; z < 4; z++) {
        for (int y = 0; y < 5; y++) {
            for (int x = 0; x < 6; x++) {
                int is_inner = x >= 1 && x < 4 && y >= 2 && y < 4 && z >= 1 && z < 3;
                EXPECT(back[z][y][x] == (is_inner ? block[z][y][x] : 0));
            }
        }
    }

    // A depth of 0 makes a region flat, whatever the pitch of its slices.
    ze_copy_region_t column = {1, 0, 0, 1, 2, 0}, row = {0, 0, 0, 1, 2, 0};
    CALL(zeCommandListAppendMemoryFill(list, memory, "abcd", 4, 12, NO_EVENTS));
    CALL(zeCommandListAppendMemoryCopyRegion(list, memory + 8, &row, 1, 99, "uvwxyz", &column, 3, 99, NO_EVENTS));
    CALL(zeCommandListAppendMemoryCopyFromContext(list, text, context, memory, 11, NO_EVENTS));
    EXPECT(strcmp(text, "abcdabcdvyc") == 0);

    CALL(zeMemFree(context, memory));
    EXPECT(zeMemFree(context, memory) == ZE_RESULT_ERROR_INVALID_ARGUMENT);
    run(adding(shared(), 1));
}

// Nothing that waits for the host may run, or be said to have run, before the host signals.
static void order(void) {
    int *data = shared(), seen = 0;
    uint64_t *clock = (uint64_t *)shared(), before, after, on_host;
    ze_kernel_timestamp_result_t times, *written = (void *)shared();
    ze_event_handle_t timed = new_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, NULL);
    ze_fence_handle_t fence;
    CALL(zeFenceCreate(queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));

    ze_command_list_handle_t second = new_list(), first = new_immediate_list();
    CALL(zeCommandListAppendMemoryCopy(second, &seen, data, sizeof seen, NULL, 1, &timed));
    CALL(zeCommandListAppendWriteGlobalTimestamp(second, clock, NO_EVENTS));
    CALL(zeCommandListAppendQueryKernelTimestamps(second, 1, &timed, written, NULL, NO_EVENTS));
    CALL(zeCommandListAppendEventReset(second, events[0]));
    CALL(zeCommandListClose(second));
    CALL(zeCommandQueueExecuteCommandLists(queue, 1, &second, fence));
    CALL(zeCommandListAppendLaunchKernel(first, adding(data, 7), &ONE_GROUP, timed, 1, &events[0]));
    EXPECT(zeFenceQueryStatus(fence) == ZE_RESULT_NOT_READY);
    EXPECT(zeCommandQueueSynchronize(queue, 1000000) == ZE_RESULT_NOT_READY);
    EXPECT(zeEventQueryKernelTimestamp(timed, &times) == ZE_RESULT_NOT_READY);
    EXPECT(data[0] == 0 && seen == 0);

    data[0] = 100;
    CALL(zeDeviceGetGlobalTimestamps(device, &on_host, &before));
    CALL(zeEventHostSignal(events[0]));
    CALL(zeFenceHostSynchronize(fence, UINT64_MAX));
    CALL(zeDeviceGetGlobalTimestamps(device, &on_host, &after));
    CALL(zeEventQueryKernelTimestamp(timed, &times));
    EXPECT(seen == 107 && zeEventQueryStatus(events[0]) == ZE_RESULT_NOT_READY);
    EXPECT(before < times.global.kernelStart && times.global.kernelStart < times.global.kernelEnd);
    EXPECT(times.global.kernelEnd < *clock && *clock < after);
    EXPECT(memcmp(&times, written, sizeof times) == 0);
}

// Such an event is used again with no reset, and a wait is for its last signal so far.
static void counters(void) {
    int *data = shared(), seen = 0;
    ze_event_handle_t counter = new_event(0, &(struct one_number){COUNTER_BASED_POOL, NULL, 1});
    ze_command_list_handle_t first = new_immediate_list(), second = new_immediate_list();
    CALL(zeCommandListAppendLaunchKernel(first, adding(data, 1), &ONE_GROUP, counter, 0, NULL));
    CALL(zeEventHostSynchronize(counter, UINT64_MAX));
    CALL(zeCommandListAppendLaunchKernel(first, adding(data, 10), &ONE_GROUP, counter, 1, &events[0]));
    CALL(zeCommandListAppendMemoryCopy(second, &seen, data, sizeof seen, NULL, 1, &counter));
    EXPECT(zeEventQueryStatus(counter) == ZE_RESULT_NOT_READY && seen == 0);

    // The launch that waits still needs this memory.
    ze_memory_free_ext_desc_t later = {ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, NULL,
                                       ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE};
    CALL(zeMemFreeExt(context, &later, data));
    CALL(zeEventHostSignal(events[0]));
    EXPECT(seen == 11 && zeMemGetAddressRange(context, data, NULL, NULL) != ZE_RESULT_SUCCESS);
}

static void indirect(void) {
    int *data = shared();
    ze_group_count_t *groups = (void *)shared();
    uint32_t *count = (void *)shared();
    ze_kernel_handle_t kernels[] = {adding(data, 1), adding(data, 100)};
    CALL(zeKernelSetGroupSize(kernels[0], 8, 1, 1));
    ze_command_list_handle_t list = new_list();
    CALL(zeCommandListAppendLaunchKernelIndirect(list, kernels[0], groups, NO_EVENTS));
    CALL(zeCommandListAppendLaunchMultipleKernelsIndirect(list, 2, kernels, count, groups, NO_EVENTS));
    CALL(zeCommandListClose(list));
    groups[0] = (ze_group_count_t){2, 1, 1};
    groups[1] = ONE_GROUP;
    *count = 1;
    CALL(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CALL(zeCommandQueueSynchronize(queue, UINT64_MAX));
    EXPECT(data[15] == 17 && data[16] == 16);
}

static void native(void) {
    ze_module_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, .format = ZE_MODULE_FORMAT_NATIVE};
    CALL(zeModuleGetNativeBinary(forms, &desc.inputSize, NULL));
    uint8_t *bytes = malloc(desc.inputSize);
    CALL(zeModuleGetNativeBinary(forms, &desc.inputSize, bytes));
    desc.pInputModule = bytes;
    int *data = shared();
    run(kernel_on(build(desc), "group_ids", data));
    EXPECT(data[5] == 0);

    ze_module_handle_t refused;
    desc.inputSize /= 2;
    EXPECT(zeModuleCreate(context, device, &desc, &refused, NULL) == ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);

    desc = read_module("ahead_of_time.bin");
    desc.format = ZE_MODULE_FORMAT_NATIVE;
    run(kernel_on(build(desc), "constant", data));
}

static void variables(void) {
    ze_module_desc_t desc = read_module("variables.spv");
    desc.pBuildFlags = "-ze-take-global-address";
    ze_module_handle_t one = build(desc), other = build(desc);
    int *data = shared(), value = 40;
    void *counter;
    size_t size;
    run(kernel_on(one, "count", data));
    EXPECT(data[0] == 5);
    CALL(zeModuleGetGlobalPointer(one, "counter", &size, &counter));
    copy(counter, &value, size);
    run(kernel_on(other, "count", data));
    EXPECT(data[0] == 5);
    run(kernel_on(one, "count", data));
    copy(&value, counter, size);
    EXPECT(data[0] == 40 && value == 41);
    EXPECT(zeModuleGetGlobalPointer(one, "absent", &size, &counter) == ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
}

static void unlinked(void) {
    ze_module_handle_t caller = build(read_module("caller.spv"));
    ze_module_properties_t facts = {ZE_STRUCTURE_TYPE_MODULE_PROPERTIES};
    ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "caller"};
    ze_kernel_handle_t kernel;
    ze_module_build_log_handle_t log;
    char text[1000];
    CALL(zeModuleGetProperties(caller, &facts));
    EXPECT(facts.flags == ZE_MODULE_PROPERTY_FLAG_IMPORTS);
    EXPECT(zeKernelCreate(caller, &desc, &kernel) == ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED);
    EXPECT(zeModuleDynamicLink(1, &caller, &log) == ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
    CALL(zeModuleBuildLogGetString(log, &(size_t){sizeof text}, text));
    EXPECT(strstr(text, "bump") != NULL);

    CALL(zeModuleDynamicLink(2, (ze_module_handle_t[]){caller, build(read_module("callee.spv"))}, NULL));
    int *data = shared();
    run(kernel_on(caller, "caller", data));
    EXPECT(data[3] == 4);
}

enum { THREADS = 4, ROUNDS = 10 };

static void *add_in_turn(void *part) {
    ze_command_list_handle_t list = new_immediate_list();
    ze_event_handle_t done = new_event(0, NULL);
    ze_kernel_handle_t kernel = kernel_on(build(read_module("forms.spv")), "add", part);
    CALL(zeKernelSetGroupSize(kernel, N / THREADS - 1, 1, 1));
    for (int round = 1; round <= ROUNDS; round++) {
        SET(kernel, 1, round);
        CALL(zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, done, 0, NULL));
        CALL(zeEventHostSynchronize(done, UINT64_MAX));
        CALL(zeEventHostReset(done));
        // Another thread's kernel may be running on a copy of this allocation.
        ((int *)part)[N / THREADS - 1] += round;
    }
    return NULL;
}

static void threads(void) {
    int *data = shared();
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&all[i], NULL, add_in_turn, data + i * N / THREADS);
    for (int i = 0; i < THREADS; i++) pthread_join(all[i], NULL);
    for (int i = 0; i < N; i++) EXPECT(data[i] == i + ROUNDS * (ROUNDS + 1) / 2);
}

static void tolerated(void) {
    int *data = shared();
    ze_kernel_handle_t kernel = kernel_on(forms, "add", data);
    run(kernel);
    long wide = 3;
    SET(kernel, 1, wide);
    run(kernel);
    // The specification itself allows this one.
    CALL(zeKernelSetArgumentValue(kernel, 1, sizeof(int), NULL));
    run(kernel);
    EXPECT(data[1] == 4);

    struct { int *cells; int length; } *table = (void *)shared();
    table->cells = data;
    table->length = 10;
    run(kernel_on(forms, "through_table", table));
    EXPECT(data[1] == 14);
    CALL(zeCommandListAppendMemoryFill(new_immediate_list(), data, "abc", 3, BYTES + 1, NO_EVENTS));
}

// The kernel aims at an allocation that is not resident, and then at the program's own variable.
// That is static because the stack may lie so near that the store counts as an overrun.
static void stray(void) {
    static int of_host;
    int *data = shared(), *other = shared();
    long indices[] = {other - data, &of_host - data};
    for (int i = 0; i < 2; i++) {
        ze_kernel_handle_t kernel = kernel_on(forms, "store_at", data);
        SET(kernel, 1, indices[i]);
        run(kernel);
    }
    EXPECT(other[0] == 0 && *(volatile int *)&of_host == 0);
}

// The kernel may use all memory, and runs from its own allocation over another.
static void long_overrun(void) {
    int *one = shared(), *two = shared();
    int *lower = one < two ? one : two, *higher = one < two ? two : one;
    ze_kernel_handle_t kernel = kernel_on(forms, "clear_forwards", lower);
    long count = higher - lower + 1;
    higher[0] = 9;
    SET(kernel, 1, count);
    CALL(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    run(kernel);
    EXPECT(higher[0] == 9);
}

static void disguised(void) {
    int *data = shared();
    CALL(zeContextMakeMemoryResident(context, device, data, BYTES));
    run(kernel_on(forms, "through_disguise", (void *)~(uintptr_t)data));
    EXPECT(data[5] == 6);
}

// The program ignores the error for a launch that cannot run, and then leaves one waiting.
static void never_runs(void) {
    int *data = shared();
    run(adding(data, 1));
    ze_kernel_handle_t kernel = kernel_on(forms, "reverse", data);
    CALL(zeKernelSetArgumentValue(kernel, 1, 1 << 20, NULL));
    ze_command_list_handle_t list = new_immediate_list();
    EXPECT(zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, NO_EVENTS) != ZE_RESULT_SUCCESS);
    CALL(zeCommandListAppendLaunchKernel(list, adding(data, 1), &ONE_GROUP, NULL, 1, &events[0]));
}

// The program goes on after the compiler has died.
static void failed_build(void) {
    ze_module_desc_t desc = read_module("crashes.spv");
    ze_module_handle_t module;
    ze_module_build_log_handle_t log;
    char text[1000];
    EXPECT(zeModuleCreate(context, device, &desc, &module, &log) == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    CALL(zeModuleBuildLogGetString(log, &(size_t){sizeof text}, text));
    puts(text);
    run(adding(shared(), 1));
}

static void reads_device_memory(void) {
    run(adding(shared(), 1));
    printf("%d\n", *(volatile int *)on_device(BYTES));
}

// Calls each function that is named on standard input, with each kind of handle and then zeros.
static void every_function(void) {
    typedef ze_result_t function(void *, long, long, long, long, long, long, long, long, long, long, long);
    ze_fence_handle_t fence;
    CALL(zeFenceCreate(queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    ze_kernel_handle_t kernel = adding(shared(), 1);
    run(kernel);
    void *handles[] = {NULL, driver, device, context, queue, fence, pool, events[0], forms, kernel,
                       new_list(), new_immediate_list()};
    char name[200];
    while (scanf("%199s", name) == 1) {
        function *call = dlsym(RTLD_DEFAULT, name);
        printf("%s\n", name);
        fflush(stdout);
        for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
            call(handles[i], 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
        }
    }

    ze_sampler_handle_t sampler;
    ze_sampler_desc_t sampler_desc = {ZE_STRUCTURE_TYPE_SAMPLER_DESC};
    ze_ipc_mem_handle_t shareable;
    void *reserved;
    EXPECT(zeSamplerCreate(context, device, &sampler_desc, &sampler) == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT(zeMemGetIpcHandle(context, shared(), &shareable) == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    EXPECT(zeVirtualMemReserve(context, NULL, 1 << 16, &reserved) == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
}

#define PART(name) {#name, name}
static const struct { const char *name; void (*run)(void); } PARTS[] = {
    PART(properties), PART(transfers), PART(order), PART(counters), PART(indirect), PART(native),
    PART(variables), PART(unlinked), PART(threads), PART(tolerated), PART(stray), PART(never_runs),
    PART(long_overrun), PART(disguised), PART(failed_build),
    PART(reads_device_memory), PART(every_function),
};

int main(int argc, char **argv) {
    start();
    for (size_t i = 0; argc == 2 && i < sizeof PARTS / sizeof *PARTS; i++) {
        if (strcmp(argv[1], PARTS[i].name) == 0) return PARTS[i].run(), 0;
    }
    return 2;
}
