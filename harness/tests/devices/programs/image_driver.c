// A Level Zero driver with images, for a machine that has no GPU. The virtual GPU describes the
// device and builds each module, and the first OpenCL device runs the kernels.
//
// A command runs as soon as it is appended. With DRIVER_SWAPS_CLAMPING in the environment, each of
// the two clamping modes of a sampler acts as the other, as in old releases of Intel's driver.

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <level_zero/ze_ddi.h>
#include <stdlib.h>
#include <string.h>

#include "replace_table.h"

#define AS_RESULT(status) ((status) == CL_SUCCESS ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN)

// The virtual GPU's own functions, which the replacements call.
static ze_driver_dditable_t drivers;
static ze_module_dditable_t modules;
static ze_kernel_dditable_t kernels;

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

// What is known of a module, a kernel or an allocation, by its handle or its address.
typedef struct Object {
    const void *key;
    cl_program program;
    cl_kernel kernel;
    size_t group[3];
    size_t bytes;
    struct Object *next;
} Object;

static Object *objects;

static Object *add(const void *key) {
    Object *object = calloc(1, sizeof *object);
    *object = (Object){key, .group = {1, 1, 1}, .next = objects};
    return objects = object;
}

static Object *find(const void *key) {
    Object *object = objects;
    while (object->key != key) object = object->next;
    return object;
}

static int is_allocated(const char *address) {
    for (Object *object = objects; object; object = object->next) {
        const char *start = object->key;
        if (start <= address && address < start + object->bytes) return 1;
    }
    return 0;
}

static void open_device(void) {
    if (context) return;
    // `zediff run` must not take the calls of this driver for those of the program.
    unsetenv("OPENCL_LAYERS");
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
}

