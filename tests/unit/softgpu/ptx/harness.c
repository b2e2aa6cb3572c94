#include "harness.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MODULE_DATA = DEVICE_BYTES - (1 << 16),
    BATCH = 1024,
    PIECE = 6
};

struct harness device;
static struct ptx_executor *executor;
static unsigned options;
static uint64_t seed, launches;

static bool resolve(void *memory, uint64_t address, struct ptx_span *span)
{
    const struct harness *harness = memory;
    if (address >= READ_ONLY_BASE)
        *span = (struct ptx_span){READ_ONLY_BASE, READ_ONLY_BYTES, harness->read_only, false};
    else
        *span = (struct ptx_span){DEVICE_BASE, DEVICE_BYTES, harness->memory, true};
    return address - span->address < span->size;
}

static void print(void *memory, const char *text, size_t length)
{
    struct harness *harness = memory;
    size_t used = strlen(harness->printed);
    snprintf(harness->printed + used, sizeof harness->printed - used, "%.*s", (int)length, text);
}

static void reset_launch(void)
{
    device.launch = (struct ptx_launch){.grid = {1, 1, 1},
                                        .block = {1, 1, 1},
                                        .multiprocessors = 4,
                                        .resolve = resolve,
                                        .memory = &device,
                                        .print = print};
}

int run_in_every_mode(const struct CMUnitTest *tests, size_t count)
{
    static const struct {
        const char *name;
        unsigned options;
    } modes[] = {
        {"widest", 0},
        {"widest, on paths", PTX_EAGER_PATHS},
        {"no AVX-512", PTX_NO_AVX512 | PTX_NO_PATHS},
        {"no AVX-512, on paths", PTX_NO_AVX512 | PTX_EAGER_PATHS},
        {"baseline", PTX_BASELINE_CPU},
        {"unoptimised", PTX_UNOPTIMISED | PTX_NO_PATHS},
    };
    device.memory = aligned_alloc(256, DEVICE_BYTES);
    device.read_only = calloc(1, READ_ONLY_BYTES);
    executor = ptx_executor_create(3);
    if (!device.memory || !device.read_only || !executor)
        abort();
    memset(device.memory, 0, DEVICE_BYTES);
    device.in = (uint32_t *)device.memory;
    device.out = (uint32_t *)(device.memory + OUTPUT);
    reset_launch();
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        options = modes[i].options;
        failures += _cmocka_run_group_tests(modes[i].name, tests, count, NULL, NULL);
    }
    ptx_module_free(device.module);
    ptx_executor_free(executor);
    free(device.memory);
    free(device.read_only);
    return failures != 0;
}

/* Between them these tests use every instruction, which makes good seeds for the fuzzer. */
static void keep_as_seed(const char *text)
{
    static unsigned count;
    const char *folder = getenv("VGPU_FUZZ_SEEDS");
    if (!folder || options || strlen(text) > 8192 || count >= 200)
        return;
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%u", folder, program_invocation_short_name, count++);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

enum ptx_status load_module(const char *text)
{
    keep_as_seed(text);
    ptx_module_free(device.module);
    enum ptx_status status = ptx_module_parse(strdup(text), 120, &device.module, &device.error);
    if (status != PTX_OK)
        return status;
    if (ptx_module_data_size(device.module) > DEVICE_BYTES - MODULE_DATA)
        return PTX_OUT_OF_MEMORY;
    ptx_module_set_options(device.module, options);
    ptx_module_place_data(device.module, DEVICE_BASE + MODULE_DATA, device.memory + MODULE_DATA);
    return PTX_OK;
}

enum ptx_status launch(const char *kernel, uint32_t threads, uint64_t extra)
{
    static uint64_t parameters[4096] = {DEVICE_BASE, DEVICE_BASE + OUTPUT};
    struct ptx_launch shape = device.launch;
    reset_launch();
    parameters[2] = extra;
    struct ptx_held_stores held = {0};
    shape.held_stores = &held;
    shape.serial = ++launches;
    shape.parameters = parameters;
    shape.block[0] = threads;
    device.printed[0] = '\0';
    memset(device.out, 0, OUTPUT);
    enum ptx_status status = ptx_module_kernel(device.module, kernel, &shape.kernel, &device.error);
    uint64_t blocks = (uint64_t)shape.grid[0] * shape.grid[1] * shape.grid[2];
    /* In pieces, as a thread pool would. */
    for (uint64_t done = 0; done < blocks && status == PTX_OK; done += PIECE) {
        uint64_t count = min_u64(PIECE, blocks - done),
                 first = device.backwards ? blocks - done - count : done;
        status = ptx_run_blocks(executor, &shape, first, count, &device.error);
    }
    device.backwards = false;
    ptx_release_stores(&held);
    return status;
}

enum ptx_status load_body(const char *body)
{
    char *text;
    assert_true(asprintf(&text,
                         HEADER
                         ".extern .shared .align 16 .b8 dynamic[];\n"
                         ".entry k(.param .u64 p0, .param .u64 p1, .param .u64 extra) {\n"
                         ".reg .b32 %%r<32>, thread; .reg .b64 %%rd<16>, in, out, mine;\n"
                         ".reg .b16 %%h<8>; .reg .pred %%p<8>;\n"
                         "ld.param.u64 in, [p0]; ld.param.u64 out, [p1];\n"
                         "mov.u32 thread, %%tid.x; mad.wide.u32 mine, thread, 4, out;\n%s\n}\n",
                         body) > 0);
    enum ptx_status status = load_module(text);
    free(text);
    return status;
}

enum ptx_status run_body(uint32_t threads, const char *format, ...)
{
    char *body;
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&body, format, arguments) >= 0);
    va_end(arguments);
    enum ptx_status status = load_body(body);
    free(body);
    return status == PTX_OK ? launch("k", threads, 0) : status;
}

