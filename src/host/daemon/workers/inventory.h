/* Tells the operator which of NVIDIA's libraries the host has. */
#pragma once

/* It looks only for their files: loading them all would take seconds, and gigabytes. */
void inventory_log(void);
