#include "guest/cuda/pinned/pin_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "guest/core/capture.h"
#include "guest/core/session.h"
#include "guest/cuda/memory/addresses.h"
#include "guest/cuda/pinned/arena.h"
#include "guest/cuda/registered/page_moves.h"

/* Changed under both the session's lock and that of page_moves.h, and so read under either. */
static struct range_map pins;

/* Only the software device says where a kernel went wrong. */
static const struct pin *find_suspect(const char *explanation, bool *is_certain)
{
    const unsigned unreachable = PIN_PRIVATE | PIN_REGISTERED;
    const char *at = strstr(explanation, "address 0x");
    at = at ? at : strstr(explanation, "bytes at 0x");
    *is_certain = at;
    const struct pin *pin =
        at ? pin_find(strtoull(strstr(at, "0x"), NULL, 16), 1) : pin_next(NULL, PIN_PRIVATE, 0);
    if (!at && !pin)
        pin = pin_next(NULL, PIN_REGISTERED, 0);
    return pin && pin->kind & unreachable ? pin : NULL;
}

static bool explain_fault(const char *explanation, struct error *cause)
{
    bool is_certain;
    moves_lock();
    const struct pin *pin = find_suspect(explanation, &is_certain);
    if (pin) {
        const char *obstacle = pin->obstacle ? pin->obstacle : arena_obstacle();
        fail(cause, "It %s %s host memory, which kernels cannot reach because %s%s",
             is_certain ? "touched" : "may have touched",
             pin->kind == PIN_PRIVATE ? "pinned" : "registered",
             obstacle ? obstacle
                      : "it has another address on this link. Use the one that "
                        "cudaHostGetDevicePointer gives",
             is_certain ? "" : ". If it uses no such memory, the fault is its own");
    }
    moves_unlock();
    return pin;
}

CUresult pin_create(enum pin_kind kind, uint64_t size, unsigned flags, struct pin **pin)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t extent = kind == PIN_REGISTERED ? size : align_up(size, CHANNEL_PAGE);
    *pin = extent < size ? NULL : malloc(sizeof **pin);
    if (!*pin)
        return CUDA_ERROR_OUT_OF_MEMORY;
    **pin = (struct pin){
        .range.size = extent, .size = size, .context = context, .kind = kind, .flags = flags};
    (*pin)->traits.always_synchronizes = kind == PIN_MANAGED;
    return CUDA_SUCCESS;
}

void pin_add(struct pin *pin)
{
    calls_explain_addresses_with(explain_fault);
    /* A fork that has made its copies has none of this. */
    bool keeps_out_forks = pin->block && moves_keep_out_forks(500 * MILLISECOND);
    moves_lock();
    range_map_insert(&pins, &pin->range);
    moves_unlock();
    if (keeps_out_forks)
        moves_let_in_forks();
}

void pin_remove(struct pin *pin)
{
    moves_lock();
    range_map_remove(&pins, &pin->range);
    moves_unlock();
}

struct pin *pin_find(uint64_t address, uint64_t size)
{
    return (struct pin *)range_map_overlap(&pins, address, size);
}

struct pin *pin_starting_at(uint64_t address, unsigned kinds)
{
    struct pin *pin = (struct pin *)range_map_at(&pins, address);
    return pin && pin->kind & kinds && pin->context->opening ? pin : NULL;
}

CUresult pin_find_idle(const void *pointer, unsigned kinds, CUresult if_unknown, struct pin **pin)
{
    CUresult status = capture_check_unsafe_call();
    if (status == CUDA_SUCCESS)
        status = pin_starting_at((uintptr_t)pointer, kinds) ? contexts_drain_all() : if_unknown;
    *pin = pin_starting_at((uintptr_t)pointer, kinds);
    return status == CUDA_SUCCESS && !*pin ? if_unknown : status;
}

struct pin *pin_next(const struct context *context, unsigned kinds, uint64_t address)
{
    for (struct pin *pin; (pin = (struct pin *)range_map_next(&pins, address));) {
        if (pin->kind & kinds && (!context || pin->context == context))
            return pin;
        address = pin->range.start + pin->range.size;
    }
    return NULL;
}

bool pins_plan_copies(struct buffer *moves, struct error *error)
{
    uint64_t address = 0;
    for (struct pin *pin; (pin = pin_next(NULL, PIN_SHARED | PIN_MANAGED, address));) {
        address = pin->range.start + pin->range.size;
        struct move move = {.address = pin->range.start,
                            .size = pin->range.size,
                            .protection = PROT_READ | PROT_WRITE,
                            .pages = moves_new_pages(pin->range.size),
                            .place = pin->range.start};
        if (!moves_add(moves, move, error))
            return false;
    }
    return true;
}

void pins_forget_all(void)
{
    pins = (struct range_map){0};
}

enum space pinned_classify(uint64_t address, uint64_t size)
{
    const struct pin *pin = pin_find(address, 1);
    if (pin && range_within(address, size, pin->range.start, pin->size))
        return arena_contains(address) ? SPACE_SHARED : SPACE_PRIVATE;
    return pin || arena_contains(address) || addresses_are_for_private_pins(address)
               ? SPACE_INVALID
               : SPACE_PAGEABLE;
}

static uint64_t twin_address(const struct pin *pin, uint64_t address)
{
    return pin->twin ? pin->twin->range.start + (address - pin->range.start) : 0;
}

bool pinned_describe(uint64_t address, struct pointer_facts *facts)
{
    struct pin *pin = pin_find(address, 1);
    if (!pin || address - pin->range.start >= pin->size)
        return false;
    *facts = (struct pointer_facts){
        .type = pin->kind == PIN_MANAGED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .is_managed = pin->kind == PIN_MANAGED,
        .context = pin->context,
        .device = pin->context->ordinal,
        .start = pin->range.start,
        .size = pin->size,
        .on_device = arena_contains(address) ? address : twin_address(pin, address),
        .on_host = pin->kind == PIN_ALIAS ? twin_address(pin, address) : address,
        .traits = pin->kind == PIN_ALIAS ? &pin->twin->traits : &pin->traits,
        .is_read_only = pin->is_read_only,
    };
    return true;
}
