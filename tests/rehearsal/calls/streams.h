/* Streams as arguments. A step's work is done before the next step, so no result is a race's. */
#pragma once

#include "objects.h"

/* One that the program made, or a default one. */
CUstream stream(void);

/* The same, but most often one that is capturing, or is not. */
CUstream capturing_stream(void);
CUstream idle_stream(void);

/* The same for a kernel or a graph. */
CUstream launch_stream(void);

/* Tells the step where its work goes, if no argument does. */
void uses_stream(CUstream stream);
void uses_default_stream(void);

/* The step's stream. */
CUstream used_stream(void);

bool is_capturing(CUstream stream);
bool any_capture(void);

/* Whether two streams have been capturing at once, so that a graph may have parallel branches. */
bool captures_have_overlapped(void);

/* A host function. The line of the step in which it runs says so. */
void count_host_call(void *argument);

/* Waits for the step's work, and gives its status. */
int streams_settle(void);

/* Says which streams are capturing, and how many host functions have
 * run. */
void streams_report(void);

void streams_start_step(void);
void streams_end_captures(void);
