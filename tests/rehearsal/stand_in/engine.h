/* The thread that plays the GPU, and the one lock of all the stand-in's state. */
#pragma once

void engine_lock(void);
void engine_unlock(void);

/* Unless it runs already. */
void engine_start(void);
