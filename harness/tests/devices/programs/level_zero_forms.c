// One way to use Level Zero for each argument.

#include <dlfcn.h>

#include "level_zero_helpers.h"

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
