// Wrong result in local id 8 of every group after the first.
//
//   cc repro.c -o repro -lze_loader
//   ./repro          builds the SPIR-V for the first GPU; ZE_AFFINITY_MASK chooses another
//   ./repro FILE     takes a native binary in its place
//
// Exits with 1 on the fault that was found, with 0 without it, and with 2 if it could not try or failed in another way.
// kernel.spvasm is the module as text.

#define _DEFAULT_SOURCE
#include <level_zero/ze_api.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// What the process that calls the driver tells its parent.
static volatile struct {
    int has_ended;
    int in_faulty_stage; // It has reached the launch, in which the fault was found.
} *progress;
static char build_log[1 << 16];

static void end(int status) {
    progress->has_ended = 1;
    _exit(status);
}

#define CHECK(call) check_call(call, #call)
static void check_call(int result, const char *call) {
    if (!result) return;
    printf("%s: expected 0, actual %d (0x%x)\n", call, result, (unsigned)result);
    end(2);
}

static void require(int is_met, const char *what) {
    if (!is_met) printf("This device cannot show the fault, which needs %s.\n", what), end(2);
}

// A driver may crash, hang or call exit, so only a child returns from this. In gdb, `set follow-fork-mode child`.
static void continue_in_child(void) {
    void *shared = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0) perror("fork"), exit(2);
    progress = shared;
    if (child == 0) return;
    int status;
    if (waitpid(child, &status, 0) < 0) perror("waitpid"), exit(2);
    if (progress->has_ended) exit(WEXITSTATUS(status));
    int ended_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    printf("expected an end; actual: %s\n", ended_by == SIGALRM ? "a hang" : ended_by ? strsignal(ended_by) : "the driver called exit");
    exit(2);
}

static const uint32_t spirv[] = {
    0x07230203, 0x00010000, 0x00000000, 0x0000002f, 0x00000000, 0x00020011, 0x00000004, 0x00020011, 0x00000006,
    0x00020011, 0x0000000b, 0x0003000e, 0x00000002, 0x00000002, 0x000b000f, 0x00000006, 0x00000001, 0x69727473,
    0x5f646564, 0x79706f63, 0x00000000, 0x00000002, 0x00000003, 0x00000004, 0x00000005, 0x00040005, 0x00000006,
    0x74736564, 0x00000000, 0x00030005, 0x00000007, 0x00637273, 0x00050005, 0x00000008, 0x5f726570, 0x6d657469,
    0x00000000, 0x00030005, 0x00000009, 0x006e656c, 0x00040005, 0x0000000a, 0x6e756f72, 0x00000064, 0x00050005,
    0x0000000b, 0x69736f70, 0x6e6f6974, 0x00000000, 0x00050005, 0x0000000c, 0x74736170, 0x646e655f, 0x00000000,
    0x00040047, 0x00000002, 0x0000000b, 0x0000001b, 0x00040047, 0x00000003, 0x0000000b, 0x0000001a, 0x00040047,
    0x00000004, 0x0000000b, 0x00000019, 0x00040047, 0x00000005, 0x0000000b, 0x00000018, 0x00030047, 0x00000002,
    0x00000016, 0x00030047, 0x00000003, 0x00000016, 0x00030047, 0x00000004, 0x00000016, 0x00030047, 0x00000005,
    0x00000016, 0x00020013, 0x0000000d, 0x00020014, 0x0000000e, 0x00040015, 0x0000000f, 0x00000020, 0x00000000,
    0x00040015, 0x00000010, 0x00000040, 0x00000000, 0x00040017, 0x00000011, 0x00000010, 0x00000003, 0x00040020,
    0x00000012, 0x00000001, 0x00000011, 0x00040020, 0x00000013, 0x00000005, 0x0000000f, 0x00070021, 0x00000014,
    0x0000000d, 0x00000013, 0x00000013, 0x00000010, 0x00000010, 0x0005002b, 0x00000010, 0x00000015, 0x00000000,
    0x00000000, 0x0005002b, 0x00000010, 0x00000016, 0x00000001, 0x00000000, 0x0004003b, 0x00000012, 0x00000002,
    0x00000001, 0x0004003b, 0x00000012, 0x00000003, 0x00000001, 0x0004003b, 0x00000012, 0x00000004, 0x00000001,
    0x0004003b, 0x00000012, 0x00000005, 0x00000001, 0x00050036, 0x0000000d, 0x00000001, 0x00000000, 0x00000014,
    0x00030037, 0x00000013, 0x00000006, 0x00030037, 0x00000013, 0x00000007, 0x00030037, 0x00000010, 0x00000008,
    0x00030037, 0x00000010, 0x00000009, 0x000200f8, 0x00000017, 0x000500b1, 0x0000000e, 0x00000018, 0x00000015,
    0x00000008, 0x000400fa, 0x00000018, 0x00000019, 0x0000001a, 0x000200f8, 0x00000019, 0x000700f5, 0x00000010,
    0x0000000a, 0x00000015, 0x00000017, 0x0000001b, 0x0000001c, 0x0004003d, 0x00000011, 0x0000001d, 0x00000002,
    0x0004003d, 0x00000011, 0x0000001e, 0x00000003, 0x0004003d, 0x00000011, 0x0000001f, 0x00000004, 0x0004003d,
    0x00000011, 0x00000020, 0x00000005, 0x00050051, 0x00000010, 0x00000021, 0x0000001d, 0x00000000, 0x00050051,
    0x00000010, 0x00000022, 0x0000001e, 0x00000000, 0x00050051, 0x00000010, 0x00000023, 0x0000001f, 0x00000000,
    0x00050051, 0x00000010, 0x00000024, 0x00000020, 0x00000000, 0x00050080, 0x00000010, 0x00000025, 0x00000021,
    0x00000016, 0x00050084, 0x00000010, 0x00000026, 0x00000022, 0x00000023, 0x00050080, 0x00000010, 0x00000027,
    0x00000025, 0x00000026, 0x00050084, 0x00000010, 0x00000028, 0x00000023, 0x00000024, 0x00050084, 0x00000010,
    0x00000029, 0x0000000a, 0x00000028, 0x00050080, 0x00000010, 0x0000000b, 0x00000027, 0x00000029, 0x000500ad,
    0x0000000e, 0x0000000c, 0x0000000b, 0x00000009, 0x000400fa, 0x0000000c, 0x0000001a, 0x0000001c, 0x000200f8,
    0x0000001c, 0x00050082, 0x00000010, 0x0000002a, 0x0000000b, 0x00000016, 0x00050046, 0x00000013, 0x0000002b,
    0x00000007, 0x0000002a, 0x00050046, 0x00000013, 0x0000002c, 0x00000006, 0x0000002a, 0x0006003d, 0x0000000f,
    0x0000002d, 0x0000002b, 0x00000002, 0x00000004, 0x0005003e, 0x0000002c, 0x0000002d, 0x00000002, 0x00000004,
    0x00050080, 0x00000010, 0x0000001b, 0x0000000a, 0x00000016, 0x000500b1, 0x0000000e, 0x0000002e, 0x0000001b,
    0x00000008, 0x000400fa, 0x0000002e, 0x00000019, 0x0000001a, 0x000200f8, 0x0000001a, 0x000100fd, 0x00010038
};

