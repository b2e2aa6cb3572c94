/*
 * Serves a program that may not map the device. The program gets a region of its own, and a thread
 * of the agent copies between the rings there and those of the slice.
 */
#pragma once

#include "channel/channel.h"

/*
 * The caller keeps its descriptors, and gets a socket that stands in for the program's: either
 * one's closing ends the pump and closes the other, and bytes on it wake the program.
 * Returns -1 on failure.
 */
int ring_pump_start(int program_socket, const struct region *programs, const struct region *slice,
                    struct error *error);
