#include "link/stream/key_proof.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

/* The list's length, the binder's, and the binder. */
#define BINDERS_SIZE (2 + 1 + DIGEST_SIZE)

void key_proof_take(const uint8_t *hello, size_t size, struct key_proof *proof)
{
    if (size < BINDERS_SIZE)
        return;
    SHA256(hello, size - BINDERS_SIZE, proof->hello_digest);
    memcpy(proof->binder, hello + size - DIGEST_SIZE, DIGEST_SIZE);
}

/* Replaces the secret with its HMAC of the data. */
static bool mix(uint8_t secret[DIGEST_SIZE], const void *data, size_t size)
{
    uint8_t key[DIGEST_SIZE];
    memcpy(key, secret, sizeof key);
    return HMAC(EVP_sha256(), key, sizeof key, data, size, secret, NULL);
}

/* HKDF-Expand-Label, for one block. */
static bool expand(uint8_t secret[DIGEST_SIZE], const char *label, const uint8_t *context,
                   uint8_t context_size)
{
    uint8_t info[64] = {0, DIGEST_SIZE, strlen(label)};
    uint8_t *end = mempcpy(info + 3, label, strlen(label));
    *end++ = context_size;
    end = mempcpy(end, context, context_size);
    *end++ = 1;
    return mix(secret, info, end - info);
}

bool key_proof_holds(const struct key_proof *proof, const struct key *key)
{
    uint8_t secret[DIGEST_SIZE] = {0}, empty[DIGEST_SIZE];
    return SHA256((const uint8_t *)"", 0, empty) && mix(secret, key->secret, sizeof key->secret) &&
           expand(secret, "tls13 ext binder", empty, sizeof empty) &&
           expand(secret, "tls13 finished", empty, 0) &&
           mix(secret, proof->hello_digest, sizeof proof->hello_digest) &&
           CRYPTO_memcmp(secret, proof->binder, sizeof secret) == 0;
}