void assert_ok(enum ptx_status status)
{
    if (status != PTX_OK)
        fail_msg("status %d: %s", status, device.error.text);
}

void assert_fails(enum ptx_status status, enum ptx_status expected, const char *part_of_message)
{
    if (status != expected || !strstr(device.error.text, part_of_message))
        fail_msg("wanted status %d and \"%s\", got %d: %s", expected, part_of_message, status,
                 device.error.text);
}

/* Threads whose number has a bit of "idle" skip the code, and leave a zero. */
static void load_expression(const char *code)
{
    char body[2048];
    snprintf(
        body, sizeof body,
        ".reg .b32 a, b, c, d; .reg .b16 ah, bh, ch, dh; .reg .b64 ad, bd, cd, dd; .reg .pred cp, "
        "dp;"
        "mad.wide.u32 %%rd15, thread, 24, in;"
        "ld.u64 ad, [%%rd15]; ld.u64 bd, [%%rd15+8]; ld.u64 cd, [%%rd15+16];"
        "ld.u32 a, [%%rd15]; ld.u32 b, [%%rd15+8]; ld.u32 c, [%%rd15+16];"
        "ld.u16 ah, [%%rd15]; ld.u16 bh, [%%rd15+8]; ld.u16 ch, [%%rd15+16];"
        "setp.ne.u32 cp, c, 0; mov.b32 d, 0; mov.b16 dh, 0; mov.b64 dd, 0; mov.pred dp, 0;"
        "ld.param.u32 %%r31, [extra]; and.b32 %%r31, %%r31, thread; setp.ne.u32 %%p7, %%r31, 0;"
        "@%%p7 bra skip; %s; skip:"
        "cvt.u64.u32 %%rd15, d; or.b64 dd, dd, %%rd15; cvt.u64.u16 %%rd15, dh; or.b64 dd, dd, "
        "%%rd15;"
        "selp.b64 %%rd15, 1, 0, dp; or.b64 dd, dd, %%rd15;"
        "mad.wide.u32 %%rd15, thread, 8, out; st.u64 [%%rd15], dd;",
        code);
    assert_ok(load_body(body));
}

void check_examples(const struct example *examples, size_t count)
{
    for (const struct example *e = examples; e < examples + count; e++) {
        load_expression(e->code);
        for (unsigned thread = 0; thread < 32; thread++)
            memcpy(device.in + 6 * thread, (uint64_t[]){e->a, e->b, e->c}, 24);
        for (unsigned idle = 0; idle < 2; idle++) {
            assert_ok(launch("k", 32, idle));
            for (unsigned thread = 0; thread < 32; thread++) {
                uint64_t got, wanted = thread & idle ? 0 : e->result;
                memcpy(&got, device.out + 2 * thread, sizeof got);
                if (got != wanted)
                    fail_msg("%s of %" PRIx64 ", %" PRIx64 ", %" PRIx64 " gave %" PRIx64
                             " in lane %u, not %" PRIx64,
                             e->code, e->a, e->b, e->c, got, thread, wanted);
            }
        }
    }
}

void evaluate(const char *code, const uint64_t (*sources)[3], uint64_t *results, size_t count)
{
    load_expression(code);
    for (size_t done = 0; done < count; done += BATCH) {
        size_t batch = min_u64(BATCH, count - done);
        memcpy(device.in, sources + done, batch * sizeof *sources);
        assert_ok(launch("k", batch, 0));
        memcpy(results + done, device.out, batch * sizeof *results);
    }
}

uint64_t random_bits(void)
{
    seed = seed * UINT64_C(6364136223846793005) + 1;
    uint64_t mixed = (seed ^ seed >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fffffff : bits;
}

float float_of_bits(uint64_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double value_of_half(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? (1024.0 + fraction) * (1U << exponent) * 0x1p-25 : fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

uint16_t nearest_half(double value)
{
    uint16_t sign = signbit(value) ? 0x8000 : 0, below = 0;
    double size = fabs(value);
    if (isnan(value))
        return 0x7fff;
    if (size >= 65520)
        return sign | 0x7c00;
    for (uint16_t bit = 0x4000; bit; bit >>= 1)
        if (value_of_half(below | bit) <= size)
            below |= bit;
    double middle = (value_of_half(below) + value_of_half(below + 1)) / 2;
    return sign | (below + (size > middle || (size == middle && (below & 1))));
}
