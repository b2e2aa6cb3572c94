/* Plays the scene that is named. Without such a scene, it lists them all. */
#include <stdio.h>

#include "scenes.h"

int main(int argc, char **argv)
{
    const struct scene *scene = argc > 1 ? scene_find(argv[1]) : NULL;
    if (!scene) {
        for (scene = scenes; scene->name; scene++)
            puts(scene->name);
        return argc > 1;
    }
    int line = scene_play(scene);
    if (line)
        fprintf(stderr, "scenes.c:%d: this went wrong\n", line);
    return line != 0;
}
