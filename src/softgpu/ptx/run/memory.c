/* Memory access a lane at a time: the general case behind the vector paths, and atomics. */
#include "softgpu/ptx/run/machine.h"

static bool span_holds(const struct ptx_span *span, uint64_t address)
{
    return address - span->address < span->size;
}

/* Local memory is no span, because each lane sees its own. */
bool find_span(struct warp *warp, uint64_t address, struct ptx_span *span)
{
    struct ptx_executor *executor = warp->executor;
    uint64_t window = address >> 32;
    if (window == WINDOW_SHARED) {
        *span = (struct ptx_span){window << 32, executor->shared_bytes, executor->shared, true};
        return span_holds(span, address);
    }
    if (window == WINDOW_PARAM) {
        *span = (struct ptx_span){window << 32, executor->kernel->info.parameter_bytes,
                                  executor->parameters.bytes, false};
        return span_holds(span, address);
    }
    for (unsigned i = 0; i < executor->spans_resolved && i < RECENT_SPANS; i++) {
        if (span_holds(&executor->recent_spans[i], address)) {
            *span = executor->recent_spans[i];
            return true;
        }
    }
    struct ptx_span found;
    if (window >= WINDOW_SHARED ||
        !executor->launch->resolve(executor->launch->memory, address, &found) ||
        !span_holds(&found, address))
        return false;
    *span = executor->recent_spans[executor->spans_resolved++ % RECENT_SPANS] = found;
    return true;
}

static uint8_t *translate(struct warp *warp, struct ptx_span *span, unsigned lane, uint64_t address,
                          unsigned bytes, bool writes)
{
    uint32_t local_bytes = warp->executor->local_bytes;
    if (address >> 32 == WINDOW_LOCAL)
        return range_within((uint32_t)address, bytes, 0, local_bytes)
                   ? warp->local + (size_t)lane * local_bytes + (uint32_t)address
                   : NULL;
    if (!span_holds(span, address) && !find_span(warp, address, span))
        return NULL;
    if (!range_within(address, bytes, span->address, span->size) || (writes && !span->writable))
        return NULL;
    return span->host + (address - span->address);
}

uint8_t *locate_lane(struct warp *warp, const struct op *op, unsigned lane, enum space space,
                     uint64_t address, unsigned bytes, bool writes)
{
    if (space != SPACE_GENERIC)
        address = (uint64_t)(space == SPACE_SHARED ? WINDOW_SHARED : WINDOW_LOCAL) << 32 |
                  (uint32_t)address;
    bool misaligned = address & (bytes - 1);
    uint8_t *host = misaligned ? NULL
                               : translate(warp, &warp->executor->spans[op->hint], lane, address,
                                           bytes, writes);
    if (host)
        return host;
    const char *window = address >> 32 == WINDOW_SHARED  ? "shared "
                         : address >> 32 == WINDOW_LOCAL ? "local "
                                                         : "";
    warp_fault(warp, op, lane, misaligned ? PTX_MISALIGNED_ADDRESS : PTX_ILLEGAL_ADDRESS,
               "%s %u-byte %s at %saddress 0x%llx", misaligned ? "misaligned" : "illegal", bytes,
               writes ? "write" : "read", window,
               (unsigned long long)(*window ? (uint32_t)address : address));
    return NULL;
}

/* One instruction each, so that another thread never sees part of a value. */
static uint64_t load_whole(const uint8_t *host, unsigned bytes)
{
    switch (bytes) {
    case 1:
        return __atomic_load_n(host, __ATOMIC_RELAXED);
    case 2:
        return __atomic_load_n((const uint16_t *)host, __ATOMIC_RELAXED);
    case 4:
        return __atomic_load_n((const uint32_t *)host, __ATOMIC_RELAXED);
    default:
        return __atomic_load_n((const uint64_t *)host, __ATOMIC_RELAXED);
    }
}

static void store_whole(uint8_t *host, const uint32_t words[4], unsigned bytes)
{
    if (bytes == 1)
        *host = (uint8_t)words[0];
    else if (bytes == 2)
        memcpy(host, words, 2);
    else if (bytes == 4)
        memcpy(host, words, 4);
    else if (bytes == 8)
        memcpy(host, words, 8);
    else
        memcpy(host, words, 16);
}

const struct op *access_by_lane(const struct op *op, uint8_t *rows, struct warp *warp,
                                unsigned bytes, bool writes)
{
    unsigned count = (bytes + 3) / 4, address_at = writes ? 0 : count, data_at = writes ? 2 : 0;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t address =
            lane_pair(ROW(address_at), ROW(address_at + 1), lane) + (int32_t)op->immediate;
        uint8_t *host = locate_lane(warp, op, lane, op->variant, address, bytes, writes);
        if (!host)
            return NULL;
        uint32_t words[4] = {0};
        if (writes) {
            for (unsigned i = 0; i < count; i++)
                words[i] = ROW(data_at + i)[lane];
            store_whole(host, words, bytes);
            continue;
        }
        uint64_t first = load_whole(host, bytes);
        memcpy(words, bytes == 16 ? (const void *)host : &first, bytes == 16 ? 16 : 8);
        for (unsigned i = 0; i < count; i++)
            ROW(data_at + i)[lane] = words[i];
    }
    return op + 1;
}

