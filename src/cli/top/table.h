/* Lays out a report (report.h) as text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "cli/top/screen.h"

/* Within a screen's size the least telling columns and the least busy tenants give way. */
void table_print(FILE *out, json_t *report, const struct screen_size *screen);
