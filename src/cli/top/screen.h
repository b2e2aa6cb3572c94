/* Takes over the terminal, and gives it back as it was on leaving, on a signal and on Ctrl-Z. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct screen_size {
    unsigned columns, rows;
};

enum screen_event {
    SCREEN_TIME_UP,
    SCREEN_REDRAW,
    SCREEN_QUIT,
};

/* Whether standard output is a terminal that can be drawn on. */
bool screen_is_there(void);

void screen_enter(void);
void screen_leave(void);

struct screen_size screen_size(void);

/* Replaces what is shown with these lines, which must fit. */
void screen_show(const char *lines);

enum screen_event screen_wait(uint64_t deadline);
