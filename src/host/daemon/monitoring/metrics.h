/* Writes a snapshot (snapshot.h) in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

/* Fills an empty buffer, which the caller owns. False if memory runs out. */
bool metrics_write(struct buffer *page);
