/* Arguments of the calls that make, change and end contexts. */
#pragma once

#include "objects.h"

/* Draws one, which is taken back when the sequence ends. */
int cache_preference(void);

/* Whether the program has made a context of its own. */
bool has_several_contexts(void);

/* A graph to instantiate in the current one. */
CUgraph instantiated(void);

/* A live context, or NULL. */
CUcontext context(void);

unsigned context_flags(void);

/* For the calls that make, push, pop and end one. */
CUcontext *new_context(void);
CUcontext pushed_context(void);
CUcontext *popped_context(void);
CUcontext *context_popped_by_first_form(void);
CUcontext ending_context(void);

/* The device whose primary context is released, or reset. */
int released_device(void);
int reset_device(void);
int reset_and_released_device(void);
