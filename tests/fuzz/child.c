#include "child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];
_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);
int __wrap_sched_yield(void);

static struct outcome {
    bool ended_well;
    uint8_t counters[];
} * outcome;

static size_t counter_count(void)
{
    return (uintptr_t)__stop___sancov_cntrs - (uintptr_t)__start___sancov_cntrs;
}

/* ASan's memcpy would object to the padding between the counters. */
__attribute__((no_sanitize("address", "undefined"))) static void copy_counters(volatile uint8_t *to,
                                                                               const uint8_t *from)
{
    for (size_t i = 0, count = counter_count(); i < count; i++)
        to[i] = from[i];
}

void __wrap__exit(int status)
{
    if (outcome) {
        copy_counters(outcome->counters, __start___sancov_cntrs);
        outcome->ended_well = true;
    }
    __real__exit(status);
}

/* On a busy machine, each yield would cost more than the whole input. */
int __wrap_sched_yield(void)
{
    return 0;
}

void run_in_child(void (*function)(struct input), struct input input)
{
    if (!outcome)
        outcome = mmap(NULL, sizeof *outcome + counter_count(), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(outcome != MAP_FAILED);
    outcome->ended_well = false;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        function(input);
        _exit(0);
    }
    while (waitpid(child, NULL, 0) < 0)
        REQUIRE(errno == EINTR);
    REQUIRE(outcome->ended_well);
    copy_counters(__start___sancov_cntrs, outcome->counters);
}
