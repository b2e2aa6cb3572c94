/*
 * A caller's proof that it holds a tenant's key: the binder at the end of its TLS hello (RFC 8446,
 * 4.2.11.2). A relay takes it from the hello, and vgpud checks it before it gives that relay the
 * key.
 */
#pragma once

#include "link/stream/key.h"

enum {
    DIGEST_SIZE = 32
};

struct key_proof {
    char tenant[TENANT_NAME_SIZE];
    uint8_t hello_digest[DIGEST_SIZE];
    uint8_t binder[DIGEST_SIZE];
};

/* Fills in all but the tenant. A hello that does not offer just one key gives a false proof. */
void key_proof_take(const uint8_t *hello, size_t size, struct key_proof *proof);

bool key_proof_holds(const struct key_proof *proof, const struct key *key);
