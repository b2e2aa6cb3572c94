#include "guest/cuda/modules/digest.h"

#include <string.h>

enum {
    BLOCK_SIZE = 128,
    ROUNDS = 12
};

static const uint64_t initial[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};

/* The order in which each round takes a block's words, as hexadecimal digits. */
static const uint64_t orders[10] = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0,
};

static inline uint64_t rotate(uint64_t word, unsigned bits)
{
    return word >> bits | word << (64 - bits);
}

static inline void mix(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, uint64_t x, uint64_t y)
{
    *d = rotate(*d ^ (*a += *b + x), 32);
    *b = rotate(*b ^ (*c += *d), 24);
    *d = rotate(*d ^ (*a += *b + y), 16);
    *b = rotate(*b ^ (*c += *d), 63);
}

static void absorb(uint64_t state[8], const uint8_t *block, uint64_t size_so_far, bool is_last)
{
    uint64_t words[16], work[16];
    memcpy(words, block, sizeof words);
    memcpy(work, state, sizeof initial);
    memcpy(work + 8, initial, sizeof initial);
    work[12] ^= size_so_far;
    work[14] ^= is_last ? UINT64_MAX : 0;
    /* Unrolled, every index is a constant. Four columns are mixed, then four diagonals. */
#pragma GCC unroll 12
    for (unsigned round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
            unsigned slant = i / 4, pair = orders[round % COUNT_OF(orders)] >> (56 - 8 * i) & 0xff;
            mix(&work[i % 4], &work[4 + (i + slant) % 4], &work[8 + (i + 2 * slant) % 4],
                &work[12 + (i + 3 * slant) % 4], words[pair >> 4], words[pair & 15]);
        }
    }
    for (unsigned i = 0; i < 8; i++)
        state[i] ^= work[i] ^ work[i + 8];
}

void digest_of(const void *head, size_t head_size, const void *body, size_t body_size,
               uint8_t digest[DIGEST_SIZE])
{
    uint64_t state[8], size = head_size + body_size, done = 0;
    memcpy(state, initial, sizeof state);
    state[0] ^= 0x01010000 | DIGEST_SIZE; /* sequential, and with no key */
    do {
        uint8_t block[BLOCK_SIZE] = {0};
        size_t from_head = done ? 0 : head_size, length = min_u64(size - done, BLOCK_SIZE);
        memcpy(block, head, from_head);
        memcpy(block + from_head, (const uint8_t *)body + (done + from_head - head_size),
               length - from_head);
        done += length;
        absorb(state, block, done, done == size);
    } while (done < size);
    memcpy(digest, state, DIGEST_SIZE);
}
