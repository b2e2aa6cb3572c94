/*
 * An agent's side of the control protocol: which process has which slice, and what the host has
 * said. It owns the device, and the socket of each process that it has taken. Several agents can
 * share a device, because each writes only the boards of the slices that it has claimed.
 */
#pragma once

#include "link/pci/board.h"
#include "link/pci/device.h"
#include "link/pci/pace.h"

/* A process that has connected. */
struct client {
    int socket;
    uint64_t deadline; /* for the grant or refusal */
};

struct slice {
    enum {
        SLICE_NOT_OURS, /* and then the rest means nothing */
        SLICE_ASKED,
        SLICE_GRANTED
    } state;
    struct client client;
    int claim;
    uint64_t ticket;
};

struct slices {
    struct pci_device device;
    struct host_board host; /* the last whole one */
    struct slice slices[MOST_SLICES];
    unsigned count;
    bool may_write;       /* the header was there at the last look */
    uint64_t next_number; /* for tickets and beats */
    int claim_error;      /* errno, if the last search for a slice failed other than by EBUSY */
    struct pulse pulse;
    struct throttle *log;
};

/* Fails unless the device is there, and its host has not stopped. The caller keeps the throttle. */
bool slices_open(struct slices *slices, const char *device, struct throttle *log,
                 struct error *error);

/* Cuts off every process, and tells the host. */
void slices_close(struct slices *slices);

/* Reads the host's board and acts on it: grants, refuses, cuts off, and has slices cleared. */
void slices_listen(struct slices *slices, uint64_t now);

/* Tells the host what the agent's processes need, and that it is alive. */
void slices_publish(struct slices *slices);

/* Takes the client if a slice is free, and asks for its worker. */
bool slices_take(struct slices *slices, struct client client);

/* Why a client has waited in vain for a slice. */
void slices_explain_wait(const struct slices *slices, struct error *error);

/* The socket of the slice's process, or -1. */
int slices_socket(const struct slices *slices, unsigned index);

/* Closes that socket, and has the worker ended. */
void slices_release(struct slices *slices, unsigned index);

unsigned slices_count_in(const struct slices *slices, unsigned state);

/* Whether no slice is this agent's, and none is left for it to have cleared. */
bool slices_are_settled(const struct slices *slices);

/* Sends a process the reason, which the log gets too. */
void client_refuse(const struct client *client, const char *reason, struct throttle *log);
