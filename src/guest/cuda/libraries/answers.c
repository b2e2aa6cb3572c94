#include "guest/cuda/libraries/answers.h"

#include <stdlib.h>

#include "base/hash.h"

#define MOST_KEPT (32 * MIB)

enum {
    BUCKETS = 16384
};

struct entry {
    struct entry *next;
    size_t question_size, outputs_size;
    int32_t status;
    uint8_t bytes[]; /* the question, and then the outputs */
};

static struct entry *buckets[BUCKETS];
static size_t kept;

static struct entry **bucket_of(struct bytes question)
{
    return &buckets[hash_bytes(question.data, question.size) % BUCKETS];
}

bool answers_recall(struct bytes question, struct answer *answer)
{
    for (const struct entry *entry = *bucket_of(question); entry; entry = entry->next)
        if (entry->question_size == question.size &&
            !memcmp(entry->bytes, question.data, question.size)) {
            *answer =
                (struct answer){entry->status, {entry->bytes + question.size, entry->outputs_size}};
            return true;
        }
    return false;
}

static void forget_all(void)
{
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct entry *entry; (entry = buckets[i]); free(entry))
            buckets[i] = entry->next;
    kept = 0;
}

void answers_keep(struct bytes question, struct answer answer)
{
    size_t size = sizeof(struct entry) + question.size + answer.outputs.size;
    if (kept + size > MOST_KEPT)
        forget_all();
    struct entry *entry = malloc(size), **bucket = bucket_of(question);
    if (!entry)
        return;
    *entry = (struct entry){*bucket, question.size, answer.outputs.size, answer.status};
    memcpy(entry->bytes, question.data, question.size);
    if (answer.outputs.size)
        memcpy(entry->bytes + question.size, answer.outputs.data, answer.outputs.size);
    *bucket = entry;
    kept += size;
}
