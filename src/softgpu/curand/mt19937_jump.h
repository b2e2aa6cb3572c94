/* The recurrence of Matsumoto and Nishimura's MT19937, and a long jump along it. */
#pragma once

#include <stdint.h>

enum {
    MT_WORDS = 624
};

/* Replaces the state by the next 624 words. */
void mt19937_twist(uint32_t state[MT_WORDS]);

/* Moves it on by 2 to the 2,048 words. */
void mt19937_jump(uint32_t state[MT_WORDS]);
