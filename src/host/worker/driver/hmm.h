/*
 * The sandbox's layer "hmm". With heterogeneous memory management, a guest's kernel could read and
 * write all of its worker's memory, where its quota and turns are kept.
 */
#pragma once

#include "base/error.h"

/* Once the driver has started: fails if the layer is on, and a device can still do that. */
bool hmm_check(struct error *error);
