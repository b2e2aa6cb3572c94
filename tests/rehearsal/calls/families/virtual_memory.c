/* Reserving addresses, and mapping memory there. A reservation has room for one mapping. */
#include "buffers.h"

#define GRANULE ((int64_t)(2 * MIB))

static int free_reservation(const struct object *reservation)
{
    return cuMemAddressFree((CUdeviceptr)reservation->value, reservation->size);
}

static int release(const struct object *physical)
{
    return cuMemRelease((uintptr_t)physical->value);
}

static int unmap(const struct object *mapping)
{
    return cuMemUnmap((CUdeviceptr)mapping->value, mapping->size);
}

KIND(RESERVATION, "reservation", free_reservation);
KIND(PHYSICAL, "physical", release);
KIND(MAPPED, "mapped", unmap);

static CUmemLocation location(void)
{
    CUmemLocationType type = value(GOOD(CU_MEM_LOCATION_TYPE_DEVICE), BAD(0, 100));
    return (CUmemLocation){type, device()};
}

static CUmemAllocationProp *properties(void)
{
    CUmemAllocationType type = value(GOOD(CU_MEM_ALLOCATION_TYPE_PINNED), BAD(0, 100));
    return GIVEN(CUmemAllocationProp, .type = type, .location = location());
}

static size_t new_granule(void)
{
    return model()->size = value(GOOD(GRANULE), BAD(0, 1000, GRANULE + 4096, 4 * HUGE_SIZE));
}

static const CUmemAccessDesc full_access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                            CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

static void adopt_mapping(void *reservation)
{
    struct object *parent = reservation;
    MUST(cuMemSetAccess((CUdeviceptr)parent->value, GRANULE, &full_access, 1));
    const struct object *mapping = object_add(
        (struct object){MAPPED, .value = parent->value, .size = GRANULE, .parent = parent});
    buffer_fill(mapping);
    say("%s", mapping->name);
}

static CUdeviceptr shifted(void *start)
{
    int64_t shift = wrong(1) ? among(CHOICES(1, 4096)) : 0;
    if (shift)
        say("+%lld", (long long)shift);
    return (CUdeviceptr)start + shift;
}

static CUdeviceptr new_mapping(void)
{
    void *start = handle(RESERVATION);
    if (object_find(start, MAPPED))
        already_wrong();
    on_success(adopt_mapping, picked(RESERVATION));
    return shifted(start);
}

static bool was_never_mapped(const struct object *physical)
{
    return !physical->detail;
}

static void note_mapping(void *physical)
{
    ((struct object *)physical)->detail = true;
}

/* Two mappings of the same memory would be buffers that overlap. */
static void *unmapped_memory(void)
{
    struct object *physical = pick(PHYSICAL, was_never_mapped);
    on_success(note_mapping, physical);
    return or_null(physical->value);
}

static CUmemAccessDesc *access_right(void)
{
    CUmemLocation place = location();
    return GIVEN(CUmemAccessDesc, place, value(GOOD(full_access.flags), BAD(2, 100)));
}

#define EXTENT value(GOOD(GRANULE), BAD(0, 4096))

CALL(RARE, cuMemGetAllocationGranularity, OUT(size_t), properties(), between(0, 1, BAD(2, -1)));
CALL(USUAL, cuMemAddressReserve, made(RESERVATION), new_granule(),
     value(GOOD(0, 4096, 4 * GRANULE), BAD(3, 3 * GRANULE)), value(GOOD(0), BAD(1)), flags(0));
CALL(RARE, cuMemAddressFree, shifted(ending(RESERVATION)), EXTENT);
CALL(USUAL, cuMemCreate, made(PHYSICAL), new_granule(), properties(), flags(0));
CALL(RARE, cuMemRelease, (uintptr_t)ending(PHYSICAL));
CALL(USUAL, cuMemMap, new_mapping(), EXTENT, value(GOOD(0), BAD(4096, GRANULE)),
     (uintptr_t)unmapped_memory(), flags(0));
CALL(USUAL, cuMemUnmap, shifted(ending(MAPPED)), EXTENT);
CALL(USUAL, cuMemSetAccess, shifted(handle(MAPPED | RESERVATION)), EXTENT, access_right(),
     value(GOOD(1), BAD(0)));
