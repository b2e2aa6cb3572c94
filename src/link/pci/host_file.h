/*
 * The file behind a VM's device, as vgpud uses it. It owns a descriptor, whose lock keeps a second
 * daemon out. Others can cut the file short, so it is read and written by system calls, which fail
 * where a mapping would kill the daemon.
 */
#pragma once

#include <sys/stat.h>

#include "channel/channel.h"
#include "link/pci/death_notice.h"

/* The size of a file that is missing or empty. Any other keeps its own. */
#define PCI_DEFAULT_SIZE (256 * MIB)

/* What an ivshmem device can have, and holds at least one slice. */
bool pci_size_check(uint64_t size, struct error *error);

/* As pci_host_wipe, for a file that no vgpud serves. Leaves one without vgpu's header alone. */
bool pci_file_wipe(const char *path, struct error *error);

struct host_file {
    int fd;
    uint64_t size;
    dev_t device;
    ino_t inode;
    uint8_t *huge_pages; /* a mapping after all on hugetlbfs, which has no write() */
    struct death_notice *notice;
};

/* Creates the file if it is missing, and gives it a size if it is empty. Retires another tenant's.
 */
bool host_file_open(struct host_file *file, const char *path, const char *tenant,
                    struct error *error);
void host_file_close(struct host_file *file);

/* Whether the path now names another file, or this one with another size. */
bool host_file_has_changed(const struct host_file *file, const char *path);

/* What cannot be read comes as zeros. */
void host_file_read(const struct host_file *file, uint64_t offset, void *board, size_t size);
bool host_file_write(const struct host_file *file, uint64_t offset, const void *board, size_t size);

/* Zeroes a slice, and gives its memory back where it can. */
bool host_file_clear(const struct host_file *file, uint64_t offset, uint64_t size);

/* For a file that its tenant has lost: clears it, and leaves it to the VM that may still map it. */
bool host_file_retire(const struct host_file *file, const char *path, struct error *error);

/* A slice for a worker, whose descriptor the caller owns. It is lent until every copy is gone. */
bool host_file_lend(const struct host_file *file, struct region *slice);
bool host_file_is_lent(const struct host_file *file, uint64_t offset, uint64_t size);
