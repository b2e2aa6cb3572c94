/* A tenant's name and TLS secret, and the line of text that carries them to its guests. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum {
    TENANT_NAME_SIZE = 64,
    KEY_SECRET_SIZE = 32,
    KEY_TEXT_SIZE = 160,
};

struct key {
    char tenant[TENANT_NAME_SIZE];
    uint8_t secret[KEY_SECRET_SIZE];
};

/* A name becomes a folder's, and appears in the configuration of VMs, so few characters pass. */
bool tenant_name_check(const char *name, struct error *error);

bool key_generate(const char *tenant, struct key *key, struct error *error);
void key_format(const struct key *key, char text[KEY_TEXT_SIZE]);

/* Ignores what editors and shells add: white space, a byte order mark, UTF-16's zeros. */
bool key_parse(const char *bytes, size_t size, struct key *key, struct error *error);
bool key_read(const char *path, struct key *key, struct error *error);
