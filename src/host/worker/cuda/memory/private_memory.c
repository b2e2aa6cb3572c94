#include "host/worker/cuda/memory/private_memory.h"

#include "host/worker/core/context.h"
#include "host/worker/cuda/memory/clearing.h"
#include "host/worker/cuda/memory/secret_place.h"
#include "protocol/terms.h"

/* Apart from where memory is cleared, as the kernels that work here may leave the address behind.
 */
static struct place {
    CUdeviceptr address;
    uint64_t size;
} places[MOST_DEVICES];

CUresult private_memory_take(struct call *call, uint64_t size, struct private_memory *memory)
{
    CUdevice device = call->context->device;
    struct place *place = &places[device];
    CUresult status = place->address
                          ? CUDA_SUCCESS
                          : secret_place_reserve(call, device, &place->address, &place->size);
    if (status != CUDA_SUCCESS)
        return status;
    if (size > place->size)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = (struct private_memory){place->address, {CHARGE_CREATED, device, 0}};
    struct new_memory made = {.size = align_up(size, call->context->granularity),
                              .charge = &memory->charge};
    status = cleared_memory_create(call, &made);
    return status == CUDA_SUCCESS ? cleared_memory_map(&made, place->address) : status;
}

void private_memory_give_back(struct private_memory *memory)
{
    cleared_memory_unmap(memory->address, &memory->charge);
}
