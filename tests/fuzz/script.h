/*
 * An input that is a run of messages, each led by its length in 2 bytes. Linking this in makes
 * libFuzzer change them one at a time, so that those around them keep their meaning.
 */
#pragma once

#include "fuzz.h"

/* What a script's first message says: the channel's flags, and the scene that it was made from. */
struct setting {
    unsigned flags;
    char scene[32];
};

struct setting take_setting(struct input *script);
struct input take_message(struct input *script);

/* Makes a seed of each scene that tools/scenes.py has recorded, from the messages on one ring. */
void add_recordings(const char *ring);

void put_message(struct buffer *script, struct input message);

/* Makes a seed of a script that was built, and frees it. */
void add_script(struct buffer *script);
