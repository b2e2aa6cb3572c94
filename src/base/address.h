/* The addresses that users type. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define DEFAULT_SOCKET "/run/vgpu/vgpu.sock"
#define DEFAULT_SERVER "unix:" DEFAULT_SOCKET

enum address_kind {
    ADDRESS_UNIX,
    ADDRESS_VSOCK,
    ADDRESS_TLS,
    ADDRESS_PCI,
};

struct address {
    enum address_kind kind;
    char text[400];           /* the whole address, in its one standard spelling */
    struct sockaddr_un local; /* unix */
    char host[256];           /* tls: a name, or an IP address without brackets */
    uint32_t cid;             /* vsock */
    uint32_t port;            /* vsock, tls */
};

/* Reads any of the forms, as a user has typed it. It opens nothing and looks up no name. */
bool address_parse(const char *text, struct address *address, struct error *error);

/* Reads an address's own text again, in which each byte of a path stands for itself. */
bool address_parse_stored(const char *text, struct address *address, struct error *error);

/* Reads an address that a user has typed for vgpud to listen on, in which a path is made canonical.
 */
bool address_parse_for_host(const char *text, struct address *address, struct error *error);

/* Reads a bare "HOST:PORT", as an address whose socket is like a tls:// one's. */
bool address_parse_tcp(const char *typed, struct address *address, struct error *error);

/* Whether two of vgpud's addresses lead to one place, with the folders and links as they are now.
 */
bool address_same(const struct address *a, const struct address *b);

/* What follows "unix:" or "pci:". */
const char *address_path(const struct address *address);

/* VGPU_SERVER, or NULL if it is unset or empty. */
const char *server_from_environment(void);

/* Reads "unix:PATH". */
bool unix_address_parse(const char *text, struct sockaddr_un *address, struct error *error);
