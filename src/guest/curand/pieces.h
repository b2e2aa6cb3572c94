/* A worker holds only so many bytes of answers at once, so a crowd of threads takes turns. */
#pragma once

#include <stddef.h>

void pieces_await_room(size_t size);
void pieces_give_back_room(size_t size);
