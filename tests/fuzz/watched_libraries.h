/*
 * Stands between the worker and the described libraries, and ends the run if a call is given a
 * pointer that could lead to the worker's own memory. It keeps count across the fuzzer's children.
 */
#pragma once

void watch_libraries(void);
void require_every_call_reached(void);
