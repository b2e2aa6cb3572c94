/* Arguments of the calls that make, change and end contexts. */
#pragma once

#include "objects.h"

/* Whether the sequence has set an attribute that a kernel has in every context. */
extern bool has_kernel_attributes;

/* Draws one, and tells whether the sequence has set any. */
int cache_preference(void);
extern bool has_cache_preference;

/* Whether the program has made a context of its own. */
bool has_several_contexts(void);

/* A live context, or NULL. */
CUcontext context(void);

unsigned context_flags(void);

/* For the calls that make, push, pop and end one. */
CUcontext *new_context(void);
CUcontext pushed_context(void);
CUcontext *popped_context(void);
CUcontext ending_context(void);

/* The device whose primary context is released, or reset. */
int released_device(void);
int reset_device(void);
