#include "facts.h"

#include <stddef.h>

#include "board.h"

static void look_up(struct fact *facts, uint32_t count, const struct fact *known,
                    size_t known_count, uint32_t otherwise)
{
    for (uint32_t i = 0; i < count; i++) {
        facts[i].value = otherwise;
        for (size_t j = 0; j < known_count; j++)
            if (known[j].index == facts[i].index)
                facts[i].value = known[j].value;
    }
}

void facts_of_processor(struct fact *facts, uint32_t count)
{
    static const struct fact known[] = {
        {0x03, 256}, /* the alignment of buffers */
        {0x09, 2},   /* pairs of multiprocessors in a cluster */
        {0x0a, 128}, /* banks of registers */
        {0x0b, 512}, /* registers in a bank */
        {0x0c, GPU_CAPABILITY},
        {0x0d, 64},  /* warps on a multiprocessor */
        {0x0e, 32},  /* threads in a warp */
        {0x13, 4},   /* schedulers in a multiprocessor */
        {0x14, 8},   /* clusters in the whole chip */
        {0x15, 12},  /* its memory partitions */
        {0x17, 9},   /* its pairs in a cluster */
        {0x1d, 512}, /* cores */
        {0x20, 2},   /* multiprocessors in a pair */
        {0x2c, 64},  /* subcontexts */
        {0x2d, 2},   /* those of the older kind */
        {0x2e, 64},  /* those of one engine */
        {0x3a, 3},   /* groups of pairs in a cluster */
    };
    look_up(facts, count, known, COUNT_OF(known), 1);
}

void facts_of_memory(unsigned gpu, struct fact *facts, uint32_t count)
{
    const uint32_t total = GPU_MEMORY / KIB, unused = total - gpu_memory_used(gpu) / KIB;
    const struct fact known[] = {
        {0x04, 20},              /* partitions */
        {0x05, 128 * GIB / KIB}, /* the aperture */
        {0x07, total},           /* RAM */
        {0x08, total},           /* all RAM */
        {0x09, total},           /* the heap */
        {0x0b, 5120},            /* the width of the bus */
        {0x0d, 0x16},            /* HBM3 */
        {0x16, unused},          /* of the heap */
        {0x19, 10},              /* pairs of partitions */
        {0x1b, 50 * MIB},        /* the L2 cache */
        {0x1d, 127 * GIB / KIB}, /* unused of the aperture */
        {0x20, total},           /* usable RAM */
        {0x22, 20},              /* cache controllers */
        {0x23, 80},              /* cache slices */
    };
    look_up(facts, count, known, COUNT_OF(known), 0);
}

void facts_of_bus(unsigned gpu, struct fact *facts, uint32_t count)
{
    const struct fact known[] = {
        {0x00, 3}, /* PCI Express */
        {0x0f, gpu_bus(gpu)},
    };
    look_up(facts, count, known, COUNT_OF(known), 0);
}
