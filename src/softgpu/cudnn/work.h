/*
 * Queues a computation on tensors. When its turn comes, each operand is checked and copied into
 * doubles with no gaps, the last dimension changing fastest, so that a computation knows no format
 * and no layout. What it writes is then scaled and stored.
 */
#pragma once

#include "softgpu/cudnn/tensor.h"

#include "softgpu/driver/order/command.h"

enum {
    MOST_WORK_OPERANDS = 16,
};

struct work_operand {
    struct tensor tensor; /* with a rank of 0, if there is no such operand */
    uint64_t address;
    bool is_read, is_written;
    double alpha, beta; /* what is stored is alpha times the value, and beta times what was there */
};

/* Each kind of work puts this first in a struct of its own, which holds no pointer to itself. */
struct work {
    struct command command; /* set by work_submit */

    /*
     * It has each operand's values, which start as 0 unless they are read, or NULL for one that is
     * absent. It returns false only when out of memory.
     */
    bool (*compute)(const struct work *work, struct context *context, double *const values[]);
    struct work_operand operands[MOST_WORK_OPERANDS];
};

struct work_operand work_input(struct tensor tensor, const void *address);
struct work_operand work_output(struct tensor tensor, void *address, double alpha, double beta);
struct work_operand work_update(struct tensor tensor, void *address); /* read, then replaced */
struct work_operand work_temporary(struct tensor tensor);             /* in no device memory */

/* An output with a caller's alpha and beta. If either is NULL, it is a bad parameter. */
struct work_operand work_scaled(struct tensor tensor, void *address, const void *alpha,
                                const void *beta);

/* The operand, or none if its address is NULL. */
struct work_operand work_optional(struct work_operand operand);

/* A caller's alpha or beta, which is a double for a tensor of doubles, and else a float. */
double work_scalar(const struct tensor *tensor, const void *scalar);

/* Queues a copy of the size bytes that the work starts. An operand at NULL is a bad parameter. */
cudnnStatus_t work_submit(cudnnHandle_t handle, const struct work *work, size_t size);
