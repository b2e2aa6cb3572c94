#include "host/worker/cuda/tasks/graph_tasks.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "generated/messages.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/outbox.h"
#include "host/worker/cuda/graphs/graph.h"
#include "host/worker/cuda/tasks/graph_flags.h"

struct task_set {
    struct list link; /* in the context's open ones, until its capture ends */
    struct context *context;
    struct buffer tasks; /* of struct captured_task * */
    uint64_t holders;
};

struct task_hold {
    struct list link; /* in the context's retired ones */
    struct task_set *set;
    CUevent last_launch; /* an executable's launches run one after another */
    bool has_lost_track;
    struct graph_flags flags;
};

CUresult task_set_begin(struct stream *origin)
{
    if (origin->captured_tasks)
        return CUDA_SUCCESS;
    struct task_set *set = malloc(sizeof *set);
    if (!set)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *set = (struct task_set){.context = origin->object.context, .holders = 1};
    list_append(&set->context->open_task_sets, &set->link);
    origin->captured_tasks = set;
    return CUDA_SUCCESS;
}

static void release_task(struct context *context, struct captured_task *task)
{
    if (--task->holders)
        return;
    struct writer writer;
    write_header(&writer, MESSAGE_TASK_RELEASED, 0);
    encode_task_released_request(&writer,
                                 &(struct task_released_request){task->id.start, task->captures});
    outbox_send(&writer);
    if (task->mirror)
        mirror_give_back(context, task->mirror);
    range_map_remove(&context->captured_tasks, &task->id);
    free(task);
}

static bool include(struct task_set *set, struct captured_task *task)
{
    bool included = buffer_append(&set->tasks, &task, sizeof task);
    task->holders += included;
    return included;
}

/* A stream that was drawn in does not know its capture, so each that is open answers for it. */
static bool include_in_all(const struct stream *stream, struct captured_task *task)
{
    FOR_EACH (struct task_set, set, &stream->object.context->open_task_sets)
        if (graph_charge_work(stream, sizeof task) != CUDA_SUCCESS || !include(set, task))
            return false;
    return task->holders > 1;
}

CUresult task_set_add(const struct stream *stream, uint32_t id, struct captured_task **added)
{
    struct context *context = stream->object.context;
    struct captured_task *task = (struct captured_task *)range_map_at(&context->captured_tasks, id);
    if (!task) {
        task = malloc(sizeof *task);
        if (!task)
            return CUDA_ERROR_OUT_OF_MEMORY;
        *task = (struct captured_task){.id = {.start = id, .size = 1}};
        range_map_insert(&context->captured_tasks, &task->id);
    }
    task->captures++;
    task->holders++;
    bool included = stream->captured_tasks ? include(stream->captured_tasks, task)
                                           : include_in_all(stream, task);
    *added = task;
    release_task(context, task);
    return included ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

struct task_set *task_set_end(struct stream *origin)
{
    struct task_set *set = origin->captured_tasks;
    origin->captured_tasks = NULL;
    if (!set)
        return NULL;
    list_remove(&set->link);
    if (set->tasks.size)
        return set;
    task_set_release(set);
    return NULL;
}

void task_set_release(struct task_set *set)
{
    if (!set || --set->holders)
        return;
    struct captured_task **tasks = (struct captured_task **)set->tasks.data;
    for (size_t i = 0; i < set->tasks.size / sizeof *tasks; i++)
        release_task(set->context, tasks[i]);
    buffer_free(&set->tasks);
    free(set);
}

CUresult task_hold_create(struct call *call, struct task_set *set, CUgraph graph,
                          struct task_hold **created)
{
    *created = NULL;
    if (!set)
        return CUDA_SUCCESS;
    struct task_hold *hold = calloc(1, sizeof *hold);
    CUresult status = hold ? backend.cuEventCreate(&hold->last_launch, CU_EVENT_DISABLE_TIMING)
                           : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_SUCCESS &&
        (status = graph_flags_open(&hold->flags, call, graph)) != CUDA_SUCCESS)
        backend.cuEventDestroy_v2(hold->last_launch);
    if (status != CUDA_SUCCESS) {
        free(hold);
        return status;
    }
    hold->set = set;
    set->holders++;
    *created = hold;
    return CUDA_SUCCESS;
}

CUgraph task_hold_graph(const struct task_hold *hold, CUgraph graph)
{
    return hold && hold->flags.graph ? hold->flags.graph : graph;
}

CUresult task_hold_launch(struct task_hold *hold, CUgraphExec executable, CUstream stream)
{
    if (hold && hold->flags.graph) {
        meter_note_batch(hold->set->context->meter, &hold->flags);
        transfers_expect_graph();
    }
    CUresult status = backend.cuGraphLaunch(executable, stream);
    if (hold && status == CUDA_SUCCESS)
        hold->has_lost_track = backend.cuEventRecord(hold->last_launch, stream) != CUDA_SUCCESS;
    return status;
}

static void free_hold(struct task_hold *hold)
{
    meter_forget_flags(hold->set->context->meter, &hold->flags);
    graph_flags_close(&hold->flags, hold->set->context);
    backend.cuEventDestroy_v2(hold->last_launch);
    task_set_release(hold->set);
    free(hold);
}

static bool has_ended(const struct task_hold *hold)
{
    return !hold->has_lost_track && backend.cuEventQuery(hold->last_launch) == CUDA_SUCCESS;
}

void task_hold_retire(struct task_hold *hold)
{
    if (hold && has_ended(hold))
        free_hold(hold);
    else if (hold)
        list_append(&hold->set->context->retired_holds, &hold->link);
}

void task_holds_collect(struct context *context)
{
    struct list *holds = &context->retired_holds;
    for (struct list *link = holds->next, *next; link != holds; link = next) {
        next = link->next;
        if (has_ended((struct task_hold *)link)) {
            list_remove(link);
            free_hold((struct task_hold *)link);
        }
    }
}

void task_sets_close(struct context *context)
{
    for (struct list *link; (link = list_pop(&context->retired_holds));)
        free_hold((struct task_hold *)link);
    for (struct list *link; (link = list_pop(&context->open_task_sets));)
        task_set_release((struct task_set *)link);
    mirrors_free_spare(context);
}
