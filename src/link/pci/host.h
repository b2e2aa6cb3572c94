/*
 * The host's end of the PCI link: serves one VM through the file behind its ivshmem device.
 *
 * A pci_host owns the file's descriptor and one socket per worker, whose closing ends that worker.
 * The caller owns the workers, calls from one thread, and reports each one that it has reaped.
 */
#pragma once

#include <sys/types.h>

#include "channel/channel.h"

/*
 * Returns the worker's id, or -1 and a reason that the guest is shown. With 0 and a reason, it is
 * asked again if a worker ends within PLACE_PATIENCE. Keeps no descriptor.
 */
typedef pid_t start_worker_fn(void *tenant, int socket, const struct region *region, unsigned flags,
                              struct error *error);

struct pci_host;

struct pci_host *pci_host_open(const char *file, const char *tenant_name, start_worker_fn *start,
                               void *tenant, struct error *error);

/* Answers the guest. Returns the nanoseconds until the next tick is due; an early one is harmless.
 */
uint64_t pci_host_tick(struct pci_host *host);

/* Ignores a process that is not one of this host's workers. */
void pci_host_worker_ended(struct pci_host *host, pid_t pid);

/*
 * Before the close, when the tenant loses the file: kills its workers, clears its data, and puts a
 * new file in its place, which the old VM does not map.
 */
void pci_host_wipe(struct pci_host *host);

/* Tells the workers to end, and the guest that they have. The file stays. */
void pci_host_close(struct pci_host *host);
