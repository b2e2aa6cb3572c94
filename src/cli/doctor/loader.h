/* Asks this machine's loader what it would make of a file, as "ldd -r" does, without running it. */
#pragma once

#include "base/buffer.h"
#include "cli/doctor/binary.h"

/*
 * Adds a finding for whatever keeps the file from loading. The folders, which may be NULL, are
 * searched first. "libraries" gets the path of each library in the order of loading, each with its
 * terminator, and is the caller's to free.
 */
void check_loading(const struct binary *binary, const char *first_folders, bool needs_every_symbol,
                   struct buffer *libraries);
