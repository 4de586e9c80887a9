// Launches `flatten` and `shift` of images.spv, and prints a checksum.

#include "level_zero_helpers.h"

enum { WIDTH = 6, HEIGHT = 4, LAYERS = 3 };

static ze_command_list_handle_t list;
static float numbers[WIDTH * HEIGHT * LAYERS * 4];

static ze_image_handle_t image(ze_image_type_t type, uint32_t layers) {
    ze_image_desc_t desc = {
        ZE_STRUCTURE_TYPE_IMAGE_DESC,
        .flags = ZE_IMAGE_FLAG_KERNEL_WRITE,
        .type = type,
        .format = {ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32, ZE_IMAGE_FORMAT_TYPE_FLOAT,
                   ZE_IMAGE_FORMAT_SWIZZLE_R, ZE_IMAGE_FORMAT_SWIZZLE_G, ZE_IMAGE_FORMAT_SWIZZLE_B,
                   ZE_IMAGE_FORMAT_SWIZZLE_A},
        .width = WIDTH,
        .height = HEIGHT,
        .depth = 1,
        .arraylevels = layers,
    };
    ze_image_handle_t created;
    CALL(zeImageCreate(context, device, &desc, &created));
    ze_image_region_t region = {0, 0, 0, WIDTH, HEIGHT, layers ? layers : 1};
    CALL(zeCommandListAppendImageCopyFromMemory(list, created, numbers, &region, NULL, 0, NULL));
    return created;
}

static ze_kernel_handle_t kernel_from(ze_module_handle_t module, const char *name,
                                      ze_image_handle_t out, ze_image_handle_t in) {
    ze_kernel_handle_t kernel = kernel_on(module, name, out);
    CALL(zeKernelSetGroupSize(kernel, WIDTH, HEIGHT, 1));
    SET(kernel, 1, in);
    return kernel;
}

int main(void) {
    start();
    list = new_immediate_list();
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) numbers[i] = i;
    ze_module_handle_t module = build(read_module("images.spv"));

    ze_image_handle_t flat = image(ZE_IMAGE_TYPE_2D, 0), out = image(ZE_IMAGE_TYPE_2D, 0);
    append(list, kernel_from(module, "flatten", flat, image(ZE_IMAGE_TYPE_2DARRAY, LAYERS)));

    ze_sampler_desc_t desc = {ZE_STRUCTURE_TYPE_SAMPLER_DESC,
                              .addressMode = ZE_SAMPLER_ADDRESS_MODE_CLAMP};
    ze_sampler_handle_t sampler;
    CALL(zeSamplerCreate(context, device, &desc, &sampler));
    ze_kernel_handle_t shift = kernel_from(module, "shift", out, flat);
    int distance = 2;
    SET(shift, 2, sampler);
    SET(shift, 3, distance);
    append(list, shift);

    ze_image_region_t region = {0, 0, 0, WIDTH, HEIGHT, 1};
    CALL(zeCommandListAppendImageCopyToMemory(list, numbers, out, &region, NULL, 0, NULL));
    CALL(zeCommandListAppendBarrier(list, events[1], 0, NULL));
    CALL(zeEventHostSynchronize(events[1], UINT64_MAX));
    CALL(zeSamplerDestroy(sampler));
    CALL(zeImageDestroy(out));

    double sum = 0;
    for (int i = 0; i < WIDTH * HEIGHT * 4; i++) sum += numbers[i] * (i + 1);
    printf("%.0f\n", sum);
}