#define GUARD 0 // bytes on each side of a buffer, which no kernel may change
static const uint32_t start0[] = {0};
static const uint32_t start1[] = {1};
static struct buffer {
    const char *name;
    enum { SIGNED, UNSIGNED, FLOAT } kind;
    enum { DEVICE, SHARED, HOST } memory;
    size_t element_size, bytes;
    const void *start; // the first contents, repeated to fill the buffer
    size_t start_bytes;
    uint8_t *host, *device;
} buffers[] = {
    {"dest", SIGNED, DEVICE, 4, 72, start0, sizeof start0, NULL, NULL},
    {"src", SIGNED, DEVICE, 4, 72, start1, sizeof start1, NULL, NULL},
};
#define EACH_BUFFER(b) for (struct buffer *b = buffers; b < buffers + 2; b++)
#define address(index) (buffers[index].device + GUARD)

static void fill(struct buffer *b) {
    memset(b->host, 0xa5, b->bytes + 2 * GUARD);
    for (size_t at = 0; at < b->bytes; at += b->start_bytes) memcpy(b->host + GUARD + at, b->start, b->start_bytes);
}

static void *read_file(const char *name, size_t *size) {
    FILE *file = fopen(name, "rb");
    if (!file || fseek(file, 0, SEEK_END)) perror(name), end(2);
    void *bytes = malloc(*size = ftell(file));
    rewind(file);
    CHECK(!bytes || fread(bytes, 1, *size, file) != *size);
    fclose(file);
    return bytes;
}

// An element's bits must lie from `low` to `high`.
static const struct check {
    int buffer;
    size_t index;
    const char *expected;
    uint64_t low, high;
} checks[] = {
    {0, 0, "1", 1, 1},
    {0, 1, "1", 1, 1},
    {0, 2, "1", 1, 1},
    {0, 3, "1", 1, 1},
    {0, 4, "1", 1, 1},
    {0, 5, "1", 1, 1},
    {0, 6, "1", 1, 1},
    {0, 7, "1", 1, 1},
    {0, 8, "1", 1, 1},
    {0, 9, "1", 1, 1},
    {0, 10, "1", 1, 1},
    {0, 11, "1", 1, 1},
    {0, 12, "1", 1, 1},
    {0, 13, "1", 1, 1},
    {0, 14, "1", 1, 1},
    {0, 15, "1", 1, 1},
    {0, 16, "1", 1, 1},
    {0, 17, "1", 1, 1},
};

