// The virtual GPU with the launch of API 1.14, which takes the arguments with it. A driver knows
// their sizes from the module. This one takes them for those of `reverse` in forms.cl.

#include <dlfcn.h>
#include <level_zero/ze_ddi.h>

enum { WITH_ARGUMENTS = 37 };

static ze_command_list_dditable_t lists;

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          ze_group_count_t groups, ze_group_count_t size, void **values, void *next,
                          ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    static ze_kernel_dditable_t kernels[4];
    ze_pfnGetKernelProcAddrTable_t fill = dlsym(dlopen(VIRTUAL_GPU, RTLD_NOW), "zeGetKernelProcAddrTable");
    fill(ZE_API_VERSION_1_4, kernels);
    kernels->pfnSetGroupSize(kernel, size.groupCountX, size.groupCountY, size.groupCountZ);
    kernels->pfnSetArgumentValue(kernel, 0, sizeof(void *), values[0]);
    kernels->pfnSetArgumentValue(kernel, 1, *(size_t *)values[1], NULL);
    return lists.pfnAppendLaunchKernel(list, kernel, &groups, signal, count, waits);
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t *table) {
    ze_pfnGetCommandListProcAddrTable_t fill = dlsym(dlopen(VIRTUAL_GPU, RTLD_NOW), __func__);
    ze_result_t result = fill(version, table);
    lists = *table;
    if (version >= ZE_MAKE_VERSION(1, 14)) ((void **)table)[WITH_ARGUMENTS] = launch;
    return result;
}
