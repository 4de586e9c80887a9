// A Level Zero driver that misbehaves as a kernel's name tells it to, and otherwise is the virtual
// GPU.
//
// It is linked against the virtual GPU's library, in which the loader finds every table that is not
// replaced here. It hides that library's private extension, so zediff takes it for real hardware.

#define _GNU_SOURCE
#include <level_zero/ze_ddi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "programs/replace_table.h"

// The virtual GPU's own functions, which the replacements call.
static ze_module_dditable_t modules;
static ze_kernel_dditable_t kernels;
static ze_command_list_dditable_t lists;
static ze_command_queue_dditable_t queues;

// The kernel that was created last, the pointer that it was given, and whether it was launched.
static char kernel_name[64];
static char *argument;
static ze_command_list_handle_t list_with_launch;
static int launched;

// Files in the working directory remember what earlier workers did.
static int happened(const char *event) { return access(event, F_OK) == 0; }
static void remember(const char *event) { fclose(fopen(event, "w")); }

static int module_is(const ze_module_desc_t *desc, const char *name) {
    return memmem(desc->pInputModule, desc->inputSize, name, strlen(name) + 1) != NULL;
}

static int launch_is(const char *name) { return launched && strcmp(kernel_name, name) == 0; }

// If two workers are in one activity at once, creates the file that the variable of that name
// gives. The first to arrive stays until then, or for at most `milliseconds`.
static void watch_for_overlap(const char *activity, int milliseconds) {
    const char *event = getenv(activity);
    if (mkdir(activity, 0700) != 0) {
        remember(event);
        return;
    }
    for (int i = 0; i < milliseconds && !happened(event); i++) usleep(1000);
    rmdir(activity);
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_module_desc_t *desc, ze_module_handle_t *module,
                                 ze_module_build_log_handle_t *log) {
    if (module_is(desc, "watches")) watch_for_overlap("BUILDING", 20000);
    if (module_is(desc, "dies_building")) raise(SIGABRT);
    if (module_is(desc, "is_killed")) raise(SIGKILL);
    if (module_is(desc, "hangs_building")) pause();
    if (module_is(desc, "exits_building")) {
        puts("giving up");
        exit(0);
    }
    if (module_is(desc, "runs_out_of_memory")) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (module_is(desc, "SPV_KHR_expect_assume")) raise(SIGABRT);
    if (module_is(desc, "is_refused") || strstr(desc->pBuildFlags, "-unknown")) {
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    return modules.pfnCreate(context, device, desc, module, log);
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *desc,
                                 ze_kernel_handle_t *kernel) {
    snprintf(kernel_name, sizeof kernel_name, "%s", desc->pKernelName);
    list_with_launch = NULL;
    launched = 0;
    return kernels.pfnCreate(module, desc, kernel);
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size,
                                const void *value) {
    memcpy(&argument, value, sizeof argument);
    return kernels.pfnSetArgumentValue(kernel, index, size, value);
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t *groups, ze_event_handle_t signal,
                          uint32_t wait_count, ze_event_handle_t *waits) {
    list_with_launch = list;
    return lists.pfnAppendLaunchKernel(list, kernel, groups, signal, wait_count, waits);
}

static ze_result_t execute(ze_command_queue_handle_t queue, uint32_t count,
                           ze_command_list_handle_t *submitted, ze_fence_handle_t fence) {
    for (uint32_t i = 0; i < count; i++) launched |= submitted[i] == list_with_launch;
    return queues.pfnExecuteCommandLists(queue, count, submitted, fence);
}

static ze_result_t synchronize(ze_command_queue_handle_t queue, uint64_t timeout) {
    if (launch_is("watches")) watch_for_overlap("LAUNCHING", 200);
    if (launch_is("wedges_device")) remember("wedged");
    if (launch_is("loses_device") || happened("wedged")) return ZE_RESULT_ERROR_DEVICE_LOST;
    if (launch_is("meets_watchdog")) {
        sleep(3);
        return ZE_RESULT_ERROR_DEVICE_LOST;
    }
    if (launch_is("times_out")) return ZE_RESULT_NOT_READY;
    if (launch_is("hangs_running")) pause();
    if (launch_is("dies_running")) abort();
    if (launch_is("dies_once") && !happened("died")) {
        remember("died");
        abort();
    }
    if (launch_is("is_flaky") && rand() % 3 == 0) argument[1] ^= 1;
    // Only a program's own process has the variable, and not a worker.
    if (launch_is("is_overwritten_in_programs") && getenv("OPENCL_LAYERS")) argument[0] = 9;
    if (launch_is("overruns")) memset(argument + 4, 0, 2);
    return ZE_RESULT_SUCCESS;
}

REPLACE(Driver, ze_driver_dditable_t, table->pfnGetExtensionFunctionAddress = NULL)
REPLACE(Module, ze_module_dditable_t, modules = *table; table->pfnCreate = create_module)
REPLACE(Kernel, ze_kernel_dditable_t, kernels = *table; table->pfnCreate = create_kernel;
        table->pfnSetArgumentValue = set_argument)
REPLACE(CommandList, ze_command_list_dditable_t, lists = *table;
        table->pfnAppendLaunchKernel = launch)
REPLACE(CommandQueue, ze_command_queue_dditable_t, queues = *table;
        table->pfnExecuteCommandLists = execute; table->pfnSynchronize = synchronize)
