#include "guest/cuda/memory/device_mappings.h"

static struct range_map mappings;

void device_addresses_claim(struct claim *claim, uint64_t address, uint64_t size)
{
    claim_part(claim, &mappings, address, size);
}

void device_addresses_await(uint64_t address, uint64_t size)
{
    struct claim claim;
    device_addresses_claim(&claim, address, size);
    claim_end(&claim);
}

void device_mappings_add(struct device_mapping *mapping)
{
    range_map_insert(&mappings, &mapping->range);
}

void device_mappings_remove(uint64_t address, uint64_t size)
{
    range_map_free_within(&mappings, address, size);
}

void device_mappings_set_access(uint64_t address, uint64_t size, const CUmemAccessDesc *access)
{
    for (struct range *each = range_map_next(&mappings, address);
         each && each->start < address + size;
         each = range_map_next(&mappings, each->start + each->size))
        ((struct device_mapping *)each)->access[access->location.id] = access->flags;
}

bool device_mappings_cover(uint64_t address, uint64_t size)
{
    for (uint64_t next = address; next - address < size;) {
        const struct range *mapping = range_map_overlap(&mappings, next, 1);
        if (!mapping)
            return false;
        next = mapping->start + mapping->size;
    }
    return true;
}

bool device_mappings_describe(uint64_t address, const struct range *reservation,
                              struct pointer_facts *facts)
{
    struct device_mapping *mapping =
        (struct device_mapping *)range_map_overlap(&mappings, address, 1);
    if (!mapping)
        return false;
    unsigned access = mapping->access[context_top() ? context_top()->ordinal : mapping->device];
    *facts = (struct pointer_facts){
        .type = CU_MEMORYTYPE_DEVICE,
        .device = mapping->device,
        .start = reservation->start,
        .size = reservation->size,
        .on_device = access ? address : 0,
        .traits = &mapping->traits,
        .is_read_only = access == CU_MEM_ACCESS_FLAGS_PROT_READ,
        .mapping = &mapping->range,
        .physical_id = mapping->physical_id,
    };
    return true;
}
