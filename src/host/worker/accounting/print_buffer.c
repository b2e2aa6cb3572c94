#include "host/worker/accounting/print_buffer.h"

#include <pthread.h>

#include "host/worker/accounting/quota.h"
#include "host/worker/core/outbox.h"

/* The outbox has room for the text of a buffer of this size, at no charge. */
#define USUAL_SIZE MIB

CUresult print_buffer_charge(struct call *call, CUdevice device, uint64_t size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct charge charges[MOST_DEVICES];
    pthread_mutex_lock(&lock);
    CUresult status = charge_set(call, &charges[device], size - min_u64(size, USUAL_SIZE));
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(charges); i++)
        total += charges[i].size;
    outbox_allow_text(total);
    pthread_mutex_unlock(&lock);
    return status;
}
