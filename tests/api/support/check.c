#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *device_copy_of(const void *bytes, size_t size)
{
    void *memory = device_alloc(size);
    device_write(memory, bytes, size);
    return memory;
}

uint32_t device_word(const void *word)
{
    uint32_t value;
    device_read(&value, word, sizeof value);
    return value;
}

static void check_words(const void *memory, size_t count, uint32_t value, bool compare)
{
    uint32_t *words = malloc(count * sizeof *words);
    device_read(words, memory, count * sizeof *words);
    for (size_t i = 0; compare && i < count; i++)
        if (words[i] != value)
            fail_msg("word %zu is %#x, not %#x", i, words[i], value);
    free(words);
}

void assert_words(const void *memory, size_t count, uint32_t value)
{
    check_words(memory, count, value, true);
}

bool kernels_run(void)
{
    return !getenv("REHEARSAL");
}

uint32_t by_kernel(uint32_t amount)
{
    return kernels_run() ? amount : 0;
}

void require_kernels(void)
{
    if (!kernels_run())
        skip();
}

void assert_computed_at(uint64_t actual, uint64_t expected, const char *file, int line)
{
    if (kernels_run())
        _assert_int_equal(actual, expected, file, line);
}

void assert_computed_words(const void *memory, size_t count, uint32_t value)
{
    check_words(memory, count, value, kernels_run());
}

void observe_as(const char *name, long long value)
{
    print_message("observed: %s = %lld\n", name, value);
}

uint8_t *pattern(size_t size, unsigned seed)
{
    uint8_t *bytes = malloc(size);
    uint32_t state = seed;
    for (size_t i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(state >> 24);
    }
    return bytes;
}

void on_another_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, function, argument));
    assert_ok(pthread_join(thread, NULL));
}

int in_child_process(int (*function)(void))
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* cmocka's handlers would carry on with the next test. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        alarm(60);
        _exit(function());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
