/* Short programs that between them cause every message of the protocol. Each takes a process. */
#pragma once

struct scene {
    const char *name;
    void (*play)(void);
};

/* It ends with one that has no name. */
extern const struct scene scenes[];

const struct scene *scene_find(const char *name);

/* Goes on to the end whatever happens. Returns the line of the first surprise, or 0. */
int scene_play(const struct scene *scene);