static ze_result_t api_version(ze_driver_handle_t driver, ze_api_version_t *version) {
    *version = ZE_API_VERSION_1_3;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t extensions(ze_driver_handle_t driver, uint32_t *count,
                              ze_driver_extension_properties_t *all) {
    if (!all) {
        ze_result_t result = drivers.pfnGetExtensionProperties(driver, count, NULL);
        ++*count;
        return result;
    }
    uint32_t others = *count - 1;
    all[others] = (ze_driver_extension_properties_t){ZE_SRGB_EXT_NAME, ZE_SRGB_EXT_VERSION_1_0};
    return drivers.pfnGetExtensionProperties(driver, &others, all);
}

static ze_result_t image_properties(ze_device_handle_t of, ze_device_image_properties_t *limits) {
    limits->maxImageDims1D = limits->maxImageDims2D = 4096;
    limits->maxImageDims3D = limits->maxImageArraySlices = 256;
    limits->maxSamplers = limits->maxReadImageArgs = limits->maxWriteImageArgs = 16;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate(size_t bytes, void **start) {
    open_device();
    *start = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0);
    add(*start)->bytes = bytes;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate_shared(ze_context_handle_t in, const ze_device_mem_alloc_desc_t *desc,
                                   const ze_host_mem_alloc_desc_t *host_desc, size_t bytes,
                                   size_t alignment, ze_device_handle_t on, void **start) {
    return allocate(bytes, start);
}

static ze_result_t allocate_device(ze_context_handle_t in, const ze_device_mem_alloc_desc_t *desc,
                                   size_t bytes, size_t alignment, ze_device_handle_t on,
                                   void **start) {
    return allocate(bytes, start);
}

static ze_result_t allocate_host(ze_context_handle_t in, const ze_host_mem_alloc_desc_t *desc,
                                 size_t bytes, size_t alignment, void **start) {
    return allocate(bytes, start);
}

static ze_result_t free_memory(ze_context_handle_t in, void *start) {
    find(start)->bytes = 0;
    clSVMFree(context, start);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t make_resident(ze_context_handle_t in, ze_device_handle_t on, void *start,
                                 size_t bytes) {
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_module(ze_context_handle_t in, ze_device_handle_t on,
                                 const ze_module_desc_t *desc, ze_module_handle_t *module,
                                 ze_module_build_log_handle_t *log) {
    ze_result_t result = modules.pfnCreate(in, on, desc, module, log);
    if (result != ZE_RESULT_SUCCESS) return result;
    open_device();
    cl_program program = clCreateProgramWithIL(context, desc->pInputModule, desc->inputSize, NULL);
    add(*module)->program = program;
    return AS_RESULT(clBuildProgram(program, 1, &device, "", NULL, NULL));
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *desc,
                                 ze_kernel_handle_t *kernel) {
    ze_result_t result = kernels.pfnCreate(module, desc, kernel);
    if (result != ZE_RESULT_SUCCESS) return result;
    cl_int status;
    cl_kernel created = clCreateKernel(find(module)->program, desc->pKernelName, &status);
    add(*kernel)->kernel = created;
    return AS_RESULT(status);
}

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    memcpy(find(kernel)->group, (size_t[]){x, y, z}, sizeof(size_t[3]));
    return ZE_RESULT_SUCCESS;
}

// The handle of an image or a sampler is that of OpenCL's object.
static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size,
                                const void *value) {
    cl_kernel target = find(kernel)->kernel;
    if (value && size == sizeof(void *) && is_allocated(*(char *const *)value)) {
        return AS_RESULT(clSetKernelArgSVMPointer(target, index, *(void *const *)value));
    }
    return AS_RESULT(clSetKernelArg(target, index, size, value));
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t *groups, ze_event_handle_t signal,
                          uint32_t wait_count, ze_event_handle_t *waits) {
    const size_t *group = find(kernel)->group;
    size_t items[] = {groups->groupCountX * group[0], groups->groupCountY * group[1],
                      groups->groupCountZ * group[2]};
    cl_int status =
        clEnqueueNDRangeKernel(queue, find(kernel)->kernel, 3, NULL, items, group, 0, NULL, NULL);
    return AS_RESULT(status | clFinish(queue));
}

static ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t bytes,
                        ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits) {
    memmove(to, from, bytes);
    return ZE_RESULT_SUCCESS;
}

static cl_image_format format_of(const ze_image_desc_t *desc) {
    // For each layout, the order and the bytes in a channel.
    static const struct {
        cl_channel_order order;
        int bytes;
    } LAYOUTS[] = {
        [ZE_IMAGE_FORMAT_LAYOUT_8] = {CL_R, 1},
        [ZE_IMAGE_FORMAT_LAYOUT_16] = {CL_R, 2},
        [ZE_IMAGE_FORMAT_LAYOUT_32] = {CL_R, 4},
        [ZE_IMAGE_FORMAT_LAYOUT_8_8] = {CL_RG, 1},
        [ZE_IMAGE_FORMAT_LAYOUT_16_16] = {CL_RG, 2},
        [ZE_IMAGE_FORMAT_LAYOUT_32_32] = {CL_RG, 4},
        [ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8] = {CL_RGBA, 1},
        [ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16] = {CL_RGBA, 2},
        [ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32] = {CL_RGBA, 4},
    };
    // For each type, that of channels with 1, 2 and 4 bytes.
    static const cl_channel_type TYPES[][3] = {
        [ZE_IMAGE_FORMAT_TYPE_UINT] = {CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32},
        [ZE_IMAGE_FORMAT_TYPE_SINT] = {CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32},
        [ZE_IMAGE_FORMAT_TYPE_UNORM] = {CL_UNORM_INT8, CL_UNORM_INT16},
        [ZE_IMAGE_FORMAT_TYPE_SNORM] = {CL_SNORM_INT8, CL_SNORM_INT16},
        [ZE_IMAGE_FORMAT_TYPE_FLOAT] = {0, CL_HALF_FLOAT, CL_FLOAT},
    };
    cl_image_format format = {LAYOUTS[desc->format.layout].order,
                              TYPES[desc->format.type][LAYOUTS[desc->format.layout].bytes / 2]};
    const ze_srgb_ext_desc_t *srgb = desc->pNext;
    if (desc->format.x == ZE_IMAGE_FORMAT_SWIZZLE_B) format.image_channel_order = CL_BGRA;
    if (srgb && srgb->sRGB) format.image_channel_order = CL_sRGBA;
    return format;
}

static ze_result_t create_image(ze_context_handle_t in, ze_device_handle_t on,
                                const ze_image_desc_t *desc, ze_image_handle_t *image) {
    static const cl_mem_object_type KINDS[] = {
        [ZE_IMAGE_TYPE_1D] = CL_MEM_OBJECT_IMAGE1D,
        [ZE_IMAGE_TYPE_1DARRAY] = CL_MEM_OBJECT_IMAGE1D_ARRAY,
        [ZE_IMAGE_TYPE_2D] = CL_MEM_OBJECT_IMAGE2D,
        [ZE_IMAGE_TYPE_2DARRAY] = CL_MEM_OBJECT_IMAGE2D_ARRAY,
        [ZE_IMAGE_TYPE_3D] = CL_MEM_OBJECT_IMAGE3D,
    };
    cl_image_format format = format_of(desc);
    cl_image_desc shape = {KINDS[desc->type], desc->width, desc->height, desc->depth,
                           desc->arraylevels};
    cl_mem_flags flags =
        desc->flags & ZE_IMAGE_FLAG_KERNEL_WRITE ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    open_device();
    *image = (ze_image_handle_t)clCreateImage(context, flags, &format, &shape, NULL, NULL);
    return *image ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
}

static ze_result_t destroy_image(ze_image_handle_t image) {
    return AS_RESULT(clReleaseMemObject((cl_mem)image));
}

static ze_result_t copy_to_image(ze_command_list_handle_t list, ze_image_handle_t to,
                                 const void *from, const ze_image_region_t *region,
                                 ze_event_handle_t signal, uint32_t wait_count,
                                 ze_event_handle_t *waits) {
    size_t origin[] = {region->originX, region->originY, region->originZ};
    size_t size[] = {region->width, region->height, region->depth};
    return AS_RESULT(
        clEnqueueWriteImage(queue, (cl_mem)to, CL_TRUE, origin, size, 0, 0, from, 0, NULL, NULL));
}

static ze_result_t copy_from_image(ze_command_list_handle_t list, void *to, ze_image_handle_t from,
                                   const ze_image_region_t *region, ze_event_handle_t signal,
                                   uint32_t wait_count, ze_event_handle_t *waits) {
    size_t origin[] = {region->originX, region->originY, region->originZ};
    size_t size[] = {region->width, region->height, region->depth};
    return AS_RESULT(
        clEnqueueReadImage(queue, (cl_mem)from, CL_TRUE, origin, size, 0, 0, to, 0, NULL, NULL));
}

static ze_result_t create_sampler(ze_context_handle_t in, ze_device_handle_t on,
                                  const ze_sampler_desc_t *desc, ze_sampler_handle_t *sampler) {
    int swaps = getenv("DRIVER_SWAPS_CLAMPING") != NULL;
    const cl_addressing_mode modes[] = {
        [ZE_SAMPLER_ADDRESS_MODE_NONE] = CL_ADDRESS_NONE,
        [ZE_SAMPLER_ADDRESS_MODE_REPEAT] = CL_ADDRESS_REPEAT,
        [ZE_SAMPLER_ADDRESS_MODE_CLAMP] = swaps ? CL_ADDRESS_CLAMP : CL_ADDRESS_CLAMP_TO_EDGE,
        [ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER] =
            swaps ? CL_ADDRESS_CLAMP_TO_EDGE : CL_ADDRESS_CLAMP,
        [ZE_SAMPLER_ADDRESS_MODE_MIRROR] = CL_ADDRESS_MIRRORED_REPEAT,
    };
    int is_linear = desc->filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR;
    cl_sampler_properties properties[] = {
        CL_SAMPLER_NORMALIZED_COORDS, desc->isNormalized,
        CL_SAMPLER_ADDRESSING_MODE,   modes[desc->addressMode],
        CL_SAMPLER_FILTER_MODE,       is_linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST,
        0,
    };
    cl_int status;
    open_device();
    *sampler = (ze_sampler_handle_t)clCreateSamplerWithProperties(context, properties, &status);
    return AS_RESULT(status);
}

static ze_result_t destroy_sampler(ze_sampler_handle_t sampler) {
    return AS_RESULT(clReleaseSampler((cl_sampler)sampler));
}

REPLACE(Driver, ze_driver_dditable_t, drivers = *table; table->pfnGetApiVersion = api_version;
        table->pfnGetExtensionProperties = extensions;
        table->pfnGetExtensionFunctionAddress = NULL)
REPLACE(Device, ze_device_dditable_t, table->pfnGetImageProperties = image_properties)
REPLACE(Context, ze_context_dditable_t, table->pfnMakeMemoryResident = make_resident)
REPLACE(Mem, ze_mem_dditable_t, table->pfnAllocShared = allocate_shared;
        table->pfnAllocDevice = allocate_device; table->pfnAllocHost = allocate_host;
        table->pfnFree = free_memory)
REPLACE(Module, ze_module_dditable_t, modules = *table; table->pfnCreate = create_module)
REPLACE(Kernel, ze_kernel_dditable_t, kernels = *table; table->pfnCreate = create_kernel;
        table->pfnSetGroupSize = set_group_size; table->pfnSetArgumentValue = set_argument)
REPLACE(CommandList, ze_command_list_dditable_t, table->pfnAppendLaunchKernel = launch;
        table->pfnAppendMemoryCopy = copy; table->pfnAppendImageCopyFromMemory = copy_to_image;
        table->pfnAppendImageCopyToMemory = copy_from_image)
REPLACE(Image, ze_image_dditable_t, table->pfnCreate = create_image;
        table->pfnDestroy = destroy_image)
REPLACE(Sampler, ze_sampler_dditable_t, table->pfnCreate = create_sampler;
        table->pfnDestroy = destroy_sampler)
