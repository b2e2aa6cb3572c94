/* Runs the user's command as if nothing stood between it and its caller. */
#pragma once

/* Replaces this process. If that fails, says why and exits as a shell would. */
_Noreturn void child_exec(char **argv);

/* Runs it as a child, passes signals on to it, and returns its wait status. */
int child_supervise(char **argv);

/* Ends this process in the way that a wait status describes. */
_Noreturn void exit_like(int status);
