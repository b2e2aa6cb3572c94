/* A real pci_host on a scratch file, whose workers are processes that only hold their slices. */
#pragma once

#include "link/pci/board.h"
#include "link/pci/host.h"

extern struct rig {
    char folder[64], path[96];
    int fd; /* of the file */
    struct pci_host *host;
    pid_t workers[256]; /* in the order of their starts; 0 once reaped */
    unsigned starts;
    struct region last_slice;
    unsigned last_flags;
    const char *refusal; /* fails each start, if set */
    bool stubborn;       /* new workers ignore their sockets */
} rig;

/* The first makes only the folder. */
int rig_prepare(void **state);
int rig_start(void **state);
int rig_stop(void **state);
#define HOST_TEST(test) cmocka_unit_test_setup_teardown(test, rig_start, rig_stop)
#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, rig_prepare, rig_stop)

struct pci_host *rig_open(const char *path, struct error *error);
void rig_restart_host(void);

/* Ticks until that worker has ended and the host has published it. Returns its wait status. */
int rig_reap(unsigned worker);

void create_file(const char *path, uint64_t size, const char *text);
uint64_t word_at(int fd, uint64_t offset);
void set_word_at(int fd, uint64_t offset, uint64_t word);
void assert_mentions(const char *text, const char *part);