static int is_wrong(const struct check *check) {
    const struct buffer *b = &buffers[check->buffer];
    union { uint64_t bits; float f32; double f64; } actual = {0};
    memcpy(&actual, b->host + GUARD + check->index * b->element_size, b->element_size);
    uint64_t sign = 1ull << (8 * b->element_size - 1);
    int wrong = actual.bits < check->low || actual.bits > check->high;
    printf("%s[%zu]: expected %s, actual ", b->name, check->index, check->expected);
    if (b->kind == SIGNED) printf("%lld ", (long long)((actual.bits ^ sign) - sign));
    if (b->kind == UNSIGNED) printf("%llu ", (unsigned long long)actual.bits);
    printf("(0x%llx)%s\n", (unsigned long long)actual.bits, wrong ? "  WRONG" : "");
    return wrong;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    continue_in_child();
    size_t size = sizeof spirv;
    const void *code = argc > 1 ? read_file(argv[1], &size) : spirv;

    ze_driver_handle_t driver = NULL;
    ze_device_handle_t device = NULL;
    ze_context_handle_t context;
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    uint32_t count = 1;
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&count, &driver) || !count || zeDeviceGet(driver, &count, &device) || !count);
    CHECK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    CHECK(zeDeviceGetProperties(device, &properties));
    printf("device: %s\n", properties.name);
    ze_device_module_properties_t offers = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    CHECK(zeDeviceGetModuleProperties(device, &offers));
    require(argc > 1 || offers.spirvVersionSupported >= ZE_MAKE_VERSION(1, 0), "SPIR-V 1.0");

    ze_module_desc_t source = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .inputSize = size, .pInputModule = code};
    source.format = argc > 1 ? ZE_MODULE_FORMAT_NATIVE : ZE_MODULE_FORMAT_IL_SPIRV;
    source.pBuildFlags = "";
    ze_module_handle_t module;
    ze_module_build_log_handle_t log = NULL;
    ze_result_t built = zeModuleCreate(context, device, &source, &module, &log);
    if (log && !zeModuleBuildLogGetString(log, &size, NULL) && size > 1) {
        char *text = calloc(size + 1, 1);
        if (text && !zeModuleBuildLogGetString(log, &size, text)) snprintf(build_log, sizeof build_log, "%s", text);
        printf("build log: %s\n", build_log);
    }
    CHECK(built);
    ze_kernel_handle_t kernels[1];
    ze_kernel_desc_t entry = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC};
    entry.pKernelName = "strided_copy";
    CHECK(zeKernelCreate(module, &entry, &kernels[0]));

    progress->in_faulty_stage = 1;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    CHECK(zeCommandQueueCreate(context, device, &(ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC}, &queue));
    CHECK(zeCommandListCreate(context, device, &(ze_command_list_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC}, &list));
    ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    EACH_BUFFER(b) {
        size = b->bytes + 2 * GUARD;
        if (b->memory == SHARED) CHECK(zeMemAllocShared(context, &on_device, &on_host, size, 128, device, (void **)&b->host));
        else CHECK(zeMemAllocHost(context, &on_host, size, 128, (void **)&b->host));
        fill(b);
        b->device = b->host;
        if (b->memory != DEVICE) continue;
        CHECK(zeMemAllocDevice(context, &on_device, size, 128, device, (void **)&b->device));
        CHECK(zeCommandListAppendMemoryCopy(list, b->device, b->host, size, NULL, 0, NULL));
    }

    CHECK(zeKernelSetArgumentValue(kernels[0], 0, sizeof(void *), &(void *){address(0)}));
    CHECK(zeKernelSetArgumentValue(kernels[0], 1, sizeof(void *), &(void *){address(1)}));
    uint8_t argument0_2[] = {1, 0, 0, 0, 0, 0, 0, 0};
    CHECK(zeKernelSetArgumentValue(kernels[0], 2, sizeof argument0_2, argument0_2));
    uint8_t argument0_3[] = {0x12, 0, 0, 0, 0, 0, 0, 0};
    CHECK(zeKernelSetArgumentValue(kernels[0], 3, sizeof argument0_3, argument0_3));
    CHECK(zeKernelSetGroupSize(kernels[0], 9, 1, 1));
    ze_group_count_t groups0 = {2, 1, 1};
    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    CHECK(zeCommandListAppendLaunchKernel(list, kernels[0], &groups0, NULL, 0, NULL));

    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    EACH_BUFFER(b) {
        if (b->memory == DEVICE) CHECK(zeCommandListAppendMemoryCopy(list, b->host, b->device, b->bytes + 2 * GUARD, NULL, 0, NULL));
    }
    CHECK(zeCommandListClose(list));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));

    int wrong = 0;
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) wrong |= is_wrong(&checks[i]);
    puts(wrong ? "The fault is there." : "The fault did not show.");
    end(wrong);
}
