#include "compute_engine.h"

#include <string.h>

#include "board.h"
#include "interrupts.h"
#include "semaphore.h"
#include "tasks.h"

enum method {
    PAYLOAD_LOWER = 0x158,
    PAYLOAD_UPPER = 0x15c,
    SEMAPHORE_LOWER = 0x160,
    SEMAPHORE_UPPER = 0x164,
    SEMAPHORE_EXECUTE = 0x168,
    UPLOAD_WIDTH = 0x180,
    UPLOAD_HEIGHT = 0x184,
    UPLOAD_TARGET_UPPER = 0x188,
    UPLOAD_TARGET_LOWER = 0x18c,
    UPLOAD_PITCH = 0x190,
    UPLOAD_BEGIN = 0x1b0,
    UPLOAD_WORD = 0x1b4,
    UPLOAD_SEMAPHORE_UPPER = 0x1dc,
    UPLOAD_SEMAPHORE_LOWER = 0x1e0,
    UPLOAD_PAYLOAD = 0x1e4,
    TASK_LOWER = 0x2b4,
    TASK_UPPER = 0x2b8,
    TASK_ACTION = 0x2c0,
    INLINE_TASK_UPPER = 0x318,
    INLINE_TASK_LOWER = 0x31c,
    INLINE_TASK_WORDS = 0x320,
    REPORT_UPPER = 0x1b00,
    REPORT_LOWER = 0x1b04,
    REPORT_PAYLOAD = 0x1b08,
    REPORT_EXECUTE = 0x1b0c,
    /* The driver's two macros feed an upload: with one word, as a fill, or from memory, as a copy.
     */
    REPEAT_COUNT = 0x3800,
    REPEAT_WORD = 0x3804,
    FEED_UPPER = 0x3808,
    FEED_LOWER_THEN_COUNT = 0x380c,
};

enum {
    TRAP = 3,
    UPLOAD_RELEASES = 2,
};

static void upload(struct registers *registers, uint32_t word)
{
    uint64_t width = register_get(registers, UPLOAD_WIDTH);
    uint64_t size = width * register_get(registers, UPLOAD_HEIGHT);
    uint64_t target = register_pair(registers, UPLOAD_TARGET_UPPER, UPLOAD_TARGET_LOWER);
    for (unsigned taken = 0; taken < sizeof word && registers->inline_done < size;) {
        uint64_t row = registers->inline_done / width, column = registers->inline_done % width;
        uint64_t count = min_u64(sizeof word - taken, width - column);
        gpu_fill(target + row * register_get(registers, UPLOAD_PITCH) + column,
                 (char *)&word + taken, count, count);
        taken += count;
        registers->inline_done += count;
    }
    uint32_t begin = register_get(registers, UPLOAD_BEGIN);
    if (registers->inline_done == size && bits(begin, 5, 4) == UPLOAD_RELEASES)
        semaphore_release(&(struct semaphore){
            .address = register_pair(registers, UPLOAD_SEMAPHORE_UPPER, UPLOAD_SEMAPHORE_LOWER),
            .payload = register_get(registers, UPLOAD_PAYLOAD),
            .has_time = !bits(begin, 12, 12),
            .reduction = bits(begin, 1, 1) ? reduction_of_compute(bits(begin, 15, 13)) : REDUCE_NOT,
        });
}

static void feed(struct registers *registers, uint32_t count)
{
    for (; count; count--) {
        uint32_t word = 0;
        /* The last word may reach past the end of the memory. */
        for (unsigned i = 0; i < sizeof word; i++) {
            const uint8_t *byte = gpu_find(registers->feed++, 1);
            word |= byte ? (uint32_t)*byte << 8 * i : 0;
        }
        upload(registers, word);
    }
}

static void execute_semaphore(const struct registers *registers, uint32_t word)
{
    bool is_wide = bits(word, 12, 12);
    if (bits(word, 1, 0) == 0)
        semaphore_release(&(struct semaphore){
            .address = register_pair(registers, SEMAPHORE_UPPER, SEMAPHORE_LOWER),
            .payload = is_wide ? register_pair(registers, PAYLOAD_UPPER, PAYLOAD_LOWER)
                               : register_get(registers, PAYLOAD_LOWER),
            .is_wide = is_wide || bits(word, 4, 3) == 2,
            .has_time = bits(word, 4, 3) == 0,
            .reduction = bits(word, 6, 6) ? reduction_of_compute(bits(word, 9, 7)) : REDUCE_NOT,
        });
    if (bits(word, 2, 2) || bits(word, 1, 0) == TRAP || bits(word, 14, 13))
        interrupts_raise();
}

static void report(const struct registers *registers, uint32_t word)
{
    if (bits(word, 1, 0) == 0)
        semaphore_release(&(struct semaphore){
            .address = register_pair(registers, REPORT_UPPER, REPORT_LOWER),
            .payload = register_get(registers, REPORT_PAYLOAD),
            .has_time = !bits(word, 28, 28),
            .reduction = bits(word, 3, 3) ? reduction_of_compute(bits(word, 11, 9)) : REDUCE_NOT,
        });
    if (bits(word, 20, 19) || bits(word, 1, 0) == TRAP)
        interrupts_raise();
}

static void load_inline_task(const struct registers *registers, unsigned offset)
{
    uint32_t upper = register_get(registers, INLINE_TASK_UPPER);
    uint64_t address =
        ((uint64_t)bits(upper, 8, 0) << 32 | register_get(registers, INLINE_TASK_LOWER)) << 8;
    size_t size = bits(upper, 30, 30) ? TASK_SIZE : 256;
    if (offset + 4 != size)
        return;
    memcpy(gpu_bytes(address, size), &registers->words[INLINE_TASK_WORDS / 4], size);
    task_act(address, TASK_COPY_AND_SCHEDULE);
}

void compute_engine_execute(struct registers *registers, unsigned method, uint32_t word)
{
    switch (method) {
    case UPLOAD_BEGIN:
        registers->inline_done = 0;
        break;
    case UPLOAD_WORD:
        upload(registers, word);
        break;
    case REPEAT_WORD:
        for (uint32_t left = register_get(registers, REPEAT_COUNT); left; left--)
            upload(registers, word);
        break;
    case FEED_UPPER:
        registers->feed = 0;
        break;
    case FEED_LOWER_THEN_COUNT:
        if (registers->feed)
            feed(registers, word);
        else
            registers->feed = register_pair(registers, FEED_UPPER, FEED_LOWER_THEN_COUNT);
        break;
    case SEMAPHORE_EXECUTE:
        execute_semaphore(registers, word);
        break;
    case REPORT_EXECUTE:
        report(registers, word);
        break;
    case TASK_ACTION:
        task_act(register_pair(registers, TASK_UPPER, TASK_LOWER) << 8, bits(word, 3, 0));
        break;
    default:
        if (method >= INLINE_TASK_WORDS && method < INLINE_TASK_WORDS + TASK_SIZE)
            load_inline_task(registers, method - INLINE_TASK_WORDS);
        else if (method > FEED_LOWER_THEN_COUNT)
            give_up("the driver has called an unknown macro, %#x", method);
    }
}
