/*
 * The calls that carry cuDNN's graph API. Its descriptors live in the guest, and travel as a
 * recipe, from which the worker builds the host library's own. A recipe is a run of words:
 *
 *     for each descriptor:      its kind, and how many attributes follow
 *         for each attribute:   its name, its type, how many values follow, and those
 *
 * A value that names a descriptor is the place of an earlier one, and a handle is 0. The last
 * descriptor is the one that the call is about.
 */
#pragma once

#include <cudnn.h>

enum {
    DNN_MOST_DESCRIPTORS = 2048,
    DNN_MOST_VALUES = 256,
    DNN_MOST_ANSWERS = 32,
    DNN_MOST_SUGGESTIONS = 64,
    DNN_MOST_KNOBS = 16,
    DNN_MOST_OPERANDS = 128,
    /* In place of an attribute, to learn only whether the descriptor can be finalised. */
    DNN_STATUS_ONLY = -1,
};

typedef struct dnn_plan *dnn_plan_t;

struct dnn_answer {
    int64_t count, values[DNN_MOST_ANSWERS];
};

/* An engine's configuration. The notes have a bit each. */
struct dnn_suggestion {
    int64_t engine;
    uint64_t numerical_notes, behaviour_notes;
    int64_t knob_count, knob_types[DNN_MOST_KNOBS], knob_values[DNN_MOST_KNOBS];
};

struct dnn_suggestions {
    int64_t count;
    struct dnn_suggestion each[DNN_MOST_SUGGESTIONS];
};

/* The attributes of a knob's description, in the order in which they travel. */
enum dnn_knob_fact {
    DNN_KNOB_TYPE,
    DNN_KNOB_MAXIMUM,
    DNN_KNOB_MINIMUM,
    DNN_KNOB_STRIDE,
    DNN_KNOB_FACTS
};

struct dnn_knobs {
    int64_t count, facts[DNN_MOST_KNOBS][DNN_KNOB_FACTS];
};

struct dnn_plan_operand {
    int64_t uid;
    uint64_t alignment;
    uint64_t value_size; /* 0 unless it is a scalar on the host */
};

struct dnn_plan_needs {
    int64_t workspace_size, operand_count;
    struct dnn_plan_operand operands[DNN_MOST_OPERANDS];
};

/* One attribute of a finalised descriptor. The second is for one that names no handle. */
cudnnStatus_t dnn_graph_ask(cudnnHandle_t handle, const int64_t *recipe, size_t recipe_length,
                            int attribute, struct dnn_answer *answer);
cudnnStatus_t dnn_graph_ask_alone(const int64_t *recipe, size_t recipe_length, int attribute,
                                  struct dnn_answer *answer);

/* Of heuristics, and of an engine. */
cudnnStatus_t dnn_graph_suggest(cudnnHandle_t handle, const int64_t *recipe, size_t recipe_length,
                                struct dnn_suggestions *suggestions);
cudnnStatus_t dnn_graph_list_knobs(cudnnHandle_t handle, const int64_t *recipe,
                                   size_t recipe_length, struct dnn_knobs *knobs);

cudnnStatus_t dnn_plan_create(dnn_plan_t *made, cudnnHandle_t handle, const int64_t *recipe,
                              size_t recipe_length, struct dnn_plan_needs *needs);
cudnnStatus_t dnn_plan_destroy(dnn_plan_t plan);

/* Each operand, in the order of the plan's needs, is an address or a scalar's own bytes. */
cudnnStatus_t dnn_plan_execute(cudnnHandle_t handle, dnn_plan_t plan, const uint64_t *operands,
                               size_t operand_count, uint64_t workspace_address,
                               int is_like_accepted);