const struct op *load_halves_by_lane(const struct op *op, uint8_t *rows, struct warp *warp)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t address = lane_pair(ROW(1), ROW(2), lane) + (int32_t)op->immediate;
        const uint8_t *low = locate_lane(warp, op, lane, op->variant, address, 2, false);
        const uint8_t *high = locate_lane(warp, op, lane, op->variant, address + 2, 2, false);
        if (!low || !high)
            return NULL;
        ROW(0)[lane] = (uint32_t)(load_whole(low, 2) | load_whole(high, 2) << 16);
    }
    return op + 1;
}

static bool swap_if_unchanged(uint8_t *host, uint64_t old, uint64_t value, unsigned bytes)
{
    if (bytes == 2)
        return __sync_bool_compare_and_swap((uint16_t *)host, (uint16_t)old, (uint16_t)value);
    if (bytes == 4)
        return __sync_bool_compare_and_swap((uint32_t *)host, (uint32_t)old, (uint32_t)value);
    return __sync_bool_compare_and_swap((uint64_t *)host, old, value);
}

HANDLER(run_atomic)
{
    union options options = {.word = op->immediate};
    unsigned bytes = type_bits(options.type) / 8;
    FOR_EACH_LANE (lane, warp->active) {
        uint8_t *host = locate_lane(warp, op, lane, SPACE_GENERIC, lane_pair(ROW(2), ROW(3), lane),
                                    bytes, true);
        if (!host)
            return NULL;
        uint64_t old, b = lane_pair(ROW(4), ROW(5), lane), c = lane_pair(ROW(6), ROW(7), lane);
        do
            old = load_whole(host, bytes);
        while (!swap_if_unchanged(host, old, scalar_combine(old, b, c, options), bytes));
        ROW(0)[lane] = (uint32_t)old;
        ROW(1)[lane] = (uint32_t)(old >> 32);
    }
    return NEXT;
}

/* Only the bytes that are read have to exist. */
static const uint8_t *locate_copy_source(struct warp *warp, const struct op *op, unsigned lane,
                                         uint64_t address, unsigned bytes)
{
    if (bytes == op->variant || (address & (op->variant - 1)))
        return locate_lane(warp, op, lane, SPACE_GENERIC, address, op->variant, false);
    const uint8_t *host =
        translate(warp, &warp->executor->spans[op->hint], lane, address, bytes, false);
    return host ? host : locate_lane(warp, op, lane, SPACE_GENERIC, address, op->variant, false);
}

const struct op *copy_by_lane(const struct op *op, uint8_t *rows, struct warp *warp)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t bytes = (uint32_t)min_u64(ROW(3)[lane], op->variant), words[4] = {0};
        if (bytes) {
            uint64_t address = lane_pair(ROW(0), ROW(1), lane) + (int32_t)op->immediate;
            const uint8_t *from = locate_copy_source(warp, op, lane, address, bytes);
            if (!from)
                return NULL;
            memcpy(words, from, bytes);
        }
        uint8_t *to = locate_lane(warp, op, lane, SPACE_SHARED, ROW(2)[lane], op->variant, true);
        if (!to)
            return NULL;
        store_whole(to, words, op->variant);
    }
    return op + 1;
}

/* Lane n gives the address of row n % 8 of matrix n / 8, and a row is the words of four lanes. */
const struct op *matrix_by_lane(const struct op *op, uint8_t *rows, struct warp *warp, bool writes)
{
    unsigned count = 8 * (op->variant >> MATRIX_COUNT_SHIFT), address_at = writes ? 0 : 4,
             data_at = writes ? 2 : 0;
    uint8_t *hosts[WARP_SIZE];
    for (unsigned lane = 0; lane < count; lane++) {
        uint64_t address =
            lane_pair(ROW(address_at), ROW(address_at + 1), lane) + (int32_t)op->immediate;
        hosts[lane] = locate_lane(warp, op, lane, op->variant & SPACE_MASK, address, 16, writes);
        if (!hosts[lane])
            return NULL;
    }
    for (unsigned lane = 0; lane < count; lane++) {
        void *words = ROW(data_at + lane / 8) + lane % 8 * 4;
        memcpy(writes ? hosts[lane] : words, writes ? words : hosts[lane], 16);
    }
    return op + 1;
}

HANDLER(run_store_matrix)
{
    return matrix_by_lane(op, rows, warp, true);
}

HANDLER(run_copy_bulk)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t to = lane_pair(ROW(0), ROW(1), lane), from = lane_pair(ROW(2), ROW(3), lane);
        for (uint64_t done = 0; done < ROW(4)[lane]; done += 16) {
            const uint8_t *source =
                locate_lane(warp, op, lane, SPACE_GENERIC, from + done, 16, false);
            uint8_t *target = locate_lane(warp, op, lane, SPACE_GENERIC, to + done, 16, true);
            if (!source || !target)
                return NULL;
            memmove(target, source, 16);
        }
    }
    return NEXT;
}

HANDLER(run_fence)
{
    atomic_thread_fence(memory_order_seq_cst);
    return NEXT;
}

handler_table memory_handlers = {
    [OP_ATOMIC] = run_atomic,
    [OP_STORE_MATRIX] = run_store_matrix,
    [OP_COPY_BULK] = run_copy_bulk,
    [OP_FENCE] = run_fence,
};
