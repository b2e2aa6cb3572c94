/* The rate of bulk copies. A figure is printed only if the bytes have arrived. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

static void *device;
static uint8_t *host;

/* An upload from pageable memory may return before its bytes have arrived. */
static void upload(void)
{
    MUST(cudaMemcpy(device, host, BULK_SIZE, cudaMemcpyHostToDevice));
    MUST(cudaStreamSynchronize(NULL));
}

static void download(void)
{
    MUST(cudaMemcpy(host, device, BULK_SIZE, cudaMemcpyDeviceToHost));
}

static void measure_copy(const char *name, void (*copy)(void))
{
    uint8_t *expected = patterned(BULK_SIZE);
    MUST(cudaMalloc(&device, BULK_SIZE));
    memcpy(host, expected, BULK_SIZE);
    if (copy == download) {
        upload();
        memset(host, 0, BULK_SIZE);
    }
    struct samples times = time_step(copy);
    if (copy == upload) {
        memset(host, 0, BULK_SIZE);
        download();
    }
    require(!memcmp(host, expected, BULK_SIZE), "the comparison of what was copied");
    report_rate(name, times, BULK_SIZE);
    MUST(cudaFree(device));
    free(expected);
}

static void measure_pageable(const char *name)
{
    host = patterned(BULK_SIZE);
    measure_copy(name, strstr(name, "upload") ? upload : download);
    free(host);
}

static void measure_pinned(const char *name)
{
    MUST(cudaMallocHost((void **)&host, BULK_SIZE));
    measure_copy(name, strstr(name, "upload") ? upload : download);
    MUST(cudaFreeHost(host));
}

int main(int argc, char **argv)
{
    static const struct measurement all[] = {
        {"pageable-upload", measure_pageable},
        {"pageable-download", measure_pageable},
        {"pinned-upload", measure_pinned},
        {"pinned-download", measure_pinned},
    };
    return measure_main(argc, argv, all, COUNT_OF(all));
}
