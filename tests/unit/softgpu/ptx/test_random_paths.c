/*
 * Seeded programs of index arithmetic, branches and loads, checked against the same steps in C.
 * Their constants make values wrap in some blocks and not in others, which a path must notice.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "harness.h"

enum {
    PROGRAMS = 300,
    STATEMENTS = 24,
    REGISTERS =
        5, /* of each width; after them come the block's index, the thread's, and a constant */
    BLOCK = REGISTERS,
    THREAD,
    CONSTANT,
    THREADS = 36,
    WIDTH = 7,
    HEIGHT = 2,
    TOTAL = THREADS * WIDTH * HEIGHT,
    TABLE = 1 << 19, /* the middle of what the loads read, where the address's high word changes */
    TABLE_REACH = 1 << 16,
};

/* Its name, whether its result and its two sources are 64 bits wide, and what it computes. */
#define OPERATIONS(X)                                           \
    X("add.u32", 0, 0, 0, a + b)                                \
    X("sub.u32", 0, 0, 0, a - b)                                \
    X("mul.lo.u32", 0, 0, 0, (a * b))                           \
    X("and.b32", 0, 0, 0, (a & b))                              \
    X("or.b32", 0, 0, 0, a | b)                                 \
    X("xor.b32", 0, 0, 0, a ^ b)                                \
    X("shl.b32", 0, 0, 0, b < 32 ? a << b : 0)                  \
    X("shr.u32", 0, 0, 0, b < 32 ? a >> b : 0)                  \
    X("shr.s32", 0, 0, 0, (int32_t)a >> min_u64(b, 31))         \
    X("mul.wide.u32", 1, 0, 0, (a * b))                         \
    X("mul.wide.s32", 1, 0, 0, (int64_t)(int32_t)a *(int32_t)b) \
    X("add.u64", 1, 1, 1, a + b)                                \
    X("sub.u64", 1, 1, 1, a - b)                                \
    X("mul.lo.u64", 1, 1, 1, (a * b))                           \
    X("shl.b64", 1, 1, 0, b < 64 ? a << b : 0)

#define COMPARISONS(X)                                  \
    X("setp.eq.u32", 0, 0, 0, a == b)                   \
    X("setp.lt.u32", 0, 0, 0, a < b)                    \
    X("setp.le.u32", 0, 0, 0, a <= b)                   \
    X("setp.lt.s32", 0, 0, 0, (int32_t)a < (int32_t)b)  \
    X("setp.ge.s32", 0, 0, 0, (int32_t)a >= (int32_t)b) \
    X("setp.ne.u64", 0, 1, 1, a != b)                   \
    X("setp.lt.u64", 0, 1, 1, a < b)                    \
    X("setp.le.s64", 0, 1, 1, (int64_t)a <= (int64_t)b)

static const struct operation {
    const char *name;
    bool wide_result, wide_sources[2];
} operations[] = {
#define X(name, result, first, second, value) {name, result, {first, second}},
    OPERATIONS(X) COMPARISONS(X)
#undef X
};

enum {
    COMPARISON_COUNT = 8,
    FIRST_COMPARISON = COUNT_OF(operations) - COMPARISON_COUNT
};

static struct thread {
    uint64_t registers[2][CONSTANT + 1], hash;
    bool skips;
} threads[TOTAL];

static char text[16384];
static size_t length;

#define SAY(...) (length += (size_t)snprintf(text + length, sizeof text - length, __VA_ARGS__))

static uint64_t apply(unsigned operation, uint64_t a, uint64_t b)
{
#define X(name, result, first, second, value) (uint64_t)(value),
    const uint64_t values[] = {OPERATIONS(X) COMPARISONS(X)};
#undef X
    return operations[operation].wide_result ? values[operation] : (uint32_t)values[operation];
}

static uint64_t random_constant(void)
{
    static const uint64_t edges[] = {
        0, 0, 0, 0, 0, 32, UINT64_C(1) << 31, UINT64_C(1) << 32, UINT64_C(1) << 63};
    return edges[random_bits() % COUNT_OF(edges)] + random_bits() % 10 - 3;
}

/* Writes a random source, and returns its register. */
static unsigned say_source(bool wide, bool constant)
{
    uint64_t value = wide ? random_constant() : (uint32_t)random_constant();
    unsigned source = constant ? CONSTANT : random_bits() % CONSTANT;
    if (constant)
        SAY(", 0x%" PRIx64, value);
    else
        SAY(", %%r%s%u", wide ? "d" : "", source);
    for (unsigned i = 0; constant && i < TOTAL; i++)
        threads[i].registers[wide][CONSTANT] = value;
    return source;
}

static void say_operation(unsigned operation, unsigned target)
{
    const bool *wide = operations[operation].wide_sources,
               wide_result = operations[operation].wide_result;
    bool compares = operation >= FIRST_COMPARISON;
    SAY("%s %%%s%u", operations[operation].name, compares ? "p" : wide_result ? "rd" : "r", target);
    unsigned a = say_source(wide[0], false), b = say_source(wide[1], random_bits() % 3);
    SAY(";\n");
    for (struct thread *t = threads; t < threads + TOTAL; t++) {
        uint64_t value = apply(operation, t->registers[wide[0]][a], t->registers[wide[1]][b]);
        if (compares)
            t->skips = value;
        else if (!t->skips)
            t->registers[wide_result][target] = value;
    }
}

