#include "copy_engine.h"

#include <string.h>

#include "board.h"
#include "interrupts.h"
#include "semaphore.h"

enum method {
    SEMAPHORE_UPPER = 0x240,
    SEMAPHORE_LOWER = 0x244,
    PAYLOAD_LOWER = 0x248,
    PAYLOAD_UPPER = 0x24c,
    LAUNCH = 0x300,
    SOURCE_UPPER = 0x400,
    SOURCE_LOWER = 0x404,
    TARGET_UPPER = 0x408,
    TARGET_LOWER = 0x40c,
    SOURCE_PITCH = 0x410,
    TARGET_PITCH = 0x414,
    WIDTH = 0x418,
    HEIGHT = 0x41c,
    CONSTANT = 0x700, /* and a second after it */
    COMPONENTS = 0x708,
};

enum {
    FIRST_CONSTANT = 4, /* among the sources of a component */
    SEMAPHORE_WITH_TIME = 2,
};

/* Returns the size of an element, each component of which is one of the two constants. */
static unsigned make_element(const struct registers *registers, char element[16])
{
    uint32_t components = register_get(registers, COMPONENTS);
    unsigned size = bits(components, 17, 16) + 1, count = bits(components, 25, 24) + 1;
    for (unsigned i = 0; i < count; i++) {
        unsigned constant = bits(components, 4 * i + 2, 4 * i) - FIRST_CONSTANT;
        if (constant > 1)
            give_up("the copy engine cannot rearrange elements (%#x)", components);
        memcpy(element + i * size, &registers->words[CONSTANT / 4 + constant], size);
    }
    return size * count;
}

static void transfer(const struct registers *registers, uint32_t launch)
{
    if (bits(launch, 8, 7) != 3)
        give_up("the copy engine cannot reach arrays");
    char element[16];
    unsigned element_size = bits(launch, 10, 10) ? make_element(registers, element) : 0;
    uint64_t from = register_pair(registers, SOURCE_UPPER, SOURCE_LOWER);
    uint64_t to = register_pair(registers, TARGET_UPPER, TARGET_LOWER);
    uint64_t width = register_get(registers, WIDTH);
    for (uint32_t rows = bits(launch, 9, 9) ? register_get(registers, HEIGHT) : 1; rows; rows--) {
        if (element_size)
            gpu_fill(to, element, element_size, width * element_size);
        else
            gpu_copy(to, from, width);
        from += register_get(registers, SOURCE_PITCH);
        to += register_get(registers, TARGET_PITCH);
    }
}

void copy_engine_execute(const struct registers *registers, unsigned method, uint32_t word)
{
    if (method != LAUNCH)
        return;
    if (bits(word, 1, 0))
        transfer(registers, word);
    bool is_wide = bits(word, 27, 27);
    if (bits(word, 4, 3))
        semaphore_release(&(struct semaphore){
            .address = register_pair(registers, SEMAPHORE_UPPER, SEMAPHORE_LOWER),
            .payload = is_wide ? register_pair(registers, PAYLOAD_UPPER, PAYLOAD_LOWER)
                               : register_get(registers, PAYLOAD_LOWER),
            .is_wide = is_wide,
            .has_time = bits(word, 4, 3) == SEMAPHORE_WITH_TIME,
            .reduction = bits(word, 19, 19) ? reduction_of_channel(bits(word, 17, 14)) : REDUCE_NOT,
        });
    if (bits(word, 6, 5))
        interrupts_raise();
}
