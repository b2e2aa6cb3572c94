/*
 * Work that a stream asks this process to do: host functions, and its side of copies with memory
 * that the worker cannot see. Threads, started on first need, do it without the session's lock,
 * whose holder may be waiting behind that very stream. One does the copies. As in CUDA, each
 * device's host functions run one at a time, and hold up nothing else.
 */
#pragma once

#include "guest/core/stream.h"

struct task {
    CUhostFn function;
    void *argument;
    uint64_t runs_after_fault; /* not a bool, since tasks are compared as bytes */
    /* Without a function: an upload has a source, a download a target, and a host copy both. */
    struct rows source, target;
    uint32_t fill_value, fill_size; /* a fill has these, and a target */
};

/* Queues the task in a stream that order_submit has accepted. The device's rows may be NULL. */
CUresult task_queue(const struct stream *stream, struct task task, const struct rows *device);

/* Before memory is unmapped: a failed or lying sync may have left tasks that would touch it. */
void tasks_forget_memory(uint64_t address, uint64_t size);
