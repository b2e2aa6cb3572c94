/* Prints a report from NVML for people to read. */
#pragma once

#include <jansson.h>

void summary_print(const json_t *report);