static void say_widening(unsigned target)
{
    bool is_signed = random_bits() % 2;
    SAY("cvt.%s %%rd%u", is_signed ? "s64.s32" : "u64.u32", target);
    unsigned source = say_source(false, false);
    SAY(";\n");
    for (struct thread *t = threads; t < threads + TOTAL; t++)
        if (!t->skips)
            t->registers[1][target] =
                is_signed ? (uint64_t)(int32_t)t->registers[0][source] : t->registers[0][source];
}

static void say_load_if_in_reach(unsigned index)
{
    for (const struct thread *t = threads; t < threads + TOTAL; t++)
        if (!t->skips && t->registers[1][index] + TABLE_REACH >= 2 * TABLE_REACH)
            return;
    SAY("add.u64 %%rd14, in, %%rd%u; ld.global.nc.u8 %%rd14, [%%rd14+%d];"
        "mad.lo.u64 %%rd15, %%rd15, 31, %%rd14;\n",
        index, TABLE);
    for (struct thread *t = threads; t < threads + TOTAL; t++)
        if (!t->skips)
            t->hash = t->hash * 31 + device.memory[TABLE + t->registers[1][index]];
}

static void say_statement(unsigned number)
{
    unsigned target = random_bits() % REGISTERS;
    bool guarded = random_bits() % 8 == 0;
    if (guarded) {
        say_operation(FIRST_COMPARISON + random_bits() % COMPARISON_COUNT, 0);
        SAY("@%%p0 bra past%u;\n", number);
    }
    if (random_bits() % 5 == 0)
        say_widening(target);
    else
        say_operation(random_bits() % FIRST_COMPARISON, target);
    say_load_if_in_reach(target);
    SAY("past%u: mad.lo.u64 %%rd15, %%rd15, 31, %%rd%u; mad.wide.u32 %%rd15, %%r%u, 7, %%rd15;\n",
        number, target, target);
    for (struct thread *t = threads; t < threads + TOTAL; t++) {
        t->hash = t->hash * 31 + t->registers[1][target] + t->registers[0][target] * 7;
        t->skips = false;
    }
}

static void start_program(void)
{
    length = 0;
    SAY("mov.u32 %%r%d, %%ctaid.x; mov.u32 %%r%d, thread; mov.u32 %%r0, %%ctaid.y; mov.u64 %%rd15, "
        "0;\n",
        BLOCK, THREAD);
    for (unsigned i = 1; i < REGISTERS; i++)
        SAY("mad.lo.u32 %%r%u, %%r%d, %u, %s;", i, BLOCK, 1U << i, i % 2 ? "thread" : "-9");
    for (unsigned i = 0; i < CONSTANT; i++)
        SAY("cvt.s64.s32 %%rd%u, %%r%u;", i, i);
    memset(threads, 0, sizeof threads);
    for (unsigned i = 0; i < TOTAL; i++) {
        uint64_t *narrow = threads[i].registers[0], *wide = threads[i].registers[1];
        narrow[0] = i / THREADS / WIDTH;
        narrow[BLOCK] = i / THREADS % WIDTH;
        narrow[THREAD] = i % THREADS;
        for (unsigned j = 1; j < REGISTERS; j++)
            narrow[j] = (uint32_t)((narrow[BLOCK] << j) + (j % 2 ? narrow[THREAD] : (uint64_t)-9));
        for (unsigned j = 0; j < CONSTANT; j++)
            wide[j] = (uint64_t)(int32_t)narrow[j];
    }
}

static void random_index_arithmetic_matches_c(void **state)
{
    for (unsigned i = TABLE - TABLE_REACH; i < TABLE + TABLE_REACH; i++)
        device.memory[i] = (uint8_t)random_bits();
    for (unsigned program = 0; program < PROGRAMS; program++) {
        start_program();
        for (unsigned i = 0; i <= program % STATEMENTS; i++)
            say_statement(i);
        device.launch.grid[0] = WIDTH;
        device.launch.grid[1] = HEIGHT;
        device.backwards = random_bits() % 2;
        assert_ok(run_body(THREADS,
                           "%s mov.u32 %%r0, %%ctaid.y; mad.lo.u32 %%r0, %%r0, %d, %%r%d;"
                           "mad.lo.u32 %%r0, %%r0, %d, thread; mad.wide.u32 mine, %%r0, 8, out;"
                           "st.global.u64 [mine], %%rd15;",
                           text, WIDTH, BLOCK, THREADS));
        for (unsigned i = 0; i < TOTAL; i++)
            if (((const uint64_t *)device.out)[i] != threads[i].hash)
                fail_msg("thread %u of block %u is wrong after\n%s", i % THREADS, i / THREADS,
                         text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_index_arithmetic_matches_c)};
    return run_in_every_mode(tests, COUNT_OF(tests));
}
