#include "guest/cuda/memory/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "guest/core/session.h"
#include "guest/cuda/memory/device_mappings.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/pools/pool_memory.h"

static struct range_map spans;

struct memory_span *memory_span_around(uint64_t address)
{
    return (struct memory_span *)range_map_overlap(&spans, address, 1);
}

static bool is_device_memory(uint64_t address, uint64_t size)
{
    const struct memory_span *span = memory_span_around(address);
    if (span && span->kind == SPAN_RESERVATION)
        return device_mappings_cover(address, size);
    return span && range_within(address, size, span->range.start, span->range.size);
}

static bool is_own_address(uint64_t address)
{
    unsigned char resident;
    return mincore((void *)(address & ~(uint64_t)(CHANNEL_PAGE - 1)), 1, &resident) == 0 ||
           errno != ENOMEM;
}

enum space memory_classify(uint64_t address, uint64_t size, CUmemorytype claimed)
{
    if (range_within(address, 1, session.window, session.window_size))
        return is_device_memory(address, size) ? SPACE_DEVICE : SPACE_INVALID;
    /* A variable's address may also be one of the program's own, and then the claim decides. */
    if (memory_span_around(address) && (claimed != CU_MEMORYTYPE_HOST || !is_own_address(address)))
        return is_device_memory(address, size) ? SPACE_DEVICE : SPACE_INVALID;
    enum space space = address < CHANNEL_PAGE ? SPACE_INVALID : pinned_classify(address, size);
    return claimed == CU_MEMORYTYPE_DEVICE && space == SPACE_PAGEABLE ? SPACE_INVALID : space;
}

enum space memory_classify_fill(struct rows *rows, uint32_t element_size)
{
    if (__builtin_mul_overflow(rows->width, element_size, &rows->width) || !rows_extent(rows) ||
        (rows->address | (rows->height > 1 ? rows->pitch : 0)) % element_size)
        return SPACE_INVALID;
    return memory_classify(rows->address, rows_extent(rows), CU_MEMORYTYPE_DEVICE);
}

bool memory_is_foreign_variable(uint64_t address, const struct context *context)
{
    const struct memory_span *span = memory_span_around(address);
    return span && span->kind == SPAN_VARIABLE && span->context != context;
}

bool memory_describe(uint64_t address, struct pointer_facts *facts)
{
    struct memory_span *span = memory_span_around(address);
    if (span && span->kind == SPAN_RESERVATION)
        return device_mappings_describe(address, &span->range, facts);
    const struct pool *pool = span && span->piece ? span->piece->pool : NULL;
    if (span)
        *facts = (struct pointer_facts){
            .type = CU_MEMORYTYPE_DEVICE,
            .context = span->context,
            .device = pool ? pool->device : span->context->ordinal,
            .start = span->range.start,
            .size = span->range.size,
            .on_device = address,
            .pool = pool ? pool->object.handle : NULL,
            .traits = &span->traits,
        };
    return span;
}

static void forget_context(const struct context *context)
{
    uint64_t address = 0;
    for (struct memory_span *span;
         (span = (struct memory_span *)range_map_next(&spans, address));) {
        address = span->range.start + span->range.size;
        if (span->context == context)
            memory_remove_span(span);
    }
}

CUresult memory_add_span(struct memory_span model)
{
    static struct context_watcher watcher = {.at[BEFORE_CLOSE] = forget_context};
    contexts_watch(&watcher);
    const struct range *range = &model.range;
    if (!range->size || range->start + range->size < range->start ||
        range_map_overlap(&spans, range->start, range->size))
        return CUDA_ERROR_ALREADY_MAPPED;
    struct memory_span *span = malloc(sizeof *span);
    if (!span)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *span = model;
    list_init(&span->link);
    range_map_insert(&spans, &span->range);
    return CUDA_SUCCESS;
}

struct memory_span *memory_span_at(uint64_t address, enum span_kind kind)
{
    struct memory_span *span = (struct memory_span *)range_map_at(&spans, address);
    return span && span->kind == kind ? span : NULL;
}

void memory_remove_span(struct memory_span *span)
{
    list_remove(&span->link);
    range_map_remove(&spans, &span->range);
    free(span);
}

void memory_forget_variables(struct list *variables)
{
    for (struct list *link; (link = list_pop(variables));)
        memory_remove_span(CONTAINER_OF(link, struct memory_span, link));
}
