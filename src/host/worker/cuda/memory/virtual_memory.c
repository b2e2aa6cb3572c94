/* The guest's own address reservations and mappings, inside the window. They outlive contexts. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/clearing.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/driver/device.h"

#define RESERVATION_ALIGNMENT (2 * MIB)

struct physical {
    struct object object;
    CUmemGenericAllocationHandle driver;
    struct charge charge;
    uint64_t size;
    _Atomic uint64_t references; /* its handle and its mappings, any of which keeps the memory */
};

struct mapping {
    struct range range;
    struct physical *physical;
    bool is_busy;         /* a job is making or undoing it */
    struct mapping *next; /* in that job */
};

struct creation {
    struct job job;
    uint32_t id;
    struct physical *physical;
};

struct range_job {
    struct job job;
    uint64_t address, size, offset;
    struct mapping *mappings;
    struct hold *hold; /* of the memory that is being mapped */
    CUmemAccessDesc access;
};

static struct range_map mappings;

CUresult handle_address_reserve(struct call *call, const struct address_reserve_request *request,
                                struct address_reserve_reply *reply)
{
    (void)call;
    if (!request->size || request->alignment & (request->alignment - 1))
        return CUDA_ERROR_INVALID_VALUE;
    struct area *area = malloc(sizeof *area);
    if (!area)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *area = (struct area){.range.size = request->size, .kind = AREA_RESERVATION};
    if (!window_place(area, max_u64(request->alignment, RESERVATION_ALIGNMENT), request->hint)) {
        free(area);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    reply->address = area->range.start;
    return CUDA_SUCCESS;
}

CUresult handle_address_free(struct call *call, const struct address_free_request *request)
{
    (void)call;
    struct area *area = window_find(request->address, request->size, AREA_RESERVATION);
    if (!area || area->range.size != request->size ||
        range_map_overlap(&mappings, request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    window_remove(area);
    free(area);
    return CUDA_SUCCESS;
}

/* Within a change (overhead.h), on any thread. */
static void let_go(struct physical *physical)
{
    if (--physical->references)
        return;
    charge_force(&physical->charge, 0);
    free(physical);
}

static void release_physical(void *released)
{
    struct physical *physical = released;
    overhead_begin_change();
    /* What the driver will not release stays in the ledger until we end. */
    if (backend.cuMemRelease(physical->driver) == CUDA_SUCCESS)
        let_go(physical);
    overhead_end_change();
}

static bool is_quick_to_release(const struct physical *physical)
{
    return (physical->size <= LARGEST_QUICK_SIZE || physical->references > 1) &&
           overhead_is_settled(physical->charge.device);
}

static void destroy_physical(struct object *object)
{
    struct physical *physical = (struct physical *)object;
    if (is_quick_to_release(physical))
        release_physical(physical);
    else
        release_later(NULL, release_physical, NULL, physical);
}

static CUresult run_creation(struct job *job)
{
    struct physical *physical = ((struct creation *)job)->physical;
    struct new_memory memory = {.size = physical->size, .charge = &physical->charge};
    CUresult status = cleared_memory_create(&job->call, &memory);
    physical->driver = memory.physical;
    return status;
}

static CUresult finish_creation(struct job *job, CUresult status)
{
    const struct creation *creation = (struct creation *)job;
    struct object *object = &creation->physical->object;
    if (status != CUDA_SUCCESS) {
        free(object);
        return status;
    }
    return handle_bind_late(object,
                            (struct object){HANDLE_PHYSICAL, creation->id, NULL, destroy_physical});
}

CUresult handle_physical_create(struct call *call, const struct physical_create_request *request)
{
    static const struct job_kind kind = {.run = run_creation, .finish = finish_creation};
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    struct creation *creation = malloc(sizeof *creation);
    if (!creation || !(creation->physical = malloc(sizeof *creation->physical))) {
        free(creation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    creation->id = request->physical;
    *creation->physical = (struct physical){
        .charge = {CHARGE_CREATED, device, 0}, .size = request->size, .references = 1};
    session.has_had_context = true;
    return job_start(&creation->job, &kind, call);
}

static CUresult run_release(struct job *job)
{
    (void)job;
    releases_await_briefly();
    return CUDA_SUCCESS;
}

/* Once it is answered, the tenant's other programs can have the memory. */
CUresult handle_physical_release(struct call *call, const struct physical_release_request *request)
{
    static const struct job_kind kind = {.run = run_release};
    bool is_quick = is_quick_to_release(handle_get(request->physical));
    handle_destroy(request->physical);
    struct job *job = is_quick ? NULL : malloc(sizeof *job);
    return job ? job_start(job, &kind, call) : CUDA_SUCCESS;
}

/* Programs grow a reservation by making another right behind it, and map across both. */
static bool is_reserved(uint64_t address, uint64_t size)
{
    if (!size || !window_contains(address, size))
        return false;
    for (uint64_t next = address; next < address + size;) {
        const struct area *area = window_find(next, 1, AREA_RESERVATION);
        if (!area)
            return false;
        next = area->range.start + area->range.size;
    }
    return true;
}

static struct range_job *create_range_job(uint64_t address, uint64_t size)
{
    struct range_job *job = calloc(1, sizeof *job);
    if (job) {
        job->address = address;
        job->size = size;
    }
    return job;
}

/* Keeps the mappings or forgets them. */
static void settle(struct mapping *mapping, bool is_mapped)
{
    for (struct mapping *next; mapping; mapping = next) {
        next = mapping->next;
        mapping->is_busy = false;
        if (!is_mapped) {
            range_map_remove(&mappings, &mapping->range);
            free(mapping);
        }
    }
}

static CUresult run_map(struct job *base)
{
    const struct range_job *job = (struct range_job *)base;
    struct physical *physical = job->mappings->physical;
    CUresult status = backend.cuMemMap(job->address, job->size, job->offset, physical->driver, 0);
    physical->references += status == CUDA_SUCCESS;
    return status;
}

static CUresult finish_map(struct job *base, CUresult status)
{
    const struct range_job *job = (struct range_job *)base;
    settle(job->mappings, status == CUDA_SUCCESS);
    hold_release(job->hold);
    return status;
}

CUresult handle_address_map(struct call *call, const struct address_map_request *request)
{
    static const struct job_kind kind = {.run = run_map, .finish = finish_map};
    if (!is_reserved(request->address, request->size) ||
        range_map_overlap(&mappings, request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    struct range_job *job = create_range_job(request->address, request->size);
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!job || !mapping || !(job->hold = handle_hold(request->physical))) {
        free(job);
        free(mapping);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *mapping = (struct mapping){.range = {.start = request->address, .size = request->size},
                                .physical = handle_get(request->physical),
                                .is_busy = true};
    range_map_insert(&mappings, &mapping->range);
    job->mappings = mapping;
    job->offset = request->offset;
    return job_do(&job->job, &kind, call, request->size <= LARGEST_QUICK_SIZE);
}

/* A driver that unmapped part of one would keep memory that is no longer charged. */
static bool splits_mapping(uint64_t address)
{
    const struct range *range = range_map_overlap(&mappings, address, 1);
    return range && range->start != address;
}

/* Sets aside the range's mappings, and adds up their sizes. False if another job has one. */
static bool take_mappings(struct range_job *job, uint64_t *mapped)
{
    uint64_t next = job->address, end = job->address + job->size;
    for (struct mapping *mapping;
         next < end && (mapping = (struct mapping *)range_map_overlap(&mappings, next, end - next));
         next = mapping->range.start + mapping->range.size) {
        if (mapping->is_busy) {
            settle(job->mappings, true);
            return false;
        }
        mapping->is_busy = true;
        mapping->next = job->mappings;
        job->mappings = mapping;
        *mapped += mapping->range.size;
    }
    return true;
}

static CUresult run_unmap(struct job *base)
{
    const struct range_job *job = (struct range_job *)base;
    overhead_begin_change();
    CUresult status = backend.cuMemUnmap(job->address, job->size);
    for (struct mapping *each = job->mappings; each && status == CUDA_SUCCESS; each = each->next)
        let_go(each->physical);
    overhead_end_change();
    return status;
}

static CUresult finish_unmap(struct job *job, CUresult status)
{
    settle(((struct range_job *)job)->mappings, status != CUDA_SUCCESS);
    return status;
}

CUresult handle_address_unmap(struct call *call, const struct address_unmap_request *request)
{
    static const struct job_kind kind = {.run = run_unmap, .finish = finish_unmap};
    if (!is_reserved(request->address, request->size) || splits_mapping(request->address) ||
        splits_mapping(request->address + request->size))
        return CUDA_ERROR_INVALID_VALUE;
    struct range_job *job = create_range_job(request->address, request->size);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t mapped = 0;
    if (!take_mappings(job, &mapped)) {
        free(job);
        return CUDA_ERROR_INVALID_VALUE;
    }
    /* Nothing keeps a gap empty during a job. */
    return job_do(&job->job, &kind, call, mapped <= LARGEST_QUICK_SIZE || mapped < request->size);
}

static CUresult run_set_access(struct job *base)
{
    const struct range_job *job = (struct range_job *)base;
    return backend.cuMemSetAccess(job->address, job->size, &job->access, 1);
}

CUresult handle_address_set_access(struct call *call,
                                   const struct address_set_access_request *request)
{
    static const struct job_kind kind = {.run = run_set_access};
    if (!is_reserved(request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    struct range_job *job = create_range_job(request->address, request->size);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->access = (CUmemAccessDesc){device_memory_kind(device).location, request->access};
    return job_do(&job->job, &kind, call, request->size <= LARGEST_QUICK_SIZE);
}

ORDERINGS({MESSAGE_ADDRESS_FREE, .standing = backlog_standing_beside_kernels})
