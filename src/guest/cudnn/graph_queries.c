#include "guest/cudnn/graph_queries.h"

#include "forwarders.h"
#include "guest/cudnn/graph_recipe.h"
#include "guest/cudnn/library.h"

static bool set_one(struct node *node, int name, int64_t word)
{
    return node_set(node, name, dnn_attribute_find(name, CUDNN_TYPE_INT64)->type, 1, &word);
}

static bool set_notes(struct node *engine, int name, int type, uint64_t notes)
{
    int64_t words[64], count = 0;
    for (; notes; notes &= notes - 1)
        words[count++] = __builtin_ctzll(notes);
    return node_set(engine, name, type, count, words);
}

/* Gives it as a value, or 0 if it could not be filled in. */
static int64_t finish(struct node *node, bool is_whole)
{
    if (!is_whole) {
        node_release(node);
        return 0;
    }
    node->is_finalised = true;
    return (intptr_t)node;
}

/* Takes over the parts, of which any may be 0. */
static bool give_parts(struct node *node, int name, int64_t count, const int64_t *parts)
{
    bool is_whole = true;
    for (int64_t i = 0; i < count; i++)
        is_whole &= parts[i] != 0;
    is_whole = is_whole && node_set(node, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, parts);
    for (int64_t i = 0; i < count; i++)
        node_release((struct node *)parts[i]);
    return is_whole;
}

static int64_t make_engine(const struct node *heuristics, const struct dnn_suggestion *suggestion)
{
    const struct values *graph = node_get(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const struct values *target = node_get(heuristics, CUDNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET);
    struct node *engine = node_new(DNN_KIND(ENGINE));
    return finish(
        engine,
        graph && set_one(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, *graph->words) &&
            set_one(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, suggestion->engine) &&
            (!target || set_one(engine, CUDNN_ATTR_ENGINE_SM_COUNT_TARGET, *target->words)) &&
            set_notes(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                      suggestion->numerical_notes) &&
            set_notes(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                      suggestion->behaviour_notes));
}

static int64_t make_choice(int64_t type, int64_t value)
{
    struct node *choice = node_new(DNN_KIND(KNOB_CHOICE));
    return finish(choice, set_one(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, type) &&
                              set_one(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, value));
}

static int64_t make_configuration(const struct node *heuristics,
                                  const struct dnn_suggestion *suggestion)
{
    struct node *made = node_new(DNN_KIND(ENGINECFG));
    int64_t engine = make_engine(heuristics, suggestion);
    bool has_engine = give_parts(made, CUDNN_ATTR_ENGINECFG_ENGINE, 1, &engine);
    int64_t choices[DNN_MOST_KNOBS] = {0};
    int64_t count = (int64_t)min_u64(suggestion->knob_count, DNN_MOST_KNOBS);
    for (int64_t i = 0; i < count; i++)
        choices[i] = make_choice(suggestion->knob_types[i], suggestion->knob_values[i]);
    return finish(made, give_parts(made, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, count, choices) &&
                            has_engine);
}

static cudnnStatus_t suggest(struct node *heuristics, struct recipe recipe)
{
    struct dnn_suggestions found;
    cudnnStatus_t status =
        forward_dnn_graph_suggest(heuristics->handle, recipe.words, recipe.length, &found);
    if (status)
        return status;
    int64_t results[DNN_MOST_SUGGESTIONS] = {0};
    int64_t count = (int64_t)min_u64(found.count, DNN_MOST_SUGGESTIONS);
    for (int64_t i = 0; i < count; i++)
        results[i] = make_configuration(heuristics, &found.each[i]);
    return give_parts(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, count, results) ? status
                                                                                 : NO_MEMORY;
}

static cudnnStatus_t make_plan(struct node *node, struct recipe recipe)
{
    struct guest_plan *plan = calloc(1, sizeof *plan);
    cudnnStatus_t status = plan ? forward_dnn_plan_create(&plan->remote, node->handle, recipe.words,
                                                          recipe.length, &plan->needs)
                                : NO_MEMORY;
    if (!status &&
        !set_one(node, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, plan->needs.workspace_size)) {
        forward_dnn_plan_destroy(plan->remote);
        status = NO_MEMORY;
    }
    if (status)
        free(plan);
    else
        node->plan = plan;
    return status;
}

static cudnnStatus_t ask(const struct node *node, struct recipe recipe, int name,
                         struct dnn_answer *answer)
{
    return node->handle
               ? forward_dnn_graph_ask(node->handle, recipe.words, recipe.length, name, answer)
               : forward_dnn_graph_ask_alone(recipe.words, recipe.length, name, answer);
}

static cudnnStatus_t submit(struct node *node, struct recipe recipe)
{
    bool is_plan = node->kind == DNN_KIND(EXECUTION_PLAN);
    if (!is_plan && node->kind != DNN_KIND(ENGINEHEUR))
        return ask(node, recipe, DNN_STATUS_ONLY, &(struct dnn_answer){0});
    if (!node_get(node, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
                                : CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH))
        return is_plan ? CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED : CUDNN_STATUS_BAD_PARAM;
    if (!node->handle)
        return dnn_unsupported("Planning a cuDNN graph that has no handle");
    return is_plan ? make_plan(node, recipe) : suggest(node, recipe);
}

cudnnStatus_t node_submit(struct node *node)
{
    struct recipe recipe;
    cudnnStatus_t status = recipe_write(&recipe, node);
    if (!status)
        status = submit(node, recipe);
    free(recipe.words);
    return status;
}

static int64_t make_knob(const int64_t *facts)
{
    struct node *knob = node_new(DNN_KIND(KNOB_INFO));
    bool is_whole = true;
    for (int fact = 0; fact < DNN_KNOB_FACTS && is_whole; fact++)
        is_whole = set_one(knob, CUDNN_ATTR_KNOB_INFO_TYPE + fact, facts[fact]);
    return finish(knob, is_whole);
}

static cudnnStatus_t ask_for_knobs(const struct node *engine, struct recipe recipe,
                                   struct node *answers)
{
    struct dnn_knobs found;
    cudnnStatus_t status =
        forward_dnn_graph_list_knobs(engine->handle, recipe.words, recipe.length, &found);
    if (status)
        return status;
    int64_t knobs[DNN_MOST_KNOBS] = {0}, count = (int64_t)min_u64(found.count, DNN_MOST_KNOBS);
    for (int64_t i = 0; i < count; i++)
        knobs[i] = make_knob(found.facts[i]);
    return give_parts(answers, CUDNN_ATTR_ENGINE_KNOB_INFO, count, knobs) ? status : NO_MEMORY;
}

static cudnnStatus_t ask_for_numbers(const struct node *node, struct recipe recipe, int name,
                                     struct node *answers)
{
    struct dnn_answer answer;
    cudnnStatus_t status = ask(node, recipe, name, &answer);
    if (status)
        return status;
    return node_set(answers, name, dnn_attribute_find(name, CUDNN_TYPE_DOUBLE)->type,
                    (int64_t)min_u64(answer.count, DNN_MOST_ANSWERS), answer.values)
               ? status
               : NO_MEMORY;
}

cudnnStatus_t node_ask(const struct node *node, int name, struct node *answers)
{
    struct recipe recipe;
    cudnnStatus_t status = recipe_write(&recipe, node);
    if (!status)
        status = name == CUDNN_ATTR_ENGINE_KNOB_INFO ? ask_for_knobs(node, recipe, answers)
                                                     : ask_for_numbers(node, recipe, name, answers);
    free(recipe.words);
    return status;
}
