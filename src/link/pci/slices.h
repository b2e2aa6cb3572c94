/*
 * An agent's side of the control protocol: which process has which slice, and what the host has
 * said. It owns the device, and the socket of each process that it has taken. Several agents can
 * share a device, because each writes only the boards that it has locked.
 */
#pragma once

#include "link/pci/claims.h"

/* A process that has connected. */
struct client {
    int socket;
    uint64_t deadline; /* for the grant or refusal */
    bool is_trusted;   /* with a descriptor that maps the whole region */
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
    bool is_pumped;
    struct region granted;       /* the claim's range, or a pumped process's own memory */
    struct loan_request request; /* which is not answered yet, if it has a kind */
};

struct slices {
    struct claims claims;
    struct slice slices[MOST_SLICES];
    unsigned count;
    int claim_error; /* errno, if the last search for a slice failed other than by EBUSY */
    struct pulse pulse;
    bool is_silent;          /* as the processes were last told */
    struct pulse unreadable; /* of the host's board */
    struct throttle *log;
    bool quiet; /* set by the caller if the log is the programs' stderr, where they say it too */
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

/* Whether the agent must copy this client's rings, as nothing would keep it to its slice. */
bool slices_pump_for(const struct slices *slices, const struct client *client);

/* Takes the client if a slice is free, and asks for its worker. */
bool slices_take(struct slices *slices, struct client client);

/* Why a client has waited in vain for a slice. */
void slices_explain_wait(const struct slices *slices, struct error *error);

/* The socket of the slice's process, or -1. */
int slices_socket(const struct slices *slices, unsigned index);

/* Takes what the process has sent, which slices_listen then answers. */
void slices_hear(struct slices *slices, unsigned index, uint64_t now);

/* Whether a process waits for something that the host is about to do. */
bool slices_await_host(const struct slices *slices);

/* Closes that socket, and has the worker ended. */
void slices_release(struct slices *slices, unsigned index);

unsigned slices_count_in(const struct slices *slices, unsigned state);

/* Whether no slice is this agent's, and none is left for it to have cleared. */
bool slices_are_settled(const struct slices *slices);

/* Sends a process the reason, which the log gets too. */
void slices_refuse(const struct slices *slices, const struct client *client, const char *reason);
