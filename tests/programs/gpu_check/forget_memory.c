/*
 * Gives the audit something to find. It erases one account of at least MIB from a tenant's
 * ledger, as a worker could once its guest had taken it over, and fails if there is none.
 *
 *   forget_memory LEDGER MIB
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/util.h"
#include "host/ledger.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: forget_memory LEDGER MIB");
    uint64_t least = strtoull(argv[2], NULL, 10) * MIB;
    int fd = open(argv[1], O_RDWR);
    if (fd < 0)
        err(2, "cannot open %s", argv[1]);
    struct ledger *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED)
        err(2, "cannot map %s", argv[1]);
    for (size_t entry = 0; entry < MOST_WORKERS; entry++) {
        for (size_t gpu = 0; gpu < MOST_GPUS; gpu++) {
            if (ledger->entries[entry].memory[gpu] >= least) {
                ledger->entries[entry].memory[gpu] = 0;
                return EXIT_SUCCESS;
            }
        }
    }
    return EXIT_FAILURE;
}
